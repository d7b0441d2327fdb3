"""A sink that is behind splits tuples into columns. That must change nothing but its speed."""

import json
import random

import pytest
from harness import quote_identifier
from harness.pooler import Pooler
from journals import sink, sink_all, writer
from sql_calls import ask, call
from tuples import numbered

FIRST = 250  # tuples of a sink's first batch, which never goes in bulk
IN_BULK = "bulk boolean DEFAULT strpos(current_query(), 'sink_columns') > 0"
COUNTS = "SELECT count(*), count(DISTINCT seq), count(*) FILTER (WHERE bulk) FROM t"
LOCKS = """SELECT count(*) FROM pg_locks JOIN pg_class c ON c.oid = relation
           WHERE relnamespace = current_schema::text::regnamespace AND pid = {}"""

# JSON as it is written. A field with values of one list only has a form of its own.
SMALL = ["0", "-0", "7", "-32768", "32767"]
LARGE = ["999999999999999999", "-99999999999999999", *SMALL]
WHOLE = ["9223372036854775807", "-9223372036854775808", *LARGE]
DECIMALS = ["-0.0", "0.00001", "-1.50", "1234.56785", "10000.0000", "99.995", "12345678.9", *WHOLE]
EXPONENTS = ["1e3", "-1.20E+2", "5e-0", *SMALL]
TRUTHS = ["true", "false"]
WORDS = ['""', '"NULL"', '"it\'s"', '"{a,b}"', '"é😀"', '" a  "', '"12"', '"null"', '"abc    "']
ESCAPES = [r'"\""', r'"\\"', r'"\n\t\/"', r'"\u00e9\ud83d\ude00"', *WORDS]
TIMES = ['"2024-02-29T23:59:59.9996+05:30"', '"epoch"', '" 1999-01-08 "', '"infinity"']
ARRAYS = ["[]", "[1, null]", "[[1],[2]]", '"{3,4}"']
OBJECTS = ["{}", '{"b": 1e1, "a":"x", "a": "y"}']
ANYTHING = DECIMALS + EXPONENTS + TRUTHS + ESCAPES + ARRAYS + OBJECTS + ["0." + "1" * 200]
NUMBERS = [SMALL, LARGE, DECIMALS, EXPONENTS, ['" 12 "', '"-3"']]
EVERY_FORM = [*NUMBERS, TRUTHS, WORDS, ESCAPES, ANYTHING, ["null"]]
TYPES = {
    "smallint": [SMALL, EXPONENTS[:1], NUMBERS[-1]],
    "bigint": [LARGE, WHOLE],
    "numeric": [*NUMBERS, ['"NaN"']],
    "numeric(30, 2)": NUMBERS,
    "real": NUMBERS,
    "double precision": NUMBERS,
    "boolean": [TRUTHS, ["0", "1"], ['"yes"', '" f"']],
    "text": EVERY_FORM,
    "varchar(5)": [SMALL[:3], TRUTHS, WORDS],
    "char(5)": [TRUTHS, WORDS],
    "json": EVERY_FORM,
    "jsonb": EVERY_FORM,
    "date": [TIMES, ["20240229"]],
    "timestamp(0)": [TIMES],
    "timestamptz(3)": [TIMES],
    "interval year": [["1", "20"]],
    "uuid": [['"A0EEBC999C0B4EF8BB6D6BB9BD380A11"']],
    "bytea": [[r'"\\x00ff"', '"abc"']],
    "int[]": [ARRAYS, ARRAYS[-1:]],
    "pair": [OBJECTS, ['"(x,1)"']],
    "word": [WORDS, TRUTHS],
    "mood": [['"ok"']],
}


def twin_tables(db, columns):
    db.sql(f"CREATE TABLE t (n serial, seq int, {columns}, {IN_BULK})")
    db.sql(f"CREATE TABLE reference (n serial, seq int, {columns}, {IN_BULK})")


def fill_reference(db):
    """Through jsonb alone. Returns the keys and reasons of the tuples that were skipped."""
    request = {"group": "g", "into": f"{quote_identifier(db.schema)}.reference", "skip_bad": True}
    batch = call("sink_batch", **request, size=4000, max_tuples=4000, max_bytes=2**21)
    skipped = []
    while not (reply := ask(db, batch))["empty"]:
        skipped += reply["skipped"]
    return skipped


def contents(db, table):
    """In the order of insertion, and as text, in which 1.5 and 1.50 differ."""
    db.sql(f"ALTER TABLE {table} DROP bulk")
    text = "regexp_replace(r::text, '^[(][0-9]+', '')"  # without n, which can have holes
    return db.rows(f"SELECT {text} AS text FROM {table} r ORDER BY n")


def test_every_form_of_value_gives_every_type_what_jsonb_gives(cluster, db):
    fields = [(type, values) for type, lists in TYPES.items() for values in lists]
    chance = random.Random(1)

    def line(seq):
        pairs = [
            f'"F {n}%\'"{chance.choice([":", " : "])}{chance.choice([*values, "null"])}'
            for n, (type, values) in enumerate(fields)
            if type == "word" or chance.random() < 0.9
        ]
        pairs += [f'"seq":{seq}', f'"other":{chance.choice(ANYTHING)}']
        chance.shuffle(pairs)
        return " { " + ",\t".join(pairs) + "} "

    lines = [*numbered(1, FIRST), *map(line, range(FIRST + 1, FIRST + 1001))]
    assert writer(cluster).feed("g", lines).status == 200
    db.sql("CREATE DOMAIN word AS varchar(5); CREATE TYPE pair AS (a text, b int)")
    db.sql("CREATE TYPE mood AS ENUM ('ok')")
    twin_tables(db, ", ".join(f'"F {n}%\'" {type}' for n, (type, _) in enumerate(fields)))
    assert "field=other" in sink_all(cluster)
    assert fill_reference(db) == []
    assert db.sql(COUNTS) == "1250|1250|1000"
    assert contents(db, "t") == contents(db, "reference")


ODD = {
    "too long": ('"a":"long"', True),
    "a fraction": ('"a":"x","i":1.0', True),
    "out of range": ('"a":"x","i":2147483648', True),
    "a deferred constraint": ('"a":"x","i":1', True),
    "NUL without a column": (r'"a":"x","other":"\u0000"', True),
    "NUL that is overwritten": (r'"a":"\u0000","a":"x"', True),
    "a vast number without a column": ('"a":"x","other":0.' + "1" * 17000, True),
    "a default": ('"i":700', False),
    "an escape in a name": (r'"\u0061":"y"', False),
    "too many fields": (",".join(f'"f{n}":1' for n in range(300)) + ',"a":"y"', False),
}


@pytest.mark.parametrize("fields, is_bad", ODD.values(), ids=ODD)
def test_one_odd_tuple_fares_as_it_does_through_jsonb(cluster, db, fields, is_bad):
    lines = [json.dumps({"seq": n, "a": "x", "i": n}) for n in range(1, 1301)]
    lines[699] = f'{{"seq":700,{fields}}}'
    writer(cluster).feed("g", lines)
    twin_tables(db, "a varchar(3) DEFAULT 'd', i int UNIQUE DEFERRABLE INITIALLY DEFERRED")
    log = sink_all(cluster, on_bad_tuple="skip", log_level="debug")
    assert "not delivered in bulk" in log
    assert [tuple["key"] for tuple in fill_reference(db)] == ["700"] * is_bad
    assert log.count("bad tuple skipped") == is_bad
    assert contents(db, "t") == contents(db, "reference")


def test_a_view_with_a_trigger_is_filled_with_the_documented_grants_behind_a_pooler(cluster, db):
    writer(cluster).feed("g", numbered(1, 20_000))
    role, schema = f"{db.schema}_loader", quote_identifier(db.schema)
    db.server.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'secret'")
    db.sql(
        f"CREATE TABLE t (seq int, {IN_BULK}); CREATE VIEW v AS SELECT seq FROM t;"
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER"
        f"  AS 'BEGIN INSERT INTO {schema}.t VALUES (NEW.seq); RETURN NEW; END';"
        "CREATE TRIGGER f INSTEAD OF INSERT ON v FOR EACH ROW EXECUTE FUNCTION f();"
        f"GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT INSERT (seq) ON v TO {role};"
        f"GRANT SELECT ON migrations, journals, journal_blocks TO {role};"
        f"GRANT SELECT, INSERT, UPDATE ON journal_consumers TO {role}"
    )
    pooler = cluster.own(Pooler(db.server, cluster.port(), default_pool_size=2))
    for url in (db.url_for(role, "secret"), db.via(pooler.port).url):
        db.sql("TRUNCATE t, journal_consumers")
        sink_all(cluster, "v", db=url)
        rows, keys, in_bulk = map(int, db.sql(COUNTS).split("|"))
        # After a batch of over a second, as on a busy machine, the rest goes the usual way.
        assert rows == keys == 20_000 and in_bulk >= 16_000


def held_sink(cluster, matching):
    """A sink that has stopped in its first batch in bulk, its hold, and its backend."""
    cluster.db.sql(f"CREATE TABLE t (seq int, {IN_BULK})")
    proxy = cluster.proxy()
    hold = proxy.hold("up", matching)
    url = f"{cluster.db.via(proxy.port).url}?sslmode=disable&application_name={cluster.db.schema}"
    process = sink(cluster, db=url, until_empty=True)
    hold.wait()
    backend = f"SELECT pid FROM pg_stat_activity WHERE application_name = '{cluster.db.schema}'"
    return process, hold, cluster.db.sql(backend)


@pytest.mark.parametrize("matching", [b"DECLARE", b"sink_columns"])
def test_a_sink_that_stops_half_way_holds_no_lock_and_repeats_nothing(cluster, db, matching):
    writer(cluster).feed("g", numbered(1, 2000))
    frozen, hold, backend = held_sink(cluster, matching)
    assert db.sql(LOCKS.format(backend)) == "0"
    sink_all(cluster)
    hold.release()
    assert frozen.wait() == 0 and db.sql(COUNTS) == f"2000|2000|{2000 - 2 * FIRST}"


@pytest.mark.parametrize(
    "change, status",
    [
        ("UPDATE journals SET pruned_position = last_position", 1),
        ("DELETE FROM journal_consumers", 1),
        ("DELETE FROM journal_blocks; UPDATE journals SET last_position = last_position - 1", 0),
        ("DELETE FROM journal_blocks; UPDATE journals SET server_id = server_id + 1", 0),
    ],
    ids=["pruned", "removed", "lost", "lost, and reopened"],
)
def test_tuples_that_were_read_ahead_and_are_gone_are_not_delivered(cluster, db, change, status):
    node = writer(cluster)
    node.feed("g", numbered(1, 2000))
    node.stop()
    process, hold, _ = held_sink(cluster, b"sink_columns")
    db.sql(change)
    hold.release()
    assert process.wait() == status and db.sql(COUNTS) == f"{FIRST}|{FIRST}|0"


def test_a_batch_in_bulk_whose_reply_is_lost_is_not_repeated(cluster, db):
    writer(cluster).feed("g", numbered(1, 20_000))
    db.sql(f"CREATE TABLE t (seq int, {IN_BULK})")
    proxy = cluster.proxy()
    hold = proxy.hold("down", b'"delivered" : 16000')
    process = sink(cluster, db=proxy, until_empty=True)
    hold.wait()
    proxy.reset()
    hold.release()
    assert process.wait() == 0 and db.sql(COUNTS).startswith("20000|20000|")


def test_a_reply_with_tuples_waits_for_its_reader_without_a_lock(cluster, db):
    writer(cluster).feed("g", numbered(1, 1))
    session = cluster.own(db.session())
    position = int(db.sql("SELECT start_position FROM journals"))
    read = call("sink_read", group="g", position=position, max_bytes=100)
    assert '{"seq":1' in session.sql(f"BEGIN; {read}")
    assert db.sql(LOCKS.format(session.sql("SELECT pg_backend_pid()"))) == "0"
