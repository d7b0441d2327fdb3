"""Singleton work and a keyed stream on several nodes, to run while the database fails."""

import contextlib
import json
import shlex
import threading
from collections.abc import Mapping
from typing import Any

from .closing import Closing
from .cluster import Cluster, Node
from .ports import HOST
from .waiting import wait_for

GROUP = "g"


def url_with_hosts(cluster: Cluster, *ports: int) -> str:
    """The cluster's URI with several hosts."""
    hosts = ",".join(f"{HOST}:{port}" for port in ports)
    return cluster.db.url.replace(f"{HOST}:{cluster.db.server.port}", hosts)


class Workload(Closing):
    """Starts a node for each name in `places`, whose value is its db=; the first one leads.

    All are fed the same tuples until check(). The consumer finds the leader through `consumer_db`.
    """

    def __init__(
        self, cluster: Cluster, places: Mapping[str, Any], consumer_db: Any = None, **flags: Any
    ) -> None:
        self.log = cluster.epoch_log()
        config = cluster.folder / "workload.ini"
        command = shlex.join(self.log.command(close_seconds=1))
        config.write_text(
            f"[group {GROUP}]\nkey = seq\n[service {GROUP}/work]\ncommand = exec {command}\n"
        )
        self.nodes: dict[str, Node] = {}
        for name, db in places.items():
            self.nodes[name] = cluster.serve(name, db=db, config=config, **flags)
            self.first = self.log.wait_epoch()
        self.consumer = cluster.tail(GROUP, db=consumer_db)
        self._fed = 0
        self._done = threading.Event()
        self._feeder = threading.Thread(target=self._feed, daemon=True)
        self._feeder.start()
        cluster.own(self)
        self.consumer.wait_lines(1)

    def check(self) -> None:
        """Work goes on, it never overlapped, and the consumer got each tuple once, in order."""
        written, fed = len(self.log.entries()), self._fed
        wait_for(lambda: self._fed > fed and len(self.log.entries()) > written, "work to go on")
        self.close()
        received = [json.loads(line)["seq"] for line in self.consumer.wait_lines(self._fed)]
        assert received == list(range(1, self._fed + 1))
        self.log.check()
        starts = [entry.epoch for entry in self.log.entries() if entry.event == "start"]
        assert len(starts) == len(set(starts)), "an epoch started twice"

    def close(self) -> None:
        self._done.set()
        self._feeder.join()

    def _feed(self) -> None:
        while not self._done.wait(0.05):
            for node in self.nodes.values():
                # Some scenarios kill a node.
                with contextlib.suppress(ConnectionError):
                    node.feed(GROUP, [{"seq": self._fed + 1}])
            self._fed += 1
