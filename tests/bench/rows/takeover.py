"""From a signal to the holder of a lock until its successor's command prints."""

import os
import random
import select
import signal
import subprocess
import time
from collections.abc import Callable
from functools import partial

from harness import Cluster, Process, clean_environment, wait_for

from ..peers import Peer, start_etcd
from ..results import Sample, Table, Target, Trials
from ..rig import Rig, Trial, start_postgres

COMMAND = ["sh", "-c", "echo started; exec sleep 600"]
ETCD_LEASE_SECONDS = 2  # its shortest, by default
ETCD_RENEWAL_SECONDS = 1.0
ETCD, PGBATON, WITH_PASSWORD = "etcd", "pgbaton", "pgbaton with SCRAM"


def printed(process: Process, timeout: float) -> bool:
    assert process.popen.stdout
    pipe = process.popen.stdout.fileno()
    return bool(select.select([pipe], [], [], timeout)[0]) and os.read(pipe, 100) == b"started\n"


def take_over(
    start: Callable[[], Process], queued: Callable[[], bool], number: int, renewal_seconds: float
) -> Sample:
    """Both processes are new, so the successor has never led."""
    holder = start()
    assert printed(holder, 30), "the holder did not start its command"
    successor = start()
    wait_for(queued, "the successor to queue")
    # Only a wait for the lease depends on where between two renewals the signal falls.
    assert not printed(successor, 0.2 + random.uniform(0, renewal_seconds)), "both ran at once"
    # To the process group: etcdctl acts on SIGTERM only once its command has ended.
    signalled = time.perf_counter()
    os.killpg(holder.pid, number)
    assert printed(successor, 30), "the successor did not start its command"
    return {"ms": (time.perf_counter() - signalled) * 1000}


def etcd_trial(etcd: Peer, number: int, cluster: Cluster) -> Sample:
    lock = ["etcdctl", f"--endpoints={etcd.url}", "lock", f"--ttl={ETCD_LEASE_SECONDS}"]

    def start() -> Process:
        return cluster.spawn(
            "etcdctl", [*lock, cluster.db.schema, "--", *COMMAND], stdout=subprocess.PIPE
        )

    def queued() -> bool:
        query = ["get", "--prefix", "--keys-only", cluster.db.schema]
        return (
            len(subprocess.check_output([*lock[:2], *query], env=clean_environment()).split()) == 2
        )

    return take_over(start, queued, number, 0 if number == signal.SIGTERM else ETCD_RENEWAL_SECONDS)


def pgbaton_trial(lease_seconds: float, number: int, cluster: Cluster) -> Sample:
    def start() -> Process:
        name = f"node{len(cluster.processes)}"
        return cluster.run(name, "bench", COMMAND, lease=lease_seconds, stdout=subprocess.PIPE)

    def queued() -> bool:
        return cluster.db.sql("SELECT count(*) FROM candidates") == "2"

    return take_over(start, queued, number, lease_seconds / 5)


def compare(rig: Rig, rounds: int, number: int, lease_seconds: float, **more: Trial) -> Trials:
    with rig.cluster() as home:
        contenders: dict[str, Trial] = {
            PGBATON: partial(pgbaton_trial, lease_seconds, number),
            **more,
            ETCD: partial(etcd_trial, start_etcd(home), number),
        }
        return rig.interleave(rounds, contenders)


def kill(rig: Rig) -> list[Table]:
    """Takeover after kill -9, against etcdctl lock"""
    with start_postgres(auth="scram-sha-256") as guarded:

        def with_password(_: Cluster) -> Sample:
            with rig.cluster(guarded) as cluster:
                return pgbaton_trial(ETCD_LEASE_SECONDS, signal.SIGKILL, cluster)

        trials = compare(
            rig, 7, signal.SIGKILL, ETCD_LEASE_SECONDS, **{WITH_PASSWORD: with_password}
        )
    target = Target(ETCD, PGBATON, at_least=100)
    return [trials.table("ms", "Takeover after kill -9", "ms", target, headline=True)]


def term(rig: Rig) -> list[Table]:
    """Takeover after SIGTERM"""
    trials = compare(rig, 15, signal.SIGTERM, ETCD_LEASE_SECONDS)
    target = Target(ETCD, PGBATON, at_least=1)
    return [trials.table("ms", "Takeover after SIGTERM", "ms", target, headline=True)]


def stop(rig: Rig) -> list[Table]:
    """Takeover after SIGSTOP, each at its shortest lease"""
    trials = compare(rig, 7, signal.SIGSTOP, 0.5)
    target = Target(ETCD, PGBATON, at_least=3)
    title = f"Takeover after SIGSTOP; lease 0.5 s, etcd's {ETCD_LEASE_SECONDS} s"
    return [trials.table("ms", title, "ms", target, headline=True)]
