"""A stock S3 server is blamed for the empty-PUT trap, and for nothing else. Behind the gateway, it shows
that the cases about versions, locks and several nodes are right for a real store."""

import os
import shutil
import sys
import tempfile
import unittest

from harness import KEYS, cases, fabric, free_port, implementation, objwire, report, running, wait_until

SETTINGS = {
    "MINIO_UPDATE": "off",
    "MINIO_BROWSER": "off",
    "MINIO_ROOT_USER": KEYS["AWS_ACCESS_KEY_ID"],
    "MINIO_ROOT_PASSWORD": KEYS["AWS_SECRET_ACCESS_KEY"],
}


class Minio(unittest.TestCase):
    def test_two_gateways_in_front_of_it_are_one_versioned_store(self):
        port, env = free_port(), self.enterContext(fabric())
        data = self.enterContext(tempfile.TemporaryDirectory())
        store = self.enterContext(running(["minio", "server", "--address", f"127.0.0.1:{port}", data], port, SETTINGS))
        wait_until(
            lambda: objwire("test-server", "--endpoint", store, "--filter", "errors.no-such-key").returncode != 2
        )
        words = ["--allow", "public-bucket,object-lock"]
        for _ in range(2):
            port = free_port()
            gateway = [implementation("b"), "serve", "--listen", f"127.0.0.1:{port}", "--upstream", store]
            words += ["--endpoint", self.enterContext(running(gateway, port, env))]
        for glob in "*version*", "multipath.*-node*", "transfer.retention", "transfer.tags", "auth.presigned*":
            words += ["--filter", glob]
        done, document = report("test-server", *words, env=env)
        self.assertEqual(cases(document, "pass"), document["cases"], done.stdout)
        self.assertEqual(os.listdir(data), [".minio.sys"])

    def test_ignores_tokens(self):
        port = free_port()
        with (
            tempfile.TemporaryDirectory() as data,
            running(["minio", "server", "--address", f"127.0.0.1:{port}", data], port, SETTINGS) as url,
        ):
            wait_until(
                lambda: objwire("test-server", "--endpoint", url, "--filter", "errors.no-such-key").returncode != 2
            )
            for kind in ["emulated", "none"]:
                with self.subTest(kind):
                    done, document = report("test-server", "--endpoint", url, "--fabric", kind)
                    text = " ".join(done.stdout.split())
                    self.assertEqual(done.returncode, 1, done.stdout)
                    self.assertIn("This server ignores tokens", text)
                    self.assertIn("the body-less PUT emptied an object that held 100000 bytes", str(document))
                    findings = [finding for case in document["cases"] for finding in case.get("findings", [])]
                    self.assertEqual([finding for finding in findings if finding["rule"] != "DEC-3"], [])
                    self.assertIn("errors.no-such-key", [case["id"] for case in cases(document, "pass")])
                    self.assertEqual([document["operations"][name] for name in ["get", "put"]], ["declined", "failed"])
                    self.assertNotIn(KEYS["AWS_SECRET_ACCESS_KEY"], text + str(document))
                    self.assertEqual(os.listdir(data), [".minio.sys"])


if __name__ == "__main__":
    if not shutil.which("minio"):
        print("SKIPPED: this test needs minio on PATH")
        sys.exit(1 if os.environ.get("CI") == "true" else 77)
    unittest.main()
