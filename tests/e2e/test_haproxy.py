"""examples/haproxy.cfg, with real HAProxy."""

import re
import shutil

import pytest
from harness import Stream, request, wait_for
from harness.cluster import ROOT


@pytest.fixture
def nodes(cluster):
    return [cluster.serve(name, "orders", key="seq") for name in "abc"]


@pytest.fixture
def front(cluster, nodes):
    ports = dict(zip(["7421", "7422", "7423"], [node.port for node in nodes]))
    ports["7400"] = cluster.port()
    example = (ROOT / "examples/haproxy.cfg").read_text()
    config = cluster.folder / "haproxy.cfg"
    config.write_text(re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: str(ports[port[0]]), example))
    haproxy = shutil.which("haproxy") or "/usr/sbin/haproxy"
    cluster.spawn("haproxy", [haproxy, "-db", "-n", "100", "-f", config])
    return f"http://127.0.0.1:{ports['7400']}/groups/orders"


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


def test_a_feed_that_would_reach_only_the_leader_is_refused(cluster, nodes, front):
    wait_only_reaches(front, cluster.wait_leader("orders", nodes))
    assert request("POST", f"{front}/tuples", '{"seq":1}\n').status == 405
