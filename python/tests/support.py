"""What the package's tests share. They run under `objwire exec`, with objwire-a on PATH."""

import contextlib
import json
import os
import secrets
import subprocess
import tempfile

BUCKET = "tests"


@contextlib.contextmanager
def serving(*options, folder=None):
    """Runs impl-a's server with fresh keys, which become this process's too. Yields its URL and its process."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(AWS_ACCESS_KEY_ID="tests", AWS_SECRET_ACCESS_KEY=secrets.token_hex(20))
    os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
    with tempfile.TemporaryDirectory(dir=folder) as work:
        command = ["objwire-a", "serve", "--listen", "127.0.0.1:0", "--root", f"{work}/store", "--bucket", BUCKET]
        with subprocess.Popen([*command, "--no-sync", *options], stdout=subprocess.PIPE, text=True) as server:
            try:
                yield server.stdout.readline().split()[-1], server
            finally:
                server.kill()


def safetensors_file(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data
