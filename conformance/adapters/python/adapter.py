#!/usr/bin/python3
"""A Core client on boto3 and pyverbs, and an adapter through which objwire tests it.

To test your own client, keep the class Adapter, and replace Target and Client with calls to your client.
Ids such as INV-1 name rules of the specification. `objwire explain INV-1` prints one.
"""

import base64
import contextlib
import ctypes
import hashlib
import http.client
import json
import mmap
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError
from pyverbs import addr, cq, enums, mr, pd, qp, srq
from pyverbs.providers.mlx5 import mlx5_enums, mlx5dv
from pyverbs.pyverbs_error import PyverbsError

Json = dict[str, Any]
Operation = Callable[..., Json]  # A method of boto3's client, such as get_object.

DEVICE = os.environ.get("RDMA_DEVICE", "mlx5_0")
GID_INDEX = int(os.environ.get("RDMA_GID_INDEX", "3"))
PORT = 1
DC_KEY = 0xFFEEDDCC
TIMEOUT_SECONDS = 5
LARGEST_PART = 1 << 30

# The server writes to the window of a GET, and reads the window of a PUT.
GET_ACCESS = enums.IBV_ACCESS_LOCAL_WRITE | enums.IBV_ACCESS_REMOTE_WRITE
PUT_ACCESS = enums.IBV_ACCESS_REMOTE_READ

# Python's mmap cannot choose an address, so this program calls the C library's.
MAP_FIXED = 0x10
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_size_t
libc.mmap.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64]
libc.munmap.argtypes = [ctypes.c_size_t, ctypes.c_size_t]


@dataclass(frozen=True)
class Span:
    """Some bytes of the memory file that the suite shares with the adapter."""

    offset: int
    size: int

    def part(self, start: int, size: int) -> "Span":
        return Span(self.offset + start, size)

    def as_slice(self) -> slice:
        return slice(self.offset, self.offset + self.size)


def map_pages(file: int, pages: Span, address: int, flags: int = 0) -> int:
    """Maps part of a file, at `address` if it can. Returns the address of the mapping."""
    protection = mmap.PROT_READ | mmap.PROT_WRITE
    return int(libc.mmap(address, pages.size, protection, mmap.MAP_SHARED | flags, file, pages.offset))


class WholeHeadReader:
    """Reads the lines of a response's head, and fails if the connection closes before the blank line."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def readline(self, limit: int) -> bytes:
        line: bytes = self.stream.readline(limit)
        if not line:
            raise EOFError("the connection closed in the middle of the response's head")
        return line


def reject_truncated_heads() -> None:
    """http.client accepts a head that was cut off, although its count may have lost digits (REP-6)."""
    parse_headers: Any = http.client.parse_headers
    vars(http.client)["parse_headers"] = lambda stream: parse_headers(WholeHeadReader(stream))


def status_of(response: Json) -> int:
    return int(response["ResponseMetadata"]["HTTPStatusCode"])


def header_of(response: Json, name: str) -> str | None:
    headers: dict[str, str] = response["ResponseMetadata"]["HTTPHeaders"]
    return headers.get(name)


def checked_count(response: Json, window: Span, is_get: bool) -> int:
    """Returns the number of bytes that a successful transfer moved. Raises if the count is wrong (REP-7)."""
    count = header_of(response, "x-amz-rdma-bytes-transferred")
    if count is None and not is_get:
        return window.size  # The reply to a PUT need not have a count.
    if count is None or not re.fullmatch("[0-9]{1,20}", count):
        raise ValueError(f"the count is {count!r}, which is not a number")
    least = 0 if is_get else window.size
    if not least <= int(count) <= window.size:
        raise ValueError(f"the count is {count}, for a window of {window.size} bytes")
    return int(count)


def checked_object_size(response: Json, first: int, count: int) -> int:
    """Returns the object's size. Raises unless Content-Range describes `count` bytes from `first`."""
    content_range = response["ContentRange"]
    start, last, size = map(int, re.split("[-/]", content_range.removeprefix("bytes ")))
    if start != first or last != start + count - 1 or not start <= last < size:
        raise ValueError(f"expected {count} bytes from offset {first}, but Content-Range is {content_range}")
    return size


def reflected_crc(data: bytes, polynomial: int, size: int) -> bytes:
    """Python has no CRC32C or CRC64NVME. This is slow, so a real client should use a library."""
    table = []
    for entry in range(256):
        for _ in range(8):
            entry = (entry >> 1) ^ (polynomial if entry & 1 else 0)
        table.append(entry)
    all_ones = (1 << 8 * size) - 1
    value = all_ones
    for byte in data:
        value = table[(value ^ byte) & 0xFF] ^ (value >> 8)
    return (value ^ all_ones).to_bytes(size, "big")


CHECKSUMS: dict[str, Callable[[bytes], bytes]] = {
    "crc32": lambda data: zlib.crc32(data).to_bytes(4, "big"),
    "crc32c": lambda data: reflected_crc(data, 0x82F63B78, 4),
    "crc64nvme": lambda data: reflected_crc(data, 0x9A6C9329AC4BC9B5, 8),
    "sha1": lambda data: hashlib.sha1(data).digest(),
    "sha256": lambda data: hashlib.sha256(data).digest(),
}


class Target:
    """A DC target (spec/dc.md), through which servers reach spans of the memory file."""

    def __init__(self, file: int) -> None:
        self.file = file
        self.next_address = 1 << 45  # Far from anything that the process maps by itself.

        context = mlx5dv.Mlx5Context(mlx5dv.Mlx5DVContextAttr(), name=DEVICE)
        port = context.query_port(PORT)
        gid = context.query_gid(PORT, GID_INDEX)
        self.domain = pd.PD(context)
        self.queue_pair = self.create_queue_pair(context)

        settings = qp.QPAttr(port_num=PORT, path_mtu=port.active_mtu)
        settings.qp_access_flags = GET_ACCESS | PUT_ACCESS
        settings.min_rnr_timer = 12
        route = addr.GlobalRoute(dgid=gid, sgid_index=GID_INDEX, hop_limit=64)
        settings.ah_attr = addr.AHAttr(port_num=PORT, is_global=1, gr=route)
        self.queue_pair.to_rtr(settings)

        # The last four fields of a token, which are the same in every token.
        gid_digits = gid.gid.replace(":", "")
        self.token_suffix = f"{port.lid:04x}:{self.queue_pair.qp_num:06x}:1:{gid_digits}"

    def create_queue_pair(self, context: Any) -> Any:
        # The target receives no messages, but the driver still requires these two queues.
        completions = cq.CQ(context, 1)
        receives = srq.SRQ(self.domain, srq.SrqInitAttr(srq.SrqAttr(max_wr=1)))
        common = qp.QPInitAttrEx(enums.IBV_QPT_DRIVER, scq=completions, rcq=completions, srq=receives, pd=self.domain)
        common.comp_mask = enums.IBV_QP_INIT_ATTR_PD
        dc = mlx5dv.Mlx5DVDCInitAttr(dc_type=mlx5_enums.MLX5DV_DCTYPE_DCT, dct_access_key=DC_KEY)
        specific = mlx5dv.Mlx5DVQPInitAttr(comp_mask=mlx5_enums.MLX5DV_QP_INIT_ATTR_MASK_DC, dc_init_attr=dc)
        return mlx5dv.Mlx5QP(context, common, specific)

    @contextlib.contextmanager
    def map_at_new_address(self, window: Span) -> Iterator[int]:
        """Yields an address for the window that no earlier token has had (INV-3).

        A C program would use ibv_reg_mr_iova. pyverbs lacks it, so this maps the same pages a second time.
        """
        offset_in_page = window.offset % mmap.PAGESIZE
        pages = Span(window.offset - offset_in_page, offset_in_page + window.size)
        wanted = self.next_address
        self.next_address += (window.size // 65536 + 2) * 65536
        start = map_pages(self.file, pages, wanted)
        try:
            if start != wanted:
                raise PyverbsError("cannot map the buffer at a new address")
            yield start + offset_in_page
        finally:
            libc.munmap(start, pages.size)

    @contextlib.contextmanager
    def register(self, window: Span, access: int) -> Iterator[str]:
        """Yields a token for the window, and revokes it however the block ends (INV-1, INV-2)."""
        with (
            self.map_at_new_address(window) as address,
            mr.MR(self.domain, window.size, access, address=address) as region,
        ):
            yield f"{address:016x}:{window.size:08x}:{region.rkey:08x}:{self.token_suffix}"


class Client:
    """GET and PUT for one endpoint. `name` holds boto3's parameters Bucket and Key."""

    def __init__(self, settings: Json, target: Target, memory: mmap.mmap) -> None:
        self.target = target
        self.memory = memory
        self.part_size = min(settings.get("part_size", LARGEST_PART), LARGEST_PART)
        if self.part_size == 0:
            raise ValueError("part_size is 0")
        self.forbid_fallback = settings.get("forbid_fallback", False)
        # A caller that forbids fallback has said that the server supports RDMA.
        self.server_supports_tokens = self.forbid_fallback
        self.token = ""  # The token of the request that is being sent, if it has one.
        self.paths_used: set[str] = set()

        # boto3 must not retry, because a retry would send the same token again.
        retries = {"total_max_attempts": 1}
        config = Config(connect_timeout=TIMEOUT_SECONDS, read_timeout=TIMEOUT_SECONDS, retries=retries)
        self.s3 = boto3.client("s3", os.environ["AWS_REGION"], endpoint_url=settings["endpoint"], config=config)
        self.s3.meta.events.register("before-sign.s3", self.add_token)

    def add_token(self, request: Any, **_: Any) -> None:
        """boto3 calls this before it signs, so the signature covers the token (AUTH-1)."""
        if self.token:
            request.headers["x-amz-rdma-token"] = self.token

    def send_with_token(self, operation: Operation, params: Json, window: Span, access: int) -> Json | None:
        """Returns the response if RDMA carried the payload, or None if the request has to be repeated over HTTP."""
        try:
            with self.target.register(window, access) as token:
                self.token = token
                response = operation(**params)
        except PyverbsError:
            return None  # The memory could not be registered.
        except ClientError as error:
            if status_of(error.response) == 501 or header_of(error.response, "x-amz-rdma-reply") == "501":
                return None  # The server declined.
            raise
        finally:
            self.token = ""

        reply = header_of(response, "x-amz-rdma-reply")
        if reply is not None:
            self.server_supports_tokens = True
        # The status 200 alone does not show that any byte moved (REP-6).
        if reply not in ("200", "204", "206"):
            return None
        self.paths_used.add("rdma")
        return response

    def send_without_token(self, operation: Operation, params: Json, payload_size: int) -> Json:
        if payload_size > 0 and self.forbid_fallback:
            raise ValueError("RDMA did not carry the payload, and fallback is forbidden")
        self.paths_used.add("http")
        return operation(**params)

    def get_piece(self, params: Json, window: Span) -> tuple[Json, int]:
        """Fills the window with one GetObject. Returns the response, and the number of bytes delivered."""
        response = None
        if window.size > 0:
            response = self.send_with_token(self.s3.get_object, params, window, GET_ACCESS)
        if response is not None:
            if response["Body"].read(1):
                raise ValueError("the response has both an RDMA reply and a body")
            return response, checked_count(response, window, is_get=True)

        response = self.send_without_token(self.s3.get_object, params, window.size)
        data = response["Body"].read(window.size)
        if response["Body"].read(1):
            raise ValueError("the body does not fit the buffer")
        self.memory[window.part(0, len(data)).as_slice()] = data
        return response, len(data)

    def get(self, name: Json, buffer: Span, first: int = 0, length: int | None = None, verify: bool = False) -> int:
        """Reads `length` bytes from `first`, or with no length the whole object. Returns the number of bytes."""
        is_whole_object = length is None
        if length is not None and first + length > 1 << 64:
            raise ValueError("the range ends past 2^64")
        use_ranges = not is_whole_object
        if is_whole_object and buffer.size > self.part_size:
            # The object may need several requests. But an empty object has no range to ask for.
            use_ranges = self.s3.head_object(**name)["ContentLength"] > 0

        params = dict(name)
        done = 0
        while length is None or done < length:
            size = min(buffer.size - done, self.part_size)
            if length is not None:
                size = min(size, length - done)
                if size == 0:
                    raise ValueError("the bytes do not fit the buffer")
            position = first + done
            if use_ranges:
                params["Range"] = f"bytes={position}-{position + size - 1}"
            response, count = self.get_piece(params, buffer.part(done, size))

            object_size = count
            if use_ranges or status_of(response) == 206:
                object_size = checked_object_size(response, position, count)
            available = object_size - first
            length = available if length is None else min(length, available)
            done += count
            # Any further request asks for a range of the same version (SIZE-3).
            use_ranges = True
            params["IfMatch"] = response["ETag"]

        if verify and is_whole_object:
            self.verify(name | {"IfMatch": params["IfMatch"]}, self.memory[buffer.part(0, done).as_slice()])
        return done

    def head_if_permitted(self, params: Json) -> Json | None:
        """Returns None if the server does not permit or support this HEAD, which is no reason to fail a GET."""
        try:
            response: Json = self.s3.head_object(**params)
        except ClientError as error:
            if status_of(error.response) in (400, 403, 405, 416, 501):
                return None
            raise
        return response

    def split_into_parts(self, version: Json, data: bytes, count: int) -> list[bytes] | None:
        """Cuts the bytes into the parts of their upload. Returns None if the server does not give the lengths."""
        parts = []
        start = 0
        for number in range(1, count + 1):
            head = self.head_if_permitted(version | {"PartNumber": number})
            if head is None:
                return None
            parts.append(data[start : start + head["ContentLength"]])
            start += head["ContentLength"]
        return parts if start == len(data) else None

    def verify(self, version: Json, data: bytes) -> None:
        """Raises if the object has a stored checksum, and the bytes do not match it (SUM-8)."""
        head = self.head_if_permitted(version | {"ChecksumMode": "ENABLED"})
        if head is None:
            return
        for kind, checksum in CHECKSUMS.items():
            stored = header_of(head, f"x-amz-checksum-{kind}")
            if stored is None:
                continue
            expected = base64.b64decode(stored.partition("-")[0])
            if checksum(data) == expected:
                return
            # An upload of N parts has an ETag that ends in -N. Its checksum can be that of its parts' checksums.
            count = head["ETag"].strip('"').partition("-")[2]
            if count.isdigit() and header_of(head, "x-amz-checksum-type") != "FULL_OBJECT":
                parts = self.split_into_parts(version, data, int(count))
                if parts is None or checksum(b"".join(map(checksum, parts))) == expected:
                    return
            raise ValueError(f"the bytes do not match the object's stored {kind} checksum")

    def put_piece(self, operation: Operation, params: Json, window: Span, try_rdma: bool) -> str:
        """Stores an object or a part with one PutObject or UploadPart. Returns its ETag."""
        data = self.memory[window.as_slice()]
        # The checksum is that of the payload, and not that of the empty HTTP body (SUM-4).
        params = params | {"ContentMD5": base64.b64encode(hashlib.md5(data).digest()).decode()}
        response = None
        if try_rdma and window.size > 0:
            response = self.send_with_token(operation, params, window, PUT_ACCESS)
        if response is not None:
            checked_count(response, window, is_get=False)
        else:
            response = self.send_without_token(operation, params | {"Body": data}, window.size)
        return str(response["ETag"])

    def put_in_parts(self, name: Json, buffer: Span) -> None:
        upload = name | {"UploadId": self.s3.create_multipart_upload(**name)["UploadId"]}
        try:
            parts = []
            for number, start in enumerate(range(0, buffer.size, self.part_size), 1):
                window = buffer.part(start, min(self.part_size, buffer.size - start))
                etag = self.put_piece(self.s3.upload_part, upload | {"PartNumber": number}, window, try_rdma=True)
                parts.append({"PartNumber": number, "ETag": etag})
            self.s3.complete_multipart_upload(MultipartUpload={"Parts": parts}, **upload)
        except Exception:
            with contextlib.suppress(Exception):
                self.s3.abort_multipart_upload(**upload)
            raise

    def put(self, name: Json, buffer: Span) -> int:
        """Stores the buffer as an object. Returns the number of bytes."""
        if buffer.size > self.part_size:
            self.put_in_parts(name, buffer)
        else:
            # A server that ignores tokens would replace the object with an empty one (FALL-6).
            self.put_piece(self.s3.put_object, name, buffer, try_rdma=self.server_supports_tokens)
        return buffer.size


def span_from(fields: Json) -> Span:
    """The adapter protocol leaves out a number that is 0."""
    return Span(fields.get("offset", 0), fields.get("length", 0))


class Adapter:
    """Speaks the adapter protocol (spec/adapter.md). It calls the client and reports the result, and judges nothing."""

    def hello(self, hello: Json) -> Json:
        self.file = os.open(hello["memory"], os.O_RDWR)
        self.memory = mmap.mmap(self.file, 0)
        self.target = Target(self.file)
        self.clients: dict[str, Client] = {}
        description = {
            "version": 1,
            "name": "boto3 sample",
            # Declare only what your client can do. An empty list is enough for a verdict on Core.
            "capabilities": [
                "byte_count",
                "fallback",
                "forbid_fallback",
                "part_size",
                "path",
                "range",
                "remap",
                "status",
            ],
            # The longest that one call can take when the server does not answer.
            "timeout_ms": 16000,
        }
        return {"description": description}

    def client_for(self, call: Json) -> Client:
        """Returns the client of the call's endpoint, ready to record the paths of a new call."""
        settings = call["client"]
        endpoint = settings["endpoint"]
        if endpoint not in self.clients:
            self.clients[endpoint] = Client(settings, self.target, self.memory)
        client = self.clients[endpoint]
        client.paths_used.clear()
        return client

    def get(self, call: Json) -> Json:
        client = self.client_for(call)
        name = {"Bucket": call["bucket"], "Key": call["key"]}
        buffer = span_from(call["buffer"])
        if "range" in call:
            wanted = span_from(call["range"])
            count = client.get(name, buffer, wanted.offset, wanted.size)
        else:
            count = client.get(name, buffer, verify=call.get("verify", False))
        return {"bytes": count, "path": self.path_of(client)}

    def put(self, call: Json) -> Json:
        client = self.client_for(call)
        name = {"Bucket": call["bucket"], "Key": call["key"]}
        count = client.put(name, span_from(call["buffer"]))
        return {"bytes": count, "path": self.path_of(client)}

    @staticmethod
    def path_of(client: Client) -> str:
        if len(client.paths_used) > 1:
            return "mixed"
        return next(iter(client.paths_used), "unknown")

    def remap(self, fields: Json) -> Json:
        """Maps a span again at the same address, as if the application had freed a buffer and allocated another."""
        pages = span_from(fields)
        address = ctypes.addressof(ctypes.c_char.from_buffer(self.memory, pages.offset))
        if map_pages(self.file, pages, address, MAP_FIXED) != address:
            raise OSError("cannot map the span again")
        return {}

    def answer(self, command: Json) -> Json:
        handlers = {"hello": self.hello, "get": self.get, "put": self.put, "remap": self.remap}
        try:
            for verb, handler in handlers.items():
                if verb in command:
                    return {"outcome": "completed"} | handler(command[verb])
        except ClientError as error:
            return {"outcome": "failed", "status": status_of(error.response), "message": repr(error)}
        except Exception as error:
            return {"outcome": "failed", "message": repr(error)}
        return {"outcome": "unsupported"}

    def run(self) -> None:
        for line in sys.stdin:
            command = json.loads(line)
            answer = self.answer(command) | {"id": command.get("id", 0)}
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    reject_truncated_heads()
    Adapter().run()
