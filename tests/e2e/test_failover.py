"""Whatever happens to the database: no overlap, no repeated epoch, no lost tuple, no restart."""

import pytest
from harness import holds_for, wait_for
from harness.workload import GROUP, Workload, url_with_hosts


def wait_without_leader(work):
    wait_for(lambda: not any(node.leads(GROUP) for node in work.nodes.values()), "no leader")


def test_a_quick_restart_keeps_the_leader_and_a_long_crash_loses_nothing(new_postgres, new_cluster):
    server = new_postgres()
    cluster = new_cluster(server.database())
    work = Workload(cluster, {"a": None, "b": None}, lease="5s")
    known = cluster.db.sql("SELECT id FROM server")
    server.restart()
    wait_for(lambda: cluster.db.sql("SELECT id, quiet_ms FROM server") != f"{known}|0")
    wait_for(lambda: cluster.db.sql("SELECT quiet_ms FROM server") == "0", "the quiet to end")
    assert work.nodes["a"].status(GROUP)["epoch"] == work.first.epoch

    server.crash()
    wait_without_leader(work)
    server.start()
    work.log.wait_epoch(after=work.first.epoch)
    work.check()


def test_nodes_leave_a_primary_that_turned_read_only(new_postgres, new_cluster):
    primary = new_postgres()
    replica = new_postgres(primary)
    cluster = new_cluster(primary.database())
    url = url_with_hosts(cluster, replica.port, primary.port)
    work = Workload(cluster, {"a": url, "b": url}, url)
    primary.configure(default_transaction_read_only="on")
    work.nodes["a"].wait_log("read-only")
    replica.wait_replayed(primary)
    replica.promote()
    leaders = f"SELECT count(*) FROM {cluster.db.schema}.server WHERE quiet_ms = 0"
    wait_for(lambda: replica.sql(leaders) == "1", "nodes on the new primary")

    # The old primary still answers, and its rows name the node that now dies.
    leader = cluster.wait_leader(GROUP, list(work.nodes.values()))
    epoch = leader.wait_leading(GROUP)
    leader.kill()
    work.log.wait_epoch(after=epoch)
    work.check()


def test_nodes_leave_an_old_address_that_went_silent(new_postgres, new_cluster):
    primary = new_postgres()
    replica = new_postgres(primary)
    cluster = new_cluster(primary.database())
    old = cluster.proxy()
    url = url_with_hosts(cluster, old.port, replica.port)
    work = Workload(cluster, {"a": url, "b": url}, url)
    old.hold("down", b'"beat"').wait()
    old.cut()
    wait_without_leader(work)
    replica.promote()
    work.log.wait_epoch(after=work.first.epoch)
    work.check()


def test_a_primary_without_its_synchronous_standby_renews_no_lease(new_postgres, new_cluster):
    primary = new_postgres()
    standby = new_postgres(primary)
    primary.configure(synchronous_standby_names="*")
    cluster = new_cluster(primary.database())
    work = Workload(cluster, {"a": None, "b": None})
    standby.stop()
    wait_without_leader(work)

    def nobody_leads():
        # A commit whose wait is cancelled reports success, though the standby never saw it.
        primary.sql(
            "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        )
        return not any(node.leads(GROUP) for node in work.nodes.values())

    holds_for(nobody_leads, 4, "no leader")
    doctor = cluster.cli("doctor")
    assert doctor.returncode == 1 and "synchronous standby" in doctor.stdout
    standby.start()
    work.log.wait_epoch(after=work.first.epoch)
    work.check()


def test_commits_that_hang_do_not_use_up_the_servers_connections(new_postgres, new_cluster):
    server = new_postgres()
    cluster = new_cluster(server.database())
    proxy = cluster.proxy()
    a = cluster.serve("a", "g", db=proxy)
    epoch = a.wait_leading("g")
    server.configure(synchronous_standby_names="absent")

    def attempts():
        return sum(b'"open_session"' in query for query in proxy.query_log)

    before = attempts()
    wait_for(lambda: attempts() >= before + 6, "attempts to begin a new session")
    # One each to beat, to begin a session and to end the old one.
    waiting = server.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
    assert int(waiting) <= 3
    server.configure(synchronous_standby_names="")
    assert a.wait_leading("g") > epoch


@pytest.mark.parametrize("missed", ["the takeover", "all sessions", "the schema"])
def test_promoting_a_replica_that_missed_commits(new_postgres, new_cluster, missed):
    primary = new_postgres()
    cluster = new_cluster(primary.database())
    if missed != "the schema":
        assert cluster.cli("migrate").returncode == 0
    replica = new_postgres(primary)
    if missed != "the takeover":
        primary.end_replication()
    url = url_with_hosts(cluster, primary.port, replica.port)
    hidden = cluster.proxy()
    work = Workload(cluster, {"a": url, "b": hidden, "c": url}, url, lease="3s")
    if missed == "the takeover":
        replica.wait_replayed(primary)
        primary.end_replication()
    assert cluster.cli("handover", GROUP, to="b").returncode == 0
    second = work.log.wait_epoch(node="b")

    # b goes on leading, and the new primary has never heard that it does.
    hidden.cut()
    primary.crash()
    replica.promote()
    third = work.log.wait_epoch(after=second.epoch)
    assert third.node != "b"
    hidden.retarget(replica.port)
    hidden.reset()
    hidden.heal()
    wait_for(lambda: work.nodes["b"].status(GROUP)["leader_epoch"] == third.epoch, "b to rejoin")
    work.check()


def test_epochs_rise_when_neither_the_database_nor_a_node_remembers_them(cluster, db):
    a = cluster.serve("a", "g")
    epoch = a.wait_leading("g")
    assert a.stop() == 0
    db.sql(f"DROP SCHEMA {db.schema} CASCADE")
    assert cluster.serve("b", "g").wait_leading("g") > epoch


@pytest.mark.parametrize("late", ["claim", "release"])
def test_a_call_that_outlives_its_caller_changes_nothing(cluster, db, late):
    proxy = cluster.proxy()
    a = cluster.serve("a", "g", db=proxy, lease="4s")
    a.wait_leading("g")
    b = cluster.serve("b", "g")
    if late == "claim":
        a.delete("/groups/g/candidate")
        b.wait_leading("g")
        wait_for(lambda: db.sql("SELECT count(*) FROM candidates") == "1", "a to leave")
    held = proxy.hold("up", b'"report"')
    a.request("PUT" if late == "claim" else "DELETE", "/groups/g/candidate")
    held.wait()
    proxy.reset()

    # The node repeats the call on a new connection, and then does the opposite.
    candidates = "SELECT count(*) FROM candidates"
    wait_for(lambda: db.sql(candidates) == ("2" if late == "claim" else "1"), "the repeated call")
    a.request("DELETE" if late == "claim" else "PUT", "/groups/g/candidate")
    b.stop()
    wait_for(lambda: db.sql(candidates) == ("0" if late == "claim" else "1"), "the opposite")
    if late == "release":
        a.wait_leading("g")

    rows = "SELECT owner FROM mains; SELECT owner, epoch FROM guards; SELECT * FROM candidates"
    before, connections = db.sql(rows), proxy.open_connections
    held.release()
    wait_for(lambda: proxy.open_connections < connections, "the late call to end")
    holds_for(lambda: db.sql(rows) == before, 0.5, "the rows")
