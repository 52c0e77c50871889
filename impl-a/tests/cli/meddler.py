"""A proxy that answers some requests itself, and passes the others on."""

import contextlib
import http.client
import http.server
import threading

import harness


def error(status, code):
    return status, f"<Error><Code>{code}</Code><Message>Made up.</Message></Error>".encode()


@contextlib.contextmanager
def meddling(upstream, decide):
    """Gives its URL. `decide(method, path, headers)` gives a status and a body, or None to pass the request on."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if made_up := decide(self.command, self.path, self.headers):
                status, body = made_up
                headers = [("content-length", len(body))]
            else:
                address = upstream.removeprefix("http://")
                with contextlib.closing(http.client.HTTPConnection(address, timeout=harness.PATIENCE)) as link:
                    link.request(self.command, self.path, body, dict(self.headers))
                    response = link.getresponse()
                    status, headers, body = response.status, response.getheaders(), response.read()
            self.send_response_only(status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        def __getattr__(self, name):
            if name.startswith("do_"):
                return self.answer
            raise AttributeError(name)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
