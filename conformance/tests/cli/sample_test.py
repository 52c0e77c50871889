"""The Python sample, which people copy, has to pass Core."""

import importlib.util
import os
import shlex
import sys
import unittest

from harness import ROOT, cases, report

SAMPLE = ROOT / "conformance/adapters/python/adapter.py"


class Sample(unittest.TestCase):
    def test_it_passes_core(self):
        adapter = shlex.join(["exec", sys.executable, str(SAMPLE)])
        required = "get,ranged-get,put,upload-part"
        done, document = report("test-client", "--adapter", adapter, "--require", required, "--time-scale", "2")
        self.assertEqual((done.returncode, document["verdict"]), (0, "conformant"), done.stdout)
        self.assertEqual(cases(document, "warn"), [], done.stdout)
        self.assertEqual(set(document["operations"].values()), {"rdma"})


if __name__ == "__main__":
    if missing := [name for name in ("boto3", "pyverbs") if not importlib.util.find_spec(name)]:
        print(f"SKIPPED: Python lacks {' and '.join(missing)}")
        sys.exit(1 if os.environ.get("CI") == "true" else 77)
    unittest.main()
