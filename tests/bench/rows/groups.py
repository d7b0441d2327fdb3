"""Many groups on three nodes: what they cost the database, and how fast they move."""

import json
import time
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from harness import Cluster, Node, wait_for

from ..results import Sample, Table, Target
from ..rig import Rig, cpu_seconds, peak_mib

GROUPS = 10_000
LEASE_SECONDS = 2
LEASE_SECONDS_X10 = 5
PATIENCE_SECONDS = 300
LEADING = b'"to":"leading"'


class Elections:
    """Follows the nodes' logs, which costs them and the database nothing."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.offsets = {node: node.log_path.stat().st_size for node in nodes}
        self.count = 0
        self.last_at = 0.0

    def wait(self, count: int) -> float:
        """Returns the Unix time of the last election."""
        wait_for(lambda: self._read() >= count, f"{count} elections", PATIENCE_SECONDS, 0.25)
        return self.last_at

    def _read(self) -> int:
        for node, offset in self.offsets.items():
            with node.log_path.open("rb") as log:
                log.seek(offset)
                text = log.read()
            text = text[: text.rfind(b"\n") + 1]
            self.offsets[node] += len(text)
            self.count += text.count(LEADING)
            if (at := text.rfind(LEADING)) >= 0:
                line = json.loads(text[text.rfind(b"\n", 0, at) + 1 : text.index(b"\n", at)])
                self.last_at = max(self.last_at, datetime.fromisoformat(line["ts"]).timestamp())
        return self.count


def start_nodes(cluster: Cluster, groups: int, names: str, lease: int) -> list[Node]:
    """One after the other, so the first leads every group."""
    config = cluster.folder / "groups.ini"
    config.write_text("".join(f"[group group-{number}]\n" for number in range(groups)))
    nodes = []
    for name in names:
        options = {"config": config, "lease": lease, "log_format": "json"}
        nodes.append(cluster.serve(name, ready=False, **options))
        nodes[-1].wait_ready(timeout=PATIENCE_SECONDS)
    return nodes


def led_by(cluster: Cluster, nodes: Sequence[Node]) -> int:
    names = ", ".join(f"'{node.name}'" for node in nodes)
    return int(cluster.db.sql(f"SELECT count(*) FROM leaders WHERE leader_id IN ({names})"))


def idle_work(cluster: Cluster, lease: int) -> Sample:
    """Vacuums first, or autovacuum's tidying after the start would count as the beats' WAL."""
    with cluster.db.server.session() as session:
        backends = session.sql(
            "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbaton'"
        )
        sessions = f"{cluster.db.schema}.sessions"
        progress = f"SELECT pg_current_wal_insert_lsn() - '0/0', sum(beat) FROM {sessions}"

        def read() -> list[float]:
            cpu = sum(cpu_seconds(int(pid)) for pid in backends.split())
            return [*map(float, session.sql(progress).split("|")), cpu]

        session.sql("VACUUM ANALYZE")
        time.sleep(lease / 2)
        before = read()
        time.sleep(2 * lease)
        wal, beats, cpu = (after - first for first, after in zip(before, read()))
    return {"wal": wal / beats, "cpu": cpu / beats * 1e6}


def idle_trial(groups: int, cluster: Cluster) -> Sample:
    nodes = start_nodes(cluster, groups, "abc", LEASE_SECONDS)
    assert led_by(cluster, nodes) == groups
    return idle_work(cluster, LEASE_SECONDS)


def crash_trial(groups: int, spread: bool, cluster: Cluster, lease: int = LEASE_SECONDS) -> Sample:
    started = time.monotonic()
    nodes = start_nodes(cluster, groups, "xabc" if spread else "abc", lease)
    join_seconds = (time.monotonic() - started) / len(nodes)
    if spread:
        elections = Elections(nodes[1:])
        assert nodes.pop(0).stop(PATIENCE_SECONDS) == 0
        elections.wait(groups)
    victim, *survivors = nodes
    moving = led_by(cluster, [victim])
    assert abs(moving - groups / (3 if spread else 1)) <= 1, f"it leads {moving} groups"
    elections = Elections(survivors)
    killed_at = time.time()
    victim.kill()
    moved_at = elections.wait(moving)
    assert led_by(cluster, survivors) == groups and elections.count == moving
    return {
        "seconds": moved_at - killed_at,
        "join": join_seconds,
        "mib": max(peak_mib(node.pid) for node in survivors),
    }


def groups(rig: Rig) -> list[Table]:
    """10,000 groups on three nodes: idle work in the database, and kill -9 of a node"""
    count = rig.size(GROUPS)
    one, many = "1 group", f"{count:,} groups"
    idle = rig.interleave(1, {one: partial(idle_trial, 1), many: partial(idle_trial, count)})
    third, whole = "it led a third", "it led all"
    crashes = rig.interleave(
        3, {third: partial(crash_trial, count, True), whole: partial(crash_trial, count, False)}
    )
    targets = Target(third, at_most=1), Target(whole, at_most=1)
    return [
        idle.table("wal", "Idle WAL", "bytes per beat", Target(many, one, at_most=1.1)),
        idle.table("cpu", "Idle processor time in the database", "µs per beat"),
        crashes.table(
            "seconds", f"Until {many} have leaders after a node's kill -9", "s", *targets
        ),
    ]


def groups_x10(rig: Rig) -> list[Table]:
    """The row `groups` with 100,000 of them"""
    counts = rig.size(GROUPS), 10 * rig.size(GROUPS)
    small, large = (f"{count:,} groups" for count in counts)

    def trial(count: int, cluster: Cluster) -> Sample:
        crash = crash_trial(count, False, cluster, LEASE_SECONDS_X10)
        return crash | idle_work(cluster, LEASE_SECONDS_X10)

    trials = rig.interleave(3, {small: partial(trial, counts[0]), large: partial(trial, counts[1])})
    target = Target(large, small, at_most=10)
    return [
        trials.table("seconds", "Until all have moved after kill -9 of their leader", "s", target),
        trials.table("join", "A node's start", "s", target),
        trials.table("mib", "A node's peak memory", "MiB", target),
        trials.table("wal", "Idle WAL", "bytes per beat", Target(large, small, at_most=1.1)),
    ]
