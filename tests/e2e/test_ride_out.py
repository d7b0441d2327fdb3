"""`ride-out`: leaders work through an outage of the database, and are still replaced when lost."""

import json
import select
import socket
import time

import pytest
from harness import Proxy, holds_for, wait_for
from harness.pooler import Pooler
from harness.process import is_alive
from riders import LEASE_SECONDS, RIDING, ride_status, wait_witnesses


def work_goes_on(log, entry, leases):
    """The same process works in the same epoch throughout, and has not been told to stop."""
    holds_for(lambda: is_alive(entry.pid), leases * LEASE_SECONDS, "the worker's life")
    since = time.monotonic()
    wait_for(lambda: log.entries()[-1].time > since, "more work")
    later = [each for each in log.entries() if each.time > entry.time]
    assert {(each.epoch, each.event) for each in later} == {(entry.epoch, "work")}


def pair(cluster, first_db=None, second_db=None, **options):
    """Two nodes that witness each other, of which the first leads."""
    log, options = cluster.epoch_log(), RIDING | options
    a = cluster.run("a", "jobs", log.command(), db=first_db, **options)
    entry = log.wait_epoch(node="a")
    b = cluster.run("b", "jobs", log.command(), db=second_db, **options)
    wait_witnesses(cluster, a=["b"], b=["a"])
    return log, entry, a, b


@pytest.mark.unsanitized
@pytest.mark.parametrize("block, promote", [(Proxy.cut, False), (Proxy.refuse, True)])
def test_an_outage_of_twelve_leases_ends_no_leadership(new_postgres, new_cluster, block, promote):
    primary = new_postgres()
    cluster = new_cluster(primary.database())
    log, link = cluster.epoch_log(), cluster.proxy()
    a = cluster.run("a", "jobs", log.command(), db=link, **RIDING)
    b = cluster.switch("b", "s", db=link, key="n", **RIDING)
    c = cluster.serve("c", db=link, **RIDING)
    wait_witnesses(cluster, a=["b", "c"], b=["a", "c"], c=["a", "b"])
    entry, epoch = log.wait_epoch(), b.wait_leading("s")
    early = c.stream("/groups/s/stream?from=oldest")
    replica = new_postgres(primary) if promote else None
    if replica:
        replica.wait_replayed(primary)

    block(link)
    if replica:
        primary.crash()
        replica.promote()
        link.retarget(replica.port)
    for number in range(1, 5):
        work_goes_on(log, entry, leases=3)
        b.write(f'{{"n": {number}}}\n')
        b.wait_lines(number)
        wait_for(lambda: len(early.json) == number, "the tuple to come through /stream")
    late = c.stream("/groups/s/stream?after=2")
    wait_for(lambda: late.json == [{"n": 3}, {"n": 4}], "/stream to open in the outage")
    assert a.status("jobs")["in_jeopardy"]
    assert {node.status("jobs")["leader_id"] for node in (a, b, c)} == {"a"}
    assert 0 < ride_status(a)["left_ms"] < 3_600_000 - 10 * LEASE_SECONDS * 1000
    shown = cluster.cli("status", "jobs", url=c.url).stdout
    assert f"a leads with epoch {entry.epoch}\nthe node is riding out the outage with" in shown

    link.heal()
    for node in (a, b, c):
        node.wait_log("rode out the database outage")
    work_goes_on(log, entry, leases=2)
    assert (b.status("s")["epoch"], a.status("jobs")["in_jeopardy"]) == (epoch, False)
    assert cluster.cli("handover", "jobs", db=link).returncode == 1  # nobody else stands for it
    cluster.run("d", "new", cluster.epoch_log("new").command(), db=link)
    cluster.epoch_log("new").wait_epoch()


def test_a_server_that_answers_but_takes_no_beat_is_an_outage_too(new_postgres, new_cluster):
    server = new_postgres()
    cluster = new_cluster(server.database())
    log, entry, a, _ = pair(cluster)
    role = cluster.db.sql("SELECT current_user")
    sessions = f"{cluster.db.schema}.sessions"
    end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '%s'" % role
    server.sql(
        "CREATE FUNCTION public.full() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE disk_full; END $$"
    )
    for fault, remedy in [
        (
            f"CREATE TRIGGER no_room BEFORE UPDATE ON {sessions} EXECUTE FUNCTION public.full()",
            f"DROP TRIGGER no_room ON {sessions}",
        ),
        (
            f"ALTER ROLE {role} SET default_transaction_read_only = on",
            f"ALTER ROLE {role} RESET default_transaction_read_only",
        ),
        (f"ALTER ROLE {role} CONNECTION LIMIT 0", f"ALTER ROLE {role} CONNECTION LIMIT -1"),
    ]:
        server.sql(fault)
        server.sql(end)
        wait_for(lambda: ride_status(a)["riding"], fault)
        work_goes_on(log, entry, leases=0.75)
        server.sql(remedy)
        wait_for(lambda: not ride_status(a)["riding"], remedy)
    work_goes_on(log, entry, leases=0)


@pytest.mark.unsanitized
def test_riding_nodes_spare_a_new_server_and_wait_for_its_slow_first_call(
    new_postgres, new_cluster
):
    server = new_postgres()
    cluster = new_cluster(server.database())
    log, entry, a, b = pair(cluster)
    server.sql(
        "CREATE FUNCTION public.slow() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN PERFORM pg_sleep({0.35 * LEASE_SECONDS}); RETURN NULL; END $$;"
        f"CREATE TRIGGER slow AFTER INSERT ON {cluster.db.schema}.server "
        "EXECUTE FUNCTION public.slow()"
    )
    server.crash()
    work_goes_on(log, entry, leases=1)
    with socket.create_server(("127.0.0.1", server.port)) as listener:
        logins, until = 0, time.monotonic() + LEASE_SECONDS
        while (left := until - time.monotonic()) > 0 and select.select([listener], [], [], left)[0]:
            listener.accept()[0].close()
            logins += 1
    assert 0 < logins < 25  # in a hurry, each node makes that many
    server.start()
    for node in (a, b):
        node.wait_log("rode out the database outage")
    work_goes_on(log, entry, leases=1)


@pytest.mark.parametrize("fault", ["freeze", "cut", "kill"])
def test_a_leader_that_is_lost_alone_is_replaced_without_the_long_lease(cluster, fault):
    link = cluster.proxy()
    log, entry, a, _ = pair(cluster, link)
    {"freeze": a.freeze, "cut": link.cut, "kill": a.kill}[fault]()
    log.wait_epoch(after=entry.epoch, node="b")
    log.check()
    reason = cluster.db.sql("SELECT reason FROM history")
    assert (reason == "lease_expired") == (fault != "kill")


@pytest.mark.unsanitized
def test_many_nodes_behind_a_pooler_ride_out_a_restart_and_replace_a_frozen_one(
    new_postgres, new_cluster
):
    """Most nodes are not witnesses of the leader, which the simulator's four cannot show."""
    server = new_postgres()
    cluster = new_cluster(server.database())
    pooler = cluster.own(Pooler(server, cluster.port(), server_login_retry=1))
    log, options = cluster.epoch_log(), RIDING | {"db": cluster.db.via(pooler.port)}
    nodes = [cluster.run("a", "jobs", log.command(), **options)]
    entry = log.wait_epoch(node="a")
    nodes.append(cluster.run("b", "jobs", log.command(), **options))
    nodes += [cluster.serve(name, ready=False, **options) for name in "cdefgh"]
    wait_for(lambda: all(len(ride_status(node)["witnesses"]) == 3 for node in nodes), "witnesses")
    wait_for(lambda: all(ride_status(node)["left_ms"] for node in nodes), "all to be able to ride")
    server.crash()
    work_goes_on(log, entry, leases=2)
    server.start()
    for node in nodes:
        node.wait_log("rode out the database outage")
    work_goes_on(log, entry, leases=1)

    nodes[0].freeze()
    log.wait_epoch(after=entry.epoch, node="b")
    log.check()


def test_a_new_server_waits_for_a_riding_leader_whose_grant_it_lost(new_postgres, new_cluster):
    primary = new_postgres()
    cluster = new_cluster(primary.database())
    log, hidden, link = cluster.epoch_log(), cluster.proxy(), cluster.proxy()
    replica = new_postgres(primary)
    plain = cluster.run("plain", "jobs", log.command(), db=link)
    log.wait_epoch(node="plain")
    cluster.run("a", "jobs", log.command(), db=hidden, **RIDING)
    cluster.serve("b", db=hidden, **RIDING)
    wait_witnesses(cluster, a=["b"], b=["a"])
    replica.wait_replayed(primary)
    primary.end_replication()
    assert cluster.cli("handover", "jobs", to="a").returncode == 0
    entry = log.wait_epoch(node="a")
    hidden.cut()
    primary.crash()
    replica.promote()
    for each in (hidden, link):
        each.retarget(replica.port)
    plain.wait_log("database restarted or failed over")
    work_goes_on(log, entry, leases=2.5)
    hidden.heal()
    log.wait_epoch(after=entry.epoch)
    log.check()


def test_a_released_node_waits_until_the_leader_has_ridden_its_time(cluster, release):
    link = cluster.proxy()
    log, entry, a, _ = pair(cluster, link, link, ride_out=3 * LEASE_SECONDS)
    cluster.run("old", "jobs", log.command(), released=True).wait_log("ready")
    link.cut()
    work_goes_on(log, entry, leases=2)
    log.wait_epoch(after=entry.epoch, node="old")
    log.check()
    assert "no longer riding out" in a.log


def test_a_released_node_ends_the_quiet_period_that_riding_nodes_cause(
    new_postgres, new_cluster, release
):
    server = new_postgres()
    cluster = new_cluster(server.database())
    a = cluster.serve("a", "g", **RIDING)
    epoch = a.wait_leading("g")
    old = cluster.serve("old", "g", released=True)
    a.kill(tree=True)
    server.restart()
    wait_for(lambda: cluster.db.sql("SELECT quiet_ms FROM paths"), "the path to be quiet")
    assert old.wait_leading("g") > epoch


def test_late_confirmations_count_and_the_warden_keeps_their_deadline(cluster):
    log, links, port = cluster.epoch_log(), [cluster.proxy(), cluster.proxy()], cluster.port()
    slow = cluster.proxy(port)
    slow.delay(0.15 * LEASE_SECONDS, "down")
    a = cluster.run("a", "jobs", log.command(), db=links[0], **RIDING)
    address = {"listen": f"127.0.0.1:{port}", "advertise": f"http://127.0.0.1:{slow.port}"}
    b = cluster.serve("b", db=links[1], **RIDING | address)
    wait_witnesses(cluster, a=["b"], b=["a"])
    entry = log.wait_epoch()
    # The simulator has the case in which the witness is the last to notice the outage.
    beats = "SELECT beat FROM sessions WHERE name = 'a'"
    before = cluster.db.sql(beats)
    wait_for(lambda: cluster.db.sql(beats) != before, "a beat of a", interval=0)
    for link in reversed(links):
        link.cut()
    work_goes_on(log, entry, leases=2)
    assert ride_status(b)["riding"]

    a.freeze()
    wait_for(lambda: not is_alive(entry.pid), "the warden to kill the work")
    b.wait_log("no longer riding out")
    assert b.status("jobs")["state"] == "observer" and not ride_status(b)["left_ms"]


def test_the_history_of_a_ride_that_failed_ends_when_the_work_stopped(cluster):
    link = cluster.proxy()
    log, entry, _, b = pair(cluster, link, link)
    link.refuse()
    work_goes_on(log, entry, leases=1.5)
    still_working = cluster.db.sql("SELECT clock_timestamp()")
    b.kill(tree=True)
    wait_for(lambda: not is_alive(entry.pid), "the work to stop without its witness")
    link.heal()
    log.wait_epoch(after=entry.epoch, node="a")
    ended = cluster.db.rows(f"SELECT reason, ended_at > '{still_working}' AS late FROM history")
    assert ended == [{"reason": "lease_expired", "late": True}]
    wait_for(lambda: len(json.loads(cluster.cli("nodes", json=True).stdout)["nodes"]) == 1)
