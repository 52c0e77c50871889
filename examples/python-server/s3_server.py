#!/usr/bin/env python3
"""s3_server.py PORT: a small S3 server on Python's own HTTP, with RDMA from objwire's transfer layer.

It listens on loopback, and keeps its objects in memory. Its one account is that of AWS_ACCESS_KEY_ID and
AWS_SECRET_ACCESS_KEY. The code for RDMA is in get_object() and receive().
"""

import os
import re
import sys
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote
from xml.sax.saxutils import escape

from botocore.credentials import Credentials
from objwire import transfer
from objwire.transfer import AnswerKind
from s3_bucket import Bucket, Stored
from s3_checks import Refusal, check_conditions, check_digests, check_payload_hash, check_signature, select

LARGEST_PAYLOAD = 256 << 20
LACKING = re.compile("x-amz-(copy-source|server-side-encryption|object-lock|tagging|trailer).*|transfer-encoding", re.I)


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str] = {}
    body: bytes | memoryview = b""


def document(root: str, content: str, status: int = 200) -> Response:
    return Response(status, {"content-type": "application/xml"}, f"<{root}>{content}</{root}>".encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port: int, keys: Credentials) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.keys, self.rdma = keys, transfer.Server()
        self.buckets: dict[str, Bucket] = {}


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version, timeout, disable_nagle_algorithm = "HTTP/1.1", 30, True

    def serve(self) -> None:
        try:
            response = self.route(self.read_body())
        except Refusal as refusal:
            response = document("Error", f"<Code>{refusal.code}</Code>", refusal.status)
        self.send_response(response.status)
        for name, value in {**response.headers, "content-length": str(len(response.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD" and response.status != 304:
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def read_body(self) -> bytes:
        length = self.headers.get("content-length", "0")
        if not re.fullmatch("[0-9]{1,20}", length) or int(length) > LARGEST_PAYLOAD:
            self.close_connection = True
            raise Refusal(400, "EntityTooLarge")
        self.close_connection |= "transfer-encoding" in self.headers
        if len(body := self.rfile.read(int(length))) != int(length):
            raise Refusal(400, "IncompleteBody")
        return body

    def route(self, body: bytes) -> Response:
        check_signature(self.command, self.path, self.headers, self.server.keys)
        check_payload_hash(self.headers, body)
        if any(map(LACKING.fullmatch, self.headers)):
            raise Refusal(501, "NotImplemented")
        path, _, rest = self.path.partition("?")
        name, _, key = unquote(path)[1:].partition("/")
        query = {field: value for field, value in parse_qsl(rest, keep_blank_values=True) if field != "x-id"}
        if self.command == "PUT" and not key and not query:
            self.server.buckets.setdefault(name, Bucket())
        if not (bucket := self.server.buckets.get(name)):
            raise Refusal(404, "NoSuchBucket")
        return self.on_object(bucket, key, query, body) if key else self.on_bucket(name, bucket, query)

    def on_bucket(self, name: str, bucket: Bucket, query: dict[str, str]) -> Response:
        match self.command, sorted(query):
            case "PUT" | "HEAD", []:
                return Response(200)
            case "GET", ["list-type"] | ["list-type", "prefix"]:
                keys = [escape(key) for key in sorted(bucket.objects) if key.startswith(query.get("prefix", ""))]
                return document("ListBucketResult", "".join(f"<Contents><Key>{key}</Key></Contents>" for key in keys))
            case "DELETE", []:
                if bucket.objects:
                    raise Refusal(409, "BucketNotEmpty")
                self.server.buckets.pop(name, None)
                return Response(204)
        raise Refusal(501, "NotImplemented")

    def on_object(self, bucket: Bucket, key: str, query: dict[str, str], body: bytes) -> Response:
        match self.command, sorted(query):
            case "GET" | "HEAD", []:
                return self.get_object(bucket.objects.get(key))
            case "PUT", []:
                return self.receive(body, lambda data: bucket.store(key, data, self.headers, self.headers))
            case "DELETE", []:
                bucket.objects.pop(key, None)
                return Response(204)
            case "POST", ["uploads"]:
                upload_id = bucket.start_upload(key, self.headers)
                return document("InitiateMultipartUploadResult", f"<UploadId>{upload_id}</UploadId>")
            case "PUT", ["partNumber", "uploadId"]:
                upload = bucket.upload(key, query["uploadId"])
                return self.receive(body, lambda data: upload.store(query["partNumber"], data))
            case "POST", ["uploadId"]:
                etag = bucket.complete_upload(key, query["uploadId"], self.headers, body)
                return document("CompleteMultipartUploadResult", f"<ETag>{etag}</ETag>")
            case "DELETE", ["uploadId"]:
                bucket.uploads.pop((key, query["uploadId"]), None)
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

    def receive(self, body: bytes, commit: Callable[[bytes], str]) -> Response:
        """Gives the payload to `commit`, however it travels. That returns the ETag."""
        if (token := transfer.inspect_token(self.headers)) and token.size > LARGEST_PAYLOAD:
            raise Refusal(400, "EntityTooLarge")
        pieces: list[bytes] = []
        answer = self.server.rdma.put(self.headers, pieces.append)
        if answer.kind is AnswerKind.ERROR:
            return Response(answer.status, answer.headers, answer.body)
        if answer.kind is AnswerKind.HTTP:
            check_digests(self.headers, body)
            pieces = [body]
        return Response(200, {**answer.headers, "etag": commit(b"".join(pieces))})


if __name__ == "__main__":
    account = [os.environ.get(name) for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")]
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal() or not all(account):
        sys.exit(__doc__)
    with Server(int(sys.argv[1]), Credentials(*account)) as server:
        print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
