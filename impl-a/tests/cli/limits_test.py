"""Limits are refused at once, and slow or vanishing clients cost nothing lasting."""

import contextlib
import functools
import os
import select
import socket
import ssl
import struct
import time
import unittest

import harness
import wire

BIG = bytes(32 << 20)


def reset(connection):
    connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.socket.close()


class Limits(unittest.TestCase):
    def setUp(self):
        self.work = self.enterContext(harness.workspace())

    def serve(self, *arguments):
        self.server = self.enterContext(harness.serve(self.work / "store", "--no-rdma", "--no-sync", *arguments))
        self.url = self.server.url
        self.at_rest = self.holdings()

    def connect(self):
        return self.enterContext(wire.Connection(self.url))

    def holdings(self):
        """Descriptors, threads and unfinished files."""
        folders = (f"/proc/{self.server.pid}/fd", f"/proc/{self.server.pid}/task", self.work / "store" / "tmp")
        return [len(os.listdir(folder)) for folder in folders]

    def await_rest(self):
        harness.once_ready(lambda: self.assertEqual(self.holdings(), self.at_rest))

    def refusal(self, request):
        """The time-out is a day, so a server that waited for the rest of the request would fail the test."""
        connection = self.connect()
        connection.socket.sendall(request)
        answer = connection.answer()
        self.assertEqual(answer.headers["connection"], "close")
        connection.socket.close()
        return answer.error

    def test_a_head_past_the_limit(self):
        self.serve("--timeout", "86400")
        self.connect().must("GET", "/bucket", headers={"x-padding": "p" * 31_000})
        for request in (
            b"GET / HTTP/1.1\r\nx-padding: " + b"p" * 33_000,
            b"GET / HTTP/1.1\r\n" + b"a: b\r\n" * 6000,
            b"GET /" + b"p" * 33_000,
        ):
            self.assertEqual(self.refusal(request), (400, "BadRequest"))
        metadata = {"x-amz-meta-a": "m" * 8200}
        self.assertEqual(self.refusal(wire.head(self.url, "PUT", "/bucket/k", 1, metadata)), (400, "MetadataTooLarge"))

    def test_a_body_past_the_limit_is_refused_before_it_comes(self):
        self.serve("--timeout", "86400")
        for method, target, limit in [
            ("PUT", "/bucket/k", 5 << 30),
            ("POST", "/bucket?delete=", 2 << 20),
            ("POST", "/bucket/k?uploadId=u", 2 << 20),
            ("PUT", "/another", 64 << 10),
            ("POST", "/.objwire/1", 64 << 10),
        ]:
            request = wire.head(self.url, method, target, limit + 1, {"x-amz-content-sha256": "0" * 64})
            self.assertEqual(self.refusal(request), (400, "EntityTooLarge"), target)
        self.assertEqual(self.refusal(b"PUT /bucket/k HTTP/1.1\r\ncontent-length: 9\r\n\r\n"), (403, "AccessDenied"))
        self.await_rest()

    def test_a_body_of_no_stated_length_is_cut_off_at_the_limit(self):
        self.serve("--timeout", "86400")
        chunked = wire.head(self.url, "PUT", "/another", None, {"transfer-encoding": "chunked"})
        self.assertEqual(self.refusal(chunked + b"ffffff\r\n" + bytes(70_000)), (400, "EntityTooLarge"))
        self.assertEqual(self.refusal(chunked + b"1;" + b"e" * 70_000), (400, "IncompleteBody"))

    def test_idle_and_slow_connections_make_way_for_other_clients(self):
        self.serve("--timeout", "86400")
        wire.ask(self.url, "PUT", "/bucket/big", BIG)
        crowd = [self.connect() for _ in range(600)]
        for connection in crowd[::2]:
            connection.socket.sendall(b"GET / HTTP/1.1\r\nx-slow: ")
        for _ in range(3):
            self.assertTrue(wire.ask(self.url, "GET", "/bucket/big").body == BIG)
        self.assertLessEqual(self.holdings()[0], self.at_rest[0] + 512 + 2)
        for connection in crowd:
            connection.socket.close()
        self.await_rest()

    def list_while_dripping(self, slow, drip):
        with wire.Connection(self.url) as other:
            other.socket.sendall(wire.head(self.url, "GET", "/bucket"))
            while not select.select([other.socket], [], [], 0.02)[0]:
                for connection in slow:
                    with contextlib.suppress(ConnectionError):
                        connection.socket.send(drip)
            self.assertEqual(other.answer().fields("Key"), ["big"])

    def test_no_way_of_being_slow_keeps_a_place(self):
        self.serve("--timeout", "86400", "--max-connections", "2")
        wire.ask(self.url, "PUT", "/bucket/big", BIG)
        for name, start, drip in [
            ("a head", b"GET / HTTP/1.1\r\nx-slow: ", b"x"),
            ("a body", wire.head(self.url, "PUT", "/bucket/k", 1 << 20), b"x"),
            ("not reading", wire.head(self.url, "GET", "/bucket/big"), b""),
            ("unsigned requests", b"", b"HEAD / HTTP/1.1\r\n\r\n"),
        ]:
            with self.subTest(name):
                self.await_rest()
                slow = [self.connect(), self.connect()]
                for connection in slow:
                    connection.socket.sendall(start)
                # On a busy machine, a client may be refused before the server has seen the others as slow.
                harness.once_ready(functools.partial(self.list_while_dripping, slow, drip))
                for connection in slow:
                    connection.socket.close()

    def test_an_idle_connection_goes_before_a_slow_request(self):
        self.serve("--timeout", "86400", "--max-connections", "2")
        slow, idle = self.connect(), self.connect()
        slow.start_put("k", 4)
        idle.must("HEAD", "/bucket")
        time.sleep(1.5)
        self.connect().must("HEAD", "/bucket")
        self.assertEqual(idle.socket.recv(1), b"")
        slow.socket.sendall(b"data")
        self.assertEqual(slow.answer().status, 200)

    def test_slow_clients_are_dropped(self):
        self.serve()
        self.connect().must("PUT", "/bucket/k", BIG)
        self.server.kill()
        self.server.wait()
        self.serve("--timeout", "1")
        silent, head, body, reader = (self.connect() for _ in range(4))
        head.socket.sendall(b"GET / HTTP/1.1\r\nx-slow: ")
        body.socket.sendall(wire.head(self.url, "PUT", "/bucket/k", 1 << 20))
        reader.socket.sendall(wire.head(self.url, "GET", "/bucket/k"))
        # These are never silent for as long as the time-out.
        trickling, end = {head.socket, body.socket}, time.monotonic() + harness.PATIENCE
        while trickling := trickling - set(select.select(trickling, [], [], 0.1)[0]):
            self.assertLess(time.monotonic(), end)
            for one in trickling:
                with contextlib.suppress(ConnectionError):
                    one.send(b"x")
        self.assertEqual(body.answer().error, (400, "RequestTimeout"))
        self.assertEqual(silent.socket.recv(1), b"")
        self.await_rest()

    def test_vanishing_clients_are_noticed_at_once(self):
        self.serve("--timeout", "86400")
        wire.ask(self.url, "PUT", "/bucket/k", BIG)
        for vanish in (reset, lambda connection: connection.socket.close()) * 10:
            silent, head, body, reader = (self.connect() for _ in range(4))
            head.socket.sendall(b"GET / HT")
            body.start_put("k", 1 << 20)
            body.socket.sendall(b"new" * 100_000)
            reader.socket.sendall(wire.head(self.url, "GET", "/bucket/k"))
            reader.socket.recv(1)
            for connection in (silent, head, body, reader):
                vanish(connection)
        self.await_rest()
        self.assertTrue(wire.ask(self.url, "GET", "/bucket/k").body == BIG)

    def test_https_drops_stalled_handshakes_and_plain_text(self):
        certificate, key = harness.certificate(self.work)
        self.serve("--tls-cert", certificate, "--tls-key", key, "--timeout", "1")
        stalled, plain = self.connect(), self.connect()
        stalled.socket.sendall(b"\x16\x03\x01\x02\x00")
        plain.socket.sendall(wire.head(self.url, "GET", "/bucket"))
        for connection in (stalled, plain):
            self.assertNotIn(b"HTTP", connection.socket.makefile("rb").read())
        self.await_rest()

    def test_a_stalled_handshake_makes_way_too(self):
        certificate, key = harness.certificate(self.work)
        self.serve("--tls-cert", certificate, "--tls-key", key, "--timeout", "86400", "--max-connections", "1")
        stalled, admitted = self.connect(), self.connect()
        stalled.socket.sendall(b"\x16\x03\x01\x02\x00")
        context = ssl.create_default_context(cafile=certificate)
        admitted.socket = context.wrap_socket(admitted.socket, server_hostname="127.0.0.1")
        admitted.must("HEAD", "/bucket")
        self.assertEqual(stalled.socket.recv(1), b"")


harness.need("openssl")
unittest.main()
