"""GET /groups/{g}/stream, and tail --url."""

import json
import resource
import signal
import socket
import ssl

import pytest
from harness import wait_for
from harness.certificates import Authority
from harness.usage import measure
from raw_http import connect, detail, head
from raw_http import metric as node_metric
from tuples import keys, leader, leader_and_standby, metric, numbered, wait_key

STREAM = "/groups/g/stream"
EVENTS = {"Accept": "text/event-stream"}


def observer(cluster, **options):
    node = cluster.serve("o", **options)
    wait_for(lambda: node.get("/groups/g/leader").json.get("leader_id"), "news of the leader")
    return node


def fields(stream, name):
    prefix = f"{name}: ".encode()
    return [line.removeprefix(prefix) for line in stream.lines[:] if line.startswith(prefix)]


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_one_connection_has_each_tuple_once_through_a_takeover(cluster, fault):
    a, b = leader_and_standby(cluster, key='."s q%",.seq', key_order="unique", lease="1s")
    o = observer(cluster)
    streams, events = [b.stream(STREAM), o.stream(STREAM)], o.stream(STREAM, headers=EVENTS)
    a.feed("g", numbered(1, 2000, 100)), b.feed("g", numbered(1, 3000, 100))
    assert [wait_key(stream, 2000)[0] for stream in streams] == [1, 1]
    getattr(a, fault)()
    assert [wait_key(stream, 3000) for stream in streams] == [list(range(1, 3001))] * 2
    wait_for(lambda: len(fields(events, "data")) >= 3000)
    assert fields(events, "id") == [b"[null,%d]" % n for n in range(1, 3001)]

    assert b.stop() == o.stop() == 0
    assert [stream.wait_end() for stream in (*streams, events)] == ["clean"] * 3


def test_without_a_key_a_broken_link_repeats_nothing_and_a_takeover_the_window(cluster):
    port = cluster.port()
    link = cluster.proxy(port)
    addresses = {"listen": f"127.0.0.1:{port}", "advertise": f"http://127.0.0.1:{link.port}"}
    a = leader(cluster, key=None, **addresses)
    b = cluster.serve("b", "g")
    stream = b.stream(STREAM)
    a.feed("g", numbered(1, 2)), b.feed("g", numbered(1, 4))
    wait_key(stream, 2)
    link.reset()
    a.feed("g", numbered(3, 3))
    assert wait_key(stream, 3) == [1, 2, 3]
    a.kill()
    assert wait_key(stream, 4) == [1, 2, 3, 1, 2, 3, 4]


def test_a_gap_is_410_at_first_and_later_an_event_or_a_broken_body(cluster):
    a, b = leader_and_standby(cluster, key="seq", feed_timeout="off")
    o = observer(cluster)
    lines, events = o.stream(STREAM), b.stream(STREAM, headers=EVENTS)
    a.feed("g", numbered(1, 3)), b.feed("g", numbered(10, 12))
    wait_key(lines, 3), wait_for(lambda: len(fields(events, "id")) == 3)
    a.stop()
    assert (lines.wait_end(), keys(lines.lines)) == ("broken", [1, 2, 3])
    assert (events.wait_end(), fields(events, "event")) == ("clean", [b"gap"])
    assert json.loads(fields(events, "data")[-1])["oldest_key"] == 10

    for node in (b, o):
        refusal = node.get(STREAM, headers={"Last-Event-ID": "3"})
        assert "key 3" in detail(refusal, 410) and refusal.json["oldest_key"] == 10
        assert "must be a 64-bit integer" in detail(node.get(STREAM + "?after=x"), 400)
        assert "digest must be" in detail(node.get(STREAM + "?after=3&digest=%26x"), 400)
    tail = cluster.cli("tail", "g", url=o.url, after=3)
    assert tail.returncode == 1 and "the oldest key held is 10" in tail.log


def test_it_waits_with_keepalives_for_a_database_and_a_leader(cluster):
    link = cluster.proxy()
    link.refuse()
    o = cluster.serve("o", db=link, ready=False)
    o.wait_ready("/healthz")
    stream = o.stream(STREAM + "?keepalive=100ms&from=now")
    assert stream.status == 200 and stream.wait_lines(2)[:2] == [b"", b""]
    leader(cluster).feed("g", numbered(1, 2))
    link.heal()
    assert wait_for(lambda: keys(stream.lines[:])[1:]) == [2]
    o.wait_ready()
    assert o.get("/groups/typo/stream").status == 404


def test_a_journal_is_read_with_no_leader(cluster):
    a = leader(cluster, journal="1h")
    o = observer(cluster)
    a.feed("g", numbered(1, 3))
    assert a.stop() == 0
    assert wait_key(o.stream(STREAM + "?after=1"), 3) == [2, 3]
    assert wait_key(cluster.tail("g", url=o.url, cursor="cursor"), 3) == [1, 2, 3]


def test_at_a_limit_an_event_source_is_told_to_try_again(cluster):
    a = leader(cluster, prefix=["prlimit", "--nofile=128"])
    streams = [
        a.stream("/groups/g/tuples") for _ in range(int(node_metric(a, "http_streams_limit")))
    ]
    for limit in ("open streams", "connections"):
        reply = a.get(STREAM, headers=EVENTS)
        assert reply.status == 200 and reply.text.startswith("retry: 1000\n")
        assert limit in reply.text and limit in detail(a.get(STREAM), 503)
        streams += [connect(a) for _ in range(len(streams) + 1)] if limit != "connections" else []
    for stream in streams:
        stream.close()


def test_only_this_route_takes_a_token_as_a_cookie(cluster):
    a = leader(cluster, token="a;b")
    a.headers = {"Cookie": "other=1; pgbaton_token=a%3Bb"}
    assert a.stream(STREAM).status == 200
    assert a.get(STREAM, headers={"Cookie": "pgbaton_token=wrong"}).status == 401
    assert a.get("/groups/g").status == a.delete("/groups/g/candidate").status == 401


def test_nodes_call_with_tls_and_tokens_and_say_when_they_cannot(cluster):
    authority = Authority(cluster.folder)
    certificate, key = authority.issue("node", "IP:127.0.0.1")
    a = cluster.serve("a", "g", ready=False, token="new", tls_cert=certificate, tls_key=key)
    a.tls = ssl.create_default_context(cafile=authority.certificate)
    a.wait_ready(), a.wait_leading("g"), a.feed("g", numbered(1, 2))
    tokens = cluster.folder / "tokens"
    tokens.write_text("old\nnew\n")
    no_proxy = {"https_proxy": f"http://127.0.0.1:{cluster.port()}"}
    o = cluster.serve("o", token_file=tokens, tls_ca=authority.certificate, env=no_proxy)
    o.headers = a.headers
    streams = [o.stream(STREAM) for _ in range(2)]
    assert [node_metric(o, "leaders_unreachable"), streams[0].status] == [1, 200]
    wait_for(lambda: node_metric(o, "leader_call_failures_total") > 3)
    assert o.log.count("cannot reach the leader") == 1 and "HTTP 401" in o.log

    tokens.write_text("new\n")
    o.signal(signal.SIGHUP)
    assert [wait_key(stream, 2) for stream in streams] == [[1, 2]] * 2
    assert node_metric(o, "leaders_unreachable") == 0

    assert "tls-ca" in cluster.cli("doctor", token="new").stdout
    doctor = cluster.cli("doctor", token="new", tls_ca=authority.certificate)
    assert "every advertised URL answers" in doctor.stdout


def test_doctor_names_a_url_that_is_dead_or_leads_to_another_node(cluster):
    a = cluster.serve("a")
    dead = f"http://127.0.0.1:{cluster.port()}"
    cluster.serve("b", advertise=a.url), cluster.serve("c", advertise=dead)
    report = cluster.cli("doctor").stdout
    assert f"node b at {a.url}: a answers there" in report and f"node c at {dead}" in report
    assert "node a at" not in report


def test_a_slow_client_holds_up_the_producer_as_on_the_leader(cluster):
    a = leader(cluster, buffer="1MiB", consumer_timeout="300ms")
    o = observer(cluster)
    watcher, slow = o.stream(STREAM + "?lossy=true", paused=True), o.stream(STREAM, paused=True)
    assert a.feed("g", numbered(1, 4000, 8000)).status == 200
    assert metric(a, "consumers_cut_off_total") == 1
    slow.resume(), watcher.resume()
    assert slow.wait_end() == "broken"
    assert keys(slow.lines) == list(range(1, len(slow.lines) + 1))
    wait_key(watcher, 4000)


@pytest.mark.unsanitized
@pytest.mark.parametrize("padding, count, clients", [(1000, 1000, 1000), (1000_000, 3, 200)])
def test_memory_is_bounded_with_many_slow_clients(cluster, padding, count, clients):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    a = leader(cluster, lease="10s")
    o = observer(cluster, lease="10s")
    slow = [socket.socket() for _ in range(clients)]
    try:
        for client in slow:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect(("127.0.0.1", o.port))
            client.sendall(head("GET", STREAM))
        wait_for(lambda: metric(a, "consumers") == clients, "every client to reach the leader")
        a.feed("g", numbered(1, count, padding))
        assert wait_key(o.stream(STREAM), count) == list(range(1, count + 1))
        long_lines_kib = 64 * 1024 if padding > 48 * 1024 else 0
        assert measure(o.pid).memory_kib < clients * 256 + long_lines_kib
        assert (node_metric(o, "subscribers_cut_off_total") > 0) == bool(long_lines_kib)
    finally:
        for client in slow:
            client.close()


def test_tail_moves_on_from_a_frozen_url_and_needs_no_database(cluster):
    a, b = leader_and_standby(cluster, key="seq")
    o = observer(cluster)
    nowhere = f"postgresql://127.0.0.1:{cluster.port()}/none"
    tail = cluster.tail("g", url=[o.url, b.url], db=nowhere, cursor="cursor")
    a.feed("g", numbered(1, 2)), b.feed("g", numbered(1, 4))
    wait_key(tail, 2)
    o.freeze(), a.kill()
    assert wait_key(tail, 4) == [1, 2, 3, 4]
    assert tail.stop() == 0 and json.loads((cluster.folder / "cursor").read_text())["key"] == 4


def test_a_leader_of_the_last_release_is_followed(cluster, release):
    a = leader(cluster, released=True)
    b = cluster.serve("b", "g", key="seq")
    a.feed("g", numbered(1, 3))
    events = b.stream(STREAM + "?after=1&digest=0123456789abcdef", headers=EVENTS)
    wait_for(lambda: fields(events, "id") == [b"2", b"3"])
