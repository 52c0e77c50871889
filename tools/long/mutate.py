#!/usr/bin/env python3
"""Makes mechanical changes to impl-a's source, one at a time, and reports the share that the suite catches.

The suite's own mutants were written with its cases in mind. These changes are drawn at random, so they show what
it misses. A survivor need not be a gap: many changes alter nothing that a peer can see. The work is done in a copy.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ROLES = {"protocol": ["server", "client"], "client": ["client"], "server": ["server"]}
SWAPS = {
    " == ": " != ",
    " != ": " == ",
    " < ": " <= ",
    " <= ": " < ",
    " > ": " >= ",
    " >= ": " > ",
    " && ": " || ",
    " || ": " && ",
    " + ": " - ",
    " - ": " + ",
    "if (!": "if (",
}
# A whole statement on one line, which declares nothing.
STATEMENT = re.compile(r"( +)(?:if \(.*\) .*|(?!return|co_|using)[\w.>:\[\]-]+(?:\(| [-+|]?= ).*);")
TEXT = re.compile(r'"(?:\\.|[^"\\])*"|//.*')


@dataclass(frozen=True)
class Change:
    path: Path
    """From the project's root."""
    line: int
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line + 1}\n    - {self.old.strip()}\n    + {self.new.strip()}"


def changes_in(path: Path) -> Iterator[Change]:
    for number, line in enumerate((ROOT / path).read_text().splitlines()):
        code = TEXT.sub(lambda found: "_" * len(found[0]), line)
        for old, new in SWAPS.items():
            for found in re.finditer(re.escape(old), code):
                yield Change(path, number, line, line[: found.start()] + new + line[found.end() :])
        if statement := STATEMENT.fullmatch(code):
            yield Change(path, number, line, statement[1] + ";")


def build(copy: Path) -> bool:
    command = ["ninja", "-C", str(copy / "build"), "objwire-a"]
    return subprocess.run(command, capture_output=True, timeout=1800).returncode == 0


def prepare(copy: Path) -> None:
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", "build"), dirs_exist_ok=True)
    options = ["-DCMAKE_UNITY_BUILD=OFF", "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_CXX_FLAGS_DEBUG=-O0"]
    if shutil.which("ccache"):
        options.append("-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
    configure = ["cmake", "-S", str(copy), "-B", str(copy / "build"), "-G", "Ninja", *options]
    subprocess.run(configure, check=True, stdout=subprocess.DEVNULL, timeout=600)
    if not build(copy):
        sys.exit("impl-a does not build, even without a change")


def build_with(copy: Path, change: Change, program: Path) -> bool:
    source = copy / change.path
    original = source.read_text()
    lines = original.splitlines()
    lines[change.line] = change.new
    source.write_text("\n".join(lines) + "\n")
    built = build(copy)
    source.write_text(original)
    if built:
        shutil.copy(copy / "build/bin/objwire-a", program)
    return built


def judge(suite: Path, program: Path, role: str) -> tuple[str | None, set[str]]:
    """What the suite first holds against the program, if anything, and the cases that it skipped."""
    serve = f"exec {program} serve --listen 127.0.0.1:{{port}} --root {{dir}} --no-sync"
    peer = ["--launch", serve, "--declare", "linearizable"]
    if role == "client":
        peer = ["--adapter", f"exec {program} adapter", "--reuse-adapters"]
    with tempfile.NamedTemporaryFile("r") as report:
        command = [str(suite), f"test-{role}", *peer, "--fail-fast", "--max-time", "300", "--json", report.name]
        done = subprocess.run(command, capture_output=True, text=True, timeout=900)
        text = report.read()
    if not text:
        return done.stderr.strip().partition("\n")[0], set()
    document = json.loads(text)
    skipped = {case["id"] for case in document["cases"] if case["verdict"] == "skip"}
    for case in document["cases"]:
        if case["verdict"] in ("fail", "error", "warn"):
            return f"{case['verdict']} {case['id']}: {case['message']}", skipped
    return document["headline"] if done.returncode != 0 else None, skipped


def try_change(suite: Path, program: Path, change: Change, usual_skips: dict[str, set[str]]) -> str:
    """Returns "caught", "survived", or "skips" if the program stays conformant by doing less than it did."""
    outcome, seen = "survived", ""
    for role in ROLES[change.path.parent.name]:
        finding, skipped = judge(suite, program, role)
        if finding:
            outcome, seen = "caught", finding
            break
        if more := sorted(skipped - usual_skips[role]):
            outcome, seen = "skips", f"{len(more)} more skipped, such as {more[0]}"
    program.unlink()
    print(f"{outcome:8} {change}\n    {seen[:200]}".rstrip(), flush=True)
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=100, help="how many changes to try")
    parser.add_argument("--only", action="append", default=[], metavar="FILE:LINE", help="try only this line's changes")
    parser.add_argument("--suite", type=Path, default=ROOT / "build/bin/objwire")
    arguments = parser.parse_args()

    paths = sorted(path.relative_to(ROOT) for folder in ROLES for path in (ROOT / "impl-a" / folder).glob("*.cpp"))
    changes = [change for path in paths for change in changes_in(path)]
    random.Random(arguments.seed).shuffle(changes)
    if arguments.only:
        changes = [change for change in changes if f"{change.path}:{change.line + 1}" in arguments.only]

    trials: list[Future[str]] = []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        copy = Path(folder)
        prepare(copy)
        usual_skips = {}
        for role in ROLES["protocol"]:
            finding, usual_skips[role] = judge(arguments.suite, copy / "build/bin/objwire-a", role)
            if finding:
                sys.exit(f"impl-a does not pass, even without a change: {finding}")
        for change in changes:
            program = copy / f"changed-{len(trials)}"
            # A change that does not compile is not counted.
            if len(trials) < arguments.count and build_with(copy, change, program):
                trials.append(pool.submit(try_change, arguments.suite, program, change, usual_skips))
    counts = Counter(trial.result() for trial in trials)
    print(f"Of {len(trials)} changes, {counts['caught']} were caught, and {counts['skips']} showed only as more skips.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
