"""Asking who leads, and the memory of a node that is asked nothing."""

import base64
import json
import re
import time
from functools import partial

from harness import Cluster, Process, request

from ..peers import start_etcd, start_nginx
from ..results import Sample, Table, Target
from ..rig import Rig, cpu_seconds, memory_mib

PATH = "/groups/bench/leader"
IDLE_SECONDS = 2


def wrk(server: Process, url: str, post: str | None, seconds: int, cluster: Cluster) -> Sample:
    script = cluster.folder / "post.lua"
    script.write_text(f"wrk.method = 'POST'\nwrk.body = '{post}'\n")
    command = ["wrk", "-t1", "-c32", f"-d{seconds}s", *(["-s", script] if post else []), url]
    before = cpu_seconds(server.pid)
    client = cluster.spawn("wrk", command)
    assert client.wait(seconds + 30) == 0 and not re.search(
        "Non-2xx|errors", client.stdout
    ), client.stdout
    [count] = re.findall(r"(\d+) requests in", client.stdout)
    [rate] = re.findall(r"Requests/sec:\s+(\S+)", client.stdout)
    return {"rate": float(rate), "cpu": (cpu_seconds(server.pid) - before) / int(count) * 1e6}


def status(rig: Rig) -> list[Table]:
    """GET /groups/{g}/leader under wrk, against nginx and etcd's gateway"""
    with rig.cluster() as home:
        node = home.serve("a", "bench", lease=None)
        node.wait_leading("bench")
        body = node.get(PATH).body
        nginx = start_nginx(home, body.decode())
        assert request("GET", nginx.url + PATH).body == body
        etcd = start_etcd(home)
        key = base64.b64encode(b"leader").decode()
        entry = {"key": key, "value": base64.b64encode(body).decode()}
        assert request("POST", f"{etcd.url}/v3/kv/put", json=entry).status == 200
        # From the member's own memory, as a node answers.
        read = json.dumps({"key": key, "serializable": True})
        seconds = rig.size(2)
        trials = rig.interleave(
            5,
            {
                "pgbaton": partial(wrk, node, node.url + PATH, None, seconds),
                "nginx": partial(wrk, nginx.process, nginx.url + PATH, None, seconds),
                "etcd": partial(wrk, etcd.process, f"{etcd.url}/v3/kv/range", read, seconds),
            },
        )
    target = Target("pgbaton", "nginx", at_least=0.9)
    return [
        trials.table("rate", "Asking who leads", "requests/s", target, headline=True),
        trials.table("cpu", "The server's processor time", "µs per request"),
    ]


def idle_memory(process: Process) -> Sample:
    time.sleep(IDLE_SECONDS)
    return {"mib": sum(memory_mib(pid, "smaps_rollup", "Pss") for pid in process.tree())}


def idle_node(cluster: Cluster) -> Sample:
    node = cluster.serve("a", "bench", lease=None)
    node.wait_leading("bench")
    return idle_memory(node)


def memory(rig: Rig) -> list[Table]:
    """Idle memory of a node with its warden, against etcd"""
    trials = rig.interleave(
        3, {"pgbaton": idle_node, "etcd": lambda cluster: idle_memory(start_etcd(cluster).process)}
    )
    target = Target("pgbaton", "etcd", at_most=0.5)
    return [trials.table("mib", "Idle memory", "MiB of PSS", target, headline=True)]
