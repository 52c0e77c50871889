"""What JUnit, Markdown, JSON and the terminal say of a run. page_test.py has the HTML page."""

import html
import json
import re
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from harness import objwire, server
from reported import FORMATS, hostile_runs, matrix_with_failures, reported, server_with_failures


class Reports(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def junit(self, run):
        """Its totals are right, and it fails exactly when the command does."""
        root = ElementTree.fromstring(run.junit)
        for element in [root, *root]:
            for attribute, tag in [
                ("tests", "testcase"),
                ("failures", "failure"),
                ("errors", "error"),
                ("skipped",) * 2,
            ]:
                self.assertEqual(int(element.get(attribute)), len(element.findall(f".//{tag}")))
        self.assertEqual(root.get("failures") == root.get("errors") == "0", run.status == 0)
        return root

    def test_failures_come_by_class_with_all_that_a_claim_needs(self):
        run = server_with_failures(self.folder)
        document = json.loads(run.json)
        self.assertEqual([case["requirements"] for case in document["cases"] if "findings" in case][0], ["SUM-3"])
        self.assertEqual(document["levels"]["core"], "not-conformant")
        self.assertEqual(document["levels"]["fence"], "not-conformant", "a level needs those below it")
        root = self.junit(run)
        self.assertEqual([case.get("name") for case in root.iter("testcase")][0], "range.middle")
        self.assertEqual(
            sorted(case.get("name") for case in root.iter("testcase")), sorted(c["id"] for c in document["cases"])
        )
        properties = {one.get("name"): one.get("value") for one in root.iter("property")}
        self.assertEqual(
            [properties[name] for name in ["version", "fabric", "seed"]], [document["version"], "emulated", "5"]
        )
        self.assertEqual(properties["untested_musts"].split(", "), document["untested_musts"])
        self.assertIn("--filter range.middle", root.find(".//failure").text)
        for text in [run.terminal.decode(), run.markdown.decode()]:
            self.assertIn(f"objwire {document['version']} test-server, fabric emulated, seed 5", text)
            self.assertLess(text.index("--filter range.middle"), text.index("--filter checksum.crc32-right"))
            self.assertIn("A server MUST have placed the selected bytes", text)
            self.assertIn(document["untested_musts"][0], text)
            self.assertIn("needs the capability linearizable", " ".join(text.split()))

    def test_matrix(self):
        run = matrix_with_failures(self.folder)
        self.assertEqual([suite.get("name") for suite in self.junit(run)], ["c with good", "c with <b>bad|*</b>"])
        rows = [line.split("|")[1:-1] for line in run.markdown.decode().splitlines() if line.startswith("| c |")]
        self.assertEqual(
            [[html.unescape(cell.strip()) for cell in row] for row in rows],
            [["c", "good", "2 pass", "-", "-", "conformant"], ["c", "<b>bad|*</b>", *["1 FAIL"] * 3, "not-conformant"]],
        )
        levels = json.loads(run.json)["pairs"][0]["levels"]
        self.assertEqual((levels["core"], levels["rc"]), ("conformant", "not-offered"))

    def test_junit_follows_the_exit_status(self):
        known = self.folder / "known"
        known.write_text("transfer.get why")
        for number, (mutant, words, status) in enumerate(
            [
                (None, [], 0),
                ("declines-in-band", [], 3),
                ("declines-in-band", ["--expect=incomplete"], 0),
                ("omits-count", [f"--known-failures={known}"], 0),
                (None, [f"--known-failures={known}"], 1),
            ]
        ):
            run = reported(self.folder / str(number), "test-server", *server(mutant), "--filter=transfer.get", *words)
            self.assertEqual(run.status, status)
            self.junit(run)

    def test_outside_text_stays_text(self):
        for run in hostile_runs(self.folder):
            with self.subTest(run.page.parent.name):
                for kind in ["terminal", *FORMATS]:
                    text = getattr(run, kind).decode("utf-8", "strict")
                    self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\uffff]|\n::error", kind)
                    self.assertIn("<script>alert(1)", html.unescape(text), f"{kind} lost it")
                self.assertIn(rb"\x1b[2J", run.terminal)
                self.assertEqual({element.tag for element in self.junit(run).iter()} & {"script", "img"}, set())
                markdown = run.markdown.decode()
                self.assertEqual(set(re.findall(r"<[^>]*>", markdown)), {"<pre>", "</pre>"})
                self.assertEqual(markdown.count("<pre>"), markdown.count("</pre>"))
                self.assertNotIn("[a](b)", re.sub(r"<pre>.*?</pre>", "", markdown, flags=re.S))

    def test_bad_path_is_found_before_the_run(self):
        for kind in FORMATS:
            done = objwire("test-server", "--launch", "false {port}", f"--{kind}", str(self.folder / "absent" / "x"))
            self.assertEqual(done.returncode, 2)
            self.assertIn("cannot write", done.stderr)


if __name__ == "__main__":
    unittest.main()
