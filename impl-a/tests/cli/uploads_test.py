"""Multipart uploads: their checksums and ETags, a repeated Complete, and their expiry."""

import base64
import hashlib
import json
import os
import time
import unittest
import zlib
from concurrent.futures import ThreadPoolExecutor

import harness
import wire

PARTS = [os.urandom(5 << 20), b"tail"]
ENABLED = {"x-amz-checksum-mode": "ENABLED"}


def crc32(data):
    return zlib.crc32(data).to_bytes(4, "big")


def encoded(raw):
    return base64.b64encode(raw).decode()


class Uploads(unittest.TestCase):
    def serve(self, *arguments):
        self.url = self.enterContext(harness.serve(self.work / "store", "--no-sync", *arguments)).url
        self.s3 = self.enterContext(wire.Connection(self.url))

    def setUp(self):
        self.work = self.enterContext(harness.workspace())

    def test_the_stored_checksum_and_the_parts_lengths_are_reported(self):
        self.serve()
        # S3's own choice for a payload that came with no checksum. The store's test checks that value.
        default = self.s3.must("PUT", "/bucket/whole", b"".join(PARTS)).headers["x-amz-checksum-crc64nvme"]
        sha256 = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in PARTS)).digest()
        for name, kind, value in [
            ("crc32", "COMPOSITE", encoded(crc32(b"".join(map(crc32, PARTS)))) + "-2"),
            ("sha256", "COMPOSITE", encoded(sha256) + "-2"),
            ("crc32", "FULL_OBJECT", encoded(crc32(b"".join(PARTS)))),
            ("crc64nvme", "FULL_OBJECT", default),
        ]:
            plan = {"x-amz-checksum-algorithm": name, "x-amz-checksum-type": kind} if value != default else {}
            done = self.s3.complete("k", *self.s3.upload("k", PARTS, plan))
            self.assertEqual(done.fields(f"Checksum{name.upper()}") + done.fields("ChecksumType"), [value, kind])
            for method in ("HEAD", "GET"):
                got = self.s3.must(method, "/bucket/k", headers=ENABLED).headers
                self.assertEqual((got[f"x-amz-checksum-{name}"], got["x-amz-checksum-type"]), (value, kind))
                self.assertNotIn("x-objwire-upload-id", got)
            for number, part in enumerate(PARTS, 1):
                got = self.s3.must("HEAD", f"/bucket/k?partNumber={number}", headers=ENABLED).headers
                self.assertEqual((int(got["content-length"]), got["x-amz-mp-parts-count"]), (len(part), "2"))
                self.assertNotIn(f"x-amz-checksum-{name}", got)
        self.s3.complete("k", *self.s3.upload("k", [PARTS[0], b""]))
        self.assertEqual(self.s3.must("HEAD", "/bucket/k?partNumber=2").headers["content-length"], "0")

    def test_a_composite_checksum_needs_parts_with_no_gap(self):
        self.serve()
        upload, etags = self.s3.upload("k", [PARTS[0], b"", b"tail"], {"x-amz-checksum-algorithm": "CRC32"})
        parts = "".join(f"<Part><PartNumber>{n}</PartNumber><ETag>{etags[n - 1]}</ETag></Part>" for n in (1, 3))
        body = f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>".encode()
        self.assertEqual(self.s3.ask("POST", f"/bucket/k?uploadId={upload}", body).error, (400, "InvalidPartOrder"))

    def test_an_etag_that_is_no_md5_has_a_hyphen(self):
        if "OBJWIRE_FABRIC" not in os.environ:
            self.skipTest("there is no fabric")
        self.serve()
        (self.work / "in").write_bytes(b"data")
        put = ["put", self.work / "in", "s3://bucket/k", "--endpoint", self.url, "--no-fallback"]
        harness.objwire_a(*put)
        self.assertRegex(self.s3.must("HEAD", "/bucket/k").headers["etag"], '^"[0-9a-f]{32}-1"$')
        harness.objwire_a(*put, "--checksum", "md5")
        self.assertEqual(self.s3.must("HEAD", "/bucket/k").headers["etag"], f'"{hashlib.md5(b"data").hexdigest()}"')

    def test_complete_may_be_repeated(self):
        self.serve()
        aborted, _ = self.s3.upload("k", PARTS)
        self.s3.must("DELETE", f"/bucket/k?uploadId={aborted}")
        upload, etags = self.s3.upload("k", PARTS, {"x-amz-checksum-algorithm": "CRC32"})

        def complete(_):
            with wire.Connection(self.url) as connection:
                answer = connection.complete("k", upload, etags, {"if-none-match": "*"})
            return answer.status, answer.body

        with ThreadPoolExecutor(4) as pool:
            answers = {*pool.map(complete, range(4)), complete(None)}
        self.assertEqual([status for status, _ in answers], [200])
        self.assertEqual(self.s3.complete("k", upload, etags[:1]).error, (404, "NoSuchUpload"))
        self.assertEqual(self.s3.complete("k", aborted, etags).error, (404, "NoSuchUpload"))
        self.s3.must("PUT", "/bucket/k", b"newer")
        self.assertEqual(self.s3.complete("k", upload, etags).error, (404, "NoSuchUpload"))
        self.assertEqual(self.s3.must("GET", "/bucket/k").body, b"newer")

    def test_an_abandoned_upload_expires(self):
        self.serve("--upload-expiry", "1", "--access-log", self.work / "log")
        self.s3.must("PUT", "/bucket/k", b"kept")
        start = time.monotonic()
        self.s3.create_upload("k")
        uploads = self.work / "store/buckets/bucket.bucket/uploads"
        harness.once_ready(lambda: self.assertIn("ExpireUpload", (self.work / "log").read_text()))
        self.assertGreaterEqual(time.monotonic() - start, 1)
        self.assertEqual(os.listdir(uploads), [])
        self.assertEqual(json.loads((self.work / "log").read_text().splitlines()[-1])["key"], "k")
        self.assertEqual(wire.ask(self.url, "GET", "/bucket/k").body, b"kept")


unittest.main()
