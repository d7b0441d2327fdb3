"""From a signal to the holder of a lock until its successor's command prints."""

import os
import random
import select
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from harness import Cluster, Database, Process, clean_environment, request, wait_for
from harness.certificates import Authority
from harness.ports import HOST

from ..peers import Peer, has_consul, start_consul, start_etcd
from ..results import Sample, Table, Target, Trials
from ..rig import Rig, Trial, start_postgres

COMMAND = ["sh", "-c", "echo started; exec sleep 600"]
LEASE_SECONDS = 2  # etcd's shortest, by default
SHORTEST_LEASE_SECONDS = 0.5
SETTLING_SECONDS = 0.2
# A whole number of everybody's renewal periods: pgbaton's at either lease, and etcd's.
RENEWALS_SECONDS = 2.0
ETCD, CONSUL, PGBATON = "etcd", "Consul", "pgbaton"
WITH_TLS, AT_SAME_LEASE = "pgbaton with TLS", f"pgbaton at {LEASE_SECONDS} s"


@dataclass(frozen=True)
class Lock:
    """One that nobody has used yet, on a server that lasts through all rounds."""

    start: Callable[[], Process]
    contenders: Callable[[], int]


def pgbaton_lock(db: Database, lease_seconds: float, cluster: Cluster) -> Lock:
    name = cluster.db.schema
    flags = {"db": db, "path": name, "lease": lease_seconds, "stdout": subprocess.PIPE}
    count = f"SELECT count(*) FROM candidates JOIN mains ON id = group_id WHERE path = '{name}'"
    return Lock(
        lambda: cluster.run(f"node{len(cluster.processes)}", "bench", COMMAND, **flags),
        lambda: int(db.sql(count)),
    )


def etcd_lock(etcd: Peer, cluster: Cluster) -> Lock:
    name = cluster.db.schema
    client = ["etcdctl", f"--endpoints={etcd.url}"]
    lock = [*client, "lock", f"--ttl={LEASE_SECONDS}", name, "--", *COMMAND]
    keys = [*client, "get", "--prefix", "--keys-only", name]
    return Lock(
        lambda: cluster.spawn("etcdctl", lock, stdout=subprocess.PIPE),
        lambda: len(subprocess.check_output(keys, env=clean_environment()).split()),
    )


def consul_lock(consul: Peer, cluster: Cluster) -> Lock:
    name = cluster.db.schema
    flags = [f"-http-addr={consul.url}", "-shell=false", f"-name={name}"]
    lock = ["consul", "lock", *flags, name, *COMMAND]
    sessions = f"{consul.url}/v1/session/list"
    return Lock(
        lambda: cluster.spawn("consul lock", lock, stdout=subprocess.PIPE),
        lambda: sum(session["Name"] == name for session in request("GET", sessions).json),
    )


def printed(process: Process, timeout: float) -> bool:
    assert process.popen.stdout
    pipe = process.popen.stdout.fileno()
    return bool(select.select([pipe], [], [], timeout)[0]) and os.read(pipe, 100) == b"started\n"


def take_over(number: int, make_lock: Callable[[Cluster], Lock], cluster: Cluster) -> Sample:
    """Both processes are new, so the successor has never led."""
    lock = make_lock(cluster)
    holder = lock.start()
    assert printed(holder, 30), "the holder did not start its command"
    successor = lock.start()
    wait_for(lambda: lock.contenders() == 2, "the successor to queue")
    # Caches go cold meanwhile, so the pause is the same for all. Only a wait for a lease depends
    # on where between two renewals the signal falls.
    spread = SETTLING_SECONDS * 2 if number == signal.SIGTERM else RENEWALS_SECONDS
    assert not printed(successor, SETTLING_SECONDS + random.uniform(0, spread)), "both ran at once"
    # To the process group: etcdctl acts on SIGTERM only once its command has ended.
    signalled = time.perf_counter()
    os.killpg(holder.pid, number)
    assert printed(successor, 90), "the successor did not start its command"
    return {"ms": (time.perf_counter() - signalled) * 1000}


def with_pgbaton(number: int, home: Cluster, lease_seconds: float = LEASE_SECONDS) -> Trial:
    assert home.cli("migrate").returncode == 0
    return partial(take_over, number, partial(pgbaton_lock, home.db, lease_seconds))


def with_etcd(number: int, home: Cluster) -> Trial:
    return partial(take_over, number, partial(etcd_lock, start_etcd(home)))


def with_consul(number: int, home: Cluster) -> dict[str, Trial]:
    if not has_consul():
        print("There is no consul on PATH, so it is left out.")
        return {}
    return {CONSUL: partial(take_over, number, partial(consul_lock, start_consul(home)))}


def kill(rig: Rig) -> list[Table]:
    """Takeover after kill -9, against etcdctl lock and consul lock"""
    number = signal.SIGKILL
    with start_postgres(auth="scram-sha-256") as guarded:
        with rig.cluster() as home, rig.cluster(guarded) as guarded_home:
            # The warden cannot inherit an encrypted connection, so it has to log in.
            Authority(guarded_home.folder).secure(guarded, f"IP:{HOST}")
            contenders = {
                PGBATON: with_pgbaton(number, home),
                WITH_TLS: with_pgbaton(number, guarded_home),
                ETCD: with_etcd(number, home),
            }
            # etcd's times spread over a second, so a median of few would decide the ratio.
            trials = rig.interleave(15, contenders)
    if not rig.quick:
        # Once, as it waits most of a minute for timers that `consul lock` has no flag for.
        with rig.cluster() as home:
            once = replace(rig, rounds=1).interleave(1, with_consul(number, home))
        trials = Trials(trials.samples | once.samples)
    target = Target(ETCD, PGBATON, at_least=200)
    return [trials.table("ms", "Takeover after kill -9", "ms", target, headline=True)]


def term(rig: Rig) -> list[Table]:
    """Takeover after SIGTERM"""
    number = signal.SIGTERM
    with rig.cluster() as home:
        contenders = {PGBATON: with_pgbaton(number, home), ETCD: with_etcd(number, home)}
        trials = rig.interleave(21, contenders | with_consul(number, home))
    target = Target(ETCD, PGBATON, at_least=1)
    return [trials.table("ms", "Takeover after SIGTERM", "ms", target, headline=True)]


def stop(rig: Rig) -> list[Table]:
    """Takeover after SIGSTOP, each at its shortest lease, and both at the same"""
    number = signal.SIGSTOP
    with rig.cluster() as home:
        contenders = {
            PGBATON: with_pgbaton(number, home, SHORTEST_LEASE_SECONDS),
            AT_SAME_LEASE: with_pgbaton(number, home),
            ETCD: with_etcd(number, home),
        }
        trials = rig.interleave(7, contenders)
    target = Target(ETCD, PGBATON, at_least=3)
    title = f"Takeover after SIGSTOP; lease {SHORTEST_LEASE_SECONDS} s, etcd's {LEASE_SECONDS} s"
    return [trials.table("ms", title, "ms", target, headline=True)]
