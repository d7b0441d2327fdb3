"""stream() and send() of each client."""

import json
import os
import signal

from harness import wait_for


def line(seq, text=""):
    return json.dumps({"seq": seq, "text": text}, separators=(",", ":"), ensure_ascii=False)


def items(*numbers):
    return [[str(seq), line(seq)] for seq in numbers]


def test_what_is_sent_to_a_journal_is_streamed_once_across_a_new_node(app):
    a = app("a", group="g", key="seq", journal="1h")
    odd = ['{"seq":2,\r"text":"\u2028"}', line(3, "é" * 100_000)]
    counts = a.ask("send", "g", [{"seq": 1, "text": ""}, *odd, line(1) + "\n"])
    assert counts == {"accepted": 3, "duplicates": 1, "conflicts": 0, "skipped": 0}
    a.ask("stream", "g", "1")
    assert a.wait_said("item", 2) == [["2", odd[0]], ["3", odd[1]]]

    os.kill(*a.process.children(), signal.SIGKILL)
    assert a.ask("send", "g", line(4))["accepted"] == 1
    assert a.wait_said("item", 3)[2:] == items(4)
    a.ask("close")
    assert a.wait_said("ended") == [None]


def test_a_stream_follows_a_takeover_from_a_node_that_is_no_candidate(cluster, app):
    first = cluster.serve("first", "g", key="seq")
    first.wait_leading("g")
    second = cluster.serve("second", "g", key="seq")
    a = app("a")
    a.ask("stream", "g", None)
    first.feed("g", map(line, [1, 2]))
    second.feed("g", map(line, [1, 2, 3]))
    a.wait_said("item", 2)
    first.kill()
    assert a.wait_said("item", 3) == items(1, 2, 3)


def test_a_gap_is_an_error_before_and_after_the_first_tuple(cluster, app):
    first = cluster.serve("first", "g", key="seq")
    first.wait_leading("g")
    first.feed("g", [line(5)])
    second = cluster.serve("second", "g", key="seq")
    second.feed("g", [line(9)])
    a = app("a")
    a.ask("stream", "g", "1")
    a.wait_said("ended")
    a.ask("stream", "g", None)
    a.wait_said("item")
    first.kill()
    assert [end["error"] for end in a.wait_said("ended", 2)] == ["GapError"] * 2
    assert a.said("item") == items(5)


def test_a_stream_without_keys_resumes_where_its_connection_broke(cluster, app):
    node = cluster.serve("n", "g")
    node.wait_leading("g")
    proxy = cluster.proxy(node.port)
    a = app("a", url=f"http://127.0.0.1:{proxy.port}")
    a.ask("send", "g", [line(1), line(2)])
    a.ask("stream", "g", None)
    a.wait_said("item", 2)
    proxy.reset()
    wait_for(lambda: "the stream of g broke" in a.process.log, "the break")
    a.ask("send", "g", line(3))
    assert a.wait_said("item", 3) == [[None, line(seq)] for seq in (1, 2, 3)]


def test_send_names_what_it_refuses(app):
    a = app("a", group="g", key="seq")
    assert "newline" in a.ask("send", "g", [line(1), "{}\n{}"])["message"]
    refused = a.ask("send", "g", [line(1), "oops", *[line(2, "x" * 1000)] * 1000])
    assert refused["error"] == "RequestError" and "line 2" in refused["message"]
    assert a.ask("send", "other", line(1))["error"] == "RequestError"


def test_work_that_waits_for_a_tuple_ends_with_its_term(cluster, app):
    a = app("a", group="g", key="seq", journal="1h")
    a.ask("consume")
    a.ask("send", "g", line(1))
    a.wait_event("work")
    cluster.start("drain", "a")
    a.wait_event("closed")


def test_work_that_never_waits_between_tuples_ends_with_its_term(cluster, app):
    a = app("a", group="g", key="seq", lease="10m", period="10m")
    a.ask("send", "g", [{"seq": seq} for seq in range(1000)])
    a.ask("consume")
    a.wait_event("work")
    cluster.start("drain", "a")
    a.wait_event("closed")
    assert len(a.log.entries()) < 500
