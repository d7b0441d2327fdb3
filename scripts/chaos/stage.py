"""The nodes, and all the work that goes on while faults are thrown at them."""

import math
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass

from harness import Cluster, Node, Proxy, wait_for
from harness.ports import HOST

from . import journal, writers
from .feed import Feed, Ledger, Producer
from .servers import Servers

GROUP = "g"
LEASE_SECONDS = 2
RIDE_OUT_SECONDS = 16
RIDERS = ("a", "b", "c")  # the other node has to wait for their long leases
RECOVERY_SECONDS = 60
BUFFER = "4MiB"
FILL_STEPS, FILL_TUPLES = 8, 5000
# By node: how long its worker goes on after SIGTERM, whether it leaves an escapee, stop-timeout.
WORKERS = {
    "a": (0.6, False, "20s"),
    "b": (1.0, False, "20s"),
    "c": (0.0, True, "700ms"),
    "d": (math.inf, False, "2500ms"),
}
LONG_LIVED = ("a", "b")


@dataclass
class Member:
    """A node's place, which outlasts the process."""

    name: str
    link: Proxy  # to the database
    inbound: Proxy  # from other nodes, and from `tail`
    port: int
    node: Node
    producer: Producer


class Stage:
    def __init__(self, cluster: Cluster, servers: Servers, ride_out: bool) -> None:
        self.cluster, self.servers = cluster, servers
        self.riders = RIDERS if ride_out else ()
        self.log = cluster.epoch_log()
        self.epochs: list[int] = []
        self.leader = ""
        self._log_offset = 0
        self._latest_work = 0.0

        assert self.command("migrate"), "cannot install the schema"
        servers.db.sql(writers.TABLE)
        servers.catch_up()
        self.feed = Feed()
        self.consumer = cluster.tail(GROUP, db=servers.link(), after=0, skip_gaps=True)
        self.ledgers = [Ledger(self.consumer.stdout_path)]
        self.members = {name: self._join(name) for name in WORKERS}
        # One connection has to last the whole run.
        url = f"{self.members[LONG_LIVED[0]].node.url}/groups/{GROUP}/stream?after=0&keepalive=off"
        self.subscriber = cluster.spawn("curl", ["curl", "-qfsSN", url])
        self.ledgers.append(Ledger(self.subscriber.stdout_path))
        self.writers = cluster.own(writers.Writers(lambda: servers.db, GROUP, self.epochs))
        self.journal = cluster.own(journal.Journal(cluster, servers, self.nodes))
        self._fill_buffers()
        self.feed.flow()

    def nodes(self) -> list[Node]:
        return [member.node for member in self.members.values()]

    def delivered(self) -> int:
        """The highest key that every consumer has."""
        return min(ledger.highest for ledger in self.ledgers)

    def long_lived(self) -> dict[str, Node]:
        nodes = {f"node {name}": self.members[name].node for name in LONG_LIVED}
        return nodes | {"tail": self.consumer, "sink": self.journal.sinks[0]}

    def restart(self, member: Member) -> None:
        self.wait(lambda: not member.node.running, f"{member.name} to exit")
        member.node = self._serve(member.name, member.link, member.inbound, member.port)

    def command(self, *words: object) -> bool:
        return self.cluster.cli(*words, db=self.servers.db, timeout=90).returncode == 0

    def hand_over(self, name: str) -> None:
        """Tries once; a node that is backing off cannot take the group."""
        self.command("handover", GROUP, "--to", name, "--timeout", "10s")
        self.wait_recovered()

    def wait(self, condition: Callable[[], object], what: str) -> None:
        wait_for(lambda: self._observe() and condition(), what, RECOVERY_SECONDS)

    def pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() >= until, "time to pass")

    def wait_recovered(self) -> None:
        """Returns once all nodes are ready, and work, fenced writes and streams have gone on."""
        since, committed, fed = time.monotonic(), self.writers.committed, self.feed.last
        acknowledged = len(self.journal.batches)
        for consumer in (self.consumer, self.subscriber, self.journal.tail, *self.journal.sinks):
            assert consumer.running, f"{consumer.name} exited with {consumer.returncode}"
        for member in self.members.values():
            member.node.wait_ready(timeout=RECOVERY_SECONDS)
        self.wait(self._has_all_witnesses, "the nodes to be each other's witnesses")
        self.wait(lambda: self._latest_work > since, "singleton work to go on")
        self.wait(lambda: self.writers.committed > committed, "fenced writes to go on")
        self.wait(lambda: self.delivered() >= fed, "the stream to go on")
        self.wait(lambda: len(self.journal.batches) > acknowledged, "the journal to go on")
        self.wait(self.journal.has_mended, "lost commits to be written again")

    def _join(self, name: str) -> Member:
        close_seconds, escape, stop_timeout = WORKERS[name]
        worker = shlex.join(self.log.command(close_seconds, escape))
        (self.cluster.folder / f"{name}.ini").write_text(
            f"[group {GROUP}]\nkey = seq\nbuffer = {BUFFER}\nperiod = 8s\nfeed-timeout = 1s\n"
            f"stop-timeout = {stop_timeout}\n[service {GROUP}/work]\ncommand = exec {worker}\n"
            + journal.SETTINGS
        )
        link, port = self.servers.link(), self.cluster.port()
        inbound = self.cluster.proxy(port)
        node = self._serve(name, link, inbound, port)
        node.wait_ready()
        producer = Producer(f"{node.url}/groups/{GROUP}/tuples", self.feed, self.delivered)
        return Member(name, link, inbound, port, node, self.cluster.own(producer))

    def _serve(self, name: str, link: Proxy, inbound: Proxy, port: int) -> Node:
        flags = {"config": f"{name}.ini", "listen": f"{HOST}:{port}", "lease": LEASE_SECONDS}
        if name in self.riders:
            flags |= {"ride_out": RIDE_OUT_SECONDS, "advertise": f"http://{HOST}:{inbound.port}"}
        return self.cluster.serve(name, ready=False, db=link, **flags)

    def _has_all_witnesses(self) -> bool:
        query = f"SELECT count(*) FROM sessions WHERE cardinality(witnesses) = {len(RIDERS) - 1}"
        return int(self.servers.db.sql(query)) == len(self.riders)

    def _fill_buffers(self) -> None:
        """A buffer takes memory until it is full, which must not look like a leak."""
        for _ in range(FILL_STEPS):
            self.feed.add(FILL_TUPLES)
            self.wait(lambda: self.delivered() >= self.feed.last, "the first tuples")

    def _observe(self) -> bool:
        for ledger in self.ledgers:
            ledger.update()
        entries, self._log_offset = self.log.entries_from(self._log_offset)
        for entry in entries:
            if entry.event == "start":
                self.epochs.append(entry.epoch)
                self.leader = entry.node
            elif entry.event == "work":
                self._latest_work = entry.time
        return True
