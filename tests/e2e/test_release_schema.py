"""The release's schema at awkward moments: in mid-call, damaged, or dumped without its rows."""

import json

import pytest
from harness import wait_for
from sql_calls import ask, call, dump, join


@pytest.fixture(autouse=True)
def released_schema(release, cluster):
    assert cluster.cli("migrate", released=True).returncode == 0


def test_calls_that_an_upgrade_holds_up_go_on_with_their_old_bodies(cluster, db):
    patient = {"lease_ms": 600000}
    server = ask(db, "; ".join(join(n, **patient) for n in (1, 2, 3)))["server"]
    epoch = int(db.sql("SELECT epoch FROM guards"))
    claims = [{"name": "g", "standing": "ready", "free": epoch}, {"name": "h", "standing": "ready"}]
    calls = [
        call("open_session", 4, id="n4", host="", version="", **patient),
        call("beat", 2, **patient),
        call("report", 1, claims=claims, **patient),
        call("settle", 2, **patient),
        call("expire_session", 2, target=1, beat=9, **patient),
        call("close_session", 3, target=3, reason="resigned", **patient),
        call("handover", group="g", to="nobody", **patient),
        call("drain", id="n4", drained=True, **patient),
    ]
    nodes = [cluster.own(db.session()) for _ in calls]
    for node, statement in zip(nodes, calls):
        node.sql(f"BEGIN; {statement}; ROLLBACK")  # so that it has compiled the old functions
    upgrade = cluster.own(db.session())
    upgrade.sql(cluster.cli("migrate", print=True).stdout.removesuffix("COMMIT;\n"))
    for node, statement in zip(nodes, calls):
        node.send(statement)
    waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'server'::regclass AND NOT granted"
    wait_for(lambda: upgrade.sql(waiting) == str(len(calls)), "the calls to wait")
    upgrade.sql("COMMIT")
    replies = [json.loads(node.result()) for node in nodes]
    assert {(reply["server"], reply["quiet_ms"]) for reply in replies[:6]} == {(server, 0)}
    assert ask(db, call("poll"))["server"] == server
    assert db.sql("SELECT group_name FROM leaders ORDER BY 1").split() == ["g", "h"]


def test_an_upgrade_mends_lost_guards_and_paths_that_share_an_id(cluster, db):
    db.sql(f"{join(1)}; ALTER TABLE paths ALTER id RESTART; {join(2, path='p')}; TRUNCATE guards")
    ids = "SELECT count(DISTINCT path_id), (SELECT count(*) FROM guards) FROM mains"
    assert db.sql(ids) == "1|0"
    assert cluster.cli("migrate").returncode == 0
    assert db.sql(ids) == "2|2"


def test_nodes_start_on_a_dump_of_the_released_schema_alone(cluster, db):
    db.sql(f"DROP SCHEMA {db.schema} CASCADE;\n{dump(db, '--schema-only')}")
    cluster.serve("a", "g", lease="2s").wait_leading("g")
