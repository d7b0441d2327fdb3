"""pgbaton tail."""

import json
import os
import subprocess

import pytest
from harness import holds_for, wait_for
from tuples import keys, leader, leader_and_standby, numbered, wait_key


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


def test_the_cursor_file_resumes_after_the_last_line_printed(cluster):
    a, cursor = leader(cluster), cluster.folder / "cursor"
    a.feed("g", numbered(2**62, 2**62 + 3))
    tail = cluster.tail("g", cursor=cursor, after=2**62)
    assert len(wait_key(tail, 2**62 + 3)) == 3
    assert tail.stop() == 0
    assert json.loads(cursor.read_text()) == {"group": "g", "key": 2**62 + 3}

    a.feed("g", numbered(2**62 + 4, 2**62 + 4))
    again = cluster.tail("g", cursor=cursor, after=2**62)
    assert wait_key(again, 2**62 + 4) == [2**62 + 4]


def test_a_cursor_file_may_be_edited_by_hand(cluster):
    a, cursor = leader(cluster, key_order="unique"), cluster.folder / "cursor"
    a.feed("g", [{"seq": key} for key in ("z", "é&\n", "", "a")])
    cursor.write_bytes('\ufeff{\r\n  "key": "é&\\n",\r\n  "note": 1\r\n}\r\n'.encode())
    assert wait_key(cluster.tail("g", cursor=cursor), "a") == ["", "a"]


@pytest.mark.parametrize(
    "text, cause", [("41", "not a cursor file"), ('{"group":"h","key":1}', 'group "h"')]
)
def test_a_foreign_cursor_file_is_refused_and_kept(cluster, text, cause):
    cursor = cluster.folder / "cursor"
    cursor.write_text(text)
    tail = cluster.cli("tail", "g", cursor=cursor)
    assert tail.returncode == 1 and cause in tail.log
    assert cursor.read_text() == text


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
def test_a_broken_link_to_the_leader_loses_nothing_in_silence(cluster, key):
    port = cluster.port()
    link = cluster.proxy(port)
    addresses = {"listen": f"127.0.0.1:{port}", "advertise": f"http://127.0.0.1:{link.port}"}
    a = leader(cluster, key=key, period="300ms", **addresses)
    a.feed("g", numbered(1, 1))
    tail = cluster.tail("g", **{"from": "oldest"})
    wait_key(tail, 1)
    link.refuse()
    link.reset()
    a.feed("g", numbered(2, 3))
    holds_for(lambda: len(tail.lines) == 1, 0.5, "more than a period without the leader")
    link.heal()
    if key:
        assert wait_key(tail, 3) == [1, 2, 3] and "missing" not in tail.log
    else:
        tail.wait_log("tuples may be missing")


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


def test_stopped_at_a_full_pipe_its_cursor_names_what_was_printed(cluster):
    cursor = cluster.folder / "cursor"
    leader(cluster).feed("g", numbered(1, 5000, padding=333))
    tail = cluster.tail("g", cursor=cursor, stdout=subprocess.PIPE)
    printed = os.read(tail.popen.stdout.fileno(), 1)
    assert tail.stop() == 0
    printed += tail.popen.stdout.read()
    assert printed.endswith(b"\n")
    assert keys(printed.splitlines())[-1] == json.loads(cursor.read_text())["key"] < 5000


def test_it_sends_its_token(cluster):
    leader(cluster, token="admin-secret", read_token="read-secret").feed("g", numbered(1, 1))
    assert wait_key(cluster.tail("g", read_token="read-secret"), 1) == [1]
    refused = cluster.cli("tail", "g", token="wrong-secret")
    assert refused.returncode == 1 and "token" in refused.log and "secret" not in refused.log
