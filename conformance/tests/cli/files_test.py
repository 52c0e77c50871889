"""Files that people write: known failures, options, the matrix and vectors."""

import json
import tempfile
import unittest
from pathlib import Path

from harness import cases, client, objwire, report, server, words_of

# It fails transfer.get, in three forms, and passes transfer.put.
BROKEN = ["test-server", *server("omits-count"), "--filter", "transfer.???"]


def as_saved(text):
    """The ways in which editors and people write the same file."""
    noted = "# Ours\n\n// For the nightly job\n" + text + "\n\n"
    return {
        "plain": text,
        "windows": "\ufeff" + noted.replace("\n", "\r\n"),
        "old mac": noted.replace("\n", " \r"),
    }


class Files(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def file(self, text, name="mine.json", encoding="utf-8"):
        (self.folder / name).write_bytes(text.encode(encoding))
        return str(self.folder / name)

    def refused(self, words, *parts):
        done = objwire(*words)
        self.assertEqual((done.returncode, done.stdout), (2, ""), words_of(done))
        for part in parts:
            self.assertIn(part, done.stderr)


class KnownFailures(Files):
    def judged(self, text, words=BROKEN):
        return report(*words, "--known-failures", self.file(text, "known"))

    def test_listed_failures_still_run_and_do_not_fail_the_job(self):
        for style, text in as_saved("transfer.get \t No count yet, see #12").items():
            with self.subTest(style):
                done, document = self.judged(text)
                self.assertEqual((done.returncode, document["verdict"]), (0, "not-conformant"), done.stdout)
                self.assertEqual(
                    [case["known_failure"] for case in cases(document, "fail")], ["No count yet, see #12"] * 3
                )
                self.assertIn("KNOWN [REP-2]", done.stdout)

    def test_another_failure_fails_it(self):
        done, _ = self.judged("transfer.get/* # Only the extensions")
        self.assertEqual(done.returncode, 1)
        self.assertIn("FAIL transfer.get ", done.stdout)
        self.assertIn("2 of 3 failed cases are listed", done.stdout)

    def test_surprise_pass_fails_it(self):
        done, document = self.judged("\ntransfer.*: everything")
        self.assertEqual((done.returncode, document["exit_status"]), (1, 1))
        self.assertIn("known: line 2: transfer.put, transfer.put/ow1, transfer.put/rc did not fail", words_of(done))

    def test_glob_that_matches_nothing_fails_it(self):
        done, document = self.judged("transfer.get why\nrange.midle why")
        self.assertEqual(done.returncode, 1)
        (problem,) = document["known_failure_problems"]
        self.assertIn('line 2: "range.midle" matches no case or rule; did you mean "range.middle"?', problem)

    def test_case_that_the_filter_left_out_is_no_mistake(self):
        self.assertEqual(self.judged("transfer.get why\nrange.middle why")[0].returncode, 0)

    def test_it_excuses_no_skip(self):
        words = ["test-server", *server("declines-in-band"), "--filter", "transfer.get"]
        self.assertEqual(self.judged("transfer.get why", words)[0].returncode, 3)

    def test_one_pair_of_a_matrix(self):
        servers = [{"name": "good", "launch": server()[1]}, {"name": "bad", "launch": server("omits-count")[1]}]
        file = self.file(json.dumps({"clients": [{"name": "c", "adapter": client()[1]}], "servers": servers}))
        words = ["matrix", file, "--filter", "transfer.get", "--forms", "text"]
        for glob, status in [("*:bad:transfer.get", 0), ("transfer.get", 1), ("*:bad:* x\n*:gone:transfer.get", 1)]:
            self.assertEqual(self.judged(glob + " why", words)[0].returncode, status, glob)

    def test_mistakes(self):
        words = [*BROKEN, "--known-failures"]
        self.refused([*words, self.file("\n\ntransfer.get  #\n")], "mine.json: line 3", "a reason")
        self.refused([*words, self.file("transfer.get why", encoding="utf-16")], "save it as UTF-8")
        self.refused([*words, str(self.folder / "absent")], "absent")


class Config(Files):
    def options(self, **more):
        settings = {"launch": server()[1], "filter": ["transfer.get", "range.middle"], "forms": "text", "seed": 7}
        return json.dumps(settings | more, indent=1)

    def test_options_come_from_the_file(self):
        for style, text in as_saved(self.options(verbose=True, slow=False)).items():
            with self.subTest(style):
                done, document = report("test-server", "--config", self.file(text))
                self.assertEqual([case["id"] for case in cases(document, "pass")], ["range.middle", "transfer.get"])
                self.assertEqual(document["seed"], 7)
                self.assertIn("pass  range.middle", done.stdout)

    def test_command_line_wins(self):
        file = self.file(
            json.dumps({"endpoint": "http://127.0.0.1:1", "filter": "range.*", "seed": 7, "forms": ["rc"]})
        )
        _, document = report("test-server", f"--config={file}", *server(), "--seed=9", "--filter", "transfer.get")
        self.assertEqual((document["seed"], [case["id"] for case in document["cases"]]), (9, ["transfer.get/rc"]))

    def test_one_file_serves_several_commands(self):
        file = self.file(self.options(adapter=client()[1]))
        for command in ["doctor", "test-client", "test-pair"]:
            done = objwire(command, "--config", file)
            self.assertEqual(done.returncode, 0, words_of(done))

    def test_mistakes(self):
        for text, parts in [
            (self.options(time_scale=2), ['mine.json: line 9: unknown field "time_scale"; did you mean "time-scale"?']),
            (self.options(addressing="virtaul"), ["mine.json: line 9", 'did you mean "virtual"?']),
            (self.options(jobs=0), ["mine.json: line 9", "--jobs"]),
            (self.options(seed="many"), ["mine.json: line 8", "--seed"]),
            (self.options(slow="yes"), ["mine.json: line 9", "true or false"]),
            (self.options(bucket=["a", "b"]), ["mine.json: line 9", "a string or a number"]),
            ('{"seed": 1, "seed": 2}', ['"seed" twice']),
            ('{"seed": 1,\n}', ["line 2", "no comma after the last item"]),
            ("[" * 100000, ["nested too deeply"]),
        ]:
            with self.subTest(parts[-1]):
                self.refused(["test-server", "--config", self.file(text)], *parts)


class MatrixAndVectors(Files):
    VECTOR = """[{"id": "transfer.mine", "role": "pair", "note": "Ours", "forms": ["text"],
      "rules": ["PLC-1"],
      "steps": [{"store": {}},
                {"get": {}, "repeat": 2}]}]"""

    def matrix(self):
        listed = {"clients": [{"name": "c", "adapter": client()[1]}], "servers": [{"name": "s", "launch": server()[1]}]}
        return json.dumps(listed, indent=1)

    def test_as_saved(self):
        for (style, matrix), vector in zip(
            as_saved(self.matrix()).items(), as_saved(self.VECTOR).values(), strict=True
        ):
            with self.subTest(style):
                self.file(vector)
                file = self.file(matrix, "matrix")
                done, document = report("matrix", file, "--vectors", str(self.folder), "--filter", "*.mine")
                self.assertEqual((done.returncode, document["summary"]["pass"]), (0, 1), done.stdout)

    def test_typos(self):
        file = self.file(self.matrix().replace("launch", "lanuch"), "matrix")
        self.refused(["matrix", file], 'matrix: line 11: servers[0]: unknown field "lanuch"; did you mean "launch"?')
        for right, wrong, place, name in [
            ('"rules"', '"rule"', "line 2: vector 1", "rules"),
            ("PLC-1", "plc-1", "line 2: transfer.mine", "PLC-1"),
            ('"get"', '"gte"', "line 4: transfer.mine, steps[1]", "get"),
            ('"forms": ["text"]', '"needs": ["cancle"]', "line 1", "cancel"),
        ]:
            with self.subTest(wrong):
                self.file(self.VECTOR.replace(right, wrong))
                words = ["test-server", *server(), "--vectors", str(self.folder)]
                self.refused(words, f"mine.json: {place}", f'did you mean "{name}"?')


if __name__ == "__main__":
    unittest.main()
