"""library_test.py LIBRARY PROGRAM NVTX_TOOL URL BUCKET: libobjwire.so's symbols and its ranges for profilers.

PROGRAM is the C test. NVTX_TOOL is `none` if the build found no NVTX.
"""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

LIBRARY, PROGRAM, NVTX_TOOL, URL, BUCKET = sys.argv[1:]
HEADER = Path(__file__).resolve().parents[2] / "include/objwire/objwire.h"
DECLARED = set(re.findall(r"^\w[\w *]* (objwire_\w+)\(", HEADER.read_text(), re.M))


def symbols(option, file):
    listing = subprocess.check_output(
        ["nm", "--dynamic", "--with-symbol-versions", option, file], text=True, timeout=60
    )
    return {line.split()[-1] for line in listing.splitlines()}


class Library(unittest.TestCase):
    def test_it_exports_the_headers_functions_with_versions_and_nothing_else(self):
        exported = {name for name in symbols("--defined-only", LIBRARY) if not re.fullmatch(r"OBJWIRE_\d+", name)}
        self.assertEqual(
            {re.sub(r"@@OBJWIRE_\d+$", " with a version", name) for name in exported},
            {f"{name} with a version" for name in DECLARED},
        )

    def test_the_c_test_calls_each_function(self):
        used = {name.partition("@")[0] for name in symbols("--undefined-only", PROGRAM) if name.startswith("objwire")}
        self.assertEqual(used, DECLARED)

    @unittest.skipIf(NVTX_TOOL == "none", "the build found no NVTX")
    def test_calls_are_marked_with_ranges(self):
        environment = os.environ | {"NVTX_INJECTION64_PATH": NVTX_TOOL}
        lines = subprocess.check_output([PROGRAM, URL, BUCKET], env=environment, text=True, timeout=240).splitlines()
        for operation in "put", "get", "head":
            self.assertIn(f"push objwire {operation} s3://{BUCKET}/data", lines)
        self.assertEqual(lines.count("pop") * 2, len(lines))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
