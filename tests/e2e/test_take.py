"""take() and the view `tuples`: a journal read in SQL."""

import secrets

import pytest
from harness import SqlError, quote_identifier, wait_for
from journals import stored, writer
from tuples import numbered


def take(session, consumer="c", more=""):
    keys = session.sql(f"SELECT key FROM take('g', '{consumer}'{more})")
    return [int(key) for key in keys.split()]


def sqlstate(session, statement, **options):
    with pytest.raises(SqlError) as failure:
        session.sql(statement, **options)
    return failure.value.sqlstate


def test_takes_of_any_size_give_the_rows_of_the_view_once_and_in_order(cluster, db):
    node = writer(cluster)
    lines = [*numbered(1, 6), '{"seq":7,"a":"\\u0000 \\n \'é"}'.encode(), *numbered(8, 12)]
    for batch in (lines[:5], lines[5:6], lines[6:]):
        node.feed("g", batch)
    view = db.rows("SELECT position, key, line FROM tuples WHERE group_name = 'g' ORDER BY 1")
    assert [row["line"].encode() for row in view] == lines
    for size in (1, 4, 5, 2**31 - 1):
        calls = f"SELECT t.* FROM generate_series(1, 13) n, take('g', 'c{size}', {size} + 0 * n) t"
        assert db.rows(calls) == view
    assert take(db, "d", ", 4") == [1, 2, 3, 4] and take(db, "d", ", 3") == [5, 6, 7]


def test_callers_with_one_name_take_turns_and_a_rollback_gives_the_tuples_again(cluster, db):
    node = writer(cluster)
    node.feed("g", numbered(1, 6))
    first, second = (cluster.own(db.session()) for _ in range(2))
    pid = second.sql("SELECT pg_backend_pid()")
    for end, held, given in [
        ("COMMIT", [1], "2"),  # while the consumer is being added
        ("ROLLBACK", [3], "3"),
        ("COMMIT", [4], "5"),
    ]:
        first.sql("BEGIN")
        assert take(first, more=", 1") == held
        second.send("SELECT key FROM take('g', 'c', 1)")
        wait_for(lambda: db.sql(f"SELECT pg_blocking_pids({pid}) <> '{{}}'") == "t")
        first.sql(end)
        assert second.result() == given
    first.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    assert take(second) == [6]
    assert sqlstate(first, "SELECT take('g', 'c')") == "40001"


def test_callers_that_race_from_the_first_take_on_get_each_tuple_once(cluster, db):
    writer(cluster).feed("g", numbered(1, 600))
    db.sql("CREATE TABLE t (n serial, key int)")
    gate, *callers = (cluster.own(db.session()) for _ in range(4))
    gate.sql("BEGIN; LOCK t")
    for caller in callers:
        caller.send("INSERT INTO t (key) SELECT key::int FROM take('g', 'c', 2);" * 100)
    waiting = "SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND NOT granted"
    wait_for(lambda: db.sql(waiting) == "3")
    gate.sql("COMMIT")
    for caller in callers:
        caller.result()
    assert db.sql("SELECT key FROM t ORDER BY n").split() == [str(n) for n in range(1, 601)]


def test_an_open_take_stops_no_writer_and_its_consumer_is_told_of_the_gap(cluster, db):
    node = writer(cluster, journal_size="4KiB")
    epoch = node.wait_leading("g")
    node.feed("g", numbered(1, 2))
    slow = cluster.own(db.session())
    slow.sql("BEGIN")
    assert take(slow) == [1, 2]
    for first in (3, 203):
        assert node.feed("g", numbered(first, first + 199)).status == 200
    kept = stored(db)
    assert kept[0] > 3 and take(db, "new") == kept
    slow.sql("COMMIT")
    assert sqlstate(slow, "SELECT take('g', 'c')") == "PB002"
    assert take(slow, more=", skip_gaps => true") == kept and take(slow) == []
    assert node.status("g")["epoch"] == epoch


def test_a_take_that_finds_nothing_writes_nothing(cluster, db):
    writer(cluster).feed("g", numbered(1, 1))
    assert take(db) == [1]
    assert db.sql("BEGIN; SELECT take('g', 'c'); SELECT txid_current_if_assigned() IS NULL") == "t"


def test_bad_arguments_and_too_many_consumers_are_refused(cluster, db):
    writer(cluster)
    for arguments in ("'g', ''", "'g', NULL", "'g', E'a\\nb'", "'g', 'c', 0", "'g', 'c', NULL"):
        assert sqlstate(db, f"SELECT take({arguments})") == "22023"
    assert sqlstate(db, "SELECT take('g', 'c', path => 'other')") == "42704"
    db.sql("SELECT take('g', n::text) FROM generate_series(1, 100) n")
    assert sqlstate(db, "SELECT take('g', 'c')") == "54000"
    assert db.sql("SELECT forget_consumer('g', '7'), forget_consumer('g', 'c')") == "t|f"
    assert take(db) == []


def test_usage_on_the_schema_reads_no_tuple_and_the_documented_grants_do(cluster, db):
    writer(cluster).feed("g", numbered(1, 2))
    role, schema = f"reader_{secrets.token_hex(4)}", quote_identifier(db.schema)
    db.server.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'secret'")
    db.sql(f"CREATE TABLE t (seq int, other int); GRANT USAGE ON SCHEMA {schema} TO {role}")
    for statement in ("SELECT take('g', 'c')", "TABLE tuples", "SELECT forget_consumer('g', 'c')"):
        assert sqlstate(db, statement, user=role) == "42501"

    db.sql(f"GRANT SELECT ON migrations TO {role}; GRANT INSERT (seq) ON t TO {role}")
    sink = {"into": f"{schema}.t", "until_empty": True, "db": db.url_for(role, "secret")}
    assert "a sink needs SELECT on journals" in cluster.cli("sink", "g", **sink).log
    db.sql(f"GRANT SELECT ON journals, journal_blocks, tuples TO {role}")
    db.sql(f"GRANT SELECT, INSERT, UPDATE ON journal_consumers TO {role}")
    assert (
        db.sql("SELECT count(*) FROM take('g', 'c'); SELECT max(key) FROM tuples", role) == "2\n2"
    )
    assert cluster.cli("sink", "g", **sink).returncode == 0
    assert db.sql("SELECT seq FROM t") == "1\n2"
