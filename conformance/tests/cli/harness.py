"""Runs objwire as a user would."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

OBJWIRE = os.environ["OBJWIRE"]
ROOT = Path(__file__).resolve().parents[3]
KEYS = {"AWS_ACCESS_KEY_ID": "objwire-test", "AWS_SECRET_ACCESS_KEY": "a-secret-for-tests"}
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | KEYS
ENVIRONMENT |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}


def objwire(*words, env=None):
    return subprocess.run([OBJWIRE, *words], env=ENVIRONMENT | (env or {}), capture_output=True, text=True, timeout=800)


def report(*words, env=None):
    """Returns the finished process and its JSON report."""
    with tempfile.NamedTemporaryFile("r") as file:
        done = objwire(*words, "--json", file.name, env=env)
        text = file.read()
    assert text, f"no report: {done.stdout}{done.stderr}"
    return done, json.loads(text)


def peer(side, mutant):
    return f"{shlex.quote(OBJWIRE)} peer {side}" + (f" --mutant {mutant}" if mutant else "")


def server(mutant=None):
    return ["--launch", peer("server", mutant) + " --listen 127.0.0.1:{port}"]


def client(mutant=None):
    return ["--adapter", peer("client", mutant)]


def cases(document, verdict):
    return [case for case in document["cases"] if case["verdict"] == verdict]


def rule_states(document):
    return {rule["id"]: rule["state"] for rule in document["rules"]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(command, port, env=None):
    """A server on loopback. Yields its URL."""
    process = subprocess.Popen(
        command,
        env=ENVIRONMENT | (env or {}),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        wait_until(lambda: listening(port))
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(30)


def implementation(letter):
    """The path of objwire-a or objwire-b."""
    return str(Path(OBJWIRE).with_name(f"objwire-{letter}"))


def need(*programs):
    """Skips the whole script, or in CI fails it, unless these programs are there."""
    if missing := [program for program in programs if not shutil.which(program)]:
        print("SKIPPED: this test needs", *missing)
        sys.exit(1 if os.environ.get("CI") == "true" else 77)


def isolate(*wrapper):
    """Runs the calling script again, behind `wrapper`, in a network that has only loopback. Returns in that run."""
    if sys.argv[1:2] == ["--isolated"]:
        del sys.argv[1]
        return
    unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if subprocess.run([*unshare, "ip", "link", "set", "lo", "up"], timeout=30).returncode != 0:
        print("SKIPPED: this test needs network namespaces and iproute2")
        sys.exit(1 if os.environ.get("CI") == "true" else 77)
    inner = [*wrapper, sys.executable, "-B", sys.argv[0], "--isolated", *sys.argv[1:]]
    os.execvp("unshare", [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *inner])


def python_command(program):
    return f"exec {shlex.quote(sys.executable)} -c {shlex.quote(program)}"


def words_of(done):
    """All that a command printed, with its line breaks undone."""
    return " ".join((done.stdout + done.stderr).split())


@contextlib.contextmanager
def fabric():
    """Yields the variables that join a new emulated fabric."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield dict(shlex.split(line)[1].split("=", 1) for line in objwire("env", folder).stdout.splitlines())


def scripted_adapter(on_call, name="scripted"):
    """An --adapter whose answer to each call is a Python expression of `call`."""
    hello = {"outcome": "completed", "description": {"version": 1, "name": name, "timeout_ms": 1000}}
    program = f"""
import json, sys, urllib.request
for line in sys.stdin:
    command = json.loads(line)
    call = command.get("get") or command.get("put")
    answer = {hello!a} if "hello" in command else ({on_call}) if call else {{"outcome": "unsupported"}}
    print(json.dumps({{"id": command["id"]}} | answer), flush=True)
"""
    return ["--adapter", python_command(program)]


@contextlib.contextmanager
def watching(url, env, *words):
    """Yields its `url`, `pid` and `log`; afterwards also its `status`, `text` and `document`."""
    with tempfile.NamedTemporaryFile("r") as file, tempfile.NamedTemporaryFile("w") as output:
        command = [OBJWIRE, "watch", "--listen", "127.0.0.1:0", "--endpoint", url, "--json", file.name, *words]
        process = subprocess.Popen(command, env=ENVIRONMENT | env, stdout=output, stderr=output)
        seen = SimpleNamespace(pid=process.pid, log=Path(output.name).read_text)
        try:
            wait_until(lambda: "\n" in seen.log())
            seen.url = re.search(r"listening on (\S+),", seen.log())[1]
            yield seen
        finally:
            process.send_signal(signal.SIGINT)
            seen.status = process.wait(30)
        seen.text, seen.document = " ".join(seen.log().split()), json.load(file)
