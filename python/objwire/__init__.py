"""An S3 client that moves payloads by RDMA where it can, to and from CPU and GPU memory."""

from . import _native, safetensors, transfer
from ._client import Client
from ._errors import (
    AccessDeniedError,
    BufferTooSmallError,
    BusyError,
    CancelledError,
    ChecksumError,
    DeclinedError,
    Error,
    InvalidArgumentError,
    NetworkError,
    NotFoundError,
    PreconditionFailedError,
    ProtocolError,
    RdmaError,
    S3Error,
    TimedOutError,
)
from ._values import BatchReport, Checksum, Credentials, Entry, Object, RdmaConfig, Read, ReadStatus, Report

__version__: str = _native.library.objwire_version().decode()

__all__ = [
    "AccessDeniedError",
    "BatchReport",
    "BufferTooSmallError",
    "BusyError",
    "CancelledError",
    "Checksum",
    "ChecksumError",
    "Client",
    "Credentials",
    "DeclinedError",
    "Entry",
    "Error",
    "InvalidArgumentError",
    "NetworkError",
    "NotFoundError",
    "Object",
    "PreconditionFailedError",
    "ProtocolError",
    "RdmaConfig",
    "RdmaError",
    "Read",
    "ReadStatus",
    "Report",
    "S3Error",
    "TimedOutError",
    "safetensors",
    "transfer",
]
