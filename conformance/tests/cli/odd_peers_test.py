"""Peers that are built unlike ours get the verdict that they deserve."""

import json
import shlex
import tempfile
import unittest
from pathlib import Path

from go_between import go_between
from harness import OBJWIRE, client, free_port, objwire, python_command, report, running, server

TEXT = ["--forms", "text"]


def in_front_of(adapter, on_command):
    """An --adapter that runs some statements on each `command`, and then passes it on to another adapter."""
    program = f"""
import json, os, signal, subprocess, sys, time
real = subprocess.Popen({shlex.split(adapter)!r}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
state = {{}}
def ask():
    print(json.dumps(command), file=real.stdin, flush=True)
    return json.loads(real.stdout.readline())
for line in sys.stdin:
    command, answer = json.loads(line), None
{"".join(f"    {statement}{chr(10)}" for statement in on_command.strip().splitlines())}
    print(json.dumps({{"id": command["id"]}} | (answer or ask())), flush=True)
"""
    return ["--adapter", python_command(program)]


class OddPeers(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def conformant(self, *words):
        done, document = report(*words)
        self.assertEqual((done.returncode, document["verdict"]), (0, "conformant"), done.stdout)
        return {case["id"]: case for case in document["cases"]}

    def own_vector(self, **fields):
        vector = {"id": "concurrency.mine", "role": "server", "note": "n", "rules": ["CON-5"]} | fields
        (self.folder / "mine.json").write_text(json.dumps([vector]))
        return ["--vectors", str(self.folder), "--filter", "concurrency.mine", *TEXT]

    def test_server_that_queues(self):
        ran = self.conformant("test-server", *server("four-buffers"), *TEXT)
        self.assertEqual(ran["concurrency.exhausted"]["verdict"], "pass")

    def test_request_that_waits_for_a_held_buffer(self):
        held = {"get": {}, "as": "held", "times": 4, "nic": "hold"}
        vector = self.own_vector(steps=[{"store": {}}, {"together": [held]}, {"get": {}}, {"release": "held"}])
        _, document = report("test-server", *server("four-buffers"), *vector, "--time-scale", "0.3")
        (case,) = document["cases"]
        self.assertEqual(case["verdict"], "skip")
        self.assertIn("waited for a transfer that the suite held", case["message"])

    def test_server_with_few_s3_features(self):
        ran = self.conformant("test-server", *server("basic-s3-server"))
        for name in "errors.no-such-part", "multipart.get-part", "errors.if-match-fails", "checksum.crc32c-wrong":
            self.assertEqual(ran[name]["verdict"], "skip")
            self.assertIn("without a token, the server answers", ran[name]["message"])

    def test_failure_outranks_an_error(self):
        # The suite cannot give a PUT a window of another size, so this vector ends as an error.
        steps = [{"put": {"size": 1}, "as": "small"}, {"put": {"window": {"reuse": "small"}}}]
        words = [*self.own_vector(steps=steps), "--filter", "transfer.get"]
        self.assertEqual(objwire("test-server", *server(), *words).returncode, 2)
        done, document = report("test-server", *server("writes-one-byte-too-many"), *words)
        self.assertEqual((done.returncode, document["verdict"], document["summary"]["error"]), (1, "not-conformant", 1))

    def test_server_that_ignores_tokens_and_refuses_empty_puts(self):
        def refuse_empty(asked, status, headers, body):
            if "x-amz-rdma-token" in asked and asked.get("content-length") == "0":
                return 400, {}, b"<Error><Code>EntityTooSmall</Code></Error>"
            return None

        port = free_port()
        declining = [OBJWIRE, "peer", "server", "--mutant", "ignores-get-tokens", "--listen", f"127.0.0.1:{port}"]
        with running(declining, port) as url, go_between(url, on_response=refuse_empty) as front:
            done, _ = report("test-server", "--endpoint", front, "--filter", "checksum.*-right", *TEXT)
        self.assertEqual(done.returncode, 3, done.stdout)

    def test_client_that_sends_head_first(self):
        ran = self.conformant("test-client", *client("head-first-client"), *TEXT)
        self.assertEqual(ran["fallback.body-too-long"]["verdict"], "pass")

    def test_client_with_declared_limits(self):
        ran = self.conformant("test-client", *client("limited-client"))
        for name in "transfer.get", "multipart.upload/65537", "multipart.completion-fails":
            self.assertEqual(ran[name]["verdict"], "pass")
        for name, reason in [
            ("range.split/65537", "splits only PUTs"),
            ("transfer.small-buffer", "reads only ranges"),
            ("transfer.huge-buffer", "max_transfer_size"),
        ]:
            self.assertIn(reason, ran[name]["message"])

    def test_client_that_keeps_s3s_minimum_part_size_undeclared(self):
        adapter = in_front_of(
            client("limited-client")[1],
            'if "hello" in command: answer = ask(); del answer["description"]["min_part_size"]',
        )
        ran = self.conformant("test-client", *adapter, "--filter", "multipart.metadata", "--filter", "transfer.put")
        self.assertIn("min_part_size", ran["multipart.metadata"]["message"])

    def test_one_case_cannot_affect_another(self):
        works_for_one_case = """
if "get" in command and state.setdefault("endpoint", command["get"]["client"]) != command["get"]["client"]:
    answer = {"outcome": "failed"}
"""
        words = ["test-client", *in_front_of(client()[1], works_for_one_case), "--filter=transfer.get", "--jobs=1"]
        self.conformant(*words)
        self.assertEqual(objwire(*words, "--reuse-adapters").returncode, 1)

    def test_suite_that_is_stopped_blames_nobody(self):
        # The first GET of the case waits for a stopped suite until the client gives up.
        stops_the_suite = f"""
if command.get("get", {{}}).get("buffer", {{}}).get("length") == 100000 and not os.path.exists("{self.folder}/stopped"):
    open("{self.folder}/stopped", "w").close()
    os.kill(os.getppid(), signal.SIGSTOP)
    answer = ask()
    os.kill(os.getppid(), signal.SIGCONT)
    assert answer["outcome"] == "timed_out"
"""
        ran = self.conformant("test-client", *in_front_of(client()[1], stops_the_suite), "--filter=transfer.get", *TEXT)
        self.assertEqual(ran["transfer.get"]["verdict"], "pass")
        self.assertTrue((self.folder / "stopped").exists())

    def test_library_that_never_starts(self):
        hangs = """
if "hello" in command: answer = ask(); answer["description"]["timeout_ms"] = 100
if "get" in command: time.sleep(600)
"""
        done = objwire("test-client", *in_front_of(client()[1], hangs), "--time-scale", "0.3")
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertIn("the client's RDMA library does not start", done.stderr)


if __name__ == "__main__":
    unittest.main()
