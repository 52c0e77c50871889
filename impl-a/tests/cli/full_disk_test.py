"""A disk that is really full gives a clear S3 error, and loses nothing. It is a tmpfs in private namespaces."""

import contextlib
import http.client
import itertools
import os
import unittest

import harness
import wire

FULL = (507, "InsufficientStorage")
OLD = os.urandom(1 << 20)
PARTS = [os.urandom(5 << 20), os.urandom(5 << 20), b"tail"]


class FullDisk(unittest.TestCase):
    def setUp(self):
        self.work = self.enterContext(harness.workspace())
        self.disk = self.work / "disk"
        self.disk.mkdir()
        harness.run("mount", "-t", "tmpfs", "-o", "size=10m,nr_inodes=64", "tmpfs", self.disk)
        self.addCleanup(harness.run, "umount", "--lazy", self.disk)
        self.root = self.disk / "store"
        self.serve()
        self.ask("PUT", "/bucket/k", OLD)

    def serve(self, prefix=()):
        self.server = self.enterContext(harness.serve(self.root, prefix=prefix))

    def restart(self, prefix=()):
        self.server.kill()
        self.server.wait()
        self.serve(prefix)

    def ask(self, *request):
        return wire.ask(self.server.url, *request)

    def fill_blocks(self):
        with contextlib.suppress(OSError), open(self.disk / "filler", "wb", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass
        self.assertEqual(os.statvfs(self.disk).f_bfree, 0)

    def fill_inodes(self):
        for number in range(os.statvfs(self.disk).f_ffree):
            (self.disk / f"filler-{number}").touch()

    def assert_nothing_lost(self):
        self.assertEqual(self.ask("GET", "/bucket/k").body, OLD)
        self.assertEqual(self.ask("GET", "/bucket").fields("Key"), ["k"])
        self.assertEqual(os.listdir(self.root / "tmp"), [])

    def assert_full_until_a_delete(self):
        for _ in ("before a restart", "after it"):
            for request in (["PUT", "/bucket/k", b"new"], ["PUT", "/bucket/j"], ["POST", "/bucket/k?uploads="]):
                self.assertEqual(self.ask(*request).error, FULL)
            self.assertEqual(self.ask("PUT", "/another").error, FULL)
            self.assert_nothing_lost()
            self.restart()
        self.assertEqual(self.ask("DELETE", "/bucket/k").status, 204)
        self.assertEqual(self.ask("PUT", "/bucket/k", OLD).status, 200)
        self.assert_nothing_lost()

    def test_with_no_block_free(self):
        self.fill_blocks()
        self.assert_full_until_a_delete()

    def test_with_no_inode_free(self):
        self.fill_inodes()
        self.assert_full_until_a_delete()

    def test_a_put_that_fills_it(self):
        (self.work / "in").write_bytes(bytes(20 << 20))
        put = ["put", self.work / "in", "s3://bucket/k", "--endpoint", self.server.url]
        for path in ("--no-rdma", *(["--no-fallback"] if "OBJWIRE_FABRIC" in os.environ else [])):
            said = harness.objwire_a(*put, path, status=1)
            self.assertIn("InsufficientStorage", said)
            self.assertIn("disk is full", said)
            self.assert_nothing_lost()

    def test_an_upload_can_be_completed_once_there_is_room(self):
        part = os.urandom(3 << 20)
        with wire.Connection(self.server.url) as s3:
            upload = s3.create_upload("k")
            etag = s3.upload_part("k", upload, 1, part).headers["etag"]
            self.fill_blocks()
            self.assertEqual(s3.complete("k", upload, [etag]).error, FULL)
            self.assertEqual(s3.upload_part("k", upload, 1, b"another").error, FULL)
        self.assert_nothing_lost()
        (self.disk / "filler").unlink()
        with wire.Connection(self.server.url) as s3:
            self.assertEqual(s3.complete("k", upload, [etag]).status, 200)
            self.assertEqual(s3.must("GET", "/bucket/k").body, part)

    def test_a_key_is_listed_though_the_index_had_no_room_for_it(self):
        self.fill_blocks()
        os.truncate(self.disk / "filler", (self.disk / "filler").stat().st_size - 4096)
        self.assertEqual(self.ask("PUT", "/bucket/j", b"one block").status, 200)
        self.assertEqual(self.ask("GET", "/bucket").fields("Key"), ["j", "k"])
        (self.disk / "filler").unlink()
        self.server.terminate()
        self.server.wait()
        self.serve()
        for _ in ("by a scan", "from the index"):
            self.assertEqual(self.ask("GET", "/bucket").fields("Key"), ["j", "k"])

    def upload_most_of_the_disk(self):
        """Leaves room for one more part, but not for two."""
        harness.run("mount", "-o", "remount,size=19m", self.disk)
        with wire.Connection(self.server.url) as s3:
            return s3.upload("k", PARTS)

    def complete(self, upload, etags, headers=None):
        with wire.Connection(self.server.url) as s3:
            return s3.complete("k", upload, etags, headers)

    def assert_joined(self, parts):
        self.assertTrue(self.ask("GET", "/bucket/k").body == b"".join(parts))
        self.assertEqual(os.listdir(self.root / "buckets/bucket.bucket/uploads"), [])
        harness.objwire_a("check", "--root", self.root)

    def test_an_upload_needs_room_for_only_one_more_part(self):
        self.assertEqual(self.complete(*self.upload_most_of_the_disk()).status, 200)
        self.assert_joined(PARTS)

    def test_parts_that_have_moved_can_still_be_replaced_or_left_out(self):
        for room, parts in (("19m", [PARTS[0], PARTS[0], b"other"]), ("40m", [PARTS[0] + b"longer", PARTS[1]])):
            self.ask("PUT", "/bucket/k", OLD)
            upload, etags = self.upload_most_of_the_disk()
            self.assertEqual(self.complete(upload, etags, {"if-none-match": "*"}).status, 412)
            self.assert_nothing_lost()
            listed = self.ask("GET", f"/bucket/k?uploadId={upload}")
            self.assertEqual((listed.fields("ETag"), listed.fields("Size")), (etags, [str(len(p)) for p in PARTS]))
            harness.run("mount", "-o", f"remount,size={room}", self.disk)
            with wire.Connection(self.server.url) as s3:
                for index, part in enumerate(parts):
                    if part != PARTS[index]:
                        etags[index] = s3.upload_part("k", upload, index + 1, part).headers["etag"]
            harness.run("mount", "-o", f"remount,size={int(room[:-1]) + 5}m", self.disk)
            self.assertEqual(self.complete(upload, etags[: len(parts)]).status, 200)
            self.assert_joined(parts)

    def test_a_kill_at_any_step_of_moving_the_parts_loses_nothing(self):
        # Each step ends with a sync. strace counts for each thread, and the main one makes two calls.
        for step in itertools.count(3):
            self.ask("PUT", "/bucket/k", OLD)
            upload, etags = self.upload_most_of_the_disk()
            self.restart(["strace", "-D", "-f", "-o", os.devnull, "-e", f"inject=fsync:signal=KILL:when={step}"])
            with contextlib.suppress(ConnectionError, http.client.HTTPException):
                self.assertEqual(self.complete(upload, etags).status, 200)
                break
            self.restart()
            self.assertTrue(self.ask("GET", "/bucket/k").body in (OLD, b"".join(PARTS)))
            self.assertEqual(self.complete(upload, etags).status, 200, step)
            self.assert_joined(PARTS)
        self.assertGreater(step, 4 * len(PARTS))


harness.need("strace")
harness.enter_namespaces("--mount")
unittest.main()
