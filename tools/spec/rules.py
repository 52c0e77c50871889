"""Reads the rules out of the specification's pages, and refuses any that is not in the one allowed form."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

GENERATED = "<!-- tools/spec/generate.py writes this page. Do not edit it. -->"

# The pages that hold rules, in reading order.
PAGES = [
    *("tokens", "operations", "replies", "placement", "declines", "ordering", "integrity", "signing", "memory"),
    *("fallback", "concurrency", "multipath", "control", "hello", "ow1", "rc", "fence", "batch", "queue"),
]
CORE_PREFIXES = "TOK OPS REP PLC DEC ORD ERR SUM AUTH REG INV FALL SIZE CON PATH SEC"
FEATURES = dict.fromkeys(CORE_PREFIXES.split(), "core") | {
    "CTL": "hello",
    "HEL": "hello",
    "OWT": "token",
    "RC": "rc",
    "FEN": "fence",
    "BAT": "batch",
    "QUE": "queue",
}

RULE = re.compile(
    r"\*\*\[(?P<id>(?P<prefix>[A-Z]+)-[1-9]\d*)\]\*\* (?P<text>A (?P<role>server|client)\b.*?\.)\n(?P<reason>.+)\n"
    r"\*Class: (?P<class>data-loss|interoperability|hardening)\. Origin: (?P<origin>practice|objwire)\."
    r"(?: Unobservable: (?P<unobservable>[^*]+\.))?\*"
    r"(?:\n\*\*Hint:\*\* (?P<hint>[^\n]+\.))?",
    re.DOTALL,
)
RULE_ID = re.compile(rf"\b(?:{'|'.join(FEATURES)})-\d+\b")
KEYWORD = re.compile(r"\b(MUST|SHOULD|MAY)\b")


class SpecError(Exception):
    """A fault in the specification's sources. The message says where."""


@dataclass(frozen=True)
class Rule:
    id: str
    role: str
    keyword: str
    severity: str
    origin: str
    feature: str
    page: str
    text: str
    reason: str
    hint: str
    unobservable: str | None

    def to_json(self) -> dict[str, str]:
        fields = {("class" if name == "severity" else name): value for name, value in vars(self).items()}
        return {name: value for name, value in fields.items() if value is not None}


def prose(page: Path) -> str:
    """Returns a page with its code blocks blanked, and every other line where it was."""
    return re.sub(r"^```.*?^```", lambda code: "\n" * code[0].count("\n"), page.read_text(), flags=re.S | re.M)


def heading_anchor(heading: str) -> str:
    """Returns the anchor that a link to this heading uses in the Markdown pages."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def quotations(page: Path) -> Iterator[tuple[int, str]]:
    """Yields each block quotation outside code, with the number of its first line."""
    text = prose(page)
    for block in re.finditer(r"(?:^>.*\n?)+", text, flags=re.M):
        yield text.count("\n", 0, block.start()) + 1, "\n".join(line[1:].strip() for line in block[0].splitlines())


def parse_rule(quotation: str, page: str) -> Rule:
    match = RULE.fullmatch(quotation)
    if not match:
        raise SpecError(
            "expected '**[ID]** A server ...' or 'A client ...', one sentence that ends its line, "
            "then a reason, then '*Class: CLASS. Origin: ORIGIN.*', then '**Hint:** What to change.' on one line"
        )
    text, reason = (match[part].replace("\n", " ") for part in ("text", "reason"))
    keywords = KEYWORD.findall(text)
    if keywords not in (["MUST"], ["SHOULD"]):
        raise SpecError(f"expected one MUST or SHOULD in the rule, found {keywords}")
    if re.search(r"\. [A-Z`]", text):
        raise SpecError("expected one sentence; start the reason on a new line")
    if KEYWORD.search(reason):
        raise SpecError("the reason has a keyword; put that in the rule, or make it a rule of its own")
    if not match["hint"]:
        raise SpecError("expected a last line '**Hint:** ...', with a sentence that says what to change")
    if KEYWORD.search(match["hint"]):
        raise SpecError("the hint has a keyword, but a hint is not normative")
    if match["prefix"] not in FEATURES:
        raise SpecError(f"unknown prefix {match['prefix']}")
    return Rule(
        id=match["id"],
        role=match["role"],
        keyword=keywords[0],
        severity=match["class"],
        origin=match["origin"],
        feature=FEATURES[match["prefix"]],
        page=page,
        text=text,
        reason=reason,
        hint=match["hint"],
        unobservable=match["unobservable"] and match["unobservable"].replace("\n", " "),
    )


def read_rules(spec: Path) -> list[Rule]:
    """Returns every rule, ordered by page and then by id. Every block quotation in `spec` has to be one."""
    ordered = [spec / f"{name}.md" for name in PAGES]
    rules: dict[str, Rule] = {}
    for page in ordered + sorted(set(spec.glob("*.md")) - set(ordered)):
        for line, quotation in quotations(page):
            try:
                rule = parse_rule(quotation, page.name)
                if rule.id in rules:
                    raise SpecError(f"{rule.id} is already in {rules[rule.id].page}")
            except SpecError as error:
                raise SpecError(f"{page}:{line}: {error}") from None
            rules[rule.id] = rule
    # A page puts each rule beside its subject, so its ids need not ascend.
    prefixes = [name.partition("-")[0] for name in rules]

    def position(rule: Rule) -> tuple[int, int]:
        prefix, _, number = rule.id.partition("-")
        return prefixes.index(prefix), int(number)

    return sorted(rules.values(), key=position)
