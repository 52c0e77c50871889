"""The commands, as a user runs them, on whatever devices the machine has."""

import errno
import http.client
import os
import socket

from proxy import Proxy
from support import KEY, PROGRAM, SECRET, Rig, answers, make_bucket, run, url, wait_until


def refuses(port):
    with socket.socket() as probe:
        probe.settimeout(10)
        return probe.connect_ex(("127.0.0.1", port)) == errno.ECONNREFUSED


with Rig() as rig:
    port, server = rig.serve()
    make_bucket(url(port), "bucket")
    endpoint = ["--endpoint", url(port)]
    source, copy = rig.folder / "source", rig.folder / "copy"

    for size in (0, (32 << 20) + 1, 1000):
        source.write_bytes(os.urandom(size))
        assert f"{size} bytes, path: " in run(PROGRAM, "put", source, "s3://bucket/a b/../c", *endpoint)
        said = run(PROGRAM, "get", "s3://bucket/a b/../c", copy, *endpoint)
        assert copy.read_bytes() == source.read_bytes()
    if "no RDMA device" in said:
        assert "path: http" in said
        assert "no RDMA device" in run(PROGRAM, "put", source, "s3://bucket/k", *endpoint, "--no-fallback", status=1)

    # A failed get keeps the old file, and leaves no other.
    assert "NoSuchKey" in run(PROGRAM, "get", "s3://bucket/missing", copy, *endpoint, status=1)
    assert copy.read_bytes() == source.read_bytes()
    assert sorted(rig.folder.iterdir()) == [copy, source]
    assert "s3://BUCKET/KEY" in run(PROGRAM, "get", "bucket/key", copy, *endpoint, status=1)
    run(PROGRAM, "get", status=2)
    assert "10.0.0.1/8" in run(PROGRAM, "serve", "--allow-address", "::1", "--allow-address", "10.0.0.1/8", status=2)

    # There is no default key, and a profile will do.
    bare = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    bare["HOME"] = str(rig.folder)
    assert "no credentials" in run(PROGRAM, "serve", "--listen", "127.0.0.1:0", status=1, env=bare)
    (rig.folder / ".aws").mkdir()
    profiles = f"[default]\naws_access_key_id={KEY}\naws_secret_access_key=wrong\n"
    profiles += f"[good]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    (rig.folder / ".aws/credentials").write_text(profiles)
    run(PROGRAM, "put", source, "s3://bucket/k", *endpoint, env=bare | {"AWS_PROFILE": "good"})
    assert "SignatureDoesNotMatch" in run(PROGRAM, "put", source, "s3://bucket/k", *endpoint, status=1, env=bare)

    # --profile outranks the variables, and a file may be saved in any usual way.
    token, long_name = "t" * 3000, "p" * 60
    with_token = rig.port()
    rig.start(PROGRAM, "serve", "--listen", f"127.0.0.1:{with_token}", AWS_SESSION_TOKEN=token)
    wait_until("objwire-b", lambda: answers(url(with_token)))
    get = [PROGRAM, "get", "s3://none/k", copy, "--endpoint-url", url(with_token), "--profile"]
    keys = bare | {"AWS_ACCESS_KEY_ID": "other", "AWS_SECRET_ACCESS_KEY": "other"}
    clean = f"[good]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\naws_session_token = {token}"
    alike = clean.replace("good", long_name) + f"\n[{long_name}2]\naws_session_token = wrong"
    for name, saved, expected in (
        ("good", clean.encode("utf-8-sig"), "NoSuchBucket"),
        ("good", clean.replace("\n", "\r\n").encode(), "NoSuchBucket"),
        ("good", clean.replace(" = ", ": ").encode(), "NoSuchBucket"),
        ("good", clean.replace("\n", "\n# A comment\n  ").encode(), "NoSuchBucket"),
        (long_name, alike.encode(), "NoSuchBucket"),
        ("good", clean.encode("utf-16"), "save it as UTF-8"),
        ("good", clean.replace("id = ", "id ").encode(), "credentials: line 2 "),
        ("absent", clean.encode(), "the profile 'absent' is missing"),
    ):
        (rig.folder / ".aws/credentials").write_bytes(saved)
        assert expected in run(*get, name, status=1, env=keys), saved

    # An option outranks its variable.
    proxy, attempts = Proxy(rig, port), []

    def drop(request):
        attempts.append(request.command)
        raise ConnectionError

    proxy.before = drop
    source.write_bytes(b"")
    put = [PROGRAM, "put", source, "s3://bucket/k", "--endpoint", url(proxy.server_port)]
    for options, expected in (([], 2), (["--max-attempts", "3"], 3)):
        attempts.clear()
        run(*put, *options, status=1, env=os.environ | {"AWS_MAX_ATTEMPTS": "2"})
        assert attempts.count("PUT") == expected
    assert "max-attempts" in run(*put, status=2, env=os.environ | {"AWS_MAX_ATTEMPTS": "0"})
    elsewhere = os.environ | {"AWS_ENDPOINT_URL": url(proxy.server_port)}
    run(PROGRAM, "get", "s3://bucket/k", copy, *endpoint, env=elsewhere)
    assert "--endpoint" in run(PROGRAM, "get", "s3://bucket/k", copy, status=2)

    # A request that is under way at SIGTERM still gets its answer.
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("GET", "/")
    connection.getresponse().read()
    connection.putrequest("PUT", "/bucket/k")
    connection.putheader("Content-Length", str((32 << 20) + 1))
    connection.endheaders(bytes(32 << 20))  # More than the sockets hold, so the server has begun.
    server.terminate()
    wait_until("the server to stop listening", lambda: refuses(port))
    connection.send(b"x")
    assert connection.getresponse().status == 403
    assert server.wait(60) == 0
