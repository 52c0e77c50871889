"""Verdicts, blame and reports, from the suite's own peers."""

import json
import subprocess
import tempfile
import unittest

from harness import ENVIRONMENT, cases, client, objwire, report, rule_states, server


class Verdicts(unittest.TestCase):
    def test_correct_peers_pass_everything(self):
        linearizable = ["--declare", "linearizable"]
        for words in [
            ["test-server", *server(), *linearizable],
            ["test-client", *client()],
            ["test-pair", *server(), *client()],
        ]:
            with self.subTest(words[0]):
                done, document = report(*words)
                self.assertEqual((done.returncode, document["verdict"]), (0, "conformant"), done.stdout)
                # The server is one node, and takes a window of any size.
                reasons = {
                    "needs a second --endpoint",
                    "needs a limit to the size of a window, and the server showed none",
                }
                others = {case["message"] for case in document["cases"] if case["verdict"] != "pass"}
                self.assertEqual(others, reasons if words[0] == "test-server" else set(), done.stdout)
                self.assertEqual(set(document["operations"].values()), {"rdma"})
                # Every checker says that its rule held.
                others = {rule: state for rule, state in rule_states(document).items() if state != "held"}
                if words[0] != "test-pair":
                    self.assertEqual(others, {})
                self.assertNotIn("broken", others.values())

    def test_declining_everything_is_incomplete(self):
        words = ["test-server", *server("declines-in-band"), "--forms", "text"]
        done, document = report(*words)
        self.assertEqual((done.returncode, document["verdict"]), (3, "incomplete"), done.stdout)
        self.assertEqual(set(document["operations"].values()), {"declined"})
        self.assertLessEqual({"PLC-1", "PLC-2", "ORD-1", "ERR-2", "CON-1"}, set(document["untested_musts"]))
        self.assertNotIn("DEC-1", document["untested_musts"])
        self.assertEqual(objwire(*words, "--filter", "transfer.get", "--expect", "incomplete").returncode, 0)

    def test_client_that_never_uses_rdma_is_incomplete(self):
        adapter = "env -u LD_PRELOAD -u LD_LIBRARY_PATH " + client()[1]
        done, document = report("test-client", "--adapter", adapter, "--filter", "transfer.???")
        self.assertEqual(done.returncode, 3, done.stdout)
        self.assertIn("never used the emulated NIC", document["notes"][0])

    def test_server_that_escapes_the_nic_is_told_so(self):
        launch = "env -u LD_PRELOAD -u LD_LIBRARY_PATH " + server()[1]
        done, document = report("test-server", "--launch", launch, "--filter", "transfer.???")
        self.assertEqual(done.returncode, 3, done.stdout)
        self.assertIn("LD_LIBRARY_PATH", document["notes"][0])

    def test_no_fabric(self):
        done, document = report("test-server", *server(), "--fabric", "none")
        self.assertEqual(done.returncode, 3, done.stdout)
        self.assertIn("fallback.declined-put", [case["id"] for case in cases(document, "pass")])

    def test_require_makes_a_skip_count(self):
        words = ["test-client", *client("minimal-client"), "--filter", "transfer.get", "--filter", "multipath.*"]
        self.assertEqual(objwire(*words).returncode, 0)
        self.assertEqual(objwire(*words, "--require", "multipath").returncode, 3)
        self.assertEqual(objwire(*words, "--require", "upload-part").returncode, 3)

    def test_failure_has_a_timeline_and_a_replay(self):
        done, document = report(
            "test-server", *server("writes-one-byte-too-many"), "--filter", "transfer.get", "--seed", "5"
        )
        case = cases(document, "fail")[0]
        self.assertEqual((done.returncode, case["side"], case["requirements"]), (1, "server", ["PLC-2"]))
        self.assertIn("GetObject", case["timeline"][0])
        self.assertIn("byte 100000 is", case["timeline"][-1])
        self.assertIn(case["replay"], done.stdout)
        again = subprocess.run(case["replay"], shell=True, env=ENVIRONMENT, capture_output=True, text=True, timeout=60)
        self.assertEqual(again.returncode, 1)
        self.assertIn(case["timeline"][-1], again.stdout)

    def test_pair_blames_one_side(self):
        for side, mutant, vector, rule in [
            ("server", "answers-before-write-completes", "invalidation.held-write", "ORD-1"),
            ("server", "writes-one-byte-too-many", "transfer.get", "PLC-2"),
            ("server", "writes-one-byte-too-many", "registration.standing", "PLC-2"),
            ("server", "commits-short-read", "errors.read-cut-short", "ERR-"),
            ("server", "ignores-range-offset", "range.middle", "PLC-1"),
            ("client", "drops-range-offset", "range.middle", "OPS-4"),
            ("client", "grants-no-reads", "transfer.put", "REG-1"),
            ("client", "leaves-token-unsigned", "transfer.get", "AUTH-1"),
            ("client", "keeps-get-window-in-doubt", "invalidation.cancel-write", "INV-1"),
            ("client", "keeps-put-window-in-doubt", "invalidation.late-put", "INV-2"),
            ("client", "checksums-empty-body", "checksum.crc", "SUM-4"),
        ]:
            with self.subTest(mutant):
                # A checksum would make the server notice its short read.
                partner = client("sends-no-checksum" if mutant == "commits-short-read" else None)
                peers = [*server(mutant), *partner] if side == "server" else [*server(), *client(mutant)]
                done, document = report("test-pair", *peers, "--filter", vector, "--forms", "text")
                self.assertEqual(done.returncode, 1, done.stdout)
                (case,) = document["cases"]
                self.assertTrue(case["requirements"][0].startswith(rule), done.stdout)
                self.assertEqual({finding["side"] for finding in case["findings"]}, {side}, done.stdout)

    def test_crashed_server_is_restarted_and_only_the_cause_is_blamed(self):
        filters = ["--filter", "token.truncated", "--filter", "range.*", "--forms", "text"]
        done, document = report("test-server", *server("crashes-on-malformed-token"), *filters)
        self.assertEqual(done.returncode, 1, done.stdout)
        (case,) = [case for case in document["cases"] if case["verdict"] != "pass"]
        self.assertEqual((case["id"], case["requirements"]), ("token.truncated", ["ERR-1"]))
        self.assertIn("exited with status", case["message"])

    def test_matrix_of_other_implementations(self):
        listed = {
            "clients": [
                {"name": "good", "adapter": client()[1]},
                {"name": "bad", "adapter": client("reports-zero-bytes")[1]},
            ],
            "servers": [{"name": "core", "launch": server("core-only-server")[1]}],
        }
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(listed, file)
            file.flush()
            done, document = report("matrix", file.name, "--filter", "transfer.get")
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertEqual(
            [pair["row"] for pair in document["pairs"]],
            [{"text": cell, "ow1": "-", "rc": "-"} for cell in ["1 pass", "1 FAIL"]],
        )


if __name__ == "__main__":
    unittest.main()
