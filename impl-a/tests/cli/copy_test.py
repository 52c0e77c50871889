"""`get` and `put` in daily use: damage, pipes, files that change, a busy server, settings, and whole folders."""

import contextlib
import os
import pty
import subprocess
import time
import unittest
from pathlib import Path

import harness
import wire
from harness import PROGRAM, objwire_a
from meddler import error, meddling

URL = "s3://bucket/k"
PARTS = ["--part-size", "5MiB"]
DATA = os.urandom((11 << 20) + 3)


class Copying(unittest.TestCase):
    def setUp(self):
        self.work = self.enterContext(harness.workspace())
        self.source, self.output = self.work / "in", self.work / "out"
        self.source.write_bytes(DATA)
        self.server = self.enterContext(harness.serve(self.work / "store", "--no-sync", stderr=subprocess.DEVNULL))
        self.to = ["--endpoint-url", self.server.url]

    def fetch(self, *arguments, url=URL):
        return harness.run(PROGRAM, "get", url, "-", *self.to, *arguments).stdout

    def through(self, decide):
        return ["--endpoint-url", self.enterContext(meddling(self.server.url, decide))]


class Verifying(Copying):
    def spoil(self):
        (path,) = (
            path for path in (self.work / "store/buckets").rglob("*") if path.is_file() and path.stat().st_size > 900
        )
        with open(path, "r+b") as file:
            file.seek(500)
            file.write(bytes(byte ^ 1 for byte in DATA[500:503]))

    def test_damage_is_an_error_however_the_object_was_stored_or_is_read(self):
        for size, how in [
            (1000, []),
            (len(DATA), []),
            (len(DATA), PARTS),
            (len(DATA), [*PARTS, "--checksum", "sha256"]),
            (len(DATA), [*PARTS, "--checksum", "crc64nvme"]),
        ]:
            with self.subTest(size=size, how=how):
                self.source.write_bytes(DATA[:size])
                objwire_a("put", self.source, URL, *self.to, *how)
                self.assertNotIn("not verified", objwire_a("get", URL, self.work / "good", *self.to))
                self.spoil()
                for reading in ([], ["--no-rdma"], ["--part-size", "6MiB", "--parallel", "2"]):
                    self.assertIn("damaged", objwire_a("get", URL, self.output, *self.to, *reading, status=1))
                    self.assertFalse(self.output.exists())
                self.assertEqual(len(self.fetch("--no-verify")), size)

    def test_parts_of_unequal_lengths_are_verified(self):
        with wire.Connection(self.server.url) as s3:
            started = s3.must("POST", "/bucket/k?uploads", headers={"x-amz-checksum-algorithm": "CRC32"})
            upload = started.body.split(b"UploadId>")[1][:-2].decode()
            listing = ""
            for number, part in enumerate([DATA[: 6 << 20], DATA[6 << 20 :], b""], 1):
                stored = s3.must("PUT", f"/bucket/k?partNumber={number}&uploadId={upload}", part).headers
                listing += f"<Part><PartNumber>{number}</PartNumber><ETag>{stored['etag']}</ETag>"
                listing += f"<ChecksumCRC32>{stored['x-amz-checksum-crc32']}</ChecksumCRC32></Part>"
            s3.must(
                "POST",
                f"/bucket/k?uploadId={upload}",
                f"<CompleteMultipartUpload>{listing}</CompleteMultipartUpload>".encode(),
            )
        self.assertNotIn("not verified", objwire_a("get", URL, self.output, *self.to))
        self.spoil()
        self.assertIn("damaged", objwire_a("get", URL, self.output, *self.to, status=1))

    def test_a_server_that_gives_no_lengths_of_parts_is_no_reason_to_fail(self):
        objwire_a("put", self.source, URL, *self.to, *PARTS)
        to = self.through(lambda method, path, _: "partNumber" in path and error(501, "NotImplemented"))
        self.assertIn("not verified", objwire_a("get", URL, self.output, *to))
        self.assertEqual(self.output.read_bytes(), DATA)


class Streams(Copying):
    def test_standard_output_gets_only_the_payload_and_can_be_appended_to(self):
        objwire_a("put", self.source, URL, *self.to)
        (self.work / "link").symlink_to("/dev/stdout")
        for name in ["-", "/dev/stdout", "/dev/fd/1", self.work / "link"]:
            self.output.write_bytes(b"old")
            with open(self.output, "ab") as appended:
                command = [PROGRAM, "get", URL, name, "-q", *self.to]
                subprocess.run(command, stdout=appended, env=harness.ENVIRONMENT, check=True, timeout=harness.PATIENCE)
            self.assertTrue(self.output.read_bytes() == b"old" + DATA, name)
            self.assertTrue(harness.run(PROGRAM, "get", URL, name, *self.to).stdout == DATA, name)

    def test_standard_input_is_read_to_its_end(self):
        for data in (b"", b"x", DATA):
            objwire_a("put", "-", URL, *self.to, *PARTS, input=data)
            self.assertTrue(self.fetch() == data)

    def test_a_named_pipe_is_waited_for_and_the_wait_can_be_interrupted(self):
        os.mkfifo(self.work / "pipe")
        command = [PROGRAM, "put", self.work / "pipe", URL, *self.to]
        with harness.background(*command) as client:
            (self.work / "pipe").write_bytes(b"late")
            self.assertEqual(client.wait(harness.PATIENCE), 0)
        with harness.background(*command) as client, open(self.work / "pipe", "wb") as pipe:
            pipe.write(DATA[: 1 << 20])  # More than a pipe holds, so the command is reading by now.
            client.terminate()
            self.assertEqual(client.wait(harness.PATIENCE), 130)
        self.assertEqual(self.fetch(), b"late")

    def test_a_file_whose_size_says_nothing_is_stored_whole(self):
        objwire_a("put", "/proc/version", URL, *self.to)
        self.assertEqual(self.fetch(), Path("/proc/version").read_bytes())

    def test_a_file_that_changes_is_not_stored(self):
        def change(method, path, _):
            if "partNumber=1" in path:
                with open(self.source, "r+b") as file:
                    file.write(b"new")

        self.assertIn("changed", objwire_a("put", self.source, URL, *self.through(change), *PARTS, status=1))
        self.assertIn("NoSuchKey", objwire_a("get", URL, "-", *self.to, status=1))

    def test_a_key_that_ends_with_a_slash_is_used_with_a_warning(self):
        self.assertIn("the key is 'folder/'", objwire_a("put", self.source, "s3://bucket/folder/", *self.to, "-q"))
        self.assertTrue(self.fetch(url="s3://bucket/folder/") == DATA)

    def test_a_range(self):
        objwire_a("put", self.source, URL, *self.to)
        self.assertEqual(self.fetch("--range", "3-9"), DATA[3:10])
        self.assertTrue(self.fetch("--range", "bytes=7-", *PARTS) == DATA[7:])
        self.assertIn("InvalidRange", objwire_a("get", URL, "-", *self.to, "--range", f"{len(DATA)}-", status=1))
        for wrong in ("9-3", "3", "a-b", "1-2-"):
            self.assertIn("expected a range", objwire_a("get", URL, "-", *self.to, "--range", wrong, status=2))


class Patience(Copying):
    def test_two_seconds_of_slow_down_do_not_end_an_upload(self):
        began = []

        def slow(method, path, _):
            if "partNumber=2" in path:
                began.append(time.monotonic())
                return began[-1] < began[0] + 2 and error(503, "SlowDown")

        objwire_a("put", self.source, URL, *self.through(slow), *PARTS)
        self.assertIn(len(began), range(2, 6))
        self.assertTrue(self.fetch() == DATA)

    def test_each_passing_error_is_tried_again(self):
        self.source.write_bytes(b"small")
        for answer in [error(429, "TooManyRequests"), error(400, "RequestTimeout"), error(502, "BadGateway")]:
            for command in (["put", self.source, URL], ["get", URL, self.output]):
                for path in ([], ["--no-rdma"]):
                    left = [answer]
                    to = self.through(lambda method, *_, left=left: method != "POST" and left and left.pop())
                    objwire_a(*command, *to, *path)
                    self.assertEqual(left, [])
        self.assertEqual(self.output.read_bytes(), b"small")

    def test_an_error_in_the_200_of_a_completion_is_tried_again(self):
        left = [error(200, "InternalError"), error(200, "SlowDown"), error(200, "ServiceUnavailable")]
        to = self.through(lambda method, path, _: method == "POST" and "uploadId" in path and left and left.pop())
        objwire_a("put", self.source, URL, *to, *PARTS)
        self.assertEqual(left, [])
        self.assertTrue(self.fetch() == DATA)

    def test_the_number_of_attempts_is_a_setting(self):
        seen = []
        to = self.through(lambda method, *_: seen.append(method) or error(500, "InternalError"))
        for arguments, variables, count in [
            ([], {}, 5),
            (["--max-attempts", "1"], {}, 1),
            ([], {"AWS_MAX_ATTEMPTS": "2"}, 2),
        ]:
            seen.clear()
            objwire_a("get", URL, "-", *to, "--no-rdma", *arguments, env=harness.ENVIRONMENT | variables, status=1)
            self.assertEqual(len(seen), count)
        self.assertIn(
            "AWS_MAX_ATTEMPTS",
            objwire_a("get", URL, "-", *to, env=harness.ENVIRONMENT | {"AWS_MAX_ATTEMPTS": "x"}, status=2),
        )


class Settings(Copying):
    def put(self, text, *arguments, status=0, **variables):
        (self.work / "keys").write_bytes(text)
        env = {name: value for name, value in harness.ENVIRONMENT.items() if "KEY" not in name}
        env |= {
            "AWS_SHARED_CREDENTIALS_FILE": str(self.work / "keys"),
            "AWS_ENDPOINT_URL": self.server.url,
            **variables,
        }
        return objwire_a("put", "-", URL, *arguments, env=env, input=b"x", status=status)

    def test_a_credentials_file_as_people_save_it(self):
        keys = f"aws_access_key_id = {harness.ACCESS_KEY}\naws_secret_access_key = {harness.SECRET_KEY}\n"
        clean = "[default]\n" + keys
        for text in [
            clean,
            "\ufeff" + clean,
            clean.replace("\n", "\r\n"),
            clean.replace(" =", ":"),
            clean.rstrip(),
            clean.replace("aws_", "  AWS_"),
            f"# note\n[other]\naws_session_token = {'t' * 3000}\n{clean}",
        ]:
            self.put(text.encode())
        self.assertIn("UTF-16", self.put(clean.encode("utf-16"), status=2))
        self.assertIn("line 2", self.put(("[default]\nnonsense\n" + keys).encode(), status=2))

        named = ("[work]\n" + keys).encode()
        self.assertIn("no credentials", self.put(named, status=2))
        self.put(named, AWS_PROFILE="work")
        self.put(named, "--profile", "work", AWS_ACCESS_KEY_ID="other", AWS_SECRET_ACCESS_KEY="other")
        self.assertIn("the profile 'absent'", self.put(named, "--profile", "absent", status=2))
        self.assertIn("no endpoint", self.put(clean.encode(), status=2, AWS_ENDPOINT_URL=""))


class Folders(Copying):
    def tree(self, root):
        return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}

    def test_a_tree_goes_there_and_back(self):
        files = {f"d{number % 3}/sub dir/é+{number}%": os.urandom(number) for number in range(1005)} | {"large": DATA}
        for name, data in files.items():
            (self.work / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.work / "tree" / name).write_bytes(data)
        objwire_a("put", self.source, "s3://bucket/p-beside", *self.to)
        self.assertIn(
            "put 1006 files", objwire_a("put", "--recursive", f"{self.work}/tree/", "s3://bucket/p", *self.to)
        )
        said = objwire_a("get", "--recursive", "s3://bucket/p", self.output, *self.to, "--parallel", "8")
        self.assertIn(f"got 1006 files: {sum(map(len, files.values()))} bytes", said)
        self.assertTrue(self.tree(self.output) == files)
        self.assertIn("no object", objwire_a("get", "-r", "s3://bucket/absent", self.output, *self.to, status=1))
        self.assertIn("cannot read", objwire_a("put", "-r", self.work / "absent", URL, *self.to, status=1))

    def test_a_key_cannot_lead_out_of_the_directory_and_stops_no_other(self):
        for key in ["p/../escaped", "p//doubled", "p/good"]:
            objwire_a("put", "-", f"s3://bucket/{key}", *self.to, input=b"x")
        objwire_a("put", "-", "s3://bucket/p/empty/", *self.to, input=b"")
        self.assertIn("2 of 4 files", objwire_a("get", "-r", "s3://bucket/p/", self.output, *self.to, status=1))
        self.assertEqual(self.tree(self.output), {"good": b"x"})
        self.assertTrue((self.output / "empty").is_dir())
        self.assertFalse((self.work / "escaped").exists())

    def test_a_terminal_shows_one_bar_for_all_the_files(self):
        (self.work / "tree").mkdir()
        for name in "abc":
            (self.work / "tree" / name).write_bytes(DATA)
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        command = [PROGRAM, "put", "-r", self.work / "tree", "s3://bucket/", *self.to, *PARTS]
        subprocess.run(command, stderr=terminal, env=harness.ENVIRONMENT, check=True, timeout=harness.PATIENCE)
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while piece := os.read(screen, 4096):
                shown += piece
        self.assertRegex(shown.decode(), r"^\[#+ +\] 5 of 33 MiB")
        self.assertEqual(shown.count(b"\n"), 1)


unittest.main()
