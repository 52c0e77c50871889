"""The HTML page, in headless Chromium."""

import json
import tempfile
import unittest
from pathlib import Path

from browser import chromium
from harness import need, report, server
from reported import hostile_runs, matrix_with_failures, server_with_failures


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = cls.enterClassContext(chromium())
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.failures = server_with_failures(cls.folder)

    def open(self, page, **size):
        """It loads nothing else, raises no complaint, and fits the window."""
        browser = self.browser
        browser.open(page, **size)
        self.assertEqual([one["request"]["url"] for one in browser.seen("Network.requestWillBeSent")], [page.as_uri()])
        self.assertEqual(browser.seen("Log.entryAdded") + browser.seen("Runtime.exceptionThrown"), [])
        self.assertTrue(browser.value("document.documentElement.scrollWidth <= innerWidth"))

    def type(self, text):
        self.browser.value("document.querySelector('#filter input').select()")
        self.browser.value("document.querySelector('#filter input').focus()")
        self.browser.call("Input.insertText", text=text)

    def test_verdict_and_failures(self):
        document, texts = json.loads(self.failures.json), self.browser.texts
        self.open(self.failures.page)
        self.assertEqual(texts("h1"), ["Not conformant it risks data loss (PLC-1), and also breaks SUM-3"])
        self.assertEqual(texts("header dd")[:3], [document["version"], "emulated", "5"])
        self.assertEqual(texts(".cards > :first-child th"), ["Core", "hello", "token", "rc", "fence", "batch", "queue"])
        self.assertEqual(texts(".cards li"), document["variants"])
        self.assertEqual([heading.split()[0] for heading in texts(".breach h3")], ["PLC-1", "SUM-3"])
        self.assertIn("A server MUST have placed the selected bytes", texts(".breach blockquote")[0])
        self.assertEqual(texts(".causes a"), ["PLC-1", "SUM-3"])
        self.assertIn("GetObject", texts(".sequence .deciding")[0])
        self.assertIn(f"{len(document['untested_musts'])} MUSTs", texts(".untested summary")[0])
        self.open(self.failures.page, width=400)

    def test_arrows_join_their_lifelines(self):
        self.open(self.failures.page)
        lines, arrows = self.browser.value("""{
          const figure = document.querySelector('.sequence'), box = node => node.getBoundingClientRect();
          [[...figure.querySelectorAll('i')].map(node => box(node).left),
           [...figure.querySelectorAll('.arrow')].map(node => [node.title, box(node).left, box(node).right])]}""")
        places = dict(zip(["client", "server", "memory"], lines, strict=True))
        self.assertEqual(
            [arrow[0] for arrow in arrows[:3]], ["client to server", "server to memory", "server to client"]
        )
        for title, *ends in arrows:
            for end, line in zip(ends, sorted(places[party] for party in title.split(" to ")), strict=True):
                self.assertAlmostEqual(end, line, delta=2)

    def test_filter(self):
        texts = self.browser.texts
        self.open(self.failures.page)
        self.type("SUM-3 crc32")
        self.assertEqual([heading.split()[0] for heading in texts(".breach h3")], ["SUM-3"])
        self.assertEqual({name.split("/")[0] for name in texts(".cases td:nth-child(2)")}, {"checksum.crc32-right"})
        self.type(" ")
        self.browser.value("""{const list = document.querySelector('select'); list.value = 'skip';
                               list.dispatchEvent(new Event('input', {bubbles: true}))}""")
        self.assertEqual((texts(".breach"), set(texts(".cases .badge"))), ([], {"skip"}))

    def test_matrix(self):
        self.open(matrix_with_failures(self.folder).page)
        cells = ["c", "good", "2 pass", "-", "-", "conformant", "c", "<b>bad|*</b>", *["1 FAIL"] * 3, "not conformant"]
        self.assertEqual(self.browser.texts(".matrix td"), cells)
        self.assertEqual(len(self.browser.texts(".sequence")), 1)

    def test_outside_text_stays_text(self):
        for run in hostile_runs(self.folder):
            with self.subTest(run.page.parent.name):
                self.open(run.page)
                self.assertEqual(self.browser.value("[document.scripts.length, document.images.length]"), [1, 0])
                self.assertIn("<script>alert(1)", self.browser.texts("main")[0])

    def test_benchmark(self):
        page = self.folder / "bench.html"
        words = ["bench", *server(), "--measure=get", "--sizes=4K,64K", "--concurrency=1", "--seconds=0.05"]
        done, document = report(*words, "--html", str(page))
        self.assertEqual(done.returncode, 0, done.stdout)
        self.open(page)
        self.assertIn("not hardware speeds", self.browser.texts(".notice")[0])
        heights = self.browser.value(
            "[...document.querySelector('svg').querySelectorAll('circle')].map(c => -c.cy.baseVal.value)"
        )
        rows = sorted(document["transfers"], key=lambda row: (row["path"] != "rdma", row["size"]))
        plotted = [height for _, height in sorted(zip([row["bytes_per_second"] for row in rows], heights, strict=True))]
        self.assertEqual(plotted, sorted(heights), "a faster row is drawn higher")


if __name__ == "__main__":
    need("chromium")
    unittest.main()
