"""The specification's HTML has no dead link, and says of each rule what `objwire explain` says."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from html import unescape
from pathlib import Path

from harness import ROOT, objwire


def words(text):
    return " ".join(text.replace("`", "").replace("*", "").split())


class Pages(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.site = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        subprocess.run([sys.executable, "-B", ROOT / "tools/spec/build_html.py", cls.site], check=True, timeout=120)
        cls.pages = {page: page.read_text() for page in cls.site.rglob("*.html")}

    def test_every_link_leads_somewhere_in_the_site(self):
        self.assertGreater(len(self.pages), 30)
        anchors = {page: set(re.findall(r' id="(.*?)"', text)) for page, text in self.pages.items()}
        for page, text in self.pages.items():
            for path, anchor in set(re.findall(r'href="(?!https?:)([^"#]*)#?([^"]*)"', text)):
                target = (page.parent / path).resolve() if path else page
                self.assertTrue(target.is_relative_to(self.site) and target.is_file(), f"{page}: {path}")
                self.assertTrue(not anchor or anchor in anchors[target], f"{page}: {path}#{anchor}")

    def test_explain_prints_the_same(self):
        for rule in json.loads((ROOT / "spec/rules.json").read_text()):
            with self.subTest(rule["id"]):
                page = self.pages[self.site / rule["page"].replace(".md", ".html")]
                block = re.search(rf'<blockquote id="{rule["id"]}">(.*?)</blockquote>', page, re.S)[1]
                shown = words(unescape(re.sub("<.*?>", "", block)))
                printed = objwire("explain", rule["id"]).stdout
                text, reason, facts = printed.split("\n\n", 2)
                self.assertIn(f"{words(text)} {words(reason)} Class: {facts.split()[1]}.", shown)
                self.assertIn(f"Hint: {words(rule['hint'])}", shown)
                self.assertIn(words(rule["hint"]), words(facts))
                linked = re.findall(r'href="scenarios.html#.*?">(.*?)</a>', block)
                self.assertCountEqual(linked, re.findall(r"^vector +(.*)", facts, re.M))
                self.assertTrue(linked or "unobservable" in rule or rule["keyword"] == "SHOULD")


if __name__ == "__main__":
    if not importlib.util.find_spec("mdit_py_plugins"):
        print("SKIPPED: Python lacks markdown-it-py and mdit-py-plugins")
        sys.exit(1 if os.environ.get("CI") == "true" else 77)
    unittest.main()
