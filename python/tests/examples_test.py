"""The examples of the transfer layer have to be conformant to Core, with no warning."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


class Example(unittest.TestCase):
    def judge(self, program, arguments, *command):
        report = Path(self.enterContext(tempfile.TemporaryDirectory()), "report.json")
        launch = f"{shlex.join(['exec', sys.executable, str(EXAMPLES / program)])} {arguments}"
        options = ["--require", self.REQUIRED, "--time-scale", "2", "--json", report]
        environment = os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}
        done = subprocess.run(
            ["objwire", *command, launch, *options], env=environment, stdout=subprocess.PIPE, text=True, timeout=840
        )
        print(done.stdout)
        document = json.loads(report.read_text())
        self.assertEqual((done.returncode, document["verdict"], document["summary"]["warn"]), (0, "conformant", 0))


class Boto3Client(Example):
    REQUIRED = "get,ranged-get,put"

    def test_it_is_conformant(self):
        # Starting boto3 takes longer than most cases do.
        self.judge("boto3-client/rdma_s3_adapter.py", "", "test-client", "--reuse-adapters", "--adapter")


class Server(Example):
    REQUIRED = "get,ranged-get,put,upload-part"

    def test_it_is_conformant(self):
        self.judge("python-server/s3_server.py", "{port}", "test-server", "--launch")


if __name__ == "__main__":
    unittest.main()
