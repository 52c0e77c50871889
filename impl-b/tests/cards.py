"""get and put on cards that are dead, unlike each other or short of memory. Each check has a fabric of its own."""

import concurrent.futures
import filecmp
import json
import os
import random
import sys

from support import PROGRAM, Rig, make_bucket, run, url

MIB = 1 << 20
INFINIBAND = ["--link", "infiniband"]


class Bench:
    """A server on the second card, and a file of random bytes."""

    def __init__(self, rig, size, *options):
        port, _ = rig.serve("--rdma-device", "mlx5_1", "--access-log", os.environ["ACCESS_LOG"], *options)
        self.endpoint = url(port)
        make_bucket(self.endpoint, "bucket")
        self.source, self.copy = rig.folder / "source", rig.folder / "copy"
        self.source.write_bytes(random.Random(1).randbytes(size))

    def command(self, *words, status=0):
        return run(PROGRAM, *words, "--endpoint", self.endpoint, status=status)

    def put(self, *options):
        assert "path: rdma" in self.command("put", self.source, "s3://bucket/key", *options)

    def get(self, *options):
        assert "path: rdma" in self.command("get", "s3://bucket/key", self.copy, *options)
        assert filecmp.cmp(self.source, self.copy, shallow=False)


def both_ways(rig):
    bench = Bench(rig, 100 * MIB)
    bench.put()
    bench.get()


def other_key(rig):
    bench = Bench(rig, 100 * MIB)
    bench.put()
    bench.get("--dc-key", "7")


def other_key_on_one_card(rig):
    bench = Bench(rig, 100 * MIB)
    bench.put()
    bench.get("--dc-key", "7", "--rdma-device", "mlx5_0")


def other_mtu(rig):
    bench = Bench(rig, 100 * MIB)
    bench.put("--rdma-device", "mlx5_1")
    bench.get("--rdma-device", "mlx5_0")


def partitions(rig):
    bench = Bench(rig, 1000, "--pkey-index", 1)
    bench.put("--pkey-index", 1)
    bench.get("--pkey-index", 1)
    assert "path: http" in bench.command("get", "s3://bucket/key", bench.copy, "--max-attempts", 2)
    said = bench.command("get", "s3://bucket/key", bench.copy, "--rdma-device", "mlx5_0", "--pkey-index", 200, status=1)
    assert "--pkey-index is 200" in said


def more_clients_than_staging_buffers(rig):
    bench = Bench(rig, 4 * MIB)
    bench.command("put", bench.source, "s3://bucket/key")
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        for said in pool.map(lambda _: bench.command("get", "s3://bucket/key", "/dev/null"), range(6)):
            assert "path: rdma" in said


def beside_unreachable_clients(rig):
    """Clients with the dead card alone fail. A healthy one needs a Connect beside theirs, because of its DC key."""
    bench = Bench(rig, 1000)
    bench.put("--rdma-device", "mlx5_2")
    dead = ["get", "s3://bucket/key", "/dev/null", "--rdma-device", "mlx5_0", "--no-fallback", "--max-attempts", 3]
    with concurrent.futures.ThreadPoolExecutor(7) as pool:
        others = [pool.submit(bench.command, *dead, status=1) for _ in range(7)]
        while True:
            bench.get("--rdma-device", "mlx5_2", "--dc-key", "7")
            if all(other.done() for other in others):
                break
        for other in others:
            other.result()


def on_fabric(check, *options, failures=None):
    """Runs `check` on a new fabric. Counts the server's 5xx answers, and returns the NIC's totals."""
    print(check.__name__, *options, flush=True)
    with Rig() as rig:
        log, counters = rig.folder / "access.log", rig.folder / "counters.json"
        inner = [sys.executable, "-B", __file__, PROGRAM, sys.argv[2], check.__name__]
        environment = os.environ | {"ACCESS_LOG": str(log)}
        run(sys.argv[2], "exec", *options, "--counters", counters, "--", *inner, env=environment)
        failed = [line for line in log.read_text().splitlines() if " status=5" in line]
        assert failures in (None, len(failed)), failed
        return json.loads(counters.read_bytes())


def main():
    totals = on_fabric(both_ways, failures=0)
    assert totals["port_queries"] == 5, totals  # The server's card, and both cards in each of two commands.
    on_fabric(both_ways, *INFINIBAND, "--grh-required", failures=0)
    on_fabric(both_ways, "--memlock", "8MiB", failures=0)
    on_fabric(more_clients_than_staging_buffers, "--memlock", "2MiB")
    for link in ([], INFINIBAND):
        on_fabric(both_ways, *link, "--devices", 3, "--dead-link", 0, failures=2)  # One for each command.
        on_fabric(other_key, *link, failures=1)
        on_fabric(other_mtu, *link, "--mtu", "1024,4096", failures=1)
    on_fabric(other_key_on_one_card, failures=1)
    on_fabric(partitions, *INFINIBAND)
    on_fabric(beside_unreachable_clients, "--devices", 3, "--dead-link", 0, "--real-timeouts")


if len(sys.argv) > 3:
    with Rig() as inner_rig:
        globals()[sys.argv[3]](inner_rig)
else:
    main()
