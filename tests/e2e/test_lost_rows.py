"""Rows that were deleted, edited, restored or replicated behind the nodes' backs."""

import json

import pytest
from harness import SqlError, wait_for
from harness.process import is_alive
from journals import writer
from sql_calls import ask, call, dump, join

TABLES = ["server", "paths", "sessions", "mains", "guards", "candidates", "history"]
CHANGES = [
    *(f"{verb} {table}" for verb in ("TRUNCATE", "DELETE FROM") for table in TABLES[:-1]),
    f"TRUNCATE {', '.join(TABLES[1:])} RESTART IDENTITY",
    "DELETE FROM sessions WHERE name = 'n1'",
    "UPDATE sessions SET ended = 'resigned' WHERE name = 'n1'",
    "UPDATE guards SET owner = NULL",
    "UPDATE mains SET owner = NULL",
    "SET session_replication_role = replica; DELETE FROM guards",
]


@pytest.fixture
def led(cluster, db):
    """Session 1 leads with a lease of 30 s, and session 2 stands by. Returns the server's id."""
    assert cluster.cli("migrate").returncode == 0
    reply = ask(db, f"{join(1, lease_ms=30000)}; {join(2)}")
    assert (reply["quiet_ms"], db.sql("SELECT leader_id FROM leaders")) == (0, "n1")
    return reply["server"]


def assert_waits_and_recovers(db, old_server):
    """Session 1 is never heard from again, and a new session 3 must get the group."""
    with db.session() as session:
        reply = ask(session, join(3))
        assert reply["server"] != old_server and reply["quiet_ms"] == 30000
        assert session.sql("SELECT count(*) FROM guards WHERE owner <> 1") == "0"
        for target in (2, 1):
            session.sql(call("close_session", 3, target=target, reason="lease_expired"))
        session.sql(call("settle", 3, server=reply["server"], quiet_ms=0))
        assert session.sql("SELECT leader_id FROM leaders") == "n3"
        assert ask(session, call("list_groups"))["total"] == 1
        assert [n["groups_led"] for n in ask(session, call("list_nodes"))["nodes"]] == [1]
        assert ask(session, call("drain", id="n3"))["guards_held"] == 1
        page = ask(session, call("poll", 3, server=reply["server"], seen=0))["groups"]
        assert [row[:3] for row in page] == [["g", 3, 3]]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_by_hand_counts_as_lost_commits(db, led, change):
    db.sql(change, user="postgres")
    assert_waits_and_recovers(db, led)


@pytest.mark.parametrize("options", [[], ["--disable-triggers"]])
def test_so_does_a_restore_of_the_data(db, led, options):
    data = dump(db, "--data-only", *options)
    db.sql(f"BEGIN; TRUNCATE migrations, {', '.join(TABLES)};\n{data}\nCOMMIT", user="postgres")
    assert_waits_and_recovers(db, led)


def test_a_call_that_began_before_the_change_grants_nothing(cluster, db, led):
    operator, node = cluster.own(db.session()), cluster.own(db.session())
    operator.sql("BEGIN; SELECT lock_path('')")
    node.send(call("report", 2, lease_ms=60000, claims=[{"name": "g", "standing": "ready"}]))
    wait_for(lambda: operator.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") != "0")
    operator.sql("DELETE FROM sessions WHERE id = 1; COMMIT")
    with pytest.raises(SqlError) as refusal:
        node.result()
    assert (refusal.value.sqlstate, db.sql("SELECT owner FROM guards")) == ("40001", "1")


def test_a_schema_that_replaces_a_used_one_waits_too(cluster, db, led):
    db.sql(f"DROP SCHEMA {db.schema} CASCADE")
    assert cluster.cli("migrate").returncode == 0
    assert ask(db, join(2, server=led))["quiet_ms"] == 2000


@pytest.mark.parametrize("table", ["sessions", "guards"])
def test_real_work_never_overlaps_and_goes_on_after_a_truncate(cluster, db, table):
    log = cluster.epoch_log()
    cluster.run("a", "g", log.command(close_seconds=2), lease="3s")
    first = log.wait_epoch()
    cluster.run("b", "g", log.command(), lease="2s", priority=1)
    wait_for(lambda: db.sql("SELECT count(*) FROM candidates") == "2", "b to stand by")
    db.sql(f"TRUNCATE {table}")
    log.wait_epoch(after=first.epoch)
    wait_for(lambda: not is_alive(first.pid), "the first leader's work to end")
    log.check()


def test_a_group_remembers_its_last_settings_for_the_next_candidate(db, led):
    def claim(session, standing="ready", **settings):
        claims = [{"name": "h", "standing": standing, "settings": 0}]
        reply = ask(db, call("report", session, claims=claims, settings=[settings]))
        return reply["settings_changed"]

    assert not claim(1, key="seq", period=1, priority=1)
    assert not claim(1, key="id", period=1)
    assert not claim(1, "leaving")
    assert claim(2, key=None, period=1, priority=2) == [{"name": "h", "was": {"key": "id"}}]
    assert not claim(1, key=None, period=1)


def test_settings_are_stored_short_and_read_whole(cluster, db):
    def shown():
        group = ask(db, call("show_group", group="g"))
        return [each["settings"] for each in group["candidates"]], group["settings_differ"]

    a = cluster.serve("a", "g", key="seq")
    a.wait_leading("g")
    stored = db.sql("SELECT settings FROM mains UNION SELECT settings FROM candidates")
    assert json.loads(stored) == {"_usual": True, "key": "seq"}
    (whole,), _ = shown()
    assert whole["key"] == "seq" and whole["period"] == "10s" and "_usual" not in whole
    assert ask(db, call("show_leader", group="g"))["settings"] == whole

    db.sql(join(1, lease_ms=60_000))
    claims = [{"name": "g", "standing": "ready", "settings": 0}]
    fewer = {"key": "id", "period": "10s"}
    for settings in (fewer, whole | {"key": None}, whole | {"key": "id", "later": 1}):
        db.sql(call("report", 1, claims=claims, settings=[settings]))
        assert shown() == ([whole, settings], ["key"])


def test_nodes_start_on_a_dump_of_the_schema_alone(cluster, db, led):
    versions = "SELECT version, oldest_program FROM migrations ORDER BY version"
    applied = db.sql(versions)
    db.sql(f"DROP SCHEMA {db.schema} CASCADE;\n{dump(db, '--schema-only')}")
    assert cluster.cli("doctor").returncode == 0 and db.sql(versions) == ""
    cluster.serve("a", "g", lease="2s").wait_leading("g")
    assert db.sql(versions) == applied


@pytest.mark.parametrize("damage", ["DROP TABLE drains", "DROP SCHEMA {0} CASCADE; {1}"])
def test_doctor_fails_on_a_schema_that_nodes_cannot_use(cluster, db, led, damage):
    db.sql(damage.format(db.schema, f"CREATE SCHEMA {db.schema} CREATE TABLE mains ()"))
    doctor = cluster.cli("doctor", json=True)
    failed = [f for f in json.loads(doctor.stdout)["findings"] if f["level"] == "failure"]
    assert [finding["check"] for finding in failed] == ["rights"]


def test_logical_replication_is_warned_of_and_can_be_cut_over_to(new_postgres, new_cluster):
    source, copy = new_postgres(wal_level="logical"), new_postgres()
    old = new_cluster(source.database())
    new = new_cluster(copy.database(old.db.schema))
    assert "publication" not in old.cli("doctor").stdout
    source.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    publisher = f"host={source.folder} port={source.port} dbname=app user=postgres"
    copy.sql(f"CREATE SUBSCRIPTION s CONNECTION '{publisher}' PUBLICATION everything")
    assert "everything includes pgbaton's tables" in old.cli("doctor").stdout
    assert "REFRESH PUBLICATION" in old.cli("migrate").log
    node = new_cluster(source.database()).serve("a", "g")
    node.wait_log("publication everything includes the tables")
    node.stop()

    # The remedy that the warnings name.
    old.db.sql(join(1))
    for schema in source.sql("SELECT schemaname FROM pg_tables WHERE tablename = 'mains'").split():
        new.db.sql(dump(source.database(schema), "--schema-only"))
    copy.configure(wal_retrieve_retry_interval="10ms")
    copy.sql("ALTER SUBSCRIPTION s REFRESH PUBLICATION")
    copied = "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel"
    wait_for(lambda: copy.sql(copied) == "t", "the subscriber to copy the tables")
    copy.sql("DROP SUBSCRIPTION s")

    assert ask(new.db, join(2, "h", path="other"))["quiet_ms"] == 2000
    assert new.db.sql("SELECT count(DISTINCT path_id), count(DISTINCT id) FROM mains") == "2|2"


def test_the_next_journal_gets_a_free_id_after_a_cut_over_has_left_the_sequence_behind(cluster, db):
    a = writer(cluster)
    db.sql("ALTER SEQUENCE journals_id_seq RESTART; UPDATE server SET id = id")
    a.wait_log("database restarted or failed over")
    assert db.sql("SELECT nextval('journals_id_seq') > max(id) FROM journals") == "t"
