"""Keys, resuming and the mark, through HTTP."""

import json
import socket

import pytest
from harness import holds_for, wait_for
from tuples import PORTS, TUPLES, as_input, keys, leader, leader_and_standby, numbered, wait_key


def test_a_resend_after_a_broken_upload_adds_no_duplicate(cluster):
    a = leader(cluster)
    out, upload = a.stream(TUPLES), a.upload("g")
    upload.write(as_input(numbered(1, 6))[:-5])
    wait_key(out, 5)
    upload.close()
    assert a.feed("g", numbered(1, 9)).json == {"accepted": 4, "duplicates": 5, "skipped": 0}
    assert wait_key(out, 9) == list(range(1, 10))


def test_a_bad_key_is_refused_with_its_line_and_both_keys(cluster):
    a = leader(cluster)
    reply = a.feed("g", [{"seq": 40}, {"seq": 50}, {"seq": 45}, {"seq": 60}])
    assert (reply.status, reply.json["line"], reply.json["accepted"]) == (409, 3, 2)
    assert "45" in reply.json["detail"] and "50" in reply.json["detail"]
    assert a.feed("g", [{"seq": "60"}]).status == 409
    assert a.feed("g", [{"seq": 60.5}]).status == 400
    assert "missing" in a.feed("g", [{"other": 60}]).json["detail"]
    assert wait_key(a.stream(TUPLES), 50) == [40, 50]


def test_skip_counts_and_logs_bad_tuples(cluster):
    a = leader(cluster, on_bad_tuple="skip")
    reply = a.feed("g", [{"seq": 2}, "nonsense", {"seq": 1}, {}, {"seq": 3}])
    assert reply.json == {"accepted": 2, "duplicates": 0, "skipped": 3}
    a.wait_log("line 2: not a JSON object")
    a.wait_log("more bad tuples skipped")


def test_integers_beyond_doubles_resume_exactly(cluster):
    a = leader(cluster, key="meta.id")
    lines = [b'{"meta":{"id":%d}}' % (2**63 - n) for n in (3, 2, 1)]
    a.feed("g", lines)
    assert a.stream(f"{TUPLES}?after={2**63 - 2}").wait_lines(1) == lines[2:]


def test_unique_strings_resume_by_value(cluster):
    a = leader(cluster, key_order="unique")
    a.feed("g", [r'{"seq":"z"}', r'{"seq":"\u00e9 \/+"}', r'{"seq":"a"}'])
    assert wait_key(a.stream(f"{TUPLES}?after=%C3%A9%20%2F%2B"), "a") == ["a"]


def test_events_carry_the_key_and_resume_by_it(cluster):
    a = leader(cluster)
    a.feed("g", numbered(1, 3))
    events = a.stream(TUPLES, headers={"Accept": "text/event-stream", "Last-Event-ID": "2"})
    wait_for(lambda: b"id: 3" in events.lines, "an event")
    wait_for(lambda: b"data: " + numbered(3, 3)[0] in events.lines, "its data")
    assert b"id: 2" not in events.lines


@pytest.mark.parametrize("order", ["rising", "unique"])
def test_a_gap_is_told_with_the_oldest_key_held(cluster, order):
    a = leader(cluster, key_order=order, buffer="8KiB", period="300ms")
    a.feed("g", numbered(1, 1000))
    gap = a.get(f"{TUPLES}?after=5")
    assert gap.status == 410
    oldest = gap.json["oldest_key"]
    assert wait_key(a.stream(f"{TUPLES}?after={oldest - 1}"), 1000) == list(range(oldest, 1001))
    assert a.get(f"{TUPLES}?after={oldest - 2}").status == 410


def test_a_cursor_ahead_of_the_feed_is_told_so(cluster):
    a = leader(cluster, period="300ms")
    a.feed("g", numbered(1, 3))
    reply = a.get(f"{TUPLES}?after=9")
    assert (reply.status, reply.json["newest_key"]) == (409, 3)
    assert a.get(f"{TUPLES}?after=nine").status == 400


@pytest.mark.parametrize("successor_has", [30, 10])
def test_an_orderly_handover_repeats_nothing_without_a_cursor(cluster, successor_has):
    a, b = leader_and_standby(cluster, key="seq")
    first, second = a.stream(TUPLES), b.stream(f"{PORTS}/out")
    a.feed("g", numbered(1, 20))
    b.feed("g", numbered(1, successor_has))
    wait_key(first, 20)
    a.stop()
    assert first.wait_end() == "clean"
    b.wait_leading("g")
    b.feed("g", numbered(1, 40))
    assert wait_key(second, 40) == list(range(21, 41))
    assert wait_key(b.stream(TUPLES), 40) == list(range(21, 41))


def test_the_mark_stops_at_what_a_lagging_consumer_was_given(cluster):
    a, b = leader_and_standby(cluster, key="seq")
    lagging, second = a.stream(TUPLES, paused=True), b.stream(f"{PORTS}/out")
    for node in (a, b):
        node.feed("g", numbered(1, 20_000, padding=1000))
    a.stop()
    lagging.resume()
    lagging.wait_end()
    replayed = wait_key(second, 20_000)
    assert 1 < replayed[0] <= json.loads(lagging.lines[-1])["seq"] + 1 < 20_000


def test_the_mark_passes_over_nothing_that_a_reset_takes_from_an_old_client(cluster):
    a, b = leader_and_standby(cluster, key="seq")
    second, received = b.stream(f"{PORTS}/out"), b""
    with socket.create_connection(("127.0.0.1", a.port), timeout=30) as old:
        old.sendall(f"GET {TUPLES} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n".encode())
        for node in (a, b):
            node.feed("g", numbered(1, 5000, padding=1000))
        assert a.post("/groups/g/handover").status == 200
        with pytest.raises(ConnectionResetError):
            while data := old.recv(1 << 16):
                received += data
    lines = received.partition(b"\r\n\r\n")[2].split(b"\n")[:-1]
    assert wait_key(second, 5000)[0] <= len(lines) + 1 < 5000


def test_a_feed_that_starts_again_after_a_restart_is_not_swallowed(cluster):
    a = leader(cluster)
    a.feed("g", numbered(1, 20))
    wait_key(a.stream(TUPLES), 20)
    a.stop()
    again = leader(cluster)
    out = again.stream(TUPLES)
    again.feed("g", numbered(1, 30))
    assert wait_key(out, 30) == list(range(1, 31))


def test_a_feed_that_starts_again_on_a_standby_is_not_swallowed(cluster):
    a, b = leader_and_standby(cluster, key="seq", period="1s", feed_timeout="off")
    a.feed("g", numbered(1000, 1020))
    wait_key(a.stream(TUPLES), 1020)
    out = b.stream(f"{PORTS}/out")
    a.stop()
    b.feed("g", numbered(1, 30))
    assert wait_key(out, 30) == list(range(1, 31))
    assert keys(b.stream(TUPLES).wait_lines(30)) == list(range(1, 31))


def test_a_feed_that_starts_again_after_a_rolling_restart_is_not_swallowed(cluster):
    a = leader(cluster, period="2s")
    a.feed("g", numbered(1, 20))
    wait_key(a.stream(f"{TUPLES}?from=oldest"), 20)
    b = cluster.serve("b", "g", key="seq", period="2s")
    out = b.stream(f"{PORTS}/out")
    holds_for(lambda: a.leads("g"), 2.1, "a pause of more than a period")
    a.stop()
    b.wait_leading("g")
    b.feed("g", numbered(1, 30))
    assert wait_key(out, 30) == list(range(1, 31))
