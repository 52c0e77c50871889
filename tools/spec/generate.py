#!/usr/bin/python3
"""Writes the generated parts of the specification."""

import argparse
import json
import sys
from itertools import groupby
from pathlib import Path

from fields import field_tables
from rules import GENERATED, ROOT, Rule, SpecError, read_rules
from worked_examples import with_examples


def rule_table(heading: str, rules: list[Rule]) -> list[str]:
    lines = ["", f"## {heading}", "", "| Id | Rule | Class | Origin |", "|---|---|---|---|"]
    return lines + [f"| [{rule.id}]({rule.page}) | {rule.text} | {rule.severity} | {rule.origin} |" for rule in rules]


def rule_index(rules: list[Rule]) -> str:
    by_feature = {feature: list(group) for feature, group in groupby(rules, lambda rule: rule.feature)}
    lines = ["# Rule index", "", GENERATED, ""]
    lines += ["Each id links to the rule's own section, which gives its reason and defines the terms that it uses."]
    lines += rule_table("Core", by_feature.pop("core"))
    lines += ["", "<!-- extensions -->"]
    for feature, group in by_feature.items():
        lines += rule_table(f"The feature `{feature}`", group)
    lines += ["", "<!-- /extensions -->"]
    if unobservable := [rule for rule in rules if rule.unobservable]:
        lines += ["", "## Rules that no test can observe", "", "| Id | Why |", "|---|---|"]
        lines += [f"| [{rule.id}]({rule.page}) | {rule.unobservable} |" for rule in unobservable]
    return "\n".join(lines) + "\n"


def outputs() -> dict[Path, str]:
    spec = ROOT / "spec"
    rules = read_rules(spec)
    examples = ROOT / "vectors/codec/exchange.json"
    return {
        spec / "rules.json": json.dumps([rule.to_json() for rule in rules], indent=2) + "\n",
        spec / "rules.md": rule_index(rules),
        spec / "fields.md": field_tables([ROOT / "schema/token.fbs", ROOT / "schema/control.fbs"]),
        **{spec / page: with_examples(spec / page, examples) for page in ("overview.md", "control.md", "ow1.md")},
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if an output is stale")
    check = parser.parse_args().check
    try:
        stale = {path: text for path, text in outputs().items() if not path.exists() or path.read_text() != text}
    except SpecError as error:
        print(error, file=sys.stderr)
        return 1
    for path, text in stale.items():
        if check:
            print(f"{path.relative_to(ROOT)} is stale: run tools/spec/generate.py", file=sys.stderr)
        else:
            path.write_text(text)
            print(f"wrote {path.relative_to(ROOT)}")
    return 1 if check and stale else 0


if __name__ == "__main__":
    sys.exit(main())
