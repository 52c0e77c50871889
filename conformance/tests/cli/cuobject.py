"""NVIDIA's unmodified libcuobjclient, on the emulated NIC. tools/test-cuobject runs this; ctest does not."""

import json
import os
import random
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from cuobject_test import LIBRARIES, open_adapter_report
from harness import ENVIRONMENT, KEYS, OBJWIRE, ROOT, cases, free_port, objwire, report, running

BIN = Path(OBJWIRE).parent
NVIDIA_ADAPTER = BIN.parent / "cuobject-nvidia/cuobject-adapter"
ADAPTER = [str(NVIDIA_ADAPTER)]
SERVERS = {
    "impl-a": f"{shlex.quote(str(BIN))}/objwire-a serve --listen 127.0.0.1:{{port}} --root {{dir}} --no-sync",
    "impl-b": f"{shlex.quote(str(BIN))}/objwire-b serve --listen 127.0.0.1:{{port}}",
}
MIB = 1 << 20


def curl(url, *words):
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    command = ["curl", "-fsS", "--noproxy", "*", *signed, "-u", ":".join(KEYS.values()), *words, url]
    return subprocess.check_output(command, timeout=60)


def results(document):
    """Each case's verdict, with the rule that it broke."""
    return {
        case["id"]: (case["verdict"], case["requirements"][0] if case["verdict"] in ("warn", "fail") else None)
        for case in document["cases"]
    }


class Library(unittest.TestCase):
    def setUp(self):
        # A file on a disk cannot be registered for writing, so the adapter's memory has to be in /dev/shm.
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm")))
        os.chdir(self.folder)  # The library writes its log here.
        self.addCleanup(os.chdir, ROOT)

    def round_trip(self, launch):
        """No part of the suite stands between the two, and the NIC must have counted every byte, once."""
        payload = random.Random(1).randbytes(11 * MIB + 1)
        objects = {"in-parts": payload, "whole": payload[:100_001]}
        memory, back = self.folder / "memory", {"in-parts": 16 * MIB + 3, "whole": 32 * MIB}
        memory.write_bytes(payload.ljust(48 * MIB, b"\0"))
        port, fabric = free_port(), {"OBJWIRE_FABRIC": str(self.folder / "fabric")}
        server = shlex.split(launch.format(port=port, dir="store"))
        with running([OBJWIRE, "exec", "--", *server], port, fabric) as url:
            curl(f"{url}/demo", "-X", "PUT")
            client = {"endpoint": url, "part_size": 5 * MIB}
            commands = [{"hello": {"version": 1, "memory": str(memory), "memory_size": 48 * MIB}}]
            for key, data in objects.items():
                for verb, offset in ("put", 0), ("get", back[key]):
                    buffer = {"offset": offset, "length": len(data)}
                    commands.append({verb: {"client": client, "bucket": "demo", "key": key, "buffer": buffer}})
            done = subprocess.run(
                [OBJWIRE, "exec", "--counters", "counters", "--", *ADAPTER],
                input="".join(json.dumps(command) + "\n" for command in commands),
                env=ENVIRONMENT | fabric,
                capture_output=True,
                text=True,
                timeout=120,
            )
            outcomes = [json.loads(line)["outcome"] for line in done.stdout.splitlines()]
            self.assertEqual((done.returncode, outcomes), (0, ["completed"] * 5), done.stdout + done.stderr)
            for key, data in objects.items():
                self.assertTrue(curl(f"{url}/demo/{key}") == data, f"the server stored other bytes as {key}")
                self.assertTrue(memory.read_bytes()[back[key] :].startswith(data), f"other bytes came back as {key}")
        counters, total = json.loads(Path("counters").read_text()), sum(map(len, objects.values()))
        self.assertEqual((counters["bytes_read"], counters["bytes_written"]), (total, total))

    def test_round_trip_with_impl_a(self):
        self.round_trip(SERVERS["impl-a"])

    def test_round_trip_with_impl_b(self):
        self.round_trip(SERVERS["impl-b"])

    def test_as_a_client(self):
        done, document = report("test-client", "--adapter", shlex.join(ADAPTER), "--time-scale", "2")
        self.assertEqual(document["verdict"], "conformant", done.stdout)
        self.assertEqual(set(document["operations"].values()), {"rdma"})
        self.assertEqual({case["requirements"][0] for case in cases(document, "warn")}, {"REG-3", "SUM-8"})
        self.assertEqual(document["libraries"], [])

        # objwire's own library has to give the same adapter the same result in every case.
        self.maxDiff = None
        self.assertEqual(results(open_adapter_report()), results(document))

    def test_our_library_replaces_it_under_a_built_program(self):
        adapter = f'LD_PRELOAD="$LD_PRELOAD:"{shlex.quote(str(LIBRARIES / "libcuobjclient.so.1"))} '
        adapter += f"exec {shlex.quote(str(NVIDIA_ADAPTER))}"
        done, document = report("test-client", "--adapter", adapter, "--filter", "transfer.*", "--time-scale", "2")
        self.assertEqual(document["verdict"], "conformant", done.stdout)
        self.assertEqual([library["name"] for library in document["libraries"]], ["libcuobjclient"])

    def test_library_that_cannot_start(self):
        Path("settings.json").write_text('{"properties": {"rdma_dev_addr_list": ["127.0.0.99"]}}')
        done = objwire("test-client", "--adapter", shlex.join(ADAPTER), env={"CUFILE_ENV_PATH_JSON": "settings.json"})
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)

    def test_an_old_token_revives_at_the_same_address(self):
        adapter = shlex.join([*ADAPTER, "--no-remap"])
        done, document = report(
            "test-client", "--adapter", adapter, "--filter", "invalidation.rkey-reused", "--time-scale", "2"
        )
        self.assertIn("INV-3", {case["requirements"][0] for case in cases(document, "fail")}, done.stdout)

    def test_with_both_servers(self):
        servers = [{"name": name, "launch": f"exec {launch}"} for name, launch in SERVERS.items()]
        clients = [{"name": "libcuobjclient", "adapter": shlex.join(ADAPTER)}]
        Path("matrix.json").write_text(json.dumps({"clients": clients, "servers": servers}))
        groups = [f"--filter={group}.*" for group in ("transfer", "range", "multipart")]
        done, document = report("matrix", "matrix.json", *groups, "--time-scale", "2")
        self.assertEqual(document["verdict"], "conformant", done.stdout)
        self.assertEqual({case["server"] for case in cases(document, "pass")}, set(SERVERS))


if __name__ == "__main__":
    unittest.main()
