"""A journal keeps to its age and size, and whoever comes too late is told."""

import re
from pathlib import Path

import pytest
from harness import SqlError, wait_for
from journals import served, stored, writer
from tuples import TUPLES, keys, metric, numbered

LIVE_BYTES = "SELECT written_bytes - pruned_bytes FROM journals"


def test_an_idle_journal_is_pruned_by_age_and_resumes_after_its_last_key(cluster):
    node = writer(cluster, journal="200ms")
    node.feed("g", numbered(1, 5000)[::-1] + numbered(5001, 9000))
    rows = "SELECT (SELECT count(*) FROM journal_keys) + (SELECT count(*) FROM journal_blocks)"
    wait_for(lambda: cluster.db.sql(rows) == "0", "every row to go")
    assert node.get(f"{TUPLES}?after=8999").status == 410
    assert node.put("/groups/g/candidate", json={"journal": "1h"}).status == 200
    node.feed("g", numbered(9001, 9002))
    assert served(node, 2, "after=9000") == [9001, 9002]
    gap = node.get(f"{TUPLES}?after=1")
    assert (gap.status, gap.json["oldest_key"], gap.json["newest_key"]) == (410, 9001, 9002)


def test_the_last_node_to_join_sets_the_size_and_an_old_snapshot_prunes_no_more(cluster):
    node = writer(cluster)
    writer(cluster, "b", journal_size="64KiB")
    snapshot = cluster.own(cluster.db.session())
    snapshot.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM journal_keys")
    for first in range(1, 3000, 50):
        node.feed("g", numbered(first, first + 49, padding=80)[::-1])
    assert 58_000 < int(cluster.db.sql(LIVE_BYTES)) <= 65_536
    kept = stored(cluster.db)
    assert sorted(kept) == list(range(3001 - len(kept), 3001))
    assert cluster.db.sql("SELECT count(*) FROM journal_keys") == str(len(kept))


def test_tuples_that_are_truncated_by_hand_count_as_pruned(cluster):
    node = writer(cluster, journal_size="4KiB")
    node.feed("g", numbered(1, 180))
    cluster.db.sql("SELECT take('g', 'c', 10); TRUNCATE journal_blocks, journal_keys")
    node.feed("g", numbered(181, 300))
    assert stored(cluster.db) == list(range(181, 301))
    with pytest.raises(SqlError, match="has pruned tuples"):
        cluster.db.sql("SELECT take('g', 'c')")


def test_a_consumer_that_is_overtaken_holds_up_nobody_and_is_told(cluster):
    node, reader = writer(cluster, journal_size="1MiB"), writer(cluster, "b", journal_size="1MiB")
    slow = reader.stream(TUPLES)
    lossy = reader.stream(f"{TUPLES}?lossy=true")
    node.feed("g", numbered(1, 1))
    slow.wait_lines(1)
    lossy.wait_lines(1)
    reader.freeze()
    assert node.feed("g", numbered(2, 300, padding=10_000)).json["accepted"] == 299
    reader.thaw()
    assert slow.wait_end() == "broken" and keys(slow.lines) == [1]
    assert metric(reader, "journal_consumers_overtaken_total") == 1
    wait_for(lambda: keys(lossy.lines) == [1, *stored(cluster.db)])


def test_batches_shrink_until_they_no_longer_time_out_and_then_grow_again(cluster, db):
    node = writer(cluster)
    db.sql(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql"
        "  AS 'BEGIN RAISE query_canceled; END';"
        "CREATE TRIGGER slow BEFORE INSERT ON journal_blocks FOR EACH ROW"
        "  WHEN (NEW.tuple_count > 50) EXECUTE FUNCTION slow()"
    )
    assert node.feed("g", numbered(1, 300)).json["accepted"] == 300
    db.sql("DROP TRIGGER slow ON journal_blocks")
    node.feed("g", numbered(301, 9000))
    assert stored(db) == list(range(1, 9001))
    assert int(db.sql("SELECT max(tuple_count) FROM journal_blocks")) > 200


@pytest.mark.unsanitized
def test_full_speed_costs_no_lease_and_memory_does_not_follow_the_length(cluster):
    node = writer(cluster, buffer="1MiB")
    epoch = node.wait_leading("g")
    node.stream(TUPLES, paused=True)

    def resident_bytes_after(first, last):
        assert node.feed("g", numbered(first, last, padding=2000)).status == 200
        status = Path(f"/proc/{node.pid}/status").read_text()
        return 1024 * int(re.search(r"VmRSS:\s*(\d+)", status)[1])

    before = resident_bytes_after(1, 20_000)
    assert resident_bytes_after(20_001, 40_000) - before < 8_000_000
    assert node.status("g")["epoch"] == epoch
