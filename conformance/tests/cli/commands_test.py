"""The small commands: token decode, explain, list, exec and env."""

import json
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ENVIRONMENT, OBJWIRE, ROOT, objwire, server

TEXT = "00007f52ddc00000:00100000:001824d2:0000:002873:1:00000000000000000000ffffc0000207"


class Commands(unittest.TestCase):
    def shows(self, words, status, *pieces):
        done = objwire(*words)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        for piece in pieces:
            self.assertIn(piece, done.stdout + done.stderr)
        return done.stdout

    def test_decode_text_token(self):
        self.shows(["token", "decode", TEXT], 0, "0x00007f52ddc00000", "1048576 bytes", "0x001824d2", "192.0.2.7")

    def test_decode_ow1_token(self):
        vector = json.loads((ROOT / "vectors/codec/ow1-token.json").read_text())["vectors"][0]
        self.shows(["token", "decode", vector["input"]], 0, "ow1", vector["fields"]["session"], "sequence")

    def test_decode_points_at_the_bad_character(self):
        lines = self.shows(["token", "decode", TEXT[:20] + "g" + TEXT[21:]], 1, "malformed").splitlines()
        self.assertEqual(lines[-2][lines[-1].index("^")], "g")

    def test_decode_names_other_dialects(self):
        self.shows(["token", "decode", "01" + "0" * 86], 1, "declines", "hipObject")
        self.shows(["token", "decode", "rc:session:1000:10:5"], 1, "declines", "elbencho")

    def test_explain_and_list(self):
        self.shows(["explain", "ord-1"], 0, "MUST NOT", "invalidation.held-write", "answers-before-write-completes")
        self.shows(["explain", "transfer.get/rc"], 0, "[PLC-1]")
        self.shows(["explain", "transfer.gett"], 2, 'did you mean "transfer.get"')
        self.assertNotIn("transfer.", self.shows(["list", "range.*"], 0, "range.suffix"))

    def test_exec_says_when_a_program_passes_the_devices_over(self):
        self.assertIn("opened none", objwire("exec", "--", "ibv_devices").stderr)
        self.assertEqual(objwire("exec", "--", "ibv_devinfo").stderr, "")

    def test_exec_passes_the_status_on_and_an_objwire_inside_joins(self):
        self.shows(["exec", "--", "sh", "-c", "exit 7"], 7)
        with tempfile.TemporaryDirectory() as folder:
            log, counters = Path(folder, "log"), Path(folder, "counters")
            inner = [OBJWIRE, "test-server", *server(), "--filter", "transfer.get", "--forms", "text"]
            self.shows(["exec", "--log", str(log), "--counters", str(counters), "--", *inner], 0)
            self.assertGreaterEqual(json.loads(counters.read_text())["bytes_written"], 100000)
            self.assertIn("100000", log.read_text())

    def test_env_joins_a_fabric(self):
        with tempfile.TemporaryDirectory(suffix=" x") as folder:
            script = f'eval "$({shlex.quote(OBJWIRE)} env {shlex.quote(folder)})" && ibv_devices'
            done = subprocess.run(["sh", "-c", script], env=ENVIRONMENT, capture_output=True, text=True, timeout=60)
        self.assertIn("mlx5_0", done.stdout, done.stderr)


if __name__ == "__main__":
    unittest.main()
