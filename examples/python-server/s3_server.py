#!/usr/bin/env python3
"""s3_server.py PORT: a small S3 server on Python's own HTTP, with RDMA from objwire's transfer layer.

It listens on loopback, and keeps its objects in memory. Its one account is that of AWS_ACCESS_KEY_ID and
AWS_SECRET_ACCESS_KEY. The code for RDMA is in get_object() and receive().
"""

import hashlib
import os
import re
import sys
import threading
from collections.abc import Mapping
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, unquote

from botocore.credentials import Credentials
from s3_checks import Refusal, check_conditions, check_digests, check_payload_hash, check_signature, select

from objwire import transfer
from objwire.transfer import AnswerKind

LARGEST_OBJECT = 256 << 20
METADATA = re.compile("content-type|cache-control|x-amz-meta-.*", re.IGNORECASE)
LACKING = re.compile("x-amz-(copy-source|server-side-encryption|object-lock|tagging|trailer).*|transfer-encoding", re.I)


class Stored(NamedTuple):
    data: bytes
    headers: dict[str, str]


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str] = {}
    body: bytes | memoryview = b""


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port: int, keys: Credentials) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.keys, self.rdma, self.lock = keys, transfer.Server(), threading.Lock()
        self.buckets: dict[str, dict[str, Stored]] = {}


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version, timeout, disable_nagle_algorithm = "HTTP/1.1", 30, True

    def serve(self) -> None:
        try:
            response = self.route(self.read_body())
        except Refusal as refusal:
            document = f"<Error><Code>{refusal.code}</Code></Error>".encode() if refusal.status >= 400 else b""
            response = Response(refusal.status, {"content-type": "application/xml"}, document)
        self.send_response(response.status)
        for name, value in {**response.headers, "content-length": str(len(response.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def read_body(self) -> bytes:
        length = self.headers.get("content-length", "0")
        if not re.fullmatch("[0-9]{1,20}", length) or int(length) > LARGEST_OBJECT:
            self.close_connection = True
            raise Refusal(400, "EntityTooLarge")
        self.close_connection |= "transfer-encoding" in self.headers
        if len(body := self.rfile.read(int(length))) != int(length):
            raise Refusal(400, "IncompleteBody")
        return body

    def route(self, body: bytes) -> Response:
        check_signature(self.command, self.path, self.headers, self.server.keys)
        check_payload_hash(self.headers, body)
        path, _, query = self.path.partition("?")
        bucket, _, key = unquote(path, errors="surrogateescape")[1:].partition("/")
        if parse_qs(query, keep_blank_values=True).keys() - {"x-id"} or any(map(LACKING.fullmatch, self.headers)):
            raise Refusal(501, "NotImplemented")
        if self.command == "PUT" and not key:
            self.server.buckets.setdefault(bucket, {})
            return Response(200)
        if (objects := self.server.buckets.get(bucket)) is None:
            raise Refusal(404, "NoSuchBucket")
        match self.command, bool(key):
            case "HEAD", False:
                return Response(200)
            case "DELETE", False:
                if objects:
                    raise Refusal(409, "BucketNotEmpty")
                self.server.buckets.pop(bucket, None)
                return Response(204)
            case "GET" | "HEAD", True:
                return self.get_object(objects.get(key))
            case "PUT", True:
                return self.put_object(objects, key, body)
            case "DELETE", True:
                with self.server.lock:
                    objects.pop(key, None)
                return Response(204)
        raise Refusal(501, "NotImplemented")

    def get_object(self, stored: Stored | None) -> Response:
        if not stored:
            raise Refusal(404, "NoSuchKey")
        check_conditions(self.headers, stored.headers["etag"], 304)
        data, headers = memoryview(stored.data), dict(stored.headers)
        part = select(self.headers, len(data))
        if self.command == "GET":
            # Every other check has passed, so the client's memory may now be touched.
            where = {"offset": part.start, "length": len(part)} if part else {}
            answer = self.server.rdma.get(self.headers, len(data), lambda at, size: data[at : at + size], **where)
            if answer.kind is AnswerKind.ERROR:
                return Response(answer.status, answer.headers, answer.body)
            headers |= answer.headers
            if answer.kind is AnswerKind.RDMA:
                return Response(answer.status, headers)
        if not part:
            return Response(200, headers, data)
        headers["content-range"] = f"bytes {part.start}-{part[-1]}/{len(data)}"
        return Response(206, headers, data[part.start : part.stop])

    def receive(self, body: bytes) -> tuple[transfer.Answer, bytes]:
        """Returns the payload, however it travels."""
        if (token := transfer.inspect_token(self.headers)) and token.size > LARGEST_OBJECT:
            raise Refusal(400, "EntityTooLarge")
        pieces: list[bytes] = []
        answer = self.server.rdma.put(self.headers, pieces.append)
        if answer.kind is AnswerKind.HTTP:
            check_digests(self.headers, body)
            return answer, body
        return answer, b"".join(pieces)

    def put_object(self, objects: dict[str, Stored], key: str, body: bytes) -> Response:
        answer, data = self.receive(body)
        if answer.kind is AnswerKind.ERROR:
            return Response(answer.status, answer.headers, answer.body)
        etag = {"etag": f'"{hashlib.md5(data).hexdigest()}"'}
        metadata = {name.lower(): value for name, value in self.headers.items() if METADATA.fullmatch(name)}
        with self.server.lock:
            check_conditions(self.headers, objects[key].headers["etag"] if key in objects else None, 412)
            objects[key] = Stored(data, metadata | etag | {"last-modified": formatdate(usegmt=True)})
        return Response(200, {**answer.headers, **etag})


if __name__ == "__main__":
    account = [os.environ.get(name) for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")]
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal() or not all(account):
        sys.exit(__doc__)
    with Server(int(sys.argv[1]), Credentials(*account)) as server:
        print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
