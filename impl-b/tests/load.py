"""A server and a gateway with crowds of slow clients, a faulty upstream and abandoned uploads; and their logs."""

import contextlib
import os
import re
import socket

from proxy import Proxy
from support import SECRET, SIGNING, Rig, make_bucket, need, signed_curl, url, wait_until


def connect(port, first):
    peer = socket.create_connection(("127.0.0.1", port), timeout=60)
    peer.sendall(first)
    return peer


def is_open(peer):
    peer.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        peer.recv(1)
        return False
    return True


def crowd():
    starts = (b"", b"GET / HTTP/1.1\r\nA: ", b"PUT /bucket/k HTTP/1.1\r\nHost: a\r\nContent-Length: 999\r\n\r\nx")
    for port in (server, gateway):
        with contextlib.ExitStack() as stack:
            peers = [stack.enter_context(connect(port, starts[number % 3])) for number in range(600)]
            assert "<Name>bucket</Name>" in signed_curl(url(port) + "/")
            assert any(map(is_open, peers)), "the answer came only after the crowd had timed out"


def missing_length():
    for port in (server, gateway):
        signed_curl("-X", "PUT", "--data-binary", "old", url(port) + "/bucket/k")
        assert "411" in signed_curl("-X", "PUT", url(port) + "/bucket/k", status=22)
        assert signed_curl(url(port) + "/bucket/k") == "old"


def dropped_connection():
    dropped = []

    def drop(request):
        if request.answered:
            dropped.append(request.command)
            raise ConnectionError

    proxy.before = drop
    source = rig.folder / "source"
    for size, *options in ((10,), (500_000,), (3 << 20,), (10, "-H", "If-Match: *")):
        source.write_text(os.urandom(size // 2).hex())
        signed_curl(url(gateway) + "/")  # Leaves a kept connection.
        signed_curl("-T", source, *options, url(gateway) + "/bucket/k")
        assert signed_curl(url(server) + "/bucket/k") == source.read_text()
    assert dropped.count("PUT") == 3, (
        dropped
    )  # The conditional one may not be sent twice, so it takes a new connection.


def stalled_upstream():
    for method in ("GET", "PUT"):
        came, left = proxy.stall(lambda request: True)
        request = ["-X", method, "-H", "Content-Length: 0", url(gateway) + "/bucket/stalled"]
        client = rig.start(need("curl"), "-s", *SIGNING, *request)
        wait_until("the request", lambda came=came: came)
        client.kill()
        wait_until("the gateway to let go", lambda left=left: left)
        entry = rf'method="{method}" target="/bucket/stalled" .* note="The client left.*cancelled'
        wait_until("the error log", lambda entry=entry: re.search(entry, errors.read_text()))


def logs():
    with connect(gateway, b'GET /a"\x1b\xff?X-Amz-Signature=hidden HTTP/1.1\r\nHost: a\r\n\r\n') as peer:
        assert peer.recv(12) == b"HTTP/1.1 403"
    wait_until("the access log", lambda: r'"/a\x22\x1b\xff?X-Amz-Signature" status=403' in access.read_text("ascii"))
    assert 'client="127.0.0.1" method="PUT" target="/bucket/k" status=200 in=3 ' in access.read_text()
    assert "status=411" not in errors.read_text()
    for secret in ("hidden", SECRET, "Signature="):
        assert secret not in access.read_text() + errors.read_text()


def abandoned_upload():
    port, _ = rig.serve("--expire-uploads", "0.1")
    make_bucket(url(port), "bucket")
    assert "<UploadId>" in signed_curl("-X", "POST", url(port) + "/bucket/k?uploads=")
    wait_until("the upload to expire", lambda: "<Upload>" not in signed_curl(url(port) + "/bucket?uploads="))


with Rig() as rig:
    access, errors = rig.folder / "access.log", rig.folder / "error.log"
    server, _ = rig.serve("--error-log", os.devnull)
    proxy = Proxy(rig, server)
    gateway, _ = rig.serve("--upstream", url(proxy.server_port), "--access-log", access, "--error-log", errors)
    make_bucket(url(server), "bucket")
    for test in (crowd, missing_length, dropped_connection, stalled_upstream, logs, abandoned_upload):
        test()
        proxy.reset()
