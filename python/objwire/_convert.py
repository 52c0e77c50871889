"""Turns Python's values into C's and back. ctypes alone would wrap a large number, and cut a string at a zero byte."""

import ctypes
import math
import operator
from collections.abc import Iterable
from typing import Any

from . import _errors, _native
from ._errors import InvalidArgumentError
from ._values import Checksum, Credentials, RdmaConfig

# By objwire_error_kind, and by that with objwire_error_cause.
_KINDS: dict[int, type[_errors.Error]] = {
    1: InvalidArgumentError,
    2: _errors.S3Error,
    3: _errors.DeclinedError,
    4: _errors.CancelledError,
    5: _errors.TimedOutError,
    6: _errors.NetworkError,
    7: _errors.RdmaError,
    8: _errors.ProtocolError,
    9: _errors.BusyError,
}
_CAUSES: dict[tuple[int, int], type[_errors.Error]] = {
    (1, 13): _errors.BufferTooSmallError,
    (2, 1): _errors.NotFoundError,
    (2, 2): _errors.NotFoundError,
    (2, 3): _errors.NotFoundError,
    (2, 4): _errors.AccessDeniedError,
    (2, 6): _errors.PreconditionFailedError,
    (8, 12): _errors.ChecksumError,
}


def check(failure: Any) -> None:
    """Raises the objwire_error that a function has returned, if it has."""
    if not failure:
        return
    try:
        found = failure.contents
        kind = _CAUSES.get((found.kind, found.cause)) or _KINDS.get(found.kind, _errors.Error)
        message, status, code = found.message.decode(errors="replace"), found.status, decode(found.code)
    finally:
        _native.library.objwire_error_free(failure)
    raise _exception(kind, message, status, code)


# A local variable for the exception would make a cycle, which would keep the caller's tensors alive.
def _exception(kind: type[_errors.Error], message: str, status: int, code: str) -> _errors.Error:
    error = kind(message)
    error.status, error.code = status, code
    return error


def decode(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def text(value: str | None, name: str) -> bytes | None:
    if value is None:
        return None
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    if "\0" in value:
        raise InvalidArgumentError(f"{name} must not contain a zero byte")
    return value.encode(errors="surrogateescape")


def number(value: int, name: str, bits: int = 64, least: int = 0) -> int:
    value = operator.index(value)
    if not least <= value < 1 << bits:
        raise InvalidArgumentError(f"{name} must be from {least} to {(1 << bits) - 1}, not {value}")
    return value


def setting(value: int | None, name: str, bits: int) -> int:
    """C takes 0 for the default."""
    return 0 if value is None else number(value, name, bits, least=1)


def milliseconds(seconds: float | None, name: str) -> int:
    if seconds is None:
        return 0
    if not 0 < seconds <= 4_000_000:
        raise InvalidArgumentError(f"{name} must be above 0 and at most 4,000,000 seconds, not {seconds}")
    return math.ceil(seconds * 1000)


def checksum(kind: Checksum | None) -> int:
    if kind not in _native.CHECKSUMS:
        raise InvalidArgumentError(f"checksum must be one of {_native.CHECKSUMS}, not {kind!r}")
    return _native.CHECKSUMS.index(kind)


def byte_range(offset: int | None, length: int | None, default_length: int) -> Any:
    """A pointer to a range, or None for the whole object."""
    if offset is None and length is None:
        return None
    length = default_length if length is None else length
    return ctypes.pointer(_native.Range(number(offset or 0, "offset"), number(length, "length")))


def headers(pairs: Iterable[tuple[str, str]]) -> _native.Headers:
    items = [_native.Header(text(name, "a header's name"), text(value, "a header's value")) for name, value in pairs]
    return _native.Headers((_native.Header * len(items))(*items), len(items))


def read_headers(given: _native.Headers) -> dict[str, str]:
    """The values of a repeated header are joined by commas."""
    found: dict[str, str] = {}
    for header in given.items[: given.count]:
        name, value = decode(header.name), decode(header.value)
        found[name] = f"{found[name]}, {value}" if name in found else value
    return found


def credentials(keys: Credentials) -> Any:
    access_key, secret_key = text(keys.access_key, "access_key"), text(keys.secret_key, "secret_key")
    return ctypes.pointer(_native.Credentials(access_key, secret_key, text(keys.session_token, "session_token")))


def rdma(config: RdmaConfig | None) -> Any:
    if config is None:
        return None
    if isinstance(config.devices, str):
        raise TypeError("devices must be a sequence of names, not one str")
    names = [text(name, "a device's name") for name in config.devices]
    own = _native.RdmaConfig(
        devices=(ctypes.c_char_p * len(names))(*names),
        device_count=len(names),
        dc_key=ctypes.pointer(ctypes.c_uint64(number(config.dc_key, "dc_key"))),
        pkey_index=number(config.pkey_index, "pkey_index", 16),
        port=number(config.port, "port", 8, least=1),
        traffic_class=number(config.traffic_class, "traffic_class", 8),
        service_level=number(config.service_level, "service_level", 4),
        disabled=not config.enabled,
        no_dc=not config.dc,
    )
    if config.gid_index is not None:
        own.gid_index = ctypes.pointer(ctypes.c_uint8(number(config.gid_index, "gid_index", 8)))
    return ctypes.pointer(own)
