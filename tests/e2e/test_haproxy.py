"""examples/haproxy.cfg and haproxy-leader.cfg, with real HAProxy."""

import re
import shutil
import threading
from collections import Counter
from http.client import HTTPException

import pytest
from harness import Stream, holds_for, request, wait_for
from harness.closing import Closing
from harness.cluster import ROOT

# Longer than HAProxy takes to mark a server down.
CHECKS_SECONDS = 1.2


@pytest.fixture
def nodes(cluster):
    return [cluster.serve(name, "orders", key="seq") for name in "abc"]


def start_haproxy(cluster, nodes, name):
    ports = dict(zip(["7421", "7422", "7423"], [node.port for node in nodes]))
    ports["7400"] = cluster.port()
    example = (ROOT / "examples" / name).read_text()
    config = cluster.folder / "haproxy.cfg"
    config.write_text(re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: str(ports[port[0]]), example))
    haproxy = shutil.which("haproxy") or "/usr/sbin/haproxy"
    cluster.spawn("haproxy", [haproxy, "-db", "-n", "100", "-f", config])
    return f"http://127.0.0.1:{ports['7400']}/groups/orders"


@pytest.fixture
def front(cluster, nodes):
    return start_haproxy(cluster, nodes, "haproxy-leader.cfg")


def test_behind_one_plain_address_a_stream_goes_on_through_a_handover(cluster, nodes):
    front = start_haproxy(cluster, nodes, "haproxy.cfg")
    wait_for(lambda: request("GET", f"{front}/leader").json.get("leader_id"), "a leader")
    streams = [cluster.own(Stream(f"{front}/stream")) for _ in nodes]
    for count in (1, 2):
        for node in nodes:
            node.feed("orders", [{"seq": count}])
        assert all(stream.wait_lines(count)[-1] == b'{"seq":%d}' % count for stream in streams)
        assert request("POST", f"{front}/handover").status == 200
    assert request("POST", f"{front}/tuples", '{"seq":3}\n').status == 405

    for node in nodes:
        node.kill()
    events = {"Accept": "text/event-stream"}
    wait_for(lambda: request("GET", f"{front}/stream", headers=events).text == "retry: 1000\n\n")
    assert request("GET", f"{front}/stream").status == 503


def wait_only_reaches(front, node):
    def answers_as_node():
        response = request("GET", f"{front}/leader", timeout=5)
        return response.status == 200 and response.json["id"] == node.name

    wait_for(lambda: all(answers_as_node() for _ in range(6)), f"HAProxy to pick {node.name}")


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_a_consumer_follows_the_leader_through_one_address(cluster, nodes, front, fault):
    leader = cluster.wait_leader("orders", nodes)
    survivors = [node for node in nodes if node is not leader]
    wait_only_reaches(front, leader)
    first = cluster.own(Stream(f"{front}/tuples"))
    for node in nodes:
        node.feed("orders", [{"seq": 1}])
    assert first.wait_lines(1) == [b'{"seq":1}']

    getattr(leader, fault)()
    for node in survivors:
        node.feed("orders", [{"seq": 2}])
    assert first.wait_end() == "broken"
    wait_only_reaches(front, cluster.wait_leader("orders", survivors))
    assert cluster.own(Stream(f"{front}/tuples?after=1")).wait_lines(1) == [b'{"seq":2}']


class Load(Closing):
    """Clients that ask without a pause, and count 200 or the text of each failure."""

    def __init__(self, *urls):
        self._outcomes = []
        self._stopped = threading.Event()
        self._threads = [threading.Thread(target=self._ask, args=[url]) for url in urls]
        for thread in self._threads:
            thread.start()

    def _ask(self, url):
        while not self._stopped.is_set():
            try:
                reply = request("GET", url)
                self._outcomes.append(200 if reply.status == 200 else reply.text)
            except (OSError, HTTPException) as error:
                self._outcomes.append(repr(error))

    def close(self):
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def finish(self):
        self.close()
        return Counter(self._outcomes)


def test_no_request_fails_in_a_slow_handover_or_when_the_leader_stops(cluster, nodes, front):
    first = cluster.wait_leader("orders", nodes)
    second, third = (node for node in nodes if node is not first)
    wait_only_reaches(front, first)
    consumer = cluster.own(Stream(f"{front}/tuples"))
    # This request is still under way on the old leader when the new one begins.
    control = cluster.own(Stream(f"{front}/ports/control"))
    load = cluster.own(Load(f"{front}/leader", f"{front}/leader", f"{front}/history"))

    with cluster.db.session() as fenced:
        fenced.sql(f"BEGIN; SELECT fence('orders', {first.wait_leading('orders')})")
        handover = cluster.start("handover", "orders", to=second.name)
        assert consumer.wait_end() == "clean"
        holds_for(lambda: fenced.sql("SELECT 1") and handover.running, CHECKS_SECONDS, "no leader")
    assert handover.wait() == 0
    wait_only_reaches(front, second)
    wait_for(lambda: control.end or control.json[-1]["leader_id"] == second.name, "the news")
    assert control.end is None

    assert second.stop() == 0
    wait_only_reaches(front, cluster.wait_leader("orders", [first, third]))
    outcomes = load.finish()
    assert list(outcomes) == [200], outcomes


def test_a_feed_that_would_reach_only_the_leader_is_refused(cluster, nodes, front):
    wait_only_reaches(front, cluster.wait_leader("orders", nodes))
    assert request("POST", f"{front}/tuples", '{"seq":1}\n').status == 405
