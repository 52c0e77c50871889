"""The complete S3 client."""

import atexit
import contextlib
import ctypes
import functools
import logging
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from . import _calls, _convert, _native
from ._convert import decode, number, text
from ._errors import Error, ProtocolError
from ._handle import Handle
from ._memory import Memory, locate
from ._native import library
from ._values import BatchReport, Checksum, Credentials, Entry, Object, RdmaConfig, Read, ReadStatus, Report

_logger = logging.getLogger("objwire")
_log = _native.Log(lambda _, line: _logger.debug("%s", line.decode(errors="replace")))
_EPOCH = datetime.fromtimestamp(0, UTC)
_clients: "weakref.WeakSet[Client]" = weakref.WeakSet()


class Client:
    """A client for one S3 endpoint. Many threads may use it at once.

    The endpoint, the region, the credentials and `max_attempts` default to AWS's variables and files. After fork(), or
    after unpickling, the client opens connections and devices of its own.

    A buffer is any contiguous object with the buffer protocol or `__cuda_array_interface__`, or a PyTorch tensor. When
    a method returns or raises, even after Ctrl-C, no late packet can reach its buffer. Times are in seconds.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        region: str | None = None,
        profile: str | None = None,
        credentials: Credentials | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        virtual_host: bool = False,
        rdma: RdmaConfig | None = None,
        fallback: bool = True,
        assume_support: bool = False,
        extensions: bool = True,
        part_size: int | None = None,
        parallel: int | None = None,
        timeout: float | None = None,
        max_attempts: int | None = None,
    ) -> None:
        flags = {
            _native.NO_FALLBACK: not fallback,
            _native.ASSUME_SUPPORT: assume_support,
            _native.VIRTUAL_HOST: virtual_host,
            _native.CORE_ONLY: not extensions,
        }
        settings = {
            "endpoint": text(endpoint, "endpoint"),
            "region": text(region, "region"),
            "profile": text(profile, "profile"),
            "ca_file": text(None if ca_file is None else os.fspath(ca_file), "ca_file"),
            "part_size": _convert.setting(part_size, "part_size", 64),
            "parallel": _convert.setting(parallel, "parallel", 32),
            "timeout_ms": _convert.milliseconds(timeout, "timeout"),
            "max_attempts": _convert.setting(max_attempts, "max_attempts", 32),
            "flags": sum(flag for flag, wanted in flags.items() if wanted),
        }
        self.__setstate__((settings, credentials, rdma))

    def __getstate__(self) -> tuple[dict[str, Any], Credentials | None, RdmaConfig | None]:
        return self._settings, self._credentials, self._rdma

    def __setstate__(self, state: tuple[dict[str, Any], Credentials | None, RdmaConfig | None]) -> None:
        self._settings, self._credentials, self._rdma = state
        self._open()
        _clients.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the calls of other threads, waits for them, and ends the standing registrations."""
        self._opened.close()

    def set_credentials(self, credentials: Credentials) -> None:
        """Later requests are signed with these."""
        self._handle.call(library.objwire_client_set_credentials, _convert.credentials(credentials))
        self._credentials = credentials

    def put(
        self,
        bucket: str,
        key: str,
        data: object,
        *,
        headers: Mapping[str, str] | None = None,
        checksum: Checksum | None = "crc32c",
        checksum_value: str | None = None,
        deadline: float | None = None,
    ) -> Report:
        """Stores a buffer. `checksum_value` is its checksum in base64, if the caller already has it."""
        with locate(data, writable=False) as memory:
            request = _native.PutRequest(
                bucket=text(bucket, "bucket"),
                key=text(key, "key"),
                headers=_convert.headers((headers or {}).items()),
                from_=memory.buffer,
                checksum=_convert.checksum(checksum),
                checksum_value=text(checksum_value, "checksum_value"),
            )
            return self._call(library.objwire_put, request, _read_report, deadline)

    def get_into(
        self,
        bucket: str,
        key: str,
        buffer: object,
        *,
        offset: int | None = None,
        length: int | None = None,
        version_id: str | None = None,
        headers: Mapping[str, str] | None = None,
        verify: bool = False,
        deadline: float | None = None,
    ) -> Report:
        """Fills a buffer from its start, with the whole object or, given `offset` or `length`, with a range.

        A range is as long as the buffer by default, and may run past the object's end. `verify` compares a whole
        object with its stored checksum. After a failure, the buffer's contents are unspecified.
        """
        with locate(buffer, writable=True) as memory:
            request = _get_request(bucket, key, version_id, headers)
            request.to, request.verify = memory.buffer, bool(verify)
            request.range = _convert.byte_range(offset, length, memory.buffer.size)
            return self._call(library.objwire_get, request, _read_report, deadline)

    def head(
        self,
        bucket: str,
        key: str,
        *,
        version_id: str | None = None,
        headers: Mapping[str, str] | None = None,
        deadline: float | None = None,
    ) -> Report:
        """Reports an object's size, ETag and headers."""
        return self._call(library.objwire_head, _get_request(bucket, key, version_id, headers), _read_report, deadline)

    def delete(self, bucket: str, key: str, *, version_id: str | None = None, deadline: float | None = None) -> None:
        """Deletes an object, or a version of it. It succeeds if there is no such key."""
        self._call(library.objwire_delete, _object(Object(bucket, key, version_id)), _read_report, deadline)

    def list(self, bucket: str, prefix: str = "", *, delimiter: str | None = None) -> Iterator[Entry]:
        """Yields objects and, with a delimiter, common prefixes. It asks for each page when that is needed."""
        request = _native.ListRequest(
            bucket=text(bucket, "bucket"), prefix=text(prefix, "prefix"), delimiter=text(delimiter, "delimiter")
        )
        while True:
            entries, continuation = self._call(library.objwire_list, request, _read_page, None)
            yield from entries
            if not continuation:
                return
            if continuation == request.continuation:
                raise ProtocolError("the server gave the same page of a listing twice")
            request.continuation = continuation

    def read_batch(
        self, objects: Sequence[Object], reads: Iterable[Read], buffer: object, *, deadline: float | None = None
    ) -> BatchReport:
        """Makes many reads of up to 1 MiB each, from up to 256 objects. Check each read's status in the report."""
        with locate(buffer, writable=True) as memory:
            own = [_read(*read) for read in reads]
            request = _native.BatchRequest(
                objects=(_native.Object * len(objects))(*map(_object, objects)),
                object_count=len(objects),
                reads=(_native.Read * len(own))(*own),
                read_count=len(own),
                to=memory.buffer,
            )
            return self._call(library.objwire_read_batch, request, _read_batch_report, deadline)

    @contextlib.contextmanager
    def registered(self, buffer: object) -> Iterator[None]:
        """Keeps a buffer registered with the card during a `with` block, which spares the calls inside it that cost."""
        handle, memory = self._handle, locate(buffer, writable=False)
        registrations, name = self._registrations, object()
        registrations[name] = memory
        try:
            handle.call(library.objwire_register_buffer, memory.buffer)
        except Error:
            registrations.pop(name, memory).release()
            raise
        try:
            yield
        finally:
            # If another thread's call still uses the registration, this raises, and the client keeps the buffer.
            if not handle.inherited and not handle.closed:
                handle.call(library.objwire_deregister_buffer, memory.buffer)
                registrations.pop(name, memory).release()

    def _get_ranges(self, version: Object, ranges: Sequence[tuple[int, Memory]], in_flight: int) -> Sequence[Report]:
        """Fills each piece of memory from its offset in the object."""

        def requests() -> Iterator[_native.GetRequest]:
            conditions = {"if-match": version.if_match} if version.if_match else None
            for offset, memory in ranges:
                request = _get_request(version.bucket, version.key, version.version_id, conditions)
                request.to, request.range = memory.buffer, _convert.byte_range(offset, None, memory.buffer.size)
                yield request

        return _calls.run(self._handle, library.objwire_get, requests(), _read_report, in_flight=in_flight)

    def _call(
        self,
        start: Callable[..., Any],
        request: ctypes.Structure,
        read: Callable[[_native.Report], _calls.T],
        deadline: float | None,
    ) -> _calls.T:
        return _calls.run(self._handle, start, [request], read, deadline)[0]

    @property
    def _handle(self) -> Handle:
        if self._opened.inherited and not self._opened.closed:
            self._open()
        return self._opened

    def _open(self) -> None:
        config = _native.ClientConfig(rdma=_convert.rdma(self._rdma), **self._settings)
        if self._credentials:
            config.credentials = _convert.credentials(self._credentials)
        # Each line makes a transfer wait for the GIL, so there is no hook unless the lines are wanted.
        if _logger.isEnabledFor(logging.DEBUG):
            config.log = _log
        self._registrations: dict[object, Memory] = {}
        create = functools.partial(library.objwire_client_create, config)
        self._opened = Handle("client", library.objwire_client_free, create, self._registrations.clear)


@atexit.register
def _close_clients() -> None:
    """A daemon thread's call must not use its buffer, or log, while the interpreter is taken apart."""
    for client in list(_clients):
        client.close()


def _object(named: Object) -> _native.Object:
    version_id, if_match = text(named.version_id, "version_id"), text(named.if_match, "if_match")
    return _native.Object(text(named.bucket, "bucket"), text(named.key, "key"), version_id, if_match)


def _read(offset: int, length: int, at: int, index: int = 0) -> _native.Read:
    length, index = number(length, "length", 32), number(index, "object", 32)
    return _native.Read(number(offset, "offset"), number(at, "at"), length, index)


def _get_request(
    bucket: str, key: str, version_id: str | None, headers: Mapping[str, str] | None
) -> _native.GetRequest:
    return _native.GetRequest(
        bucket=text(bucket, "bucket"),
        key=text(key, "key"),
        version_id=text(version_id, "version_id"),
        headers=_convert.headers((headers or {}).items()),
    )


def _read_report(report: _native.Report) -> Report:
    return Report(
        rdma_bytes=report.rdma_bytes,
        http_bytes=report.http_bytes,
        object_size=report.object_size,
        etag=decode(report.etag),
        headers=_convert.read_headers(report.headers),
        verified=bool(report.verified),
        rdma_route=decode(report.rdma_route),
        fallback_reason=decode(report.fallback_reason),
    )


def _read_page(report: _native.Report) -> tuple[list[Entry], bytes]:
    entries = [
        Entry(
            key=decode(ctypes.string_at(entry.key, entry.key_size)),
            size=entry.size,
            etag=decode(entry.etag),
            modified=_EPOCH + timedelta(seconds=entry.modified),
        )
        for entry in report.entries[: report.entry_count]
    ]
    entries += [Entry(key=decode(key), is_prefix=True) for key in report.common_prefixes[: report.common_prefix_count]]
    return sorted(entries, key=lambda entry: entry.key), report.continuation


def _read_batch_report(report: _native.Report) -> BatchReport:
    statuses = {status.value: status for status in ReadStatus}
    return BatchReport(
        statuses=[statuses.get(value, ReadStatus.FAILED) for value in report.statuses[: report.status_count]],
        etags=[decode(entry.etag) for entry in report.entries[: report.entry_count]],
        rdma_bytes=report.rdma_bytes,
        http_bytes=report.http_bytes,
        fallback_reason=decode(report.fallback_reason),
    )
