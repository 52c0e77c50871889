"""Ctrl-C leaves no process, bucket or shared memory behind."""

import os
import signal
import subprocess
import tempfile
import unittest
import uuid
from pathlib import Path

from harness import ENVIRONMENT, KEYS, OBJWIRE, client, free_port, running, server, wait_until


def environments(mark):
    """Of the processes that carry this mark."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            entries = path.read_bytes().decode(errors="replace").split("\0")
        except OSError:
            continue
        if f"MARK={mark}" in entries:
            found.append(dict(entry.split("=", 1) for entry in entries if "=" in entry))
    return found


def shared_files(mark):
    """What those processes have mapped from shared memory."""
    names = set()
    for path in Path("/proc").glob("[0-9]*"):
        try:
            if f"MARK={mark}".encode() in (path / "environ").read_bytes():
                names |= {line.split()[5] for line in (path / "maps").read_text().splitlines() if "/dev/shm/" in line}
        except OSError:
            continue
    return {Path(*Path(name).parts[:4]) for name in names}


def s3_status(url):
    user = f"{KEYS['AWS_ACCESS_KEY_ID']}:{KEYS['AWS_SECRET_ACCESS_KEY']}"
    command = [
        "curl",
        "-sS",
        "--noproxy",
        "*",
        "-o",
        os.devnull,
        "-w",
        "%{http_code}",
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
    ]
    command += ["--user", user, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", url]
    return subprocess.run(command, capture_output=True, text=True, timeout=30).stdout


class Interrupt(unittest.TestCase):
    def interrupt(self, words, is_busy):
        mark = uuid.uuid4().hex
        with tempfile.TemporaryDirectory() as scratch:
            run = subprocess.Popen(
                [OBJWIRE, *words],
                env=ENVIRONMENT | {"MARK": mark, "TMPDIR": scratch},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
            wait_until(lambda: is_busy(mark))
            folders = shared_files(mark)
            os.killpg(run.pid, signal.SIGINT)
            output, errors = run.communicate(timeout=20)
            self.assertEqual(run.returncode, 130)
            # There is a report only if the cases had begun.
            self.assertTrue(output == "" or "This report is partial" in output, output)
            self.assertEqual(errors.splitlines()[-1:], ["objwire: interrupted"])
            self.assertNotIn("could not remove", errors)
            self.assertEqual(environments(mark), [])
            self.assertTrue(folders)
            self.assertEqual([folder for folder in folders if folder.exists()], [])
            self.assertEqual(os.listdir(scratch), [])

    def test_launched_server_and_adapters(self):
        launch = server()
        launch[1] = "setsid sleep 600 & " + launch[1]
        self.interrupt(["test-pair", *launch, *client()], lambda mark: len(environments(mark)) > 12)

    def test_bucket_on_a_running_server(self):
        port = free_port()
        slow = [OBJWIRE, "peer", "server", "--mutant", "slow-server", "--listen", f"127.0.0.1:{port}"]
        with running(slow, port) as url:
            buckets = set()

            def has_stored_objects(mark):
                # The bucket's name is that of the prefix, which the adapter is told.
                buckets.update(word for word in Path(log.name).read_text().split('"') if word.startswith("objwire-"))
                return buckets

            with tempfile.NamedTemporaryFile() as log:
                adapter = f"tee -a {log.name} | {client()[1]}"
                self.interrupt(["test-pair", "--endpoint", url, "--adapter", adapter], has_stored_objects)
            self.assertEqual(s3_status(f"{url}/{min(buckets, key=len)}"), "404")


if __name__ == "__main__":
    unittest.main()
