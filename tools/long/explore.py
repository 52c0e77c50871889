#!/usr/bin/env python3
"""Measures `objwire explore`: the share of Core's mutants that it catches, and whether it blames a legal peer."""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
LEAST_SHARE = 0.8


def peers_with_rules() -> dict[str, str]:
    """The rule that each of the suite's altered peers breaks. A legal one has none."""
    tables = "".join(path.read_text() for path in sorted((ROOT / "conformance/mutants").glob("*.cpp")))
    return dict(re.findall(r'^    \{"([a-z0-9-]+)", "([A-Z0-9-]*)",', tables, re.M))


def explore(suite: Path, name: str, seconds: float, seed: int) -> list[dict[str, Any]]:
    """The cases that did not pass. A run ends at the first."""
    client = [str(suite), "peer", "client", "--mutant", name]
    keys = os.environ | {"AWS_ACCESS_KEY_ID": "unused", "AWS_SECRET_ACCESS_KEY": "unused"}
    probe = subprocess.run([suite, "exec", "--", *client], input=b"", env=keys, capture_output=True, timeout=60)
    peer = ["--launch", f"exec {suite} peer server --mutant {name} --listen 127.0.0.1:{{port}}"]
    if probe.returncode == 0:
        peer = ["--adapter", "exec " + " ".join(client)]
    with tempfile.NamedTemporaryFile("r") as report:
        options = ["--seconds", str(seconds), "--seed", str(seed), "--fail-fast", "--json", report.name]
        done = subprocess.run([suite, "explore", *peer, *options], capture_output=True, text=True, timeout=3600)
        text = report.read()
    if not text:
        return [{"verdict": "error", "id": "", "message": done.stderr.strip()}]
    return [case for case in json.loads(text)["cases"] if case["verdict"] not in ("pass", "skip")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mutants", type=int, default=50, help="how many to draw; each gets up to 60 seconds")
    parser.add_argument("--minutes", type=float, default=20, help="the time that the legal peers share")
    parser.add_argument("--suite", type=Path, default=ROOT / "build/bin/objwire")
    arguments = parser.parse_args()

    core = {rule["id"] for rule in json.loads((ROOT / "spec/rules.json").read_text()) if rule["feature"] == "core"}
    peers = peers_with_rules()
    mutants = random.Random(arguments.seed).sample([name for name in peers if peers[name] in core], arguments.mutants)
    legal = [name for name in peers if not peers[name] and arguments.minutes > 0]

    def is_blamed(name: str) -> bool:
        seconds = 60 if peers[name] else arguments.minutes * 60 / len(legal)
        cases = explore(arguments.suite, name, seconds, arguments.seed)
        # A legal peer may disregard a SHOULD, and an error of the suite catches no mutant.
        cases = [case for case in cases if case["verdict"] != ("error" if peers[name] else "warn")]
        seen = "; ".join(f"{case['id']}: {case['message']}" for case in cases) or "nothing"
        print(f"{peers[name] or 'legal':8} {name}: {seen[:200]}", flush=True)
        return bool(cases)

    with ThreadPoolExecutor(3) as pool:
        caught = sum(pool.map(is_blamed, mutants))
        blamed = sum(pool.map(is_blamed, legal))
    print(f"{caught} of {len(mutants)} mutants were caught, and {blamed} of {len(legal)} legal peers were blamed")
    return 0 if caught >= LEAST_SHARE * len(mutants) and blamed == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
