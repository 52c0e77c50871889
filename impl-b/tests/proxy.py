"""An HTTP proxy on loopback whose hooks let a test stall, drop or change what passes."""

import contextlib
import http.client
import http.server
import threading


class Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    answered = 0  # On this connection.

    def handle(self):
        with contextlib.suppress(ConnectionError):  # Tests end their clients at any time.
            super().handle()

    def handle_expect_100(self):
        return True  # relay() sends it, after the hook.

    def relay(self):
        self.server.before(self)
        if self.headers["Expect"]:
            super().handle_expect_100()
            del self.headers["Expect"]
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.target, timeout=60)) as target:
            target.request(self.command, self.path, body, dict(self.headers))
            response = target.getresponse()
            body = response.read()
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            self.send_header(name, self.server.headers.get(name, value))
        self.end_headers()
        self.wfile.write(body)
        self.answered += 1

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


class Proxy(http.server.ThreadingHTTPServer):
    """`before` sees each request's head, and may raise ConnectionError. `headers` replace those of each answer."""

    def __init__(self, rig, target):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target = target
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        rig.enter_context(self)
        rig.callback(self.shutdown)

    def reset(self):
        self.before, self.headers = lambda request: None, {}

    def stall(self, wanted):
        """Holds each `wanted` request until its client leaves. Returns the lists of those that came and that left."""
        came, left = [], []

        def hold(request):
            if wanted(request):
                came.append(request)
                with contextlib.suppress(ConnectionError):
                    request.rfile.read()
                left.append(request)
                raise ConnectionError

        self.before = hold
        return came, left
