"""The client and the server pass the suite's vectors about paths, connections and registrations, on each link."""

import shlex
import sys

from support import PROGRAM, run

program = shlex.quote(PROGRAM)
roles = [
    ["test-client", "--adapter", f"{program} adapter", "--filter", "registration.*"],
    ["test-server", "--launch", f"{program} serve --listen 127.0.0.1:{{port}}", "--filter", "control.connect*"],
]
for link in ([], ["--link", "infiniband"], ["--link", "infiniband", "--grh-required"]):
    for role in roles:
        report = run(sys.argv[2], *role, "--filter", "multipath.*", "--time-scale", 3, *link)
        assert " 0 fail, 0 warn," in report, report
        assert "capability remap" not in report, report
