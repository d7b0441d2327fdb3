"""`pgbaton sink`: what becomes of each tuple, and of the sink, whatever the table is like."""

import pty
import re
import select

import pytest
from harness import quote_identifier, wait_for
from harness.pooler import Pooler
from journals import sink, sink_all, stored, writer
from tuples import numbered

SEQS = "SELECT coalesce(json_agg(seq ORDER BY seq), '[]') AS seqs FROM t"
UPSERT = """-- the later tuple wins\r
WITH rows AS (SELECT tuple->>'id', (tuple->>'seq')::int FROM tuples)\r
INSERT INTO {t} SELECT * FROM rows ON CONFLICT (id) DO UPDATE SET seq = excluded.seq;\r
"""


def seqs(db):
    return db.rows(SEQS)[0]["seqs"]


def wait_rows(db, count):
    wait_for(lambda: len(seqs(db)) >= count, f"{count} rows")
    return seqs(db)


def test_two_sinks_behind_a_pooler_deliver_once_though_replies_are_lost(cluster, db):
    node = writer(cluster)
    db.sql("CREATE TABLE t (seq int)")
    pooler = cluster.own(Pooler(db.server, cluster.port(), default_pool_size=2))
    proxy = cluster.proxy(pooler.port)
    proxy.delay(0.03, "down")
    sinks = [sink(cluster, db=proxy), sink(cluster, db=db.via(pooler.port))]
    for last in range(500, 5001, 500):
        node.feed("g", numbered(last - 499, last))
        wait_rows(db, last)
        proxy.reset()
        sinks.pop().kill()
        sinks.append(sink(cluster, db=db.via(pooler.port)))
    node.feed("g", numbered(5001, 5001))
    sinks.pop().kill()
    assert wait_rows(db, 5001) == list(range(1, 5002))
    assert sinks[0].stop() == 0


def test_absent_gives_the_default_and_null_gives_null_tuple_by_tuple(cluster, db):
    tuples = [{"a": 1, "d": "x"}, {}, {"a": None, "twice": 0}, {"n": 50, "Tags %s": ["é"]}, {}]
    writer(cluster).feed("g", [{"seq": seq, **fields} for seq, fields in enumerate(tuples)])
    db.sql(
        "CREATE DOMAIN word AS text NOT NULL DEFAULT 'w';"
        "CREATE TABLE t (n int GENERATED ALWAYS AS IDENTITY, seq int, a int DEFAULT 7, d word,"
        '  "Tags %s" text[], twice int GENERATED ALWAYS AS (2 * seq) STORED);'
        "CREATE VIEW v AS SELECT seq, a FROM t; CREATE TABLE unrelated (n serial)"
    )
    assert "field=twice" in sink_all(cluster)
    rows = ["1|0|1|x||0", "2|1|7|w||2", "3|2||w||4", "50|3|7|w|{é}|6", "4|4|7|w||8"]
    assert db.sql("SELECT * FROM t ORDER BY seq; TRUNCATE t").split() == rows
    sink_all(cluster, "v")
    assert db.sql("SELECT a FROM t ORDER BY n").split("\n") == ["1", "7", "", "7", "7"]
    sink_all(cluster, "unrelated")
    assert db.sql("SELECT count(*) FROM unrelated") == "5"


def test_a_field_without_a_column_is_logged_once_and_filled_when_it_gets_one(cluster, db):
    node = writer(cluster)
    db.sql("CREATE TABLE t (seq int)")
    process = sink(cluster)
    for seq in (1, 2, 3):
        node.feed("g", [{"seq": seq, "late": seq}])
        wait_rows(db, seq)
        if seq == 2:
            db.sql("ALTER TABLE t ADD late int")
    assert db.sql("SELECT * FROM t ORDER BY seq").split() == ["1|", "2|", "3|3"]
    assert process.stop() == 0 and process.log.count("field=late") == 1


def test_a_bad_tuple_ends_the_sink_after_those_before_it_or_is_skipped_alone(cluster, db):
    bad = {20: "a\0b", 21: "too long", 40: "no", 60: None, 80: "ref"}
    writer(cluster).feed("g", [{"seq": n, "a": bad.get(n, "ok")} for n in range(1, 101)])
    db.sql(
        "CREATE TABLE known (a text PRIMARY KEY); INSERT INTO known VALUES ('ok'), ('no');"
        "CREATE TABLE t (seq int, a varchar(3) NOT NULL CHECK (a <> 'no')"
        "  REFERENCES known DEFERRABLE INITIALLY DEFERRED)"
    )
    for _ in range(2):
        assert "bad tuple with key 20" in sink_all(cluster, status=1)
        assert seqs(db) == list(range(1, 20))
    log = sink_all(cluster, on_bad_tuple="skip")
    assert re.findall(r"bad tuple skipped.* key=(\d+)", log) == list(map(str, bad))
    assert seqs(db) == [n for n in range(1, 101) if n not in bad]


@pytest.mark.parametrize(
    "damage, repair",
    [
        ("REVOKE INSERT ON t FROM CURRENT_USER", "GRANT INSERT ON t TO CURRENT_USER"),
        ("ALTER TABLE t DETACH PARTITION p", "ALTER TABLE t ATTACH PARTITION p DEFAULT"),
        ("ALTER SEQUENCE t_n_seq MAXVALUE 2", "ALTER SEQUENCE t_n_seq NO MAXVALUE"),
        ("ALTER TABLE t ALTER n SET DEFAULT 1 / 0", "ALTER TABLE t ALTER n SET DEFAULT 1"),
        ("ALTER TABLE t RENAME TO away", "ALTER TABLE away RENAME TO t"),
    ],
    ids=["rights", "partition", "sequence", "default", "table"],
)
def test_a_fault_of_the_table_skips_no_tuple(cluster, db, damage, repair):
    node = writer(cluster)
    db.sql("CREATE TABLE t (seq int, n serial) PARTITION BY RANGE (seq)")
    db.sql("CREATE TABLE p PARTITION OF t DEFAULT")
    process = sink(cluster, on_bad_tuple="skip")
    node.feed("g", numbered(1, 2))
    wait_rows(db, 2)
    db.sql(damage)
    node.feed("g", numbered(3, 9))
    assert process.wait() == 1
    db.sql(repair)
    sink_all(cluster)
    assert seqs(db) == list(range(1, 10))


def test_a_tuple_that_the_check_option_of_a_view_refuses_is_bad(cluster, db):
    writer(cluster).feed("g", numbered(1, 3))
    db.sql(
        "CREATE TABLE t (seq int);"
        "CREATE VIEW v AS SELECT * FROM t WHERE seq <> 2 WITH CHECK OPTION"
    )
    assert "bad tuple skipped" in sink_all(cluster, "v", on_bad_tuple="skip")
    assert seqs(db) == [1, 3]


def test_an_upsert_gets_tuples_for_one_row_apart_and_the_later_wins(cluster, db):
    writer(cluster).feed("g", [{"seq": n, "id": f"row{n % 3}"} for n in range(1, 401)])
    db.sql("CREATE TABLE t (id text PRIMARY KEY, seq int)")
    sink_all(cluster, sql="\ufeff" + UPSERT)
    assert seqs(db) == [398, 399, 400]


def test_a_statement_that_would_lose_tuples_is_refused_before_it_runs(cluster, db):
    writer(cluster).feed("g", numbered(1, 2))
    db.sql("CREATE TABLE t (seq int)")
    for statement, cause in {
        "INSERT INTO {t} VALUES (1)": 'does not read the relation "tuples"',
        "SELECT FROM tuples; INSERT INTO {t} VALUES (1)": "takes one statement",
        "INSERT INTO {t} SELECT 'x'::int FROM tuples": "invalid input syntax",
    }.items():
        assert cause in sink_all(cluster, sql=statement, on_bad_tuple="skip", status=1)
    assert seqs(db) == [] and db.sql("SELECT count(*) FROM journal_consumers") == "0"
    for flags in ({}, {"sql": "TABLE tuples"}, {"into": "t", "forget": "c"}):
        assert cluster.cli("sink", "g", **flags).returncode == 2


def test_lines_of_text_need_a_statement(cluster, db):
    writer(cluster, format="text", key=".").feed("g", ["it's \\ plain"])
    db.sql("CREATE TABLE t (line text)")
    assert "use --sql" in sink_all(cluster, on_bad_tuple="skip", status=1)
    sink_all(cluster, sql="INSERT INTO {t} SELECT line FROM tuples")
    assert db.sql("TABLE t") == "it's \\ plain"


def test_a_table_is_one_consumer_however_it_is_spelled_and_sees_the_users_path(cluster, db):
    writer(cluster).feed("g", numbered(1, 2))
    own = f"{db.schema}_own"
    schema = quote_identifier(own)
    db.sql(
        f"CREATE SCHEMA {schema}; CREATE TABLE t (seq int); SET search_path = {schema};"
        'CREATE TABLE t (seq int); CREATE TABLE "A.b c" (seq int); CREATE TABLE sessions (seq int);'
        "CREATE FUNCTION copy() RETURNS trigger LANGUAGE plpgsql"
        "  AS 'BEGIN INSERT INTO sessions VALUES (NEW.seq); RETURN NEW; END';"
        "CREATE TRIGGER copy AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION copy()"
    )
    url = f"{db.url}?options=-csearch_path%3D{own}"
    for table in ("t", " T ", f'{schema}."t"', '"A.b c"', f"{quote_identifier(db.schema)}.t"):
        assert cluster.cli("sink", "g", into=table, until_empty=True, db=url).returncode == 0
    for table in (f"{schema}.t", f'{schema}."A.b c"', f"{schema}.sessions", "t"):
        assert db.sql(f"SELECT seq FROM {table}") == "1\n2"


def test_a_gap_ends_the_sink_unless_it_may_skip(cluster, db):
    node = writer(cluster, journal_size="4KiB")
    db.sql("CREATE TABLE t (seq int)")
    sink_all(cluster)
    for first in (1, 301):
        node.feed("g", numbered(first, first + 299))
    assert "gap: " in sink_all(cluster, on_bad_tuple="skip", status=1) and seqs(db) == []
    assert "gap skipped" in sink_all(cluster, skip_gaps=True)
    assert seqs(db) == stored(db)


def test_a_sink_waits_for_its_journal_and_ends_when_its_consumer_is_removed(cluster, db):
    cluster.cli("migrate")
    db.sql("CREATE TABLE t (seq int)")
    assert "has no journal" in sink_all(cluster, status=1)
    process = sink(cluster, consumer="c")
    wait_for(lambda: "has no journal" in process.log)
    writer(cluster).feed("g", numbered(1, 2))
    wait_rows(db, 2)
    assert cluster.cli("sink", "g", forget="c").returncode == 0
    assert process.wait() == 1 and "has been removed" in process.log and seqs(db) == [1, 2]
    assert cluster.cli("sink", "g", forget="c").returncode == 1


def test_a_sink_that_is_blocked_still_stops(cluster, db):
    writer(cluster)
    db.sql("CREATE TABLE t (seq int)")
    cluster.own(db.session()).sql("BEGIN; LOCK t")
    process = sink(cluster)
    wait_for(
        lambda: db.sql("SELECT 1 FROM pg_locks WHERE relation = 't'::regclass AND NOT granted")
    )
    process.term()
    assert process.wait(15) == 0


def test_progress_shows_only_on_a_terminal(cluster, db):
    writer(cluster).feed("g", numbered(1, 7))
    db.sql("CREATE TABLE t (seq int)")
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as reader, open(terminal, "wb") as stderr:
        hidden, shown = sink(cluster, consumer="other"), bytearray()
        sink(cluster, stderr=stderr)

        def draws_twice():
            if select.select([reader], [], [], 0)[0]:
                shown.extend(reader.read(4096))
            return len(re.findall(rb"7 delivered, \d+/s, 0 to go", shown)) >= 2

        wait_for(draws_twice)
    assert hidden.stop() == 0 and "to go" not in hidden.log
