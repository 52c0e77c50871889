"""Joins the specification's pages into one Markdown text for pandoc, in which every link points inside that text."""

import re
from collections.abc import Mapping
from pathlib import Path

from rules import RULE_ID, SpecError, heading_anchor, read_rules

# The parts of the table of contents that Core's document leaves out.
BEYOND_CORE = {"Extensions", "Test tools"}

CONTENTS_ROW = re.compile(r"^\|(?P<part>[^|]*)\| \[[^]]*\]\((?P<page>[^)]+)\)", re.M)
EXTENSION_PASSAGE = re.compile(r"^<!-- extensions -->\n.*?^<!-- /extensions -->\n", re.M | re.S)
COMMENT_LINE = re.compile(r"^<!--.*-->\n", re.M)
CODE_BLOCK = re.compile(r"(^```.*?^```$)", re.M | re.S)
HEADING = re.compile(r"^(?P<marks>#+) (?P<title>.*)$", re.M)
RULE_QUOTATION = re.compile(r"^> \*\*\[(?P<id>[A-Z]+-\d+)\]\*\*.*\n(?:>.*\n)*", re.M)
# Code comes first, so that nothing inside it is taken for a reference. The id that opens a rule is in brackets.
REFERENCE = re.compile(
    r"`[^`]*`"
    r"|\[(?P<text>\[\w[\w-]*\]|[^][]*)\]\((?!https?:)(?P<path>[^)#]*)(?:#(?P<anchor>[^)]*))?\)"
    rf"|(?<![\[#])(?P<rule>{RULE_ID.pattern})"
)


def read_contents(spec: Path) -> dict[str, list[Path]]:
    """Returns the pages of each part, in the order of the table in README.md."""
    contents = (spec / "README.md").read_text().partition("## Contents")[2].partition("\n## ")[0]
    parts: dict[str, list[Path]] = {}
    part = ""
    for row in CONTENTS_ROW.finditer(contents):
        part = row["part"].strip() or part
        parts.setdefault(part, []).append((spec / row["page"]).resolve())
    return parts


def section_id(page: Path, anchor: str | None = None) -> str:
    name = page.parent.name if page.name == "README.md" else page.stem
    return f"{name}--{anchor}" if anchor else name


class Document:
    """The whole specification, or Core alone. `rule_footers` holds HTML to add at the end of each rule."""

    def __init__(self, spec: Path, core_only: bool, rule_footers: Mapping[str, str]) -> None:
        self.core_only = core_only
        self.rule_footers = rule_footers
        contents = read_contents(spec)
        self.parts = {part: pages for part, pages in contents.items() if not (core_only and part in BEYOND_CORE)}
        self.left_out = {page for part, pages in contents.items() if part not in self.parts for page in pages}
        self.sources = {page: self.source_of(page) for pages in self.parts.values() for page in pages}
        self.rules = {rule.id: rule for rule in read_rules(spec) if (spec / rule.page).resolve() in self.sources}

    def markdown(self) -> str:
        """Returns the text. It raises SpecError if the text refers to something that it leaves out."""
        sections = []
        for part, pages in self.parts.items():
            # A part that is only one page needs no heading above that page's own.
            has_heading = len(pages) > 1
            if has_heading:
                sections.append(f"# {part} {{#part-{heading_anchor(part)}}}\n")
            sections += [self.section(page, depth=1 if has_heading else 0) for page in pages]
        return "\n".join(sections)

    def source_of(self, page: Path) -> str:
        text = page.read_text()
        if text.count("<!-- extensions -->") != text.count("<!-- /extensions -->"):
            raise SpecError(f"{page}: each <!-- extensions --> needs one <!-- /extensions -->")
        if self.core_only:
            text = EXTENSION_PASSAGE.sub("", text)
        return COMMENT_LINE.sub("", text)

    def section(self, page: Path, depth: int) -> str:
        pieces = CODE_BLOCK.split(self.sources[page])
        # The pieces alternate between prose and code.
        for index in range(0, len(pieces), 2):
            prose = RULE_QUOTATION.sub(self.rule_box, pieces[index])
            prose = REFERENCE.sub(lambda reference: self.link(page, reference), prose)
            pieces[index] = HEADING.sub(lambda heading: self.heading(page, heading, depth), prose)
        return "".join(pieces)

    @staticmethod
    def heading(page: Path, heading: re.Match[str], depth: int) -> str:
        is_title = heading["marks"] == "#"
        name = section_id(page, None if is_title else heading_anchor(heading["title"]))
        return f"{'#' * depth}{heading[0]} {{#{name}}}"

    def rule_box(self, quotation: re.Match[str]) -> str:
        rule = self.rules[quotation["id"]]
        tags = f"Class: {rule.severity}. Origin: {rule.origin}."
        if rule.unobservable:
            tags += f" Unobservable: {rule.unobservable}"
        paragraphs = [f"**[{rule.id}]** {rule.text}", rule.reason, f"*{tags}* **Hint:** {rule.hint}"]
        footer = self.rule_footers.get(rule.id, "")
        return "\n\n".join([f"::: {{#{rule.id} .rule}}", *paragraphs, footer, ":::\n"])

    def link(self, page: Path, reference: re.Match[str]) -> str:
        rule = reference["rule"] or reference["text"]
        if rule is None:
            return reference[0]
        if RULE_ID.fullmatch(rule):
            if rule not in self.rules:
                raise SpecError(f"{page}: it cites {rule}, which is not in this document")
            return f"[{rule}](#{rule}){{.rule-id}}"
        target = (page.parent / reference["path"]).resolve() if reference["path"] else page
        if target not in self.sources and target not in self.left_out:
            # A file of the project, such as a schema, is only named.
            return reference["text"]
        anchors = {heading_anchor(heading["title"]) for heading in HEADING.finditer(self.sources.get(target, ""))}
        if target in self.left_out or (reference["anchor"] and reference["anchor"] not in anchors):
            raise SpecError(f"{page}: the target of {reference[0]} is not in this document")
        return f"[{reference['text']}](#{section_id(target, reference['anchor'])})"
