"""Without the emulated NIC's log and controls, each mutant is caught, or its rule is listed as untested."""

import unittest

from harness import OBJWIRE, client, report, rule_states, server


def on_verbs(side, mutant, *words):
    peer = [*server(mutant), "--declare", "linearizable"] if side == "server" else client(mutant)
    return report("exec", "--", OBJWIRE, f"test-{side}", *peer, "--fabric", "verbs", *words)[1]


class MutantsOnVerbs(unittest.TestCase):
    def test_no_survivor_breaks_a_rule_that_is_said_to_hold(self):
        correct = {side: on_verbs(side, None) for side in ("server", "client")}
        self.assertEqual([run["verdict"] for run in correct.values()], ["conformant"] * 2)
        self.assertIn("QUE-6", correct["server"]["untested_musts"])
        rows = report("mutants", "--fabric", "verbs")[1]["matrix"]
        print(sum(row["killed"] for row in rows), "of", len(rows), "mutants are killed by their own rule")
        for row in rows:
            if not row["killed"] and rule_states(correct[row["side"]])[row["rule"]] == "held":
                with self.subTest(row["mutant"]):
                    run = on_verbs(row["side"], row["mutant"], "--filter", row["vector"], "--jobs", "1")
                    self.assertEqual(run["verdict"], "not-conformant", "another rule has to catch it")


if __name__ == "__main__":
    unittest.main()
