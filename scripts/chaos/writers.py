"""Fenced writers that no node can stop, so that only fence() holds them back."""

import contextlib
import threading
from collections.abc import Callable

from harness import Database, Session, SqlError
from harness.closing import Closing

LEVELS = ("READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE")
WRITERS = 2
PAUSE_SECONDS = 0.1

TABLE = "CREATE TABLE writes (n bigserial, epoch bigint, newest_epoch bigint)"
# The sleep gives a takeover the chance to begin between the fence and the write.
TRANSACTION = """
    BEGIN ISOLATION LEVEL {level};
    SELECT fence('{group}', {epoch});
    SELECT pg_sleep(0.1);
    INSERT INTO writes (epoch, newest_epoch) SELECT {epoch}, max(epoch) FROM guards
    WHERE group_id = (SELECT id FROM mains WHERE name = '{group}');
    COMMIT"""


def count_stale(db: Database) -> int:
    """Writes that were made after a newer epoch had begun, or had written."""
    return int(
        db.sql(
            """SELECT count(*) FROM (SELECT epoch, max(newest_epoch) OVER (ORDER BY n) AS newest
                                     FROM writes) w
               WHERE epoch < newest"""
        )
    )


class Writers(Closing):
    """One writer for each of the latest `epochs`, which goes on trying when it is refused."""

    def __init__(self, db: Callable[[], Database], group: str, epochs: list[int]) -> None:
        self.committed = self.refused = 0
        self._db, self._group, self._epochs = db, group, epochs
        self._counting = threading.Lock()
        self._stopped = threading.Event()
        self._threads = [
            threading.Thread(target=self._run, args=[turn], daemon=True) for turn in range(WRITERS)
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def _run(self, turn: int) -> None:
        while not self._stopped.wait(3 * PAUSE_SECONDS):
            with contextlib.suppress(SqlError, TimeoutError), self._db().session() as session:
                while not self._stopped.wait(PAUSE_SECONDS):
                    if epochs := self._epochs[turn::WRITERS]:
                        self._write(session, epochs[-1], LEVELS[len(epochs) % len(LEVELS)])

    def _write(self, session: Session, epoch: int, level: str) -> None:
        refused = False
        try:
            session.sql(TRANSACTION.format(level=level, group=self._group, epoch=epoch))
        except SqlError as error:
            if error.sqlstate != "PB001":
                raise
            refused = True
        with self._counting:
            self.refused += refused
            self.committed += not refused
