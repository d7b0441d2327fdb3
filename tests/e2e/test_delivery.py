"""A tuple that was accepted is delivered, or somebody is told: on every way out of a node."""

import os
import re
import subprocess
import threading

import pytest
from harness import holds_for, wait_for
from tuples import (
    PORTS,
    TUPLES,
    as_input,
    keys,
    leader,
    leader_and_standby,
    metric,
    numbered,
    wait_key,
)

BURST = 2000  # of 1 KB each, which is far more than a pipe holds
KEYED = {"listen": True, "key": "seq", "feed_timeout": "off"}


def lagging_switch(cluster, **options):
    a = cluster.switch("a", "g", stdout=subprocess.PIPE, **KEYED, **options)
    a.wait_ready()
    a.wait_leading("g")
    return a


def standby_switch(cluster, **options):
    b = cluster.switch("b", "g", **KEYED, **options)
    b.wait_ready()
    return b


def feed_switch(node, first, last):
    before = metric(node, "tuples_accepted_total")
    node.write(as_input(numbered(first, last, padding=1000)))
    wait_for(lambda: metric(node, "tuples_accepted_total") == before + last - first + 1, "input")


def told_count(node):
    return int(re.search(r"tuples may be lost .*tuples=(\d+)", node.log)[1])


def test_a_leader_that_is_stopped_puts_out_what_a_restarted_standby_lacks(cluster):
    a = lagging_switch(cluster, period="300ms")
    feed_switch(a, 1, BURST)
    b = standby_switch(cluster, period="300ms")
    feed_switch(b, BURST + 1, BURST + 1)
    a.term()
    holds_for(lambda: a.running and not b.stdout, 1.5, "the wait for the sink")
    assert keys(a.popen.stdout.read().splitlines()) == list(range(1, BURST + 1))
    assert a.wait() == 0 and "lost" not in a.log
    assert wait_key(b, BURST + 1) == [BURST + 1]
    assert b.stop() == 0 and "may be lost" not in b.log


@pytest.mark.parametrize("successor", ["none", "restarted"])
def test_past_the_stop_timeout_it_says_how_many_are_lost_and_fails(cluster, successor):
    a = lagging_switch(cluster, period="300ms", stop_timeout="200ms")
    feed_switch(a, 1, BURST)
    b = standby_switch(cluster, period="300ms") if successor == "restarted" else None
    assert a.stop() == 1
    printed = keys(a.popen.stdout.read().splitlines())
    assert printed == list(range(1, BURST - told_count(a) + 1))
    assert f"{told_count(a)} accepted tuples" in a.log.splitlines()[-1]
    if b:
        b.wait_log("tuples may be lost before the replay")
        assert metric(b, "replay_gaps_total") == 1 and b.stop() == 0


def test_a_stalled_sink_is_left_to_a_successor_that_holds_the_rest(cluster):
    a = lagging_switch(cluster, stop_timeout="1h")
    b = standby_switch(cluster)
    feed_switch(b, 1, BURST), feed_switch(a, 1, BURST)
    assert a.stop() == 0
    printed = keys(a.popen.stdout.read().splitlines())
    assert printed + wait_key(b, BURST) == list(range(1, BURST + 1))


@pytest.mark.parametrize("way_out", ["handover", "drain", "leave"])
def test_the_other_ways_out_tell_what_the_successor_lacks(cluster, way_out):
    a = leader(cluster, period="300ms", stop_timeout="200ms", feed_timeout="off")
    stalled = a.stream(TUPLES, paused=True)
    a.feed("g", numbered(1, 400, padding=50_000))
    b = cluster.serve("b", "g", key="seq", period="300ms", feed_timeout="off")
    b.wait_ready()
    if way_out == "leave":
        assert a.delete("/groups/g/candidate").status == 204
    else:
        assert cluster.start(way_out, "g" if way_out == "handover" else "a").wait() == 0
    b.wait_leading("g")
    a.wait_log("tuples may be lost")
    stalled.resume()
    stalled.wait_end()
    assert len(stalled.lines) + told_count(a) >= 400 > told_count(a)
    assert way_out == "leave" or metric(a, "tuples_lost_total") == told_count(a)
    assert b.get(f"{TUPLES}?epoch={stalled.headers['Pgbaton-Epoch']}").status == 410
    assert a.stop() == 1


def test_a_node_that_is_shutting_down_accepts_no_more(cluster):
    a = leader(cluster)
    stalled = a.stream(TUPLES, paused=True)
    a.feed("g", numbered(1, 400, padding=50_000))
    a.term()
    a.wait_log("shutting down")
    refused = a.feed("g", numbered(401, 401))
    assert (refused.status, refused.json["accepted"]) == (503, 0)
    stalled.resume()
    assert stalled.wait_end() == "clean" and keys(stalled.lines) == list(range(1, 401))
    assert a.wait() == 0


def test_a_full_disk_is_told_with_the_number_of_tuples(cluster):
    with open("/dev/full", "wb") as full:
        a = cluster.switch("a", "g", stdout=full)
        a.write(as_input(numbered(1, 7)))
    assert a.wait() == 1
    assert "No space left" in a.log and told_count(a) == 7


def test_a_successor_tells_of_a_gap_if_the_leader_crashed_while_it_owed_older_tuples(cluster):
    a = lagging_switch(cluster, lease="500ms")
    feed_switch(a, 1, BURST)
    b = standby_switch(cluster, lease="500ms")
    beats = re.compile(r"^pgbaton_beats_total (\d+)$", re.MULTILINE)
    wait_for(lambda: int(beats.search(b.get("/metrics").text)[1]) > 5, "b to see a's beats")
    a.kill()
    b.wait_log("tuples may be lost before the replay")
    assert metric(b, "replay_gaps_total") == 1


def test_a_switch_that_had_dropped_part_of_its_replay_fails(cluster):
    a = cluster.serve("a", "g", key="seq", feed_timeout="off")
    a.wait_leading("g")
    b = standby_switch(cluster, buffer="64KiB")
    feed_switch(b, 1, BURST)
    a.kill()
    assert wait_key(b, BURST)[0] > 1
    assert b.stop() == 1 and "may have a gap" in b.log.splitlines()[-1]


def test_a_standby_tells_of_what_came_while_the_database_was_away(cluster):
    cluster.serve("a", "g", lease="500ms").wait_leading("g")
    proxy = cluster.proxy()
    b = standby_switch(cluster, db=proxy, lease="500ms")
    proxy.close()
    wait_for(lambda: b.status("g")["leader_id"] is None, "b to lose sight of the leader")
    feed_switch(b, 1, 3)
    assert b.stop() == 1 and told_count(b) == 3


def test_what_a_lagging_reader_of_the_standbys_tuples_misses_is_told(cluster):
    cluster.serve("a", "g", key="seq", feed_timeout="off").wait_leading("g")
    os.mkfifo(fifo := cluster.folder / "others")
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        b = standby_switch(cluster, when_not_leader=fifo)
        feed_switch(b, 1, BURST)
        assert b.stop() == 1
        assert reader.read().count(b"\n") + told_count(b) == BURST


def test_a_late_consumer_without_a_key_misses_nothing_across_two_handovers(cluster):
    a, b = leader_and_standby(cluster, period="200ms", feed_timeout="off", lease="500ms")
    first = a.stream(TUPLES)
    a.feed("g", numbered(1, 3)), b.feed("g", numbered(1, 3))
    wait_key(first, 3)
    epoch = first.headers["Pgbaton-Epoch"]
    assert first.headers["Pgbaton-Position"] == "0"
    assert wait_key(a.stream(f"{TUPLES}?epoch={epoch}&position=2"), 3) == [3]
    for key, successor in ((4, b), (5, a)):
        assert a.post("/groups/g/handover").status == 200
        a.feed("g", numbered(key, key)), b.feed("g", numbered(key, key))
        successor.wait_leading("g")
        holds_for(lambda: successor.leads("g"), 0.7, "more than a period")
    assert wait_key(a.stream(f"{TUPLES}?epoch={epoch}&position=3"), 5)[-2:] == [4, 5]


def test_a_feed_in_another_order_loses_nothing_in_a_handover(cluster):
    a, b = leader_and_standby(cluster, key="seq", key_order="unique")
    first, second = a.stream(TUPLES), b.stream(f"{PORTS}/out")
    a.feed("g", [{"seq": 1}, {"seq": 2}])
    b.feed("g", [{"seq": 1}, {"seq": 3}, {"seq": 2}])
    wait_key(first, 2)
    assert a.stop() == 0
    assert wait_key(second, 2) == [1, 3, 2]
    assert b.get(f"{TUPLES}?after=2").status == 410


def test_a_bad_place_to_resume_at_is_refused(cluster):
    a = leader(cluster)
    epoch = a.wait_leading("g")
    for query, cause in {
        "position=1": "needs the epoch",
        f"epoch={epoch}&position=1": "beyond the tuples",
        f"epoch={epoch}&from=now": "not both",
        "after=1&digest=12": "16 digits",
        "after=1&order=xyzw": "groups of 4",
    }.items():
        reply = a.get(f"{TUPLES}?{query}")
        assert reply.status == 400 and cause in reply.json["detail"]


@pytest.mark.parametrize("keys_sent", [("9", "10"), ("0/FFFFFF", "0/1000000")])
def test_string_keys_that_change_width_are_refused_with_the_remedy(cluster, keys_sent):
    reply = leader(cluster).feed("g", [{"seq": key} for key in keys_sent])
    assert reply.status == 409 and "key-order = unique" in reply.json["detail"]


def test_a_very_long_line_passes_through_switch_whole(cluster):
    a = cluster.switch("a", "g", key="seq", max_tuple="16MiB", stdout=subprocess.PIPE)
    data = as_input([*numbered(1, 1), *numbered(2, 3, padding=5 << 20), *numbered(4, 4)])
    sender = threading.Thread(target=lambda: (a.write(data), a.close_stdin()))
    sender.start()
    assert a.popen.stdout.read() == data
    sender.join()
    assert a.wait() == 0
