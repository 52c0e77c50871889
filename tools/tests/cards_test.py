"""Each client with each server, on cards that are dead, that differ, that change, or that can pin little memory."""

import contextlib
import hashlib
import itertools
import json
import os
import re
import select
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BIN = Path(os.environ["OBJWIRE_BIN"])
PAIRS = list(itertools.product("ab", repeat=2))
PATIENCE = 60
SIZE = 100 << 20
SECOND_CARD = {
    "roce": r"completed a WRITE .*127\.0\.0\.2\): success",
    "infiniband": r"completed a WRITE .*LID 18\): success",
}
URL = "s3://bucket/k"
SETTINGS = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
    "AWS_ACCESS_KEY_ID": "tester",
    "AWS_SECRET_ACCESS_KEY": "a-secret-for-tests",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "no_proxy": "127.0.0.1",
}
# Prints the fabric's environment, and keeps the fabric until its input ends.
HOLD = [sys.executable, "-c", "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"]


def line_from(process):
    assert select.select([process.stdout], [], [], PATIENCE)[0], f"{process.args} said nothing"
    return process.stdout.readline()


def digest(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha1").digest()


class Lab(contextlib.ExitStack):
    """A fabric with a server on its last device. The NIC's log and counters can be read once it has been closed."""

    def __init__(self, work, client, server, *fabric):
        super().__init__()
        self.work = Path(tempfile.mkdtemp(dir=work))
        self.client, self.server, self.fabric = BIN / f"objwire-{client}", server, fabric

    def start(self, *command, env, ending, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = self.enter_context(subprocess.Popen(command, env=env, **pipes, **options))
        self.callback(process.kill)
        self.callback(process.wait, PATIENCE)
        self.callback(process.terminate if ending == "signal" else process.stdin.close)
        return process

    def __enter__(self):
        try:
            return self.open()
        except BaseException:
            self.close()
            raise

    def open(self):
        records = ["--log", self.work / "log", "--counters", self.work / "counters"]
        holder = self.start(
            BIN / "objwire", "exec", "--devices", "3", *self.fabric, *records, "--", *HOLD, env=SETTINGS, ending="input"
        )
        self.env = json.loads(line_from(holder))
        store = ["--root", self.work / "store", "--no-sync"] if self.server == "a" else []
        serve = ["serve", "--listen", "127.0.0.1:0", "--rdma-device", "mlx5_2", *store]
        server = self.start(
            BIN / f"objwire-{self.server}", *serve, env=self.env, ending="signal", stderr=subprocess.STDOUT
        )
        self.url = re.search(r"http://\S+", line_from(server))[0]
        signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "tester:a-secret-for-tests"]
        self.run(
            "curl", "-fsS", *signing, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-X", "PUT", f"{self.url}/bucket"
        )
        return self

    def run(self, *command):
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, (command, done.stderr)

    def copy(self, *arguments, prefix=()):
        """It fails unless every byte goes by RDMA."""
        self.run(*prefix, self.client, *arguments, "--endpoint", self.url, "--no-fallback")

    def adapter(self, *arguments, extensions=("hello", "token", "rc")):
        """Gives a function that makes one client get the first bytes of the object, by RDMA."""
        # A card cannot pin a writable mapping of a file on a disk.
        memory = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))) / "memory"
        memory.write_bytes(bytes(4096))
        process = self.start(self.client, "adapter", *arguments, env=self.env, ending="input")

        def ask(**command):
            print(json.dumps({"id": 1, **command}), file=process.stdin, flush=True)
            answer = json.loads(line_from(process))
            assert answer["outcome"] == "completed", answer

        ask(hello={"version": 1, "memory": str(memory), "memory_size": 4096})
        client = {"endpoint": self.url, "forbid_fallback": True, "extensions": list(extensions)}
        call = {"client": client, "bucket": "bucket", "key": "k", "buffer": {"length": 4096}, "range": {"length": 4096}}
        return lambda: ask(get=call)

    def failed_transfers(self):
        """The first operation of a transfer fails for a reason of its own, and the others are flushed."""
        return len(
            re.findall(r" completed a (?:WRITE|READ) .*: transport retries exceeded", (self.work / "log").read_text())
        )


class Cards(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.work = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.large, cls.small, cls.copy = cls.work / "large", cls.work / "small", cls.work / "copy"
        cls.large.write_bytes(os.urandom(SIZE))
        cls.small.write_bytes(os.urandom(3_000_000))

    def assert_copied(self, source):
        self.assertEqual(digest(self.copy), digest(source))
        self.copy.unlink()

    def test_with_the_first_card_unreachable_the_second_carries_the_payload(self):
        for pair, link in itertools.product(PAIRS, ["roce", "infiniband"]):
            with self.subTest(pair=pair, link=link), Lab(self.work, *pair, "--link", link, "--dead-link", "0") as lab:
                lab.copy("put", self.small, URL)
                lab.copy("get", URL, self.copy)
                self.assert_copied(self.small)
                # A client that speaks only Core has DC alone.
                lab.adapter(extensions=[])()
                lab.close()
                self.assertRegex((lab.work / "log").read_text(), SECOND_CARD[link])

    def test_with_a_wrong_dc_key_rc_carries_the_payload_after_one_failed_transfer(self):
        for pair in PAIRS:
            with self.subTest(pair=pair):
                with Lab(self.work, *pair) as lab:
                    lab.copy("put", self.large, URL)
                    lab.copy("get", URL, self.copy, "--dc-key", "0x1234")
                self.assert_copied(self.large)
                self.assertEqual(lab.failed_transfers(), 1)

    def test_unequal_mtus_lead_to_rc(self):
        for pair in PAIRS:
            with self.subTest(pair=pair), Lab(self.work, *pair, "--mtu", "1024,1024,4096") as lab:
                lab.copy("put", self.small, URL, "--rdma-device", "mlx5_0")
                lab.copy("get", URL, self.copy, "--rdma-device", "mlx5_0")
                self.assert_copied(self.small)

    def test_a_port_that_needs_a_route_header(self):
        for pair in PAIRS:
            with self.subTest(pair=pair), Lab(self.work, *pair, "--link", "infiniband", "--grh-required") as lab:
                lab.copy("put", self.small, URL)
                lab.copy("get", URL, self.copy, "--dc-key", "0x1234")
                lab.adapter(extensions=[])()
                self.assert_copied(self.small)

    def test_a_memlock_limit_of_8_mib_still_lets_100_mib_go_by_rdma(self):
        for pair in PAIRS:
            with self.subTest(pair=pair), Lab(self.work, *pair, "--memlock", "8MiB") as lab:
                lab.run(lab.client, "put", self.large, URL, "--endpoint", lab.url)
                lab.copy("get", URL, self.copy, prefix=["prlimit", f"--memlock={8 << 20}"])
                self.assert_copied(self.large)

    def test_ports_are_not_queried_for_each_request_and_a_change_needs_no_restart(self):
        for pair in PAIRS:
            with self.subTest(pair=pair):
                with Lab(self.work, *pair) as lab:
                    lab.copy("put", self.small, URL)
                    get = lab.adapter("--rdma-device", "mlx5_0")
                    for _ in range(200):
                        get()
                    lab.run(BIN / "nic-change", "0", "127.0.9.1", "1024")
                    lab.run(BIN / "nic-change", "2", "127.0.9.3", "1024")
                    get()
                self.assertEqual(lab.failed_transfers(), 0)
                self.assertLess(json.loads((lab.work / "counters").read_text())["port_queries"], 50)


unittest.main()
