"""--save-traces and `objwire judge`."""

import base64
import itertools
import json
import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path
from urllib.parse import quote

from go_between import go_between
from harness import KEYS, OBJWIRE, cases, client, fabric, free_port, objwire, peer, report, running, server

FORMATS = "json", "junit", "markdown", "html"
PATIENT = ["--time-scale", "2"]


def filters(*globs):
    return [word for glob in globs for word in ("--filter", glob)]


def rules(document):
    return {finding["rule"] for case in document["cases"] for finding in case.get("findings", [])}


def trace_files(folder):
    return sorted(path for path in folder.iterdir() if path.name != "run.json")


def all_bytes(value):
    """Every string in a JSON value, with base64 undone."""
    if isinstance(value, dict):
        return base64.b64decode(value["base64"]) if "base64" in value else all_bytes(list(value.values()))
    return b"\n".join(map(all_bytes, value)) if isinstance(value, list) else str(value).encode()


class WithFolder(unittest.TestCase):
    maxDiff = 4000

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.traces = self.folder / "traces"

    def reports(self, *words, env=None):
        files = {name: self.folder / f"report.{name}" for name in FORMATS}
        done = objwire(*words, "-v", *(f"--{name}={path}" for name, path in files.items()), env=env)
        self.assertTrue(files["json"].exists(), done.stdout + done.stderr)
        texts = {name: path.read_text() for name, path in files.items()}
        for path in files.values():
            path.unlink()
        return texts | {"terminal": done.stdout, "status": str(done.returncode)}

    def same_later(self, *words, both=(), env=None, between=lambda: None):
        """Checks that every report is the same live and later. Returns the JSON one."""
        shutil.rmtree(self.traces, ignore_errors=True)
        live = self.reports(*words, *both, *PATIENT, "--save-traces", self.traces, env=env)
        between()
        later = self.reports("judge", self.traces, *both)
        for name in live:
            self.assertEqual(live[name], later[name], name)
        return json.loads(later["json"])


class SameLater(WithFolder):
    def test_correct_peers(self):
        chosen = filters("transfer.get", "transfer.put", "multipart.upload", "batch.read", "queue.read")
        for command in ["test-server", *server()], ["test-client", *client()], ["test-pair", *server(), *client()]:
            with self.subTest(command[0]):
                document = self.same_later(*command, *chosen, "--forms", "text,ow1")
                self.assertGreaterEqual(len(cases(document, "pass")), 6)

    def test_broken_peers(self):
        for rule, vector, *command in (
            ("PLC-2", "registration.slices", "test-server", *server("writes-before-window")),
            ("ORD-1", "invalidation.held-last-write", "test-server", *server("answers-before-write-completes")),
            ("QUE-6", "queue.read", "test-server", *server("flushes-too-early")),
            ("REP-6", "fallback.put-ignored", "test-client", *client("believes-ignored-put")),
            ("REP-9", "transfer.get", "test-client", *client("reports-zero-bytes")),
            ("SUM-2", "transfer.sizes/1", "test-pair", *client(), *server("stores-padding")),
        ):
            with self.subTest(rule):
                self.assertIn(rule, rules(self.same_later(*command, "--filter", vector)))

    def test_server_that_crashes(self):
        mutant = server("crashes-on-malformed-token")
        document = self.same_later("test-server", *mutant, *filters("token.truncated", "transfer.get"))
        self.assertIn("status 70", cases(document, "fail")[0]["message"])
        self.assertEqual(len(trace_files(self.traces)), len(document["cases"]), "one attempt at each case is kept")

    def test_skips_and_expect(self):
        words = ["test-server", *server(), "--fabric", "none", *filters("transfer.get", "token.truncated")]
        document = self.same_later(*words, both=["--expect", "incomplete"])
        self.assertTrue(cases(document, "skip"))
        self.assertEqual((document["verdict"], document["exit_status"]), ("incomplete", 0))
        self.assertEqual(objwire("judge", self.traces).returncode, 3)

    def test_matrix_with_known_failures_and_a_pair_that_cannot_start(self):
        clients = [
            {"name": "good", "adapter": client()[1]},
            {"name": "bad", "adapter": client("reports-zero-bytes")[1]},
        ]
        servers = [{"name": "own", "launch": server()[1]}, {"name": "dead", "launch": "exit 9 # {port}"}]
        (self.folder / "matrix.json").write_text(json.dumps({"clients": clients, "servers": servers}))
        (self.folder / "known").write_text("bad:own:transfer.get* it reports no count\nrange.middle not run\n")
        words = ["matrix", self.folder / "matrix.json", "--filter", "transfer.get", "--forms", "text"]
        document = self.same_later(*words, both=["--known-failures", self.folder / "known"])
        self.assertEqual([case["verdict"] for case in document["cases"]], ["pass", "error", "fail", "error"])
        self.assertEqual(document["known_failure_problems"], [])

    def test_own_vectors_need_no_files(self):
        vector = {"id": "transfer.mine", "role": "server", "rules": ["PLC-1"], "note": "Mine.", "forms": ["text"]}
        vector |= {"steps": [{"store": {}}, {"get": {}}], "expect": {"get": {"one_of": ["refused"]}}}
        vectors = self.folder / "vectors"
        vectors.mkdir()
        (vectors / "mine.json").write_text(json.dumps([vector]))
        words = ["test-server", *server(), "--vectors", vectors, "--filter", "transfer.mine"]
        document = self.same_later(*words, between=lambda: shutil.rmtree(vectors))
        self.assertIn("and not as refused", cases(document, "fail")[0]["message"])

    def test_large_payloads_stay_patterns(self):
        for command in ["test-server", *server()], ["test-client", *client()]:
            document = self.same_later(*command, "--filter", "transfer.large/16777217")
            self.assertEqual(len(cases(document, "pass")), 1)
            self.assertLess(trace_files(self.traces)[0].stat().st_size, 100_000)

    def test_each_mutant_has_a_folder(self):
        mutants = {"reports-zero-bytes": "REP-9", "writes-before-window": "PLC-2"}
        done = objwire("mutants", *filters(*mutants), *PATIENT, "--save-traces", self.traces)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        for name, rule in mutants.items():
            self.assertIn(rule, rules(report("judge", self.traces / name)[1]))
        self.assertIn("one mutant's folder", objwire("judge", self.traces).stderr)


class Secrets(WithFolder):
    def test_no_secret_is_saved_though_the_server_repeats_them(self):
        secret, token, password = KEYS["AWS_SECRET_ACCESS_KEY"], "a/session+token=for/these+tests=", "a-password-too"
        signatures = set()

        def repeat(asked, status, headers, body):
            signature = asked.get("authorization", "").rpartition("=")[2]
            signatures.add(signature)
            if "x-amz-rdma-token" not in asked or "range" not in asked:
                return status, headers | {"x-echo": f"{signature} {quote(token, '')}"}, body
            text = f"<Error><Code>{secret}</Code><Message>\xe9 {signature} {token} {token.encode().hex(' ')}</Message>"
            return 500, {}, f"{text}</Error>".encode()

        port = free_port()
        env = self.enterContext(fabric()) | {"AWS_SESSION_TOKEN": token}
        url = self.enterContext(running([OBJWIRE, "peer", "server", "--listen", f"127.0.0.1:{port}"], port, env))
        url = self.enterContext(go_between(url, on_response=repeat))
        adapter = f"KEY={secret} DB_PASSWORD='{password}' {peer('client', None)}"
        for command in ["test-server"], ["test-pair", "--adapter", adapter]:
            shutil.rmtree(self.traces, ignore_errors=True)
            words = [*command, "--endpoint", url, *filters("transfer.put", "range.middle"), "--forms", "text", *PATIENT]
            live = report(*words, "--save-traces", self.traces, env=env)[1]
            later = report("judge", self.traces)[1]
            for one, other in zip(live["cases"], later["cases"], strict=True):
                for field in "verdict", "message", "findings", "timeline":
                    self.assertEqual(one.get(field), other.get(field))
            saved = all_bytes([json.loads(path.read_text()) for path in self.traces.iterdir()]).decode("latin-1")
            for hidden in secret, token, quote(token, ""), token.encode().hex(" "), password, *(signatures - {""}):
                self.assertNotIn(hidden, saved)
            for kept in "<Code>[secret]*", f"Credential={KEYS['AWS_ACCESS_KEY_ID']}/", "SignedHeaders=host;":
                self.assertIn(kept, saved)

    def test_a_secret_that_is_too_short_to_mask_is_refused(self):
        words = ["test-server", *server(), "--own-credentials", "--save-traces", self.traces]
        done = objwire(*words, env={"AWS_SECRET_ACCESS_KEY": "get"})
        self.assertEqual(done.returncode, 2)
        self.assertIn("fewer than 8 characters", done.stderr)
        self.assertEqual(list(self.traces.iterdir()), [])


class SavedPair(WithFolder):
    """Each test has its own copy of one saved run."""

    @classmethod
    def setUpClass(cls):
        cls.original = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        words = [*server(), *client(), *filters("transfer.get", "queue.read/ow1"), "--forms", "text,ow1", *PATIENT]
        done = objwire("test-pair", *words, "--save-traces", cls.original)
        assert done.returncode == 0, done.stdout + done.stderr

    def setUp(self):
        super().setUp()
        shutil.copytree(self.original, self.traces)
        (self.get,) = self.traces.glob("*-transfer.get.json")
        (self.queue,) = self.traces.glob("*-queue.read_ow1.json")
        self.index = self.traces / "run.json"

    def edit(self, file, path, value):
        """Changes one value of the original."""
        document = inner = json.loads((self.original / file.name).read_text())
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        for step in steps:
            inner = inner[step]
        inner[last] = value
        file.write_text(json.dumps(document))

    def refused(self, file, message):
        done = objwire("judge", self.traces)
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        self.assertIn(file.name, done.stderr)
        self.assertIn(message, done.stderr)

    def test_the_judge_runs_again(self):
        self.edit(self.get, "record.trace.calls.0.result.bytes", 1)
        done, document = report("judge", self.traces)
        self.assertEqual((done.returncode, rules(document)), (1, {"REP-9"}))
        self.assertIn("has changed since it was saved", str(document["notes"]))

    def test_filter(self):
        document = report("judge", self.traces, "--filter", "queue.*")[1]
        self.assertEqual([case["id"] for case in document["cases"]], ["queue.read/ow1"])
        done = objwire("judge", self.traces, "--filter", "range.*")
        self.assertEqual(done.returncode, 2)
        self.assertIn("no saved case matches", done.stderr)

    def test_a_folder_in_use_is_left_alone(self):
        before = {path: path.read_bytes() for path in self.traces.iterdir()}
        for command in ["test-server", *server()], ["mutants"]:
            done = objwire(*command, "--save-traces", self.traces)
            self.assertEqual(done.returncode, 2)
            self.assertIn("is not empty", done.stderr)
        self.assertEqual(before, {path: path.read_bytes() for path in self.traces.iterdir()})

    def test_bad_values(self):
        body = "record.trace.served.0.request.body"
        for file, path, value, message in (
            (self.get, "version", 2, "version 2"),
            (self.get, "format", "objwire-run", "not in the format"),
            (self.get, "id", "transfer.put", "not the trace of transfer.get"),
            (self.get, "record.trace.novelty", 1, '"novelty" is unknown'),
            (self.get, "record.trace.served.0.twin", 99, "twin is number 99"),
            (self.get, "record.trace.calls.0.opening", 99, "opening is number 99"),
            (self.get, "record.trace.probes", [{"exchange": 99}], "exchange is number 99"),
            (self.get, "record.trace.calls.0.kind", "fly", '"fly" is unknown'),
            (self.get, "record.trace.served.0.sent", -1, "served.0.sent: -1 is out of range"),
            (self.get, "record.trace.served", [{}] * 400_000, "too many entries"),
            (self.get, body, [{"payload": [1, 0, 2**60]}], "more than 256 MiB"),
            (self.get, body, [{"bytes": {"base64": "?"}}], "expected base64"),
            (self.index, "pairings", [], "no run"),
            (self.index, "pairings.0.cases.0.vector", 99, "vector is number 99"),
            (self.index, "pairings.0.cases.0.file", "../outside.json", "file cannot be"),
            (self.index, "pairings.0.cases.0", {"id": "a.b", "verdict": "pass"}, "no trace to show it"),
            (self.index, "vectors.0.rules", ["NEW-1"], 'no rule "NEW-1"'),
        ):
            with self.subTest(message):
                self.edit(file, path, value)
                self.refused(file, message)
                shutil.copy(self.original / file.name, file)

    def test_bad_files(self):
        whole = self.get.read_bytes()
        for text, message in (whole[:-50], "cut short"), (b"", "is empty"), (b"[" * 100_000, "nested"):
            self.get.write_bytes(text)
            self.refused(self.get, message)
        os.truncate(self.get, 1 << 30)
        self.refused(self.get, "larger than 256 MiB")
        self.get.unlink()
        self.refused(self.get, "No such file")
        os.mkfifo(self.get)
        self.refused(self.get, "not a regular file")

    def test_a_trace_that_no_run_could_write_does_not_crash_the_command(self):
        served = json.loads(self.queue.read_text())["record"]["trace"]["served"]
        number, opening = next((number, one) for number, one in enumerate(served) if "ring" in one)
        for changed in (
            opening | {"window": None},
            opening | {"ring": opening["ring"] | {"own": True, "slots": 2**32 - 1}},
            opening | {"ring": opening["ring"] | {"own": True, "slots": 0, "entries": [{}]}},
        ):
            self.edit(self.queue, f"record.trace.served.{number}", changed)
            done = objwire("judge", self.traces)
            self.assertIn(done.returncode, (0, 1, 2), done.stderr)
            self.assertEqual(done.returncode == 2, self.queue.name in done.stderr)

    def test_perfetto(self):
        file = self.folder / "timeline.json"
        self.assertEqual(objwire("judge", self.traces, "--filter=transfer.get/ow1", "--perfetto", file).returncode, 0)
        events = json.loads(file.read_text())["traceEvents"]
        (process,) = (event["args"]["name"] for event in events if event["name"] == "process_name")
        self.assertRegex(process, "^transfer.get/ow1 .*order of events")
        slices = [event for event in events if event["ph"] == "X"]

        def enclosing(inner, category):
            found = (one for one in slices if one["cat"] == category and one["ts"] < inner["ts"])
            return [one for one in found if inner["ts"] + inner["dur"] < one["ts"] + one["dur"]]

        write = next(one for one in slices if re.match("WRITE of [1-9]", one["name"]))
        for category in "call", "http.client", "http.server":
            self.assertEqual(len(enclosing(write, category)), 1, category)
        (region,) = (one for one in enclosing(write, "registration") if one["args"]["rkey"] == write["args"]["rkey"])
        self.assertTrue(int(region["args"]["access"], 16) & 2, "IBV_ACCESS_REMOTE_WRITE")
        self.assertNotIn("unfinished", region["args"])
        for one, after in itertools.pairwise(sorted(slices, key=lambda one: (one["tid"], one["ts"]))):
            self.assertTrue(one["tid"] != after["tid"] or one["ts"] + one["dur"] <= after["ts"])


if __name__ == "__main__":
    unittest.main()
