#!/usr/bin/python3
"""Fails on a requirement that is not written as one: a requirement word in lower case, or a keyword outside a rule."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from rules import ROOT, prose

# These pages are informative, and report on other things than the protocol. Every other page is checked.
EXEMPT = {"README.md", "published.md"}
# The index repeats each rule outside its quotation.
RULE_INDEX = "rules.md"

REQUIREMENT_WORD = re.compile(r"\b(?:must|shall|should|may|required|recommended|optional|preferably)\b", re.I)
# Code is not prose, and a keyword in double quotes is only being mentioned.
NOT_PROSE = re.compile(r'`[^`]*`|"[A-Z]+(?:\s[A-Z]+)?"')


def faults(page: Path) -> Iterator[str]:
    text = NOT_PROSE.sub(lambda span: "\n" * span[0].count("\n"), prose(page))
    for number, line in enumerate(text.splitlines(), start=1):
        is_rule = line.startswith(">") or page.name == RULE_INDEX
        for word in REQUIREMENT_WORD.findall(line):
            if word == "MAY" or (is_rule and word in ("MUST", "SHOULD")):
                continue
            if word in ("MUST", "SHOULD"):
                advice = "is outside a rule. Write the requirement as a numbered rule."
            else:
                advice = "reads as a requirement. Use MUST or SHOULD in a rule, MAY for a permission, or another word."
            yield f'{page}:{number}: "{word}" {advice}'


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "spec", help="by default, spec")
    pages = [page for page in sorted(parser.parse_args().folder.glob("*.md")) if page.name not in EXEMPT]
    return "\n".join(fault for page in pages for fault in faults(page)) or None


if __name__ == "__main__":
    sys.exit(main())
