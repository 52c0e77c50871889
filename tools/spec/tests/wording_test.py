"""check_wording.py fails on a page that hides a requirement, and on no other."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).resolve().parents[1] / "check_wording.py"


def check(text: str, name: str = "page.md") -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / name).write_text(text)
        return subprocess.run([sys.executable, "-B", CHECK, folder], capture_output=True, text=True, timeout=60)


class Wording(unittest.TestCase):
    def assert_fails(self, text: str, message: str) -> None:
        done = check(text)
        self.assertEqual(done.returncode, 1)
        self.assertIn(message, done.stderr)

    def test_each_word_fails_in_lower_case(self) -> None:
        for word in ["must", "shall", "should", "may", "required", "recommended", "optional", "preferably"]:
            with self.subTest(word):
                self.assert_fails(f"# Title\n\nA server {word} answer.\n", f'page.md:3: "{word}"')

    def test_a_word_fails_in_a_table_and_in_a_reason(self) -> None:
        self.assert_fails("| Count | Optional |\n", 'page.md:1: "Optional"')
        self.assert_fails("> **[ORD-1]** A server MUST wait.\n> It should also retry.\n", 'page.md:2: "should"')

    def test_a_keyword_fails_outside_a_rule(self) -> None:
        self.assert_fails("A server MUST answer.\n", '"MUST" is outside a rule')

    def test_lines_are_counted_across_code(self) -> None:
        self.assert_fails("```\ncode\n```\n`one\nspan`\nIt may fail.\n", 'page.md:6: "may"')

    def test_rules_permissions_code_and_mentions_pass(self) -> None:
        done = check(
            "> **[ORD-1]** A server MUST NOT answer early.\n\n"
            'A server MAY decline. The field is `required`, and "SHOULD NOT" is a keyword. It causes dismay.\n\n'
            "```\n/* This may fail. */\n```\n"
        )
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_an_informative_page_is_exempt(self) -> None:
        self.assertEqual(check("Products may differ.\n", "published.md").returncode, 0)


if __name__ == "__main__":
    unittest.main()
