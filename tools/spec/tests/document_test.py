"""The two documents build, are numbered and complete, and Core's stands alone."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
RULES = json.loads((ROOT / "spec/rules.json").read_text())
CORE_RULES = [rule for rule in RULES if rule["feature"] == "core"]
DOCUMENTS = [("index.html", "objwire.pdf", RULES), ("core.html", "objwire-core.pdf", CORE_RULES)]
# A4's width, less the margin of style.css, in points.
RIGHT_EDGE = (210 - 20) * 72 / 25.4


def pdf_text(pdf: Path, *options: str) -> str:
    return subprocess.run(["pdftotext", *options, pdf, "-"], capture_output=True, encoding="utf-8", check=True).stdout


class Documents(unittest.TestCase):
    folder: Path
    html: dict[str, str]

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        command = [sys.executable, "-B", str(ROOT / "tools/spec/build.py"), "--pdf", str(cls.folder)]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=900)
        cls.html = {file.name: file.read_text() for file in cls.folder.glob("*.html")}

    def test_every_link_has_one_target(self) -> None:
        anchors = {name: re.findall(r' id="(.*?)"', text) for name, text in self.html.items()}
        for name, text in self.html.items():
            self.assertEqual(len(anchors[name]), len(set(anchors[name])), name)
            for file, anchor in set(re.findall(r'href="(?!https:)([^"#]*)#?([^"]*)"', text)):
                self.assertTrue(anchor in anchors.get(file or name, []), f"{name} links to {file}#{anchor}")

    def test_no_markup_is_left_over(self) -> None:
        for html, _, _ in DOCUMENTS:
            prose = re.sub(r"<(style|code)>.*?</\1>", "", self.html[html], flags=re.S)
            self.assertEqual(re.findall(r".*(?:\]\(|\*\*|:::|\{#|\|---).*", prose), [], html)

    def test_every_section_is_numbered(self) -> None:
        for html, _, _ in DOCUMENTS:
            body = self.html[html].partition("</nav>")[2]
            headings = re.findall(r"<h[1-6].*", body)
            self.assertGreater(len(headings), 50)
            self.assertEqual([heading for heading in headings if "header-section-number" not in heading], [])

    def test_each_document_has_exactly_its_rules(self) -> None:
        for html, pdf, rules in DOCUMENTS:
            expected = [rule["id"] for rule in rules]
            self.assertCountEqual(re.findall(r'<div id="(.*?)" class="rule">', self.html[html]), expected)
            self.assertCountEqual(re.findall(r"\[([A-Z]+-\d+)\] A ", pdf_text(self.folder / pdf)), expected)

    def test_each_pdf_has_the_parts_of_a_standard(self) -> None:
        for _, pdf, _ in DOCUMENTS:
            text = " ".join(pdf_text(self.folder / pdf, "-layout").split())
            self.assertRegex(text, r"Contents 1 Introduction ?\.{5,} ?3 ")
            for phrase in ["as described in BCP 14", "Normative references", "Informative references"]:
                self.assertTrue(phrase in text, f"{pdf} lacks '{phrase}'")

    def test_no_text_runs_into_the_margin(self) -> None:
        for _, pdf, _ in DOCUMENTS:
            words = re.findall(r'xMax="([\d.]+)".*>(.*)</word>', pdf_text(self.folder / pdf, "-bbox"))
            self.assertGreater(len(words), 10000)
            self.assertEqual([word for right, word in words if float(right) > RIGHT_EDGE + 1], [], pdf)

    def test_core_names_nothing_of_the_extensions(self) -> None:
        names = r"\bow1\b|\bWelcome\b|\b[Ff]ence|\b[Bb]atch|FlatBuffer|x-amz-rdma-(?:error|instance)|vectors\.html"
        self.assertEqual(re.findall(names, self.html["core.html"]), [])


class CoreStandsAlone(unittest.TestCase):
    def test_the_build_fails_if_core_refers_to_an_extension(self) -> None:
        for sentence, message in [
            ("See [fences](fence.md).", "[fences](fence.md) is not in this document"),
            ("See [a limit](limits.md#fields-of-an-ow1-token).", "ow1-token) is not in this document"),
            ("See FEN-1.", "it cites FEN-1, which is not in this document"),
            ("<!-- extensions -->", "needs one <!-- /extensions -->"),
        ]:
            with self.subTest(sentence), tempfile.TemporaryDirectory() as folder:
                for part in ("spec", "tools/spec"):
                    shutil.copytree(ROOT / part, Path(folder) / part)
                with (Path(folder) / "spec/ordering.md").open("a") as page:
                    page.write(f"\n{sentence}\n")
                command = [sys.executable, "-B", f"{folder}/tools/spec/build.py"]
                done = subprocess.run(command, capture_output=True, text=True, timeout=300)
                self.assertEqual(done.returncode, 1)
                self.assertIn(message, done.stderr)


if __name__ == "__main__":
    unittest.main()
