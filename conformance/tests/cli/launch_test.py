"""The suite starts a server as that server needs, and leaves nothing of it behind."""

import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from go_between import go_between
from harness import ENVIRONMENT, KEYS, OBJWIRE, cases, free_port, objwire, report, running, server, wait_until

ONE_CASE = ["--filter", "transfer.get", "--forms", "text"]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Launch(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.note = self.folder / "note"

    def launch_after(self, command):
        return ["test-server", "--launch", f"{command}; exec {server()[1]}"]

    def keys_given(self, *words):
        launch = self.launch_after(f"echo $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY >{self.note}")
        done = objwire(*launch, *ONE_CASE, *words)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return self.note.read_text().split()

    def test_fresh_keys_have_the_shape_of_amazons(self):
        access_key, secret = self.keys_given()
        self.assertRegex(access_key, r"^[A-Z0-9]{20}$")
        self.assertEqual(len(secret), 40)

    def test_own_keys(self):
        self.assertEqual(self.keys_given("--own-credentials"), list(KEYS.values()))

    def test_setup_runs_once_the_server_listens(self):
        setup = f"curl -s --noproxy '*' http://127.0.0.1:{{port}}/ >{self.note} && test -f {{dir}}/started"
        done = objwire(*self.launch_after("touch {dir}/started"), "--setup", setup, *ONE_CASE)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertIn("AccessDenied", self.note.read_text())

    def test_failed_setup(self):
        done = objwire("test-server", *server(), "--setup", "echo no such user; exit 4")
        self.assertEqual(done.returncode, 2)
        self.assertIn("the --setup command exited with status 4\n    | no such user", done.stderr)

    def test_setup_in_a_matrix_file(self):
        listed = {
            "clients": [{"name": "c", "adapter": f"{shlex.quote(OBJWIRE)} peer client"}],
            "servers": [{"name": "s", "launch": server()[1], "setup": f"echo {{port}} >{self.note}"}],
        }
        (self.folder / "matrix.json").write_text(json.dumps(listed))
        self.assertEqual(objwire("matrix", str(self.folder / "matrix.json"), *ONE_CASE).returncode, 0)
        self.assertRegex(self.note.read_text(), r"^\d+$")

    def test_log_is_kept_without_the_secret(self):
        launch = self.launch_after("seq 20000; echo the key is $AWS_SECRET_ACCESS_KEY >&2")
        self.assertEqual(objwire(*launch, "--server-log", str(self.note), *ONE_CASE).returncode, 0)
        lines = self.note.read_text().splitlines()
        self.assertEqual(lines[:20001], [*map(str, range(1, 20001)), "the key is [secret]"])

    def test_waits_until_the_server_can_store(self):
        refusals = iter(range(8))

        def still_starting(asked, status, headers, body):
            if asked.get("content-length", "0") != "0" and next(refusals, None) is not None:
                return 500, {}, b""
            return None

        port = free_port()
        with (
            running([OBJWIRE, "peer", "server", "--listen", f"127.0.0.1:{port}"], port) as url,
            go_between(url, on_response=still_starting) as slow,
        ):
            done, document = report("test-server", "--endpoint", slow, "--fabric", "none", "--filter", "checksum.*")
        self.assertEqual(done.returncode, 3, done.stdout)
        self.assertEqual((cases(document, "error"), document["missing_s3_features"]), ([], []))
        self.assertIsNone(next(refusals, None))

    def test_sigkill_leaves_nothing(self):
        for fabric, whole_group in [("emulated", False), ("emulated", True), ("none", True)]:
            with self.subTest(fabric=fabric, whole_group=whole_group):
                self.note.write_text("")
                launch = self.launch_after(f"echo $$ {{dir}} $OBJWIRE_FABRIC >{self.note}")
                run = subprocess.Popen(
                    [OBJWIRE, *launch, "--fabric", fabric, "--setup", "sleep 600", "--time-scale", "10"],
                    env=ENVIRONMENT,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
                wait_until(lambda: self.note.read_text().endswith("\n"))
                pid, *folders = self.note.read_text().split()
                (os.killpg if whole_group else os.kill)(run.pid, signal.SIGKILL)
                run.wait(30)
                wait_until(lambda pid=pid: not is_running(pid))
                wait_until(lambda folders=folders: not any(map(os.path.exists, folders)))

    def test_small_shared_memory(self):
        """Docker gives a container 64 MiB of it."""
        unshare = ["unshare", "-m" if os.geteuid() == 0 else "-rm"]
        if subprocess.run([*unshare, "true"], timeout=30).returncode != 0 and os.environ.get("CI") != "true":
            self.skipTest("this needs mount namespaces")
        adapter = f"tee -a {self.note} | {shlex.quote(OBJWIRE)} peer client"
        command = [OBJWIRE, "test-client", "--adapter", adapter, "--filter", "transfer.large"]
        mount = 'mount -t tmpfs -o size=64m tmpfs /dev/shm && exec "$@"'
        done = subprocess.run(
            [*unshare, "sh", "-c", mount, "sh", *command], env=ENVIRONMENT, capture_output=True, text=True, timeout=300
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        # A card could not register a file on disk.
        for path in re.findall(r'"memory": ?"([^"]*)"', self.note.read_text()) or [None]:
            self.assertRegex(path, r"^/proc/\d+/fd/\d+$")


if __name__ == "__main__":
    unittest.main()
