"""objwire explore finds a fault without the written vectors, and leaves a small vector that shows it again."""

import json
import tempfile
import unittest
from pathlib import Path

from harness import cases, client, objwire, report, rule_states, server


class Explore(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "found"

    def test_a_failure_is_shrunk_saved_and_fails_again_as_a_vector(self):
        for role, peer, rule in [
            ("server", server("writes-one-byte-too-many"), "PLC-2"),
            ("client", client("drops-range-offset"), "OPS-4"),
        ]:
            with self.subTest(role):
                folder = self.folder / role
                done, document = report("explore", *peer, "--seconds", "300", "--fail-fast", "--save", folder)
                self.assertEqual((done.returncode, rule_states(document)[rule]), (1, "broken"), done.stdout)
                (vector,) = json.loads((folder / f"explore.{rule.lower()}.json").read_text())
                self.assertLessEqual(len(vector["steps"]), 3, vector)
                done, document = report(f"test-{role}", *peer, "--vectors", folder, "--filter", vector["id"])
                self.assertEqual((done.returncode, rule_states(document)[rule]), (1, "broken"), done.stdout)

    def test_a_saved_vector_is_never_replaced(self):
        self.folder.mkdir()
        mine = self.folder / "explore.plc-2.json"
        mine.write_text("mine")
        objwire("explore", *server("writes-one-byte-too-many"), "--seconds", "0", "--save", self.folder)
        self.assertEqual(mine.read_text(), "mine")
        self.assertTrue((self.folder / "explore.plc-2-2.json").exists())

    def test_correct_peers_are_not_blamed(self):
        for role, peers in [("server", server()), ("client", client()), ("pair", server() + client())]:
            with self.subTest(role):
                done, document = report("explore", *peers, "--seconds", "0", "--save", self.folder)
                self.assertEqual((done.returncode, document["role"]), (0, role), done.stdout)
                self.assertEqual(cases(document, "pass"), document["cases"])
                self.assertEqual(list(self.folder.iterdir()), [])

    def test_generated_cases_that_the_judge_has_to_excuse(self):
        store = {"store": {}, "as": "s"}
        scenarios = {
            "client": [
                [store, {"get": {"if_none_match": "s"}, "faults": [{"set": {"x-amz-rdma-reply": "501"}}]}],
                [
                    {"register": {}},
                    {"put": {"size": 1, "window": {"pooled": True}}, "faults": [{"request": "stall"}]},
                    {"probe": {"of": "put"}},
                ],
                [{"link": {"up": False}}, {"put": {}, "faults": [{"response": "garbage"}]}],
                [{"put": {}, "faults": [{"response": "stall"}]}, store],
                [store, {"get": {}, "nic": "refuse-registration", "faults": [{"on": "any", "request": "drop"}]}],
            ],
            "server": [
                [store, {"put": {}}, {"get": {"window": {"slack": -1}, "token": {"long": True}}}],
                [
                    {"request": {"operation": "create", "plain": True}},
                    {"put": {"part": 1}, "as": "first"},
                    {"put": {"part": 1}, "nic": "hold"},
                    {"cancel": "put"},
                    {"release": "put"},
                    {"settle": "put"},
                    {"request": {"operation": "complete", "plain": True}},
                ],
                [
                    {"put": {"headers": {"content-type": "a/b"}, "twin": True}, "background": True},
                    store,
                    {"wait": "put"},
                ],
                [
                    {"request": {"operation": "create", "plain": True}},
                    {"put": {"part": 1}, "nic": "hold"},
                    {"request": {"operation": "abort", "plain": True}},
                ],
                [{"put": {"size": 0, "window": {"address": 0}}}],
                [{"put": {"size": 1, "window": {"flaw": "short-region"}}}],
            ],
        }
        self.folder.mkdir()
        vectors = [
            {"id": f"explore.{number}", "role": role, "rules": ["ERR-1", "TOK-3"], "note": "Legal.", "steps": steps}
            | {"expect": {verb: {"one_of": ["any"]} for step in steps for verb in step if verb in ("get", "put")}}
            for role in scenarios
            for number, steps in enumerate(scenarios[role])
        ]
        (self.folder / "legal.json").write_text(json.dumps(vectors))
        for role, peer in [("client", client()), ("server", server())]:
            done, document = report(f"test-{role}", *peer, "--vectors", self.folder, "--filter", "explore.*")
            self.assertEqual(cases(document, "pass"), document["cases"], done.stdout)

    def test_a_wrong_part_is_not_laid_to_the_requests_after_it(self):
        steps = [
            {"request": {"operation": "create", "plain": True}},
            {"put": {"part": 1}},
            {"request": {"operation": "complete"}},
            {"together": [{"get": {}}, {"put": {"plain": True}, "times": 3}]},
        ]
        vector = {"id": "explore.parts", "role": "server", "rules": ["PLC-5"], "note": "Parts.", "steps": steps}
        self.folder.mkdir()
        (self.folder / "parts.json").write_text(json.dumps([vector]))
        _, document = report(
            "test-server", *server("stores-wrong-bit"), "--vectors", self.folder, "--filter", "explore.parts"
        )
        self.assertLessEqual({"PLC-5"}, {rule for rule, state in rule_states(document).items() if state == "broken"})
        self.assertNotIn("broken", [rule_states(document)[rule] for rule in ("OPS-2", "CON-3")])

    def test_a_peer_that_moves_nothing_by_rdma_is_incomplete(self):
        self.assertEqual(
            objwire("explore", *server("declines-in-band"), "--seconds", "0", "--forms", "text").returncode, 3
        )

    def test_it_needs_a_peer(self):
        done = objwire("explore")
        self.assertEqual(done.returncode, 2)
        self.assertIn("name a server", done.stderr)


if __name__ == "__main__":
    unittest.main()
