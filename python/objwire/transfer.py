"""RDMA for a program that has its own HTTP, signing and access control. It speaks Core, over DC.

A client offers a buffer, adds the offer's headers to its request, and hands back the head of the response. A server
hands over a request's headers, and gets the head of its response. Many threads may use a Client or a Server at once.
An Offer belongs to one thread at a time.
"""

import ctypes
import enum
import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

from . import _convert, _native
from ._errors import Error, InvalidArgumentError
from ._handle import Handle
from ._memory import locate
from ._native import library
from ._values import Checksum, RdmaConfig

__all__ = [
    "Answer",
    "AnswerKind",
    "Client",
    "Conclusion",
    "Offer",
    "Outcome",
    "Server",
    "Token",
    "compute_checksum",
    "inspect_token",
]


class _Headers(Protocol):
    """A dict, or an HTTP library's own headers. Names may be in any case."""

    def items(self) -> Iterable[tuple[str, str]]: ...


def _peer_headers(headers: _Headers) -> _native.Headers:
    # RFC 9110 lets a recipient replace a zero byte with a space.
    return _convert.headers((name.replace("\0", " "), value.replace("\0", " ")) for name, value in headers.items())


class _Closing:
    _handle: Handle

    def close(self) -> None:
        """Frees it, once no other thread is inside one of its methods."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def compute_checksum(data: object, kind: Checksum) -> str:
    """A buffer's checksum in base64, as S3's headers have it."""
    value = ctypes.create_string_buffer(_native.BASE64_SIZE)
    with locate(data, writable=False) as memory:
        _convert.check(library.objwire_compute_checksum(memory.buffer, _convert.checksum(kind), value))
    return value.value.decode()


class Outcome(enum.Enum):
    """What the client does next."""

    DONE = 0
    """RDMA has carried the whole payload."""
    READ_BODY = 1
    """The GET was declined, and the response's body has the bytes."""
    SEND_AGAIN = 2
    """Send the request again, with the offer's new headers. This happens only a few times."""
    USE_HTTP = 3
    """Send the request again without the offer's headers, and with the payload if it is a PUT."""
    REFUSED = 4
    """The response is an S3 error. Handle it as you would without RDMA."""


@dataclass(frozen=True, kw_only=True)
class Conclusion:
    outcome: Outcome
    rdma_bytes: int
    object_size: int
    reason: str
    """For a person: why the outcome is not DONE."""


class Offer(_Closing):
    """A buffer that the server may access, from Client.offer_get() or offer_put(). Use it in a `with` block.

    The buffer is the caller's again after the block, or after any outcome but SEND_AGAIN.
    """

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    @property
    def headers(self) -> dict[str, str]:
        """Add these to the request, and sign them. Do not let the HTTP library send the request again by itself."""
        found: dict[str, str] = {}
        self._handle.call(lambda offer: found.update(_convert.read_headers(library.objwire_offer_headers(offer))))
        return found

    def finish(self, status: int, headers: _Headers) -> Conclusion:
        """Takes the head of the response, which has to have arrived whole."""
        out = ctypes.POINTER(_native.Conclusion)()
        self._handle.call(
            library.objwire_offer_finish, _convert.number(status, "status", 31), _peer_headers(headers), out
        )
        found = out.contents
        return Conclusion(
            outcome=Outcome(found.outcome),
            rdma_bytes=found.bytes,
            object_size=found.object_size,
            reason=_convert.decode(found.reason),
        )


class Client(_Closing):
    """For one endpoint. An offer raises DeclinedError if the request should simply go over HTTP."""

    def __init__(self, *, rdma: RdmaConfig | None = None, assume_support: bool = False) -> None:
        flags = _native.ASSUME_SUPPORT if assume_support else 0
        config = _native.TransferClientConfig(rdma=_convert.rdma(rdma), flags=flags)
        create = functools.partial(library.objwire_transfer_client_create, config)
        self._handle = Handle("transfer client", library.objwire_transfer_client_free, create)

    def offer_get(self, buffer: object, *, offset: int | None = None, length: int | None = None) -> Offer:
        """For a GetObject. `offset` and `length` say what its Range header asks for, if it has one."""
        memory = locate(buffer, writable=True)
        asked = _convert.byte_range(offset, length, memory.buffer.size)
        create = functools.partial(self._handle.call, library.objwire_offer_get, memory.buffer, asked)
        return Offer(Handle("offer", library.objwire_offer_free, create, memory.release))

    def offer_put(self, data: object, *, checksum: Checksum | None = "crc32c") -> Offer:
        """For a PutObject or an UploadPart, which goes with an empty body and no checksum of the caller's.

        It is declined until the endpoint has answered a GET's offer, unless support is assumed.
        """
        kind, memory = _convert.checksum(checksum), locate(data, writable=False)
        create = functools.partial(self._handle.call, library.objwire_offer_put, memory.buffer, kind)
        return Offer(Handle("offer", library.objwire_offer_free, create, memory.release))


class AnswerKind(enum.Enum):
    """What the server does next."""

    RDMA = 0
    """Commit a PUT. Respond with the status, the answer's headers and your own, and an empty body."""
    HTTP = 1
    """Serve the request over HTTP as usual, and add the answer's headers."""
    ERROR = 2
    """Discard a PUT. Respond with the status, the headers and the body."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    kind: AnswerKind
    status: int
    headers: Mapping[str, str]
    body: bytes
    reason: str
    """For the log: why the kind is not RDMA."""


@dataclass(frozen=True, kw_only=True)
class Token:
    size: int
    """Of the client's buffer, which for a PUT is the payload."""
    address: str
    """The client's GID, as an IP address. It is empty if the token has only a LID."""


def inspect_token(headers: _Headers) -> Token | None:
    """For a limit on sizes or addresses. It returns None if the request has no valid token."""
    size, address = ctypes.c_uint64(), ctypes.create_string_buffer(_native.ADDRESS_SIZE)
    if not library.objwire_inspect_token(_peer_headers(headers), size, address):
        return None
    return Token(size=size.value, address=address.value.decode())


class _Callback:
    """Calls the program from the library, through which no exception can pass."""

    def __init__(self, move: Callable[..., int]) -> None:
        self._move = move
        self.moved = 0
        self.failure: BaseException | None = None

    def __call__(self, _user: object, *arguments: int) -> int:
        try:
            self.moved += self._move(*arguments)
        except BaseException as failure:
            self.failure = failure
            return 1
        return 0


class Server(_Closing):
    """Call it only once a request has passed every other check: its signature, which has to cover the token, its
    permissions, its conditions, and that the object or upload exists.

    Its methods return when the card has finished. An Exception from a callback gives an answer of the kind ERROR.
    """

    def __init__(self, *, rdma: RdmaConfig | None = None, staging_memory: int | None = None) -> None:
        staging = _convert.setting(staging_memory, "staging_memory", 64)
        config = _native.TransferServerConfig(rdma=_convert.rdma(rdma), staging_memory=staging)
        create = functools.partial(library.objwire_transfer_server_create, config)
        self._handle = Handle("transfer server", library.objwire_transfer_server_free, create)

    def get(
        self,
        headers: _Headers,
        object_size: int,
        read: Callable[[int, int], object],
        *,
        offset: int | None = None,
        length: int | None = None,
    ) -> Answer:
        """For a GetObject. `read(offset, size)` returns exactly those bytes of the object, in any host buffer.

        `offset` and `length` are what a Range header selects, within the object.
        """

        def fill(at: int, to: int, size: int) -> int:
            with locate(read(at, size), writable=False) as piece:
                if piece.buffer.size != size or piece.buffer.memory != _native.HOST:
                    raise InvalidArgumentError(f"read() must return {size} bytes of host memory")
                ctypes.memmove(to, piece.buffer.data, size)
            return size

        object_size = _convert.number(object_size, "object_size")
        selected = _convert.byte_range(offset, length, object_size - (offset or 0))
        callback = _Callback(fill)
        reader = _native.Reader(callback)
        return self._serve(library.objwire_serve_get, callback, _peer_headers(headers), object_size, selected, reader)

    def put(self, headers: _Headers, write: Callable[[bytes], object]) -> Answer:
        """For a PutObject or an UploadPart. `write` gets the payload in order, and has to take each piece whole.

        The answer is of the kind RDMA only if the payload has matched the request's checksums.
        """

        def take(source: int, size: int) -> int:
            write(ctypes.string_at(source, size))
            return size

        callback = _Callback(take)
        return self._serve(library.objwire_serve_put, callback, _peer_headers(headers), _native.Writer(callback))

    def _serve(self, function: Callable[..., Any], callback: _Callback, *arguments: object) -> Answer:
        out = ctypes.POINTER(_native.Answer)()
        try:
            self._handle.call(function, *arguments, None, out)
            found = out.contents
            answer = Answer(
                kind=AnswerKind(found.kind),
                status=found.status,
                headers=_convert.read_headers(found.headers),
                body=found.body,
                reason=repr(callback.failure) if callback.failure else _convert.decode(found.reason),
            )
        finally:
            library.objwire_answer_free(out)
        if callback.failure and not isinstance(callback.failure, Exception):
            raise callback.failure
        # A signal's handler can raise just as a callback starts, and ctypes then reports no failure.
        if answer.kind is AnswerKind.RDMA and callback.moved != int(answer.headers["x-amz-rdma-bytes-transferred"]):
            raise Error("a callback was interrupted, so the payload is not complete")
        return answer
