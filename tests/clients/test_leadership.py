"""Work under each client library: when it starts, when it stops, and who waits for whom."""

import os
import signal

from apps import App
from harness import holds_for, wait_for
from singletons import last_end, wait_candidates

# No renewal and no expiry falls within a test, so whatever happens is caused by what the test does.
LONG_LEASE = "10m"


def lead_with_standby(cluster, a):
    """Returns a's epoch. The standby writes to the same log."""
    assert a.ask("lead", "g") is None
    epoch = a.log.wait_epoch().epoch
    cluster.run("b", "g", a.log.command())
    wait_candidates(cluster, 2)
    return epoch


def assert_successor_waits(a, epoch, seconds):
    a.wait_event("closing")
    holds_for(lambda: a.log.epochs() == [epoch], seconds, "the successor's wait")
    a.hold.unlink()
    a.log.wait_epoch(epoch, "b")
    a.wait_event("closed")
    a.log.check()


def test_work_is_told_to_stop_and_the_successor_waits_for_it(cluster, app):
    a, b = app("a"), app("b")
    a.ask("lead", "g")
    epoch = a.log.wait_epoch().epoch
    b.ask("lead", "g")
    wait_candidates(cluster, 2)
    assert (a.ask("is_leader", "g"), b.ask("is_leader", "g")) == (True, False)
    assert "logger INFO state changed group=g from=acquiring to=leading" in a.process.log

    a.hold.touch()
    cluster.start("handover", "g")
    assert_successor_waits(a, epoch, seconds=2.5)
    assert last_end(cluster)["reason"] == "handover"
    assert (a.ask("is_leader", "g"), b.ask("is_leader", "g")) == (False, True)

    assert b.ask("close") is None
    a.log.wait_epoch(epoch, "a")
    assert last_end(cluster)["reason"] == "resigned"
    assert "closed" in b.ask("is_leader", "g")["message"]
    assert b.process.tree() == [b.process.pid]


def test_work_that_raises_is_logged_and_yields(cluster, app):
    a = app("a", lease=LONG_LEASE)
    epoch = lead_with_standby(cluster, a)
    a.fail.touch()
    a.log.wait_epoch(epoch, "b")
    assert last_end(cluster)["reason"] == "service_failed"
    assert "logger ERRO the work of g failed" in a.process.log and "out of paper" in a.process.log


def test_work_that_returns_early_is_logged_and_yields(cluster, app):
    a = app("a", lease=LONG_LEASE)
    epoch = lead_with_standby(cluster, a)
    a.done.touch()
    a.log.wait_epoch(epoch, "b")
    assert "logger WARN the work of g returned early" in a.process.log


def test_ctrl_c_holds_the_lease_until_the_work_has_returned(cluster, app):
    a = app("a", stop_timeout="100ms")
    epoch = lead_with_standby(cluster, a)
    a.hold.touch()
    os.killpg(a.process.pid, signal.SIGINT)
    assert_successor_waits(a, epoch, seconds=2.5)
    assert a.process.wait() == 0
    wait_for(lambda: not a.process.tree(), "its node to exit")


def test_a_killed_application_is_succeeded_without_waiting_for_its_time(cluster, app):
    a = app("a", lease=LONG_LEASE)
    epoch = lead_with_standby(cluster, a)
    a.process.kill()
    a.log.wait_epoch(epoch, "b")
    a.log.check()
    wait_for(lambda: not a.process.tree(), "its node to exit")


def test_every_term_ends_when_the_node_dies(app):
    a = app("a", lease=LONG_LEASE)
    for group in "gh":
        a.ask("lead", group)
        wait_for(lambda: len(a.log.epochs()) > "gh".index(group), f"work in {group}")
    os.kill(*a.process.children(), signal.SIGKILL)
    wait_for(lambda: [e.event for e in a.log.entries()].count("closed") == 2, "both terms to end")
    wait_for(lambda: len(a.sockets()) == 2, "a new node")


def test_a_node_that_dies_is_replaced_and_none_outlives_the_application(app):
    a = app("a")
    a.ask("lead", "g")
    epoch = a.log.wait_epoch().epoch
    os.kill(*a.process.children(), signal.SIGKILL)
    a.log.wait_epoch(epoch)
    a.log.check()
    assert "logger ERRO the node ended" in a.process.log and len(a.sockets()) == 2

    a.process.close_stdin()
    assert a.process.wait() == 0
    wait_for(lambda: not a.process.tree(), "its node to exit")
    assert not any(socket.parent.exists() for socket in a.sockets())


def test_a_term_ends_by_the_clock_when_the_node_is_silent(cluster, app):
    a = app("a")
    epoch = lead_with_standby(cluster, a)
    (node,) = a.process.children()
    os.kill(node, signal.SIGSTOP)
    a.log.wait_epoch(epoch, "b")
    a.wait_event("closed")
    a.log.check()


def test_url_uses_a_running_node_and_leaves_it_running(cluster, app):
    node = cluster.serve("n", token="s3cret", lease=LONG_LEASE)
    refused = app("x", url=node.url).started
    assert refused["error"] == "StartError" and "a token is needed" in refused["message"]

    (cluster.folder / "token").write_bytes(b"\xef\xbb\xbf\r\n s3cret \r\nnext\r\n")
    a = app("a", url=node.url, token_file="token")
    assert a.ask("lead", "a/b")["error"] == "RequestError"
    epoch = lead_with_standby(cluster, a)
    assert "already has work" in a.ask("lead", "g")["message"]
    assert not a.process.children()
    a.ask("close")
    a.log.wait_epoch(epoch, "b")
    assert node.get("/healthz").status == 200


def test_a_forked_worker_has_no_term_and_takes_none_away(cluster):
    a = App(cluster, "threads", "a")
    epoch = lead_with_standby(cluster, a)
    a.ask("fork")
    (worker,) = a.said("worker")
    assert "forked" in worker["message"] and not worker["active"] and not worker["slept"]
    count = len(a.log.entries())
    wait_for(lambda: len(a.log.entries()) > count + 10, "more work")
    assert {(e.epoch, e.event) for e in a.log.entries()} == {(epoch, "work")}
    assert a.ask("is_leader", "g") and len(a.sockets()) == 1
    a.ask("close")
