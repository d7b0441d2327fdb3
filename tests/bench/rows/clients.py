"""From kill -9 of an application on a client library until its successor works."""

import os
import select
import subprocess
import sys
import time
from functools import partial

from harness import Cluster, Process, binary, wait_for
from harness.cluster import ROOT

from ..results import Sample, Table, Target
from ..rig import Rig

DEFAULT_LEASE_MS = 10_000
EXAMPLES: dict[str, list[object]] = {
    "Python": [sys.executable, ROOT / "clients/python/example.py"],
    "Node": ["node", ROOT / "clients/node/example.mjs"],
}


def trial(command: list[object], cluster: Cluster) -> Sample:
    def start(name: str) -> Process:
        env = {"PATH": f"{binary().parent}:{os.environ['PATH']}", "PGBATON_ID": name}
        return cluster.spawn(name, command, env, stdout=subprocess.PIPE)

    holder = start("holder")
    assert works(holder, 30), "the holder did not start its work"
    successor = start("successor")
    wait_for(lambda: cluster.db.sql("SELECT count(*) FROM candidates") == "2", "the successor")
    assert not works(successor, 0.2), "both worked at once"
    killed = time.perf_counter()
    holder.popen.kill()
    assert works(successor, 30), "the successor did not start its work"
    elapsed = time.perf_counter() - killed
    successor.stop()
    return {"ms": elapsed * 1000}


def works(process: Process, timeout: float) -> bool:
    assert process.popen.stdout
    pipe = process.popen.stdout.fileno()
    return bool(select.select([pipe], [], [], timeout)[0]) and b"billing" in os.read(pipe, 100)


def kill_application(rig: Rig) -> list[Table]:
    """Takeover after kill -9 of an application in Python or Node"""
    trials = rig.interleave(7, {name: partial(trial, line) for name, line in EXAMPLES.items()})
    targets = [Target(name, at_most=DEFAULT_LEASE_MS // 10) for name in EXAMPLES]
    return [trials.table("ms", "Takeover after kill -9 of the application", "ms", *targets)]
