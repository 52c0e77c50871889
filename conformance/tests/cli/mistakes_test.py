"""A user's mistake gets one clear message and exit status 2, within seconds."""

import shlex
import sys
import tempfile
import time
import unittest
from pathlib import Path

from harness import KEYS, OBJWIRE, cases, free_port, objwire, report, running, server

VECTOR = '{"id": "transfer.mine", "role": "server", "note": "n", "rules": ["PLC-1"], "steps": [{"store": {}}, STEP]}'


def adapter(answer, hello='{"outcome": "completed", "description": {"version": 1, "timeout_ms": 1000}}'):
    program = f"""
import json, os, sys
for line in sys.stdin:
    command = json.loads(line)
    print(json.dumps({{"id": command["id"]}} | ({hello} if "hello" in command else {answer})), flush=True)
"""
    return ["test-client", "--adapter", f"exec {shlex.quote(sys.executable)} -c {shlex.quote(program)}"]


class Mistakes(unittest.TestCase):
    def refused(self, words, message, env=None):
        start = time.monotonic()
        done = objwire(*words, env=env)
        self.assertEqual(done.returncode, 2, done.stdout + done.stderr)
        self.assertIn(message, done.stderr)
        self.assertEqual(done.stderr.count("objwire: "), 1, done.stderr)
        self.assertEqual(done.stdout, "")
        self.assertLess(time.monotonic() - start, 9)
        self.assertNotIn(KEYS["AWS_SECRET_ACCESS_KEY"], done.stderr)

    def test_wrong_url(self):
        for url in [
            "127.0.0.1:9000",
            "ftp://127.0.0.1",
            "http://127.0.0.1:99999",
            "http://127.0.0.1:1/bucket",
            "http://",
        ]:
            self.refused(["test-server", "--endpoint", url], "expected http://HOST[:PORT]")

    def test_url_of_something_else(self):
        port = free_port()
        with tempfile.TemporaryDirectory() as empty:
            web = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", empty, str(port)]
            with running(web, port) as url:
                self.refused(["test-server", "--endpoint", url], "check that this is an S3 endpoint")

    def test_nothing_listens(self):
        self.refused(["test-server", "--endpoint", f"http://127.0.0.1:{free_port()}"], "Connection refused")

    def test_credentials(self):
        port = free_port()
        with running([OBJWIRE, "peer", "server", "--listen", f"127.0.0.1:{port}"], port) as url:
            words = ["test-server", "--endpoint", url]
            self.refused(words, "check the credentials", {"AWS_SECRET_ACCESS_KEY": "wrong"})
            self.refused(words, "no credentials", {"AWS_ACCESS_KEY_ID": ""})
            self.refused([*words, "--bucket", "absent"], "404 NoSuchBucket")

    def test_command_does_not_start(self):
        self.refused(["test-server", "--launch", "no-such-program {port}"], "no-such-program: not found")
        self.refused(["test-server", "--launch", "echo bad flag {port}; exit 3"], "exited with status 3")
        self.refused(["test-server", "--launch", "echo {port} $AWS_SECRET_ACCESS_KEY"], "[secret]")
        self.refused(["test-server", "--launch", "true"], "must contain {port}")
        self.refused(["test-server", "--launch", "sleep 60 # {port}", "--time-scale", "0.1"], "does not answer on")
        self.refused(["exec", "--", "no-such-program"], "cannot run no-such-program")

    def test_options(self):
        self.refused(["test-server"], "--launch")
        self.refused(["test-server", *server(), "--filter", "nothing.*"], "no server vector matches")
        self.refused(["test-server", *server(), "--require", "nothing"], "upload-part")
        self.refused(["test-server", *server(), "--fabric", "real"], "expected emulated")
        self.refused(["test-server", *server(), "--json", "/no/such/folder/x"], "cannot write")

    def test_broken_vector_file(self):
        for text, message in [
            ("[{", "line 1"),
            ("{}", "expected a list"),
            ("[" + VECTOR.replace("STEP", '{"gett": {}}') + "]", 'did you mean "get"'),
            ("[" + VECTOR.replace("STEP", '{"get": {"rnge": ""}}') + "]", 'steps[1], get: unknown field "rnge"'),
            ("[" + VECTOR.replace("STEP", '{"put": {"size": "big"}}') + "]", "must be a size"),
            ("[" + VECTOR.replace("STEP]", '{"get": {}}], "expect": {"get": {"one_of": []}}') + "]", "one outcome"),
            ("[" + VECTOR.replace("STEP]", '{"get": {}}], "sizes": ["9000GiB"]') + "]", "at most 6GiB"),
            ("[" + VECTOR.replace("STEP", '{"get": {}, "repeat": 0}') + "]", "at least 1"),
            ("[" + VECTOR.replace("STEP", '{"together": []}') + "]", "at least one step"),
            ("[" + VECTOR.replace("STEP", '{"wait": "g"}') + "]", "no earlier step"),
            ("[" + VECTOR.replace("STEP", '{"get": {}}').replace('"PLC-1"', "") + "]", "at least one rule"),
            ("[" + VECTOR.replace("STEP", '{"get": {}}').replace("PLC-1", "PLC-99") + "]", "PLC-99"),
        ]:
            with self.subTest(text), tempfile.TemporaryDirectory() as folder:
                Path(folder, "mine.json").write_text(text)
                self.refused(["test-server", *server(), "--vectors", folder], message)

    def test_own_vector_as_an_editor_saves_it(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "mine.json").write_text(
                "\ufeff// Mine\r\n[\r\n" + VECTOR.replace("STEP", '{"get": {}}') + "]\r\n"
            )
            done, document = report("test-server", *server(), "--vectors", folder, "--filter", "transfer.mine")
        self.assertEqual(done.returncode, 0)
        self.assertEqual(len(cases(document, "pass")), 3)

    def test_broken_matrix_file(self):
        with tempfile.NamedTemporaryFile("w") as file:
            file.write('{"clients": [{"name": "c", "adaptor": "x"}]}')
            file.flush()
            self.refused(["matrix", file.name], 'did you mean "adapter"')
        self.refused(["matrix", "/no/such/file"], "/no/such/file")

    def test_adapter_is_broken_from_the_start(self):
        self.refused(["test-client", "--adapter", "echo Starting up; cat"], 'it wrote "Starting up"')
        self.refused(["test-client", "--adapter", "echo oops >&2; exit 9"], "exited with status 9")
        self.refused(adapter("{}", '{"outcome": "completed"}'), "no description")
        self.refused(adapter("{}", '{"outcome": "failed", "message": "no card"}'), "no card")
        self.refused(adapter("{}", '{"outcome": "completed", "description": {"version": 7}}'), "version 7")

    def judged(self, answer, status, message):
        done, document = report(*adapter(answer), "--filter", "transfer.???", "--filter", "errors.no-such-key")
        self.assertEqual(done.returncode, status, done.stdout)
        self.assertIn(message, " ".join(done.stdout.split()))
        return document

    def test_adapter_always_says_ok(self):
        document = self.judged('{"outcome": "completed"}', 1, "reported success without sending a request")
        self.assertEqual([case["requirements"] for case in cases(document, "fail")], [["PLC-7"]] * 3)

    def test_adapter_always_fails(self):
        self.judged(
            '{"outcome": "failed", "message": "\\x1b[31mno"}',
            1,
            r"sent no request, and the call reported failed (\x1b[31mno)",
        )

    def test_adapter_crashes_and_is_restarted(self):
        document = self.judged("os.abort()", 1, "the client died: it was killed by signal 6")
        self.assertEqual([case["requirements"] for case in cases(document, "fail")], [["ERR-5"]] * 3)

    def test_adapter_prints_junk_later(self):
        self.judged('print("debug") or {"outcome": "failed"}', 2, 'it wrote "debug"')


if __name__ == "__main__":
    unittest.main()
