#!/usr/bin/env python3
"""Times whole listings of impl-a's store over HTTP. Ten times the keys may take at most twelve times as long.

It needs 6 GiB of memory, for a tmpfs of empty objects.
"""

import contextlib
import http.client
import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

BIN = Path(os.environ.get("OBJWIRE_BIN", Path(__file__).parents[2] / "build/bin"))
SIZES = (10_000, 100_000, 1_000_000)
ROUNDS = 2
PAGE = 1000
KEYS = {"AWS_ACCESS_KEY_ID": "listing", "AWS_SECRET_ACCESS_KEY": os.urandom(16).hex()}


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        self.pid = process.pid
        self.url = process.stdout.readline().split()[-1]
        self.connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=600)

    def page(self, **parameters: str) -> bytes:
        target = "/bucket?" + urllib.parse.urlencode({"list-type": "2", **parameters})
        request = AWSRequest("GET", self.url + target)
        S3SigV4Auth(Credentials(*KEYS.values()), "s3", "us-east-1").add_auth(request)
        self.connection.request("GET", target, headers=dict(request.headers))
        return self.connection.getresponse().read()

    def page_times(self, size: int) -> Iterator[float]:
        """Lists the whole bucket again and again, and gives the time of each page."""
        count, token = 0, ""
        while True:
            start = time.monotonic()
            page = self.page(**{"continuation-token": token})
            seconds = time.monotonic() - start
            count += page.count(b"<Key>")
            following = re.search(b"<NextContinuationToken>(.*?)<", page)
            assert following or count == size, f"{count} keys were listed, not {size}"
            count, token = (count, following[1].decode()) if following else (0, "")
            yield seconds

    def time_folders(self) -> float:
        start = time.monotonic()
        assert self.page(**{"delimiter": "/", "max-keys": "100"}).count(b"<CommonPrefixes>") == 100
        return time.monotonic() - start

    def peak_mib(self) -> int:
        return int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


@contextlib.contextmanager
def serve(root: Path) -> Iterator[Server]:
    command = [str(BIN / "objwire-a"), "serve", "--listen", "127.0.0.1:0", "--no-rdma", "--timeout", "3600"]
    with subprocess.Popen([*command, "--root", root], env=KEYS, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()


def main() -> int:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as work, contextlib.ExitStack() as stack:
        roots = {size: Path(work) / str(size) for size in SIZES}
        for size, root in roots.items():
            subprocess.run([BIN / "objwire-a-fill", root, str(size)], check=True)
            (root / "index.db").unlink()
        servers = {size: stack.enter_context(serve(root)) for size, root in roots.items()}
        rebuilds = {size: server.time_folders() for size, server in servers.items()}
        # The sizes take turns page by page, so that a change in the machine's load weighs on all alike.
        turns = zip(*(server.page_times(size) for size, server in servers.items()), strict=True)
        pages = zip(*itertools.islice(turns, ROUNDS * SIZES[-1] // PAGE), strict=True)
        whole = {size: statistics.mean(times) * size / PAGE for size, times in zip(SIZES, pages, strict=True)}
        print("     keys  whole listing  1,000 keys  100 folders  rebuild  peak memory")
        for size, server in servers.items():
            folders = statistics.median(server.time_folders() for _ in range(21))
            print(
                f"{size:9,} {whole[size]:12.2f} s {whole[size] / size * 1e6:8.1f} ms {folders * 1e3:9.1f} ms"
                f" {rebuilds[size]:6.1f} s {server.peak_mib():8} MiB"
            )
    ratio = whole[SIZES[-1]] / whole[SIZES[-2]]
    print(f"Ten times the keys took {ratio:.1f} times as long.")
    return 0 if ratio <= 12 else 1


sys.exit(main())
