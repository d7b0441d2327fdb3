"""The election on a real server: who leads, and what moves it."""

import time
from pathlib import Path

import pytest
from harness import holds_for, wait_for

# Longer than any wait in these tests: what happens under it owes nothing to an expiry.
LONG = "120s"


def history(db):
    rows = db.rows("SELECT leader_id, reason FROM history ORDER BY epoch")
    return [(row["leader_id"], row["reason"]) for row in rows]


def pair(cluster, lease, **options_of_a):
    a = cluster.serve("a", "g", lease=lease, **options_of_a)
    epoch = a.wait_leading("g")
    return a, cluster.serve("b", "g", lease=lease), epoch


def test_nodes_that_start_together_install_the_schema_and_elect_one(cluster, db):
    nodes = [cluster.serve(f"n{i}", "g", lease=LONG, ready=False) for i in range(8)]
    for node in nodes:
        node.wait_ready()
    leader = cluster.wait_leader("g", nodes)
    status = leader.status("g")
    for node in nodes:
        wait_for(lambda: node.status("g")["leader_epoch"] == status["epoch"], "the news")
        assert node.leads("g") == (node is leader)
    assert db.rows("SELECT path, group_name, leader_id, leader_url, epoch FROM leaders") == [
        dict(path="", group_name="g", leader_id=leader.name, leader_url=leader.url)
        | dict(epoch=status["epoch"])
    ]


def test_a_vacancy_goes_to_the_highest_priority_and_a_newcomer_displaces_nobody(cluster, db):
    a, b, epoch = pair(cluster, LONG)
    c = cluster.serve("c", "g", lease=LONG, priority=5)
    assert a.status("g")["epoch"] == epoch
    assert a.stop() == 0
    assert c.wait_leading("g") > epoch
    assert c.stop() == 0
    b.wait_leading("g")
    assert history(db) == [("a", "resigned"), ("c", "resigned")]


def test_vacancies_go_to_the_node_that_leads_fewest(cluster, db):
    groups = [f"g{i}" for i in range(500)]
    a, b, c = [cluster.serve(name, *groups, lease=LONG) for name in "abc"]
    a.kill()
    query = "SELECT leader_id, count(*) FROM leaders GROUP BY 1 ORDER BY 1"
    wait_for(lambda: db.sql(query) == "b|250\nc|250", "an even split")
    wait_for(lambda: b.leads("g499") != c.leads("g499"), "the last group to be led")


def test_one_name_under_two_paths_is_two_elections(cluster, db):
    for name in ("east", "west"):
        cluster.serve(name, "g", lease=LONG, path=name).wait_leading("g")
    assert db.sql("SELECT path, leader_id FROM leaders ORDER BY 1") == "east|east\nwest|west"


def test_two_processes_with_one_name_never_both_lead(cluster):
    first = cluster.serve("twin", "g", lease=LONG)
    epoch = first.wait_leading("g")
    second = cluster.serve("twin", "g", lease=LONG)
    status = second.status("g")
    assert (status["state"], status["epoch"], status["leader_epoch"]) == ("standby", None, epoch)


def test_a_leader_that_is_cut_off_stops_first_and_returns_as_a_standby(cluster, db):
    link = cluster.proxy()
    link.drop_notifications()
    a, b, epoch = pair(cluster, "4s", db=link)
    link.cut()
    later = b.wait_leading("g")
    assert not a.leads("g")
    link.heal()
    wait_for(lambda: a.status("g")["leader_id"] == "b", "a to learn of b")
    a.wait_ready()
    assert a.status("g")["state"] == "standby"
    assert b.status("g")["epoch"] == later > epoch
    assert history(db) == [("a", "lease_expired")]


def test_a_leader_without_its_database_is_in_jeopardy_until_it_has_renewed(cluster):
    link = cluster.proxy()
    a = cluster.serve("a", "g", lease=LONG, db=link)
    epoch = a.wait_leading("g")

    def seen():
        status = a.status("g")
        return status["leader"], status["in_jeopardy"], status["epoch"]

    link.refuse()
    wait_for(lambda: seen() == (True, True, epoch), "jeopardy")
    link.heal()
    wait_for(lambda: seen() == (True, False, epoch), "a beat")


def test_a_leader_that_vanishes_in_mid_call_holds_no_lock(cluster):
    link = cluster.proxy()
    a, b, _ = pair(cluster, "2s", db=link)
    reply = link.hold("down", b'"report"')
    cluster.spawn("join", ["curl", "-sX", "PUT", a.url + "/groups/other/candidate"])
    reply.wait()
    link.cut()
    b.wait_leading("g")
    assert not a.leads("g")


def test_a_terminated_connection_costs_no_epoch(cluster, db):
    a, b, epoch = pair(cluster, "10s")
    beats = "SELECT beat FROM sessions WHERE name = 'a'"
    for _ in range(3):
        before = int(db.sql(beats))
        ended = db.sql(
            "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity"
            f" WHERE pid <> pg_backend_pid() AND query LIKE '%{db.schema}%'"
        )
        assert int(ended) >= 1
        wait_for(lambda: int(db.sql(beats)) > before, "a beat on a new connection")
    assert a.status("g")["epoch"] == epoch
    assert history(db) == []


def test_a_frozen_leader_is_replaced_and_thaws_as_no_leader(cluster):
    a, b, epoch = pair(cluster, "2s")
    a.freeze(tree=True)
    assert b.wait_leading("g") > epoch
    a.thaw()
    status = a.status("g")
    assert (status["leader"], status["epoch"]) == (False, None)


def test_a_grant_that_arrives_two_leases_late_is_never_used(cluster):
    link = cluster.proxy()
    grant = link.hold("down", b'"report"')
    a = cluster.serve("a", "g", db=link, ready=False)
    grant.wait()
    a.freeze(tree=True)
    b = cluster.serve("b", "g", lease=LONG)
    b.wait_leading("g")
    grant.release()
    a.thaw()
    a.wait_ready()
    assert "to=leading" in b.log and "to=leading" not in a.log


def test_a_lease_that_looks_expired_on_the_servers_clock_is_not_taken(cluster, db):
    a, b, epoch = pair(cluster, "5s")
    db.sql(
        """CREATE FUNCTION backdate() RETURNS trigger LANGUAGE plpgsql AS
           $$ BEGIN NEW.lease_expires_at := now() - interval '1 hour'; RETURN NEW; END $$;
           CREATE TRIGGER backdate BEFORE UPDATE ON sessions
           FOR EACH ROW WHEN (NEW.name = 'a') EXECUTE FUNCTION backdate()"""
    )
    holds_for(lambda: a.status("g")["epoch"] == epoch, 7, "a's leadership")


def test_a_wall_clock_that_is_off_and_steps_changes_nothing(cluster):
    offset = cluster.folder / "offset"
    offset.write_text("+1h")
    env = {
        "LD_PRELOAD": str(next(Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"))),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    a = cluster.serve("a", "g", lease="5s", env=env)
    epoch = a.wait_leading("g")
    b = cluster.serve("b", "g", lease="5s", env=env)
    assert a.status("g")["ts"] > time.strftime("%FT%T", time.gmtime(time.time() + 3000))
    for step in ("-1h", "+2h"):
        offset.with_suffix(".new").write_text(step)
        offset.with_suffix(".new").replace(offset)
        holds_for(lambda: a.status("g")["epoch"] == epoch, 2.5, "a's leadership")
    assert a.stop() == 0
    assert b.wait_leading("g") > epoch


def test_neither_beats_nor_tuples_notify(cluster, db):
    link = cluster.proxy()
    a = cluster.serve("a", "g", lease="5s", db=link)
    a.wait_leading("g")

    def wait_for_beats():
        before = int(db.sql("SELECT beat FROM sessions"))
        wait_for(lambda: int(db.sql("SELECT beat FROM sessions")) >= before + 2, "two beats")

    wait_for_beats()
    notifications, queries = link.notifications, link.queries
    assert notifications > 0
    for number in range(200):
        assert a.feed("g", [{"n": number}]).status == 200
    wait_for_beats()
    assert link.notifications == notifications
    assert link.queries - queries < 40


@pytest.mark.parametrize("end", ["term", "kill"])
def test_polling_alone_completes_a_takeover(cluster, end):
    link = cluster.proxy()
    link.drop_notifications()
    a = cluster.serve("a", "g", lease=LONG)
    a.wait_leading("g")
    b = cluster.serve("b", "g", lease="5s", db=link)
    getattr(a, end)()
    b.wait_leading("g")
    assert link.notifications > 0


def test_a_node_that_cannot_resign_still_exits(cluster):
    link = cluster.proxy()
    a = cluster.serve("a", "g", lease=LONG, db=link)
    a.wait_leading("g")
    link.cut()
    assert a.stop() == 0
