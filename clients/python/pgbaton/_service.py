"""Work that runs while the node leads: the client's side of the protocol for HTTP services."""

import contextlib
import json
import logging
import math
import os
import threading
import time
import uuid
import weakref
from collections.abc import Callable
from typing import Any

from ._errors import Error, UnavailableError
from ._http import RETRY_SECONDS, Endpoint, Interrupt, group_path
from ._source import Child, Remote

# A term ends after this share of the time that the node gave, which leaves the work time to stop.
WORKING_SHARE = 0.9


def _now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)  # it runs on while the machine sleeps


class Term:
    """One leadership, as the work sees it. Pass `epoch` to pgbaton.fence() in SQL."""

    def __init__(self, epoch: int, deadline: float) -> None:
        self.epoch = epoch
        self._deadline = deadline
        self._pid = os.getpid()
        self._ended = False
        self._changed = threading.Condition()
        self._streams: weakref.WeakSet[Interrupt] = weakref.WeakSet()

    @property
    def active(self) -> bool:
        """Whether the work may go on. It checks the clock, and once false it stays false."""
        if _now() >= self._deadline or os.getpid() != self._pid:
            self._ended = True
        return not self._ended

    def sleep(self, seconds: float = math.inf) -> bool:
        """Sleeps for that long, or until the term ends. Returns `active`."""
        self._wait(seconds, lambda: False)
        return self.active

    def _wait(self, seconds: float, is_done: Callable[[], bool]) -> None:
        until = _now() + seconds
        # A forked child stops at `active`, before a lock that another thread may have held.
        while self.active and _now() < until:
            with self._changed:
                if is_done():
                    return
                if self.active:
                    self._changed.wait(min(until, self._deadline) - _now())

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _renew(self, deadline: float) -> None:
        with self._changed:
            if self.active:
                self._deadline = deadline
            self._changed.notify_all()

    def _end(self) -> None:
        with self._changed:
            self._renew(-math.inf)
            for stream in self._streams:
                stream.set()

    def _add_stream(self, stream: Interrupt) -> None:
        with self._changed:
            self._streams.add(stream)
            if not self.active:
                stream.set()


class Service:
    """What run_when_leader() returns."""

    def __init__(
        self,
        source: Child | Remote,
        logger: logging.Logger,
        lease_seconds: float,
        group: str,
        name: str,
        work: Callable[[Term], object],
    ) -> None:
        self._source, self._logger, self._group, self._work = source, logger, group, work
        self._timeout = lease_seconds
        self._path = group_path(group, "services", name)
        self._instance = uuid.uuid4().hex
        self._pid = os.getpid()
        self._term: Term | None = None
        self._worker: threading.Thread | None = None
        self._stopping = Interrupt()
        # Not Thread.join(): once Ctrl-C has interrupted that, it takes the thread to have ended.
        self._stopped = threading.Event()
        self._complaint = ""
        self._leave()  # It changes nothing yet, but has the node check the names and the token.
        threading.Thread(target=self._run, name=f"pgbaton {group}", daemon=True).start()

    def stop(self) -> None:
        """Ends the term, waits until the work has returned, and stands for the group no more."""
        if os.getpid() == self._pid:
            self._begin_stop()
            self._join()

    def _begin_stop(self) -> None:
        self._stopping.set()
        if term := self._term:
            term._end()

    def _join(self, timeout: float | None = None) -> bool:
        """Whether it has stopped. The work may stop its own service, but cannot wait for that."""
        return self._stopped.wait(0 if self._is_own_work() else timeout)

    def _is_own_work(self) -> bool:
        return threading.current_thread() is self._worker

    def _run(self) -> None:
        try:
            self._stand()
        finally:
            self._stopped.set()

    def _stand(self) -> None:
        while not self._stopping.is_set():
            try:
                endpoint = self._source.endpoint()
                answer, deadline = self._call(endpoint, False, self._stopping)
                if answer["run"] and _now() < deadline:
                    self._lead(endpoint, Term(answer["epoch"], deadline))
            except Error as error:
                self._complain(error, self._stopping)
        with contextlib.suppress(Error):
            self._leave()

    def _lead(self, endpoint: Endpoint, term: Term) -> None:
        """Keeps calling until the work has returned, which makes the successor wait for that."""
        self._term = term
        if self._stopping.is_set():
            return
        returned = Interrupt()
        self._worker = threading.Thread(
            target=self._do_work, args=[term, returned], name=f"{self._group} work", daemon=True
        )
        self._worker.start()
        while not returned.is_set():
            try:
                answer, deadline = self._call(endpoint, True, returned)
                if answer["run"]:
                    term._renew(deadline)
                else:
                    term._end()
                    returned.wait(min(RETRY_SECONDS, self._timeout / 20))
            except Error as error:
                # No network lies between us and our own node, so it has died.
                if isinstance(self._source, Child) or not term.active:
                    term._end()
                self._complain(error, returned)

    def _do_work(self, term: Term, returned: Interrupt) -> None:
        try:
            self._work(term)
            if term.active:
                self._logger.warning("the work of %s returned early; yielding", self._group)
        except Exception:
            self._logger.exception("the work of %s failed; yielding", self._group)
        finally:
            if os.getpid() == self._pid:
                term._end()
                returned.set()

    def _call(self, endpoint: Endpoint, running: bool, interrupt: Interrupt) -> tuple[Any, float]:
        """Returns the answer, and the deadline that it gives."""
        epoch = self._term.epoch if self._term else None
        fields = {"instance": self._instance, "running": running, "epoch": epoch}
        if isinstance(self._source, Child):
            fields["pid"] = self._pid
        sent = _now()
        answer = endpoint.call(
            "PUT",
            self._path,
            json.dumps(fields).encode(),
            timeout=self._timeout,
            interrupt=interrupt,
        )
        self._complaint = ""
        return answer, sent + WORKING_SHARE * answer["valid_ms"] / 1000

    def _leave(self) -> None:
        with contextlib.suppress(UnavailableError):
            self._source.endpoint().call("DELETE", f"{self._path}?instance={self._instance}")

    def _complain(self, error: Error, interrupt: Interrupt) -> None:
        """Logs a failed call unless it repeats the last, and pauses before the next."""
        if not interrupt.is_set() and str(error) != self._complaint:
            self._complaint = str(error)
            self._logger.warning("%s: %s; retrying", self._group, error)
        interrupt.wait(RETRY_SECONDS)
