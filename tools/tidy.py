#!/usr/bin/env python3
"""tools/tidy.py BUILD FILE...: run clang-tidy on source files, and check that each compiles alone.

The build joins a target's files, and so would miss a missing #include. Here the compiler reads each file by itself.
Most of clang-tidy's time goes on the standard headers, so it checks the files of one folder joined end to end. If that
finds anything, which may be a clash between them, it halves the group: only a file that is checked alone can fail.
A file is not checked again if it has passed with the same text, includes, compiler flags, settings and tool versions.
"""

import hashlib
import json
import os
import re
import resource
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "objwire" / "tidy"
# Of processor time for each program, and not of the clock, since in CI it has only the time that the tests leave.
LIMIT_S = 1200
GROUP_SIZE = 12
DECLARED = re.compile(r"^(?:struct|class|enum class|enum) (\w+)|^\w[^=({\n]*[ *&](\w+) ?[=({\[]", re.M)


@dataclass
class Source:
    path: Path
    directory: str
    compiler: str
    flags: list[str]
    mark: Path
    text: str
    private: set[str]
    """Roughly, the names that it keeps to itself, and that another file may also have."""
    alone: bool


def load(entry: dict[str, str], settings: bytes) -> Source:
    path = Path(entry["file"])
    compiler, *words = shlex.split(entry["command"])
    flags = words[: words.index("-o")]
    command = [compiler, *flags, "-M", str(path)]
    rule = subprocess.run(command, cwd=entry["directory"], capture_output=True, text=True).stdout
    # The same file in another checkout has the same result.
    portable_command = shlex.join([compiler, *flags]).replace(entry["directory"], "BUILD").replace(str(ROOT), "ROOT")
    digest = hashlib.sha256(settings + portable_command.encode() + path.read_bytes())
    for name in shlex.split(rule.replace("\\\n", " "))[1:]:
        digest.update(Path(entry["directory"], name).read_bytes())
    text = path.read_text()
    hidden = "".join(re.findall(r"^namespace \{$.*?^\}  // namespace$", text, re.M | re.S))
    private = {kind or other for kind, other in DECLARED.findall(hidden)}
    # A later file could use a name that this one declares for nothing, and so hide that.
    unused = any(len(re.findall(rf"\b{name}\b", text)) == 1 for name in re.findall(r"using [\w:]+::(\w+);", text))
    alone = unused or bool(re.search(r"^#define |^int main\(|LLVMFuzzer", text, re.M))
    return Source(path, entry["directory"], compiler, flags, CACHE / digest.hexdigest(), text, private, alone)


def can_join(a: Source, b: Source) -> bool:
    if (a.path.parent, a.flags) != (b.path.parent, b.flags) or a.private & b.private:
        return False
    return not a.alone and not b.alone


def grouped(sources: list[Source]) -> list[list[Source]]:
    groups: list[list[Source]] = []
    for source in sources:
        for group in groups:
            if len(group) < GROUP_SIZE and all(can_join(source, other) for other in group):
                group.append(source)
                break
        else:
            groups.append([source])
    return groups


def compiles_alone(source: Source) -> bool:
    command = [source.compiler, *source.flags, "-fsyntax-only", "-w", str(source.path)]
    result = subprocess.run(command, cwd=source.directory, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"{source.path} does not compile alone:\n{result.stderr}", flush=True)
    return result.returncode == 0


def check(group: list[Source]) -> bool:
    first = group[0]
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.write("".join(source.text for source in group))
        joined.flush()
        command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        command += [joined.name if len(group) > 1 else str(first.path), "--", *first.flags]
        command += ["-iquote", str(first.path.parent), "-Wno-unknown-warning-option"]
        result = subprocess.run(command, cwd=first.directory, capture_output=True, text=True)
    if result.returncode == 0:
        for source in group:
            source.mark.touch()
        return True
    if len(group) == 1:
        print(result.stdout or result.stderr, flush=True)
        return False
    half = len(group) // 2
    return check(group[:half]) & check(group[half:])


def main() -> int:
    build, *names = sys.argv[1:]
    entries = {Path(e["file"]).resolve(): e for e in json.loads(Path(build, "compile_commands.json").read_text())}
    paths = [Path(name).resolve() for name in names if name.endswith(".cpp")]
    if unbuilt := [str(path) for path in paths if path not in entries]:
        print("no target builds these files, so they cannot be checked:", *unbuilt, sep="\n  ")
        return 1
    CACHE.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_CPU, (LIMIT_S, LIMIT_S))
    versions = b"".join(subprocess.check_output([tool, "--version"]).splitlines()[0] for tool in (TIDY, "c++"))
    settings = (ROOT / ".clang-tidy").read_bytes() + Path(__file__).read_bytes() + versions
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sources = pool.map(lambda path: load(entries[path], settings), paths)
        unchecked = [source for source in sources if not source.mark.exists()]
        compiled = [source for source, ok in zip(unchecked, pool.map(compiles_alone, unchecked), strict=True) if ok]
        results = list(pool.map(check, grouped(compiled)))
    return 0 if all(results) and len(compiled) == len(unchecked) else 1


if __name__ == "__main__":
    sys.exit(main())
