"""objwire doctor finds each fault, and says what to do."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from go_between import go_between
from harness import ENVIRONMENT, KEYS, OBJWIRE, fabric, free_port, objwire, running, server, words_of


class Doctor(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.env = cls.enterClassContext(fabric())
        port = free_port()
        cls.url = cls.enterClassContext(
            running([OBJWIRE, "peer", "server", "--listen", f"127.0.0.1:{port}"], port, cls.env)
        )

    def diagnosed(self, done, subject, advice):
        self.assertEqual(
            (done.returncode, re.findall(r"^FIX +(\S+)", done.stdout, re.M)), (1, [subject]), words_of(done)
        )
        self.assertIn(advice, words_of(done))
        self.assertNotIn(KEYS["AWS_SECRET_ACCESS_KEY"], done.stdout)

    def test_nothing_to_fix(self):
        for words, env, line in [
            ([], {"AWS_ACCESS_KEY_ID": ""}, "DC and RC; a WRITE to itself works"),
            (server(), {}, "a GET moved by RDMA"),
            (["--endpoint", self.url], self.env, "forms of token: text, ow1, rc"),
        ]:
            done = objwire("doctor", *words, env=env)
            self.assertEqual(done.returncode, 0, words_of(done))
            self.assertIn(line, words_of(done))

    def test_devices(self):
        done = objwire("doctor", "--fabric", "verbs:absent", env=self.env)
        self.assertRegex(words_of(done), "FIX devices there is no RDMA device absent")
        done = objwire("doctor", "--fabric", "verbs:mlx5_0", "--gid-index", "99", env=self.env)
        self.assertRegex(words_of(done), "FIX mlx5_0 it has no GID at index 99")

    def test_memlock(self):
        unprivileged = ["setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock"] if os.getuid() == 0 else []
        command = [*unprivileged, "prlimit", "--memlock=65536", OBJWIRE, "doctor", "--fabric", "verbs"]
        done = subprocess.run(command, env=ENVIRONMENT | self.env, capture_output=True, text=True, timeout=60)
        self.diagnosed(done, "memlock", "the limit is 64 KiB")

    def test_server(self):
        for words, env, subject, advice in [
            (["--endpoint", f"http://127.0.0.1:{free_port()}"], self.env, "endpoint", "Connection refused"),
            (["--endpoint", self.url], self.env | {"AWS_ACCESS_KEY_ID": ""}, "credentials", "set AWS_ACCESS_KEY_ID"),
            (["--endpoint", self.url], self.env | {"AWS_SECRET_ACCESS_KEY": "x"}, "bucket", "check the credentials"),
            (["--endpoint", self.url, "--bucket", "absent"], self.env, "bucket", "NoSuchBucket"),
            (server("declines-in-band"), {}, "RDMA", "no GET moved by RDMA"),
        ]:
            with self.subTest(advice):
                self.diagnosed(objwire("doctor", *words, env=env), subject, advice)

    def test_the_facts_of_a_card_are_measured_and_name_no_address(self):
        file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "facts.json"
        self.assertEqual(objwire("doctor", "--facts", file, "--real-timeouts").returncode, 0)
        self.assertNotIn("127.0.0", file.read_text())
        card = json.loads(file.read_text())["devices"][0]
        self.assertEqual((card["rkey_reused_in_8_registrations"], card["dc_write"]["wc_status"]), (8, 0))
        self.assertGreater(card["dc_write_with_wrong_key"]["ms"], 400)

    def test_clock(self):
        def long_ago(_, status, headers, body):
            return status, headers | {"date": "Mon, 01 Jan 2001 00:00:00 GMT"}, body

        with go_between(self.url, on_response=long_ago) as url:
            self.diagnosed(objwire("doctor", "--endpoint", url, env=self.env), "clock", "set both clocks")


if __name__ == "__main__":
    unittest.main()
