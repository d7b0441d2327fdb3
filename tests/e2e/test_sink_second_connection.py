"""A sink that is far behind stages the next batch on a second connection."""

import json
import select
import socket

import pytest
from harness import quote_identifier, wait_for
from harness.pooler import Pooler
from harness.ports import HOST
from journals import sink, sink_all, writer

TUPLES = 5000
PAD = "x" * 8000  # so that a batch has about 250 tuples
WITHOUT = "going on without a second connection"


def prepare(cluster, at_each_turn=""):
    """Batches are slowed until a second backend inserts, so that a login has time to end."""
    node, db = writer(cluster), cluster.db
    for first in range(1, TUPLES, 50):
        lines = [json.dumps({"seq": n, "pad": PAD}) for n in range(first, first + 50)]
        assert node.feed("g", lines).status == 200
    db.sql(
        f"""CREATE TABLE t (n serial, seq int, backend int DEFAULT pg_backend_pid());
            CREATE FUNCTION pace() RETURNS trigger LANGUAGE plpgsql
            SET search_path FROM CURRENT AS $$
            BEGIN
                IF (SELECT backend FROM t ORDER BY n DESC LIMIT 1) <> pg_backend_pid() THEN
                    {at_each_turn}
                ELSIF (SELECT count(DISTINCT backend) FROM t) = 1 THEN
                    PERFORM pg_sleep(0.25);
                END IF;
                RETURN NULL;
            END $$;
            CREATE TRIGGER pace BEFORE INSERT ON t EXECUTE FUNCTION pace()"""
    )


def assert_once_and_in_order(db):
    assert db.sql("SELECT string_agg(seq::text, ' ' ORDER BY n) FROM t").split() == [
        str(seq) for seq in range(1, TUPLES + 1)
    ]


def backends(db, condition="true"):
    ours = f"application_name = '{db.schema}' AND {condition}"
    return db.sql(f"SELECT pid FROM pg_stat_activity WHERE {ours}").split()


def sink_with_a_staged_batch(cluster, then="", **options):
    """A sink whose insert waits for the session, and the backend that has its next batch."""
    db = cluster.db
    lock = "'t'::regclass::int, 0"
    prepare(cluster, f"PERFORM pg_advisory_xact_lock_shared({lock}); {then}")
    session = cluster.own(db.session())
    session.sql(f"SELECT pg_advisory_lock({lock})")
    process = sink(cluster, db=f"{db.url}?application_name={db.schema}", **options)
    wait_for(lambda: backends(db, "wait_event = 'advisory'"), "the insert to wait")
    staged = "state = 'idle in transaction' AND query LIKE 'DECLARE%'"
    return process, session, wait_for(lambda: backends(db, staged), "the next batch")[0]


def test_two_connections_take_turns_and_one_is_left_afterwards(cluster, db):
    prepare(cluster)
    process = sink(cluster, db=f"{db.url}?application_name={db.schema}")
    wait_for(lambda: db.sql("SELECT count(*) FROM t") == str(TUPLES), "all rows")
    assert_once_and_in_order(db)
    assert int(db.sql("SELECT count(DISTINCT backend) FROM t")) >= 2
    wait_for(lambda: len(backends(db)) == 1, "the second connection to close")
    assert WITHOUT not in process.log


def test_a_role_with_one_connection_is_told_once_and_gets_every_row(cluster, db):
    prepare(cluster)
    role, schema = f"{db.schema}_loader", quote_identifier(db.schema)
    db.server.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'secret' CONNECTION LIMIT 1")
    db.sql(
        f"GRANT USAGE ON SCHEMA {schema} TO {role};"
        f"GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO {role}; GRANT ALL ON t_n_seq TO {role}"
    )
    log = sink_all(cluster, db=db.url_for(role, "secret"))
    assert log.count(WITHOUT) == 1 and "too many connections" in log and "waiting" not in log
    assert_once_and_in_order(db)


@pytest.mark.parametrize("mode", ["transaction", "session"])
def test_a_pooler_with_one_backend_is_not_waited_for(cluster, db, mode):
    """The trigger sends more than the sockets hold, so its batch ends only if that is read."""
    prepare(cluster)
    db.sql(
        "CREATE FUNCTION talk() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN RAISE INFO '%', repeat('x', 60000); RETURN NEW; END $$;"
        "CREATE TRIGGER talk BEFORE INSERT ON t FOR EACH ROW"
        " WHEN (NEW.seq BETWEEN 1200 AND 1800) EXECUTE FUNCTION talk()"
    )
    pooler = cluster.own(Pooler(db.server, cluster.port(), default_pool_size=1, pool_mode=mode))
    log = sink_all(cluster, db=db.via(pooler.port).url)
    assert mode == "session" or WITHOUT not in log
    assert_once_and_in_order(db)


def test_delivery_goes_on_while_the_second_connection_logs_in(cluster, db):
    prepare(cluster)
    proxy = cluster.proxy()
    hold = proxy.hold("up", b"sink_columns")
    process = sink(cluster, db=f"{db.via(proxy.port).url}?sslmode=disable&connect_timeout=600")
    hold.wait()
    with socket.create_server((HOST, 0)) as silent:
        proxy.retarget(silent.getsockname()[1])
        hold.release()
        wait_for(lambda: db.sql("SELECT count(*) FROM t") == str(TUPLES), "all rows")
        assert select.select([silent], [], [], 0)[0], "it did not try to log in"
    assert "waiting" not in process.log
    assert_once_and_in_order(db)


def test_the_staged_batch_of_a_frozen_sink_locks_nothing_and_is_ended_by_the_server(cluster, db):
    process, session, staged = sink_with_a_staged_batch(cluster, until_empty=True)
    process.freeze()
    assert db.sql(f"SELECT count(relation) FROM pg_locks WHERE pid = {staged}") == "0"
    session.sql("SELECT pg_advisory_unlock_all()")
    wait_for(lambda: staged not in backends(db), "the backend to end")
    process.thaw()
    assert process.wait() == 0, process.log
    assert_once_and_in_order(db)


def test_a_staged_batch_is_dropped_if_the_one_before_it_is_declined(cluster, db):
    decline = "IF current_query() ~ 'sink_columns' THEN RAISE 'not in bulk'; END IF;"
    process, session, _ = sink_with_a_staged_batch(cluster, decline, until_empty=True)
    session.sql("SELECT pg_advisory_unlock_all()")
    assert process.wait() == 0, process.log
    assert_once_and_in_order(db)


def test_sinks_that_are_all_far_behind_repeat_nothing_and_lose_no_connection(cluster, db):
    prepare(cluster)
    processes = [sink(cluster, until_empty=True) for _ in range(3)]
    for process in processes:
        assert process.wait() == 0, process.log
        assert WITHOUT not in process.log and "waiting" not in process.log
    assert_once_and_in_order(db)
