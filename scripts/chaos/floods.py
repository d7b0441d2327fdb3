"""Floods of requests, under which no node may lose its lease."""

import contextlib
import sys
from collections.abc import Iterator

from harness import Database, Node

from .clients import TUPLE_MIB, UPLOAD_GROUP
from .stage import LEASE_SECONDS, RECOVERY_SECONDS, Stage

CROWD = 10_000


def beats(db: Database) -> dict[int, int]:
    """By live session."""
    rows = db.rows("SELECT id, beat FROM sessions WHERE ended IS NULL")
    return {row["id"]: row["beat"] for row in rows}


def wait_renewed(stage: Stage, db: Database) -> set[int]:
    """Returns the live sessions once each has reported all that happened to it so far."""
    before = beats(db)

    def renewed() -> bool:
        return all(beat >= before.get(session, 0) + 2 for session, beat in beats(db).items())

    stage.wait(renewed, "every node to renew its lease")
    return set(beats(db))


@contextlib.contextmanager
def keeping_leases(stage: Stage, db: Database, kind: str) -> Iterator[None]:
    """A leader stops before its session is lost, so both are looked for."""

    def leases() -> tuple[set[int], str]:
        expired = "SELECT max(epoch) FROM history WHERE reason = 'lease_expired'"
        return wait_renewed(stage, db), db.sql(expired)

    before = leases()
    yield
    after = leases()
    change = f"the sessions and the last epoch that expired went from {before} to {after}"
    assert after == before, f"a node lost its lease in a flood of {kind}: {change}"


@contextlib.contextmanager
def flooding(stage: Stage, node: Node, db: Database, kind: str) -> Iterator[None]:
    """Lasts for over a lease from the node's first answer."""
    command = [sys.executable, "-m", "chaos.clients", kind, node.port]
    with keeping_leases(stage, db, kind), stage.cluster.spawn("flood", command) as clients:
        stage.wait(lambda: clients.lines or not clients.running, f"an answer to the {kind}")
        stage.pause(1.5 * LEASE_SECONDS)
        yield
        assert clients.running, f"the flood of {kind} failed:\n{clients.log}"


@contextlib.contextmanager
def flooding_crowded_node(stage: Stage, kind: str) -> Iterator[None]:
    """Floods a further node, to which each request is costly: it leads many groups, and takes
    huge tuples. It has a schema of its own, so that the other faults stay quick."""
    db = stage.servers.primary.database()
    config = stage.cluster.folder / "crowded.ini"
    config.write_text(
        f"[group {UPLOAD_GROUP}]\nmax-tuple = {TUPLE_MIB + 1}MiB\nbuffer = {2 * TUPLE_MIB}MiB\n"
        + "".join(f"[group {number}]\n" for number in range(CROWD))
    )
    options = {"db": db, "config": config, "lease": LEASE_SECONDS, "log_level": "warn"}
    with stage.cluster.serve("crowded", ready=False, **options) as node:
        node.wait_ready(timeout=RECOVERY_SECONDS)
        stage.wait(lambda: int(db.sql("SELECT count(*) FROM leaders")) > CROWD, "its elections")
        with flooding(stage, node, db, kind):
            yield
        assert node.stop(RECOVERY_SECONDS) == 0, "the crowded node did not stop in order"
    db.sql(f"DROP SCHEMA {db.schema} CASCADE")
