"""By default a change is on the disk before it is acknowledged, as the server's system calls show."""

import os
import re
import subprocess
import unittest

import harness
import wire

CALLS = "/^(fsync|fdatasync|rename.*|unlink.*|write.*|pwrite.*|copy_file_range|sendfile|sendto|sendmsg)$"


class Sync(unittest.TestCase):
    def setUp(self):
        self.work = self.enterContext(harness.workspace()).resolve()
        self.root = self.work / "new" / "store"

    def serve(self, *arguments, tampering=()):
        strace = ["strace", "-D", "-f", "-y", "-qq", "-o", self.work / "trace", "-e", f"trace={CALLS}", *tampering]
        self.server = self.enterContext(harness.serve(self.root, *arguments, prefix=strace))
        self.s3 = self.enterContext(wire.Connection(self.server.url))

    def steps(self):
        """For each answer so far, what happened to the store since the one before: a list of (call, path...)."""
        self.s3.must("HEAD", "/bucket")
        answers, steps = [], []
        for call, rest in re.findall(r"^\d+ +(\w+)\((.*)", (self.work / "trace").read_text(), re.MULTILINE):
            paths = [os.path.relpath(path, self.root) for path in re.findall(rf'[<"]({self.work}[^>"]*)', rest)]
            if paths and paths[0].startswith("index.db"):
                continue  # Nothing in the index is trusted after a crash.
            if '"HTTP/1.1 ' in rest:
                answers.append(steps)
                steps = []
            elif paths and "sync" in call:
                steps.append(("sync", paths[0]))
            elif paths and call.startswith(("rename", "unlink")):
                steps.append((call[:6], *paths))
            elif paths:
                steps.append(("write", next((path for path in paths if path.startswith("tmp/")), paths[0])))
        return answers

    def assert_durable(self, steps, name):
        """What has `name` was synced after its last write and before its rename, and its directory after that."""
        at, draft = next((i, step[1]) for i, step in enumerate(steps) if step[0] == "rename" and name in step[2])
        written = {step[1] for step in steps if step[0] == "write" and step[1].startswith(draft)}
        self.assertTrue(written, steps)
        for path in written | {draft}:
            last = max(i for i, step in enumerate(steps) if step[0] == "write" and step[1].startswith(path))
            self.assertIn(("sync", path), steps[last:at])
        self.assertIn(("sync", os.path.dirname(steps[at][2])), steps[at:])

    def test_every_change_is_synced_before_its_answer(self):
        self.serve()
        self.s3.must("HEAD", "/bucket")
        self.s3.must("PUT", "/another")
        self.s3.must("PUT", "/bucket/k", bytes(700_000))
        upload = self.s3.create_upload("k")
        self.s3.complete("k", upload, [self.s3.upload_part("k", upload, 1, b"part").headers["etag"]])
        self.s3.must("DELETE", "/bucket/k")
        start, bucket, put, create, part, complete, delete = self.steps()[:7]
        for path in ("FORMAT", ".", "..", "../.."):
            self.assertIn(("sync", path), start)
        self.assert_durable(bucket, "buckets/another")
        self.assert_durable(put, "/objects/")
        self.assert_durable(create, f"/uploads/{upload}")
        self.assert_durable(part, f"/uploads/{upload}/1")
        self.assert_durable(complete, "/objects/")
        self.assertEqual([step[0] for step in delete], ["unlink", "sync"])
        self.assertEqual(delete[1][1], "buckets/bucket.bucket/objects")

    def test_so_is_a_put_by_rdma(self):
        if "OBJWIRE_FABRIC" not in os.environ:
            self.skipTest("there is no fabric")
        self.serve()
        (self.work / "in").write_bytes(bytes(3 << 20))
        harness.objwire_a("put", self.work / "in", "s3://bucket/k", "--endpoint", self.server.url, "--no-fallback")
        # The first answer is to Hello.
        self.assert_durable(self.steps()[1], "/objects/")

    def test_no_sync_syncs_nothing(self):
        self.serve("--no-sync")
        self.s3.must("PUT", "/bucket/k", b"data")
        self.assertEqual({step[0] for step in self.steps()[0]}, {"write", "rename"})
        self.assertNotRegex((self.work / "trace").read_text(), r"sync\(")

    def test_a_failed_sync_is_never_acknowledged(self):
        # strace counts for each thread, and a PUT syncs its file and then its directory.
        for failing, survivor in ((21, b"9"), (22, b"10")):
            with self.subTest(failing):
                self.root = self.work / str(failing)
                self.serve(tampering=["-e", f"inject=fsync,fdatasync:error=EIO:when={failing}"])
                errors = [self.s3.ask("PUT", "/bucket/k", b"%d" % number).error for number in range(11)]
                self.assertEqual(errors, [None] * 10 + [(500, "InternalError")])
                self.assertEqual(self.s3.must("GET", "/bucket/k").body, survivor)


harness.need("strace")
if subprocess.run(["strace", "-o", os.devnull, "true"], timeout=harness.PATIENCE).returncode != 0:
    harness.lacking("the right to trace its own child")
unittest.main()
