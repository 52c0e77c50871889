"""safetensors_loads.py URL BUCKET ROUNDS. For tools/bench: times two ways to load a model of 4 GiB into a GPU.

One is objwire.safetensors.load(). The other downloads the file over HTTP to tmpfs, with the quicker of two settings of
`objwire-a get`, which is on PATH, and gives it to the safetensors package. It prints JSON.
"""

import functools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import objwire

try:
    import safetensors.torch
    import torch
except ImportError as error:
    print(f"this needs PyTorch and safetensors: {error}", file=sys.stderr)
    sys.exit(77)

Model = dict[str, torch.Tensor]
KEY = "model.safetensors"
WARM_UP = 2


def staged(url: str, bucket: str, path: Path, parallel: int) -> Model:
    options = ["--no-rdma", "--no-verify", "--endpoint", url, "--parallel", str(parallel)]
    command = ["objwire-a", "get", *options, f"s3://{bucket}/{KEY}", str(path)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=120)
    loaded: Model = safetensors.torch.load_file(path, device="cuda")
    return loaded


def timed(load: Callable[[], Model], model: Model) -> float:
    start = time.perf_counter()
    loaded = load()
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    if loaded.keys() != model.keys() or not all(torch.equal(loaded[name], model[name]) for name in model):
        sys.exit("a load gave wrong bytes")
    # The next round gets this memory again, and must not find the right bytes in it.
    for tensor in loaded.values():
        tensor.zero_()
    torch.cuda.synchronize()
    return seconds


def main(url: str, bucket: str, rounds: int) -> None:
    shapes = {f"weight.{index}": (2560 + index, 4096) for index in range(200)}
    model = {name: torch.randn(shape, dtype=torch.bfloat16, device="cuda") for name, shape in shapes.items()}
    with objwire.Client(url, fallback=False) as client, tempfile.TemporaryDirectory(dir="/dev/shm") as work:
        size = client.put(bucket, KEY, safetensors.torch.save(model)).object_size
        direct = functools.partial(objwire.safetensors.load, client, bucket, KEY, device="cuda")
        loads = [timed(direct, model) for _ in range(WARM_UP + rounds)]
        stagings: dict[int, list[float]] = {1: [], 8: []}
        for parallel, seconds in stagings.items():
            for _ in range(1 + rounds):
                path = Path(work, KEY)
                seconds.append(timed(functools.partial(staged, url, bucket, path, parallel), model))
                path.unlink()
    quicker = min((seconds[1:] for seconds in stagings.values()), key=sum)
    figures = {"first": loads[:1], "rdma": loads[WARM_UP:], "staged": quicker}
    print(json.dumps(figures | {"size": size, "loads": len(loads)}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
