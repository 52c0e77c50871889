"""S3 servers that were written elsewhere, and know no tokens, get a verdict through --launch.

Each stores an empty object for a token PUT, which DEC-3 forbids. It must be blamed for that, and for nothing that its
S3 lacks.
"""

import shlex
import tempfile
import unittest
from pathlib import Path

from harness import cases, isolate, need, report

GARAGE_SETTINGS = """
metadata_dir = "$1/meta"
data_dir = "$1/data"
db_engine = "sqlite"
replication_factor = 1
rpc_bind_addr = "127.0.0.1:3901"
rpc_public_addr = "127.0.0.1:3901"
rpc_secret = "$AWS_SECRET_ACCESS_KEY"
[s3_api]
s3_region = "$AWS_REGION"
api_bind_addr = "127.0.0.1:$2"
"""
GARAGE_SETUP = """
set -e
export GARAGE_CONFIG_FILE={dir}/garage.toml
garage layout assign -z zone -c 1G "$(garage node id -q | cut -d@ -f1)"
garage layout apply --version 1
garage key import --yes "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY"
garage key allow --create-bucket "$AWS_ACCESS_KEY_ID"
"""
GARAGE_KEYS = {"AWS_ACCESS_KEY_ID": "GK" + "12" * 12, "AWS_SECRET_ACCESS_KEY": "ab" * 32}


class StockServers(unittest.TestCase):
    def judge(self, *words, env=None):
        done, document = report("test-server", *words, env=env)
        self.assertEqual((done.returncode, document["partial"]), (1, False), done.stdout)
        self.assertEqual(cases(document, "error"), [])
        findings = [finding for case in document["cases"] for finding in case.get("findings", [])]
        self.assertEqual([finding for finding in findings if finding["rule"] != "DEC-3"], [])
        self.assertIn("transfer.put", [case["id"] for case in cases(document, "fail")])
        self.assertIn("errors.no-such-key", [case["id"] for case in cases(document, "pass")])
        self.assertLessEqual(len(done.stdout.splitlines()), 60, done.stdout)
        self.assertIn("NOT CONFORMANT: it risks data loss (DEC-3).", done.stdout)
        self.assertEqual([document["operations"][name] for name in ["get", "put"]], ["declined", "failed"])
        self.assertNotIn("emulated NIC", " ".join(document["notes"]))
        return {case["id"]: case["message"] for case in cases(document, "skip")}

    def test_rclone(self):
        keys = '"$AWS_ACCESS_KEY_ID,$AWS_SECRET_ACCESS_KEY"'
        launch = f"exec rclone serve s3 --config /dev/null --addr 127.0.0.1:{{port}} --auth-key {keys} {{dir}}"
        self.assertIn("without a token, the server answers", self.judge("--launch", launch)["errors.no-such-part"])

    def test_moto(self):
        skipped = self.judge("--launch", "exec moto_server -H 127.0.0.1 -p {port}")
        self.assertIn("without a token, the server answers", skipped["errors.no-such-part"])

    def test_garage(self):
        script = f'cat >"$1/garage.toml" <<END{GARAGE_SETTINGS}END\nexec garage -c "$1/garage.toml" server'
        launch = f"exec sh -c {shlex.quote(script)} sh {{dir}} {{port}}"
        with tempfile.NamedTemporaryFile() as log:
            options = ["--setup", GARAGE_SETUP, "--own-credentials", "--server-log", log.name]
            self.judge("--launch", launch, *options, env=GARAGE_KEYS)
            text = Path(log.name).read_text()
        self.assertIn("S3 API server listening", text)
        self.assertNotIn(GARAGE_KEYS["AWS_SECRET_ACCESS_KEY"], text)


if __name__ == "__main__":
    need("rclone", "moto_server", "garage")
    isolate()
    unittest.main()
