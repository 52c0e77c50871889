"""objwire's own cuObject libraries: what they export, and the verdicts on a server and a client built on them."""

import json
import re
import shlex
import subprocess
import unittest
from pathlib import Path

from harness import ENVIRONMENT, OBJWIRE, cases, free_port, need, report, words_of

BUILD = Path(OBJWIRE).parents[1]
LIBRARIES = BUILD / "lib/objwire/cuobject"
SERVER = BUILD / "bin/cuobject-server"
OPEN_ADAPTER = BUILD / "bin/cuobject-adapter-open"
# The whole client suite takes long, so tools/test-cuobject uses this report while it is up to date.
SAVED_REPORT = BUILD / "cuobject-adapter-open.json"


def judge_open_adapter():
    done, document = report("test-client", "--adapter", shlex.quote(str(OPEN_ADAPTER)), "--time-scale", "2")
    if done.returncode == 0:
        SAVED_REPORT.write_text(json.dumps(document))
    return done, document


def open_adapter_report():
    """The saved report, unless a program or a library has been built since."""
    inputs = [Path(OBJWIRE), OPEN_ADAPTER, *BUILD.glob("lib/objwire/*/*.so")]
    if SAVED_REPORT.exists() and all(path.stat().st_mtime < SAVED_REPORT.stat().st_mtime for path in inputs):
        return json.loads(SAVED_REPORT.read_text())
    return judge_open_adapter()[1]


def output_of(*words):
    return subprocess.check_output(words, text=True, timeout=60)


class Libraries(unittest.TestCase):
    def test_they_export_only_their_classes(self):
        classes = {
            "libcuobjserver.so": {"cuObjServer", "cuObjRDMATunable", "RDMAConnection"},
            "libcuobjclient.so": {"cuObjClient"},
        }
        for name, expected in classes.items():
            symbols = output_of("nm", "-DCj", "--defined-only", LIBRARIES / name).splitlines()
            self.assertEqual({symbol.partition("(")[0].rpartition("::")[0] for symbol in symbols}, expected)

    def test_they_have_the_usual_names_and_need_only_verbs_and_the_runtime(self):
        for name in "libcuobjserver.so.2", "libcuobjclient.so.1":
            header = output_of("objdump", "-p", LIBRARIES / name)
            self.assertEqual(re.findall(r"(?:SONAME|RUNPATH|RPATH) +(\S+)", header), [name])
            needed = set(re.findall(r"NEEDED +lib(\S+)\.so", header))
            self.assertEqual(needed - {"c", "m", "dl", "pthread", "gcc_s", "stdc++"}, {"ibverbs", "mlx5"})


class ExampleServer(unittest.TestCase):
    def test_it_passes_core(self):
        launch = f"exec {shlex.quote(str(SERVER))} {{port}} {{rdma_ip}}"
        done, document = report("test-server", "--launch", launch, "--time-scale", "2")
        self.assertEqual((done.returncode, document["verdict"]), (0, "conformant"), done.stdout)
        self.assertEqual(cases(document, "warn"), [], done.stdout)
        self.assertEqual(set(document["operations"].values()), {"rdma"})
        (library,) = document["libraries"]
        self.assertEqual(library["name"], "libcuobjserver")
        self.assertIn("TOK-2", library["rules"])
        self.assertIn("objwire's own libcuobjserver", words_of(done))

    def test_it_says_why_it_cannot_start(self):
        for arguments, status, message in [
            (["port", "127.0.0.1"], 2, "usage:"),
            ([str(free_port()), "127.0.0.99"], 1, "no RoCE device has the address 127.0.0.99"),
        ]:
            command = [OBJWIRE, "exec", "--", SERVER, *arguments]
            done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=60)
            self.assertEqual(done.returncode, status, done.stderr)
            self.assertIn(message, done.stderr)


class OpenAdapter(unittest.TestCase):
    def test_it_passes_core_with_grants_that_permit_both_directions(self):
        done, document = judge_open_adapter()
        self.assertEqual((done.returncode, document["verdict"]), (0, "conformant"), done.stdout)
        self.assertEqual(set(document["operations"].values()), {"rdma"})
        self.assertEqual({case["requirements"][0] for case in cases(document, "warn")}, {"REG-3", "SUM-8"})
        causes = {(case["requirements"][0], case["findings"][0].get("library")) for case in cases(document, "warn")}
        self.assertEqual(causes, {("REG-3", "libcuobjclient"), ("SUM-8", None)})

    def test_the_library_does_not_hide_an_old_token_that_revives(self):
        adapter = shlex.join([str(OPEN_ADAPTER), "--no-remap"])
        selection = ["--filter", "invalidation.rkey-reused", "--time-scale", "2"]
        done, document = report("test-client", "--adapter", adapter, *selection)
        self.assertIn("INV-3", {case["requirements"][0] for case in cases(document, "fail")}, done.stdout)


if __name__ == "__main__":
    need(str(SERVER), str(OPEN_ADAPTER))
    unittest.main()
