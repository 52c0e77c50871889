"""A 2 GiB object passes through the gateway, as one request each way, and a part as a batch, in under 256 MiB."""

import json
import mmap
import os
import re
import select
from pathlib import Path

from support import PROGRAM, Rig, make_bucket, url

SIZE, BLOCK = 2 << 30, 1 << 20
NOISE = os.urandom(BLOCK - 8)


def block(offset):
    return offset.to_bytes(8, "big") + NOISE


with Rig() as rig:
    port, gateway = rig.serve("--upstream", url(rig.minio()))
    make_bucket(url(port), "bucket")
    file = os.memfd_create("buffer")
    os.ftruncate(file, SIZE)
    memory = mmap.mmap(file, SIZE)
    command = [PROGRAM, "adapter", "--timeout", "280"]
    adapter = rig.start(*command, pipes=True, pass_fds=[file])

    def ask(**body):
        print(json.dumps(body), file=adapter.stdin, flush=True)
        # The adapter writes one whole line for each command, so nothing waits in the reader's buffer.
        assert select.select([adapter.stdout], [], [], 300)[0], f"the adapter did not answer {list(body)}"
        answer = json.loads(adapter.stdout.readline())
        assert answer["outcome"] == "completed", answer
        return answer

    ask(hello={"version": 1, "memory": f"/proc/self/fd/{file}", "memory_size": SIZE})
    client = {"endpoint": url(port), "forbid_fallback": True, "part_size": SIZE}
    call = {"client": client, "bucket": "bucket", "key": "large", "buffer": {"length": SIZE}}
    for offset in range(0, SIZE, BLOCK):
        memory[offset : offset + BLOCK] = block(offset)
    assert ask(put=call)["path"] == "rdma"
    memory.madvise(mmap.MADV_REMOVE)
    assert memory[:BLOCK] == bytes(BLOCK)
    answer = ask(get=call)
    assert (answer["path"], answer["bytes"]) == ("rdma", SIZE)
    assert all(memory[offset : offset + BLOCK] == block(offset) for offset in range(0, SIZE, BLOCK))

    memory.madvise(mmap.MADV_REMOVE)
    offsets = range(0, 384 << 20, BLOCK)
    reads = [{"offset": offset, "length": BLOCK, "at": offset} for offset in offsets]
    client = client | {"endpoint": url(port) + "/", "extensions": ["hello", "token", "batch"]}  # A second client.
    buffer = {"length": offsets.stop}
    objects = [{"bucket": "bucket", "key": "large"}]
    answer = ask(read_batch={"client": client, "objects": objects, "reads": reads, "buffer": buffer})
    assert answer["delivered"] == [True] * len(reads)
    assert all(memory[offset : offset + BLOCK] == block(offset) for offset in offsets)

    peak = int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{gateway.pid}/status").read_text())[1]) / 1024
    print(f"The gateway's peak resident memory was {peak:.0f} MiB.")
    assert peak < 256
