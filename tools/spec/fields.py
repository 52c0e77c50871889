"""Turns the schemas, with their documentation comments, into the tables of spec/fields.md."""

import re
from collections.abc import Iterator
from pathlib import Path

from rules import GENERATED, SpecError

INTRODUCTION = """\
This section describes every table, struct, enum and union of the two schemas. An absent number is 0, and an absent
boolean is false. A buffer fails [verification](control.md#messages) if it lacks a field that is marked `required`.
The descriptions repeat [the limits](limits.md) that make a token or a message malformed."""

DOC = r"(?P<doc>(?:^ *///.*\n)*)"
DECLARATION = re.compile(
    DOC + r"^(?P<kind>table|struct|enum|union) (?P<name>\w+)(?:: (?P<base>\w+))? \{(?P<body>[^}]*)\}$", re.M
)
FIELD = re.compile(DOC + r"^ +(?P<name>\w+): (?P<type>[\w\[\]]+) \(id: (?P<id>\d+)(?P<required>, required)?\);\n", re.M)
MEMBER = re.compile(DOC + r"^ +(?P<name>\w+): (?P<type>u?int(?P<bits>\d+));\n", re.M)
VALUE = re.compile(DOC + r"\s*(?P<name>\w+) = (?P<id>\d+),?[ \n]?", re.M)


def documentation(match: re.Match[str]) -> str:
    text = " ".join(line.strip().removeprefix("/// ") for line in match["doc"].splitlines())
    if not text:
        raise SpecError(f"{match['name']} has no /// comment")
    return text


def members(pattern: re.Pattern[str], declaration: re.Match[str]) -> Iterator[re.Match[str]]:
    if rest := pattern.sub("", declaration["body"]).strip():
        raise SpecError(f"{declaration['name']} has a member with no explicit id, or of an unknown form: {rest}")
    return pattern.finditer(declaration["body"])


def describe(declaration: re.Match[str]) -> list[str]:
    lines = [f"### {declaration['name']}", "", documentation(declaration), ""]
    if declaration["kind"] == "table":
        head = "| Id | Field | Type | Meaning |"
        rows = [
            f"| {field['id']} | `{field['name']}` | `{field['type']}`{', `required`' if field['required'] else ''} "
            f"| {documentation(field)} |"
            for field in members(FIELD, declaration)
        ]
    elif declaration["kind"] == "struct":
        head, rows, offset = "| Offset | Field | Type | Meaning |", [], 0
        for field in members(MEMBER, declaration):
            size = int(field["bits"]) // 8
            offset += -offset % size
            rows.append(f"| {offset} | `{field['name']}` | `{field['type']}` | {documentation(field)} |")
            offset += size
    elif declaration["kind"] == "enum":
        head = f"| Value, `{declaration['base']}` | Name | Meaning |"
        rows = [f"| {v['id']} | `{v['name']}` | {documentation(v)} |" for v in members(VALUE, declaration)]
    else:
        head = "| Type, `uint8` | Table |"
        rows = [f"| {v['id']} | [{v['name']}](#{v['name'].lower()}) |" for v in members(VALUE, declaration)]
    return lines + ([head, "|---" * (head.count("|") - 1) + "|", *rows] if rows else ["It has no fields."]) + [""]


def field_tables(schemas: list[Path]) -> str:
    lines = ["# Fields", "", GENERATED, "", INTRODUCTION, ""]
    for schema in schemas:
        source = schema.read_text()
        ending = re.search(r'^root_type (\w+);\nfile_identifier "(\w+)";$', source, re.M)
        if not ending:
            raise SpecError(f"{schema}: expected root_type, and then file_identifier")
        lines += [f"## {schema.name}", ""]
        link = f"[`schema/{schema.name}`](../schema/{schema.name})"
        lines += [f"The root table of {link} is `{ending[1]}`, and its file identifier is `{ending[2]}`.", ""]
        try:
            for declaration in DECLARATION.finditer(source):
                lines += describe(declaration)
        except SpecError as error:
            raise SpecError(f"{schema}: {error}") from None
    return "\n".join(lines)
