"""wheel_test.py PACKAGES BUILDER: installs the Python package as a user would, and uses it outside the checkout.

BUILDER is a conda prefix with a later Python than Debian's, and with the build backend, so that nothing is downloaded.
The git URL gives the checkout's last commit.
"""

import contextlib
import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import unittest
import urllib.request
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGES, BUILDER = (Path(word).resolve() for word in sys.argv[1:3])
(WHEEL,) = PACKAGES.glob("*.whl")
SIZE = 3 << 20
ROUND_TRIP = f"""
import json, os, sys
import objwire
import ssl  # The interpreter's own OpenSSL still loads after the package's.

data, back = os.urandom({SIZE}), bytearray({SIZE})
with objwire.Client(sys.argv[1]) as client:
    reports = client.put(sys.argv[2], "key", data), client.get_into(sys.argv[2], "key", back, verify=True)
assert back == data and objwire.__file__.startswith(sys.prefix)
print(json.dumps([[report.rdma_bytes, report.http_bytes] for report in reports]))
"""


def setUpModule():
    global HOME, ENVIRONMENT, MINIO
    HOME = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory(prefix="objwire-wheel-")))
    subprocess.check_call(["dpkg-deb", "-x", *PACKAGES.glob("*.deb"), HOME / "deb"], timeout=120)
    ENVIRONMENT = {"PATH": f"{HOME}/deb/usr/bin:/usr/bin:/bin", "HOME": str(HOME), "TMPDIR": str(HOME)}
    ENVIRONMENT |= {"AWS_ACCESS_KEY_ID": "objwire-test", "AWS_SECRET_ACCESS_KEY": secrets.token_hex(20)}
    MINIO = unittest.enterModuleContext(minio())


@contextlib.contextmanager
def minio():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    (HOME / "minio/example").mkdir(parents=True)
    settings = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_ROOT_USER": ENVIRONMENT["AWS_ACCESS_KEY_ID"]}
    settings["MINIO_ROOT_PASSWORD"] = ENVIRONMENT["AWS_SECRET_ACCESS_KEY"]
    command = [shutil.which("minio") or "minio", "server", "--quiet", "--address", address, HOME / "minio"]
    direct, deadline = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic() + 120
    with subprocess.Popen(command, env=ENVIRONMENT | settings, stdout=subprocess.DEVNULL) as server:
        try:
            while True:
                assert server.poll() is None and time.monotonic() < deadline, "MinIO did not start"
                with contextlib.suppress(OSError), direct.open(f"http://{address}/minio/health/cluster", timeout=10):
                    break
                time.sleep(0.1)
            yield f"http://{address}"
        finally:
            server.kill()


def run(*words, env=None, status=0):
    environment = ENVIRONMENT | (env or {})
    done = subprocess.run(words, cwd=HOME, env=environment, capture_output=True, text=True, timeout=1800)
    assert done.returncode == status, f"{shlex.join(map(str, words))}:\n{done.stdout}{done.stderr}"
    return done.stderr if status else done.stdout


def install(base, name, *what, env=None):
    """Returns the interpreter of a new virtual environment."""
    run(base, "-m", "venv", "--without-pip", "--system-site-packages", name)
    python = HOME / name / "bin/python"
    run(BUILDER / "bin/python", "-m", "pip", "--python", python, "install", "--no-index", *what, env=env)
    return python


class Installed(unittest.TestCase):
    def round_trips(self, python):
        program = [python, "-I", "-c", ROUND_TRIP]
        moved = run("objwire", "exec", "--counters", "counters", "--", ROOT / "tools/with-server", *program)
        self.assertEqual(json.loads(moved), [[SIZE, 0]] * 2)
        counters = json.loads((HOME / "counters").read_text())
        self.assertEqual((counters["bytes_read"], counters["bytes_written"]), (SIZE, SIZE))
        # On the emulated NIC, MinIO gets a token, which it ignores. Then the same runs on the system's libibverbs.
        for fabric in ["objwire", "exec", "--"], []:
            self.assertEqual(json.loads(run(*fabric, *program, MINIO, "example")), [[0, SIZE]] * 2)

    def test_from_the_wheel(self):
        for name, base in ("debian", "/usr/bin/python3"), ("later", BUILDER / "bin/python"):
            with self.subTest(name):
                self.round_trips(install(base, name, WHEEL))

    def test_from_a_git_url(self):
        # With these as they were for the project's own build, ccache has every object.
        inherited = ("CXX", "CMAKE_", "LANG", "LC_", "PYTHONCOERCECLOCALE")
        settings = {name: value for name, value in os.environ.items() if name.startswith(inherited)}
        cache = subprocess.check_output(["ccache", "--get-config", "cache_dir"], text=True, timeout=60).strip()
        settings |= {"CCACHE_DIR": cache, "CCACHE_BASEDIR": str(HOME), "CCACHE_NOHASHDIR": "1"}
        url = f"git+{ROOT.as_uri()}"
        self.round_trips(install(BUILDER / "bin/python", "git", "--no-build-isolation", url, env=settings))

    def test_it_says_which_of_the_systems_libraries_is_missing(self):
        python = install("/usr/bin/python3", "lacking", WHEEL)
        (HOME / "broken").mkdir()
        (HOME / "broken/libmlx5.so.1").touch()
        message = run(python, "-c", "import objwire", env={"LD_LIBRARY_PATH": str(HOME / "broken")}, status=1)
        self.assertRegex(message, "ImportError: objwire needs the system's libmlx5.so.1.*ibverbs-providers")

    def test_the_wheel_has_its_types_and_its_libraries_with_their_licences(self):
        self.assertRegex(WHEEL.name, r"-py3-none-manylinux_2_\d+_x86_64")
        with zipfile.ZipFile(WHEEL) as wheel:
            names = wheel.namelist()
            sources = wheel.read(next(name for name in names if name.endswith("bundled/SOURCES"))).decode()
        self.assertIn("objwire/py.typed", names)
        bundled = {Path(name).name.split("-")[0] for name in names if name.startswith("objwire.libs/lib")}
        self.assertEqual(bundled, {"libcrypto", "libfmt", "libinih", "libisal", "libpugixml", "libssl"})
        self.assertEqual({line.split(".")[0] for line in sources.splitlines()}, bundled)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
