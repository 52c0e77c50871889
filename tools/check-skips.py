#!/usr/bin/env python3
"""tools/check-skips.py EXPECTED REPORT...: every case must pass, except that exactly the expected ones skip.

A line of EXPECTED is a report's name, a vector's id and the reason. With OBJWIRE_WRITE_SKIPS=1 it is written instead.
"""

import json
import os
import sys
from pathlib import Path


def main() -> int:
    expected_file, *reports = (Path(word) for word in sys.argv[1:])
    seen = set()
    for report in reports:
        for case in json.loads(report.read_text())["cases"]:
            if case["verdict"] == "skip":
                name = f"{case['client']}+{case['server']}" if "client" in case else report.stem
                seen.add(f"{name} {case['vector']} {case['message']}")
            elif case["verdict"] != "pass":
                print(f"{report.stem}: {case['id']} ended as {case['verdict']}")
                return 1
    if os.environ.get("OBJWIRE_WRITE_SKIPS") == "1":
        expected_file.write_text("".join(f"{line}\n" for line in sorted(seen)))
    expected = set(expected_file.read_text().splitlines())
    for line in sorted(seen - expected):
        print(f"skipped, though {expected_file} does not expect it: {line}")
    for line in sorted(expected - seen):
        print(f"not skipped, though {expected_file} expects it: {line}")
    return 0 if seen == expected else 1


if __name__ == "__main__":
    sys.exit(main())
