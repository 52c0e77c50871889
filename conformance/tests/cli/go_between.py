"""An HTTP proxy that edits requests and responses, to make the suite's own peers into other products."""

import contextlib
import hashlib
import hmac
import http.client
import http.server
import re
import threading
from urllib.parse import parse_qsl, quote, urlsplit

from harness import KEYS


def resign(method, target, headers):
    """Signs every header that is there. Names are in lower case."""
    scope = re.search(r"Credential=[^/]+/([^,]+)", headers.pop("authorization"))[1]
    path, _, query = target.partition("?")
    query = "&".join(f"{name}={quote(value, '')}" for name, value in sorted(parse_qsl(query, True)))
    names = sorted(headers)
    lines = [method, path, query, *(f"{name}:{headers[name]}" for name in names), "", ";".join(names)]
    digest = hashlib.sha256("\n".join([*lines, headers["x-amz-content-sha256"]]).encode()).hexdigest()
    key = ("AWS4" + KEYS["AWS_SECRET_ACCESS_KEY"]).encode()
    for step in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, step.encode(), "sha256")
    credential = f"{KEYS['AWS_ACCESS_KEY_ID']}/{scope}"
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders={';'.join(names)}, Signature={key.hex()}"
    )


@contextlib.contextmanager
def go_between(url, on_request=None, on_response=None, on_token=None, seen=None):
    """Yields its URL. `on_request` edits the headers; `on_response` returns a new (status, headers, body), or None.

    With `on_token`, a request that has a token is not passed on: that function gets its socket. The method and
    the target of each request are appended to the list `seen`.
    """

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            asked = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(asked.get("content-length", 0)))
            if seen is not None:
                seen.append((self.command, self.path))
            if on_token and "x-amz-rdma-token" in asked:
                self.close_connection = True
                with contextlib.suppress(OSError):
                    on_token(self.connection)
                return
            headers = dict(asked)
            if on_request:
                on_request(headers)
            if headers != asked and "authorization" in headers:
                resign(self.command, self.path, headers)
            with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)) as upstream:
                upstream.request(self.command, self.path, body or None, headers)
                real = upstream.getresponse()
                answer = real.status, {name.lower(): value for name, value in real.getheaders()}, real.read()
            status, headers, body = (on_response and on_response(asked, *answer)) or answer
            if self.command != "HEAD":
                headers["content-length"] = str(len(body))
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_PUT = do_POST = do_HEAD = do_DELETE = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()
