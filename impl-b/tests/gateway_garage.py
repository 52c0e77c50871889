"""The gateway is conformant in front of a Garage cluster of three nodes."""

from support import Rig, judge, url


def is_part_limit(case):
    """Whether a warning is the limit on parts over 1 MiB that the README describes for any gateway."""
    if case["vector"] != "crossing.part" or not case["findings"]:
        return False
    return all(finding["rule"] == "ERR-4" and finding["also_without_token"] is True for finding in case["findings"])


with Rig() as rig:
    nodes, _ = rig.garage()
    gateway, _ = rig.serve("--upstream", url(nodes[0]))
    judge(gateway, "--disruptive", tolerate=is_part_limit)
