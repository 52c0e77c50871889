"""The package with PyTorch and a real GPU. tools/test-gpu runs it under each of PyTorch's allocators.

The safetensors package writes the files, and CuPy stands for other arrays where it is installed.
"""

import importlib.util
import os
import unittest

import objwire
import safetensors.torch
import torch
from support import BUCKET, serving

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
DTYPES += ["float8_e4m3fn", "float8_e5m2"]
SLOW_KERNEL = 500_000_000  # In the GPU's cycles.


def setUpModule():
    global URL, CLIENT
    URL, _ = unittest.enterModuleContext(serving(folder="/dev/shm"))
    CLIENT = unittest.enterModuleContext(objwire.Client(URL, fallback=False))
    torch.manual_seed(1)


def noise(shape, dtype, device="cuda"):
    made = torch.empty(shape, dtype=dtype, device=device)
    raw(made).random_(2 if dtype == torch.bool else 256)
    return made


def raw(tensor):
    return tensor.reshape(-1).view(torch.uint8)


class Tensors(unittest.TestCase):
    def assert_same(self, found, expected):
        self.assertEqual((found.dtype, found.shape), (expected.dtype, expected.shape))
        self.assertTrue(torch.equal(raw(found), raw(expected).to(found.device)))

    def test_the_allocator_is_the_one_that_was_asked_for(self):
        held = noise(1 << 24, torch.uint8)
        expandable = "expandable_segments:True" in os.environ.get("PYTORCH_CUDA_ALLOC_CONF", "")
        self.assertEqual({segment["is_expandable"] for segment in torch.cuda.memory_snapshot()}, {expandable})
        del held

    def test_a_model_of_4_gib_loads(self):
        model = {f"weight.{index}": noise((2560 + index, 4096), torch.bfloat16) for index in range(200)}
        model |= {name: noise((33, 7), getattr(torch, name)) for name in DTYPES}
        model |= {"scalar": noise((), torch.float32), "empty": torch.empty(0, 3, device="cuda")}
        self.assertGreaterEqual(CLIENT.put(BUCKET, "model", safetensors.torch.save(model)).rdma_bytes, 4 << 30)
        self.addCleanup(CLIENT.delete, BUCKET, "model")
        for device, names in ("cuda", None), ("cpu", [*DTYPES, "scalar", "empty", "weight.7"]):
            loaded = objwire.safetensors.load(CLIENT, BUCKET, "model", device=device, names=names)
            self.assertCountEqual(loaded, names or model)
            for name, tensor in loaded.items():
                self.assertEqual(tensor.device.type, device)
                self.assert_same(tensor, model[name])

    def test_a_module_loads_in_place(self):
        saved, fresh = (torch.nn.Linear(300, 200, device="cuda", dtype=torch.bfloat16) for _ in range(2))
        CLIENT.put(BUCKET, "linear", safetensors.torch.save(saved.state_dict()))
        objwire.safetensors.load_into(CLIENT, BUCKET, "linear", fresh.state_dict())
        self.assert_same(fresh.weight.data, saved.weight.data)
        self.assert_same(fresh.bias.data, saved.bias.data)

    def test_every_type_goes_both_ways(self):
        for name in [*DTYPES, "complex64", "uint32"]:
            for source, target in ("cuda", "cpu"), ("cpu", "cuda"):
                with self.subTest(f"{name} from {source}"):
                    tensor = noise((9, 1001), getattr(torch, name), source)[1:]
                    back = torch.empty_like(tensor, device=target)
                    self.assertEqual(CLIENT.put(BUCKET, "tensor", tensor).rdma_bytes, tensor.nbytes)
                    self.assertEqual(CLIENT.get_into(BUCKET, "tensor", back).rdma_bytes, tensor.nbytes)
                    self.assert_same(back, tensor)

    def test_a_large_tensor_is_stored_by_rdma_or_over_http(self):
        tensor = noise(150 << 20, torch.bfloat16)
        over_http = self.enterContext(objwire.Client(URL, rdma=objwire.RdmaConfig(enabled=False)))
        for client, rdma_bytes in (CLIENT, tensor.nbytes), (over_http, 0):
            back = torch.zeros_like(tensor)
            self.assertEqual(client.put(BUCKET, "large", tensor).rdma_bytes, rdma_bytes)
            self.assertTrue(client.get_into(BUCKET, "large", back, verify=True).verified)
            self.assert_same(back, tensor)

    def test_pending_work_is_waited_for(self):
        tensor, back = torch.zeros(1 << 20, dtype=torch.uint8, device="cuda"), bytearray(1 << 20)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(SLOW_KERNEL)
            tensor.fill_(7)
            CLIENT.put(BUCKET, "pending", tensor)
            torch.cuda._sleep(SLOW_KERNEL)
            tensor.fill_(9)
            CLIENT.get_into(BUCKET, "pending", tensor)
        torch.cuda.synchronize()
        CLIENT.get_into(BUCKET, "pending", back)
        self.assertEqual((set(back), tensor.unique().tolist()), ({7}, [7]))

    def test_unsuitable_tensors_are_refused(self):
        dense, shrunk = noise((8, 8), torch.complex64), noise(8, torch.uint8)
        shrunk.untyped_storage().resize_(0)
        for tensor in dense.T, dense.conj(), dense.to_sparse(), dense.to("meta"), shrunk:
            self.assertRaises(objwire.InvalidArgumentError, CLIENT.put, BUCKET, "refused", tensor)

    def test_a_data_loaders_workers_use_the_client(self):
        class Rows(torch.utils.data.Dataset):
            def __getitem__(self, index):
                row = torch.empty(64, dtype=torch.int32)
                CLIENT.get_into(BUCKET, "rows", row, offset=index * row.nbytes)
                return row

        rows = noise((16, 64), torch.int32)
        CLIENT.put(BUCKET, "rows", rows)
        loader = torch.utils.data.DataLoader(Rows(), batch_size=4, sampler=range(16), num_workers=2, timeout=60)
        self.assert_same(torch.cat(list(loader)), rows)

    @unittest.skipUnless(importlib.util.find_spec("cupy"), "CuPy is not installed")
    def test_the_cuda_array_interface(self):
        import cupy

        for stream in cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True):
            with stream:
                values, back = cupy.zeros((100, 100), cupy.int32), cupy.zeros((100, 100), cupy.int32)
                values.fill(1)
                with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr) if stream.ptr else None):
                    torch.cuda._sleep(SLOW_KERNEL)
                values.fill(5)
                self.assertEqual(CLIENT.put(BUCKET, "cupy", values).rdma_bytes, values.nbytes)
                CLIENT.get_into(BUCKET, "cupy", back)
                self.assertEqual(set(back.get().flat), {5})
                self.assertRaisesRegex(objwire.InvalidArgumentError, "contiguous", CLIENT.put, BUCKET, "k", values.T)


if __name__ == "__main__":
    unittest.main()
