import atexit
import inspect
import logging
import os
import threading
import time
from collections.abc import Callable, Generator, Iterable
from typing import Literal

from . import _tuples
from ._errors import Error, RequestError, StartError, UnavailableError
from ._http import Interrupt, group_path
from ._service import Service, Term
from ._source import Child, Remote
from ._tuples import Counts, Item, Line

READY_POLL_SECONDS = 0.01
EXIT_SECONDS = 20.0  # how long work may hold up the exit of a program that never called close()

Start = Literal["now", "oldest"]


class Node:
    """Starts `pgbaton serve` as a child process, or with `url` uses a node that is running.

    Any setting is a keyword, such as db="postgresql://…", lease="5s" or stop_timeout=60. It waits
    up to `ready_timeout` seconds for the node to reach the database, or raises StartError.
    Any thread may call the methods, but a forked child may not.
    """

    def __init__(
        self,
        *,
        url: str | None = None,
        program: str | os.PathLike[str] = "pgbaton",
        logger: logging.Logger | None = None,
        ready_timeout: float = 30.0,
        wait_for_database: bool = True,
        **settings: object,
    ) -> None:
        self._logger = logger or logging.getLogger("pgbaton")
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._closing = False
        self._closed = Interrupt()
        self._services: dict[tuple[str, str], Service] = {}
        self._streams: set[Interrupt] = set()
        given = {key.replace("-", "_"): each for key, each in settings.items() if each is not None}
        self._source: Child | Remote = (
            Child(os.fspath(program), given, self._logger) if url is None else Remote(url, given)
        )
        try:
            self._lease_seconds = self._wait_ready(ready_timeout, wait_for_database)
        except BaseException:
            self._source.close()
            raise
        atexit.register(self._close, EXIT_SECONDS)

    def run_when_leader(
        self, group: str, work: Callable[[Term], object], *, name: str = "work"
    ) -> Service:
        """Stands for the group, and calls work(term) in a thread each time that this node leads.

        The work should return once `term.active` is false; the successor waits for that. If it
        raises or returns earlier, the node yields the group and stands again. Give each further
        work of one group a `name` of its own.
        """
        if inspect.iscoroutinefunction(work):
            raise TypeError("a coroutine function needs AsyncNode")
        self._check_usable()
        with self._lock:
            if self._closing:
                raise Error("this Node is closing")
            if (group, name) in self._services and not self._services[group, name]._join(0):
                raise Error(f'"{group}" already has work named "{name}": pass another name')
            service = Service(self._source, self._logger, self._lease_seconds, group, name, work)
            self._services[group, name] = service
        return service

    def is_leader(self, group: str) -> bool:
        """Whether the node says that it leads now. Inside the work, use `term.active`."""
        self._check_usable()
        try:
            self._source.endpoint().call("GET", group_path(group, "is-leader"))
        except UnavailableError:
            return False
        return True

    def stream(
        self,
        group: str,
        *,
        after: str | int | None = None,
        start: Start | None = None,
        term: Term | None = None,
    ) -> Generator[Item, None, None]:
        """The group's tuples, through takeovers and restarts, until close() or the end of `term`.

        It begins after the key `after`, else at `start`, else with the group's last `period`.
        It raises GapError rather than skip a tuple.
        """
        self._check_usable()
        interrupt = Interrupt()
        if term:
            term._add_stream(interrupt)
        for items in self._follow(group, after, start, interrupt):
            for item in items:
                if term and not term.active:
                    return
                yield item

    def send(self, group: str, lines: Line | Iterable[Line], *, timeout: float = 60.0) -> Counts:
        """Feeds tuples to this node, which must have the group in its setting `group`.

        A mapping is sent as JSON. With a journal, the tuples are committed when this returns. It
        sends them again while the node is unavailable, for up to `timeout` seconds.
        """
        return self._send(group, lines, timeout, Interrupt())

    def wait(self) -> None:
        """Blocks until the Node is closed, for a main thread that has nothing else to do."""
        self._check_process()
        self._closed.wait()

    def close(self) -> None:
        """Ends every term, holds the lease until the work has returned, and stops the child.

        Called by the work itself, it returns at once, and the rest follows when the work returns.
        """
        self._close(None)

    def __enter__(self) -> "Node":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wait_ready(self, timeout: float, needs_database: bool) -> float:
        """Returns the node's lease in seconds."""
        source = self._source
        until = time.monotonic() + timeout
        while True:
            try:
                node = source.endpoint().call("GET", "/node")
                if node["ready"] or not needs_database:
                    if isinstance(source, Child):
                        source.keep_running()
                    return float(node["lease_ms"]) / 1000
                reason = "it has no session in the database"
            except UnavailableError as error:
                reason = str(error)
            except RequestError as error:
                raise StartError(f"cannot use the node: {error}") from error
            if time.monotonic() >= until:
                reason = isinstance(source, Child) and source.complaint or reason
                raise StartError(f"the node was not ready within {timeout:g} s: {reason}")
            time.sleep(READY_POLL_SECONDS)

    def _send(
        self, group: str, lines: Line | Iterable[Line], timeout: float, cancelled: Interrupt
    ) -> Counts:
        self._check_usable()
        return _tuples.send(self._source, group, lines, timeout, self._closed, cancelled)

    def _follow(
        self, group: str, after: str | int | None, start: Start | None, interrupt: Interrupt
    ) -> Generator[list[Item], None, None]:
        self._check_process()
        with self._lock:
            if self._closing:
                return
            self._streams.add(interrupt)
        try:
            for items in _tuples.follow(self._source, self._logger, group, after, start, interrupt):
                yield items
                self._check_process()
        finally:
            self._streams.discard(interrupt)

    def _close(self, timeout: float | None) -> None:
        if os.getpid() != self._pid:
            return
        # If this wait is interrupted, as by a second Ctrl-C, the exit must not wait again.
        atexit.unregister(self._close)
        with self._lock:
            self._closing = True
        for service in self._services.values():
            service._begin_stop()
        for stream in list(self._streams):
            stream.set()
        if any(service._is_own_work() for service in self._services.values()):
            threading.Thread(target=self.close, name="pgbaton close", daemon=True).start()
            return
        # Work that has not returned keeps its lease, and so its node, until this process ends.
        if all(service._join(timeout) for service in self._services.values()):
            self._source.close()
        self._closed.set()

    def _check_process(self) -> None:
        if os.getpid() != self._pid:
            raise Error("this Node belongs to the process from which this one was forked")

    def _check_usable(self) -> None:
        self._check_process()
        if self._closed.is_set():
            raise Error("this Node is closed")
