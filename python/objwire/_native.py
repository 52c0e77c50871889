"""objwire.h, as ctypes declares it. ctypes releases the GIL during each of these functions."""

import ctypes
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

NO_FALLBACK, ASSUME_SUPPORT, VIRTUAL_HOST, CORE_ONLY = 1, 2, 4, 8
HOST, CUDA = 0, 1
ADDRESS_SIZE, BASE64_SIZE = 46, 128
CHECKSUMS = ("crc32c", "crc32", "crc64nvme", "sha1", "sha256", "md5", None)

Log = CFUNCTYPE(None, c_void_p, c_char_p)
Reader = CFUNCTYPE(c_int, c_void_p, c_uint64, c_void_p, c_size_t)
Writer = CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t)


def _fields(**types: Any) -> list[tuple[str, Any]]:
    return list(types.items())


class Growable(Structure):
    """A structure that starts with its own size."""

    _fields_ = _fields(struct_size=c_size_t)

    def __init__(self, **values: Any) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **values)


class Error(Structure):
    _fields_ = _fields(kind=c_int, cause=c_int, status=c_int, code=c_char_p, message=c_char_p)


class Buffer(Structure):
    _fields_ = _fields(data=c_void_p, size=c_uint64, memory=c_int)


class Header(Structure):
    _fields_ = _fields(name=c_char_p, value=c_char_p)


class Headers(Structure):
    _fields_ = _fields(items=POINTER(Header), count=c_size_t)


class Range(Structure):
    _fields_ = _fields(offset=c_uint64, length=c_uint64)


class Credentials(Structure):
    _fields_ = _fields(access_key=c_char_p, secret_key=c_char_p, session_token=c_char_p)


class Object(Structure):
    _fields_ = _fields(bucket=c_char_p, key=c_char_p, version_id=c_char_p, if_match=c_char_p)


class Read(Structure):
    _fields_ = _fields(offset=c_uint64, at=c_uint64, length=c_uint32, object=c_uint32)


class Entry(Structure):
    _fields_ = _fields(key=c_void_p, key_size=c_size_t, etag=c_char_p, size=c_uint64, modified=c_int64, status=c_int)


class RdmaConfig(Growable):
    _fields_ = _fields(
        devices=POINTER(c_char_p),
        device_count=c_size_t,
        dc_key=POINTER(c_uint64),
        gid_index=POINTER(c_uint8),
        pkey_index=c_uint16,
        port=c_uint8,
        traffic_class=c_uint8,
        service_level=c_uint8,
        disabled=c_uint8,
        no_dc=c_uint8,
        reserved=c_uint8,
    )


class ClientConfig(Growable):
    _fields_ = _fields(
        endpoint=c_char_p,
        region=c_char_p,
        profile=c_char_p,
        credentials=POINTER(Credentials),
        ca_file=c_char_p,
        rdma=POINTER(RdmaConfig),
        log=Log,
        user=c_void_p,
        part_size=c_uint64,
        timeout_ms=c_uint32,
        max_attempts=c_uint32,
        parallel=c_uint32,
        max_calls=c_uint32,
        flags=c_uint32,
        reserved=c_uint32,
    )


class CallOptions(Growable):
    _fields_ = _fields(deadline_ms=c_uint64, progress=c_void_p, user=c_void_p)


class GetRequest(Growable):
    _fields_ = _fields(
        bucket=c_char_p,
        key=c_char_p,
        version_id=c_char_p,
        headers=Headers,
        range=POINTER(Range),
        to=Buffer,
        write=Writer,
        user=c_void_p,
        part_number=c_uint32,
        verify=c_uint32,
    )


class PutRequest(Growable):
    _fields_ = _fields(
        bucket=c_char_p,
        key=c_char_p,
        headers=Headers,
        from_=Buffer,
        read=Reader,
        user=c_void_p,
        checksum_value=c_char_p,
        checksum=c_int,
        reserved=c_uint32,
    )


class ListRequest(Growable):
    _fields_ = _fields(bucket=c_char_p, prefix=c_char_p, delimiter=c_char_p, continuation=c_char_p, limit=c_uint64)


class BatchRequest(Growable):
    _fields_ = _fields(
        objects=POINTER(Object), object_count=c_size_t, reads=POINTER(Read), read_count=c_size_t, to=Buffer
    )


class Report(Structure):
    _fields_ = _fields(
        rdma_bytes=c_uint64,
        http_bytes=c_uint64,
        object_size=c_uint64,
        etag=c_char_p,
        headers=Headers,
        rdma_route=c_char_p,
        fallback_reason=c_char_p,
        entries=POINTER(Entry),
        entry_count=c_size_t,
        common_prefixes=POINTER(c_char_p),
        common_prefix_count=c_size_t,
        continuation=c_char_p,
        statuses=POINTER(c_uint8),
        status_count=c_size_t,
        verified=c_int,
    )


class TransferClientConfig(Growable):
    _fields_ = _fields(rdma=POINTER(RdmaConfig), flags=c_uint64)


class TransferServerConfig(Growable):
    _fields_ = _fields(rdma=POINTER(RdmaConfig), staging_memory=c_uint64)


class Conclusion(Structure):
    _fields_ = _fields(outcome=c_int, bytes=c_uint64, object_size=c_uint64, reason=c_char_p)


class Answer(Structure):
    _fields_ = _fields(kind=c_int, status=c_int, headers=Headers, body=c_char_p, reason=c_char_p)


def _load() -> ctypes.CDLL:
    for name in "libibverbs.so.1", "libmlx5.so.1":
        try:
            ctypes.CDLL(name)
        except OSError as error:
            raise ImportError(
                f"objwire needs the system's {name}, even for HTTP alone. Install libibverbs1 and ibverbs-providers on "
                f"Debian or Ubuntu, or libibverbs on Red Hat. The loader said: {error}"
            ) from None
    # A checkout's package has no library of its own, and takes the one that the loader finds.
    own = Path(__file__).with_name("libobjwire.so.1")
    try:
        return ctypes.CDLL(str(own) if own.exists() else own.name)
    except OSError as error:
        raise ImportError(f"objwire cannot load its library: {error}") from None


library = _load()


def _declare(name: str, result: Any, *arguments: Any) -> None:
    function = getattr(library, f"objwire_{name}")
    function.restype, function.argtypes = result, arguments


_FAILURE, _HANDLE, _OUT = POINTER(Error), c_void_p, POINTER(c_void_p)
_ANSWER = POINTER(POINTER(Answer))

_declare("version", c_char_p)
for _name in "error", "client", "call", "transfer_client", "offer", "transfer_server", "answer":
    _declare(f"{_name}_free", None, c_void_p)
_declare("client_create", _FAILURE, POINTER(ClientConfig), _OUT)
_declare("client_set_credentials", _FAILURE, _HANDLE, POINTER(Credentials))
_declare("register_buffer", _FAILURE, _HANDLE, POINTER(Buffer))
_declare("deregister_buffer", _FAILURE, _HANDLE, POINTER(Buffer))
for _name, _request in _fields(
    get=GetRequest, put=PutRequest, head=GetRequest, list=ListRequest, delete=Object, read_batch=BatchRequest
):
    _declare(_name, _FAILURE, _HANDLE, POINTER(_request), POINTER(CallOptions), _OUT)
_declare("call_fd", c_int, _HANDLE)
_declare("call_wait", _FAILURE, _HANDLE, POINTER(POINTER(Report)))
_declare("call_cancel", None, _HANDLE)
_declare("transfer_client_create", _FAILURE, POINTER(TransferClientConfig), _OUT)
_declare("offer_get", _FAILURE, _HANDLE, POINTER(Buffer), POINTER(Range), _OUT)
_declare("offer_put", _FAILURE, _HANDLE, POINTER(Buffer), c_int, _OUT)
_declare("offer_headers", Headers, _HANDLE)
_declare("offer_finish", _FAILURE, _HANDLE, c_int, Headers, POINTER(POINTER(Conclusion)))
_declare("compute_checksum", _FAILURE, POINTER(Buffer), c_int, c_char_p)
_declare("transfer_server_create", _FAILURE, POINTER(TransferServerConfig), _OUT)
_declare("inspect_token", c_int, Headers, POINTER(c_uint64), c_char_p)
_declare("serve_get", _FAILURE, _HANDLE, Headers, c_uint64, POINTER(Range), Reader, c_void_p, _ANSWER)
_declare("serve_put", _FAILURE, _HANDLE, Headers, Writer, c_void_p, _ANSWER)
