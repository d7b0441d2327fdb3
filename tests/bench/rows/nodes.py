"""Many nodes in one election: what a beat costs the database, and how fast a takeover is."""

import contextlib
import os
import random
import select
import signal
import time
from collections.abc import Callable, Iterator
from functools import partial

from harness import Cluster, Node, wait_for

from ..results import Sample, Table, Target, Trials
from ..rig import Rig, cpu_seconds, start_postgres

FEW, MANY, WITH_SNAPSHOT = 3, 300, 100
QUICK = 12
LEASE_SECONDS = 10  # the default
BEATS_AN_HOUR = 3600 * 5 // LEASE_SECONDS
PATIENCE_SECONDS = 120
KILLS = 9


class Fleet:
    """Nodes of `pgbaton run` in one group, whose commands all print into one pipe."""

    def __init__(self, cluster: Cluster, output: int, commands_output: int, size: int) -> None:
        self.cluster = cluster
        self.output = output
        self.commands_output = commands_output
        self.size = size
        self.nodes: dict[str, Node] = {}
        self._add_node()
        self.leader = self._next_leader()
        self._fill()

    def _add_node(self) -> None:
        name = f"node{len(self.cluster.processes)}"
        command = ["sh", "-c", f"echo {name}; exec sleep 600"]
        self.nodes[name] = self.cluster.run(
            name, "bench", command, lease=LEASE_SECONDS, stdout=self.commands_output
        )

    def _fill(self) -> None:
        while len(self.nodes) < self.size:
            self._add_node()
        wait_for(self._is_whole, f"{self.size} candidates", PATIENCE_SECONDS, 0.1)

    def _is_whole(self) -> bool:
        return self.cluster.db.sql("SELECT count(*) FROM candidates") == str(self.size)

    def _next_leader(self) -> str:
        assert select.select([self.output], [], [], 30)[0], "no node started its command"
        return os.read(self.output, 100).decode().strip()

    def stays_as_it_is(self, seconds: float) -> None:
        assert not select.select([self.output], [], [], seconds)[0], "another command started"

    def kill_leader(self) -> Sample:
        """A new node then takes its place."""
        self.stays_as_it_is(LEASE_SECONDS / 10 + random.uniform(0, 0.2))
        victim = self.nodes.pop(self.leader)
        signalled = time.perf_counter()
        os.killpg(victim.pid, signal.SIGKILL)
        self.leader = self._next_leader()
        seconds = time.perf_counter() - signalled
        self.stays_as_it_is(0.3)
        self._fill()
        return {"ms": seconds * 1000}

    def stop(self) -> None:
        """All at once. The cluster would kill one by one, and search all processes each time."""
        for node in self.nodes.values():
            node.term()
        for node in self.nodes.values():
            node.wait(PATIENCE_SECONDS)

    def measure_beats(self, seconds: float) -> Sample:
        """All that the nodes' backends do meanwhile counts, polls included."""
        with self.cluster.db.server.session() as session:
            query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbaton'"
            backends = [int(pid) for pid in session.sql(query).split()]
            beats = f"SELECT sum(beat) FROM {self.cluster.db.schema}.sessions"

            def read() -> tuple[int, float]:
                return int(session.sql(beats)), sum(map(cpu_seconds, backends))

            before = read()
            self.stays_as_it_is(seconds)
            count, cpu = (after - first for first, after in zip(before, read()))
        return {"us": cpu / count * 1e6}


@contextlib.contextmanager
def fleet(rig: Rig, size: int) -> Iterator[Fleet]:
    """On a server of its own, with room for so many connections."""
    pipe = os.pipe()
    try:
        with start_postgres(max_connections=2 * MANY + 20) as server:
            with rig.cluster(server) as cluster:
                started = Fleet(cluster, *pipe, size)
                started.stays_as_it_is(LEASE_SECONDS / 4)  # each has planned its first beat
                yield started
                started.stop()
    finally:
        for end in pipe:
            os.close(end)


def repeat(rig: Rig, rounds: int, measure: Callable[[], Sample]) -> list[Sample]:
    return [measure() for _ in range(rig.rounds or (1 if rig.quick else rounds))]


def beat_samples(rig: Rig, nodes: Fleet) -> list[Sample]:
    return repeat(rig, 3, partial(nodes.measure_beats, LEASE_SECONDS * 2 / 5))


def many_nodes(rig: Rig) -> list[Table]:
    """300 nodes against 3: the cost of a beat, and takeover after kill -9"""
    beats, kills = {}, {}
    for size in (FEW, QUICK if rig.quick else MANY):
        with fleet(rig, size) as nodes:
            beats[f"{size} nodes"] = beat_samples(rig, nodes)
            kills[f"{size} nodes"] = repeat(rig, KILLS, nodes.kill_leader)
    few, many = beats
    title = "Processor time in the database"
    return [
        Trials(beats).table("us", title, "µs per beat", Target(many, few, at_most=2)),
        Trials(kills).table("ms", "Takeover after kill -9", "ms", Target(many, few, at_most=5)),
    ]


def leave_dead_rows(cluster: Cluster, versions: int) -> None:
    """As so many beats of each node would. Going by ctid spares walking past them each time."""
    with cluster.db.session() as session:
        session.sql(
            f"""SET enable_seqscan = off; SET synchronous_commit = off;
            DO $$ DECLARE ids bigint[] := ARRAY(SELECT id FROM sessions); places tid[]; BEGIN
                FOR batch IN 1..{versions} BY 6 LOOP
                    places := ARRAY(SELECT ctid FROM sessions WHERE id = ANY (ids) FOR UPDATE);
                    FOR step IN 1..6 LOOP
                        WITH written AS (UPDATE sessions SET beat = beat WHERE ctid = ANY (places)
                                         RETURNING ctid AS place)
                        SELECT array_agg(place) INTO places FROM written;
                    END LOOP;
                    COMMIT;
                    PERFORM pg_sleep(0.005);
                END LOOP;
            END $$""",
            timeout=PATIENCE_SECONDS,
        )


def snapshot(rig: Rig) -> list[Table]:
    """A beat among 100 nodes, while a snapshot has been held for an hour's beats"""
    size, versions = QUICK if rig.quick else WITH_SNAPSHOT, rig.size(BEATS_AN_HOUR)
    without, held = "no snapshot", f"a snapshot of {versions:,} beats ago"
    with fleet(rig, size) as nodes, nodes.cluster.db.session() as holder:
        samples = {without: beat_samples(rig, nodes)}
        holder.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        leave_dead_rows(nodes.cluster, versions)
        samples[held] = beat_samples(rig, nodes)
        stored = int(nodes.cluster.db.sql("SELECT pg_relation_size('sessions')"))
        assert stored > size * versions * 100, "the dead rows were not kept"
    title = f"Processor time in the database among {size} nodes"
    return [Trials(samples).table("us", title, "µs per beat", Target(held, without, at_most=3))]
