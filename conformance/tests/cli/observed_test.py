"""A verdict says only what was observed."""

import itertools
import json
import shlex
import sys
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
    implementation,
    objwire,
    report,
    rule_states,
    running,
    server,
)

TEXT = ["--forms", "text"]


def with_staging(mutant):
    """A client that copies each payload through memory of its own."""
    wrapper = Path(__file__).with_name("staging_memory.py")
    return ["--adapter", f"{shlex.join([sys.executable, '-B', str(wrapper)])} {client(mutant)[1]}"]


class Observed(unittest.TestCase):
    def test_an_unmet_expectation_fails_the_run_and_blames_no_rule(self):
        vector = {"id": "transfer.mine", "role": "server", "rules": ["PLC-1"], "note": "Mine."}
        vector |= {"steps": [{"store": {}}, {"get": {}}], "expect": {"get": {"one_of": ["refused"]}}}
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "mine.json").write_text(json.dumps([vector]))
        done, document = report("test-server", *server(), "--vectors", folder, "--filter", "transfer.mine", *TEXT)
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertNotIn("findings", document["cases"][0])
        self.assertEqual(rule_states(document)["PLC-1"], "held")
        self.assertEqual(document["levels"]["core"], "not-conformant")
        self.assertIn("--filter transfer.mine", done.stdout)

    def test_a_users_vector_keeps_its_id_when_a_built_in_one_takes_it(self):
        vector = {"id": "invalidation.rkey-reused-later", "role": "client", "rules": ["PLC-7"], "note": "Mine."}
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "mine.json").write_text(json.dumps([vector | {"steps": [{"store": {}}, {"get": {}}]}]))
        _, document = report("test-client", *client(), "--vectors", folder, "--filter", vector["id"], *TEXT)
        self.assertEqual([case["requirements"] for case in document["cases"]], [["PLC-7"]])

    def test_lost_data_is_not_hidden_behind_a_lesser_rule(self):
        put = f"{shlex.quote(implementation('a'))} put {{file}} s3://{{bucket}}/{{key}} --endpoint {{endpoint}} || true"
        get = "MY_PASSWORD=not-for-reports " + put.replace(
            "put {file} s3://{bucket}/{key}", "get s3://{bucket}/{key} {file}"
        )
        done, document = report("test-client", "--get", get, "--put", put, "--filter", "auth.denied", *TEXT)
        self.assertIn("PLC-7", document["data_loss_rules"], done.stdout)
        self.assertNotIn("not-for-reports", done.stdout + json.dumps(document))

    def test_the_word_after_a_variable_is_no_secret(self):
        launch = ': "$AWS_SECRET_ACCESS_KEY" an-ordinary-word; ' + server("writes-one-byte-too-many")[1]
        _, document = report("test-server", "--launch", launch, "--filter", "transfer.get", *TEXT)
        self.assertIn("an-ordinary-word", document["cases"][0]["replay"])

    def test_only_the_bytes_of_a_short_answer_move(self):
        _, document = report("test-client", *client(), "--filter", "range.short-206", *TEXT, "--verbose")
        writes = [line for line in document["cases"][0]["timeline"] if "posts a WRITE" in line]
        self.assertIn("WRITE of 1000 bytes", writes[0])

    def test_a_write_into_staging_memory_is_no_evidence(self):
        words = ["--filter", "invalidation.timeout-get", "--filter", "invalidation.failed-get", *TEXT]
        _, document = report("test-client", *with_staging("keeps-get-window-in-doubt"), *words)
        self.assertEqual({case["verdict"] for case in document["cases"]}, {"skip", "pass"})
        self.assertEqual(rule_states(document)["INV-1"], "no-evidence")
        self.assertIn("INV-1", document["untested_musts"])
        self.assertEqual(rule_states(report("test-client", *with_staging(None), *words)[1])["INV-1"], "held")

    def test_the_suites_own_write_is_not_the_clients_fault(self):
        words = ["--filter", "registration.put-direction", *TEXT]
        _, document = report("test-client", *with_staging("grants-both-directions"), *words)
        self.assertEqual([finding["rule"] for finding in document["cases"][0]["findings"]], ["REG-3"])

    def test_a_server_that_stays_busy_is_incomplete(self):
        transfers = itertools.count()

        def leak(asked, *_):
            if "x-amz-rdma-token" in asked and next(transfers) >= 8:
                return 503, {}, b"<Error><Code>SlowDown</Code></Error>"
            return None

        port = free_port()
        command = [OBJWIRE, "peer", "server", "--listen", f"127.0.0.1:{port}"]
        with fabric() as env, running(command, port, env) as url, go_between(url, on_response=leak) as front:
            words = ["--endpoint", front, "--filter", "range.*", "--jobs", "1", *TEXT]
            done, document = report("test-server", *words, env=env)
        self.assertEqual((done.returncode, document["verdict"]), (3, "incomplete"), done.stdout)
        self.assertIn("even while it is idle", document["notes"][0])

    def test_a_server_that_verifies_no_checksum_gives_no_occasion(self):
        _, document = report("test-server", *server("basic-s3-server"), "--filter", "checksum.*", *TEXT)
        self.assertEqual(rule_states(document)["SUM-1"], "no-occasion")
        self.assertIn("checksum", cases(document, "skip")[0]["message"])

    def test_a_vectors_rules_do_not_count_as_tested(self):
        _, document = report("test-server", *server(), "--filter", "auth.anonymous", *TEXT)
        self.assertEqual(rule_states(document)["AUTH-4"], "no-occasion")
        self.assertIn("AUTH-4", document["untested_musts"])

    def test_explain_names_the_checkers_file(self):
        lines = objwire("explain", "INV-3").stdout.splitlines()
        (path,) = [line.split()[1] for line in lines if line.startswith("checker")]
        self.assertIn("INV_3", (ROOT / path).read_text())


if __name__ == "__main__":
    unittest.main()
