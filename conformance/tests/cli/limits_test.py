"""A run always ends, in bounded time and memory, with a true report of what it saw."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from go_between import go_between
from harness import ENVIRONMENT, OBJWIRE, ROOT, cases, client, free_port, objwire, report, running, server, words_of

TEXT = ["--forms", "text"]
MIB = 1 << 20


@contextlib.contextmanager
def server_that(on_token):
    port = free_port()
    with (
        running([OBJWIRE, "peer", "server", "--listen", f"127.0.0.1:{port}"], port) as url,
        go_between(url, on_token=on_token) as front,
    ):
        yield ["test-server", "--endpoint", front, *TEXT]


def measured(*words):
    """Returns the exit status, the output, and the most memory that the run held."""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(["timeout", "300", OBJWIRE, *words], env=ENVIRONMENT, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return process.returncode, " ".join(output.read().split()), usage.ru_maxrss * 1024


class Limits(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_stops_after_repeated_hangs(self):
        with server_that(lambda connection: connection.recv(1)) as words:
            done, document = report(*words, "--filter", "token.*", "--time-scale", "0.2")
        self.assertEqual((done.returncode, document["verdict"], document["partial"]), (1, "not-conformant", True))
        self.assertIn("hung in 3 vectors", document["notes"][0])
        self.assertEqual([case["requirements"] for case in cases(document, "fail")], [["ERR-1"]] * 3)
        self.assertIn("the run stopped", cases(document, "skip")[-1]["message"])
        # The limit is the one that the specification names.
        seconds = int(re.search(r"The suite allows (\d+) seconds", (ROOT / "spec/operations.md").read_text())[1])
        self.assertIn(f"no response within {seconds * 0.2:g} s", words_of(done))

    def test_hangs_of_a_listed_rule_do_not_stop_the_run(self):
        (self.folder / "known").write_text("ERR-1 It hangs on every token")
        options = ["--filter=range.[ms]*", "--filter=transfer.???", "--time-scale=0.2", "--expect=incomplete"]
        with server_that(lambda connection: connection.recv(1)) as words:
            done, document = report(*words, *options, "--known-failures", str(self.folder / "known"))
        self.assertEqual((done.returncode, document["partial"]), (0, False), done.stdout)
        self.assertGreater(len({case["vector"] for case in cases(document, "fail")}), 3)

    def test_endless_body(self):
        for chunk in b"x" * 65536, b"x":

            def endless(connection, chunk=chunk):
                connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
                block = (b"%x\r\n%s\r\n" % (len(chunk), chunk)) * (65536 // len(chunk))
                while True:
                    connection.sendall(block)

            with self.subTest(len(chunk)), server_that(endless) as words:
                status, text, memory = measured(*words, "--filter", "transfer.get")
                self.assertEqual(status, 1, text)
                self.assertIn("far more than was asked for", text)
                self.assertLess(memory, 300 * MIB)

    def test_only_the_end_of_a_peers_output_is_kept(self):
        # Output that went to a file in memory would not count as the suite's, so the command checks that it has a pipe.
        launch = "yes | head -c 400000000 >&2; test -p /dev/stderr && echo the last words {port} >&2; exit 1"
        status, text, memory = measured("test-server", "--launch", launch)
        self.assertEqual(status, 2)
        self.assertIn("the last words", text)
        self.assertLess(memory, 300 * MIB)

    def test_max_time(self):
        words = ["--jobs", "1", "--max-time", "4", "--expect", "incomplete", "--junit", str(self.folder / "junit")]
        done, document = report("test-server", *server("slow-server"), "--filter", "[rt]*", *words)
        self.assertEqual((done.returncode, document["verdict"], document["partial"]), (3, "incomplete", True))
        self.assertIn("--max-time", document["notes"][0])
        self.assertTrue(cases(document, "pass") and cases(document, "skip"))
        self.assertEqual(cases(document, "fail") + cases(document, "error"), [])
        self.assertNotIn("conformant", document["levels"].values())
        self.assertIn("<failure", (self.folder / "junit").read_text())

    def test_max_time_before_the_first_case(self):
        done = objwire("test-server", "--launch", "sleep 60 # {port}", "--max-time", "0.3")
        self.assertEqual(done.returncode, 2)
        self.assertIn("--max-time ran out before the first case", done.stderr)

    def test_exclude(self):
        words = ["test-server", *server("writes-one-byte-too-many"), "--filter", "transfer.???"]
        done, document = report(*words, "--exclude", "transfer.get", "--exclude", "*/rc")
        self.assertEqual([case["id"] for case in document["cases"]], ["transfer.put", "transfer.put/ow1"])
        self.assertIn("CONFORMANT in the selected cases only", done.stdout)
        self.assertIn("matches no case", objwire(*words, "--exclude", "transfer.gett").stderr)

    def test_ctrl_c_reports_the_failures_so_far(self):
        path = self.folder / "report.json"
        # With one case at a time, the survey's adapter and two cases' have ended by the time that the fourth starts.
        starts = self.folder / "starts"
        adapter = (
            f"echo >>{starts}; [ $(wc -l <{starts}) != 4 ] || kill -INT $PPID; exec {client('reports-zero-bytes')[1]}"
        )
        words = ["--filter", "transfer.get", "--jobs", "1", "--json", str(path)]
        done = objwire("test-client", "--adapter", adapter, *words)
        document = json.loads(path.read_text())
        self.assertEqual((done.returncode, document["exit_status"]), (128 + signal.SIGINT,) * 2)
        self.assertEqual([case["verdict"] for case in document["cases"]], ["fail", "fail", "skip"])
        self.assertTrue(document["partial"])
        self.assertIn("FAIL transfer.get", done.stdout)
        self.assertIn("This report is partial", done.stdout)

    def test_run_that_cannot_start_leaves_the_files_alone(self):
        old, absent = self.folder / "old", self.folder / "absent"
        old.write_text("yesterday's report")
        done = objwire("test-server", "--launch", "false {port}", "--json", str(old), "--html", str(absent))
        self.assertEqual((done.returncode, old.read_text(), absent.exists()), (2, "yesterday's report", False))

    def test_full_disk(self):
        words = ["test-server", *server(), "--filter", "transfer.get"]
        done = objwire(*words, "--json", "/dev/full")
        self.assertEqual(done.returncode, 2)
        self.assertIn("No space left", done.stderr)
        for command in words, ["list"], ["explain", "ORD-1"]:
            with self.subTest(command[0]), open("/dev/full", "w") as full:
                done = subprocess.run(
                    [OBJWIRE, *command], env=ENVIRONMENT, stdout=full, stderr=subprocess.PIPE, text=True, timeout=60
                )
                self.assertEqual(done.returncode, 2, done.stderr)


if __name__ == "__main__":
    unittest.main()
