"""Servers as vendors run them: behind TLS, with narrow credentials, and on virtual hosts."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import (
    KEYS,
    cases,
    client,
    fabric,
    free_port,
    implementation,
    need,
    objwire,
    report,
    running,
    server,
    wait_until,
    watching,
    words_of,
)

SOME = ["--filter", "transfer.???", "--filter", "multipart.one-part", "--filter", "transfer.large"]


def setUpModule():
    global FOLDER
    FOLDER = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]
    leaf = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE", "-addext"]
    for name, extra in [
        ("ca", []),
        ("other-ca", []),
        ("named", [*leaf, "subjectAltName=DNS:localhost"]),
        ("numbered", [*leaf, "subjectAltName=IP:127.0.0.1"]),
    ]:
        files = ["-subj", f"/CN={name}", "-out", f"{name}.pem", "-keyout", f"{name}.key"]
        subprocess.run([*new, *files, *extra], cwd=FOLDER, check=True, capture_output=True, timeout=60)


def tls_server(certificate, port, root):
    serve = [implementation("a"), "serve", "--listen", f"127.0.0.1:{port}", "--root", root, "--no-sync"]
    return [*serve, "--tls-cert", f"{FOLDER}/{certificate}.pem", "--tls-key", f"{FOLDER}/{certificate}.key"]


class Https(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.env = cls.enterClassContext(fabric())
        cls.port = free_port()
        cls.enterClassContext(running(tls_server("named", cls.port, f"{FOLDER}/store"), cls.port, cls.env))
        cls.endpoint = ["--endpoint", f"https://localhost:{cls.port}"]
        cls.ca = ["--ca-file", f"{FOLDER}/ca.pem"]

    def test_private_authority(self):
        for words, env in [
            (["test-server", *self.ca], {}),
            (["test-server"], {"AWS_CA_BUNDLE": self.ca[1]}),
            (["test-pair", *self.ca, *client()], {}),
        ]:
            done, document = report(*words, *self.endpoint, *SOME, env=self.env | env)
            self.assertEqual((done.returncode, document["operations"]["put"]), (0, "rdma"), done.stdout)

    def test_launched_server(self):
        launch = " ".join(tls_server("numbered", "{port}", "{dir}"))
        done = objwire("test-server", "--launch", launch, *self.ca, "--filter", "transfer.get")
        self.assertEqual(done.returncode, 0, words_of(done))

    def test_matrix_file(self):
        servers = [{"name": "s", "endpoint": self.endpoint[1], "ca-file": self.ca[1]}]
        file = FOLDER / "matrix.json"
        file.write_text(json.dumps({"clients": [{"name": "c", "adapter": client()[1]}], "servers": servers}))
        done = objwire("matrix", str(file), "--filter", "transfer.get", env=self.env)
        self.assertEqual(done.returncode, 0, words_of(done))

    def test_what_is_not_trusted(self):
        for words, message in [
            (self.endpoint, "give its authority with --ca-file"),
            ([*self.endpoint, "--ca-file", f"{FOLDER}/other-ca.pem"], "is not trusted"),
            ([*self.endpoint, "--ca-file", f"{FOLDER}/ca.key"], "not a readable file of PEM certificates"),
            (["--endpoint", f"https://127.0.0.1:{self.port}", *self.ca], "its certificate is not for 127.0.0.1"),
            (["--endpoint", f"http://localhost:{self.port}", *self.ca], "needs an https:// endpoint"),
        ]:
            with self.subTest(message):
                done = objwire("test-server", *words, env=self.env)
                self.assertEqual(done.returncode, 2)
                self.assertIn(message, words_of(done))

    def test_bench(self):
        words = ["--measure=get,put", "--sizes=1M", "--concurrency=1", "--seconds=0.05"]
        done, document = report("bench", *self.endpoint, *self.ca, *words, env=self.env)
        self.assertEqual([row["outcome"] for row in document["transfers"]], ["measured"] * 4, done.stdout)

    def test_watch(self):
        with watching(self.endpoint[1], self.env, *self.ca) as seen:
            done = objwire("test-server", "--endpoint", seen.url, *SOME, "--forms", "text", env=self.env)
        self.assertEqual((done.returncode, seen.status), (0, 0), done.stdout + seen.text)

    def test_doctor(self):
        done = objwire("doctor", *self.endpoint, *self.ca, env=self.env)
        self.assertEqual(done.returncode, 0, words_of(done))
        self.assertIn("with a trusted certificate", words_of(done))


class Minio(unittest.TestCase):
    """It verifies signatures, session tokens and policies with code that is not ours. It ignores tokens."""

    @classmethod
    def setUpClass(cls):
        port = free_port()
        cls.data = FOLDER / "minio"
        settings = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_DOMAIN": "localhost"}
        settings |= {"MINIO_ROOT_USER": KEYS["AWS_ACCESS_KEY_ID"], "MINIO_ROOT_PASSWORD": KEYS["AWS_SECRET_ACCESS_KEY"]}
        command = ["minio", "server", "--address", f"127.0.0.1:{port}", str(cls.data)]
        cls.url = cls.enterClassContext(running(command, port, settings))
        cls.named = f"http://localhost:{port}"
        wait_until(lambda: cls.curl("s3", "/scratch", "-X", "PUT").returncode == 0)
        cls.curl("s3", "/scratch/theirs", "-X", "PUT", "-d", "keep me").check_returncode()
        allowed = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:ListBucket", "s3:AbortMultipartUpload"]
        statement = {
            "Effect": "Allow",
            "Action": allowed,
            "Resource": ["arn:aws:s3:::scratch", "arn:aws:s3:::scratch/*"],
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        form = ["-d", "Action=AssumeRole&Version=2011-06-15", "--data-urlencode", f"Policy={policy}"]
        granted = cls.curl("sts", "/", *form).stdout
        cls.narrow = {
            variable: re.search(f"<{element}>(.*?)<", granted)[1]
            for variable, element in [
                ("AWS_ACCESS_KEY_ID", "AccessKeyId"),
                ("AWS_SECRET_ACCESS_KEY", "SecretAccessKey"),
                ("AWS_SESSION_TOKEN", "SessionToken"),
            ]
        }

    @classmethod
    def curl(cls, service, path, *words):
        signing = ["--aws-sigv4", f"aws:amz:us-east-1:{service}", "--user", ":".join(KEYS.values())]
        signing += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"] if service == "s3" else []
        command = ["curl", "-sf", "--noproxy", "*", *signing, *words, cls.url + path]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    def judged(self, *words, env=None):
        """Only the empty-PUT trap is found, and nothing is left behind."""
        filters = ["--filter", "transfer.*", "--filter", "multipart.one-part", "--filter", "errors.no-such-key"]
        done, document = report("test-server", "--fabric", "none", "--max-size", "200KiB", *filters, *words, env=env)
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertEqual({case["requirements"][0] for case in cases(document, "fail")}, {"DEC-3"})
        self.assertIn("errors.no-such-key", [case["id"] for case in cases(document, "pass")])
        self.assertEqual(sorted(os.listdir(self.data)), [".minio.sys", "scratch"])
        self.assertEqual(re.findall("<Key>(.*?)<", self.curl("s3", "/scratch").stdout), ["theirs"])
        for secret in self.narrow.values():
            self.assertNotIn(secret, done.stdout + str(document))
        return document

    def test_session_token_with_no_right_to_make_a_bucket(self):
        done = objwire("test-server", "--endpoint", self.url, env=self.narrow)
        self.assertEqual(done.returncode, 2)
        self.assertIn("name a bucket that they may write with --bucket", words_of(done))
        self.judged("--endpoint", self.url, "--bucket", "scratch", env=self.narrow)
        tokenless = self.narrow | {"AWS_SESSION_TOKEN": ""}
        self.assertEqual(
            objwire("test-server", "--endpoint", self.url, "--bucket", "scratch", env=tokenless).returncode, 2
        )

    def test_profile(self):
        lines = ["\ufeff# Ours", "[role]", "role_arn = x", "", "[lab]"]
        lines += [f"{name.lower()} = {value}" for name, value in self.narrow.items()]
        (FOLDER / "credentials").write_text("\r\n".join(lines))
        env = {"AWS_SHARED_CREDENTIALS_FILE": f"{FOLDER}/credentials", "AWS_SECRET_ACCESS_KEY": "wrong"}
        words = ["--endpoint", self.url, "--bucket", "scratch"]
        self.assertIn("--profile lab", cases(self.judged(*words, "--profile", "lab", env=env), "fail")[0]["replay"])
        by_variable = env | {"AWS_PROFILE": "lab", "AWS_ACCESS_KEY_ID": ""}
        self.assertEqual(objwire("doctor", *words, "--fabric", "none", env=by_variable).returncode, 0)
        for name, message in [("lba", 'did you mean "lab"?'), ("role", "holds no key")]:
            self.assertIn(message, words_of(objwire("test-server", *words, "--profile", name, env=env)))

    def test_virtual_hosts(self):
        self.judged("--endpoint", self.named, "--addressing", "virtual")
        self.judged("--endpoint", self.named, "--addressing", "virtual", "--bucket", "scratch", env=self.narrow)
        pair = ["test-pair", *client(), "--endpoint", self.named, "--addressing", "virtual", "--filter", "transfer.get"]
        done, document = report(*pair)
        self.assertEqual((done.returncode, document["operations"]["get"]), (3, "declined"), done.stdout)


class Limits(unittest.TestCase):
    def test_virtual_hosts_where_there_are_none(self):
        port = free_port()
        serve = [implementation("a"), "serve", "--listen", f"127.0.0.1:{port}", "--root", f"{FOLDER}/plain"]
        with running(serve, port) as url:
            for endpoint, message in [
                (url, "needs an --endpoint with a host name"),
                (f"http://localhost:{port}", "--addressing"),
            ]:
                done = objwire("test-server", "--endpoint", endpoint, "--addressing", "virtual")
                self.assertEqual(done.returncode, 2)
                self.assertIn(message, words_of(done))
            self.assertIn("use http://", words_of(objwire("test-server", "--endpoint", f"https://127.0.0.1:{port}")))

    def test_size_cap(self):
        words = ["test-server", *server(), "--forms", "text", "--filter", "transfer.get*"]
        done, document = report(*words, "--max-size", "1MiB")
        self.assertEqual(done.returncode, 0, done.stdout)
        verdicts = {case["id"]: case["verdict"] for case in document["cases"]}
        self.assertEqual([verdicts[f"transfer.get-sizes/{size}"] for size in [2**20, 2**20 + 1]], ["pass", "skip"])
        self.assertIn("--max-size", done.stdout)
        self.assertEqual(objwire(*words, "--max-size", "4KiB").returncode, 3, "a cap excuses nothing mandatory")
        self.assertIn("expected a size", words_of(objwire(*words, "--max-size", "big")))

    def test_time_scale(self):
        words = ["test-server", "--launch", "sleep 8; " + server()[1], "--filter", "transfer.get"]
        self.assertIn("raise --time-scale", words_of(objwire(*words, "--time-scale", "0.1")))
        self.assertEqual(objwire(*words, "--time-scale", "2").returncode, 0)


if __name__ == "__main__":
    need("minio", "openssl", "curl", implementation("a"))
    unittest.main()
