"""Node for asyncio. The calls to the node stay in threads, so a busy loop loses no lease."""

import asyncio
import concurrent.futures
import contextlib
import math
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from typing import Any, TypeVar

from ._errors import Error
from ._http import Interrupt
from ._node import Node, Start
from ._service import Service, Term
from ._tuples import Counts, Item, Line

T = TypeVar("T")

# A reader that never awaits anything else must not keep its cancellation from arriving.
TURN_SECONDS = 0.005


def _start_thread(function: Callable[[], T]) -> concurrent.futures.Future[T]:
    """These calls can wait for long, and would use up the few threads of the loop's executor."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="pgbaton call", daemon=True).start()
    return future


def _in_thread(function: Callable[[], T]) -> "asyncio.Future[T]":
    return asyncio.wrap_future(_start_thread(function))


class AsyncTerm:
    """As Term. When it ends, the task of the work is cancelled too."""

    def __init__(self, term: Term) -> None:
        self.epoch = term.epoch
        self._term = term
        self._ended = asyncio.Event()

    @property
    def active(self) -> bool:
        return self._term.active

    async def sleep(self, seconds: float = math.inf) -> bool:
        """Sleeps for that long, or until the term ends. Returns `active`."""
        if self.active:
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._ended.wait(), None if seconds == math.inf else seconds)
        return self.active


def _run_task(
    loop: asyncio.AbstractEventLoop, work: Callable[[AsyncTerm], Awaitable[object]], term: Term
) -> None:
    """The work of a Service: it lasts exactly as long as the task, with all its cleaning up."""
    view = AsyncTerm(term)
    started: concurrent.futures.Future[asyncio.Task[None]] = concurrent.futures.Future()
    finished = threading.Event()

    async def run() -> None:
        if term.active:
            await work(view)

    def on_done(_: object) -> None:
        finished.set()
        term._wake()

    def begin() -> None:
        started.set_result(loop.create_task(run()))
        started.result().add_done_callback(on_done)

    def cancel() -> None:
        view._ended.set()
        started.result().cancel()

    loop.call_soon_threadsafe(begin)
    term._wait(math.inf, finished.is_set)
    if not finished.is_set():
        loop.call_soon_threadsafe(cancel)
        finished.wait()
    if not started.result().cancelled():
        started.result().result()


class AsyncService:
    """What AsyncNode.run_when_leader() returns."""

    def __init__(self, service: Service) -> None:
        self._service = service

    async def stop(self) -> None:
        """Cancels the work, waits until it has ended, and stands for the group no more."""
        await _in_thread(self._service.stop)


class AsyncNode:
    """Takes the keywords of Node, and has its methods. Use `async with`, or start() and close()."""

    def __init__(self, **options: Any) -> None:
        self._options = options
        self._started: Node | None = None

    async def start(self) -> "AsyncNode":
        if self._started:
            raise Error("this AsyncNode has been started already")
        starting = _start_thread(lambda: Node(**self._options))
        try:
            node = await asyncio.wrap_future(starting)
        except asyncio.CancelledError:
            # The thread goes on, and nobody else could close the Node that it makes.
            _start_thread(lambda: starting.result().close())
            raise
        self._started = node
        return self

    async def run_when_leader(
        self, group: str, work: Callable[[AsyncTerm], Awaitable[object]], *, name: str = "work"
    ) -> AsyncService:
        """Runs `await work(term)` as a task of this loop each time that the node leads."""
        loop = asyncio.get_running_loop()

        def run_task(term: Term) -> None:
            _run_task(loop, work, term)

        node = self._node
        return AsyncService(
            await _in_thread(lambda: node.run_when_leader(group, run_task, name=name))
        )

    async def is_leader(self, group: str) -> bool:
        return await _in_thread(lambda: self._node.is_leader(group))

    async def stream(
        self, group: str, *, after: str | int | None = None, start: Start | None = None
    ) -> AsyncGenerator[Item, None]:
        self._node._check_usable()
        interrupt = Interrupt()
        batches = self._node._follow(group, after, start, interrupt)
        try:
            while (items := await _in_thread(lambda: next(batches, None))) is not None:
                turn_ends = time.monotonic() + TURN_SECONDS
                for item in items:
                    if time.monotonic() >= turn_ends:
                        await asyncio.sleep(0)
                        turn_ends = time.monotonic() + TURN_SECONDS
                    yield item
        finally:
            interrupt.set()

    async def send(
        self, group: str, lines: Line | Iterable[Line], *, timeout: float = 60.0
    ) -> Counts:
        cancelled = Interrupt()
        try:
            return await _in_thread(lambda: self._node._send(group, lines, timeout, cancelled))
        finally:
            cancelled.set()

    async def wait(self) -> None:
        await _in_thread(self._node.wait)

    async def close(self) -> None:
        if self._started:
            await _in_thread(self._started.close)

    async def __aenter__(self) -> "AsyncNode":
        return await self.start()

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @property
    def _node(self) -> Node:
        if not self._started:
            raise Error("this AsyncNode has not been started: use `async with`")
        return self._started
