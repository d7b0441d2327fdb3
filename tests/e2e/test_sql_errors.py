"""An SQL error stays with the name, request or row that caused it, and reads wait their turn."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from harness import wait_for

OUTAGE = "database unavailable"
REJECTED = "database rejected a request"


@pytest.fixture
def encoded(postgres, new_cluster, db):
    """Makes a cluster and the URI of a database in that encoding."""

    def make(encoding):
        name = db.schema
        postgres.sql(f"CREATE DATABASE {name} OWNER baton ENCODING '{encoding}' TEMPLATE template0")
        return new_cluster(db), db.url.removesuffix("app") + name

    return make


def fail_on(db, table, condition, sqlstate="P0001"):
    db.sql(
        f"""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN RAISE 'not this one' USING ERRCODE = '{sqlstate}'; END $$;
        CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON {table}
        FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION refuse()"""
    )


def metric(node, name):
    lines = node.get("/metrics").text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"pgbaton_{name} "))


def wait_beats(node, count):
    beats = metric(node, "beats_total")
    wait_for(lambda: metric(node, "beats_total") >= beats + count, "more beats")


# The server would store the last two, but sends back another character, or an error.
@pytest.mark.parametrize(
    "encoding, good, bad", [("LATIN1", "é", "日"), ("EUC_JP", "日", "¦"), ("EUC_TW", "日", "丄")]
)
def test_a_name_that_the_database_cannot_hold_stops_no_other(encoded, encoding, good, bad):
    cluster, url = encoded(encoding)
    node = cluster.serve("a", "first", "configured" + bad, good, db=url)
    node.wait_leading("first")
    node.wait_leading(good)
    assert node.log.count(REJECTED) == 1 and "configured" + bad in node.log

    for refused in (
        node.put(f"/groups/{quote(bad)}/candidate"),
        node.put(f"/groups/{quote(bad)}/services/s", json={"instance": "i", "running": False}),
        node.post("/groups/first/handover", json={"to": bad}),
    ):
        assert refused.status == 400 and encoding in refused.json["detail"]
    assert node.put("/groups/later/candidate", json={"key": bad}).status == 201
    node.wait_leading("later")
    assert OUTAGE not in node.log


def test_a_command_whose_own_names_cannot_be_stored_ends_with_the_cause(encoded):
    cluster, url = encoded("LATIN1")
    for status, node in (
        (2, cluster.run("a", "日", ["true"], db=url)),
        (2, cluster.switch("b", "日", db=url)),
        (1, cluster.run("c", "g", ["true"], db=url, once="日")),
        (1, cluster.run("日", "g", ["true"], db=url)),
        (1, cluster.run("d", "g", ["true"], db=url, path="日")),
        (1, cluster.run("e", "g", ["true"], db=url, schema="日")),
        (1, cluster.serve("f", db=url, advertise="http://日", ready=False)),
    ):
        assert node.wait() == status
        assert 'LATIN1, cannot hold "日"' in node.log


def test_a_reason_that_cannot_be_stored_does_not_keep_the_guard(encoded, tmp_path):
    cluster, url = encoded("LATIN1")
    config = tmp_path / "node.ini"
    config.write_text("[service g/é日]\ncommand = exit 3\n", encoding="utf-8")
    cluster.serve("a", db=url, config=config)
    wait_for(lambda: "é?: " in cluster.cli("history", "g", db=url).stdout, "the end of the epoch")


def test_a_row_that_raises_an_error_stops_no_other_group_and_is_tried_again(cluster, db):
    cluster.cli("migrate")
    fail_on(db, "mains", "NEW.name = 'g7'")
    groups = [f"g{number}" for number in range(20)]
    node = cluster.serve("a", *groups)
    for group in set(groups) - {"g7"}:
        node.wait_leading(group)
    wait_beats(node, 2)
    assert node.log.count(REJECTED) == 1 and 'group=g7 reason="not this one"' in node.log
    assert OUTAGE not in node.log
    db.sql("DROP TRIGGER refuse ON mains")
    node.wait_leading("g7")


def test_beats_that_fail_while_reads_work_are_one_outage(cluster, db):
    node = cluster.serve("a", "g", lease="2s")
    fail_on(db, "sessions", "true", sqlstate="53100")
    node.wait_log(OUTAGE)
    failures = metric(node, "db_call_failures_total")
    db.sql("SELECT announce('', 0)")
    wait_for(lambda: metric(node, "db_call_failures_total") >= failures + 5, "more tries")
    assert node.log.count(OUTAGE) == 1
    db.sql("DROP TRIGGER refuse ON sessions")
    wait_for(lambda: node.log.count("database connected") == 2, "the outage to end")


def make_listing(db, body):
    db.sql(
        f"""CREATE OR REPLACE FUNCTION list_nodes(request jsonb) RETURNS json
        LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN '{{"nodes": []}}'; END $$"""
    )


def test_a_read_that_is_slow_or_broken_does_not_cost_the_connection(cluster, db):
    node = cluster.serve("a", "g", lease="3s")
    for body, cause in (("PERFORM pg_sleep(60)", "timeout"), ("PERFORM gone()", "gone()")):
        make_listing(db, body)
        assert cause in node.get("/nodes").json["detail"]
    assert metric(node, "db_connects_total") == 1 and OUTAGE not in node.log


def test_a_read_that_finds_no_turn_is_refused(cluster, db):
    node = cluster.serve("a", "g", lease="2s")
    make_listing(db, "PERFORM pg_sleep(0.25)")
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda _: node.get("/nodes"), range(16)))
    assert {reply.status for reply in replies} == {200, 503}
    assert any("waited too long" in reply.text for reply in replies)


def test_a_takeover_goes_before_the_reads_that_wait(cluster, db):
    groups = [f"g{number}" for number in range(1000)]
    a = cluster.serve("a", *groups, lease="20s")
    a.wait_leading(groups[-1])
    b = cluster.serve("b", *groups, lease="20s")
    db.sql("CREATE TABLE reads (led bigint)")
    schema = db.schema
    make_listing(
        db,
        f"""INSERT INTO {schema}.reads SELECT count(*) FROM {schema}.leaders WHERE leader_id = 'b';
        PERFORM pg_advisory_xact_lock_shared('{schema}.reads'::regclass::bigint)""",
    )
    gate = cluster.own(db.session())
    gate.sql("SELECT pg_advisory_lock('reads'::regclass::bigint)")
    with ThreadPoolExecutor(20) as pool:
        replies = [pool.submit(b.get, "/nodes") for _ in range(20)]
        waiting = "SELECT count(*) FROM pg_locks WHERE objid = 'reads'::regclass AND NOT granted"
        wait_for(lambda: db.sql(waiting) == "1", "the first read")
        assert a.stop() == 0
        gate.close()
        assert {reply.result().status for reply in replies} == {200}
    # A takeover of this size takes several calls, and no read came between them.
    assert db.sql("SELECT count(*) FROM reads WHERE led < 1000") == "1"
