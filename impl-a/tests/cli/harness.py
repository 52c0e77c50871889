"""Starts servers on loopback, and runs objwire-a against them."""

import contextlib
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = os.environ["OBJWIRE_A"]
# In the form that Garage needs.
ACCESS_KEY = "GK" + "0123456789ab" * 2
SECRET_KEY = "0123456789abcdef" * 4
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    "AWS_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}
PATIENCE = 120


def lacking(what):
    print(f"SKIPPED: this test needs {what}", file=sys.stderr)
    sys.exit(1 if os.environ.get("CI") == "true" else 77)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            lacking(f"{program} on PATH")


@contextlib.contextmanager
def workspace():
    with tempfile.TemporaryDirectory(prefix="objwire-a-") as name:
        yield Path(name)


def run(*command, status=0, env=ENVIRONMENT, **options):
    done = subprocess.run(command, env=env, capture_output=True, timeout=PATIENCE, **options)
    assert done.returncode == status, f"{command} exited with {done.returncode}: {done.stderr.decode()}"
    return done


def objwire_a(*arguments, **options):
    """Returns its standard error."""
    return run(PROGRAM, *arguments, **options).stderr.decode()


def curl(url, *arguments):
    signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{ACCESS_KEY}:{SECRET_KEY}"]
    return run(
        "curl", "-sS", "--fail", *signing, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", *arguments, url
    ).stdout


@contextlib.contextmanager
def background(*command, env=ENVIRONMENT, **options):
    with subprocess.Popen(command, env=env, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serve(root, *arguments, prefix=(), stderr=None):
    """Gives the process, with its `url` and its line about RDMA as `rdma`. The store has the bucket "bucket"."""
    command = [*prefix, PROGRAM, "serve", "--listen", "127.0.0.1:0", "--root", root, "--bucket", "bucket", *arguments]
    with background(*command, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
        assert select.select([process.stdout], [], [], PATIENCE)[0], "the server did not start"
        process.url = process.stdout.readline().split()[-1]
        process.rdma = process.stdout.readline()
        yield process
        if process.poll() is None:
            process.terminate()
            assert process.wait(PATIENCE) == 0


def enter_namespaces(*kinds):
    """Runs this script again as root of its own namespaces, such as "--mount", unless it is there already."""
    if sys.argv[1:2] == ["inside"]:
        del sys.argv[1]
        return
    need("unshare", "mount", "umount")
    unshare = ["unshare", "--user", "--map-root-user", *kinds]
    if subprocess.run([*unshare, "true"], timeout=PATIENCE).returncode != 0:
        lacking("private namespaces")
    os.execvp(unshare[0], [*unshare, sys.executable, "-B", sys.argv[0], "inside", *sys.argv[1:]])


def certificate(folder):
    """The files of a self-signed certificate for 127.0.0.1, and of its key."""
    files = folder / "certificate", folder / "key"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject, "-out", files[0], "-keyout", files[1])
    return files


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def once_ready(action):
    """Repeats the action until no assertion in it fails, for a state that gives no other sign."""
    end = time.monotonic() + PATIENCE
    while True:
        try:
            return action()
        except AssertionError:
            if time.monotonic() > end:
                raise
            time.sleep(0.1)


def garage_command(directory, address):
    peer = free_address()
    (directory / "garage.toml").write_text(
        f'metadata_dir = "{directory}/meta"\ndata_dir = "{directory}/data"\ndb_engine = "sqlite"\n'
        f'replication_factor = 1\nrpc_bind_addr = "{peer}"\nrpc_public_addr = "{peer}"\nrpc_secret = "{SECRET_KEY}"\n'
        f'[s3_api]\ns3_region = "us-east-1"\napi_bind_addr = "{address}"\n'
    )
    return ["garage", "-c", directory / "garage.toml"]


def set_up_garage(garage):
    once_ready(lambda: run(*garage, "status"))
    node = run(*garage, "node", "id", "-q").stdout.decode().split("@")[0]
    run(*garage, "layout", "assign", "-z", "z", "-c", "1G", node)
    run(*garage, "layout", "apply", "--version", "1")
    run(*garage, "key", "import", "--yes", ACCESS_KEY, SECRET_KEY)
    run(*garage, "key", "allow", "--create-bucket", ACCESS_KEY)


@contextlib.contextmanager
def stock_server(name, directory):
    """Gives the URL of minio, garage or rclone, which has the bucket "bucket"."""
    directory.mkdir()
    address = free_address()
    env = ENVIRONMENT | {"HOME": str(directory.parent), "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    env |= {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY}
    if name == "minio":
        command = ["minio", "server", "--address", address, directory]
    elif name == "rclone":
        command = ["rclone", "serve", "s3", "--addr", address, "--auth-key", f"{ACCESS_KEY},{SECRET_KEY}", directory]
    else:
        command = [*garage_command(directory, address), "server"]
    with background(*command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        if name == "garage":
            set_up_garage(command[:-1])
        once_ready(lambda: curl(f"http://{address}/bucket", "-X", "PUT"))
        yield f"http://{address}"
