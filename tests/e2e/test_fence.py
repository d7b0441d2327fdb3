"""pgbaton.fence(), called by an application's own role."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import SqlError, holds_for, quote_identifier, wait_for
from singletons import leading_epoch

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]


@pytest.fixture
def app(cluster, postgres):
    """Opens connections of a role that has only the grant which the docs name."""
    role = f"app_{secrets.token_hex(4)}"
    schema = quote_identifier(cluster.db.schema)
    assert cluster.cli("migrate").returncode == 0
    postgres.sql(f"CREATE ROLE {role} LOGIN PASSWORD '{postgres.password}'")
    cluster.db.sql(f"GRANT USAGE ON SCHEMA {schema} TO {role}")

    def connect():
        return cluster.own(cluster.db.session(role))

    connect.role = role
    return connect


def assert_refused(session, call):
    with pytest.raises(SqlError) as refusal:
        session.sql(f"SELECT {call}")
    assert refusal.value.sqlstate == "PB001"


def two_nodes(cluster, **options):
    a = cluster.serve("a", "g", **options)
    return a, a.wait_leading("g"), cluster.serve("b", "g", **options)


def test_only_the_leading_epoch_of_that_group_and_path_passes(cluster, app):
    a = cluster.serve("a", "g", path="p")
    epoch, session = a.wait_leading("g"), app()
    assert session.sql(f"SELECT fence('g', {epoch}, 'p')") == "t"
    assert session.sql(f"SELECT fence(group_name => 'g', epoch => {epoch}, path => 'p')") == "t"
    for arguments in (
        f"'g', {epoch}",
        f"'h', {epoch}, 'p'",
        f"'g', {epoch - 1}, 'p'",
        f"'g', {epoch + 1}, 'p'",
        "'g', NULL, 'p'",
        f"NULL, {epoch}, 'p'",
        f"'g', {epoch}, NULL",
    ):
        assert_refused(session, f"fence({arguments})")
    a.stop()
    assert_refused(session, f"fence('g', {epoch}, 'p')")


def test_a_write_can_carry_the_fence_in_its_where_clause(cluster, app):
    a = cluster.serve("a", "g")
    epoch, session = a.wait_leading("g"), app()
    session.sql("CREATE TEMP TABLE counter AS SELECT 0 AS n")
    write = f"UPDATE counter SET n = n + 1 WHERE (SELECT fence('g', {epoch}))"
    session.sql(write)
    a.stop()
    with pytest.raises(SqlError) as refusal:
        session.sql(write)
    assert (refusal.value.sqlstate, session.sql("TABLE counter")) == ("PB001", "1")


def test_the_grant_for_fencing_gives_no_say_in_the_election(cluster, app):
    two_nodes(cluster)
    for statement in ("DELETE FROM guards", """SELECT handover('{"path": "", "group": "g"}')"""):
        with pytest.raises(SqlError) as refusal:
            app().sql(statement)
        assert refusal.value.sqlstate == "42501"


def test_the_callers_own_tables_do_not_confuse_the_fence(cluster, app):
    epoch, session = cluster.serve("a", "g").wait_leading("g"), app()
    session.sql("CREATE TEMP TABLE sessions (); CREATE TEMP TABLE guards (); SET search_path = ''")
    schema = quote_identifier(cluster.db.schema)
    assert session.sql(f"SELECT {schema}.fence('g', {epoch})") == "t"


@pytest.mark.parametrize("level", LEVELS)
def test_the_next_epoch_waits_for_a_fenced_transaction(cluster, app, level):
    a, epoch, b = two_nodes(cluster, lease="30s")
    inside, late, stale = app(), app(), app()
    stale.sql(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    inside.sql(f"BEGIN ISOLATION LEVEL {level}; SELECT fence('g', {epoch})")
    a.kill()
    wait_for(lambda: b.status("g")["state"] == "acquiring")
    assert_refused(late, f"fence('g', {epoch})")
    holds_for(lambda: not b.leads("g"), 0.5, "b waiting")
    inside.sql("COMMIT")
    b.wait_leading("g")
    # Its snapshot still shows the old epoch as leading.
    assert_refused(stale, f"fence('g', {epoch})")


def test_renewals_neither_wait_for_a_fence_nor_break_it(cluster, app):
    a = cluster.serve("a", "g")
    epoch = a.wait_leading("g")
    sessions = [app() for _ in LEVELS]
    for session, level in zip(sessions, LEVELS):
        fence = f"SELECT fence('g', {epoch})"
        session.send(f"BEGIN ISOLATION LEVEL {level}; {fence}; SELECT pg_sleep(2.5); {fence}; END")
    assert [session.result().split() for session in sessions] == [["t", "t"]] * 3
    assert a.status("g")["epoch"] == epoch


def test_a_fenced_transaction_may_idle_for_one_lease_only(cluster, app):
    a, epoch, b = two_nodes(cluster)
    session = app()
    session.sql(f"SELECT fence('g', {epoch})")
    assert session.sql("SHOW idle_in_transaction_session_timeout") == "0"
    session.sql(f"BEGIN; SELECT fence('g', {epoch})")
    a.kill()
    b.wait_leading("g")
    with pytest.raises(SqlError):
        session.sql("COMMIT")


def test_a_blocker_of_another_role_is_named_in_the_log_and_the_status(cluster, app):
    a, epoch, b = two_nodes(cluster)
    session = app()
    pid = session.sql("SELECT pg_backend_pid()")
    session.send(f"BEGIN; SELECT fence('g', {epoch}); SELECT pg_sleep(100)")
    wait_for(lambda: is_sleeping(cluster, pid))
    a.stop()
    wait_for(lambda: pid in b.log and app.role in b.log, "the blocker in the log")
    assert pid in cluster.cli("status", "g").stdout
    assert not b.leads("g")
    cluster.db.server.sql(f"SELECT pg_terminate_backend({pid})")
    b.wait_leading("g")


def test_a_blocker_is_terminated_where_rights_allow(cluster):
    a, epoch, b = two_nodes(cluster)
    session = cluster.own(cluster.db.session())
    pid = session.sql("SELECT pg_backend_pid()")
    session.send(f"BEGIN; SELECT fence('g', {epoch}); SELECT pg_sleep(100)")
    wait_for(lambda: is_sleeping(cluster, pid))
    a.stop()
    b.wait_leading("g")
    with pytest.raises(SqlError) as ending:
        session.result()
    assert ending.value.sqlstate == "57P01"


def is_sleeping(cluster, pid):
    query = f"SELECT wait_event FROM pg_stat_activity WHERE pid = {pid}"
    return cluster.db.server.sql(query) == "PgSleep"


def test_no_write_of_an_old_epoch_commits_after_a_newer_one_began(cluster, app):
    """Writers run outside the nodes' trees and never stop, so only the fence holds them back."""
    db = cluster.db
    db.sql(
        f"""CREATE TABLE counter AS SELECT 0 AS n;
            CREATE TABLE writes (n integer, epoch bigint, ended timestamptz);
            GRANT ALL ON counter, writes TO {app.role}"""
    )
    nodes = [cluster.serve(name, "g") for name in "abcd"]
    stop, pool, outcomes = threading.Event(), ThreadPoolExecutor(8), {}

    def write(session, epoch, level):
        # Reads, pauses and writes back: two writers at once would lose an increment.
        transaction = f"""
            BEGIN ISOLATION LEVEL {level};
            SELECT fence('g', {epoch});
            DO $$ DECLARE seen integer := (SELECT n FROM counter); BEGIN
                PERFORM pg_sleep(0.1);
                UPDATE counter SET n = seen + 1;
                INSERT INTO writes VALUES (seen + 1, {epoch}, clock_timestamp());
            END $$;
            COMMIT"""
        while not stop.is_set():
            try:
                session.sql(transaction)
            except SqlError as error:
                outcomes.setdefault(epoch, set()).add(error.sqlstate)
                stop.wait(0.05)

    def lead(after, level):
        epoch = wait_for(lambda: (now := leading_epoch(cluster)) > after and now, "a new epoch")
        writers.append(pool.submit(write, app(), epoch, level))
        wait_for(lambda: db.sql(f"SELECT 1 FROM writes WHERE epoch = {epoch}"), "a write")
        return epoch, cluster.wait_leader("g", [node for node in nodes if node is not frozen])

    writers, frozen, epoch = [], None, 0
    try:
        for fault, level in zip(["freeze", "kill", "freeze", "stop", "kill", None], LEVELS * 2):
            epoch, leader = lead(epoch, level)
            if frozen:
                frozen.thaw()
            frozen = leader if fault == "freeze" else None
            if frozen:
                frozen.freeze(tree=True)
            elif fault:
                getattr(leader, fault)()
    finally:
        stop.set()
        pool.shutdown()
    for writer in writers:
        writer.result()

    writes = db.rows("SELECT n, epoch FROM writes ORDER BY ended")
    assert [row["n"] for row in writes] == list(range(1, int(db.sql("TABLE counter")) + 1))
    epochs = [row["epoch"] for row in writes]
    assert epochs == sorted(epochs) and len(set(epochs)) == 6
    assert outcomes == {old: {"PB001"} for old in sorted(set(epochs))[:-1]}
    late = db.sql(
        """SELECT count(*) FROM writes w,
               json_array_elements(list_history('{"path": "", "group": "g"}')->'history') h
           WHERE (h->>'epoch')::bigint > w.epoch
             AND (h->>'started_at')::timestamptz + '1 ms' < w.ended"""
    )
    assert late == "0"
