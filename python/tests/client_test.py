"""objwire.Client, against impl-a's server on the emulated NIC."""

import array
import base64
import ctypes
import hashlib
import mmap
import multiprocessing
import os
import pickle
import random
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import numpy
import objwire
from objwire import Object, Read, ReadStatus
from support import BUCKET, serving

DATA = random.Random(1).randbytes(3 << 20)


def setUpModule():
    global URL, CLIENT
    URL, _ = unittest.enterModuleContext(serving())
    CLIENT = unittest.enterModuleContext(objwire.Client(URL, fallback=False))
    CLIENT.put(BUCKET, "data", DATA)


def read_all(client):
    buffer = bytearray(len(DATA))
    assert client.get_into(BUCKET, "data", buffer).rdma_bytes == len(DATA) and buffer == DATA


class Buffers(unittest.TestCase):
    def test_every_kind_goes_both_ways_by_rdma(self):
        makers = [
            lambda: bytearray(4096),
            lambda: memoryview(bytearray(5000))[3:4099],
            lambda: mmap.mmap(-1, 4096),
            lambda: array.array("d", [0] * 512),
            lambda: (ctypes.c_int32 * 1024)(),
            lambda: numpy.zeros((16, 128), numpy.float16),
            lambda: numpy.zeros(512, "datetime64[ns]"),
            lambda: numpy.zeros(512, [("One", "<i4"), ("Other", "<f4")]),
        ]
        for index, make in enumerate(makers):
            with self.subTest(index):
                buffer, back = make(), bytearray(4096)
                self.assertEqual(CLIENT.get_into(BUCKET, "data", buffer, offset=index).rdma_bytes, 4096)
                self.assertEqual(CLIENT.put(BUCKET, "copy", buffer).rdma_bytes, 4096)
                CLIENT.get_into(BUCKET, "copy", back)
                self.assertEqual(back, DATA[index : index + 4096])

    def test_an_empty_buffer_is_an_empty_object(self):
        CLIENT.put(BUCKET, "empty", b"")
        self.assertEqual(CLIENT.get_into(BUCKET, "empty", bytearray()).object_size, 0)

    def test_unsuitable_memory_is_refused(self):
        frozen = numpy.zeros(8, "datetime64[s]")
        frozen.flags.writeable = False
        for buffer, words in [
            (bytes(8), "read-only"),
            (frozen, "read-only"),
            (numpy.zeros((4, 4)).T, "not contiguous"),
            (numpy.zeros(8, "datetime64[s]")[::2], "not contiguous"),
            (memoryview(bytearray(8))[::2], "not contiguous"),
            (numpy.zeros(4, object), "Python objects"),
            (numpy.zeros(4, [("when", "datetime64[s]"), ("what", object)]), "Python objects"),
        ]:
            with self.subTest(words), self.assertRaisesRegex(objwire.InvalidArgumentError, words):
                CLIENT.get_into(BUCKET, "data", buffer, offset=0)
        with self.assertRaisesRegex(TypeError, "not str"):
            CLIENT.put(BUCKET, "text", "text")

    def test_a_buffer_can_be_closed_while_an_error_is_on_its_way(self):
        for call in [
            lambda buffer: CLIENT.get_into(BUCKET, "missing", buffer),
            lambda buffer: CLIENT.put("missing", "key", buffer),
            lambda buffer: CLIENT.read_batch([], [Read(0, 1, -1)], buffer),
            lambda buffer: objwire.transfer.Client().offer_put(buffer),
        ]:
            with self.assertRaises(objwire.Error), mmap.mmap(-1, 4096) as mapped:
                call(mapped)
            self.assertTrue(mapped.closed)

    def test_host_memory_cannot_pass_for_a_gpus(self):
        host = numpy.zeros(8)
        impostor = mock.Mock(spec=[], __cuda_array_interface__=host.__array_interface__)
        with self.assertRaisesRegex(objwire.InvalidArgumentError, "not CUDA device memory"):
            CLIENT.get_into(BUCKET, "data", impostor, offset=0)

    def test_a_standing_registration_holds_its_buffer_until_it_ends(self):
        buffer = bytearray(len(DATA))
        with CLIENT.registered(buffer):
            self.assertRaises(BufferError, buffer.clear)
            self.assertEqual(CLIENT.get_into(BUCKET, "data", memoryview(buffer)[10:20], offset=10).rdma_bytes, 10)
        self.assertEqual(buffer[:30], bytes(10) + DATA[10:20] + bytes(10))
        buffer.clear()


class Operations(unittest.TestCase):
    def test_ranges(self):
        buffer = bytearray(100)
        CLIENT.get_into(BUCKET, "data", buffer, offset=5, length=10)
        self.assertEqual(buffer, DATA[5:15] + bytes(90))
        report = CLIENT.get_into(BUCKET, "data", buffer, offset=len(DATA) - 7)
        self.assertEqual((report.rdma_bytes, report.object_size, buffer[:7]), (7, len(DATA), DATA[-7:]))

    def test_headers_checksums_head_and_delete(self):
        digest = base64.b64encode(hashlib.sha256(b"abc").digest()).decode()
        put = CLIENT.put(BUCKET, "é y", b"abc", headers={"X-Amz-Meta-A": "b"}, checksum="sha256", checksum_value=digest)
        head = CLIENT.head(BUCKET, "é y")
        self.assertEqual((head.object_size, head.etag, head.headers["x-amz-meta-a"]), (3, put.etag, "b"))
        self.assertTrue(CLIENT.get_into(BUCKET, "é y", bytearray(3), verify=True).verified)
        self.assertFalse(CLIENT.get_into(BUCKET, "é y", bytearray(3)).verified)
        with self.assertRaises(objwire.S3Error) as raised:
            CLIENT.put(BUCKET, "é y", b"abd", checksum="sha256", checksum_value=digest)
        self.assertEqual(raised.exception.code, "BadDigest")
        CLIENT.delete(BUCKET, "é y")
        self.assertRaises(objwire.NotFoundError, CLIENT.head, BUCKET, "é y")

    def test_a_listing_goes_through_its_pages(self):
        keys = [f"list/{index:04}" for index in range(1001)] + ["list/sub/one", "list/z"]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda key: CLIENT.put(BUCKET, key, b"12"), keys))
        entries = list(CLIENT.list(BUCKET, "list/", delimiter="/"))
        self.assertEqual([entry.key for entry in entries], [*keys[:1001], "list/sub/", "list/z"])
        self.assertEqual([(entry.is_prefix, entry.size) for entry in entries[-2:]], [(True, 0), (False, 2)])
        self.assertLess(abs(entries[0].modified - datetime.now(UTC)), timedelta(hours=1))

    def test_a_batch_gives_each_read_a_status(self):
        buffer = bytearray(30)
        reads = [Read(offset=100, length=10, at=0), Read(len(DATA), 10, 10), Read(0, 10, 20, object=1)]
        report = CLIENT.read_batch([Object(BUCKET, "data"), Object(BUCKET, "missing")], reads, buffer)
        self.assertEqual(report.statuses, [ReadStatus.OK, ReadStatus.OUT_OF_RANGE, ReadStatus.NO_OBJECT])
        self.assertEqual((buffer[:10], report.rdma_bytes), (DATA[100:110], 10))
        self.assertEqual(report.etags, [CLIENT.head(BUCKET, "data").etag, ""])

    def test_parts_in_parallel(self):
        with objwire.Client(URL, part_size=5 << 20, parallel=3, fallback=False, extensions=False) as client:
            self.assertTrue(client.put(BUCKET, "parts", DATA * 4).etag.endswith('-3"'))
            buffer = bytearray(len(DATA) * 4)
            client.get_into(BUCKET, "parts", buffer)
        self.assertEqual(buffer, DATA * 4)

    def test_fallback_is_reported_or_forbidden(self):
        off, buffer = objwire.RdmaConfig(enabled=False), bytearray(len(DATA))
        report = objwire.Client(URL, rdma=off).get_into(BUCKET, "data", buffer)
        self.assertEqual((report.rdma_bytes, report.http_bytes, buffer), (0, len(DATA), DATA))
        self.assertTrue(report.fallback_reason)
        with self.assertRaises(objwire.DeclinedError):
            objwire.Client(URL, rdma=off, fallback=False).get_into(BUCKET, "data", buffer)

    def test_the_chosen_device_is_used(self):
        client = objwire.Client(URL, rdma=objwire.RdmaConfig(devices=["mlx5_1"], gid_index=3))
        self.assertIn("mlx5_1", client.get_into(BUCKET, "data", bytearray(9), offset=0).rdma_route)

    def test_requests_are_logged(self):
        with self.assertLogs("objwire", "DEBUG") as logs, objwire.Client(URL) as client:
            client.put(BUCKET, "logged", b"1")
        self.assertTrue(any("logged" in line for line in logs.output), logs.output)


class Errors(unittest.TestCase):
    def test_they_are_typed_and_can_be_pickled(self):
        with self.assertRaises(objwire.NotFoundError) as raised:
            CLIENT.get_into(BUCKET, "missing", bytearray(1))
        copy = pickle.loads(pickle.dumps(raised.exception))
        self.assertEqual((type(copy), copy.status, copy.code), (objwire.NotFoundError, 404, "NoSuchKey"))
        self.assertRaises(objwire.BufferTooSmallError, CLIENT.get_into, BUCKET, "data", bytearray(1))
        self.assertRaises(objwire.PreconditionFailedError, CLIENT.head, BUCKET, "data", headers={"if-match": '"x"'})

    def test_values_that_c_would_cut_are_refused(self):
        for options in {"offset": -1}, {"offset": 1 << 64}, {"length": 1 << 64}, {"deadline": float("nan")}:
            self.assertRaises(objwire.InvalidArgumentError, CLIENT.get_into, BUCKET, "data", bytearray(1), **options)
        self.assertRaises(objwire.InvalidArgumentError, CLIENT.delete, BUCKET, "data\0more")
        self.assertRaises(objwire.InvalidArgumentError, CLIENT.put, BUCKET, "k", b"", checksum="crc16")
        self.assertRaises(objwire.InvalidArgumentError, CLIENT.put, BUCKET, "k", b"", headers={"a": "b\r\nc: d"})
        self.assertRaises(objwire.InvalidArgumentError, objwire.Client, URL, parallel=1 << 32)
        read_all(CLIENT)

    def test_a_closed_client_says_so(self):
        with objwire.Client(URL) as client:
            client.close()
        self.assertRaisesRegex(objwire.InvalidArgumentError, "closed", client.head, BUCKET, "data")


class Credentials(unittest.TestCase):
    def test_they_can_be_given_and_replaced(self):
        right = objwire.Credentials("tests", os.environ["AWS_SECRET_ACCESS_KEY"])
        client = objwire.Client(URL, credentials=objwire.Credentials("tests", "wrong"))
        self.assertRaises(objwire.AccessDeniedError, read_all, client)
        client.set_credentials(right)
        read_all(client)
        self.assertNotIn(right.secret_key, repr(right))

    def test_they_come_from_a_profile(self):
        file = Path(self.enterContext(tempfile.TemporaryDirectory()), "credentials")
        secret = os.environ["AWS_SECRET_ACCESS_KEY"]
        file.write_text(f"[mine]\naws_access_key_id = tests\naws_secret_access_key = {secret}\n")
        with mock.patch.dict(os.environ, AWS_SHARED_CREDENTIALS_FILE=str(file), AWS_ENDPOINT_URL=URL):
            del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
            read_all(objwire.Client(profile="mine"))
            self.assertRaises(objwire.Error, objwire.Client)


class Workers(unittest.TestCase):
    def test_a_worker_uses_the_parents_client_and_leaves_it_whole(self):
        for method in "fork", "spawn":
            with self.subTest(method):
                worker = multiprocessing.get_context(method).Process(target=read_all, args=[CLIENT], daemon=True)
                worker.start()
                worker.join(120)
                self.assertEqual(worker.exitcode, 0)
                read_all(CLIENT)


if __name__ == "__main__":
    unittest.main()
