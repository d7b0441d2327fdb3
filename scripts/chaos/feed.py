"""One endless keyed feed for all nodes, and the account of what came out at the other end."""

import contextlib
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

from harness import Upload
from harness.closing import Closing

TUPLES_PER_SECOND = 200
TICK_SECONDS = 0.05
BATCH = 1000
KEY = re.compile(rb'\{"seq":(\d+),')


def tuple_for(key: int) -> bytes:
    return b'{"seq":%d,"text":"%s"}' % (key, b"%010d" % key * (1 + key % 19))


class Ledger:
    """Follows the consumer's output. A line that was never fed is damaged, and no tuple."""

    def __init__(self, path: Path) -> None:
        self.highest = self.received = self.repeated = self.damaged = 0
        self._path = path
        self._offset = 0

    def update(self) -> int:
        """Reads what is new, and returns the highest key."""
        with self._path.open("rb") as output:
            output.seek(self._offset)
            for line in output.read().split(b"\n")[:-1]:
                self._offset += len(line) + 1
                self._enter(line)
        return self.highest

    def _enter(self, line: bytes) -> None:
        match = KEY.match(line)
        if not match or line != tuple_for(key := int(match[1])):
            self.damaged += 1
        elif key > self.highest:
            self.highest = key
            self.received += 1
        else:
            self.repeated += 1


class Feed:
    """The keys 1 to `last` exist. Once it flows, `last` rises with the time."""

    def __init__(self) -> None:
        self._fixed = 0
        self._since: float | None = None

    @property
    def last(self) -> int:
        since = self._since
        flowed = 0 if since is None else (time.monotonic() - since) * TUPLES_PER_SECOND
        return self._fixed + int(flowed)

    def add(self, count: int) -> None:
        self._fixed += count

    def flow(self) -> None:
        self._since = time.monotonic()

    def end(self) -> int:
        last, self._since = self.last, None
        # A producer may have read a later time in between.
        self._fixed = last + TUPLES_PER_SECOND
        return self._fixed


class Producer(Closing):
    """Uploads the feed to one address. After a break it resends from what all consumers have."""

    def __init__(self, url: str, feed: Feed, delivered: Callable[[], int]) -> None:
        self.stalled = False
        self._url, self._feed, self._delivered = url, feed, delivered
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopped.wait(TICK_SECONDS):
            with contextlib.suppress(OSError), Upload(self._url) as upload:
                self._pour(upload, max(self._delivered() - 1, 0))

    def _pour(self, upload: Upload, sent: int) -> None:
        while not self._stopped.wait(TICK_SECONDS) and not upload.answered:
            while not self.stalled and (keys := range(sent + 1, self._feed.last + 1)[:BATCH]):
                upload.send(*map(tuple_for, keys))
                sent = keys[-1]
