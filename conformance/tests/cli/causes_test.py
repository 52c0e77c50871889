"""Reports by cause: each broken rule once, its deciding events, the verdict's scope, and lists of known rules."""

import html
import json
import tempfile
import unittest
from pathlib import Path

from go_between import go_between
from harness import (
    OBJWIRE,
    ROOT,
    cases,
    client,
    fabric,
    free_port,
    objwire,
    report,
    running,
    scripted_adapter,
    server,
    words_of,
)
from reported import reported

RULES = {rule["id"]: rule for rule in json.loads((ROOT / "spec/rules.json").read_text())}
# It breaks REP-2 in transfer.get, in three forms, and passes transfer.put.
OMITS_COUNT = ["test-server", *server("omits-count"), "--filter=transfer.???"]


def plain(text):
    """A report's words, whatever its format."""
    text = html.unescape(text.decode().replace("<code>", "").replace("</code>", ""))
    return " ".join(text.replace("`", "").split())


class Causes(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def edited_server(self, on_response):
        """The options and the environment that test the suite's server, with its responses edited."""
        port, env = free_port(), self.enterContext(fabric())
        url = self.enterContext(running([OBJWIRE, "peer", "server", "--listen", f"127.0.0.1:{port}"], port, env))
        return ["test-server", "--endpoint", self.enterContext(go_between(url, on_response=on_response))], env

    def listing(self, text):
        (self.folder / "known").write_text(text)
        return f"--known-failures={self.folder / 'known'}"

    def test_a_rule_appears_once_with_its_count_and_hint(self):
        run = reported(self.folder / "run", *OMITS_COUNT)
        for kind in ["terminal", "markdown", "html"]:
            text = plain(getattr(run, kind))
            self.assertEqual(text.count(plain(RULES["REP-2"]["text"].encode())), 1, kind)
            self.assertEqual(text.count("--filter transfer.get"), 1, kind)
            self.assertIn(plain(RULES["REP-2"]["hint"].encode()), text)
            self.assertIn("and 2 more cases" if kind == "terminal" else "3 cases", text)
        self.assertEqual(len(cases(json.loads(run.json), "fail")), 3)
        self.assertEqual(run.junit.count(b"<failure"), 3)
        self.assertEqual(objwire(*OMITS_COUNT, "-v").stdout.count("--filter transfer.get"), 3)
        self.assertIn(RULES["REP-2"]["hint"], words_of(objwire("explain", "REP-2")))

    def test_deciding_events_are_marked_and_quote_their_headers(self):
        _, document = report("test-server", *server("ignores-range-offset"), "--filter=range.middle", "--forms=text")
        lines = document["cases"][0]["timeline"]
        request, response = [line for line in lines if line.startswith(">")]
        self.assertIn("client -> server  GetObject", request)
        self.assertRegex(lines[lines.index(request) + 1], r"token [0-9a-f]{16}:")
        self.assertRegex(response, r"status 206 .*count \d+")
        self.assertRegex(lines[lines.index(response) + 1], r'ETag ".+", Content-Range bytes \d+-\d+/\d+')

    def test_a_pass_can_be_audited(self):
        words = ["test-server", *server(), "--filter=transfer.get", "--forms=text"]
        run = reported(self.folder / "run", *words, "-v")
        for kind in ["terminal", "json", "html"]:
            self.assertIn(b"bytes are written", getattr(run, kind))
        self.assertNotIn("timeline", report(*words)[1]["cases"][0])

    def test_every_format_states_the_scope(self):
        words = ["test-client", *client("minimal-client"), "--filter=transfer.???", "--filter=range.middle"]
        run = reported(self.folder / "run", *words)
        self.assertEqual(run.status, 0)
        self.assertIn(b"\nCONFORMANT in the selected cases only", run.terminal)
        scope = "Shown by RDMA: GET, PUT. Untested: ranged GET, UploadPart. "
        scope += "Capabilities that were not declared, and so not tested: range."
        for kind in ["terminal", "json", "junit", "markdown", "html"]:
            self.assertIn(scope, plain(getattr(run, kind)), kind)

    def test_an_incomplete_server_is_told_what_it_passed(self):
        words = ["test-server", *server("declines-in-band"), "--filter=transfer.get", "--filter=errors.no-such-key"]
        done = objwire(*words, "--forms=text")
        self.assertEqual(done.returncode, 3)
        self.assertIn("INCOMPLETE: nothing failed and 1 case passed", words_of(done))
        self.assertIn("Shown by RDMA: none. Declined: GET.", words_of(done))

    def test_a_transfer_counts_though_it_broke_a_rule(self):
        _, document = report("test-client", *client("leaves-token-unsigned"), "--filter=transfer.get", "--forms=text")
        self.assertIn("it breaks AUTH-1, but no risk of data loss was seen", document["headline"])
        _, document = report(*OMITS_COUNT, "--forms=text")
        self.assertEqual((document["operations"]["get"], document["data_loss_rules"]), ("rdma", ["REP-2"]))

    def test_extensions_that_are_not_offered_take_one_line(self):
        done, document = report(
            "test-server", *server("core-only-server"), "--filter=transfer.get", "--filter=control.*"
        )
        skipped = len(cases(document, "skip"))
        self.assertGreater(skipped, 10)
        self.assertIn(f"extensions not offered ({skipped} optional cases left out)", done.stdout)
        self.assertIn(" 0 skip,", done.stdout)
        self.assertNotIn("SKIP", done.stdout)

    def test_a_hang_names_its_limit(self):
        adapter = scripted_adapter("__import__('time').sleep(60)")
        done = objwire("test-client", *adapter, "--filter=transfer.get", "--forms=text", "--time-scale=0.5")
        self.assertRegex(words_of(done), r"the client hung: .* 3\.5 s .*timeout_ms.*--time-scale")

    def test_a_case_is_excused_only_if_all_its_rules_are_listed(self):
        def without_count_and_etag(asked, status, headers, body):
            if "x-amz-rdma-token" in asked:
                headers.pop("etag", None)
                headers.pop("x-amz-rdma-bytes-transferred", None)
            return status, headers, body

        words, env = self.edited_server(without_count_and_etag)
        words += ["--filter=transfer.get", "--forms=text"]
        done = objwire(*words, self.listing("REP-2 No count yet"), env=env)
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertIn("KNOWN [REP-2]", done.stdout)
        self.assertIn("FAIL transfer.get  [SUM-3]", done.stdout)
        self.assertEqual(objwire(*words, self.listing("REP-2 why\nSUM-3 why"), env=env).returncode, 0)

    def test_mistaken_rules_in_a_list(self):
        _, document = report(*OMITS_COUNT, "--forms=text", self.listing("REP-2 why\nrep-3 why\nREP-5 why\nORD-1 why"))
        mistyped, should = document["known_failure_problems"]
        self.assertIn('did you mean "REP-3"?', mistyped)
        self.assertIn("REP-5 is a SHOULD", should)

    def test_a_written_list_gives_status_0(self):
        servers = [{"name": "good", "launch": server()[1]}, {"name": "a [bad] #1", "launch": server("omits-count")[1]}]
        matrix = self.folder / "matrix.json"
        matrix.write_text(json.dumps({"clients": [{"name": "c", "adapter": client()[1]}], "servers": servers}))
        known = self.folder / "written"
        for words, status, entry in [
            (OMITS_COUNT, 1, "REP-2"),
            (["test-server", *server("declines-in-band"), "--filter=transfer.get"], 3, "incomplete"),
            (["matrix", matrix, "--filter=transfer.get", "--forms=text"], 1, "c:a??bad???1:REP-2"),
        ]:
            with self.subTest(entry):
                self.assertEqual(objwire(*words, f"--write-known-failures={known}").returncode, status)
                self.assertEqual([line.split()[0] for line in known.read_text().splitlines()[1:]], [entry])
                self.assertEqual(objwire(*words, f"--known-failures={known}").returncode, 0)


if __name__ == "__main__":
    unittest.main()
