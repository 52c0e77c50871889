"""Clients that are given as a get command and a put command, with no adapter."""

import json
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ENVIRONMENT, cases, implementation, need, objwire, report, rule_states, server, wait_until, words_of

ALL = "{endpoint} {bucket} {key} {file}"
ODD_KEYS = ["a  b", "it's", 'say "hi"', "$HOME `id` $(id)", "back\\slash\\", "*;&|<>#", "{file}", "two\nlines", "ü%41"]


def commands(letter, *options):
    program = shlex.quote(implementation(letter))
    common = " ".join(["--endpoint {endpoint}", *options])
    return (
        f"{program} get {common} s3://{{bucket}}/{{key}} {{file}}",
        f"{program} put {common} {{file}} s3://{{bucket}}/{{key}}",
    )


GET, PUT = commands("a")


def only(*ids):
    return ["--time-scale", "2", *(word for one in ids for word in ("--filter", one))]


def broken_rules(document):
    return {case["requirements"][0] for case in cases(document, "fail")}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class WithFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def file(self, name, value):
        (self.folder / name).write_text(json.dumps(value))
        return str(self.folder / name)


class Verdicts(WithFolder):
    def test_our_clients_are_conformant(self):
        for letter in "ab":
            with self.subTest(letter):
                get, put = commands(letter, "--timeout 3")
                done, document = report("test-client", "--get", get, "--put", put, "--require", "get,put", *only())
                self.assertEqual((done.returncode, document["verdict"]), (0, "conformant"), done.stdout)
                passed = {case["id"] for case in cases(document, "pass")}
                self.assertLessEqual({"transfer.put", "fallback.put-ignored", "errors.silent-server"}, passed)
                small = next(case for case in document["cases"] if case["id"] == "transfer.small-buffer")
                self.assertEqual((small["verdict"], small["mandatory"]), ("skip", False))

    def test_a_client_that_knows_extensions_is_judged_on_text_tokens(self):
        log = self.folder / "log"
        done = objwire("test-client", "--put", f"{PUT} 2>>{shlex.quote(str(log))}", *only("transfer.put"))
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertIn("by RDMA", log.read_text())
        self.assertNotIn("ow1", log.read_text())

    def test_a_hidden_failure_is_found_and_can_be_replayed(self):
        words = ["--get", GET, "--put", PUT + " || true", "--command-timeout", "77"]
        done, document = report("test-client", *words, *only("transfer.put", "auth.denied"))
        self.assertEqual((done.returncode, broken_rules(document)), (1, {"PLC-7"}), done.stdout)
        self.assertEqual(rule_states(document)["ERR-6"], "broken")
        (failure,) = cases(document, "fail")
        self.assertEqual(shlex.split(failure["replay"])[2:8], words)
        again = subprocess.run(failure["replay"], shell=True, env=ENVIRONMENT, capture_output=True, timeout=300)
        self.assertEqual(again.returncode, 1)

    def test_the_file_is_what_was_delivered(self):
        for ending, rule in [("truncate -s -1 {file}", "PLC-7"), ("echo >>{file}", "REP-9"), ("rm {file}", "PLC-7")]:
            with self.subTest(ending):
                _, document = report("test-client", "--get", f"{GET} && {ending}", *only("transfer.get"))
                self.assertEqual(broken_rules(document), {rule})

    def test_an_earlier_file_does_not_count(self):
        steps = [{"store": {}}, {"get": {}, "as": "first"}, {"get": {}}]
        self.file(
            "mine.json",
            [{"id": "transfer.twice", "role": "client", "rules": ["PLC-7"], "note": "Twice.", "steps": steps}],
        )
        # It fetches each key once, and then claims success without doing anything.
        seen = shlex.quote(str(self.folder / "seen"))
        get = f"grep -qsxF {{key}} {seen} || {{ {GET} && echo {{key}} >>{seen}; }}"
        _, document = report("test-client", "--get", get, "--vectors", self.folder, *only("transfer.twice"))
        self.assertEqual(broken_rules(document), {"PLC-7"})

    def test_a_put_that_overwrites_its_source(self):
        _, document = report("test-client", "--put", PUT + " && echo spoiled >{file}", *only("transfer.put"))
        self.assertEqual(broken_rules(document), {"PLC-8"})

    def test_a_put_over_http_is_incomplete_and_says_what_to_do(self):
        careful = PUT + " --extensions none"
        done = objwire("test-client", "--put", careful, *only("transfer.put"))
        self.assertEqual(done.returncode, 3)
        self.assertIn("Each call is a new process", words_of(done))
        self.assertEqual(
            objwire("test-client", "--put", careful + " --assume-support", *only("transfer.put")).returncode, 0
        )

    def test_one_command_alone_is_incomplete(self):
        for flag, command, other in ("--get", GET, "put"), ("--put", PUT, "get"):
            done, document = report("test-client", flag, command, *only("transfer.get", "transfer.put"))
            self.assertEqual((done.returncode, len(cases(document, "pass"))), (3, 1), done.stdout)
            self.assertEqual([case["message"] for case in cases(document, "skip")], [f"needs a {other} command"])

    def test_a_hang_is_ended_with_its_children(self):
        pids = self.folder / "pids"
        hang = f": {ALL}; trap '' TERM; sleep 600 & echo $$ $! >>{shlex.quote(str(pids))}; wait"
        done, document = report("test-client", "--get", hang, "--command-timeout", "1", *only("transfer.get"))
        self.assertEqual((done.returncode, broken_rules(document)), (1, {"ERR-5"}))
        self.assertIn("did not end within 2.0 s", words_of(done))
        wait_until(lambda: not any(is_running(pid) for pid in pids.read_text().split()))

    def test_a_crash_is_not_an_ordinary_failure(self):
        crash = f"{GET} || sh -c 'ulimit -c 0; kill -SEGV $$'"
        done, document = report("test-client", "--get", crash, *only("errors.no-such-key"))
        self.assertEqual(broken_rules(document), {"ERR-5"})
        self.assertIn("killed by signal 11", words_of(done))

    def test_a_file_that_grows_too_long_ends_the_call(self):
        done = objwire("test-client", "--get", f": {ALL}; truncate -s 2G {{file}}; sleep 600", *only("transfer.get"))
        self.assertEqual(done.returncode, 1)
        self.assertIn("over 1 GiB too long", words_of(done))


class Placeholders(WithFolder):
    def test_any_key_arrives_unchanged_wherever_it_stands(self):
        steps = [
            {verb: {"key": key}, "as": f"{verb}{at}"} for at, key in enumerate(ODD_KEYS) for verb in ("put", "get")
        ]
        self.file(
            "mine.json",
            [{"id": "transfer.keys", "role": "client", "rules": ["OPS-4"], "note": "Odd keys.", "steps": steps}],
        )
        url = "s3://{bucket}/{key}"
        for spelling in [
            url,
            f'"{url}"',
            f"'{url}'",
            "s3://'{bucket}'/\"\"{key}",
            "\"$(printf '%s/%s' 's3://{bucket}' {key})\"",
            '"`printf %s s3://{bucket}/{key}`"',
        ]:
            with self.subTest(spelling):
                # Neither a comment, an escaped quote nor a variable of the same name may mislead it.
                start = "key=; : \\' # it's\n${key}"
                get, put = (start + command.replace(url, spelling) for command in (GET, PUT))
                words = ["--get", get, "--put", put, "--vectors", self.folder, *only("transfer.keys")]
                done, document = report("test-client", *words)
                self.assertEqual((done.returncode, len(cases(document, "pass"))), (0, 1), done.stdout)


class Files(WithFolder):
    def test_a_pair_from_a_config_file(self):
        config = self.file("config.json", {"get": GET, "put": PUT, "command-timeout": 60})
        done, document = report("test-pair", "--config", config, *server(), *only("transfer.get", "transfer.put"))
        self.assertEqual((done.returncode, len(cases(document, "pass"))), (0, 2), done.stdout)

    def test_the_command_line_replaces_the_client_of_a_config_file(self):
        adapter = {"adapter": f"{shlex.quote(implementation('a'))} adapter"}
        for written, given in ({"adapter": "false"}, {"get": GET}), ({"get": "false", "command-timeout": 1}, adapter):
            words = [f"--{name}={value}" for name, value in given.items()]
            done = objwire("test-client", "--config", self.file("config.json", written), *words, *only("transfer.get"))
            self.assertEqual(done.returncode, 0, words_of(done))

    def matrix(self, *clients):
        return self.file("matrix.json", {"clients": clients, "servers": [{"name": "s", "launch": server()[1]}]})

    def test_a_matrix(self):
        good = {"name": "good", "get": GET, "put": PUT}
        bad = {"name": "bad", "get": GET + " || true", "command-timeout": 77}
        done = objwire("matrix", self.matrix(good, bad), *only("errors.no-such-key"))
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, r"good .*1 pass")
        self.assertRegex(done.stdout, r"bad .*1 FAIL")
        self.assertIn("|| true' --command-timeout 77", done.stdout)

    def test_mistakes_in_a_matrix(self):
        for client, message in [
            ({}, 'give either "adapter", or "get" and "put"'),
            ({"adapter": "x", "get": GET}, 'give either "adapter", or "get" and "put"'),
            ({"get": GET, "command-timeout": 0}, "must be 1 to 600 seconds"),
            ({"put": "x {endpoint} {bucket} {key}"}, 'client "c": the put command lacks {file}'),
        ]:
            done = objwire("matrix", self.matrix({"name": "c"} | client))
            self.assertEqual(done.returncode, 2)
            self.assertIn(message, words_of(done))


class Mistakes(unittest.TestCase):
    def test_each_is_refused_with_its_reason(self):
        for words, message in [
            ([], "name the client"),
            (["--get", "x {endpoint} {bucket} {file} ${key} # {key}"], "the get command lacks {key}:"),
            (["--get", GET, "--put", "x {bucket} {key}"], "the put command lacks {endpoint} and {file}:"),
            (["--get", f"x '{ALL}"], "lacks a closing '"),
            (["--get", f"x <<END\n{ALL}\nEND"], "here-document"),
            (["--get", f"no-such-program {ALL}"], "no-such-program"),
            (["--get", GET, "--put", f"no-such-program {ALL}"], "the put command does not work"),
            (["--get", GET + " --wrong-flag"], "--wrong-flag"),
            (["--get", GET, "--adapter", "x"], "excludes"),
            (["--get", GET, "--memory", "device"], "needs an --adapter"),
            (["--get", GET, "--command-timeout", "0"], "--command-timeout"),
        ]:
            with self.subTest(words):
                done = objwire("test-client", *words, *only("transfer.get"))
                self.assertEqual(done.returncode, 2)
                self.assertIn(message, words_of(done))


if __name__ == "__main__":
    need(implementation("a"), implementation("b"))
    unittest.main()
