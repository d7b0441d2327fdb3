"""`run --partitions`: one command for each partition, spread over the nodes."""

from collections import Counter

from harness import wait_for
from singletons import sh, wait_candidates

WORK = sh('echo "$PGBATON_GROUP $PGBATON_PARTITION/$PGBATON_PARTITIONS"; exec sleep 1000')


def led(cluster):
    rows = cluster.db.rows("SELECT leader_id FROM leaders WHERE epoch IS NOT NULL")
    return Counter(row["leader_id"] for row in rows)


def test_partitions_spread_over_the_nodes_that_are_up(cluster):
    a = cluster.run("a", "g", WORK, partitions=4)
    assert sorted(a.wait_lines(4)) == [f"g.{n} {n}/4".encode() for n in range(4)]
    b = cluster.run("b", "g", WORK, partitions=4)
    wait_for(lambda: led(cluster) == {"a": 2, "b": 2})
    assert a.stop() == 143
    assert sorted(b.wait_lines(4)) == sorted(a.lines)


def test_two_numbers_of_partitions_are_never_at_work_together(cluster):
    a = cluster.run("a", "g", WORK, partitions=2)
    a.wait_lines(2)
    b = cluster.run("b", "g", WORK, partitions=3)
    b.wait_log("other_id=a other_partitions=2")
    wait_candidates(cluster, 5)
    assert "not eligible" in cluster.cli("handover", "g.0", to="b").log
    assert led(cluster) == {"a": 2} and b.lines == []

    # The admission of a goes with its session, so it must wait when it is back.
    a.freeze()
    b.wait_lines(3)
    a.thaw()
    a.wait_log("other_id=b other_partitions=3")
    wait_candidates(cluster, 5)
    assert "not eligible" in cluster.cli("handover", "g.0", to="a").log
    assert len(a.lines) == 2


def test_the_first_command_to_end_gives_its_status_to_run(cluster):
    script = 'test "$PGBATON_PARTITION" = 1 && exit 7; exec sleep 1000'
    assert cluster.run("a", "g", sh(script), partitions=3).wait() == 7


def test_each_partition_has_its_own_scheduled_runs(cluster):
    script = 'echo "$PGBATON_SCHEDULED_AT $PGBATON_PARTITION"'
    a = cluster.run("a", "g", sh(script), partitions=2, schedule="@every 1s")
    lines = a.wait_lines(4)
    assert len(set(lines)) == len(lines) and {line[-1:] for line in lines} == {b"0", b"1"}
