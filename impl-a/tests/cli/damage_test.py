"""A damaged file is never served, spoils nothing else, and is found by `check`."""

import contextlib
import hashlib
import os
import shutil
import sqlite3
import unittest

import harness
import wire

PART = os.urandom(5 << 20)


def spoil(path, offset=1):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


class Damage(unittest.TestCase):
    def setUp(self):
        self.work = self.enterContext(harness.workspace())
        self.root = self.work / "store"
        self.bucket = self.root / "buckets/bucket.bucket"
        self.serve()
        for key in ("a", "dir/b", "dir/c", "z"):
            self.s3.must("PUT", wire.path_of(key), key.encode() * 100)

    def serve(self):
        log = self.enterContext(open(self.work / "log", "w"))
        self.server = self.enterContext(harness.serve(self.root, "--no-sync", stderr=log))
        self.s3 = self.enterContext(wire.Connection(self.server.url))

    def stop(self):
        self.server.terminate()
        self.assertEqual(self.server.wait(), 0)

    def kill(self):
        self.server.kill()
        self.server.wait()

    def file(self, key):
        return self.bucket / "objects" / hashlib.sha256(key.encode()).hexdigest()

    def keys(self):
        return self.s3.must("GET", "/bucket").fields("Key")

    def assert_logged(self, text):
        harness.once_ready(lambda: self.assertIn(text, (self.work / "log").read_text()))

    def check(self, status=1):
        """The findings, without the line of totals."""
        return (
            harness.run(harness.PROGRAM, "check", "--root", self.root, status=status).stdout.decode().splitlines()[:-1]
        )

    def named(self):
        return sorted(line.split(": ")[0].removeprefix("s3://bucket/") for line in self.check())

    def test_a_file_under_another_keys_name_is_not_served(self):
        shutil.copy(self.file("a"), self.file("z"))
        shutil.copy(self.file("a"), self.file("never stored"))
        for key in ("z", "never stored"):
            self.assertEqual(self.s3.ask("GET", wire.path_of(key)).error, (500, "InternalError"))
            self.assert_logged(f"s3://bucket/{key}: ")
        self.assertEqual(self.keys(), ["a", "dir/b", "dir/c"])
        self.assertEqual([line.endswith("it holds another key, 'a'") for line in self.check()], [True, True])
        self.s3.must("PUT", "/bucket/z", b"repaired")
        self.s3.must("DELETE", wire.path_of("never stored"))
        self.assertEqual(self.check(status=0), [])

    def test_the_rest_is_listed_and_the_damage_is_logged(self):
        os.truncate(self.file("dir/b"), 20)
        (self.bucket / "objects/stray").write_text("stray")
        (self.bucket / "objects/folder").mkdir()
        os.mkfifo(self.bucket / "objects/pipe")
        self.assertEqual(self.keys(), ["a", "dir/c", "z"])
        self.assertEqual(self.s3.must("GET", "/bucket?delimiter=%2F").fields("Prefix")[1:], ["dir/"])
        self.assert_logged("s3://bucket/dir/b: ")
        self.kill()
        self.assertEqual([os.path.basename(name).split()[0] for name in self.named()], ["folder", "pipe", "stray", "b"])
        self.serve()
        self.assertEqual(self.keys(), ["a", "dir/c", "z"])
        self.assert_logged("objects/stray is damaged")

    def test_damage_to_a_bucket_or_an_upload_spoils_no_listing(self):
        broken, _ = self.s3.upload("broken", [b"part"])
        upload, _ = self.s3.upload("u", [b"one", b"two", b"three"])
        os.truncate(self.bucket / "uploads" / upload / "2", 1)
        shutil.copy(self.bucket / "uploads" / broken / "1", self.bucket / "uploads" / upload / "3")
        for path in (self.bucket / "about", self.bucket / "uploads" / broken / "about"):
            os.truncate(path, 1)
        for folder in (self.bucket.parent, self.bucket, self.bucket / "uploads", self.bucket / "uploads" / upload):
            (folder / "stray").touch()
        self.assertEqual(self.s3.must("GET", "/").fields("Name"), ["bucket"])
        self.assertEqual(self.s3.must("GET", "/bucket?uploads=").fields("UploadId"), [upload])
        self.assertEqual(self.s3.must("GET", f"/bucket/u?uploadId={upload}").fields("PartNumber"), ["1"])
        self.assertEqual(len(self.check()), 8)
        self.s3.must("DELETE", f"/bucket/broken?uploadId={broken}")

    def test_check_finds_wrong_bytes_however_the_object_was_stored(self):
        plans = {"default": {}, "composite": {"x-amz-checksum-algorithm": "SHA1"}}
        for key, plan in plans.items():
            self.s3.complete(key, *self.s3.upload(key, [PART, b"tail"], plan))
        upload, _ = self.s3.upload("open", [b"part"])
        (self.work / "in").write_bytes(b"data")
        path = "--no-fallback" if "OBJWIRE_FABRIC" in os.environ else "--no-rdma"
        harness.objwire_a("put", self.work / "in", "s3://bucket/two\nlines", "--endpoint", self.server.url, path)
        self.assertEqual(self.check(status=0), [])
        for key in plans:
            spoil(self.file(key), len(PART) + 1)
        for path in (self.file("a"), self.file("two\nlines"), self.bucket / "uploads" / upload / "1"):
            spoil(path)
        self.assertEqual(self.named(), ["a", "composite", "default", "open", "two%0Alines"])

    def test_check_wants_a_store(self):
        for root in (self.work, self.work / "none"):
            self.assertIn("cannot open a store", harness.objwire_a("check", "--root", root, status=2))
        self.assertFalse((self.work / "none").exists())

    def test_an_index_that_is_lost_or_damaged_is_rebuilt(self):
        index = self.root / "index.db"
        every = self.keys()
        for harm in (index.unlink, lambda: index.write_text("junk" * 999), lambda: spoil(index, 4096)):
            self.stop()
            harm()
            self.serve()
            self.assertEqual((self.keys(), self.keys()), (every, every))

    def test_check_finds_a_key_that_the_index_lacks(self):
        self.stop()
        with contextlib.closing(sqlite3.connect(self.root / "index.db")) as index, index:
            index.execute("DELETE FROM keys WHERE key = ?", [b"z"])
        self.assertEqual(self.named(), ["z"])

    def test_files_that_come_and_go_while_no_server_runs_are_noticed(self):
        for end in (self.stop, self.kill):
            shutil.copy(self.file("a"), self.work / "backup")
            self.s3.must("DELETE", "/bucket/a")
            self.s3.must("PUT", "/bucket/gone")
            end()
            shutil.copy(self.work / "backup", self.file("a"))
            self.file("gone").unlink()
            self.serve()
            for _ in ("by a scan", "from the index"):
                self.assertEqual(self.keys(), ["a", "dir/b", "dir/c", "z"])


unittest.main()
