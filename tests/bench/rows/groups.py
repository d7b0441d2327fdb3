"""Many groups on three nodes: what they cost the database, and how fast they move."""

import json
import re
import subprocess
import time
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from harness import Cluster, Node, clean_environment, wait_for

from ..results import Sample, Table, Target
from ..rig import Rig, cpu_seconds, peak_mib

GROUPS = 10_000
LEASE_SECONDS = 2
LEASE_SECONDS_X10 = 5
PATIENCE_SECONDS = 300
LEADING = b'"to":"leading"'
WAL_RECORD = re.compile(r"len \(rec/tot\): +(\d+)/ *\d+, tx: +(\d+),(.*)")
WAL_FILE = re.compile(r"rel \d+/\d+/(\d+)")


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


def own_wal(cluster: Cluster, start: str, end: str) -> int:
    """Bytes in the records of the transactions that wrote to our tables. That leaves out vacuum,
    pruning and the page images after a checkpoint, which depend on when those happen to fall."""
    server = cluster.db.server
    files = cluster.db.sql(
        f"""SELECT relfilenode FROM pg_class
            WHERE relnamespace = '{cluster.db.schema}'::regnamespace AND relkind = 'r'"""
    ).split()
    command = [f"{server.programs}/pg_waldump", "-p", str(server.data), "-s", start, "-e", end]
    text = subprocess.check_output(command, text=True, env=clean_environment({"LC_ALL": "C"}))
    records = [record for record in WAL_RECORD.findall(text) if "desc: PRUNE" not in record[2]]
    ours = {xid for _, xid, rest in records if set(WAL_FILE.findall(rest)) & set(files)} - {"0"}
    assert ours, "the WAL has no beat"
    return sum(int(size) for size, xid, _ in records if xid in ours)


def idle_work(cluster: Cluster, lease: int) -> Sample:
    with cluster.db.server.session() as session:
        backends = session.sql(
            "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbaton'"
        )
        progress = f"SELECT pg_current_wal_flush_lsn(), sum(beat) FROM {cluster.db.schema}.sessions"

        def read() -> tuple[str, int, float]:
            place, beats = session.sql(progress).split("|")
            return place, int(beats), sum(cpu_seconds(int(pid)) for pid in backends.split())

        time.sleep(lease / 5)
        before = read()
        time.sleep(max(lease, 4))
        after = read()
    beats = after[1] - before[1]
    return {
        "wal": own_wal(cluster, before[0], after[0]) / beats,
        "cpu": (after[2] - before[2]) / beats * 1e6,
    }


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

    trials = rig.interleave(2, {small: partial(trial, counts[0]), large: partial(trial, counts[1])})
    target = Target(large, small, at_most=10)
    return [
        trials.table("seconds", "Until all have moved after kill -9 of their leader", "s", target),
        trials.table("join", "A node's start", "s", target),
        trials.table("mib", "A node's peak memory", "MiB", target),
        trials.table("wal", "Idle WAL", "bytes per beat", Target(large, small, at_most=1.1)),
    ]
