"""crash_test.py [KILLS [SEED]]: the server is killed again and again, while several clients write.

After each kill, every key holds what was last acknowledged, or what was in flight; so does every part of an upload,
which then goes on; a listing shows exactly the keys that exist; and the store has no other file. On a fabric,
one of the clients writes by RDMA.
"""

import collections
import contextlib
import hashlib
import http.client
import itertools
import os
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import harness
import wire

KILLS = int(sys.argv[1]) if sys.argv[1:] else 200
SEED = int(sys.argv[2]) if sys.argv[2:] else random.randrange(1 << 32)
NOISE = random.Random(SEED).randbytes(6 << 20)
VERSIONS = itertools.count()
acknowledged = collections.Counter()


def payload(size):
    """It differs from every other, from start to end."""
    version = next(VERSIONS)
    start = version * 7 % (len(NOISE) - size)
    return version.to_bytes(8, "big") + NOISE[start : start + size]


class Writer:
    """Owns one key. `allowed` is what that may hold, where None is no object."""

    def __init__(self, key):
        self.key = key
        self.random = random.Random(f"{SEED} {key}")
        self.allowed = [None]
        self.upload = None
        self.stepped = threading.Event()
        self.duration = 0.005

    @contextlib.contextmanager
    def changing(self, kind, body):
        self.allowed.append(body)
        yield
        self.allowed = [body]
        acknowledged[kind] += 1

    def run(self, url):
        with contextlib.suppress(ConnectionError, http.client.HTTPException), wire.Connection(url) as connection:
            while True:
                start = time.monotonic()
                self.step(connection)
                self.duration += (time.monotonic() - start - self.duration) / 4
                self.stepped.set()

    def interrupt(self):
        pass

    def check(self, connection):
        got = connection.ask("GET", wire.path_of(self.key))
        assert got.error in (None, (404, "NoSuchKey")), got.body
        body = None if got.error else got.body
        assert body in self.allowed, f"{self.key} holds {body and body[:8]}, not {[b and b[:8] for b in self.allowed]}"
        self.allowed = [body]

    def files(self):
        return [] if self.allowed == [None] else [f"objects/{hashlib.sha256(self.key.encode()).hexdigest()}"]


class Putter(Writer):
    def step(self, connection):
        if self.random.random() < 0.1:
            with self.changing("DELETE", None):
                connection.must("DELETE", wire.path_of(self.key))
        else:
            body = payload(self.random.choice([0, 1000, 70_000, 600_000]))
            with self.changing("PUT", body):
                connection.must("PUT", wire.path_of(self.key), body)


class RdmaPutter(Writer):
    def __init__(self, key, file):
        super().__init__(key)
        self.file = file
        self.process = None
        self.lock = threading.Lock()
        self.interrupted = False

    def step(self, connection):
        body = payload(self.random.choice([1000, 2_500_000]))
        self.file.write_bytes(body)
        command = [harness.PROGRAM, "put", self.file, f"s3://bucket/{self.key}", "--endpoint", connection.url]
        with self.changing("PUT by RDMA", body):
            with self.lock:
                if self.interrupted:
                    raise ConnectionError
                self.process = subprocess.Popen([*command, "--no-fallback", "--quiet"], env=harness.ENVIRONMENT)
            if self.process.wait(harness.PATIENCE) != 0:
                raise ConnectionError

    def interrupt(self):
        """The client would go on trying."""
        with self.lock:
            self.interrupted = True
            if self.process:
                self.process.kill()

    def check(self, connection):
        super().check(connection)
        self.interrupted = False


class Uploader(Writer):
    SIZES = (5 << 20, 1000)

    def __init__(self, key):
        super().__init__(key)
        self.parts, self.etags, self.sent = [], [], None

    def step(self, connection):
        if not self.upload:
            self.parts, self.etags = [], []
            self.upload = connection.create_upload(self.key)
        elif len(self.parts) < len(self.SIZES):
            self.sent = payload(self.SIZES[len(self.parts)])
            answer = connection.upload_part(self.key, self.upload, len(self.parts) + 1, self.sent)
            assert answer.status == 200, answer.body
            self.parts.append(self.sent)
            self.etags.append(answer.headers["etag"])
            acknowledged["part"] += 1
        else:
            with self.changing("upload", b"".join(self.parts)):
                answer = connection.complete(self.key, self.upload, self.etags)
                assert answer.status == 200, answer.body
            self.upload = None

    def check(self, connection):
        completing = self.allowed[1:]
        super().check(connection)
        listed = connection.must("GET", f"/bucket?prefix={self.key}&uploads=").fields("UploadId")
        if not self.upload:
            assert len(listed) <= 1, listed
            self.upload, self.parts, self.etags = next(iter(listed), None), [], []
        elif listed != [self.upload]:
            assert not listed and self.allowed == completing, f"the upload of {self.key} is lost"
            self.upload = None
        if self.upload:
            etags = connection.must("GET", wire.path_of(self.key, f"uploadId={self.upload}")).fields("ETag")
            if len(etags) > len(self.etags):
                self.parts.append(self.sent)
                self.etags.append(f'"{hashlib.md5(self.sent).hexdigest()}"')
            assert etags == self.etags, f"the parts of {self.key} are {etags}, not {self.etags}"

    def files(self):
        names = ["", "/about", *(f"/{n + 1}" for n in range(len(self.parts)))] if self.upload else []
        return super().files() + [f"uploads/{self.upload}{name}" for name in names]


def check(root, url, writers):
    with wire.Connection(url) as connection:
        for writer in writers:
            writer.check(connection)
        for _ in ("by a scan", "from the index"):
            listed = connection.must("GET", "/bucket").fields("Key")
            assert listed == sorted(writer.key for writer in writers if writer.allowed != [None]), listed
    inside = ["about", "objects", "uploads", *(name for writer in writers for name in writer.files())]
    expected = {"FORMAT", "tmp", "buckets", "buckets/bucket.bucket", *(f"buckets/bucket.bucket/{n}" for n in inside)}
    expected |= {"index.db", "index.db-shm", "index.db-wal"}
    found = {str(path.relative_to(root)) for path in root.rglob("*")}
    assert found == expected, f"debris: {found - expected}; missing: {expected - found}"


def kill_under_load(server, writers, pool, chance):
    """The kill is timed by one writer's requests, so that some succeed and some do not on a machine of any speed."""
    chosen = chance.choice(writers)
    chosen.stepped.clear()
    runs = [pool.submit(writer.run, server.url) for writer in writers]
    try:
        if chance.random() < 0.5:
            assert chosen.stepped.wait(harness.PATIENCE), [run.result() for run in runs if run.done()]
        time.sleep(chance.uniform(0, min(chosen.duration, 1)))
    finally:
        server.kill()
        for writer in writers:
            writer.interrupt()
    server.wait()
    for run in runs:
        run.result()


def main():
    print(f"seed {SEED}", flush=True)
    chance = random.Random(SEED)
    unfinished = 0
    with harness.workspace() as work, ThreadPoolExecutor(8) as pool:
        root = work / "store"
        writers = [Putter("put-1"), Putter("put-2"), Uploader("upload-1"), Uploader("upload-2")]
        kinds = {"PUT", "DELETE", "part", "upload"}
        if "OBJWIRE_FABRIC" in os.environ:
            writers.append(RdmaPutter("rdma", work / "in"))
            kinds.add("PUT by RDMA")
        kills = 0
        # A run goes on until it has seen every kind of write succeed.
        while kills < KILLS or not unfinished or set(acknowledged) != kinds:
            assert kills < KILLS + 200, acknowledged
            with harness.serve(root) as server:
                check(root, server.url, writers)
                kill_under_load(server, writers, pool, chance)
            kills += 1
            unfinished += bool(os.listdir(root / "tmp"))
        with harness.serve(root) as server:
            check(root, server.url, writers)
    print(f"{kills} kills, of which {unfinished} left a file unfinished; acknowledged: {dict(acknowledged)}")


main()
