"""The steps of the demo."""

import itertools
import json
import math
import threading
import time

from harness import Cluster, Node, binary, wait_for

from .feeder import Feeder
from .journal import show_journal
from .screen import Screen
from .tuples import numbered, tally

GROUP = "demo"
LEASE = "10s"
PATIENCE_SECONDS = 30
MAX_BYTES_PER_SECOND = 2 << 20
MAX_SECONDS_PER_TUPLE = 0.25


class Interrupted(Exception):
    pass


class Story:
    """`interrupted` is looked at only between steps, so that no process is left half started."""

    def __init__(self, cluster: Cluster, lines: list[str], interrupted: threading.Event) -> None:
        self.cluster = cluster
        self.lines = lines
        self.tuples = [numbered(number, line) for number, line in enumerate(lines, 1)]
        self.interrupted = interrupted
        self.screen = Screen()
        self.nodes: list[Node] = []
        self.received: list[bytes] = []
        self.read_bytes = 0

    def play(self, seconds: float) -> bool:
        """Returns whether the consumer got every tuple once and in order, and a table too."""
        leader = self.start_nodes()
        total = len(self.tuples)
        self.screen.say(f"\nFeeding {total:,} lines to every node, numbered as tuples", "bold")
        self.screen.say(f"  One consumer, `pgbaton tail {GROUP}`, prints:")
        consumer = self.cluster.tail(GROUP)
        seconds = max(seconds, sum(map(len, self.tuples)) / MAX_BYTES_PER_SECOND)
        rate = max(total / seconds, 1 / MAX_SECONDS_PER_TUPLE)
        with Feeder(self.nodes, GROUP, self.tuples, rate) as feeder:
            self.watch(consumer, feeder, until=math.ceil(total / 2))
            self.kill(leader)
            self.watch(consumer, feeder, until=total)
        consumer.stop()
        if not self.report(consumer):
            return False
        self.pause(0)
        return show_journal(
            self.cluster, [node for node in self.nodes if node.running], self.tuples
        )

    def start_nodes(self) -> Node:
        self.screen.say(f'\nStarting three candidates for the group "{GROUP}"', "bold")
        self.nodes = [self.start_node(name) for name in "abc"]
        leader = self.wait_leader()
        self.show_nodes()
        return leader

    def start_node(self, name: str) -> Node:
        self.pause(0)
        return self.cluster.serve(name, GROUP, key="seq", lease=LEASE)

    def wait_leader(self) -> Node:
        def leader() -> Node | None:
            self.pause(0)
            return next((node for node in self.nodes if node.running and node.leads(GROUP)), None)

        return wait_for(leader, "a leader", PATIENCE_SECONDS, interval=0.002)

    def show_nodes(self) -> None:
        for node in self.nodes:
            epoch = node.status(GROUP)["epoch"] if node.running else None
            role = f"leads, epoch {epoch}" if epoch else "stands by" if node.running else "dead"
            style = "green" if epoch else None if node.running else "red"
            self.screen.say(f"  {node.name}  {node.url}  pid {node.pid:<8} {role}", style)

    def watch(self, consumer: Node, feeder: Feeder, until: int) -> None:
        """Shows what the consumer prints, until it has tuple number `until` or nothing comes."""
        total = len(self.tuples)
        last_news = next_sample = time.monotonic()
        number = 0
        while consumer.running and time.monotonic() - last_news < PATIENCE_SECONDS:
            if self.read(consumer):
                last_news = time.monotonic()
            if self.received:
                latest = json.loads(self.received[-1])
                done = latest["seq"] >= until
                if latest["seq"] != number and (done or last_news >= next_sample):
                    number, next_sample = latest["seq"], last_news + 0.7
                    self.screen.quote(f"  {number:>8,}  {latest['line']}")
                if done:
                    return
            counts = f"fed {feeder.sent:,}, received {len(self.received):,}"
            self.screen.progress(len(self.received), total, counts)
            self.pause(0.05)

    def read(self, consumer: Node) -> bool:
        with consumer.stdout_path.open("rb") as output:
            output.seek(self.read_bytes)
            lines = output.read().split(b"\n")[:-1]
        self.read_bytes += sum(len(line) + 1 for line in lines)
        self.received += lines
        return bool(lines)

    def kill(self, leader: Node) -> None:
        self.screen.say()
        self.screen.say(f"Killing the leader, {leader.name}: kill -9 {leader.pid}", "bold")
        killed_at = time.monotonic()
        leader.kill()
        successor = self.wait_leader()
        elapsed_ms = (time.monotonic() - killed_at) * 1000
        self.show_nodes()
        self.screen.say(
            f"  {successor.name} took over after {elapsed_ms:,.0f} ms (the lease is {LEASE})."
            " The consumer goes on:"
        )

    def report(self, consumer: Node) -> bool:
        self.read(consumer)
        count = tally(self.tuples, self.received)
        verdict = f"{count.lost:,} lost, {count.repeated:,} repeated"
        if count.out_of_order or count.altered:
            verdict += f", {count.out_of_order:,} out of order, {count.altered:,} altered"
        self.screen.say()
        self.screen.say(
            f"{len(self.tuples):,} fed, {len(self.received):,} received: {verdict}",
            "green" if count.perfect else "red",
        )
        return count.perfect

    def keep_running(self) -> None:
        """Brings the dead nodes back and feeds all three slowly, until interrupted."""
        self.nodes = [node if node.running else self.start_node(node.name) for node in self.nodes]
        server, url = self.cluster.db.server, self.nodes[0].url
        self.screen.say("\nStill running and fed; Ctrl-C ends it all", "bold")
        self.show_nodes()
        self.screen.say(
            f"\nThe dashboard is at {url}/. In another terminal, try:\n"
            f"  curl {url}/groups/{GROUP}/leader\n"
            f"  curl -NL {url}/groups/{GROUP}/tuples\n"
            f"  export PGBATON_DB='host={server.folder} port={server.port}"
            f" user={server.role} dbname={server.dbname}'\n"
            f"  {binary()} status\n"
            f"  {binary()} handover {GROUP}"
        )
        more = enumerate(itertools.cycle(self.lines), len(self.lines) + 1)
        with Feeder(self.nodes, GROUP, itertools.starmap(numbered, more), per_second=5):
            while not self.interrupted.is_set():
                time.sleep(0.1)

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)
        if self.interrupted.is_set():
            raise Interrupted
