"""Uploads and outputs as HTTP: framing, errors, back-pressure, and how they end."""

import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_for
from raw_http import connect, detail, head, leader, metric, read_response, read_to_end

EVENTS = {"Accept": "text/event-stream"}
TUPLES = "/groups/g/tuples"
CHUNKED = "Transfer-Encoding: chunked"


def numbered(count, width=1000):
    return [b"%0*d" % (width, number) for number in range(count)]


def counter(node, name):
    return metric(node, name, "g")


def wait_until_stalled(node, name):
    """Returns the counter's value once it has stopped rising."""

    def settled():
        before = counter(node, name)
        time.sleep(0.2)
        return before == counter(node, name) and before

    return wait_for(settled, f"{name} to stand still")


def test_an_endless_upload_comes_out_as_it_arrives(cluster):
    a = leader(cluster)
    output, upload = a.stream(TUPLES), a.upload("g")
    assert output.headers["Content-Type"] == "application/x-ndjson"
    assert output.headers["X-Accel-Buffering"] == "no"
    assert int(output.headers["Pgbaton-Epoch"]) == a.status("g")["epoch"]
    upload.write(b'\xef\xbb\xbf{"n": 1}\r\n\n{"n"')
    output.wait_lines(1)
    upload.write(b': 2}\n{"n": 3}')
    output.wait_lines(2)
    assert upload.finish().json == {"accepted": 3, "duplicates": 0, "skipped": 0}
    assert output.wait_lines(3) == [b'{"n": 1}', b'{"n": 2}', b'{"n": 3}']


def test_a_bad_line_is_answered_while_the_upload_goes_on(cluster):
    a = leader(cluster, key="n", max_tuple=100)
    output = a.stream(TUPLES)
    cases = [("{oops", 400), ({"n": -1}, 409), ({"n": 9, "pad": "x" * 100}, 413)]
    for number, (bad, status) in enumerate(cases):
        upload = a.upload("g")
        upload.send({"n": number}, bad, {"n": 99})
        response = upload.response()
        assert "line 2" in detail(response, status)
        assert (response.json["line"], response.json["accepted"]) == (2, 1)
    a.wait_log("upload refused")
    a.feed("g", [{"n": 3}])
    output.wait_lines(4)
    assert output.json == [{"n": number} for number in range(4)]


def test_an_upload_that_ignores_its_error_is_cut_off(cluster):
    upload = leader(cluster).upload("g")
    upload.send("{oops")

    def is_cut_off():
        try:
            upload.send("{}")
        except ConnectionError:
            return True

    wait_for(is_cut_off, timeout=15)


def test_a_client_that_sends_its_whole_batch_first_still_learns_of_an_error(cluster):
    a = leader(cluster)
    body = b"{oops\n" + b"{}\n" * 3_000_000
    for path, status in ((TUPLES, 400), ("/groups/other/tuples", 404)):
        client = connect(a, head("POST", path, f"Content-Length: {len(body)}") + body)
        assert detail(read_response(client), status)


def test_a_client_that_asks_first_is_refused_before_it_sends(cluster):
    a = leader(cluster)
    asking = ("Expect: 100-continue", CHUNKED)
    refused = read_to_end(connect(a, head("POST", "/groups/other/tuples", *asking)))
    assert refused.startswith(b"HTTP/1.1 404") and refused.count(b"HTTP/1.1") == 1
    assert connect(a, head("POST", TUPLES, *asking)).recv(100).startswith(b"HTTP/1.1 100")


def test_a_broken_upload_keeps_its_whole_lines_and_is_noticed(cluster):
    a = leader(cluster, format="text", lease="20s")
    data = b"whole\n" * 9000 + b"half"
    uploads = [a.upload("g") for _ in range(10)]
    wait_for(lambda: counter(a, "producers") == 10)
    a.freeze()  # so that each close arrives together with the last data
    for upload in uploads:
        upload.write(data)
        upload.close()
    a.thaw()
    wait_for(lambda: counter(a, "producers") == 0)
    assert counter(a, "tuples_accepted_total") == 90000


def test_a_consumer_that_left_a_silent_stream_is_noticed(cluster):
    a = leader(cluster)
    routes = ["tuples", "ports/out", "ports/when-leader", "ports/when-not-leader", "ports/control"]
    streams = [a.stream(f"/groups/g/{route}") for route in routes]
    assert metric(a, "http_streams") == 5
    for stream in streams:
        stream.close()
    for route in routes:
        assert a.request("HEAD", f"/groups/g/{route}").status == 200
    wait_for(lambda: metric(a, "http_streams") == 0)
    assert counter(a, "consumers") == 0


def test_a_slow_consumer_slows_the_producer_and_loses_nothing(cluster):
    a = leader(cluster, format="text", buffer="1MiB", max_tuple="64KiB", consumer_timeout="60s")
    lines = numbered(20000)
    slow = a.stream(TUPLES, paused=True)
    with ThreadPoolExecutor() as pool:
        upload = pool.submit(a.feed, "g", lines)
        assert wait_until_stalled(a, "tuples_accepted_total") < len(lines)
        slow.resume()
        assert upload.result().json["accepted"] == len(lines)
    assert slow.wait_lines(len(lines)) == lines


def test_a_lossy_consumer_slows_nobody(cluster):
    a = leader(cluster, format="text", buffer="1MiB", max_tuple="64KiB", consumer_timeout="60s")
    lines = numbered(20000)
    onlooker = a.stream(f"{TUPLES}?lossy=true", paused=True)
    assert a.feed("g", lines).json["accepted"] == len(lines)
    onlooker.resume()
    wait_for(lambda: onlooker.lines[-1:] == lines[-1:])
    assert set(onlooker.lines) < set(lines)


def test_a_consumer_can_tell_a_cut_from_a_clean_end(cluster):
    a = leader(cluster, format="text", buffer="1MiB", max_tuple="64KiB", consumer_timeout="500ms")
    idle = connect(a, head("GET", "/healthz"))  # libmicrohttpd looks after only its oldest
    read_response(idle)
    stuck = a.stream(TUPLES, paused=True)
    stuck_old = connect(a, head("GET", TUPLES, version="1.0"))
    wait_for(lambda: counter(a, "consumers") == 2)
    assert a.feed("g", numbered(20000)).status == 200
    wait_for(lambda: metric(a, "http_streams") == 0)
    stuck.resume()
    assert stuck.wait_end() == "broken"
    with pytest.raises(ConnectionResetError):
        read_to_end(stuck_old)

    fine = a.stream(f"{TUPLES}?from=now")
    fine_old = connect(a, head("GET", f"{TUPLES}?from=now", version="1.0"))
    wait_for(lambda: counter(a, "consumers") == 2)
    a.feed("g", ["last"])
    fine.wait_lines(1)
    a.delete("/groups/g/candidate")
    assert fine.wait_end() == "clean"
    assert read_to_end(fine_old).endswith(b"\r\n\r\nlast\n")


def test_replies_that_end_with_the_connection_do_so_beside_an_idle_one(cluster):
    a = leader(cluster)
    read_response(connect(a, head("GET", "/healthz")))
    last_line = a.get("/metrics").text.splitlines(keepends=True)[-1]
    for headers in ((), ("Connection: keep-alive",)):
        scrape = connect(a, head("GET", "/metrics", *headers, version="1.0"))
        assert read_to_end(scrape).decode().endswith(last_line)
    closing = connect(a, head("GET", TUPLES, "Connection: close"))
    wait_for(lambda: counter(a, "consumers") == 1)
    a.feed("g", ["{}"])
    a.delete("/groups/g/candidate")
    assert read_to_end(closing).endswith(b"\r\n\r\n3\r\n{}\n\r\n0\r\n\r\n")
    wait_for(lambda: metric(a, "http_connections") == 2)


def test_a_thawed_leader_does_not_write_what_a_full_socket_had_refused(cluster):
    a = leader(cluster, format="text", consumer_timeout="60s")
    b = cluster.serve("b", "g", format="text")
    consumer = connect(a, head("GET", TUPLES))
    wait_for(lambda: counter(a, "consumers") == 1)
    a.feed("g", numbered(20000))
    wait_until_stalled(a, "delivered_bytes_total")
    a.freeze(tree=True)
    b.wait_leading("g")
    while select.select([consumer], [], [], 0.5)[0]:
        assert consumer.recv(1 << 20)
    a.thaw()
    assert read_to_end(consumer) == b""


def test_other_nodes_send_a_consumer_to_the_leader(cluster):
    a = leader(cluster, group="a b")
    b = cluster.serve("b", "a b")
    target = "/groups/a%20b/tuples?after=x%26y+z&keepalive=1s"
    response = b.get(target)
    assert (response.status, response.headers["Location"]) == (307, a.url + target)

    for name in "ba":
        b.put(f"/nodes/{name}/drain")
    wait_for(lambda: a.status("a b")["leader_id"] is None)
    response = a.get(target)
    assert "no leader" in detail(response, 503)
    assert response.headers["Retry-After"] == "1"


def test_a_node_without_a_stream_says_how_to_get_one(cluster):
    leader(cluster)
    observer = cluster.serve("b")
    assert "candidate" in detail(observer.feed("g", ["{}"]), 409)
    assert "candidate" in detail(observer.get("/groups/g/ports/out"), 409)


def test_resuming_answers_with_the_tuples_a_gap_or_a_conflict(cluster):
    a = leader(cluster, key="n", period="2s")
    a.feed("g", [{"n": 10}, {"n": 11}])
    assert a.stream(f"{TUPLES}?after=10").wait_lines(1) == [b'{"n":11}']
    waiting = connect(a, head("GET", f"{TUPLES}?after=12"))
    wait_for(lambda: metric(a, "http_streams") == 2)
    a.feed("g", [{"n": 12}])
    assert waiting.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
    for after, status in ((3, 410), (99, 409)):
        response = a.get(f"{TUPLES}?after={after}")
        assert str(after) in detail(response, status)
        assert (response.json["oldest_key"], response.json["newest_key"]) == (10, 12)


def test_events_carry_keys_as_ids_and_resume_from_them(cluster):
    a = leader(cluster, key="k", key_order="unique")
    a.feed("g", ['{"k":"a"}', '{"k":"é b"}', '{"k":"x\\nevent: y"}', '{"k":"c",\r"id":1}'])
    events = a.stream(TUPLES, headers=EVENTS)
    assert events.headers["Content-Type"] == "text/event-stream"
    expected = (
        'id: a\ndata: {"k":"a"}\n\n'
        'id: é b\ndata: {"k":"é b"}\n\n'
        'data: {"k":"x\\nevent: y"}\n\n'
        'id: c\ndata: {"k":"c",\ndata: "id":1}\n\n'
    ).encode()
    lines = expected.split(b"\n")[:-1]
    assert events.wait_lines(len(lines)) == lines
    again = a.stream(f"{TUPLES}?after=a", headers={**EVENTS, "Last-Event-ID": "é b".encode()})
    assert again.wait_lines(6) == lines[6:]


def test_tuples_longer_than_one_write_arrive_whole(cluster):
    a = leader(cluster, format="text")
    lines = [b"x" * size for size in (65_535, 65_536, 1, 700_000, 65_200)] + [
        b"y\r" * 50_000 + b"y"
    ]
    plain, events = a.stream(TUPLES), a.stream(TUPLES, headers=EVENTS)
    a.feed("g", lines)
    assert plain.wait_lines(len(lines)) == lines
    text = b"".join(b"data: " + line.replace(b"\r", b"\ndata: ") + b"\n\n" for line in lines)
    assert events.wait_lines(text.count(b"\n")) == text.split(b"\n")[:-1]


def test_only_those_who_ask_get_keepalives(cluster):
    a = leader(cluster)
    silent = a.stream(TUPLES)
    assert a.stream(f"{TUPLES}?keepalive=100ms").wait_lines(2)[:2] == [b"", b""]
    comments = a.stream("/groups/g/ports/out?keepalive=0.1", headers=EVENTS)
    assert comments.wait_lines(2)[:2] == [b":", b""]
    assert silent.lines == []


def test_the_ports_follow_a_change_of_leader(cluster):
    a = leader(cluster)
    b = cluster.serve("b", "g", feed_timeout="off")
    out, led, unled, control = (
        b.stream(f"/groups/g/ports/{port}")
        for port in ("out", "when-leader", "when-not-leader", "control")
    )
    b.feed("g", [{"n": 1}])
    unled.wait_lines(1)
    control.wait_lines(1)
    assert out.lines == []
    a.stop()
    b.wait_leading("g")
    b.feed("g", [{"n": 2}])
    out.wait_lines(2)
    led.wait_lines(1)
    assert (out.json, led.json, unled.json) == ([{"n": 1}, {"n": 2}], [{"n": 2}], [{"n": 1}])
    wait_for(lambda: control.json[-1] == b.status("g"))
    assert (control.json[0]["state"], control.json[0]["leader_id"]) == ("standby", "a")


def test_a_node_stops_in_order_with_requests_of_every_kind_open(cluster):
    a = leader(cluster, key="n", period="60s")
    streams = [a.stream(f"/groups/g/{route}") for route in ("tuples", "ports/out", "ports/control")]
    a.upload("g").send({"n": 1})
    seeking = connect(a, head("GET", f"{TUPLES}?after=5"))
    connect(a, b"GET /hea")
    wait_for(lambda: metric(a, "http_streams") == 5)
    assert a.stop() == 0
    assert [stream.wait_end() for stream in streams] == ["clean"] * 3
    assert read_response(seeking).status == 503
    assert streams[2].json[-1]["leader"] is False
