"""A primary and its asynchronous replica, on a wall clock that can be stepped."""

import shutil
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from harness import Database, Postgres, Proxy
from harness.closing import Closing
from harness.faketime import faketime
from harness.postgres import give_to_server

SCHEMA = "pgbaton"
SETTINGS = {
    "wal_retrieve_retry_interval": "200ms",
    "log_min_error_statement": "panic",
    # A step of the clock would count as silence, and end a base backup.
    "wal_sender_timeout": "0",
    "wal_receiver_timeout": "0",
}


class Lag(NamedTuple):
    """The time whose commits a promoted replica may lack."""

    start: float
    end: float


class Servers(Closing):
    """Clients reach the primary through link(), which follows a promotion as a DNS name would."""

    def __init__(self) -> None:
        # Not TMPDIR: the servers' user must reach it.
        self._clock = Path(tempfile.mkdtemp(prefix="pgbaton-clock-", dir="/tmp")) / "offset"
        give_to_server(self._clock.parent)
        self.lags: list[Lag] = []
        self._caught_up_at = 0.0
        self._ahead_seconds = 0
        self._links: list[Proxy] = []
        self._replica: Postgres | None = None
        self.step_clock(0)
        env = faketime(timestamp_file=self._clock, cache_duration=1)
        self.primary = Postgres(None, "scram-sha-256", env, None, **SETTINGS)

    @property
    def db(self) -> Database:
        return self.primary.database(SCHEMA)

    def link(self) -> Proxy:
        self._links.append(Proxy(self.primary.port))
        return self._links[-1]

    def step_clock(self, seconds: int) -> None:
        self._ahead_seconds += seconds
        draft = self._clock.with_suffix(".new")
        draft.write_text(f"+{self._ahead_seconds}\n")
        draft.chmod(0o644)
        draft.replace(self._clock)

    def catch_up(self) -> Postgres:
        """Returns a replica that has all commits so far, and makes one if the last was promoted."""
        self._replica = self._replica or self.primary.replica()
        self._caught_up_at = time.monotonic()
        self._replica.wait_replayed(self.primary)
        return self._replica

    def fail_over(self) -> None:
        """Crashes the primary and promotes the replica, however far behind it is."""
        assert self._replica
        with self.primary as old:
            old.crash()
            self._replica.promote()
            self._adopt_replica()

    def fail_over_at_once(self, *hidden: Proxy) -> None:
        """Cuts `hidden`, and has moved the other links long before a lease can run out."""
        assert self._replica
        self._replica.promote()  # no link leads to it yet
        others = [link for link in self._links if link not in hidden]
        with self.primary:
            for link in hidden:
                link.cut()
            for link in others:
                link.refuse()
            self._adopt_replica()
            for link in others:
                link.heal()

    def _adopt_replica(self) -> None:
        assert self._replica
        self.primary, self._replica = self._replica, None
        for link in self._links:
            link.retarget(self.primary.port)
        self.lags.append(Lag(self._caught_up_at, time.monotonic()))

    def close(self) -> None:
        for part in (*self._links, self._replica, self.primary):
            if part:
                part.close()
        shutil.rmtree(self._clock.parent, ignore_errors=True)
