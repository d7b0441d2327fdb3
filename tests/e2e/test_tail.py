"""pgbaton tail."""

import itertools
import subprocess

import pytest
from harness import holds_for, wait_for
from tuples import keys, leader, leader_and_standby, metric, numbered, wait_key


def leader_behind_link(cluster, **options):
    port = cluster.port()
    link = cluster.proxy(port)
    addresses = {"listen": f"127.0.0.1:{port}", "advertise": f"http://127.0.0.1:{link.port}"}
    return leader(cluster, **addresses, **options), link


def test_it_waits_for_a_group_that_does_not_exist_yet(cluster):
    tail = cluster.tail("g")
    tail.wait_log("waiting")
    leader(cluster).feed("g", numbered(1, 3))
    assert wait_key(tail, 3) == [1, 2, 3]
    assert tail.stop() == 0


def test_it_says_why_when_the_leaders_url_leads_to_a_standby(cluster):
    """As when each host keeps the default `listen`, which is loopback."""
    standby = cluster.serve("b")
    cluster.wait_leader("g", [cluster.serve("a", "g", advertise=standby.url)])
    standby.put("/groups/g/candidate")
    cluster.tail("g").wait_log(f"advertises this node's own URL, {standby.url}")


def test_a_gap_is_named_and_ends_it_unless_gaps_are_skipped(cluster):
    leader(cluster, buffer="8KiB").feed("g", numbered(1, 1000))
    skipping = cluster.tail("g", after=7, skip_gaps=True)
    printed = wait_key(skipping, 1000)
    assert printed == list(range(printed[0], 1001)) and "gap" in skipping.log

    strict = cluster.cli("tail", "g", after=7)
    assert (strict.returncode, strict.stdout) == (1, "")
    assert "gap: key 7" in strict.log and f"oldest key held is {printed[0]}" in strict.log


def test_a_cursor_ahead_of_a_feed_that_started_again_is_told(cluster):
    a = leader(cluster, period="300ms")
    tail = cluster.tail("g", after=500)
    tail.wait_log("ahead")
    holds_for(lambda: tail.running, 1, "waiting for a first tuple")
    a.feed("g", numbered(1, 3))
    assert tail.wait() == 1 and "gap: key 500 is ahead" in tail.log


def test_without_a_key_it_says_once_that_tuples_may_repeat(cluster):
    a, b = leader_and_standby(cluster)
    tail = cluster.tail("g")
    a.feed("g", numbered(1, 2)), b.feed("g", numbered(1, 3))
    wait_key(tail, 2)
    a.kill()
    assert wait_key(tail, 3) == [1, 2, 1, 2, 3]
    assert tail.log.count("may repeat") == 1 and "missing" not in tail.log
    assert "has no key" in cluster.cli("tail", "g", after=1).log


@pytest.mark.parametrize("key", ["seq", None])
def test_a_broken_link_to_the_leader_loses_nothing(cluster, key):
    a, link = leader_behind_link(cluster, key=key, period="300ms")
    a.feed("g", numbered(1, 1))
    tail = cluster.tail("g", **{"from": "oldest"})
    wait_key(tail, 1)
    link.refuse()
    link.reset()
    a.feed("g", numbered(2, 3))
    holds_for(lambda: len(tail.lines) == 1, 0.5, "more than a period without the leader")
    link.heal()
    assert wait_key(tail, 3) == [1, 2, 3] and "missing" not in tail.log


@pytest.mark.parametrize("key", ["seq", None])
def test_an_overrun_is_a_gap_even_with_no_key_to_resume_after(cluster, key):
    a, link = leader_behind_link(cluster, key=key, buffer="8KiB")
    cursor = cluster.folder / "cursor"
    tail = cluster.tail("g", cursor=cursor if key else None)
    if key:
        wait_for(cursor.exists, "tail to connect")
    else:
        a.feed("g", numbered(0, 0))
        wait_key(tail, 0)
    link.refuse()
    link.reset()
    wait_for(lambda: metric(a, "consumers") == 0, "the node to see it go")
    a.feed("g", numbered(1, 1000))
    link.heal()
    assert (tail.wait(), keys(tail.lines)) == (1, [] if key else [0]) and "gap" in tail.log


def test_without_a_key_a_slow_reader_misses_nothing_in_a_handover(cluster):
    a, b = leader_and_standby(cluster, period="300ms", feed_timeout="off", stop_timeout="0")
    tail = cluster.tail("g", stdout=subprocess.PIPE)
    wait_for(lambda: metric(a, "consumers") == 1, "tail to connect")
    a.feed("g", numbered(1, 1)), b.feed("g", numbered(1, 1))
    holds_for(lambda: a.leads("g"), 0.7, "b being fed for long enough to take over")
    lines = numbered(2, 10_000, padding=800)
    a.feed("g", lines), b.feed("g", lines)
    assert cluster.cli("handover", "g").returncode == 0
    holds_for(lambda: b.leads("g"), 0.7, "more than a period without a consumer")
    b.feed("g", numbered(0, 0))
    printed = iter(tail.popen.stdout.readline, numbered(0, 0)[0] + b"\n")
    assert set(keys(itertools.takewhile(bool, printed))) == set(range(1, 10_001))


def test_a_feed_that_starts_again_under_a_running_tail_is_a_gap(cluster):
    a = leader(cluster)
    tail = cluster.tail("g")
    a.feed("g", numbered(1, 5))
    wait_key(tail, 5)
    a.stop()
    leader(cluster).feed("g", numbered(1, 8, padding=1))
    assert tail.wait() == 1 and "gap: key 5" in tail.log and len(tail.lines) == 5


def test_collectors_may_give_one_key_different_lines(cluster):
    a, b = leader_and_standby(cluster, key="seq")
    b.feed("g", numbered(1, 3, padding=1)), a.feed("g", numbered(1, 2))
    tail = cluster.tail("g")
    wait_key(tail, 2)
    a.kill()
    assert wait_key(tail, 3) == [1, 2, 3]


@pytest.mark.parametrize("order", [(1, 3, 2), (1, 2, 3)])
def test_unique_keys_in_another_order_are_a_gap(cluster, order):
    a, b = leader_and_standby(cluster, key="seq", key_order="unique")
    a.feed("g", [{"seq": 1}, {"seq": 2}]), b.feed("g", [{"seq": key} for key in order])
    cursor = cluster.folder / "cursor"
    stopped, running = cluster.tail("g", cursor=cursor), cluster.tail("g")
    wait_key(stopped, 2), wait_key(running, 2)
    stopped.stop()
    a.kill()
    for tail in (running, cluster.tail("g", cursor=cursor)):
        if order == (1, 2, 3):
            wait_key(tail, 3)
        else:
            assert tail.wait() == 1 and "gap" in tail.log


def test_a_line_cut_by_a_crash_is_printed_once_and_whole(cluster):
    a, b = leader_and_standby(cluster, key="seq")
    lines = numbered(1, 40, padding=900_000)
    for node in (a, b):
        node.feed("g", lines)
    tail = cluster.tail("g", stdout=subprocess.PIPE)
    printed = [tail.popen.stdout.readline()]
    a.kill()
    printed += [tail.popen.stdout.readline() for _ in lines[1:]]
    assert printed == [line + b"\n" for line in lines]


def test_it_leaves_a_frozen_leader_as_soon_as_there_is_another(cluster):
    a, b = leader_and_standby(cluster, key="seq", period="10m")
    tail = cluster.tail("g")
    a.feed("g", numbered(1, 2)), b.feed("g", numbered(1, 3))
    wait_key(tail, 2)
    a.freeze(tree=True)
    assert wait_key(tail, 3) == [1, 2, 3]


def test_it_outlasts_a_database_outage(cluster):
    link = cluster.proxy()
    a = leader(cluster, db=link)
    tail = cluster.tail("g", db=link)
    a.feed("g", numbered(1, 3))
    wait_key(tail, 3)
    link.refuse()
    link.reset()
    wait_for(lambda: not a.leads("g"), "the lease to run out")
    a.feed("g", numbered(4, 6))
    tail.wait_log("waiting")
    link.heal()
    assert wait_key(tail, 6) == list(range(1, 7))


def test_a_closed_pipe_ends_it_quietly_even_when_idle(cluster):
    leader(cluster).feed("g", numbered(1, 1))
    tail = cluster.tail("g", stdout=subprocess.PIPE)
    assert keys([tail.popen.stdout.readline()]) == [1]
    tail.popen.stdout.close()
    assert (tail.wait(), tail.log) == (0, "")


def test_it_sends_its_token(cluster):
    leader(cluster, token="admin-secret", read_token="read-secret").feed("g", numbered(1, 1))
    assert wait_key(cluster.tail("g", read_token="read-secret"), 1) == [1]
    refused = cluster.cli("tail", "g", token="wrong-secret")
    assert refused.returncode == 1 and "token" in refused.log and "secret" not in refused.log


@pytest.mark.parametrize("key", ["seq", None])
def test_it_follows_released_nodes_and_says_what_they_cannot_promise(cluster, release, key):
    a, b = leader_and_standby(cluster, key=key, released=True)
    tail = cluster.tail("g")
    a.feed("g", numbered(1, 2)), b.feed("g", numbered(1, 3))
    wait_key(tail, 2)
    a.kill()
    assert wait_key(tail, 3) == ([1, 2, 3] if key else [1, 2, 1, 2, 3])
    tail.wait_log("older pgbaton" if key else "may be missing")
