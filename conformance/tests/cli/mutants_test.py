"""The suite catches every broken rule. `tools/test --full` checks that it blames no legal peer."""

import json
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import OBJWIRE, ROOT, client, report, rule_states, server

ALWAYS = {
    "answers-before-write-completes": "ORD-1",
    "writes-one-byte-too-many": "PLC-2",
    "writes-after-answering": "ORD-2",
    "commits-short-read": "ERR-4",
    "takes-unsigned-token": "AUTH-2",
}


class Mutants(unittest.TestCase):
    def test_every_observable_rule_has_a_killed_mutant(self):
        traces = Path(self.enterContext(tempfile.TemporaryDirectory()))
        done, document = report("mutants", "--save-traces", traces)
        print(done.stdout)
        self.assertEqual(done.returncode, 0)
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

    def test_without_the_nics_log_each_is_caught_or_its_rule_is_untested(self):
        def on_verbs(side, mutant, *words):
            peer = [*server(mutant), "--declare", "linearizable"] if side == "server" else client(mutant)
            return report("exec", "--", OBJWIRE, f"test-{side}", *peer, "--fabric", "verbs", *words)[1]

        correct = {side: on_verbs(side, None) for side in ("server", "client")}
        self.assertEqual([run["verdict"] for run in correct.values()], ["conformant"] * 2)
        self.assertIn("QUE-6", correct["server"]["untested_musts"])
        for row in report("mutants", "--fabric", "verbs")[1]["matrix"]:
            side, mutant, rule = row["side"], row["mutant"], row["rule"]
            if row["killed"] or rule_states(correct[side])[rule] != "held":
                continue
            # Another rule may catch it, or its fault may leave its rule no occasion.
            if on_verbs(side, mutant, "--filter", row["vector"])["verdict"] != "not-conformant":
                with self.subTest(mutant):
                    self.assertNotEqual(rule_states(on_verbs(side, mutant))[rule], "held")

    def test_the_gravest_are_killed_twenty_times_in_twenty(self):
        filters = [word for name in ALWAYS for word in ["--filter", name]]
        for seed in range(1, 21):
            done, document = report("mutants", *filters, "--seed", str(seed))
            self.assertEqual(
                {row["mutant"]: row["rule"] for row in document["matrix"] if row["killed"]}, ALWAYS, done.stdout
            )


if __name__ == "__main__":
    unittest.main()
