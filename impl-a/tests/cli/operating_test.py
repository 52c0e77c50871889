"""What an operator relies on: a stop that drains, the allow-list, the metrics and the access log. It needs a fabric."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import unittest

import harness
import wire

DATA = os.urandom(100_000)


class Operating(unittest.TestCase):
    def setUp(self):
        self.work = self.enterContext(harness.workspace())
        (self.work / "in").write_bytes(DATA)

    def serve(self, *arguments):
        watched = ["--no-sync", "--metrics", "--access-log", self.work / "log"]
        self.server = self.enterContext(harness.serve(self.work / "store", *watched, *arguments))
        self.url = self.server.url

    def connect(self):
        return self.enterContext(wire.Connection(self.url))

    def put(self, *arguments, **options):
        return harness.objwire_a(
            "put", self.work / "in", "s3://bucket/k", "--endpoint", self.url, *arguments, **options
        )

    def get(self, *arguments, **options):
        return harness.objwire_a(
            "get", "s3://bucket/k", self.work / "out", "--endpoint", self.url, *arguments, **options
        )

    def await_metrics(self, expected):
        """A request is counted just after its answer."""

        def check():
            lines = wire.ask(self.url, "GET", "/.objwire/metrics").body.decode().splitlines()
            for line in lines:
                self.assertRegex(
                    line, r'^(# TYPE objwire_\w+ (counter|histogram)|objwire_\w+(\{\w+="[^ ]+"\})? [-+.e\d]+)$'
                )
            samples = {line.split()[0].removeprefix("objwire_"): line.split()[1] for line in lines}
            self.assertEqual({name: int(samples.get(name, -1)) for name in expected}, expected)
            return samples

        return harness.once_ready(check)

    def log(self):
        self.server.terminate()
        self.assertEqual(self.server.wait(harness.PATIENCE), 0)
        return [json.loads(line) for line in (self.work / "log").read_text().splitlines()]

    def test_a_stop_lets_running_requests_end_and_takes_no_more(self):
        self.serve("--timeout", "86400")
        idle, writer, reader = self.connect(), self.connect(), self.connect()
        idle.must("PUT", "/bucket/big", bytes(32 << 20))
        writer.start_put("k", len(DATA))
        reader.socket.sendall(wire.head(self.url, "GET", "/bucket/big"))
        response = reader.response()
        self.server.terminate()
        self.assertEqual(idle.socket.recv(1), b"")

        def refuses():
            # A connection that meets the listener as it closes is reset, which does not yet show anything.
            with (
                self.assertRaises(ConnectionRefusedError),
                contextlib.suppress(ConnectionResetError),
                wire.Connection(self.url),
            ):
                pass

        harness.once_ready(refuses)
        self.assertEqual(len(response.read()), 32 << 20)
        writer.socket.sendall(DATA)
        answer = writer.answer()
        self.assertEqual((answer.status, answer.headers["connection"]), (200, "close"))
        writer.socket.close()
        self.assertEqual(self.server.wait(harness.PATIENCE), 0)
        self.serve()
        self.assertEqual(wire.ask(self.url, "GET", "/bucket/k").body, DATA)

    def test_a_stop_ends_a_request_that_outlasts_the_time_out(self):
        self.serve("--timeout", "3")
        writer = self.connect()
        writer.start_put("k", 5 << 30)
        self.server.terminate()
        # Fast enough that only the stop can end it.
        while not select.select([writer.socket], [], [], 0.05)[0]:
            writer.socket.sendall(bytes(256 << 10))
        self.assertEqual(writer.answer().error, (503, "ServiceUnavailable"))
        self.assertEqual(self.server.wait(harness.PATIENCE), 0)
        self.assertEqual(os.listdir(self.work / "store" / "tmp"), [])
        self.assertEqual(os.listdir(self.work / "store/buckets/bucket.bucket/objects"), [])

    def test_tokens_and_connections_may_name_only_allowed_addresses(self):
        self.serve("--allow-address", "192.0.2.0/24", "--allow-address", "127.0.0.2/31")
        for route in (["--extensions", "none"], [], ["--no-dc"]):
            for copy in (self.put, self.get):
                self.assertIn("by RDMA (mlx5_1", copy(*route, "--no-fallback", "--rdma-device", "mlx5_1"))
                self.assertIn("may not name", copy(*route, "--no-fallback", "--rdma-device", "mlx5_0", status=1))
        self.assertIn("over HTTP", self.get("--no-rdma"))
        self.assertEqual(sum(line["rdma_bytes"] for line in self.log()), 6 * len(DATA))
        said = harness.objwire_a("serve", "--root", self.work / "store", "--allow-address", "10.0.0.0/33", status=2)
        self.assertIn("expected an address", said)

    def test_metrics_have_bytes_by_path_declines_by_reason_and_latency(self):
        self.serve()
        self.put()
        self.get()
        self.get()
        self.get("--no-rdma")
        self.assertEqual(wire.ask(self.url, "GET", "/bucket/absent").status, 404)
        self.assertEqual(wire.ask(self.url, "PUT", "/bucket/k", headers={"x-amz-rdma-token": "other.1"}).status, 501)
        samples = self.await_metrics(
            {
                'payload_bytes_total{operation="PutObject",path="rdma"}': len(DATA),
                'payload_bytes_total{operation="GetObject",path="rdma"}': 2 * len(DATA),
                'payload_bytes_total{operation="GetObject",path="http"}': len(DATA),
                'requests_total{operation="GetObject",status="404"}': 1,
                'declines_total{reason="RDMANotSupported"}': 1,
                'request_seconds_count{operation="GetObject"}': 4,
            }
        )
        buckets = [int(count) for name, count in samples.items() if re.match('.*_bucket.operation="GetObject"', name)]
        self.assertEqual((buckets, buckets[-1]), (sorted(buckets), 4))
        self.assertGreater(float(samples['request_seconds_sum{operation="GetObject"}']), 0)

    def test_metrics_are_off_by_default(self):
        with harness.serve(self.work / "store") as server, wire.Connection(server.url) as connection:
            connection.socket.sendall(b"GET /.objwire/metrics HTTP/1.1\r\n\r\n")
            self.assertEqual(connection.answer().error, (403, "AccessDenied"))

    def test_a_log_that_cannot_be_written_is_reported_once(self):
        errors = self.work / "errors"
        prefix = ["sh", "-c", 'exec "$@" 2>"$0"', errors]
        with harness.serve(self.work / "store", "--access-log", "/dev/full", prefix=prefix) as server:
            for _ in range(3):
                self.assertEqual(wire.ask(server.url, "HEAD", "/bucket").status, 200)
        self.assertEqual(errors.read_text().count("the access log is losing lines"), 1)

    def test_the_log_has_a_line_for_each_request_and_no_secret(self):
        self.serve()
        self.put("--extensions", "none", "--no-fallback")
        wire.ask(self.url, "GET", wire.path_of('a\n"b'))
        wire.ask(self.url, "GET", "/bucket/%FF")
        wire.ask(self.url, "GET", "/bucket/k", headers={"x-amz-rdma-token": "other.hush"})
        for request in (b"GET /bucket/k?X-Amz-Signature=hush HTTP/1.1\r\n\r\n", b"\xff\r\n\r\n"):
            with wire.Connection(self.url) as connection:
                connection.socket.sendall(request)
                connection.answer()
        log = self.log()
        fields = ("operation", "key", "status", "decline", "rdma_bytes", "http_bytes", "access_key")
        self.assertCountEqual(
            [(*(line[name] for name in fields), line["error"].split(":")[0]) for line in log],
            [
                ("PutObject", "k", 200, "", len(DATA), 0, harness.ACCESS_KEY, ""),
                ("GetObject", 'a\n"b', 404, "", 0, 0, harness.ACCESS_KEY, "NoSuchKey"),
                ("Unknown", "\ufffd", 400, "", 0, 0, harness.ACCESS_KEY, "InvalidArgument"),
                ("GetObject", "k", 200, "RDMANotSupported", 0, len(DATA), harness.ACCESS_KEY, ""),
                ("Unknown", "", 400, "", 0, 0, "", "AuthorizationHeaderMalformed"),
                ("Unknown", "", 400, "", 0, 0, "", "BadRequest"),
            ],
        )
        for line in log:
            self.assertRegex(f"{line['time']} {line['peer']} {line['microseconds']}", r"^\d{4}-\S+Z 127.0.0.1:\d+ \d+$")
        self.assertNotRegex(str(log), f"hush|{harness.SECRET_KEY}")

    def test_a_frozen_client_holds_only_its_own_transfer_and_not_for_long(self):
        self.serve("--staging-memory", "2MiB")
        self.put()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(harness.PATIENCE)
            to = ["--endpoint", f"http://127.0.0.1:{listener.getsockname()[1]}", "--extensions", "none"]
            command = [harness.PROGRAM, "get", "s3://bucket/k", self.work / "out", *to]
            client = self.enterContext(harness.background(*command, stderr=subprocess.DEVNULL))
            with self.enterContext(listener.accept()[0]).makefile("rb") as stream:
                request = b"".join(iter(stream.readline, b"\r\n")) + b"\r\n"
        client.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, client.pid, os.WSTOPPED)
        # Its request arrives twice. One copy takes the only staging memory, and waits for the client's NIC.
        copies = [self.connect(), self.connect()]
        for connection in copies:
            connection.socket.sendall(request)
        declined, failed = sorted((connection.answer() for connection in copies), key=lambda answer: answer.status)
        self.assertEqual((declined.headers["x-amz-rdma-reply"], declined.body), ("501", DATA))
        self.assertEqual(failed.error, (500, "RDMATransferFailed"))
        self.await_metrics({'declines_total{reason="RDMAOutOfResources"}': 1})
        client.kill()
        self.assertIn("by RDMA", self.get("--no-fallback"))


unittest.main()
