"""Finds the memory of a buffer, an array or a tensor, without copying it and without importing NumPy or PyTorch."""

import ctypes
import math
import re
import sys
from typing import Any, NamedTuple, Self

from . import _native
from ._errors import Error, InvalidArgumentError

_CU_POINTER_ATTRIBUTE_CONTEXT = 1
_PYBUF_FULL_RO = 0x11C
_NOT_CONTIGUOUS = "the memory is not contiguous in C's order; use a contiguous array or tensor"
_READ_ONLY = "the destination is read-only; use a writable buffer, such as a bytearray"
_OBJECTS = "the array holds Python objects, whose bytes mean nothing outside this process"


class Memory(NamedTuple):
    buffer: _native.Buffer
    keeper: object
    """The memory stays in its place while this lives."""

    def release(self) -> None:
        """A traceback can keep this alive for long, and meanwhile its owner could not close or resize the buffer."""
        if isinstance(self.keeper, memoryview):
            self.keeper.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


class _PyBuffer(ctypes.Structure):
    """Py_buffer, which is in the stable ABI from Python 3.11."""

    _fields_ = [("address", ctypes.c_void_p), ("rest", ctypes.c_void_p * 10)]


_get_buffer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(_PyBuffer), ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release_buffer = ctypes.PYFUNCTYPE(None, ctypes.POINTER(_PyBuffer))(("PyBuffer_Release", ctypes.pythonapi))


def locate(value: Any, *, writable: bool) -> Memory:
    """For device memory, this also waits for the work that is pending on its stream."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        return _of_tensor(torch, value)
    if interface := getattr(value, "__cuda_array_interface__", None):
        memory = _of_interface(interface, _native.CUDA, value, writable)
        if interface.get("stream") is not None and memory.buffer.size > 0:
            _await_stream(interface["stream"], memory.buffer.data)
        return memory
    try:
        view = memoryview(value)
    except (TypeError, ValueError):
        # NumPy exports no buffer for some types, such as datetime64.
        if interface := getattr(value, "__array_interface__", None):
            return _of_interface(interface, _native.HOST, (value, interface), writable)
        raise TypeError(f"expected a buffer, an array or a tensor, not {type(value).__name__}") from None
    try:
        return _of_view(view, writable)
    except InvalidArgumentError:
        view.release()
        raise


def _of_view(view: memoryview, writable: bool) -> Memory:
    if not view.c_contiguous:
        raise InvalidArgumentError(_NOT_CONTIGUOUS)
    if writable and view.readonly:
        raise InvalidArgumentError(_READ_ONLY)
    if "O" in re.sub(":[^:]*:", "", view.format):  # Names of fields stand between colons.
        raise InvalidArgumentError(_OBJECTS)
    exported = _PyBuffer()
    _get_buffer(view, exported, _PYBUF_FULL_RO)
    address = exported.address
    _release_buffer(exported)
    return Memory(_native.Buffer(address, view.nbytes, _native.HOST), view)


def _of_tensor(torch: Any, tensor: Any) -> Memory:
    if tensor.device.type not in ("cpu", "cuda"):
        raise InvalidArgumentError(f"the tensor must be on the CPU or on a CUDA device, not on {tensor.device}")
    if tensor.layout != torch.strided or tensor.is_nested or not tensor.is_contiguous():
        raise InvalidArgumentError(_NOT_CONTIGUOUS)
    if tensor.is_conj() or tensor.is_neg():
        raise InvalidArgumentError("the tensor's memory does not hold its values; call resolve_conj() or resolve_neg()")
    storage, size = tensor.untyped_storage(), tensor.numel() * tensor.element_size()
    if size > 0 and tensor.storage_offset() * tensor.element_size() + size > storage.nbytes():
        raise InvalidArgumentError("the tensor's storage is smaller than the tensor")
    if tensor.is_cuda:
        torch.cuda.current_stream(tensor.device).synchronize()
    return Memory(_native.Buffer(tensor.data_ptr(), size, _native.CUDA if tensor.is_cuda else _native.HOST), storage)


def _of_interface(interface: dict[str, Any], kind: int, keeper: object, writable: bool) -> Memory:
    if "'|O" in repr([interface["typestr"], interface.get("descr")]):
        raise InvalidArgumentError(_OBJECTS)
    item = re.fullmatch(r"[<>|=]([biufcmMSUV])(\d+)(\[\w+\])?", interface["typestr"])
    if not item or not isinstance(interface.get("data"), tuple) or interface.get("mask") is not None:
        raise InvalidArgumentError("the array must have a pointer to its data, items of a fixed size, and no mask")
    address, read_only = interface["data"]
    if writable and read_only:
        raise InvalidArgumentError(_READ_ONLY)
    shape, step = interface["shape"], int(item[2]) * (4 if item[1] == "U" else 1)
    size = math.prod(shape) * step
    if size > 0 and interface.get("strides") is not None:
        for extent, stride in zip(reversed(shape), reversed(interface["strides"]), strict=True):
            if extent > 1 and stride != step:
                raise InvalidArgumentError(_NOT_CONTIGUOUS)
            step *= extent
    return Memory(_native.Buffer(address, size, kind), keeper)


def _await_stream(stream: int, address: int) -> None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise InvalidArgumentError(f"the array is in device memory, but there is no CUDA driver: {error}") from None
    # The numbers of the default streams mean those of the current context, and this thread may have none.
    context = ctypes.c_void_p()
    driver.cuPointerGetAttribute(ctypes.byref(context), _CU_POINTER_ATTRIBUTE_CONTEXT, ctypes.c_uint64(address))
    entered = bool(context) and driver.cuCtxPushCurrent_v2(context) == 0
    try:
        status = driver.cuStreamSynchronize(ctypes.c_void_p(stream))
    finally:
        if entered:
            driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    if status != 0:
        raise Error(f"cannot wait for the array's stream (CUDA error {status})")
