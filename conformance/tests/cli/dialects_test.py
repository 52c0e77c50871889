"""A peer of another dialect gets one message that says so, and is judged in that dialect when it is selected."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import unittest

from go_between import go_between
from harness import (
    KEYS,
    OBJWIRE,
    cases,
    client,
    fabric,
    free_port,
    objwire,
    report,
    running,
    scripted_adapter,
    watching,
    words_of,
)


def read_other_header(headers):
    headers.pop("x-amz-rdma-token", None)
    if "x-rdma-info" in headers:
        headers["x-amz-rdma-token"] = headers.pop("x-rdma-info")


def write_other_header(headers):
    if "x-amz-rdma-token" in headers:
        headers["x-rdma-info"] = headers.pop("x-amz-rdma-token")


DESCRIPTOR, SIZE, START = "x-cuobj-rdma-descr", "x-cuobj-content-length", "x-cuobj-remote-buf-start"


def read_three_headers(headers):
    """As versitygw's server does, takes the window from the two numbers, and the rest from the descriptor."""
    descriptor, size, start = headers.pop(DESCRIPTOR, ""), headers.pop(SIZE, ""), headers.pop(START, "0")
    if not descriptor:
        return
    headers["x-amz-rdma-token"] = "0" * 16 + ":refused"
    if fields := re.fullmatch(r"([0-9a-fA-F]{16}):([0-9a-fA-F]{8})(:.*)", descriptor):
        first, end = int(fields[1], 16), int(fields[1], 16) + int(fields[2], 16)
        if size.isdecimal() and start.isdecimal() and first <= int(start) < int(start) + int(size) <= end:
            headers["x-amz-rdma-token"] = f"{int(start):016x}:{int(size):08x}{fields[3]}"


def read_only_three_headers(headers):
    headers.pop("x-amz-rdma-token", None)
    read_three_headers(headers)


def write_three_headers(headers):
    """As versitygw's client does."""
    if token := headers.pop("x-amz-rdma-token", None):
        headers |= {DESCRIPTOR: token, START: str(int(token[:16], 16)), SIZE: str(int(token[17:25], 16))}


def write_wider_descriptor(headers):
    write_three_headers(headers)
    if DESCRIPTOR in headers:
        headers[DESCRIPTOR] = f"{int(headers[START]) - 8:016x}:{int(headers[SIZE]) + 16:08x}{headers[DESCRIPTOR][25:]}"


def write_no_start(headers):
    write_three_headers(headers)
    headers.pop(START, None)


def write_older_count(_, status, headers, body):
    return status, {name.removesuffix("-transferred"): value for name, value in headers.items()}, body


def read_older_count(_, status, headers, body):
    headers.pop("x-amz-rdma-bytes-transferred", None)
    if "x-amz-rdma-bytes" in headers:
        headers["x-amz-rdma-bytes-transferred"] = headers.pop("x-amz-rdma-bytes")
    return status, headers, body


CLIENTS = {
    "other-header": {"on_request": write_other_header},
    "three-headers": {"on_request": write_three_headers},
    "wider-descriptor": {"on_request": write_wider_descriptor},
    "no-start": {"on_request": write_no_start},
    "older-count": {"on_response": read_older_count},
}
TRANSFERS = ["--filter", "transfer.???", "--forms", "text"]


def edited_client(kind):
    return ["--adapter", shlex.join([sys.executable, "-B", __file__, "adapter", kind])]


def run_adapter(kind):
    """The suite's own client, with a go-between before each endpoint."""
    KEYS.update({name: os.environ[name] for name in KEYS})
    detours = {}
    with contextlib.ExitStack() as stack:
        inner = stack.enter_context(subprocess.Popen([OBJWIRE, "peer", "client"], stdin=subprocess.PIPE, text=True))
        for line in sys.stdin:
            command = json.loads(line)
            for settings in [
                body["client"] for body in command.values() if isinstance(body, dict) and "client" in body
            ]:
                url = settings["endpoint"]
                if url not in detours:
                    detours[url] = stack.enter_context(go_between(url, **CLIENTS[kind]))
                settings["endpoint"] = detours[url]
            print(json.dumps(command), file=inner.stdin, flush=True)


def client_that_sends(header, token):
    """Its token is unsigned, so no server acts on it."""
    url = "'{client[endpoint]}/{bucket}/{key}'.format(**call)"
    request = f"urllib.request.Request({url}, headers={{{header!r}: {token!r}}})"
    opener = "[o := urllib.request.OpenerDirector(), o.add_handler(urllib.request.HTTPHandler())][0]"
    return scripted_adapter(f"{opener}.open({request}) and {{'outcome': 'failed'}}")


class Dialects(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.env = cls.enterClassContext(fabric())
        port = free_port()
        cls.url = cls.enterClassContext(
            running([OBJWIRE, "peer", "server", "--listen", f"127.0.0.1:{port}"], port, cls.env)
        )

    def one_message(self, words, message):
        done = objwire(*words, env=self.env)
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("objwire: ")), (2, "", 1), words_of(done))
        self.assertIn(message, done.stderr)

    def passes_in_dialect(self, *words):
        done, document = report(*words, env=self.env)
        self.assertEqual(cases(document, "pass"), document["cases"], done.stdout)
        self.assertEqual((done.returncode, document["operations"]["put"]), (3, "rdma"), done.stdout)

    def test_server_with_another_header(self):
        with go_between(self.url, read_other_header) as url:
            self.one_message(["test-server", "--endpoint", url], "give --token-header x-rdma-info")
            filters = ["--filter", "transfer.???", "--filter", "range.middle", "--filter", "multipart.one-part"]
            words = ["test-server", "--endpoint", url, "--token-header", "X-RDMA-Info", *filters]
            done, document = report(*words, env=self.env)
        self.assertEqual(cases(document, "pass"), document["cases"], done.stdout)
        self.assertEqual(set(document["operations"].values()), {"rdma"})
        self.assertEqual((done.returncode, document["levels"]["core"]), (3, "incomplete"))
        self.assertIn("a token in x-amz-rdma-token", words_of(done))

    def test_watch_with_another_header(self):
        header = ["--token-header", "x-rdma-info"]
        with go_between(self.url, read_other_header) as url, watching(url, self.env, *header) as seen:
            objwire("test-server", "--endpoint", seen.url, *header, "--filter", "transfer.get", env=self.env)
        self.assertEqual((seen.status, seen.document["operations"]["get"]), (3, "rdma"), seen.text)
        self.assertNotIn("PLC-2", seen.document["untested_musts"])

    def test_server_with_another_token(self):
        def refuse(asked, *_):
            return (400, {}, b"<Error><Code>InvalidArgument</Code></Error>") if "x-amz-rdma-token" in asked else None

        with go_between(self.url, on_response=refuse) as url:
            done, document = report("test-server", "--endpoint", url, "--filter", "transfer.get", env=self.env)
        self.assertEqual(done.returncode, 1)
        self.assertIn("another dialect of token", document["notes"][0])

    def test_server_with_the_older_count(self):
        with go_between(self.url, on_response=write_older_count) as url:
            self.passes_in_dialect("test-server", "--endpoint", url, "--dialect", "rdma-bytes", *TRANSFERS)
            done, document = report("test-server", "--endpoint", url, "--filter", "transfer.get", env=self.env)
        self.assertEqual({case["requirements"][0] for case in cases(document, "fail")}, {"REP-2"}, done.stdout)
        self.assertIn("x-amz-rdma-bytes, an older name", document["notes"][0])
        self.assertIn("--dialect rdma-bytes", document["notes"][0])

    def test_client_with_the_older_count(self):
        self.passes_in_dialect("test-client", *edited_client("older-count"), "--dialect", "rdma-bytes", *TRANSFERS)

    def test_versitygw_server(self):
        with go_between(self.url, read_only_three_headers) as url:
            self.one_message(["test-server", "--endpoint", url], "give --dialect versitygw")
            for option in [["--dialect", "versitygw"], ["--token-header", "X-CuObj-RDMA-Descr"]]:
                self.passes_in_dialect("test-server", "--endpoint", url, *option, *TRANSFERS)

    def test_versitygw_requests(self):
        sent = []

        def record(headers):
            if DESCRIPTOR in headers:
                sent.append(dict(headers))
            read_three_headers(headers)

        def last_request(vector):
            objwire("test-server", "--endpoint", url, "--dialect=versitygw", f"--filter={vector}", env=self.env)
            return sent[-1], set(re.search("SignedHeaders=([^,]+)", sent[-1]["authorization"])[1].split(";"))

        with go_between(self.url, record) as url:
            headers, signed = last_request("token.size-signed")
            self.assertEqual((headers[SIZE], int(headers[START])), ("-0000001", int(headers[DESCRIPTOR][:16], 16)))
            self.assertLessEqual({DESCRIPTOR, SIZE, START}, signed)
            headers, signed = last_request("auth.unsigned-token")
            self.assertLessEqual({DESCRIPTOR, SIZE, START}, set(headers) - signed)
        self.assertFalse([headers for headers in sent if "x-amz-rdma-token" in headers])

    def test_versitygw_skips(self):
        filters = [f"--filter={name}" for name in ["token.long-form", "token.unknown-scheme", "transfer.get"]]
        with go_between(self.url, read_three_headers) as url:
            done, document = report("test-server", "--endpoint", url, "--dialect=versitygw", *filters, env=self.env)
        skipped = {case["id"]: case["message"] for case in cases(document, "skip")}
        self.assertEqual(
            set(skipped),
            {"token.long-form", "token.unknown-scheme", "transfer.get/ow1", "transfer.get/rc"},
            done.stdout,
        )
        for reason in skipped.values():
            self.assertIn("the versitygw dialect", reason)

    def test_versitygw_client(self):
        self.one_message(["test-client", *edited_client("three-headers")], "give --dialect versitygw")
        self.passes_in_dialect("test-client", *edited_client("three-headers"), "--dialect=versitygw", *TRANSFERS)
        done, document = report("test-client", *edited_client("no-start"), "--dialect=versitygw", *TRANSFERS)
        self.assertIn("TOK-1", cases(document, "fail")[0]["requirements"], done.stdout)
        self.assertIn(f"{START} is missing", words_of(done))
        self.assertIn("--dialect versitygw", words_of(done))

    def test_versitygw_pair(self):
        with go_between(self.url, read_only_three_headers) as url:
            words = ["test-pair", "--endpoint", url, "--dialect=versitygw", *TRANSFERS]
            for kind in ["three-headers", "wider-descriptor"]:
                with self.subTest(kind):
                    self.passes_in_dialect(*words, *edited_client(kind))
            # The suite must not make a Core client work with this server.
            done, document = report(*words, *client(), env=self.env)
        self.assertNotIn("rdma", document["operations"].values(), done.stdout)

    def test_versitygw_watch(self):
        with go_between(self.url, read_three_headers) as url, watching(url, self.env, "--dialect=versitygw") as seen:
            objwire("test-server", "--endpoint", seen.url, "--dialect=versitygw", *TRANSFERS, env=self.env)
        self.assertEqual((seen.status, seen.document["operations"]["put"]), (3, "rdma"), seen.text)

    def test_dialect_in_files(self):
        def matrix(dialect):
            server = {"name": "s", "endpoint": url, "dialect": dialect}
            return {"clients": [{"name": "c", "adapter": edited_client("three-headers")[1]}], "servers": [server]}

        def written(document):
            file = self.enterContext(tempfile.NamedTemporaryFile("w"))
            print(json.dumps(document), file=file, flush=True)
            return file.name

        with go_between(self.url, read_only_three_headers) as url:
            words = ["test-server", "--endpoint", url, *TRANSFERS, "--config"]
            self.passes_in_dialect(*words, written({"dialect": "versitygw"}))
            self.passes_in_dialect(*words, written({"token-header": "x-rdma-info"}), "--dialect=versitygw")
            done = objwire("matrix", written(matrix("versitygw")), *TRANSFERS, env=self.env)
            self.assertEqual(done.returncode, 3, words_of(done))
            self.one_message(["matrix", written(matrix("versity"))], "must be one of core, ")

    def test_dialect_is_known(self):
        words = ["test-server", "--endpoint", self.url, "--dialect"]
        done = objwire(*words, "versity")
        self.assertEqual(done.returncode, 2)
        self.assertIn('did you mean "versitygw"?', done.stderr)
        self.one_message([*words, "versitygw", "--token-header", "x-rdma-info"], "different dialects")

    def test_client_with_another_header(self):
        adapter = edited_client("other-header")
        self.one_message(["test-client", *adapter], "give --token-header x-rdma-info")
        words = [
            "test-client",
            *adapter,
            "--token-header",
            "x-rdma-info",
            "--filter",
            "transfer.???",
            "--forms",
            "text",
        ]
        done, document = report(*words, "--expect", "incomplete")
        self.assertEqual((done.returncode, cases(document, "pass")), (0, document["cases"]), done.stdout)
        self.assertEqual(document["operations"]["put"], "rdma")

    def test_client_with_another_token(self):
        for header, token, message in [
            ("x-amz-rdma-token", "ab" * 44, "hipObject's RC token"),
            ("x-amz-rdma-token", "rc:1:2:3:4", "elbencho"),
            ("x-amz-rc-rdma-token", "127.0.0.1:1:2:3:4", "RDMA CM"),
        ]:
            with self.subTest(message):
                self.one_message(["test-client", *client_that_sends(header, token)], message)

    def test_header_is_a_name(self):
        self.one_message(["test-server", "--endpoint", self.url, "--token-header", "a: b"], "the name of a header")


if __name__ == "__main__":
    run_adapter(sys.argv[2]) if sys.argv[1:2] == ["adapter"] else unittest.main()
