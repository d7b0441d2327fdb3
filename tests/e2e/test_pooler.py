"""Behind PgBouncer, with no setting for it."""

import re

import pytest
from harness import holds_for, wait_for
from harness.pooler import Pooler

RESTARTS = 20
# transaction_isolation keeps its source, though every transaction resets its value.
SESSION_STATE = """
    SELECT (SELECT count(*) FROM pg_listening_channels()),
           (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
           (SELECT count(*) FROM pg_prepared_statements),
           (SELECT string_agg(name, ',') FROM pg_settings WHERE source = 'session'
            AND name NOT IN ('application_name', 'client_encoding', 'transaction_isolation'))
"""


def state_of_pooled_backend(cluster, pooler):
    command = [cluster.db.server.programs / "psql", "-XAtc", SESSION_STATE]
    psql = cluster.spawn("psql", [*command, cluster.db.via(pooler.port).url])
    assert psql.wait() == 0, psql.log
    return psql.stdout.strip()


@pytest.mark.parametrize("mode, size", [("transaction", 1), ("transaction", 5), ("session", 5)])
def test_restarts_behind_a_pooler_never_overlap_and_leave_nothing_behind(cluster, db, mode, size):
    pooler = cluster.own(Pooler(db.server, cluster.port(), pool_mode=mode, default_pool_size=size))
    proxy = cluster.proxy(pooler.port)
    log = cluster.epoch_log()
    nodes = {name: cluster.run(name, "g", log.command(), db=proxy) for name in "ab"}
    entry = log.wait_epoch()
    for turn in range(RESTARTS):
        if turn % 2:
            nodes[entry.node].kill()
        else:
            nodes[entry.node].stop()
        nodes[entry.node] = cluster.run(entry.node, "g", log.command(), db=proxy)
        entry = log.wait_epoch(after=entry.epoch)
    log.check()

    lasting = re.compile(rb"(^|; )(LISTEN|SET (?!LOCAL|TRANSACTION))")
    assert proxy.query_log and not list(filter(lasting.search, proxy.query_log))
    assert state_of_pooled_backend(cluster, pooler) == "0|0|0|"


def test_commands_work_through_a_pooler(cluster, db):
    pooler = cluster.own(Pooler(db.server, cluster.port(), default_pool_size=1))
    url = db.via(pooler.port).url + "?pgbouncer=true&connection_limit=1"
    assert cluster.cli("migrate", db=url).returncode == 0
    cluster.serve("a", "g", db=url).wait_leading("g")
    b = cluster.serve("b", "g", db=url)
    assert cluster.cli("handover", "g", to="b", db=url).returncode == 0
    b.wait_leading("g")
    assert "a pooler or proxy" in cluster.cli("doctor", db=db.via(pooler.port)).stdout
    assert state_of_pooled_backend(cluster, pooler) == "0|0|0|"


def test_a_pooler_that_refuses_the_login_is_exit_1(cluster, db):
    pooled = db.via(cluster.own(Pooler(db.server, cluster.port())).port)
    for url in (pooled.url_for("baton", "wrong"), pooled.url + "_missing"):
        assert cluster.serve("a", "g", db=url, ready=False).wait() == 1


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "pooled"])
def test_low_timeouts_on_the_role_end_no_leadership(new_postgres, new_cluster, pooled):
    server = new_postgres()
    cluster = new_cluster(server.database())
    assert cluster.cli("migrate").returncode == 0
    names = server.sql(
        "SELECT name FROM pg_settings WHERE name IN "
        "('statement_timeout', 'idle_session_timeout', 'idle_in_transaction_session_timeout')"
    ).split()
    server.sql(";".join(f"ALTER ROLE baton SET {name} = 250" for name in names))
    proxy = cluster.proxy(cluster.own(Pooler(server, cluster.port())).port if pooled else None)
    a = cluster.serve("a", "g", db=proxy, lease="3s")
    epoch = a.wait_leading("g")
    holds_for(lambda: a.status("g")["epoch"] == epoch, 3.5, "the epoch")
    assert pooled or proxy.connections == 1
    report = wait_for(lambda: cluster.cli("doctor", db=proxy).stdout)
    for name in names:
        assert re.search(rf"warning +timeouts +{name} is only 250ms", report)
