"""A second group, with a journal: its producer, its consumers, and the account of its tuples."""

import contextlib
import http.client
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from harness import Cluster, Node
from harness.closing import Closing

from .feed import TICK_SECONDS, tuple_for
from .servers import Lag, Servers

GROUP = "j"
# The clock's steps must prune nothing, and the buffer must be full before memory is watched.
SETTINGS = f"[group {GROUP}]\nkey = seq\njournal = 3650d\nbuffer = 512KiB\n"
FILL_TUPLES = 6000
BATCH = 5
TWO_NODES_CHANCE = 0.3
PATIENCE_SECONDS = 1


@dataclass
class Batch:
    """Tuples that `nodes` have acknowledged."""

    keys: range
    sent_at: float
    acknowledged_at: float = 0
    nodes: list[Node] = field(default_factory=list)

    def may_be_rolled_back(self, lags: Sequence[Lag]) -> bool:
        return any(self.acknowledged_at >= lag.start and self.sent_at <= lag.end for lag in lags)

    def may_be_lost(self, lags: Sequence[Lag]) -> bool:
        """A node that still runs must write it again."""
        return self.may_be_rolled_back(lags) and not any(node.running for node in self.nodes)


@dataclass(frozen=True)
class Account:
    acknowledged: int = 0
    excused: int = 0  # lost with a replica's lag and all the nodes that had them
    lost: int = 0
    repeated: int = 0
    sink_errors: int = 0
    tail_errors: int = 0

    @property
    def passed(self) -> bool:
        return not (self.lost or self.repeated or self.sink_errors or self.tail_errors)


def settle_account(
    batches: Sequence[Batch],
    lags: Sequence[Lag],
    excused: set[int],
    *,
    stored: list[bytes],
    table: list[bytes],
    printed: list[bytes],
) -> Account:
    """The table must equal the journal. So must `tail`, but for what a promotion rolled back."""
    acknowledged = {key for batch in batches for key in batch.keys}
    journal, rows = Counter(stored), Counter(table)
    missing = {key for key in acknowledged if tuple_for(key) not in journal}
    doubtful = {
        tuple_for(key) for batch in batches if batch.may_be_rolled_back(lags) for key in batch.keys
    }
    in_order = [[line for line in lines if line not in doubtful] for lines in (stored, printed)]
    unseen = len(journal.keys() - set(printed))
    return Account(
        acknowledged=len(acknowledged),
        excused=len(missing & excused),
        lost=len(missing - excused),
        repeated=journal.total() - len(journal),
        sink_errors=((journal - rows) + (rows - journal)).total(),
        tail_errors=unseen or int(in_order[0] != in_order[1]),
    )


class Journal(Closing):
    """Posts each batch to one node or two, and again to others until one has acknowledged it."""

    def __init__(self, cluster: Cluster, servers: Servers, nodes: Callable[[], list[Node]]) -> None:
        self.batches: list[Batch] = []
        self._cluster, self._servers, self._nodes = cluster, servers, nodes
        self._excused: set[int] = set()
        self._checked = 0  # batches
        servers.db.sql("CREATE TABLE sunk (line text)")
        for node in nodes():
            assert self._post(node, range(1, FILL_TUPLES + 1), 60), "cannot fill the journal"
        self._sink_link = servers.link()
        self.sinks = [self.start_sink(), self.start_sink()]
        self.tail = cluster.tail(GROUP, db=servers.link(), **{"from": "oldest"})
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._produce, daemon=True)
        self._thread.start()

    def start_sink(self) -> Node:
        statement = f"INSERT INTO {self._servers.db.schema}.sunk SELECT line FROM tuples"
        return self._cluster.start("sink", GROUP, consumer="c", sql=statement, db=self._sink_link)

    def has_mended(self) -> bool:
        """Whether the journal has all that is newly acknowledged, but for what may be lost."""
        batches = self.batches[self._checked :]
        wanted = ",".join(str(key) for batch in batches for key in batch.keys)
        query = f"SELECT unnest('{{{wanted}}}'::text[]) key EXCEPT SELECT key FROM tuples"
        missing = set(map(int, self._servers.db.sql(query).split()))
        lags = self._servers.lags
        if missing - {key for batch in batches if batch.may_be_lost(lags) for key in batch.keys}:
            return False
        self._excused |= missing
        self._checked += len(batches)
        return True

    def is_consumed(self) -> bool:
        stored = self._lines("tuples")
        return len(self._lines("sunk")) >= len(stored) and set(stored) <= set(self.tail.lines)

    def account(self) -> Account:
        return settle_account(
            self.batches,
            self._servers.lags,
            self._excused,
            stored=self._lines("tuples ORDER BY position"),
            table=self._lines("sunk"),
            printed=self.tail.lines,
        )

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _lines(self, source: str) -> list[bytes]:
        return self._servers.db.sql(f"SELECT line FROM {source}").encode().splitlines()

    def _post(self, node: Node, keys: range, seconds: float = PATIENCE_SECONDS) -> bool:
        body = b"\n".join(map(tuple_for, keys))
        with contextlib.suppress(OSError, http.client.HTTPException):
            return node.post(f"/groups/{GROUP}/tuples", body, timeout=seconds).status == 200
        return False

    def _produce(self) -> None:
        first = FILL_TUPLES + 1
        batch = None
        while not self._stopped.wait(TICK_SECONDS):
            batch = batch or Batch(range(first, first + BATCH), time.monotonic())
            chosen = random.sample(self._nodes(), 1 + (random.random() < TWO_NODES_CHANCE))
            batch.nodes = [node for node in chosen if self._post(node, batch.keys)]
            if batch.nodes:
                batch.acknowledged_at = time.monotonic()
                self.batches.append(batch)
                first, batch = first + BATCH, None
