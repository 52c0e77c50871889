"""The suite catches every broken rule. `tools/test --full` checks that it blames no legal peer."""

import json
import unittest

from harness import ROOT, report

ALWAYS = {
    "answers-before-write-completes": "ORD-1",
    "writes-one-byte-too-many": "PLC-2",
    "writes-after-answering": "ORD-2",
    "commits-short-read": "ERR-4",
    "takes-unsigned-token": "AUTH-2",
}


class Mutants(unittest.TestCase):
    def test_every_observable_rule_has_a_killed_mutant(self):
        done, document = report("mutants")
        print(done.stdout)
        self.assertEqual(done.returncode, 0)
        self.assertEqual((document["killed"], document["uncovered"]), (document["mutants"], []))
        self.assertGreaterEqual(document["mutants"], 120)
        self.assertLessEqual(document["musts_unobservable"], document["musts"] * 0.05)
        rules = json.loads((ROOT / "spec/rules.json").read_text())
        observable = {rule["id"] for rule in rules if not rule.get("unobservable")}
        self.assertEqual(observable - {row["rule"] for row in document["matrix"]}, set())

    def test_the_gravest_are_killed_twenty_times_in_twenty(self):
        filters = [word for name in ALWAYS for word in ["--filter", name]]
        for seed in range(1, 21):
            done, document = report("mutants", *filters, "--seed", str(seed))
            self.assertEqual(
                {row["mutant"]: row["rule"] for row in document["matrix"] if row["killed"]}, ALWAYS, done.stdout
            )


if __name__ == "__main__":
    unittest.main()
