"""Signed S3 requests whose every byte the test controls, with no retries."""

import http.client
import socket
import urllib.parse
from xml.etree import ElementTree

import harness

try:
    import botocore.auth
    import botocore.awsrequest
    import botocore.credentials
except ImportError:
    harness.lacking("Python's boto3")


class Signer(botocore.auth.S3SigV4Auth):
    def __init__(self, payload_hash):
        super().__init__(botocore.credentials.Credentials(harness.ACCESS_KEY, harness.SECRET_KEY), "s3", "us-east-1")
        self.payload_hash = payload_hash

    def payload(self, request):
        return self.payload_hash


def path_of(key, query=""):
    return "/bucket/" + urllib.parse.quote(key) + (f"?{query}" if query else "")


def head(url, method, target, length=0, headers=None):
    request = botocore.awsrequest.AWSRequest(method, url + target, {"host": url.split("//")[1], **(headers or {})})
    Signer(request.headers.get("x-amz-content-sha256", "UNSIGNED-PAYLOAD")).add_auth(request)
    fields = [*request.headers.items(), *([] if length is None else [("content-length", length)])]
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in fields), "", ""]
    return "\r\n".join(lines).encode()


class Answer:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    def fields(self, name):
        return [element.text for element in ElementTree.fromstring(self.body).findall(f".//{{*}}{name}")]

    @property
    def error(self):
        return (self.status, self.fields("Code")[0]) if self.status >= 400 else None


class Connection:
    def __init__(self, url):
        self.url = url
        self.socket = socket.create_connection(("127.0.0.1", int(url.split(":")[-1])), harness.PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def response(self, method="GET"):
        response = http.client.HTTPResponse(self.socket, method=method)
        response.begin()
        return response

    def answer(self, method="GET"):
        return Answer(self.response(method))

    def ask(self, method, target, body=b"", headers=None):
        self.socket.sendall(head(self.url, method, target, len(body), headers))
        self.socket.sendall(body)
        return self.answer(method)

    def must(self, method, target, body=b"", headers=None):
        answer = self.ask(method, target, body, headers)
        assert answer.status < 300, (method, target, answer.status, answer.body)
        return answer

    def start_put(self, key, length):
        """Returns once the server is waiting for the body."""
        self.socket.sendall(head(self.url, "PUT", path_of(key), length, {"expect": "100-continue"}))
        interim = b""
        while not interim.endswith(b"\r\n\r\n"):
            byte = self.socket.recv(1)
            assert byte, interim
            interim += byte
        assert interim.startswith(b"HTTP/1.1 100"), interim

    def create_upload(self, key):
        return self.must("POST", path_of(key, "uploads=")).fields("UploadId")[0]

    def upload_part(self, key, upload, number, body):
        return self.ask("PUT", path_of(key, f"partNumber={number}&uploadId={upload}"), body)

    def complete(self, key, upload, etags, headers=None):
        parts = "".join(
            f"<Part><PartNumber>{n}</PartNumber><ETag>{tag}</ETag></Part>" for n, tag in enumerate(etags, 1)
        )
        body = f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>".encode()
        return self.ask("POST", path_of(key, f"uploadId={upload}"), body, headers)

    def upload(self, key, bodies, headers=None):
        """Starts an upload and sends its parts. Returns its id and their ETags."""
        upload = self.must("POST", path_of(key, "uploads="), headers=headers).fields("UploadId")[0]
        return upload, [self.upload_part(key, upload, n, body).headers["etag"] for n, body in enumerate(bodies, 1)]


def ask(url, method, target, body=b"", headers=None):
    """On a connection of its own."""
    with Connection(url) as connection:
        return connection.ask(method, target, body, headers)
