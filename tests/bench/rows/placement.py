"""How fast many groups even out, and whether the nodes keep their leases meanwhile."""

import time
from functools import partial

from harness import Cluster, Node, wait_for

from ..results import Sample, Table
from ..rig import Rig

GROUPS = 10_000
LEASE_SECONDS = 2
PATIENCE_SECONDS = 300


def is_even(cluster: Cluster, groups: int, nodes: int) -> bool:
    rows = cluster.db.sql("SELECT count(*) FROM leaders GROUP BY leader_id")
    counts = [int(count) for count in rows.split()]
    return len(counts) == nodes and sum(counts) == groups and max(counts) - min(counts) <= 1


def trial(groups: int, by_command: bool, cluster: Cluster) -> Sample:
    config = cluster.folder / "groups.ini"
    config.write_text("".join(f"[group group-{number}]\n" for number in range(groups)))
    wait = None if by_command else "1ms"
    nodes: list[Node] = []

    def add_nodes(names: str) -> int:
        """Returns how many moves there have been, once the groups are even."""
        for name in names:
            node = cluster.serve(
                name, ready=False, config=config, lease=LEASE_SECONDS, rebalance_after=wait
            )
            node.wait_ready(timeout=PATIENCE_SECONDS)
            nodes.append(node)
        if by_command:
            assert cluster.cli("rebalance", timeout=PATIENCE_SECONDS).returncode == 0
        even = partial(is_even, cluster, groups, len(nodes))
        wait_for(even, "an even spread", PATIENCE_SECONDS, interval=0.5)
        return int(cluster.db.sql("SELECT count(*) FROM history"))

    earlier_moves = add_nodes("abc")
    started = time.monotonic()
    moves = add_nodes("d") - earlier_moves
    seconds = time.monotonic() - started
    assert not any("session lost" in node.log for node in nodes), "a node lost its lease"
    assert cluster.db.sql("SELECT DISTINCT reason FROM history") == "rebalanced"
    return {"seconds": seconds, "moves": moves}


def rebalance(rig: Rig) -> list[Table]:
    """A fourth node joins three that lead 10,000 groups; a lost lease fails the row"""
    count = rig.size(GROUPS)
    ways = {"rebalance-after": False, "pgbaton rebalance": True}
    trials = rig.interleave(3, {name: partial(trial, count, way) for name, way in ways.items()})
    return [
        trials.table("seconds", f"From a fourth node's start until {count:,} groups are even", "s"),
        trials.table("moves", f"Moves for that, of which {count // 4:,} are needed", "moves"),
    ]
