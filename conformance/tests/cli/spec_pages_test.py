"""The specification's HTML says of each rule what `objwire explain` says."""

import json
import os
import re
import shutil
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
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        subprocess.run([sys.executable, "-B", ROOT / "tools/spec/build.py", folder], check=True, timeout=300)
        cls.document = (folder / "index.html").read_text()

    def test_explain_prints_the_same(self):
        for rule in json.loads((ROOT / "spec/rules.json").read_text()):
            with self.subTest(rule["id"]):
                block = re.search(rf'<div id="{rule["id"]}" class="rule">(.*?)</div>', self.document, re.S)[1]
                shown = words(unescape(re.sub("<.*?>", "", block)))
                printed = objwire("explain", rule["id"]).stdout
                text, reason, facts = printed.split("\n\n", 2)
                self.assertIn(f"{words(text)} {words(reason)} Class: {facts.split()[1]}.", shown)
                self.assertIn(f"Hint: {words(rule['hint'])}", shown)
                self.assertIn(words(rule["hint"]), words(facts))
                linked = re.findall(r'href="vectors.html#.*?">(.*?)</a>', block)
                self.assertCountEqual(linked, re.findall(r"^vector +(.*)", facts, re.M))
                self.assertTrue(linked or "unobservable" in rule or rule["keyword"] == "SHOULD")


if __name__ == "__main__":
    if not shutil.which("pandoc"):
        print("SKIPPED: pandoc is not installed")
        sys.exit(1 if os.environ.get("CI") == "true" else 77)
    unittest.main()
