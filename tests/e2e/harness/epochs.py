"""The proof that singleton work never overlaps: all workers append their epoch to one file."""

import sys
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from .waiting import TIMEOUT, wait_for


class Entry(NamedTuple):
    epoch: int
    node: str
    pid: int
    event: str  # start, work, term, closing, closed or escaped
    time: float  # as time.monotonic()


class EpochLog:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()

    def command(self, close_seconds: float = 0, escape: bool = False) -> list[str]:
        """A worker that goes on for close_seconds (math.inf: for ever) after SIGTERM.

        With escape it also leaves a writer in a session of its own, which ignores SIGTERM.
        """
        worker = Path(__file__).with_name("worker.py")
        options = [f"--close-seconds={close_seconds}", *(["--escape"] if escape else [])]
        return [sys.executable, "-IS", str(worker), str(self.path), *options]

    def entries(self) -> list[Entry]:
        return self.entries_from(0)[0]

    def entries_from(self, offset: int) -> tuple[list[Entry], int]:
        """The entries from that byte of the file on, and the offset of the next."""
        with self.path.open("rb") as file:
            file.seek(offset)
            lines = file.read().split(b"\n")[:-1]
        rows = (line.decode().split(" ") for line in lines)
        entries = [
            Entry(int(epoch), " ".join(node), int(pid), event, float(time))
            for epoch, *node, pid, event, time in rows
        ]
        return entries, offset + sum(len(line) + 1 for line in lines)

    def epochs(self) -> list[int]:
        """In the order of their first entries."""
        return list(dict.fromkeys(entry.epoch for entry in self.entries()))

    def wait_epoch(
        self, after: int = 0, node: str | None = None, timeout: float = TIMEOUT
    ) -> Entry:
        """Returns the first entry of an epoch above `after`, from `node` if one is named."""

        def first() -> Entry | None:
            later = (entry for entry in self.entries() if entry.epoch > after)
            return next((entry for entry in later if node in (None, entry.node)), None)

        return wait_for(first, f"work on {node or 'any node'} in an epoch above {after}", timeout)

    def overlaps(self) -> list[tuple[Entry, Entry]]:
        """Neighbouring entries in which the epoch falls, or two nodes share an epoch."""
        return [
            (first, second)
            for first, second in pairwise(self.entries())
            if second.epoch < first.epoch
            or (second.epoch == first.epoch and second.node != first.node)
        ]

    def check(self) -> None:
        assert self.entries(), "no worker ever ran"
        overlaps = self.overlaps()
        assert not overlaps, f"epochs interleave {len(overlaps)} times, first at {overlaps[0]}"
