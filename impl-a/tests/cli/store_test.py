"""The store holds any key inside its root, and keeps to its documented format."""

import base64
import hashlib
import os
import re
import tarfile
import unittest
import urllib.parse
from pathlib import Path
from xml.sax.saxutils import escape

import harness
import wire

# Written by objwire-a 0.1.0. Every later release has to open it, so it is never made again.
FORMAT_1 = Path(__file__).parent.parent / "store" / "format-1.tar.gz"
EMPTY_STORE = ["FORMAT", "index.db", "index.db-shm", "index.db-wal", "buckets/bucket.bucket/about"]

KEYS = [
    *(".", "..", "../x", "../../../../../x", "a/../b", "b", "./b", "..\\x", "%2e%2e%2fx", "/x", "/", "//", "a//b"),
    *("a", "a/", "a/b", "a/b/", "A", " ", " a ", "a b+c", "a?b#c", "%", "&<>\"'", "about", "FORMAT", "-", "~", "*"),
    *("caf\u00e9", "cafe\u0301", "\u65e5\u672c\u8a9e", "\U0001f600", "a\tb", "a\nb", "a\rb", "a\r\nb"),
    *("k" * 1024, "\u00e9" * 512, "d/" * 512, "../" * 341),
]
# XML 1.0 cannot carry these, so they need encoding-type=url.
CONTROL_KEYS = ["a\0b", "a\1b"]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def number(value):
    return value.to_bytes(8, "big")


def text(value):
    return number(len(value)) + value


class Store(unittest.TestCase):
    def setUp(self):
        self.work = self.enterContext(harness.workspace())
        self.root = self.work / "1/2/3/4/5/store"

    def serve(self):
        self.server = self.enterContext(harness.serve(self.root, "--no-sync"))
        self.s3 = self.enterContext(wire.Connection(self.server.url))

    def files(self):
        return [os.path.relpath(path, self.root) for path in self.work.rglob("*") if not path.is_dir()]

    def delete(self, *keys):
        objects = "".join(f"<Object><Key>{key}</Key></Object>" for key in keys)
        return wire.ask(self.server.url, "POST", "/bucket?delete=", f"<Delete>{objects}</Delete>".encode())

    def test_every_legal_key_works_and_stays_inside(self):
        self.serve()
        for key in KEYS:
            self.s3.must("PUT", wire.path_of(key), key.encode())
        self.assertEqual(self.s3.must("GET", "/bucket").fields("Key"), sorted(KEYS, key=str.encode))
        for key in CONTROL_KEYS:
            self.s3.must("PUT", wire.path_of(key), key.encode())
        every = sorted(KEYS + CONTROL_KEYS, key=str.encode)
        listed = self.s3.must("GET", "/bucket?encoding-type=url&list-type=2").fields("Key")
        self.assertEqual([urllib.parse.unquote_plus(key) for key in listed], every)
        for key in every:
            self.assertEqual(self.s3.must("GET", wire.path_of(key)).body, key.encode())
        objects = [f"buckets/bucket.bucket/objects/{hashlib.sha256(key.encode()).hexdigest()}" for key in every]
        self.assertCountEqual(self.files(), [*EMPTY_STORE, *objects])

        deleted = self.delete(*(escape(key, {"\r": "&#13;"}) for key in KEYS))
        self.assertEqual(deleted.fields("Key"), KEYS)
        for key in CONTROL_KEYS:
            self.s3.must("DELETE", wire.path_of(key))
        self.assertCountEqual(self.files(), EMPTY_STORE)

    def test_they_work_in_uploads_and_through_our_own_client(self):
        self.serve()
        to = ["--endpoint", self.server.url, "--no-fallback" if "OBJWIRE_FABRIC" in os.environ else "--no-rdma"]
        (self.work / "in").write_bytes(b"by the client")
        for key in ("..", "../../x", "a//b", "a", "a/", "a/b", "\u65e5\u672c +%", "\u00e9" * 512):
            upload = self.s3.create_upload(key)
            self.s3.complete(key, upload, [self.s3.upload_part(key, upload, 1, key.encode()).headers["etag"]])
            self.assertEqual(harness.run(harness.PROGRAM, "get", f"s3://bucket/{key}", "-", *to).stdout, key.encode())
            harness.objwire_a("put", self.work / "in", f"s3://bucket/{key}", *to)
            self.assertEqual(self.s3.must("GET", wire.path_of(key)).body, b"by the client")

    def test_a_key_is_never_taken_for_its_beginning(self):
        self.serve()
        for key in ("a", "a\0b"):
            self.s3.must("PUT", wire.path_of(key))
        self.assertEqual(re.findall(b"<Key>(.*?)</Key>", self.s3.must("GET", "/bucket").body), [b"a", b"a&#0;b"])
        for spelling in ("a&#0;b", "a&#x00;b", "a\0b", "a<![CDATA[b]]>", "a<!-- -->b"):
            self.delete(spelling)
            self.assertEqual(self.s3.ask("HEAD", "/bucket/a").status, 200, spelling)

    def test_other_names_are_refused(self):
        self.serve()
        for target, error in [
            ("/bucket/" + "k" * 1025, (400, "KeyTooLongError")),
            ("/bucket/%FF", (400, "InvalidArgument")),
            ("/..", (400, "InvalidBucketName")),
            ("/../x", (400, "InvalidBucketName")),
            ("/..%2F..%2Fx", (400, "InvalidBucketName")),
            ("/bucket/k?partNumber=1&uploadId=..%2Fobjects", (404, "NoSuchUpload")),
        ]:
            self.assertEqual(wire.ask(self.server.url, "PUT", target).error, error, target)
        self.assertCountEqual(self.files(), EMPTY_STORE)

    def test_a_new_file_is_as_documented(self):
        self.serve()
        etag = self.s3.must("PUT", "/bucket/k", b"123456789", {"x-amz-meta-a": "b"}).headers["etag"].encode()
        stored = (self.root / "buckets/bucket.bucket/objects" / hashlib.sha256(b"k").hexdigest()).read_bytes()
        start = text(b"k") + number(9) + text(etag)
        seconds = stored[9 + len(start) :][:8]
        self.assertAlmostEqual(int.from_bytes(seconds, "big"), (self.root / "FORMAT").stat().st_mtime, delta=600)
        checksum = text(b"x-amz-checksum-crc64nvme") + text(base64.b64encode(bytes.fromhex("ae8b14860a799888")))
        description = start + seconds + number(2) + text(b"x-amz-meta-a") + text(b"b") + checksum + number(0)
        footer = number(len(description))[4:] + number(crc32c(description))[4:] + b"OWA1"
        self.assertEqual(stored, b"123456789" + description + footer)
        self.assertEqual((self.root / "FORMAT").read_text(), "objwire-a store 1\n")

    def test_a_store_of_format_1_opens(self):
        with tarfile.open(FORMAT_1) as archive:
            archive.extractall(self.root)
        checked = harness.run(harness.PROGRAM, "check", "--root", self.root).stdout
        self.assertEqual(checked, b"5 verified, 0 with no checksum to verify, 0 damaged\n")
        self.serve()
        self.assertEqual(os.listdir(self.root / "tmp"), [])
        self.assertEqual(self.s3.must("GET", "/").fields("Name"), ["bucket", "empty.bucket-2"])
        for _ in ("by a scan", "from the index"):
            self.assertEqual(self.s3.must("GET", "/bucket").fields("Key"), ["../\u00e9//", "empty", "joined", "plain"])
        self.assertEqual(self.s3.must("GET", wire.path_of("../\u00e9//")).body, b"odd")
        self.assertEqual(self.s3.must("GET", "/bucket/empty").body, b"")

        plain = self.s3.must("GET", "/bucket/plain", headers={"x-amz-checksum-mode": "ENABLED"})
        self.assertEqual(plain.body, b"123456789")
        expected = {
            "etag": f'"{hashlib.md5(plain.body).hexdigest()}"',
            "last-modified": "Fri, 25 Dec 2026 09:20:53 GMT",
        }
        expected |= {"content-type": "text/plain", "x-amz-meta-colour": "blue", "x-amz-checksum-crc32c": "4waSgw=="}
        self.assertEqual({name: plain.headers[name] for name in expected}, expected)

        self.assertEqual(self.s3.must("GET", "/bucket/joined").body, bytes(range(256)) * 20480 + b"tail")
        part = self.s3.must("GET", "/bucket/joined?partNumber=2")
        self.assertEqual((part.body, part.headers["x-amz-mp-parts-count"]), (b"tail", "2"))

        (upload,) = self.s3.must("GET", "/bucket?uploads=").fields("UploadId")
        self.s3.complete("open", upload, self.s3.must("GET", f"/bucket/open?uploadId={upload}").fields("ETag"))
        completed = self.s3.must("GET", "/bucket/open")
        self.assertEqual((completed.body, completed.headers["x-amz-meta-colour"]), (b"first part", "red"))

    def test_a_bucket_whose_name_is_refused_for_new_ones_stays_usable(self):
        with tarfile.open(FORMAT_1) as archive:
            archive.extractall(self.root)
        (self.root / "buckets/bucket.bucket").rename(self.root / "buckets/10.0.0.1.bucket")
        with harness.serve(self.root, "--bucket", "10.0.0.1") as server, wire.Connection(server.url) as s3:
            s3.must("PUT", "/10.0.0.1")
            s3.must("PUT", "/10.0.0.1/new", b"data")
            self.assertEqual(s3.must("GET", "/10.0.0.1/plain").body, b"123456789")
            self.assertIn("new", s3.must("GET", "/10.0.0.1").fields("Key"))
            self.assertEqual(s3.ask("PUT", "/10.0.0.2").error, (400, "InvalidBucketName"))


unittest.main()
