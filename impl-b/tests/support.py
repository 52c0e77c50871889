"""Starts servers on loopback for a script test, and ends them with it. Arguments: OBJWIRE_B [OBJWIRE]."""

import contextlib
import errno
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

PROGRAM = sys.argv[1]
KEY, SECRET = "GK" + "0123456789ab" * 2, "0123456789abcdef" * 4
SIGNING = ["--aws-sigv4", "aws:amz:us-east-1:s3", "-u", f"{KEY}:{SECRET}"]  # Options of curl.
SIGNING += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
os.environ.update(AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET, AWS_REGION="us-east-1", no_proxy="*")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for unwanted in ("AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_ENDPOINT_URL", "AWS_MAX_ATTEMPTS"):
    os.environ.pop(unwanted, None)
signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # So that the clean-up runs.


def need(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not path:
        print(f"SKIPPED: {name} is not on PATH")
        sys.exit(1 if os.environ.get("CI") == "true" else 77)
    return path


def run(*command, status=0, env=None):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=500, env=env)
    assert done.returncode == status, f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def wait_until(what, condition):
    deadline = time.monotonic() + 60
    while True:
        reason = ""
        try:
            if condition():
                return
        except (OSError, AssertionError) as error:
            reason = f": {error}"
        assert time.monotonic() < deadline, f"gave up waiting for {what}{reason}"
        time.sleep(0.05)


def answers(url):
    """Whether an HTTP server is there, and is ready."""
    try:
        urllib.request.urlopen(url, timeout=10).close()
    except urllib.error.HTTPError as error:
        return error.code != 503
    return True


def url(port):
    return f"http://127.0.0.1:{port}"


def signed_curl(*arguments, status=0):
    """Fails unless the answer is a success, or else `status` is 22."""
    return run(need("curl"), "-sSf", *SIGNING, *arguments, status=status)


def make_bucket(endpoint, name, *options):
    signed_curl("-X", "PUT", "-H", "Content-Length: 0", *options, f"{endpoint}/{name}")


def judge(port, *options, tolerate=None):
    """The suite has to find the server conformant, with no warning but in the cases that `tolerate` accepts."""
    command = [sys.argv[2], "test-server", "--endpoint", url(port), *options]
    warned = []
    if tolerate is None:
        report = run(*command)
    else:
        with tempfile.TemporaryDirectory(prefix="objwire-b-") as folder:
            path = Path(folder) / "report.json"
            report = run(*command, "--json", path)
            warned = [case for case in json.loads(path.read_bytes())["cases"] if case["verdict"] == "warn"]
    print(report)
    for case in warned:
        assert tolerate(case), f"unexpected warning: {case}"
    if not warned:
        assert "WARN" not in report


def reaches_all_nodes(garage):
    return '"status": "healthy"' in run(*garage, "json-api", "GetClusterHealth")


def may_create_buckets(garage):
    return re.search(r"Can create buckets:\s+true", run(*garage, "key", "info", KEY))


class Rig(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="objwire-b-")))

    def port(self):
        """A port that stays bound, without listening, until the test ends.

        Linux gives it to nobody who asks for any free port, even after our server on it has died. Our server can
        bind it, because both sockets have SO_REUSEADDR. It is held on ::1 too, where `localhost` may lead.
        """
        for _ in range(100):
            port = self._hold(socket.AF_INET, "127.0.0.1", 0, shared=True)
            try:
                self._hold(socket.AF_INET6, "::1", port, shared=False)
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue
                if error.errno not in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):  # These mean that there is no ::1.
                    raise
            return port
        raise AssertionError("found no port that is free on both 127.0.0.1 and ::1")

    def _hold(self, family, host, port, shared):
        holder = self.enter_context(socket.socket(family))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, shared)
        holder.bind((host, port))
        return holder.getsockname()[1]

    def start(self, *command, quiet=False, pipes=False, pass_fds=(), **variables):
        """With `pipes`, the caller writes the program's input and reads its output, as text."""
        output = subprocess.DEVNULL if quiet else None
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE} if pipes else {"stdout": output}
        words = [str(word) for word in command]
        environment = os.environ | variables
        process = subprocess.Popen(words, **streams, stderr=output, text=True, pass_fds=pass_fds, env=environment)
        self.callback(process.wait, 60)
        self.callback(process.kill)
        return process

    def serve(self, *options):
        port = self.port()
        process = self.start(PROGRAM, "serve", "--listen", f"127.0.0.1:{port}", *options)
        wait_until("objwire-b", lambda: answers(url(port)))
        return port, process

    def minio(self):
        port = self.port()
        home = self.folder / "minio"
        options = ["--address", f"127.0.0.1:{port}", "--certs-dir", home / "certs", home / "data"]
        settings = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_ROOT_USER": KEY}
        self.start(need("minio"), "server", *options, quiet=True, MINIO_ROOT_PASSWORD=SECRET, **settings)
        wait_until("MinIO", lambda: answers(url(port) + "/minio/health/cluster"))
        return port

    def garage(self):
        """Three nodes, each with a copy of every object. Returns their S3 ports and their processes."""
        garage = need("garage")
        ports, processes, commands = [], [], []
        for node in range(3):
            home, rpc = self.folder / f"garage-{node}", f"127.0.0.1:{self.port()}"
            ports.append(self.port())
            home.mkdir()
            (home / "garage.toml").write_text(
                f'metadata_dir = "{home}/meta"\ndata_dir = "{home}/data"\ndb_engine = "lmdb"\n'
                f'replication_factor = 3\ncompression_level = "none"\nrpc_secret = "{SECRET}"\n'
                f'rpc_bind_addr = "{rpc}"\nrpc_public_addr = "{rpc}"\n'
                f'[s3_api]\ns3_region = "us-east-1"\napi_bind_addr = "127.0.0.1:{ports[-1]}"\n'
            )
            commands.append([garage, "-c", home / "garage.toml"])
            processes.append(self.start(*commands[-1], "server", quiet=True))
        names = []
        for command in commands:
            wait_until("Garage", lambda command=command: run(*command, "status"))
            names.append(run(*command, "node", "id", "-q").split()[0])
        for node, name in enumerate(names):
            for command in commands[:node]:
                run(*command, "node", "connect", name)
            run(*commands[0], "layout", "assign", "-z", f"zone-{node}", "-c", "10G", name.split("@")[0])
        run(*commands[0], "layout", "apply", "--version", "1")
        for command in commands:
            wait_until("the layout", lambda command=command: "layout version: 1" in run(*command, "layout", "show"))
            wait_until("a node to reach the others", lambda command=command: reaches_all_nodes(command))
        run(*commands[0], "key", "import", "--yes", KEY, SECRET)
        run(*commands[0], "key", "allow", "--create-bucket", KEY)
        # A node learns of the key and of its permission one by one, and opens its S3 port apart from its RPC port.
        for command, port in zip(commands, ports, strict=True):
            wait_until("the key's permission", lambda command=command: may_create_buckets(command))
            wait_until("Garage's S3 port", lambda port=port: signed_curl(url(port) + "/"))
        return ports, processes
