"""Two gateways behind nginx, configured as in the README, lose nothing when a Garage node dies under them."""

import itertools
import random
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import PROGRAM, Rig, answers, make_bucket, need, run, signed_curl, url, wait_until

CLIENTS = 3
# Each client stores at least OBJECTS_BEFORE objects before the node dies, and OBJECTS_AFTER behind a new nginx.
OBJECTS_BEFORE, OBJECTS_AFTER = 2, 2


def start_nginx(rig, ports):
    """`ports` maps each port in the README's configuration to the one in use."""
    readme = (Path(__file__).parent.parent / "README.md").read_text()
    config = re.search(r"```nginx\n(.*?)```", readme, re.DOTALL)[1]
    config = re.sub(r"(?<=[:-])\d{4}\b", lambda match: str(ports[int(match[0])]), config)
    temporary = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    log = "log_format paths '$request_method $upstream_addr $upstream_http_x_amz_rdma_reply'; access_log log paths;"
    (rig.folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ {temporary} {log}\n{config} }}"
    )
    nginx = rig.start(need("nginx"), "-p", rig.folder, "-e", "stderr", "-c", "nginx.conf")
    wait_until("nginx", lambda: answers(url(ports[8000])))
    return nginx


def stop_nginx(rig, nginx):
    """Returns the lines that it has logged. It logs a request after the answer, so only now are they all there."""
    nginx.send_signal(signal.SIGQUIT)
    assert nginx.wait(60) == 0
    return (rig.folder / "log").rename(rig.folder / "old-log").read_text().splitlines()


def payload(name):
    return random.Random(name).randbytes(1_500_000)


with Rig() as rig:
    need("nginx")
    nodes, processes = rig.garage()
    front, back = rig.port(), rig.port()
    gateways = [rig.serve("--upstream", url(back))[0] for _ in range(2)]
    ports = {8000: front, 3900: back} | dict(zip((9001, 9002, 3901, 3902, 3903), gateways + nodes, strict=True))
    nginx = start_nginx(rig, ports)
    make_bucket(url(front), "bucket")
    for node in nodes:  # The answer does not wait for every node.
        wait_until("the bucket", lambda node=node: signed_curl("--head", url(node) + "/bucket"))
    under_way = [threading.Event() for _ in range(CLIENTS)]
    node_is_dead = threading.Event()
    acknowledged = []

    def copy(*arguments, port=front):
        assert "path: rdma" in run(PROGRAM, *arguments, "--endpoint", url(port), "--no-fallback")

    def store(name):
        (rig.folder / name).write_bytes(payload(name))
        copy("put", rig.folder / name, f"s3://bucket/{name}")
        acknowledged.append(name)

    def check(name, port=front):
        copy("get", f"s3://bucket/{name}", rig.folder / f"{name}.out", port=port)
        assert (rig.folder / f"{name}.out").read_bytes() == payload(name), name

    def work_through_death(client):
        """Stops only with an object that it has begun after the death, so the node never dies under an idle client."""
        try:
            for number in itertools.count():
                if number == OBJECTS_BEFORE:
                    under_way[client].set()
                is_last = node_is_dead.is_set()
                store(f"{client}-{number}")
                check(f"{client}-{number}")
                if is_last:
                    return
        finally:
            under_way[client].set()  # So that a failure is reported at once.

    def work_after_death(client):
        for number in range(OBJECTS_AFTER):
            store(f"{client}-late-{number}")
            check(f"{client}-late-{number}")

    # nginx gives new sessions to the gateways in turn. With nothing else running, each gets a PUT and then a GET.
    first_names = [f"first-{number}" for number in range(len(gateways))]
    for name in first_names:
        store(name)
    for name in first_names:
        check(name)

    with ThreadPoolExecutor(CLIENTS) as pool:
        results = [pool.submit(work_through_death, client) for client in range(CLIENTS)]
        try:
            assert all(event.wait(120) for event in under_way), "the clients did not get under way"
            processes[0].kill()
            processes[0].wait(60)
        finally:
            node_is_dead.set()
        for result in results:
            result.result(120)
        log = stop_nginx(rig, nginx)

        # If the node died within a request that cannot be sent twice, nginx has passed nothing on to another node,
        # and now avoids the dead one for 10 seconds. A new nginx knows nothing of that, and is sure to try it.
        nginx = start_nginx(rig, ports)
        list(pool.map(work_after_death, range(CLIENTS), timeout=120))

    for name in acknowledged:
        for gateway in gateways:
            check(name, gateway)
    log_after_death = stop_nginx(rig, nginx)
    log += log_after_death
    for gateway in gateways:
        assert f"PUT 127.0.0.1:{gateway} 200" in log
        assert f"GET 127.0.0.1:{gateway} 206" in log
    assert not [line for line in log if line.endswith(" 501")], "a token reached the wrong gateway"
    assert any(f"127.0.0.1:{nodes[0]}, " in line for line in log_after_death), "no request met the dead node"
