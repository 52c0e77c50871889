"""objwire.safetensors, with NumPy's arrays. gpu_test.py has the tests that need PyTorch."""

import unittest

import numpy
import objwire
from objwire.safetensors import FormatError, load_into, read_header
from support import BUCKET, safetensors_file, serving


def setUpModule():
    global CLIENT
    url, _ = unittest.enterModuleContext(serving())
    CLIENT = unittest.enterModuleContext(objwire.Client(url, fallback=False))


def store(arrays, metadata=None):
    header, data = {"__metadata__": metadata}, b""
    for name, values in arrays.items():
        offsets = [len(data), len(data) + values.nbytes]
        dtype = f"{values.dtype.kind.upper()}{values.itemsize * 8}"
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    CLIENT.put(BUCKET, "model", safetensors_file(dict(reversed(header.items())), data))


def tensor(shape=(4,), offsets=(0, 4), dtype="U8"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


class Loading(unittest.TestCase):
    def test_every_tensor_arrives(self):
        random = numpy.random.default_rng(1)
        arrays = {f"layer.{index}": random.random((index, 301), numpy.float32) for index in range(40)}
        arrays |= {"odd": numpy.arange(3, dtype=numpy.uint8), "scalar": numpy.array(7, numpy.int64)}
        for metadata in {"format": "pt"}, {"long": "x" * 300_000}:
            store(arrays, metadata)
            header = read_header(CLIENT, BUCKET, "model")
            self.assertEqual((header.metadata, list(header.tensors)), (metadata, list(arrays)))
            loaded = {name: numpy.zeros(info.shape, info.dtype) for name, info in header.tensors.items()}
            load_into(CLIENT, BUCKET, "model", loaded)
            numpy.testing.assert_equal(loaded, arrays)

    def test_a_wrong_destination_changes_none(self):
        store({"first": numpy.ones(4, numpy.int32), "second": numpy.ones(4, numpy.int32)})
        first = bytearray(16)
        for wrong in (
            numpy.zeros(4, numpy.float32),
            numpy.zeros((2, 2), numpy.int32),
            numpy.zeros(4, ">i4"),
            bytearray(),
        ):
            with self.assertRaisesRegex(objwire.InvalidArgumentError, "'second' is int32"):
                load_into(CLIENT, BUCKET, "model", {"first": first, "second": wrong})
        with self.assertRaisesRegex(objwire.InvalidArgumentError, "no tensor 'third'"):
            load_into(CLIENT, BUCKET, "model", {"first": first, "third": first})
        self.assertEqual(first, bytes(16))

    def test_an_object_that_is_replaced_meanwhile_is_not_mixed_in(self):
        class Replacing(dict):
            def items(self):  # It is asked for after the header has been read.
                store({"a": numpy.full(4, 2, numpy.uint8)})
                return super().items()

        store({"a": numpy.full(4, 1, numpy.uint8)})
        with self.assertRaises(objwire.PreconditionFailedError):
            load_into(CLIENT, BUCKET, "model", Replacing(a=bytearray(4)))

    def test_hostile_headers_are_refused(self):
        for content, words in [
            (b"", "empty"),
            (b"\0\0\0", "cannot hold"),
            (b"\xff" * 16, "cannot hold"),
            ((9).to_bytes(8, "little") + b"{}", "cannot hold"),
            (safetensors_file(b"\xff"), "not valid JSON"),
            (safetensors_file(b"[" * 200_000), "not valid JSON"),
            (safetensors_file(b'{"a": 1, "a": 2}'), "repeated"),
            (safetensors_file([]), "not a JSON object"),
            (safetensors_file({"__metadata__": {"a": 1}}), "metadata"),
            (safetensors_file({"a": []}), "not described"),
            (safetensors_file({"a": tensor(dtype=["U8"])}, b"1234"), "the type"),
            (safetensors_file({"a": tensor(shape=[-2, -2])}, b"1234"), "needs a shape"),
            (safetensors_file({"a": tensor(shape=[4.0])}, b"1234"), "needs a shape"),
            (safetensors_file({"a": tensor(shape=[1] * 65 + [4])}, b"1234"), "needs a shape"),
            (safetensors_file({"a": tensor([0, 1 << 62, 1 << 62], [0, 0])}), "too large"),
            (safetensors_file({"a": tensor(offsets=[-4, 0])}, b"1234"), "offsets"),
            (safetensors_file({"a": tensor(offsets=[4, 0])}, b"1234"), "by its offsets"),
            (safetensors_file({"a": tensor([1 << 40], [0, 1 << 40])}, b"1234"), "the object has"),
            (safetensors_file({"a": tensor(), "b": tensor()}, b"1234"), "overlaps"),
            (safetensors_file({"a": tensor(offsets=[1, 5])}, b"12345"), "gap"),
            (safetensors_file({"a": tensor()}, b"12345"), "the object has"),
        ]:
            with self.subTest(content[:80]), self.assertRaisesRegex(FormatError, words):
                CLIENT.put(BUCKET, "hostile", content)
                read_header(CLIENT, BUCKET, "hostile")


if __name__ == "__main__":
    unittest.main()
