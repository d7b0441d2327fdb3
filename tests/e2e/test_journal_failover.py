"""A journal through a crash of the database, and through commits that a new server has lost."""

import dataclasses

import pytest
from harness import wait_for
from journals import stored, wait_recorded, writer
from tuples import PORTS, TUPLES, keys, metric, numbered, wait_key


def test_input_waits_through_a_crash_and_consumers_go_on(new_postgres, new_cluster):
    server = new_postgres()
    cluster = new_cluster(server.database())
    node = writer(cluster, buffer="4096")
    consumers = [node.stream(TUPLES), node.stream(f"{PORTS}/out"), cluster.tail("g")]
    node.feed("g", numbered(1, 10))
    for consumer in consumers:
        wait_key(consumer, 10)
    wait_recorded(cluster)
    server.crash()
    upload = node.upload("g")
    upload.send(*numbered(11, 1000))
    wait_for(lambda: metric(node, "journal_pending_tuples") > 0)
    server.start()
    assert upload.finish().json["accepted"] == 990
    for consumer in consumers:
        assert wait_key(consumer, 1000) == list(range(1, 1001))
    assert metric(node, "tuples_dropped_total") == 0 and "lost commits" not in node.log


@pytest.fixture
def lagging(new_postgres, new_cluster):
    """A cluster behind a proxy, and functions that stop replication and fail over."""
    primary = new_postgres()
    replica = new_postgres(primary)
    cluster = new_cluster(primary.database())
    proxy = cluster.proxy()

    def stop_replication():
        replica.wait_replayed(primary)
        primary.end_replication()

    def fail_over():
        primary.crash()
        replica.promote()
        cluster.db = dataclasses.replace(cluster.db, server=replica)
        proxy.retarget(replica.port)

    return cluster, proxy, stop_replication, fail_over


def test_an_idle_node_writes_again_what_was_lost_but_not_what_was_pruned(lagging):
    cluster, proxy, stop_replication, fail_over = lagging
    a, b = (writer(cluster, name, db=proxy, journal_size="16KiB") for name in "ab")
    a.feed("g", numbered(1, 2000))
    reader = a.stream(f"{TUPLES}?from=now")
    stop_replication()
    a.feed("g", numbered(2001, 2010))
    b.feed("g", numbered(2011, 2020))
    wait_key(reader, 2020)
    b.kill()
    fail_over()
    wait_for(lambda: metric(a, "journal_restored_tuples_total") == 10)
    a.feed("g", numbered(2021, 2021))
    kept = stored(cluster.db)
    assert kept == [*range(kept[0], 2011), 2021] and kept[0] > 1
    assert wait_key(reader, 2021) == [*range(2001, 2021), *range(2001, 2011), 2021]


def test_a_thousand_lost_commits_are_all_written_again_to_a_journal_that_prunes(lagging):
    cluster, proxy, stop_replication, fail_over = lagging
    node = writer(cluster, db=proxy, journal_size="128KiB")
    node.feed("g", numbered(1, 200, padding=1000))
    stop_replication()
    for seq in range(201, 1201):
        node.feed("g", numbered(seq, seq))
    fail_over()
    node.feed("g", numbered(1201, 1201))
    kept = stored(cluster.db)
    assert kept == list(range(kept[0], 1202)) and 1 < kept[0] < 200


def test_a_reader_in_a_lost_stretch_misses_nothing_even_if_positions_are_used_again(lagging):
    cluster, proxy, stop_replication, fail_over = lagging
    cluster.cli("migrate")
    # A clock that is far behind leaves only this.
    cluster.db.sql(
        "CREATE OR REPLACE FUNCTION fresh_position(p_known bigint) RETURNS bigint "
        "LANGUAGE sql AS 'SELECT p_known + 1'"
    )
    old = writer(cluster, db=proxy)
    old.feed("g", numbered(1, 1))
    tail = cluster.tail("g", db=proxy)
    stop_replication()
    old.feed("g", numbered(2, 10))
    wait_key(tail, 10)
    old.kill()
    tail.freeze()
    fail_over()
    writer(cluster, "b").feed("g", numbered(11, 30))
    tail.thaw()
    assert wait_key(tail, 30) == list(range(1, 31))


def test_a_journal_whose_creation_was_lost_is_made_again(lagging):
    cluster, proxy, stop_replication, fail_over = lagging
    cluster.cli("migrate")
    stop_replication()
    node = writer(cluster, db=proxy)
    node.feed("g", numbered(1, 5))
    lost = int(cluster.db.sql("SELECT last_position FROM journals"))
    fail_over()
    assert node.feed("g", numbered(5, 5)).status == 200
    assert stored(cluster.db) == [1, 2, 3, 4, 5]
    assert int(cluster.db.sql("SELECT min(last_position - tuple_count) FROM journal_blocks")) > lost
    assert keys(node.stream(TUPLES).wait_lines(5)) == [1, 2, 3, 4, 5]
