"""The values that go into calls, and that come out of them."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

Checksum = Literal["crc32c", "crc32", "crc64nvme", "sha1", "sha256", "md5"]


@dataclass(frozen=True)
class Credentials:
    access_key: str
    secret_key: str = field(repr=False)
    session_token: str | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class RdmaConfig:
    """Which cards to use, and how."""

    enabled: bool = True
    devices: Sequence[str] = ()
    """Best first. With none, every device is used."""
    port: int = 1
    gid_index: int | None = None
    """By default RoCE v2, with IPv4 first."""
    dc: bool = True
    dc_key: int = 0xFFEEDDCC
    traffic_class: int = 0
    service_level: int = 0
    pkey_index: int = 0


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a call that succeeded did."""

    rdma_bytes: int
    http_bytes: int
    object_size: int
    etag: str
    headers: Mapping[str, str]
    """The response's, with names in lower case."""
    verified: bool
    """Whether the bytes were compared with a stored checksum."""
    rdma_route: str
    """For a person: the device, the transport and the kind of token."""
    fallback_reason: str
    """For a person: why any bytes went over HTTP."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """An object of a listing, or a common prefix, which has only its `key`."""

    key: str
    is_prefix: bool = False
    size: int = 0
    etag: str = ""
    modified: datetime | None = None


@dataclass(frozen=True)
class Object:
    """An object to read small pieces of."""

    bucket: str
    key: str
    version_id: str | None = None
    if_match: str | None = None


class Read(NamedTuple):
    """`length` bytes from `offset` in an object, which go to `at` in the buffer."""

    offset: int
    length: int
    at: int
    object: int = 0
    """An index of the batch's objects."""


class ReadStatus(enum.Enum):
    OK = 1
    INVALID = 2
    NO_OBJECT = 3
    OUT_OF_RANGE = 4
    CHANGED = 5
    FAILED = 6


@dataclass(frozen=True, kw_only=True)
class BatchReport:
    """What a batch did. Only a read whose status is OK has delivered its bytes."""

    statuses: Sequence[ReadStatus]
    etags: Sequence[str]
    """One for each object. It is empty if the object was not read."""
    rdma_bytes: int
    http_bytes: int
    fallback_reason: str
