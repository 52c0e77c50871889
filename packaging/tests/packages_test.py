"""packages_test.py PACKAGES PLATFORMS: uses the .deb and the tarball as a vendor would.

Everything runs outside the checkout and, if this is run by root, as the user nobody. PLATFORMS is a conda prefix with
the newest rdma-core and the glibc of EL9.
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGES, PLATFORMS = (Path(word).resolve() for word in sys.argv[1:3])
USER = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
QUICK = ["--filter", "transfer.get", "--filter", "transfer.put"]


def setUpModule():
    global HOME, DEB, TARBALL, OBJWIRE, ENVIRONMENT
    HOME = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory(prefix="objwire-packages-")))
    DEB, TARBALL, OBJWIRE = HOME / "deb/usr", HOME / "tarball", HOME / "deb/usr/bin/objwire"
    ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": str(HOME)}
    ENVIRONMENT |= {"AWS_ACCESS_KEY_ID": "objwire-test", "AWS_SECRET_ACCESS_KEY": "a-secret-for-tests"}
    TARBALL.mkdir()
    subprocess.check_call(["dpkg-deb", "-x", *PACKAGES.glob("*.deb"), DEB.parent], timeout=120)
    subprocess.check_call(["tar", "--strip-components=1", "-xf", *PACKAGES.glob("*.tar.gz")], cwd=TARBALL, timeout=120)
    if USER:
        shutil.chown(HOME, USER["user"], USER["group"])


def run(*words, env=None, user=USER):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 900}
    done = subprocess.run(words, cwd=HOME, env=ENVIRONMENT | (env or {}), **user, **options)
    assert done.returncode == 0, f"{shlex.join(map(str, words))} ended with {done.returncode}:\n{done.stdout}"
    return done.stdout


def passes(*words, env=None):
    """Runs a command that judges. Returns the cases that passed."""
    run(*words, "--json", "report.json", env=env)
    document = json.loads((HOME / "report.json").read_text())
    assert document["verdict"] == "conformant" and document["summary"]["pass"] > 0, document["summary"]
    return [case for case in document["cases"] if case["verdict"] == "pass"]


class Serving(unittest.TestCase):
    def serve(self, *words, env=None):
        """Starts a server that prints its URL first. Returns the URL."""
        options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        server = subprocess.Popen(
            ["timeout", "600", *words], cwd=HOME, env=ENVIRONMENT | (env or {}), **USER, **options
        )
        self.enterContext(server)
        self.addCleanup(os.killpg, server.pid, signal.SIGTERM)
        line = server.stdout.readline()
        self.assertRegex(line, r"^listening on http://127\.0\.0\.1:\d+$")
        return line.split()[-1]


class Deb(Serving):
    def test_the_matrix_passes(self):
        pairs = {(case["client"], case["server"]) for case in passes(OBJWIRE, "matrix")}
        self.assertEqual(len(pairs), 4)

    def test_it_declares_what_it_needs(self):
        needs = run("dpkg-deb", "-f", *PACKAGES.glob("*.deb"), "Depends", user={})
        for package in "libibverbs1", "ibverbs-providers", "libssl3", "libcurl4", "libsqlite3-0", "libinih1":
            self.assertIn(package, needs)

    def test_an_outside_project_embeds_both_libraries(self):
        (HOME / "probe.cmake").write_text('cmake_language(DEFER CALL message "schema ${objwire_SCHEMA_DIR}")')
        options = [f"-DCMAKE_PREFIX_PATH={DEB}", f"-DCMAKE_PROJECT_INCLUDE={HOME}/probe.cmake"]
        configured = run("cmake", "-G", "Ninja", "-S", DEB / "share/objwire/examples/embed", "-B", "embed", *options)
        self.assertTrue(Path(re.search("schema (.*)", configured)[1], "token.fbs").exists())
        run("cmake", "--build", "embed")

        launch = "exec embed/embed-server 127.0.0.1:{port}"
        passes(OBJWIRE, "test-server", "--launch", launch, "--require", "get,ranged-get,put,upload-part")

        fabric = {"OBJWIRE_FABRIC": str(HOME / "embed-fabric")}
        url = self.serve(OBJWIRE, "exec", "--", "embed/embed-server", "127.0.0.1:0", env=fabric)
        run(OBJWIRE, "exec", "--counters", "counters", "--", "embed/embed-client", url, "demo", env=fabric)
        counters = json.loads((HOME / "counters").read_text())
        self.assertEqual((counters["bytes_read"], counters["bytes_written"]), (4 << 20, 4 << 20))
        self.assertNotIn("libobjwire", run("ldd", "embed/embed-client"))
        self.assertIn(str(DEB / "lib/libobjwire.so.1"), run("ldd", "embed/embed-get"))


class Tarball(Serving):
    @classmethod
    def setUpClass(cls):
        # A container with its own user, mount and PID namespaces, and nothing in it but glibc and a shell.
        glibc = HOME / "glibc"
        glibc.mkdir()
        for name in "ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libresolv.so.2", "libdl.so.2", "libpthread.so.0":
            shutil.copy(PLATFORMS / "x86_64-conda-linux-gnu/sysroot/lib64" / name, glibc)
        cls.container = ["bwrap", "--unshare-user", "--unshare-pid", "--die-with-parent", "--proc", "/proc"]
        cls.container += ["--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/tmp", "--ro-bind", glibc, "/lib64"]
        cls.container += ["--ro-bind", "/bin/dash", "/bin/sh", "--ro-bind", TARBALL, "/opt/objwire"]

    def test_it_runs_on_the_glibc_that_it_states(self):
        self.assertRegex((TARBALL / "REQUIREMENTS").read_text(), r"^glibc 2\.34 or later")
        self.assertIn("version 2.34", run(*self.container, "/lib64/ld-linux-x86-64.so.2", "--version"))
        shared = ["--bind", HOME, "/work", "--chdir", "/work"]
        passed = passes(*self.container, *shared, "/opt/objwire/bin/objwire", "matrix", *QUICK)
        self.assertEqual(len({(case["client"], case["server"]) for case in passed}), 4)

    def test_it_names_the_source_of_each_library(self):
        sources = (TARBALL / "share/doc/objwire/bundled/SOURCES").read_text().splitlines()
        libraries = {path.name for path in (TARBALL / "lib/objwire/bundled").iterdir()}
        self.assertEqual({line.split(":")[0] for line in sources}, libraries)
        self.assertIn("libstdc++.so.6", libraries)

    def test_a_server_in_a_container_joins_a_shared_fabric(self):
        run("mkdir", "-m", "777", "shared")
        script = 'eval "$(/opt/objwire/bin/objwire env /fabric)" && exec "$@"'
        server = ["/opt/objwire/bin/objwire-a", "serve", "--listen", "127.0.0.1:0", "--root", "store", "--no-sync"]
        url = self.serve(*self.container, "--bind", "shared", "/fabric", "/bin/sh", "-c", script, "sh", *server)
        judged = ["--filter", "transfer.*", "--filter", "invalidation.held-*", "--require", "get,put"]
        joined = ["sh", "-c", f'eval "$({OBJWIRE} env shared)" && exec "$@"', "sh"]
        passed = passes(*joined, OBJWIRE, "test-server", "--endpoint", url, *judged)
        self.assertIn("invalidation.held-write", {case["vector"] for case in passed})


class CInterface(Serving):
    def reads_by_rdma(self, prefix, program):
        fabric = {"OBJWIRE_FABRIC": f"{program}.fabric"}
        on_fabric = [prefix / "bin/objwire", "exec", "--"]
        server = ["serve", "--listen", "127.0.0.1:0", "--root", f"{program}.store", "--bucket", "demo", "--no-sync"]
        url = self.serve(*on_fabric, prefix / "bin/objwire-a", *server, env=fabric)
        run(*on_fabric, prefix / "bin/objwire-a", "put", "--endpoint", url, program, "s3://demo/key", env=fabric)
        expected = f"{program.stat().st_size} bytes by RDMA, and 0 over HTTP\n"
        self.assertEqual(run(*on_fabric, program, url, "demo", "key", env=fabric), expected)

    def build(self, prefix, name):
        flags = run("pkg-config", "--cflags", "--libs", "objwire", env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})
        source = prefix / "share/objwire/examples/embed/get.c"
        run(
            "gcc",
            "-std=c99",
            "-pedantic",
            "-Werror",
            source,
            *shlex.split(flags),
            f"-Wl,-rpath,{prefix}/lib",
            "-o",
            name,
        )
        return HOME / name

    def test_pkg_config_finds_that_of_the_deb(self):
        self.reads_by_rdma(DEB, self.build(DEB, "c-on-deb"))

    def test_pkg_config_finds_that_of_the_tarball_with_its_own_libraries(self):
        program = self.build(TARBALL, "c-on-tarball")
        self.reads_by_rdma(TARBALL, program)
        outside = {
            name for name, path in re.findall(r"(\S+) => (\S+)", run("ldd", program)) if str(TARBALL) not in path
        }
        self.assertEqual({name for name in outside if not re.match(r"lib(c\.|m\.|dl\.|ibverbs|mlx5|nl-)", name)}, set())

    def test_cmake_finds_it_without_any_other_package(self):
        (HOME / "c-project").mkdir()
        (HOME / "c-project/CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.20)
            project(get C)
            find_package(objwire 0.1 REQUIRED COMPONENTS c)
            add_executable(get {DEB}/share/objwire/examples/embed/get.c)
            target_link_libraries(get PRIVATE objwire::c)
        """)
        options = [f"-DCMAKE_PREFIX_PATH={DEB}", "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON"]
        run("cmake", "-G", "Ninja", "-S", "c-project", "-B", "c-build", *options)
        run("cmake", "--build", "c-build")
        self.reads_by_rdma(DEB, HOME / "c-build/get")


class CuObject(unittest.TestCase):
    PROGRAM = """
        #include <cuobjclient.h>
        #include <cuobjserver.h>
        int main() {
          CUObjOps_t callbacks{};
          cuObjClient client(callbacks);
          cuObjServer server("127.0.0.1", 0, CUOBJ_PROTO_RDMA_DC_V1);
          char window[] = "-----", payload[] = "moved", *token = nullptr;
          client.cuMemObjGetDescriptor(window, 5);
          if (client.cuMemObjGetRDMAToken(window, 5, 0, CUOBJ_GET, &token) != CU_OBJ_SUCCESS) return 1;
          rdma_buffer* buffer = server.registerBuffer(payload, 5);
          server.handleGetObject("key", buffer, uintptr_t(window), 5, token, server.allocateChannelId());
          std::cout << window;
        }
    """

    def build(self, prefix, name, keeps_rpath):
        """Builds the program on the libraries under a prefix, which is not where the package was made for."""
        (HOME / "both.cpp").write_text(self.PROGRAM)
        search = {"PKG_CONFIG_PATH": str(prefix / "lib/objwire/cuobject/pkgconfig")}
        for client in "cuobjclient", "cuobjclient-13.1", "cuobjclient-13.2", "cuobjclient-13.3":
            self.assertIn("-lcuobjclient", run("pkg-config", "--libs", client, env=search))
        flags = shlex.split(run("pkg-config", "--cflags", "--libs", "cuobjserver", "cuobjclient", env=search))
        flags = [flag for flag in flags if keeps_rpath or "-rpath" not in flag]
        run("g++", "-std=c++14", "both.cpp", *flags, "-o", name)
        return HOME / name

    def test_a_program_builds_and_runs_on_the_libraries_of_the_tarball(self):
        program = self.build(TARBALL, "on-tarball", keeps_rpath=True)
        self.assertIn(str(TARBALL), run("ldd", program))
        self.assertEqual(run(TARBALL / "bin/objwire", "exec", "--", program), "moved")

    def test_a_built_program_gets_the_libraries_of_the_deb_only_on_request(self):
        program = self.build(DEB, "on-deb", keeps_rpath=False)
        self.assertNotIn("objwire/cuobject", run(OBJWIRE, "exec", "--", "ldd", program))
        request = {"LD_LIBRARY_PATH": str(DEB / "lib/objwire/cuobject")}
        self.assertEqual(run(OBJWIRE, "exec", "--", program, env=request), "moved")

    def test_nothing_with_one_of_nvidias_names_lies_outside_the_private_folder(self):
        for prefix, root in (DEB, DEB.parent), (TARBALL, TARBALL):
            found = [path for side in ("client", "server") for path in root.rglob(f"*cuobj{side}*")]
            self.assertTrue(found)
            self.assertEqual([path for path in found if not path.is_relative_to(prefix / "lib/objwire/cuobject")], [])


class NewestRdmaCore(unittest.TestCase):
    def test_the_nic_builds_alone_and_runs_its_programs(self):
        options = [f"-DCMAKE_PREFIX_PATH={PLATFORMS}", "-DOBJWIRE_TESTS=OFF", "-DCMAKE_BUILD_TYPE=None"]
        run("cmake", "-G", "Ninja", "-S", ROOT / "conformance/nic", "-B", "nic", *options, user={})
        run("cmake", "--build", "nic", "--target", "objwire_nic", user={})
        nic = HOME / "nic/lib/objwire/nic"
        for name in "ibverbs", "mlx5", "rdmacm":
            pair = nic / f"lib{name}.so.1", PLATFORMS / f"lib/lib{name}.so.1"
            run(ROOT / "conformance/nic/tests/programs", "exports", *pair, user={})

        # The suite then uses it in place of its own.
        prefix = HOME / "newest"
        shutil.copytree(DEB / "bin", prefix / "bin")
        shutil.copytree(nic, prefix / "lib/objwire/nic", symlinks=True)
        passes(prefix / "bin/objwire", "matrix", *QUICK)
        self.assertIn("mlx5_1", run(prefix / "bin/objwire", "exec", "--", PLATFORMS / "bin/ibv_devinfo", user={}))


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
