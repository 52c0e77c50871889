"""How the client finds a server by name. The test has its own network, hosts file and name server."""

import os
import select
import signal
import socket
import subprocess
import unittest

import harness
import wire
from meddler import meddling


class Names(unittest.TestCase):
    def setUp(self):
        self.work = self.enterContext(harness.workspace())

    def replace(self, path, text):
        (self.work / os.path.basename(path)).write_text(text)
        harness.run("mount", "--bind", self.work / os.path.basename(path), path)
        self.addCleanup(harness.run, "umount", path)

    def get(self, endpoint, *arguments):
        return ["get", "s3://bucket/k", "-", "--no-rdma", "--endpoint", endpoint, *arguments]

    def silent_name_server(self):
        """A look-up would take 150 seconds, which is longer than the test waits."""
        server = self.enterContext(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        server.bind(("127.0.0.1", 53))
        self.replace("/etc/nsswitch.conf", "hosts: dns\n")
        self.replace("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
        return server

    def test_a_virtual_host_names_the_bucket(self):
        self.replace("/etc/nsswitch.conf", "hosts: files\n")
        self.replace("/etc/hosts", "127.0.0.1 bucket.store.test\n")
        seen = []
        with meddling(None, lambda _, path, headers: seen.append((path, headers["host"])) or (200, b"data")) as url:
            host = url.replace("http://127.0.0.1", "store.test")
            got = harness.run(harness.PROGRAM, *self.get(f"http://{host}", "--virtual-host"))
        self.assertEqual((got.stdout, seen), (b"data", [("/k", f"bucket.{host}")]))

    def test_a_slow_look_up_ends_at_the_time_out(self):
        self.silent_name_server()
        said = harness.objwire_a(*self.get("http://store.test:9000", "--timeout", "1"), status=1)
        self.assertIn("while its name was looked up", said)

    def test_a_slow_look_up_can_be_interrupted(self):
        server = self.silent_name_server()
        command = [harness.PROGRAM, *self.get("http://store.test:9000", "--timeout", "86400")]
        with harness.background(*command, stderr=subprocess.DEVNULL) as client:
            self.assertTrue(select.select([server], [], [], harness.PATIENCE)[0])
            client.send_signal(signal.SIGTERM)
            self.assertEqual(client.wait(harness.PATIENCE), 130)

    def test_a_silent_address_is_passed_over(self):
        url = self.enterContext(harness.serve(self.work / "store", "--no-rdma", "--no-sync")).url
        wire.ask(url, "PUT", "/bucket/k", b"data")
        port = int(url.split(":")[-1])
        # A listener whose queue is full answers nothing.
        self.enterContext(socket.create_server(("::1", port), family=socket.AF_INET6, backlog=0))
        self.enterContext(socket.create_connection(("::1", port)))
        self.replace("/etc/nsswitch.conf", "hosts: files\n")
        self.replace("/etc/hosts", "::1 store.test\n127.0.0.1 store.test\n")
        self.assertEqual(socket.getaddrinfo("store.test", port)[0][4][0], "::1")
        got = harness.run(harness.PROGRAM, *self.get(f"http://store.test:{port}", "--timeout", "86400"))
        self.assertEqual(got.stdout, b"data")

    def test_a_certificate_must_name_the_host(self):
        certificate, key = harness.certificate(self.work)
        tls = ["--tls-cert", certificate, "--tls-key", key]
        url = self.enterContext(harness.serve(self.work / "store", "--no-rdma", "--no-sync", *tls)).url
        self.replace("/etc/nsswitch.conf", "hosts: files\n")
        self.replace("/etc/hosts", "127.0.0.1 store.test\n")
        self.assertIn("NoSuchKey", harness.objwire_a(*self.get(url, "--ca-file", certificate), status=1))
        by_name = self.get(url.replace("127.0.0.1", "store.test"), "--ca-file", certificate)
        self.assertIn("certificate verify failed", harness.objwire_a(*by_name, status=1))


harness.need("ip", "openssl")
harness.enter_namespaces("--mount", "--net")
harness.run("ip", "link", "set", "lo", "up")
unittest.main()
