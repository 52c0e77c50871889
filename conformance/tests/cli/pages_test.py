"""Runs the `sh` blocks of the README and the guides, taken from the pages themselves.

Each page has a scratch folder that looks like a built checkout, and each block a fresh shell, which must end with
status 0, or N after a line `<!-- exit N -->`. The network is private, with an objwire-a at http://127.0.0.1:9000.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ENVIRONMENT, OBJWIRE, ROOT, isolate, need, running

BIN = Path(OBJWIRE).parent
BLOCK = re.compile(r"^(?:<!-- exit (\d+) -->\n)?```sh\n(.*?)^```", re.M | re.S)

# Whole runs are tools/cross-test's job. Here a command that selects no cases gets two vectors.
QUICK = f"""#!/bin/sh
case "$*" in
  *--filter*) ;;
  test-* | matrix*) set -- "$@" --filter transfer.get --filter transfer.put ;;
esac
exec {shlex.quote(OBJWIRE)} "$@"
"""


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Pages(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        script(self.folder / "build/bin/objwire", QUICK)
        for name in "objwire-a", "objwire-b", "cuobject-adapter-open":
            (self.folder / "build/bin" / name).symlink_to(BIN / name)
        (self.folder / "build/lib").symlink_to(BIN.parent / "lib")
        for name in "conformance", "examples", "vectors":
            (self.folder / name).symlink_to(ROOT / name)
        # What CI runs anyway, with no arguments, is not run again.
        lanes = (ROOT / ".ci/run").read_text() + (ROOT / "tools/test").read_text()
        for tool in re.findall(r"^ *lane .* (tools/[\w-]+) \|\| :$", lanes, re.M):
            script(self.folder / tool, '#!/bin/sh\ntest "$#" = 0\n')
        server = [BIN / "objwire-a", "serve", "--root", self.folder / ".store", "--bucket", "scratch", "--no-sync"]
        self.enterContext(running(server, 9000))

    def run_block(self, block):
        environment = ENVIRONMENT | {"PATH": f"{self.folder}/build/bin:{os.environ['PATH']}", "HOME": str(self.folder)}
        with tempfile.TemporaryFile("w+") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            shell = subprocess.Popen(
                ["bash", "-ec", block], cwd=self.folder, env=environment, start_new_session=True, **streams
            )
            try:
                shell.wait(300)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
            output.seek(0)
            return shell.returncode, output.read()

    def run_page(self, name):
        blocks = BLOCK.findall((ROOT / name).read_text())
        self.assertTrue(blocks, f"{name} shows no command")
        for expected, block in blocks:
            status, output = self.run_block(block)
            self.assertEqual(status, int(expected or 0), f"{name}:\n{block}\n{output}")

    def test_readme(self):
        self.run_page("README.md")

    def test_testing_a_server(self):
        self.run_page("docs/testing-a-server.md")

    def test_testing_a_client(self):
        self.run_page("docs/testing-a-client.md")

    def test_cuobject(self):
        self.run_page("docs/cuobject.md")

    def test_writing_a_vector(self):
        self.run_page("docs/writing-a-vector.md")

    def test_traces(self):
        self.run_page("docs/traces.md")

    def test_ci(self):
        self.run_page("docs/ci.md")

    def test_a_wrong_command_would_be_noticed(self):
        for block in "objwire test-server --lunch x", "tools/cross-test --wrong", "tools/missing", "false\ntrue":
            self.assertNotEqual(self.run_block(block)[0], 0, block)


class Links(unittest.TestCase):
    def test_every_link_leads_to_a_file_or_a_heading(self):
        pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "conformance/adapters/README.md"]
        for page in pages:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(f"{page.name}: {path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings])


if __name__ == "__main__":
    need(str(BIN / "objwire-a"), str(BIN / "objwire-b"))
    isolate(OBJWIRE, "exec", "--")
    unittest.main()
