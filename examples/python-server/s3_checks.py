"""The checks of plain S3, which know nothing about RDMA: signatures, digests, conditions and ranges."""

import hashlib
import hmac
import re
from datetime import UTC, datetime, timedelta
from email.message import Message
from typing import get_args

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from objwire import Checksum
from objwire.transfer import compute_checksum

AUTHORIZATION = (
    r"AWS4-HMAC-SHA256 Credential=([^/]+)/\d{8}/([^/]+)/s3/aws4_request, ?SignedHeaders=(\S+), ?Signature=(\w+)"
)


class Refusal(Exception):
    def __init__(self, status: int, code: str) -> None:
        self.status, self.code = status, code


def check_signature(method: str, target: str, headers: Message, keys: Credentials) -> None:
    try:
        found = re.fullmatch(AUTHORIZATION, headers.get("authorization", ""), re.ASCII)
        date = datetime.strptime(headers.get("x-amz-date", ""), "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
    except ValueError:
        raise Refusal(403, "AccessDenied") from None
    if not found or found[1] != keys.access_key or abs(datetime.now(UTC) - date) > timedelta(minutes=15):
        raise Refusal(403, "AccessDenied")
    # Every x-amz-* header has to be signed, and so the token is (AUTH-2).
    signed = found[3].split(";")
    needed = {name.lower() for name in headers if name.lower().startswith("x-amz-")} | {"host"}
    if needed - {*signed, "x-amz-content-sha256"}:
        raise Refusal(403, "AccessDenied")
    request = AWSRequest(method, f"http://server{target}")
    request.context["timestamp"] = headers["x-amz-date"]
    for name, value in headers.items():
        if name.lower() in signed:
            request.headers[name.lower()] = value
    signer = S3SigV4Auth(keys, "s3", found[2])
    signer.headers_to_sign = lambda _: request.headers
    signer.payload = lambda _: headers.get("x-amz-content-sha256", "")
    expected = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    if not hmac.compare_digest(expected, found[4]):
        raise Refusal(403, "SignatureDoesNotMatch")


def check_payload_hash(headers: Message, body: bytes) -> None:
    if headers["x-amz-content-sha256"] not in ("UNSIGNED-PAYLOAD", hashlib.sha256(body).hexdigest()):
        raise Refusal(400, "XAmzContentSHA256Mismatch")


def check_digests(headers: Message, body: bytes) -> None:
    for kind in get_args(Checksum):
        claimed = headers["content-md5" if kind == "md5" else f"x-amz-checksum-{kind}"]
        if claimed is not None and claimed != compute_checksum(body, kind):
            raise Refusal(400, "BadDigest")


def check_conditions(headers: Message, etag: str | None, status_if_same: int) -> None:
    if "if-match" in headers and (etag is None or headers["if-match"] not in ("*", etag)):
        raise Refusal(412, "PreconditionFailed")
    if etag and headers["if-none-match"] in ("*", etag):
        raise Refusal(status_if_same, "PreconditionFailed")


def select(headers: Message, size: int) -> range | None:
    """The bytes that the Range header selects, or None for the whole object."""
    found = re.fullmatch(r"bytes=([0-9]{0,20})-([0-9]{0,20})", headers.get("range", ""))
    if not found or not any(found.groups()):
        return None
    first, last = found.groups()
    selected = range(size)[int(first) : int(last or size) + 1] if first else range(max(0, size - int(last)), size)
    if not selected:
        raise Refusal(416, "InvalidRange")
    return selected
