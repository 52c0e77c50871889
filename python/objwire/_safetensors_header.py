"""Parses the header of a safetensors file, and trusts none of its numbers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._errors import ProtocolError

PREFIX = 8
"""The file starts with the header's length, in this many bytes."""
_LONGEST = 100_000_000  # The format's own limit.
_MOST_DIMENSIONS = 64

# The format's name for each type, with the name that PyTorch and NumPy use, and its size.
DTYPES = {
    "BOOL": ("bool", 1),
    "U8": ("uint8", 1),
    "I8": ("int8", 1),
    "F8_E4M3": ("float8_e4m3fn", 1),
    "F8_E5M2": ("float8_e5m2", 1),
    "F8_E8M0": ("float8_e8m0fnu", 1),
    "U16": ("uint16", 2),
    "I16": ("int16", 2),
    "F16": ("float16", 2),
    "BF16": ("bfloat16", 2),
    "U32": ("uint32", 4),
    "I32": ("int32", 4),
    "F32": ("float32", 4),
    "U64": ("uint64", 8),
    "I64": ("int64", 8),
    "F64": ("float64", 8),
    "C64": ("complex64", 8),
}


class FormatError(ProtocolError):
    """The object is not a safetensors file that this release can read."""


@dataclass(frozen=True, kw_only=True)
class TensorInfo:
    dtype: str
    """As PyTorch and NumPy name it, such as "bfloat16"."""
    shape: tuple[int, ...]
    offset: int
    """Of its bytes, in the object."""
    size: int


@dataclass(frozen=True, kw_only=True)
class Header:
    tensors: Mapping[str, TensorInfo]
    """In the order of their bytes."""
    metadata: Mapping[str, str]


def data_start(prefix: bytes, object_size: int) -> int:
    """Where the header ends, given the object's first bytes."""
    length = int.from_bytes(prefix[:PREFIX], "little")
    if length > _LONGEST or PREFIX + length > object_size:
        raise FormatError(f"the object has {object_size} bytes, and cannot hold a safetensors header of {length}")
    return PREFIX + length


def parse(raw: bytes, object_size: int) -> Header:
    """`raw` is the header without its prefix. The tensors have to fill the rest of the object exactly."""
    try:
        entries = json.loads(raw.decode(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"the safetensors header is not valid JSON: {error}") from None
    if not isinstance(entries, dict):
        raise FormatError("the safetensors header is not a JSON object")
    metadata = entries.pop("__metadata__", None)
    metadata = {} if metadata is None else metadata
    if not isinstance(metadata, dict) or not all(isinstance(value, str) for value in metadata.values()):
        raise FormatError("the safetensors header's metadata is not a map of strings")

    end = PREFIX + len(raw)
    tensors = [(name, _tensor(name, entry, end)) for name, entry in entries.items()]
    tensors.sort(key=lambda pair: (pair[1].offset, pair[1].size))
    for name, tensor in tensors:
        if tensor.offset != end:
            raise FormatError(f"the tensor {name!r:.200} overlaps another, or leaves a gap before it")
        end += tensor.size
    if end != object_size:
        raise FormatError(f"the tensors end at byte {end}, but the object has {object_size} bytes")
    return Header(tensors=dict(tensors), metadata=metadata)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) != len(pairs):
        raise ValueError("a name is repeated")
    return entries


def _are_sizes(values: Any) -> bool:
    return isinstance(values, list) and all(type(value) is int and 0 <= value < 1 << 63 for value in values)


def _tensor(name: str, entry: Any, start: int) -> TensorInfo:
    subject = f"the tensor {name!r:.200}"
    if not isinstance(entry, dict):
        raise FormatError(f"{subject} is not described by a JSON object")
    dtype, shape, offsets = entry.get("dtype"), entry.get("shape", ""), entry.get("data_offsets", "")
    if not isinstance(dtype, str) or dtype not in DTYPES:
        raise FormatError(f"{subject} has the type {dtype!r:.40}, which is not one of {', '.join(DTYPES)}")
    if not _are_sizes(shape) or len(shape) > _MOST_DIMENSIONS:
        raise FormatError(f"{subject} needs a shape of at most {_MOST_DIMENSIONS} whole numbers")
    if not _are_sizes(offsets) or len(offsets) != 2:
        raise FormatError(f"{subject} needs two whole numbers as its offsets")
    own_name, size = DTYPES[dtype]
    for extent in shape:
        size *= extent or 1  # An empty tensor's strides have to fit in 63 bits too.
    if size >= 1 << 63:
        raise FormatError(f"{subject} has a shape that is too large")
    size = 0 if 0 in shape else size
    if offsets[1] - offsets[0] != size:
        raise FormatError(f"{subject} has {size} bytes by its shape, but {offsets[1] - offsets[0]} by its offsets")
    return TensorInfo(dtype=own_name, shape=tuple(shape), offset=start + offsets[0], size=size)
