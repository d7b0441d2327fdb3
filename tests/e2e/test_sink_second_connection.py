"""A sink that is far behind stages the next batch on a second connection."""

import json

from harness import quote_identifier, wait_for
from harness.pooler import Pooler
from journals import sink, sink_all, writer

TUPLES = 3000
PAD = "x" * 8000  # so that a batch has about 250 tuples
WITHOUT = "going on without a second connection"
GATE = 4711  # an advisory lock, which inserts in bulk wait for from the tuple 1,000 on


def prepare(cluster):
    node = writer(cluster)
    for first in range(1, TUPLES, 50):
        lines = [json.dumps({"seq": n, "pad": PAD}) for n in range(first, first + 50)]
        assert node.feed("g", lines).status == 200
    cluster.db.sql(
        "CREATE TABLE t (n serial, seq int, backend int DEFAULT pg_backend_pid(),"
        "                bulk boolean DEFAULT strpos(current_query(), 'sink_columns') > 0)"
    )


def assert_once_and_in_order(db):
    assert db.sql("SELECT string_agg(seq::text, ' ' ORDER BY n) FROM t").split() == [
        str(seq) for seq in range(1, TUPLES + 1)
    ]


def backends(db, condition="true"):
    ours = f"application_name = '{db.schema}' AND {condition}"
    return db.sql(f"SELECT pid FROM pg_stat_activity WHERE {ours}").split()


def sink_with_a_staged_batch(cluster, **options):
    """A sink whose insert waits for the session, and the backend that has its next batch."""
    db = cluster.db
    lock = f"'{quote_identifier(db.schema)}.t'::regclass::int, {GATE}"
    db.sql(
        "CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS"
        f" $$ BEGIN PERFORM pg_advisory_xact_lock_shared({lock}); RETURN NEW; END $$;"
        "CREATE TRIGGER gate BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.bulk AND NEW.seq >= 1000)"
        " EXECUTE FUNCTION gate()"
    )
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
    assert int(db.sql("SELECT count(DISTINCT backend) FROM t WHERE bulk")) >= 2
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


def test_a_pooler_with_one_backend_serves_both_connections(cluster, db):
    prepare(cluster)
    pooler = cluster.own(Pooler(db.server, cluster.port(), default_pool_size=1))
    assert WITHOUT not in sink_all(cluster, db=db.via(pooler.port).url)
    assert_once_and_in_order(db)


def test_a_staged_batch_locks_nothing_and_is_read_again_if_its_backend_ends(cluster, db):
    prepare(cluster)
    process, session, staged = sink_with_a_staged_batch(cluster, until_empty=True)
    assert db.sql(f"SELECT count(relation) FROM pg_locks WHERE pid = {staged}") == "0"
    db.sql(f"SELECT pg_terminate_backend({staged})")
    wait_for(lambda: staged not in backends(db), "the backend to end")
    session.sql("SELECT pg_advisory_unlock_all()")
    assert process.wait() == 0, process.log
    assert_once_and_in_order(db)


def test_a_staged_batch_is_dropped_if_the_one_before_it_is_declined(cluster, db):
    prepare(cluster)
    db.sql("ALTER TABLE t ADD CHECK (NOT bulk OR seq < 1000)")
    process, session, _ = sink_with_a_staged_batch(cluster, until_empty=True)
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
