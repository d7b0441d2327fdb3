"""What many nodes and many beats cost the database."""

import time

import pytest
from harness import holds_for, wait_for

HERD = 50
BEATS = 100_000


def test_a_herd_backs_off_returns_and_settles(new_postgres, new_cluster):
    server = new_postgres(auth="trust")
    cluster = new_cluster(server.database())
    proxy = cluster.proxy()
    log = cluster.epoch_log()
    lease = 8
    nodes = {
        name: cluster.run(name, "g", log.command(), db=proxy, lease=lease)
        for name in map(str, range(HERD))
    }

    def joined():
        return cluster.db.sql("SELECT count(*) FROM candidates") == str(len(nodes))

    entry = log.wait_epoch()
    wait_for(joined, "all nodes to join", timeout=90)

    # That their attempts are also spread out is shown by tests/unit/store/retry_test.c.
    before, since = proxy.connections, time.monotonic()
    server.stop()
    wait_for(lambda: proxy.connections - before > HERD * 5, "attempts to reconnect")
    time.sleep(1)
    server.start()
    attempts = (proxy.connections - before) / HERD
    assert attempts < 8 + 6 * (time.monotonic() - since), "they do not back off"

    for _ in range(20):
        entry = log.entries()[-1]
        assert nodes.pop(entry.node).stop() == 0
        log.wait_epoch(after=entry.epoch)
    log.check()
    wait_for(joined, "all nodes to be candidates again")

    def settled():
        before, since = proxy.queries, time.monotonic()
        time.sleep(2)
        beats = len(nodes) * 5 * (time.monotonic() - since) / lease
        return proxy.queries - before <= 3 * beats

    wait_for(settled, "the query rate to settle")


def beat_many_times(db, first, last):
    with db.session() as session:
        session.sql(
            f"""DO $$ BEGIN
                FOR number IN {first}..{last} LOOP
                    PERFORM beat(jsonb_build_object('path', '', 'session', 1, 'call', number));
                    COMMIT;
                END LOOP;
            END $$""",
            timeout=120,
        )


@pytest.mark.unsanitized
def test_beats_do_not_grow_the_tables(new_postgres, new_cluster):
    db = new_postgres(autovacuum="off").database()
    assert new_cluster(db).cli("migrate").returncode == 0
    db.sql(
        """SELECT open_session('{"path": "", "session": 1, "id": "a", "host": "h", "version": "0",
                                 "lease_ms": 10000}')"""
    )
    size = f"""SELECT sum(pg_total_relation_size(oid)) FROM pg_class
               WHERE relnamespace = '{db.schema}'::regnamespace AND relkind = 'r'"""
    sizes = set()
    step = BEATS // 10
    for first in range(1, BEATS, step):
        beat_many_times(db, first, first + step - 1)
        sizes.add(db.sql(size))
    assert db.sql("SELECT beat FROM sessions") == str(BEATS)
    assert len(sizes) == 1


@pytest.mark.unsanitized
def test_beats_stay_on_time_while_an_old_snapshot_is_held(new_postgres, new_cluster):
    server = new_postgres()
    cluster = new_cluster(server.database())
    db = cluster.db
    a = cluster.serve("a", "g", lease="4s")
    epoch = a.wait_leading("g")
    held_by_us = """SELECT count(*) FROM pg_stat_activity
                    WHERE application_name = 'pgbaton' AND state <> 'active'
                      AND (backend_xmin IS NOT NULL OR state <> 'idle')"""
    assert wait_for(lambda: server.sql(held_by_us) == "0", "no snapshot between calls")
    cluster.own(db.session()).sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")

    # The dead rows that so many beats leave. Going by ctid spares walking past them each time.
    cluster.own(db.session()).sql(
        f"""SET enable_seqscan = off;
        DO $$ DECLARE place tid; BEGIN
            FOR batch IN 1..{BEATS // 1000} LOOP
                SELECT ctid INTO place FROM sessions FOR UPDATE;
                FOR step IN 1..1000 LOOP
                    UPDATE sessions SET beat = beat WHERE ctid = place RETURNING ctid INTO place;
                END LOOP;
                COMMIT;
                PERFORM pg_sleep(0.005);
            END LOOP;
        END $$""",
        timeout=120,
    )
    assert int(db.sql("SELECT pg_relation_size('sessions')")) > BEATS * 100
    holds_for(lambda: a.status("g")["epoch"] == epoch, 4, "the epoch")
