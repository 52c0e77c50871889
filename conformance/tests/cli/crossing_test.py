"""Cases that depend on what the peer was seen to do: its phases and its limits."""

import json
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ENVIRONMENT, cases, client, objwire, report, server, words_of

MINE = {"id": "crossing.mine", "role": "client", "rules": ["PLC-7"], "note": "Mine.", "forms": ["text"], "cross": "g"}


def ids(document):
    return [case["id"] for case in document["cases"]]


class Crossing(unittest.TestCase):
    def vectors(self, vector):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "mine.json").write_text(json.dumps([vector]))
        return ["--vectors", folder, "--filter", vector["id"]]

    def test_the_phases_are_those_of_this_client(self):
        _, usual = report("test-client", *client(), "--filter", "crossing.get/?-decline")
        self.assertEqual(ids(usual), ["crossing.get", "crossing.get/1-decline"])
        # A HEAD has no token, and so cannot be declined.
        _, heads = report("test-client", *client("head-first-client"), "--filter", "crossing.get")
        self.assertLessEqual({"crossing.get/1-busy", "crossing.get/2-decline"}, set(ids(heads)))
        self.assertNotIn("crossing.get/1-decline", ids(heads))

    def test_a_fault_in_a_fallback_is_found_and_can_be_replayed(self):
        done, document = report("test-client", *client("hides-refused-fallback"), "--filter", "crossing.put")
        failures = {case["id"]: case for case in cases(document, "fail")}
        self.assertIn("crossing.put/1-decline/2-refusal", failures, done.stdout)
        failure = failures["crossing.put/1-decline/2-refusal"]
        self.assertEqual(failure["vector"], "crossing.put")
        again = subprocess.run(shlex.split(failure["replay"]), env=ENVIRONMENT, capture_output=True, timeout=300)
        self.assertEqual(again.returncode, 1)

    def test_each_operation_of_a_server_is_struck(self):
        done, document = report("test-server", *server("overlooks-second-operation"), "--filter", "crossing.get")
        failed = {case["id"] for case in cases(document, "fail")}
        self.assertIn("crossing.get/4097/2-failure", failed, done.stdout)
        self.assertIn("crossing.get/4097/1-failure", set(ids(document)) - failed)

    def test_a_users_vector_can_be_crossed(self):
        steps = [{"store": {"key": "a"}}, {"get": {"key": "a"}, "as": "g"}]
        done, document = report("test-client", *client(), *self.vectors(MINE | {"steps": steps}))
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertIn("crossing.mine/1-overwrite", ids(document))

    def test_only_a_plain_transfer_can_be_crossed(self):
        for step in [
            {"store": {}, "as": "g"},
            {"get": {}, "as": "g", "nic": "fail"},
            {"together": [{"get": {}, "as": "g"}]},
        ]:
            done = objwire("test-client", *client(), *self.vectors(MINE | {"steps": [step]}))
            self.assertEqual(done.returncode, 2)
            self.assertIn('"cross" must name one get or put', words_of(done))

    def test_a_filter_for_a_form_selects_no_crossing(self):
        _, document = report("test-client", *client(), "--filter", "*.get/ow1")
        self.assertEqual(ids(document), ["transfer.get/ow1"])

    def test_fail_fast_stops_at_the_first_failure(self):
        words = ["--filter", "transfer.*", "--forms", "text", "--jobs", "1", "--fail-fast"]
        done, document = report("test-server", *server("writes-one-byte-too-many"), *words)
        self.assertEqual((done.returncode, document["summary"]["fail"], document["partial"]), (1, 1, True))


class Limits(unittest.TestCase):
    def test_limits_are_measured(self):
        for peer, vector, limits in [
            (None, "transfer.past-one-chunk", {"chunk": 1 << 20}),
            ("busy-when-full", "concurrency.more-than-channels", {"in-flight": 4}),
            ("fails-past-1gib", "registration.past-largest-window", {"window": 1 << 30}),
            (None, "registration.past-largest-window", {}),
            (None, "transfer.get", {}),
        ]:
            with self.subTest(peer=peer, vector=vector):
                self.assertEqual(report("test-server", *server(peer), "--filter", vector)[1]["server_limits"], limits)

    def test_a_crash_while_a_limit_is_measured_is_a_failure(self):
        words = [*server("crashes-past-256-transfers"), "--filter", "concurrency.more-than-channels"]
        done, document = report("test-server", *words)
        self.assertEqual((done.returncode, cases(document, "fail")[0]["id"]), (1, "survey"), done.stdout)
        self.assertIn('when the suite measured the limit "in-flight"', words_of(done))


if __name__ == "__main__":
    unittest.main()
