"""The suite catches every broken rule. `tools/test --full` checks that it blames no legal peer."""

import json
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROOT, report, rule_states

ALWAYS = {
    "answers-before-write-completes": "ORD-1",
    "writes-one-byte-too-many": "PLC-2",
    "writes-after-answering": "ORD-2",
    "commits-short-read": "ERR-4",
    "takes-unsigned-token": "AUTH-2",
}


INFINIBAND = ["aims-at-own-lid", "drops-lid-with-gid", "sends-wrong-lid"]


class Mutants(unittest.TestCase):
    def test_every_observable_rule_has_a_killed_mutant(self):
        traces = Path(self.enterContext(tempfile.TemporaryDirectory()))
        done, document = report("mutants", "--save-traces", traces)
        print(done.stdout.split("\n\n")[-1])
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertEqual((document["killed"], document["uncovered"]), (document["mutants"], []))
        self.assertGreaterEqual(document["mutants"], 120)
        self.assertLessEqual(document["musts_unobservable"], document["musts"] * 0.05)
        rules = json.loads((ROOT / "spec/rules.json").read_text())
        observable = {rule["id"] for rule in rules if not rule.get("unobservable")}
        self.assertEqual(observable - {row["rule"] for row in document["matrix"]}, set())

        # The saved trace of one mutant is enough for each rule's checker to find the breach again.
        examples = {row["rule"]: traces / row["mutant"] for row in document["matrix"]}
        with ThreadPoolExecutor(2) as pool:
            found = pool.map(lambda rule: rule_states(report("judge", examples[rule])[1])[rule], examples)
            self.assertEqual(dict(zip(examples, found, strict=True)), dict.fromkeys(examples, "broken"))

    def test_the_mutants_of_infiniband_are_killed_there(self):
        done, document = report(
            "mutants", "--link", "infiniband", *[word for name in INFINIBAND for word in ["--filter", name]]
        )
        self.assertEqual({row["mutant"] for row in document["matrix"] if row["killed"]}, set(INFINIBAND), done.stdout)

    def test_the_gravest_are_killed_twenty_times_in_twenty(self):
        filters = [word for name in ALWAYS for word in ["--filter", name]]
        for seed in range(1, 21):
            done, document = report("mutants", *filters, "--seed", str(seed))
            self.assertEqual(
                {row["mutant"]: row["rule"] for row in document["matrix"] if row["killed"]}, ALWAYS, done.stdout
            )


if __name__ == "__main__":
    unittest.main()
