"""What the suite may do to a store that is not its own, several nodes of one store, and a client's trust."""

import unittest

from go_between import go_between
from harness import OBJWIRE, cases, fabric, free_port, objwire, python_command, report, rule_states, running, words_of

RISKY = ["--filter", "auth.public-bucket", "--filter", "transfer.retention"]
NODES = ["--filter", "multipath.*-node", "--filter", "multipath.*-nodes", "--forms", "text"]

TRUSTS_ANYONE = """
import json, ssl, sys, urllib.request
for line in sys.stdin:
    command, answer = json.loads(line), {"outcome": "failed"}
    if "hello" in command:
        answer = {"outcome": "completed", "description": {"version": 1, "capabilities": ["https"]}}
    elif get := command.get("get"):
        url = "/".join([get["client"]["endpoint"], get["bucket"], get["key"]])
        try:
            urllib.request.urlopen(url, context=ssl._create_unverified_context(), timeout=30)
        except OSError:
            pass
    print(json.dumps({"id": command["id"]} | answer), flush=True)
"""


class Access(unittest.TestCase):
    def setUp(self):
        self.env = self.enterContext(fabric())
        self.url = self.start_store()

    def start_store(self):
        port = free_port()
        return self.enterContext(running([OBJWIRE, "peer", "server", "--listen", f"127.0.0.1:{port}"], port, self.env))

    def test_a_bucket_is_made_public_or_locked_only_on_request(self):
        seen = []
        url = self.enterContext(go_between(self.url, seen=seen))
        _, document = report("test-server", "--endpoint", url, *RISKY, env=self.env)
        self.assertEqual(
            [case["message"] for case in cases(document, "skip")],
            [
                "would make a bucket public: needs --allow public-bucket",
                "would lock an object: needs --allow object-lock",
            ],
        )
        self.assertEqual(len({target.split("/")[1].split("?")[0] for method, target in seen if method == "PUT"}), 1)

        done, document = report(
            "test-server", "--endpoint", url, *RISKY, "--allow", "public-bucket,object-lock", env=self.env
        )
        self.assertEqual((document["summary"]["pass"], rule_states(document)["AUTH-4"]), (2, "held"), done.stdout)
        buckets = [request for request in seen if request[1].count("/") == 1 and "?" not in request[1]]
        made, removed = ({target for method, target in buckets if method == wanted} for wanted in ("PUT", "DELETE"))
        self.assertEqual(made, removed)
        self.assertNotIn("could not remove", done.stderr)

    def test_a_node_that_is_wrong_is_found(self):
        def miscount(_asked, status, headers, body):
            if "x-amz-rdma-bytes-transferred" in headers:
                return status, headers | {"x-amz-rdma-bytes-transferred": "1"}, body

        good = self.enterContext(go_between(self.url))
        done, document = report("test-server", "--endpoint", self.url, "--endpoint", good, *NODES, env=self.env)
        self.assertEqual((done.returncode, document["summary"]["pass"]), (0, 3), done.stdout)
        bad = self.enterContext(go_between(self.url, on_response=miscount))
        done, document = report("test-server", "--endpoint", self.url, "--endpoint", bad, *NODES, env=self.env)
        self.assertEqual((done.returncode, rule_states(document)["REP-2"]), (1, "broken"), done.stdout)
        self.assertIn(f"--endpoint {bad}", cases(document, "fail")[0]["replay"].replace("'", ""))

    def test_two_stores_are_not_two_nodes(self):
        words = ["--endpoint", self.url, "--endpoint", self.start_store(), "--time-scale", "0.2"]
        done = objwire("test-server", *words, env=self.env)
        self.assertEqual(done.returncode, 2)
        self.assertIn("every --endpoint must be a node of one store", words_of(done))

    def test_half_a_second_credential_is_a_mistake(self):
        done = objwire("test-server", "--endpoint", self.url, env=self.env | {"OBJWIRE_SECOND_ACCESS_KEY_ID": "other"})
        self.assertEqual(done.returncode, 2)
        self.assertIn("OBJWIRE_SECOND_SECRET_ACCESS_KEY", done.stderr)

    def test_a_client_that_checks_no_certificate_is_warned(self):
        words = ["--adapter", python_command(TRUSTS_ANYONE), "--filter", "auth.unknown-authority"]
        done, document = report("test-client", *words)
        self.assertEqual(rule_states(document)["SEC-2"], "broken", done.stdout)


if __name__ == "__main__":
    unittest.main()
