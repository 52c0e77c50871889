"""Loads a safetensors file from S3 straight into tensors, on the CPU or a GPU.

Every byte comes from one version of the object. If it is replaced meanwhile, PreconditionFailedError is raised.
"""

import contextlib
import importlib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _safetensors_header as _header
from ._client import Client
from ._errors import InvalidArgumentError, ProtocolError, S3Error
from ._memory import locate
from ._safetensors_header import FormatError, Header, TensorInfo
from ._values import Object, Report

if TYPE_CHECKING:
    import torch

__all__ = ["FormatError", "Header", "TensorInfo", "load", "load_into", "read_header"]

_FIRST_READ = 128 << 10  # Most headers fit in this.
_IN_FLIGHT = 8
_MOST_IN_FLIGHT = 64


def read_header(client: Client, bucket: str, key: str, *, version_id: str | None = None) -> Header:
    """Says which tensors the file has."""
    return _open(client, Object(bucket, key, version_id))[0]


def load(
    client: Client,
    bucket: str,
    key: str,
    *,
    device: "str | int | torch.device" = "cpu",
    names: Iterable[str] | None = None,
    version_id: str | None = None,
    in_flight: int = _IN_FLIGHT,
) -> "dict[str, torch.Tensor]":
    """Returns the file's tensors, or those with these names, each with a storage of its own. It needs PyTorch."""
    pytorch = importlib.import_module("torch")
    header, version = _open(client, Object(bucket, key, version_id))
    tensors = {}
    for name in header.tensors if names is None else names:
        info = _find(header, name)
        if not hasattr(pytorch, info.dtype):
            raise InvalidArgumentError(f"the tensor {name!r:.200} is of the type {info.dtype}, which PyTorch lacks")
        tensors[name] = pytorch.empty(info.shape, dtype=getattr(pytorch, info.dtype), device=device)
    _fill(client, header, version, tensors, in_flight)
    return tensors


def load_into(
    client: Client,
    bucket: str,
    key: str,
    tensors: Mapping[str, object],
    *,
    version_id: str | None = None,
    in_flight: int = _IN_FLIGHT,
) -> None:
    """Fills tensors, arrays or buffers that exist, such as a model's state_dict(), by their names.

    Each needs the size that the file gives it and, if it has a `dtype`, the type and the shape too. All are checked
    before any is changed.
    """
    _fill(client, *_open(client, Object(bucket, key, version_id)), tensors, in_flight)


def _open(client: Client, named: Object) -> tuple[Header, Object]:
    """Returns the header, and a name for the version that it is of."""
    head = bytearray(_FIRST_READ)
    try:
        first = client.get_into(named.bucket, named.key, head, offset=0, version_id=named.version_id)
    except S3Error as error:
        if error.status == 416:
            raise FormatError("the object is empty, so it is not a safetensors file") from None
        raise
    if not first.etag:
        raise ProtocolError("the server gave no ETag, so the object cannot be read in ranges")
    version = Object(named.bucket, named.key, named.version_id, first.etag)
    end = _header.data_start(bytes(head[: _header.PREFIX]), first.object_size)
    rest = bytearray(max(0, end - len(head)))
    if rest:
        reports = client._get_ranges(version, [(len(head), locate(rest, writable=True))], 1)
        _check(reports[0], version, len(rest))
    return _header.parse(bytes((head + rest)[_header.PREFIX : end]), first.object_size), version


def _find(header: Header, name: str) -> TensorInfo:
    if name not in header.tensors:
        raise InvalidArgumentError(f"the file has no tensor {name!r}")
    return header.tensors[name]


def _fill(client: Client, header: Header, version: Object, tensors: Mapping[str, Any], in_flight: int) -> None:
    if not 1 <= in_flight <= _MOST_IN_FLIGHT:
        raise InvalidArgumentError(f"in_flight must be from 1 to {_MOST_IN_FLIGHT}, not {in_flight}")
    with contextlib.ExitStack() as held:
        ranges = []
        for name, tensor in tensors.items():
            info, memory = _find(header, name), held.enter_context(locate(tensor, writable=True))
            _check_destination(name, info, tensor, memory.buffer.size)
            if info.size > 0:
                ranges.append((info.offset, memory))
        ranges.sort(key=lambda pair: pair[0])
        for (_, memory), report in zip(ranges, client._get_ranges(version, ranges, in_flight), strict=True):
            _check(report, version, memory.buffer.size)


def _check_destination(name: str, info: TensorInfo, tensor: Any, size: int) -> None:
    dtype, shape = info.dtype, info.shape
    if hasattr(tensor, "dtype"):
        dtype, shape = str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape)
    if (dtype, shape, size) != (info.dtype, info.shape, info.size):
        raise InvalidArgumentError(
            f"the tensor {name!r} is {info.dtype} of the shape {info.shape} in {info.size} bytes, but its "
            f"destination is {dtype} of the shape {shape} in {size} bytes"
        )


def _check(report: Report, version: Object, size: int) -> None:
    """A server may ignore If-Match."""
    if report.etag != version.if_match or report.rdma_bytes + report.http_bytes != size:
        raise ProtocolError("the object changed while it was being read")
