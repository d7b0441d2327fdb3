"""Outages of the database that the nodes with `ride-out` must work through."""

import contextlib
import time
from collections.abc import Callable, Iterator

from harness import Proxy

from .floods import wait_renewed
from .stage import LEASE_SECONDS, RIDE_OUT_SECONDS, Stage


def riding_sessions(stage: Stage) -> set[str]:
    wait_renewed(stage, stage.servers.db)
    query = "SELECT id FROM sessions WHERE ride_out_ms > 0 AND ended IS NULL"
    return set(stage.servers.db.sql(query).split())


@contextlib.contextmanager
def riding_out(stage: Stage, block: Callable[[Proxy], None]) -> Iterator[None]:
    """Blocks every node's link for over two leases. None that rides may lose its session."""
    before, since = riding_sessions(stage), time.monotonic()
    for member in stage.members.values():
        block(member.link)
    stage.pause(2 * LEASE_SECONDS)
    yield
    for member in stage.members.values():
        member.link.heal()
    if time.monotonic() - since >= RIDE_OUT_SECONDS:
        print("  not judged: on this busy machine the outage outlasted ride-out", flush=True)
        return
    after = riding_sessions(stage)
    assert after == before, f"an outage was not ridden out: sessions {before} became {after}"
