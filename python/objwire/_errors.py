"""The exceptions that the package raises."""


class Error(Exception):
    """Any failure of objwire's. It is raised itself when a local resource fails."""

    status: int = 0
    """The HTTP status, or 0."""
    code: str = ""
    """Such as "NoSuchKey", or empty."""


class InvalidArgumentError(Error, ValueError):
    """The call itself was wrong."""


class BufferTooSmallError(InvalidArgumentError):
    """The bytes do not fit the buffer."""


class S3Error(Error):
    """The server answered with an error: see `status` and `code`."""


class NotFoundError(S3Error):
    """There is no such bucket, key or version."""


class AccessDeniedError(S3Error):
    """The server does not accept the credentials, or they do not permit the request."""


class PreconditionFailedError(S3Error):
    """A condition such as If-Match does not hold, perhaps because the object has changed."""


class DeclinedError(Error):
    """The payload cannot go by RDMA."""


class CancelledError(Error):
    """Another thread closed the client during the call."""


class TimedOutError(Error, TimeoutError):
    """The server was silent for too long, or the call's deadline passed."""


class NetworkError(Error, ConnectionError):
    """The HTTP connection failed."""


class RdmaError(Error):
    """An RDMA device or operation failed."""


class ProtocolError(Error):
    """The peer broke the protocol, or data was damaged."""


class ChecksumError(ProtocolError):
    """The bytes that were read do not match the object's checksum."""


class BusyError(Error):
    """The resource is in use, or too many calls are running."""
