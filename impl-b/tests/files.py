"""What get and put do with files, pipes and signals, and with an object that fails its checksum."""

import json
import mmap
import os
import signal
import subprocess
from pathlib import Path

from proxy import Proxy
from support import PROGRAM, Rig, make_bucket, run, signed_curl, url, wait_until

PIECE = 32 << 20


def command(*words, status=0, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    done = subprocess.run([PROGRAM, *words], cwd=folder, timeout=120, **streams)
    assert done.returncode == status, (words, done.returncode, done.stderr)
    return done


def stored(key):
    return command("get", f"s3://bucket/{key}", "-").stdout


def has_upload():
    return "<Upload>" in signed_curl(url(port) + "/bucket?uploads=")


def standard_output():
    for name in ("-", "/dev/stdout", "/dev/fd/1"):
        done = command("get", "s3://bucket/small", name)
        assert (done.stdout, b"5 bytes" in done.stderr) == (b"small", True)
        assert command("get", "s3://bucket/small", name, stderr=subprocess.STDOUT).stdout == b"small"
        copy.write_bytes(b"old ")
        with copy.open("ab") as appended:
            command("get", "s3://bucket/small", name, stdout=appended)
        assert copy.read_bytes() == b"old small"
    assert not (folder / "-").exists()
    assert command("get", "s3://bucket/small", copy).stdout.startswith(b"5 bytes")
    with open("/dev/full", "wb") as full:
        assert b"No space" in command("get", "s3://bucket/small", "-", stdout=full, status=1).stderr


def standard_input():
    for payload in (b"", os.urandom(PIECE + 1)):
        assert command("put", "-", "s3://bucket/piped", input=payload).stdout.startswith(b"%d bytes" % len(payload))
        assert stored("piped") == payload

    # A piece goes out before the pipe ends, and a signal ends the wait for more.
    requests = []
    proxy.before = lambda request: requests.append(request.command)
    process = rig.start(PROGRAM, "put", "-", "s3://bucket/k", quiet=True, pipes=True)
    print("x" * PIECE, file=process.stdin, flush=True)
    wait_until("the first part", lambda: "PUT" in requests)
    process.terminate()
    assert process.wait(60) == -signal.SIGTERM
    assert not has_upload()

    source.write_bytes(b"skip rest")
    with source.open("rb", buffering=0) as opened:
        opened.seek(5)
        command("put", "-", "s3://bucket/k", stdin=opened)
    assert stored("k") == b"rest"


def odd_names():
    command("put", "/proc/version", "s3://bucket/k")
    assert stored("k") == Path("/proc/version").read_bytes()
    assert b"warning: the key is 'folder/'" in command("put", "-", "s3://bucket/folder/", input=b"f").stderr
    assert stored("folder/") == b"f"


def wrong_checksum():
    proxy.headers = {"x-amz-checksum-crc32c": "AAAAAA=="}
    copy.write_bytes(b"old")
    assert b"do not match" in command("get", "s3://bucket/small", copy, status=1).stderr
    assert copy.read_bytes() == b"old"
    assert command("get", "s3://bucket/small", "-", status=1).stdout == b""
    command("get", "s3://bucket/small", copy, "--no-verify")
    assert copy.read_bytes() == b"small"

    adapter = rig.start(PROGRAM, "adapter", pipes=True)

    def ask(**message):
        print(json.dumps({"id": 1} | message), file=adapter.stdin, flush=True)
        return json.loads(adapter.stdout.readline())["outcome"]

    source.write_bytes(bytes(4096))
    assert ask(hello={"version": 1, "memory": str(source), "memory_size": 4096}) == "completed"
    get = {"client": {"endpoint": url(proxy.server_port)}, "bucket": "bucket", "key": "small", "buffer": {"length": 9}}
    assert ask(get=get) == "completed"
    assert ask(get=get | {"verify": True}) == "failed"
    proxy.reset()
    assert ask(get=get | {"verify": True}) == "completed"


def changing_file():
    source.write_bytes(bytes(PIECE + 1))
    with source.open("r+b") as opened, mmap.mmap(opened.fileno(), 1) as mapped:
        mapped[0] = 1  # So that the next write to this page leaves the time stamp alone.
        changes = (
            lambda: mapped.write_byte(2),
            lambda: os.truncate(source, PIECE + 2),
            lambda: os.truncate(source, 1),
        )
        for change in changes:
            proxy.before = lambda request, change=change: request.path.endswith("?uploads=") and change()
            assert b"changed while it was read" in command("put", source, "s3://bucket/small", status=1).stderr
            assert stored("small") == b"small"
            assert not has_upload()


def interrupt(number, wanted, *words):
    came, _ = proxy.stall(wanted)
    process = rig.start(PROGRAM, *words, quiet=True)
    wait_until("the request", lambda: came)
    process.send_signal(number)
    assert process.wait(60) == -number


def signals():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A child would inherit an ignored one.
    source.write_bytes(bytes(PIECE + 1))
    copy.write_bytes(b"old")
    for number in (signal.SIGTERM, signal.SIGINT):
        interrupt(number, lambda request: request.command == "GET", "get", "s3://bucket/small", copy)
        assert copy.read_bytes() == b"old"
        interrupt(number, lambda request: request.command == "PUT", "put", source, "s3://bucket/k")
        assert not has_upload()


with Rig() as rig:
    port, _ = rig.serve()
    make_bucket(url(port), "bucket")
    proxy = Proxy(rig, port)
    os.environ["AWS_ENDPOINT_URL"] = url(proxy.server_port)
    folder, source, copy = rig.folder, rig.folder / "source", rig.folder / "copy"
    source.write_bytes(b"small")
    run(PROGRAM, "put", source, "s3://bucket/small")
    for test in (standard_output, standard_input, odd_names, wrong_checksum, changing_file, signals):
        test()
        proxy.reset()
        assert sorted(folder.iterdir()) == [copy, source], test.__name__
