"""Feeds that die, pause or run out of step, and takeovers of every kind under them."""

import contextlib
import os
import random
import threading
import time

from harness import holds_for, wait_for
from tuples import PORTS, keys, leader_and_standby, numbered, wait_key

ROUNDS = int(os.environ.get("PGBATON_TEST_TAKEOVERS", "4"))
FAULTS = ("kill", "freeze", "stop", "cut")


class Source:
    """Makes `rate` numbered tuples a second, and feeds them to nodes, each with its own delay."""

    def __init__(self, rate=200):
        self.rate = rate
        self.began = time.monotonic()
        self.last = None
        self.feeds = {}

    def newest(self, delay=0):
        made = max(0, int((time.monotonic() - self.began - delay) * self.rate))
        return made if self.last is None else min(made, self.last)

    def attach(self, node, first=1, delay=0):
        stop = threading.Event()
        thread = threading.Thread(target=self._feed, args=(node, first, delay, stop), daemon=True)
        self.feeds[node] = stop, thread
        thread.start()

    def detach(self, node):
        stop, thread = self.feeds.pop(node)
        stop.set()
        thread.join()

    def close(self):
        for node in list(self.feeds):
            node.thaw()
            self.detach(node)

    def _feed(self, node, first, delay, stop):
        while not stop.wait(0.03):
            last = self.newest(delay)
            with contextlib.suppress(OSError):
                if node.feed("g", numbered(first, last)).status == 200:
                    first = max(first, last + 1)


def test_a_leader_whose_feed_dies_yields_and_nothing_is_lost(cluster):
    a, b = leader_and_standby(cluster, key="seq", period="2s")
    first, second = a.stream(f"{PORTS}/out"), b.stream(f"{PORTS}/out")
    source = cluster.own(Source())
    source.attach(a), source.attach(b)
    first.wait_lines(50)
    source.detach(a)
    epoch = b.wait_leading("g")
    holds_for(lambda: b.status("g")["epoch"] == epoch, 2.5, "b's leadership")

    source.last = source.newest() + 1
    assert keys(first.lines) + wait_key(second, source.last) == list(range(1, source.last + 1))
    assert "feed_timeout" in [row["reason"] for row in b.get("/groups/g/history").json["history"]]


def test_a_feed_that_pauses_everywhere_moves_nothing(cluster):
    a, b = leader_and_standby(cluster, feed_timeout="500ms")
    epoch = a.status("g")["epoch"]
    for pause in range(2):
        for node in (b, a) if pause else (a, b):
            node.feed("g", numbered(1, 3))
        holds_for(lambda: a.status("g")["epoch"] == epoch, 1.5, "a's leadership")


def test_a_candidate_with_a_full_window_is_preferred(cluster):
    a, b = leader_and_standby(cluster, period="3s")
    source = cluster.own(Source())
    source.attach(a), source.attach(b)

    def full_windows():
        return {c["id"] for c in a.get("/groups/g").json["candidates"] if c["full_window"]}

    wait_for(lambda: "b" in full_windows(), "b's window to fill")
    newcomer = cluster.serve("c", "g", period="3s", priority=9)
    source.attach(newcomer, source.newest())
    a.stop()
    assert cluster.wait_leader("g", [b, newcomer]) is b


def test_a_consumer_gets_each_tuple_once_and_in_order_over_mixed_takeovers(cluster):
    chance = random.Random(ROUNDS)
    faults = [FAULTS[number % len(FAULTS)] for number in range(ROUNDS)]
    chance.shuffle(faults)
    source, links, ports = cluster.own(Source()), {}, []

    def start(name, first):
        link = cluster.proxy()
        node = cluster.serve(name, "g", key="seq", period="5s", db=link)
        links[node] = link
        ports.append(node.stream(f"{PORTS}/out"))
        source.attach(node, first, delay=chance.uniform(0, 0.8))

    for name in "abc":
        start(name, 1)
    tail = cluster.tail("g", after=0)

    for fault in faults:
        leader = cluster.wait_leader("g", list(links))
        tail.wait_lines(len(tail.lines) + chance.randrange(20, 100))
        if fault == "kill":
            leader.kill(tree=chance.random() < 0.3)
        elif fault == "freeze":
            leader.freeze(tree=chance.random() < 0.5)
        elif fault == "stop":
            assert leader.stop() == 0
        else:
            links[leader].cut()
        cluster.wait_leader("g", [node for node in links if node is not leader])

        if leader.running:
            leader.thaw()
            links[leader].heal()
            leader.wait_ready()
        else:
            source.detach(leader)
            links.pop(leader).close()
            # As a queue would, the source gives a new replica some of the past.
            start(leader.name, max(1, source.newest(delay=5)))
        assert tail.running, tail.log

    source.last = source.newest() + 1
    everything = list(range(1, source.last + 1))
    assert wait_key(tail, source.last) == everything

    # Consumers with no cursor may get a tuple twice, but together they miss none.
    def put_out():
        return [key for port in ports for key in keys(port.lines[:])]

    wait_for(lambda: source.last in put_out(), "the last tuple on a port")
    assert sorted(set(put_out())) == everything
    print(f"{ROUNDS} takeovers, {source.last} tuples; the ports put out {len(put_out())}")
