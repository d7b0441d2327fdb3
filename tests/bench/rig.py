"""What every row runs on: a database that syncs, a folder, and interleaved rounds."""

import contextlib
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import Cluster, Postgres

from .results import Sample, Trials

Trial = Callable[[Cluster], Sample]


@dataclass(frozen=True)
class Rig:
    server: Postgres
    rounds: int | None = None  # overrides each row's own
    quick: bool = False

    def size(self, full: int) -> int:
        return max(full // 100, 1) if self.quick else full

    @contextlib.contextmanager
    def cluster(self, server: Postgres | None = None) -> Iterator[Cluster]:
        """A fresh schema and folder. Whatever it started is gone afterwards."""
        db = (server or self.server).database()
        # Not TMPDIR: etcd must sync to the same disk as PostgreSQL.
        with tempfile.TemporaryDirectory(prefix="pgbaton-bench-", dir="/tmp") as folder:
            with Cluster(db, Path(folder)) as cluster:
                try:
                    yield cluster
                except AssertionError:
                    for process in cluster.processes:
                        print(f"--- {process.name}\n{process.log[-2000:]}", file=sys.stderr)
                    raise
                assert not cluster.defects(), cluster.defects()
        db.sql(f"DROP SCHEMA IF EXISTS {db.schema} CASCADE")

    def interleave(self, rounds: int, contenders: Mapping[str, Trial]) -> Trials:
        """Runs each once a round, on a cluster of its own. They take turns to go first."""
        samples: dict[str, list[Sample]] = {name: [] for name in contenders}
        order = list(contenders)
        for _ in range(self.rounds or (1 if self.quick else rounds)):
            for name in order:
                with self.cluster() as cluster:
                    samples[name].append(contenders[name](cluster))
            order = order[1:] + order[:1]
        return Trials(samples)


def start_postgres(auth: str = "trust", max_connections: int = 200) -> Postgres:
    """With PostgreSQL's own defaults. The peers ask for no password either."""
    return Postgres(auth=auth, fsync="on", shared_buffers="128MB", max_connections=max_connections)


def memory_mib(pid: int, file: str, field: str) -> float:
    found = re.search(rf"^{field}:\s+(\d+) kB", Path(f"/proc/{pid}/{file}").read_text(), re.M)
    assert found, f"no {field} in {file}"
    return int(found[1]) / 1024


def peak_mib(pid: int) -> float:
    return memory_mib(pid, "status", "VmHWM")


def cpu_seconds(pid: int) -> float:
    """Of the threads that it has now."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9
