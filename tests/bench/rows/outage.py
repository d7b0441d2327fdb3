"""How long singleton work pauses when the database is away, with and without `ride-out`."""

import time
from itertools import pairwise

from harness import Cluster, wait_for
from harness.epochs import EpochLog

from ..results import Table, Target
from ..rig import Rig, start_postgres

OUTAGE_SECONDS = 30
LEASE_SECONDS = 10
QUICK_SHARE = 0.2
RIDING, PLAIN = "with ride-out", "without"


def start_pair(cluster: Cluster, lease_seconds: float, ride_out: str | None) -> EpochLog:
    log = cluster.epoch_log()
    options = {"lease": lease_seconds, "ride_out": ride_out, "listen": True}
    for node in [cluster.run(name, "bench", log.command(), **options) for name in "ab"]:
        node.wait_log("witnesses changed" if ride_out else "ready")
    log.wait_epoch()
    return log


def longest_pause_seconds(log: EpochLog, since: float) -> float:
    """Waits for work after `since`."""
    wait_for(lambda: log.entries()[-1].time > since, "the work to go on")
    log.check()
    return max(later.time - entry.time for entry, later in pairwise(log.entries()))


def outage(rig: Rig) -> list[Table]:
    """The pause in work while the database is down for 30 s, with and without ride-out"""
    share = QUICK_SHARE if rig.quick else 1
    lease_seconds, outage_seconds = LEASE_SECONDS * share, OUTAGE_SECONDS * share
    pauses: dict[str, list[float]] = {RIDING: [], PLAIN: []}
    for _ in range(rig.rounds or 1):
        with start_postgres() as server, rig.cluster(server) as one, rig.cluster(server) as other:
            logs = {
                RIDING: start_pair(one, lease_seconds, "5m"),
                PLAIN: start_pair(other, lease_seconds, None),
            }
            server.crash()
            time.sleep(outage_seconds)
            server.start()
            # A leader that the restarted server does not confirm would stop within a lease.
            settled = time.monotonic() + lease_seconds
            for name, log in logs.items():
                pauses[name].append(round(longest_pause_seconds(log, settled), 4))
    title = f"Longest pause in work, with the database down for {outage_seconds:g} s"
    return [Table(title, "s", pauses, [Target(RIDING, PLAIN, at_most=0.01)])]
