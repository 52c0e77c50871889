#!/usr/bin/python3
"""Fails on a dead link or an unknown rule id in the specification, and on a page that the contents leave out."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from rules import ROOT, RULE_ID, heading_anchor, prose, read_rules

LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {heading_anchor(heading) for heading in headings}


def dead_links(page: Path) -> Iterator[str]:
    for path, anchor in LINK.findall(prose(page)):
        target = page.parent / path if path else page
        if not target.exists():
            yield f"{page}: there is no file {path}"
        elif anchor and anchor not in anchors(target):
            yield f"{page}: {target.name} has no heading #{anchor}"


def faults() -> Iterator[str]:
    spec = ROOT / "spec"
    pages = [*spec.rglob("*.md"), ROOT / "vectors/codec/README.md"]
    known = {rule.id for rule in read_rules(spec)}
    for page in pages:
        yield from dead_links(page)
    for source in [*pages, *spec.rglob("*.pml"), *(ROOT / "schema").glob("*.fbs")]:
        yield from (f"{source}: there is no rule {name}" for name in set(RULE_ID.findall(source.read_text())) - known)
    listed = {path for path, _ in LINK.findall(prose(spec / "README.md"))} | {"README.md"}
    yield from (f"{page}: spec/README.md does not list it" for page in spec.glob("*.md") if page.name not in listed)


if __name__ == "__main__":
    sys.exit("\n".join(sorted(faults())) or None)
