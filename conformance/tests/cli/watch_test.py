"""objwire watch: nothing wrong in clean traffic, and the rule when a mutant takes either side."""

import contextlib
import http.client
import json
import os
import random
import re
import socket
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from go_between import go_between
from harness import (
    ENVIRONMENT,
    OBJWIRE,
    cases,
    fabric,
    free_port,
    implementation,
    need,
    objwire,
    running,
    wait_until,
    watching,
    words_of,
)


def blamed(seen, side=None):
    return {case["requirements"][0] for case in cases(seen.document, "fail") if side in (None, case["side"])}


def peak_memory(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


class Watch(unittest.TestCase):
    def setUp(self):
        self.env = self.enterContext(fabric())
        # The client's memory is a file in it, and a card cannot pin a writable mapping of a file on a disk.
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm")))

    def serve(self, *command):
        port = free_port()
        return running([*command, "--listen", f"127.0.0.1:{port}"], port, self.env)

    def peer(self, mutant=None):
        return self.serve(OBJWIRE, "peer", "server", *(["--mutant", mutant] if mutant else []))

    def run_program(self, *command, **more):
        return subprocess.run(command, env=ENVIRONMENT | self.env, capture_output=True, text=True, timeout=120, **more)

    def make_bucket(self, url):
        signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "objwire-test:a-secret-for-tests"]
        words = ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-X", "PUT", url + "/bucket"]
        self.run_program("curl", "-sf", "--noproxy", "*", *signing, *words, check=True)

    def transfer(self, url, client=None, **settings):
        """The suite's own client puts an object and gets it, whole and in part."""
        memory = self.folder / "memory"
        memory.write_bytes(random.randbytes(1 << 18))
        settings |= {"endpoint": url, "forbid_fallback": True}
        call = {"client": settings, "bucket": "bucket", "key": "k", "deadline_ms": 30000, "checksum": "crc32"}
        commands = [
            {"hello": {"version": 1, "memory": str(memory), "memory_size": 1 << 18}},
            {"put": call | {"buffer": {"offset": 4096, "length": 50000}}},
            {"get": call | {"buffer": {"offset": 65536, "length": 60000}}},
            {"get": call | {"buffer": {"offset": 131072, "length": 60000}, "range": {"offset": 5, "length": 999}}},
        ]
        command = [OBJWIRE, "peer", "client", *(["--mutant", client] if client else [])]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=ENVIRONMENT | self.env, **pipes) as adapter:
            outcomes = []
            for number, one in enumerate(commands, 1):
                print(json.dumps({"id": number} | one), file=adapter.stdin, flush=True)
                outcomes.append(json.loads(adapter.stdout.readline())["outcome"])
        return outcomes

    def test_clean_transfers(self):
        sizes = {"empty": 0, "small": 1000, "parts": 34 << 20}
        for name, size in sizes.items():
            (self.folder / name).write_bytes(random.randbytes(size))
        a, b = implementation("a"), implementation("b")
        styles = [[a, "--extensions", "none", "--assume-support"], [a, "--part-size", "5MiB"], [a, "--no-dc"], [b]]

        def copy(url, number, name):
            program, *flags = styles[number]
            source, back, key = self.folder / name, self.folder / f"{name}{number}", f"s3://bucket/{name}{number}"
            self.run_program(program, "put", source, key, "--endpoint", url, *flags, check=True)
            flags = [flag for flag in flags if flag != "--assume-support"]
            self.run_program(program, "get", key, back, "--endpoint", url, *flags, check=True)
            self.assertTrue(back.read_bytes() == source.read_bytes())
            back.unlink()

        for command in [[a, "serve", "--root", str(self.folder / "store"), "--no-sync"], [b, "serve"]]:
            with self.subTest(command[0]), self.serve(*command) as url:
                with watching(url, self.env) as seen, ThreadPoolExecutor(6) as pool:
                    self.make_bucket(seen.url)
                    for job in [pool.submit(copy, seen.url, n, name) for name in sizes for n in range(len(styles))]:
                        job.result()
                    self.run_program(a, "get", "s3://bucket/absent", os.devnull, "--endpoint", seen.url)
                document = seen.document
                self.assertEqual((seen.status, cases(document, "pass")), (0, document["cases"]), seen.text)
                self.assertEqual(set(document["operations"].values()), {"rdma"})
                self.assertEqual((document["forms"], len(document["notes"])), (["text", "ow1", "rc"], 1), seen.text)
                untested = set(document["untested_musts"])
                self.assertLessEqual({"PLC-1", "PLC-5", "INV-1", "OPS-3", "AUTH-3"}, untested)
                self.assertFalse({"PLC-2", "PLC-4", "ORD-1", "ORD-2", "ORD-3"} & untested)

    def test_server_mutants(self):
        for mutant, rule in [
            ("writes-one-byte-too-many", "PLC-2"),
            ("reads-back-get", "PLC-4"),
            ("writes-after-answering", "ORD-2"),
            ("pads-to-block", "PLC-3"),
            ("skips-last-byte", "ERR-2"),
            ("omits-count", "REP-2"),
            ("omits-content-range", "REP-4"),
            ("omits-get-reply", "REP-1"),
        ]:
            with self.subTest(mutant), self.peer(mutant) as url:
                self.make_bucket(url)
                with watching(url, self.env) as seen:
                    self.transfer(seen.url)
                    wait_until(lambda: f"FAIL [{rule}] server" in seen.log())  # noqa: B023
                self.assertEqual((seen.status, blamed(seen, "client")), (1, set()), seen.text)
                self.assertIn(rule, blamed(seen))

    def test_client_mutants(self):
        extended = {"extensions": ["hello", "token"]}
        with self.peer() as url:
            self.make_bucket(url)
            for mutant, rule, settings in [
                ("sends-long-token", "TOK-1", {}),
                ("leaves-token-unsigned", "AUTH-1", {}),
                ("declares-decoded-length", "OPS-5", {}),
                ("mislabels-message", "CTL-4", extended),
                ("sends-wrong-direction", "OWT-1", extended),
                ("repeats-sequence", "OWT-7", extended),
                ("omits-guard", "OWT-10", extended),
            ]:
                with self.subTest(mutant):
                    with watching(url, self.env) as seen:
                        self.transfer(seen.url, mutant, **settings)
                    self.assertEqual((seen.status, blamed(seen)), (1, {rule}), seen.text)

    def test_server_mutants_that_only_the_suite_provokes(self):
        for mutant, vector, rule in [
            ("answers-before-write-completes", "invalidation.held-last-write", "ORD-1"),
            ("ignores-put-tokens", "transfer.put", "DEC-3"),
            ("clears-window-first", "errors.no-such-key", "ORD-3"),
            ("takes-unsigned-token", "auth.unsigned-token", "AUTH-2"),
            ("takes-replayed-token", "control.replay-get", "OWT-6"),
            ("calls-pending-clean", "control.fence-held-write", "FEN-2"),
        ]:
            with self.subTest(mutant), self.peer(mutant) as url:
                with watching(url, self.env) as seen:
                    objwire("test-server", "--endpoint", seen.url, "--filter", vector, env=self.env)
                self.assertIn(rule, blamed(seen, "server"), seen.text)
                self.assertEqual("client <- server Fenced (clean)" in seen.text, rule == "FEN-2", seen.text)

    def test_correct_server_is_not_blamed_for_all_that_the_suite_does_to_it(self):
        with self.peer() as url, watching(url, self.env) as seen:
            done = objwire("test-server", "--endpoint", seen.url, env=self.env)
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertEqual(blamed(seen, "server"), set(), seen.text)

    def test_what_it_cannot_see_is_not_blamed(self):
        with self.peer("flips-last-bit") as url, fabric() as other:
            self.make_bucket(url)
            for env, note in [({}, "only their HTTP judged"), (other, "not on this emulated fabric")]:
                with watching(url, env) as seen:
                    self.assertEqual(set(self.transfer(seen.url)), {"completed"})
                self.assertEqual(seen.status, 0, seen.text)
                self.assertIn(note, seen.text)
                self.assertLessEqual({"PLC-1", "PLC-2", "ERR-2"}, set(seen.document["untested_musts"]))

    def test_reports_and_known_failures(self):
        (self.folder / "known").write_text("watch.REP-2 No count yet")
        flags = [f"--{kind}={self.folder / kind}" for kind in ["html", "junit", "markdown"]]
        with self.peer("omits-count") as url:
            self.make_bucket(url)
            with watching(url, self.env, *flags, f"--known-failures={self.folder / 'known'}") as seen:
                self.transfer(seen.url)
        self.assertEqual((seen.status, seen.document["verdict"]), (0, "not-conformant"), seen.text)
        for kind in ["html", "junit", "markdown"]:
            self.assertIn("the count is missing", (self.folder / kind).read_text())

    def test_odd_traffic_passes_or_is_explained(self):
        with self.peer() as url, watching(url, self.env) as seen:
            address = urlsplit(seen.url).hostname, urlsplit(seen.url).port
            with socket.create_connection(address, 30) as raw:
                head = b"HEAD /b/k HTTP/1.1\r\nHost: h\r\n\r\n"
                chunked = b"PUT /b/k HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"
                raw.sendall(head + chunked + b"GET /b/k HTTP/1.1\r\nx-rdma-info: 1\r\n\r\n")
                raw.shutdown(socket.SHUT_WR)
                self.assertEqual(raw.makefile("rb").read().count(b"HTTP/1.1 403"), 3)
            with socket.create_connection(address, 30) as raw:
                raw.sendall(b"\x16\x03\x01\r\n\r\n")
                self.assertEqual(raw.recv(1), b"")
        self.assertEqual(seen.status, 3, seen.text)
        for note in [
            "Requests seen: 3.",
            "give --token-header x-rdma-info",
            "not HTTP/1.1",
            "no payload moved by RDMA",
        ]:
            self.assertIn(note, seen.text)

    def test_presigned_request_to_a_virtual_host_is_no_fault(self):
        token = "0000000000001000:00001000:00000001:0000:000001:1:00000000000000000000ffff7f000001"
        with self.peer() as url, watching(url, self.env) as seen:
            headers = ["-H", "Host: bucket.s3.example", "-H", f"x-amz-rdma-token: {token}"]
            self.run_program("curl", "-s", "--noproxy", "*", *headers, seen.url + "/key?X-Amz-Signature=0", check=True)
        self.assertIn("Transfers with a token: 1.", seen.text)
        self.assertEqual((blamed(seen), cases(seen.document, "warn")), (set(), []), seen.text)

    def test_memory_is_bounded(self):
        def large(asked, *_):
            return (200, {}, bytes(200 << 20)) if "x-large" in asked else None

        # A sanitizer would otherwise hold on to what is freed.
        self.env["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
        with self.peer() as url:
            with go_between(url, on_response=large) as edited, watching(edited, self.env) as seen:
                connection = self.enterContext(
                    contextlib.closing(http.client.HTTPConnection(urlsplit(seen.url).netloc))
                )
                before = peak_memory(seen.pid)
                connection.request("GET", "/b/k", headers={"x-large": "1", "x-amz-rdma-token": "?"})
                self.assertEqual(len(connection.getresponse().read()), 200 << 20)
                self.assertLess(peak_memory(seen.pid) - before, 20 << 20)
            with watching(url, self.env) as seen:
                connection = self.enterContext(
                    contextlib.closing(http.client.HTTPConnection(urlsplit(seen.url).netloc))
                )
                before = peak_memory(seen.pid)
                for _ in range(4000):
                    connection.request("GET", "/b/k", headers={"x-amz-rdma-token": "?", "x-filler": "x" * 50000})
                    connection.getresponse().read()
                self.assertLess(peak_memory(seen.pid) - before, 80 << 20, "200 MB of heads went through")
        self.assertIn("the first of 4000 such requests", seen.text)

    def test_no_server(self):
        done = objwire("watch", "--endpoint", f"http://127.0.0.1:{free_port()}", "--time-scale", "0.1")
        self.assertEqual(done.returncode, 2)
        self.assertIn("no server answers at", words_of(done))


if __name__ == "__main__":
    need("curl", implementation("a"), implementation("b"))
    unittest.main()
