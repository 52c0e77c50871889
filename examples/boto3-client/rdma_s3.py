"""Adds RDMA to boto3's GetObject and PutObject, through objwire's transfer layer. docs/embedding.md explains it."""

import base64
import contextlib
import contextvars
import http.client
import types
from collections.abc import Callable
from typing import Any, get_args

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError
from objwire import Checksum, DeclinedError, transfer
from objwire.transfer import Outcome

Response = dict[str, Any]
_token = contextvars.ContextVar("token", default="")


def _parse_whole_head(stream: Any, parse: Any = http.client.parse_headers) -> Any:
    """Python takes a head that was cut off for a whole one, in which a count may have lost digits (REP-6)."""

    def readline(limit: int) -> Any:
        if not (line := stream.readline(limit)):
            raise http.client.RemoteDisconnected("the connection closed inside a head")
        return line

    return parse(types.SimpleNamespace(readline=readline))


def _add_token(request: Any, **_: object) -> None:
    if token := _token.get():
        request.headers["x-amz-rdma-token"] = token


vars(http.client)["parse_headers"] = _parse_whole_head


class RdmaS3:
    """Each method takes boto3's parameters too, and returns its response, with `Rdma` to say what carried the bytes."""

    def __init__(self, endpoint: str, timeout: float = 30, fallback: bool = True, **settings: Any) -> None:
        # boto3 must not send a token again by itself.
        config = Config(connect_timeout=timeout, read_timeout=timeout, retries={"total_max_attempts": 1})
        self.s3 = boto3.client("s3", endpoint_url=endpoint, config=config, **settings)
        self.s3.meta.events.register("before-sign.s3", _add_token)
        self.rdma, self.fallback = transfer.Client(assume_support=not fallback), fallback

    def get_into(self, buffer: memoryview, offset: int | None = None, **params: Any) -> Response:
        """Reads a whole object, or as many bytes from `offset` as the buffer has. `ContentLength` says how many."""
        if offset is not None:
            if not buffer.nbytes:
                raise ValueError("a range has at least one byte")
            params["Range"] = f"bytes={offset}-{offset + buffer.nbytes - 1}"
        response = None
        with contextlib.suppress(DeclinedError), self.rdma.offer_get(buffer, offset=offset) as offer:
            response = _send(offer, self.s3.get_object, params)
        self._check_path(response, buffer)
        response = response or self.s3.get_object(**params) | {"Rdma": False}
        with contextlib.closing(response.pop("Body")) as body:
            if response["Rdma"]:
                return response
            data = body.read(buffer.nbytes)
            if body.read(1):
                raise ValueError("the object does not fit the buffer")
        if offset is not None or "ContentRange" in response:
            first, total = offset or 0, int(response.get("ContentRange", "/0").rpartition("/")[2])
            end = total if offset is None else min(total, first + buffer.nbytes)
            if response.get("ContentRange") != f"bytes {first}-{end - 1}/{total}" or len(data) != end - first:
                raise ValueError("the server sent other bytes than those that were asked for")
        buffer.cast("B")[: len(data)] = data
        return response | {"ContentLength": len(data)}

    def put(self, data: memoryview, **params: Any) -> Response:
        response = None
        with contextlib.suppress(DeclinedError), self.rdma.offer_put(data, checksum="crc32") as offer:
            # Given a checksum as a parameter, boto3 adds none of its own, which would be that of the empty body.
            checksum = {"ChecksumCRC32": offer.headers["x-amz-checksum-crc32"]}
            response = _send(offer, self.s3.put_object, params | checksum)
        self._check_path(response, data)
        return response or self.s3.put_object(Body=bytes(data), **params) | {"Rdma": False}

    def verify(self, data: memoryview, **params: Any) -> None:
        """Compares a whole object that has been read with its stored checksum, if it has one. Give its IfMatch."""
        head = self.s3.head_object(ChecksumMode="ENABLED", **params)["ResponseMetadata"]["HTTPHeaders"]
        for kind in get_args(Checksum):
            stored, _, parts = head.get(f"x-amz-checksum-{kind}", "").partition("-")
            # The checksum of an upload in parts can be that of the parts' checksums.
            digests, rest = b"", data.cast("B")
            for number in range(1, min(int(parts or 0), 10_000) + 1):
                size = self.s3.head_object(PartNumber=number, **params)["ContentLength"]
                digests += base64.b64decode(transfer.compute_checksum(rest[:size], kind))
                rest = rest[size:]
            if stored and stored != transfer.compute_checksum(digests if parts else data, kind):
                raise ValueError(f"the bytes do not match the object's {kind} checksum")

    def _check_path(self, response: Response | None, payload: memoryview) -> None:
        if payload.nbytes and not self.fallback and not (response and response["Rdma"]):
            raise DeclinedError("RDMA did not carry the payload, and fallback is forbidden")


def _send(offer: transfer.Offer, call: Callable[..., Response], params: dict[str, Any]) -> Response | None:
    """Returns the response, or None if the request has to go again over HTTP."""
    while True:
        refusal, before = None, _token.set(offer.headers["x-amz-rdma-token"])
        try:
            response = call(**params)
        except ClientError as error:
            refusal, response = error, error.response
        finally:
            _token.reset(before)
        head = response["ResponseMetadata"]
        conclusion = offer.finish(head["HTTPStatusCode"], head["HTTPHeaders"])
        match conclusion.outcome:
            case Outcome.DONE:
                return response | {"Rdma": True, "ContentLength": conclusion.rdma_bytes}
            case Outcome.READ_BODY:
                return response | {"Rdma": False}
            case Outcome.REFUSED if refusal:
                raise refusal
            case Outcome.SEND_AGAIN:
                continue
        return None
