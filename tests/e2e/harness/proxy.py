"""A TCP proxy that injects faults. "up" is towards the server, "down" towards the client."""

import asyncio
import contextlib
import socket
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from .closing import Closing
from .ports import HOST, release_port, reserve_port
from .waiting import TIMEOUT, wait_for
from .wire import Wire

Direction = Literal["up", "down", "both"]

QUERY, EXECUTE, NOTIFICATION = b"Q", b"E", b"A"


@dataclass(eq=False)
class Link:
    client: socket.socket
    server: socket.socket = field(default_factory=socket.socket)
    wire: Wire = field(default_factory=Wire)
    task: "asyncio.Task[None] | None" = None


@dataclass(eq=False)
class Hold:
    """Bytes kept back on some connections. `data` is what has been caught so far."""

    proxy: "Proxy"
    direction: Direction
    matching: bytes | None
    links: set[Link]
    data: bytes = b""

    def wait(self, timeout: float = TIMEOUT) -> bytes:
        return wait_for(lambda: self.data, "the proxy to catch a message", timeout, 0.01)

    def release(self) -> None:
        """Delivers what was held, even if its sender has left since."""
        self.proxy.change(lambda: self.proxy.holds.remove(self))

    def covers(self, link: Link, direction: str) -> bool:
        return link in self.links and self.direction in (direction, "both")


def _abort(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


class Proxy(Closing):
    """Listens on `port` and forwards to the loopback port `target`.

    `connections`, `queries` and `notifications` count what has passed, and `query_log` has the
    latest simple queries. All but the first need unencrypted PostgreSQL traffic.
    """

    def __init__(self, target: int) -> None:
        self.target = target
        self.port = reserve_port()
        self.connections = self.queries = self.notifications = 0
        self.query_log: list[bytes] = []
        self.holds: list[Hold] = []
        self._links: set[Link] = set()
        self._cut = self._refusing = self._dropping_notifications = False
        self._delays = {"up": 0.0, "down": 0.0}
        self._changed = asyncio.Condition()
        self._listener = socket.create_server((HOST, self.port))
        self._listener.setblocking(False)
        self._loop = asyncio.new_event_loop()
        self._accepting = self._loop.create_task(self._accept())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    @property
    def open_connections(self) -> int:
        return len(self._links)

    def cut(self) -> None:
        """Passes nothing and closes nothing, on old and new connections, until heal()."""
        self._cut = True

    def refuse(self) -> None:
        """Resets every connection, old and new, until heal()."""
        self._refusing = True
        self.reset()

    def delay(self, seconds: float, direction: Direction = "both") -> None:
        for side in self._delays:
            if direction in (side, "both"):
                self._delays[side] = seconds

    def heal(self) -> None:
        """Ends cut(), refuse() and delay(). What was sent during a cut arrives now, as in TCP."""
        self._cut = self._refusing = False
        self.delay(0)
        self.change(lambda: None)

    def drop_notifications(self, drop: bool = True) -> None:
        self._dropping_notifications = drop

    def retarget(self, port: int) -> None:
        """Sends new connections to another port; old ones stay."""
        self.target = port

    def hold(self, direction: Direction, matching: bytes | None = None) -> Hold:
        """Holds a direction of the connections that are open now; new ones pass.

        With `matching`, holds only the next connection that carries those bytes, from there on. A
        match either way counts, so hold("down", b"some_call") keeps back that call's reply.
        """
        hold = Hold(self, direction, matching, set())

        def begin() -> None:
            hold.links = set() if matching else set(self._links)
            self.holds.append(hold)

        self.change(begin)
        return hold

    def reset(self) -> None:
        """Resets the open connections. One with a message held "up" keeps its server side."""

        def abort_all() -> None:
            for link in self._links:
                if any(hold.data and hold.covers(link, "up") for hold in self.holds):
                    _abort(link.client)
                elif link.task:
                    link.task.cancel()

        self.change(abort_all)

    def change(self, action: Callable[[], object]) -> None:
        """Runs action on the proxy's thread, then lets waiting data try again."""

        async def apply() -> None:
            action()
            async with self._changed:
                self._changed.notify_all()

        asyncio.run_coroutine_threadsafe(apply(), self._loop).result(TIMEOUT)

    def close(self) -> None:
        async def cancel_all() -> None:
            tasks = [self._accepting, *(link.task for link in self._links if link.task)]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

        if self._loop.is_closed():
            return
        asyncio.run_coroutine_threadsafe(cancel_all(), self._loop).result(TIMEOUT)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._listener.close()
        release_port(self.port)

    async def _accept(self) -> None:
        while True:
            client, _ = await self._loop.sock_accept(self._listener)
            self.connections += 1
            if self._refusing:
                _abort(client)
            else:
                self._open(Link(client))

    def _open(self, link: Link) -> None:
        def finish(task: "asyncio.Task[None]") -> None:
            self._links.remove(link)
            broken = task.cancelled() or task.exception()
            for side in (link.client, link.server):
                if broken:
                    _abort(side)
                side.close()

        for side in (link.client, link.server):
            side.setblocking(False)
            side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._links.add(link)
        link.task = self._loop.create_task(self._relay(link))
        link.task.add_done_callback(finish)

    async def _relay(self, link: Link) -> None:
        await self._pass(link, "up", b"")
        await self._loop.sock_connect(link.server, (HOST, self.target))
        await asyncio.gather(
            self._pump(link, "up", link.client, link.server),
            self._pump(link, "down", link.server, link.client),
            return_exceptions=True,
        )

    async def _pump(
        self, link: Link, direction: str, source: socket.socket, sink: socket.socket
    ) -> None:
        with contextlib.suppress(OSError):
            while received := await self._loop.sock_recv(source, 1 << 16):
                data = self._inspect(link, direction, received)
                await asyncio.sleep(self._delays[direction])
                await self._pass(link, direction, data)
                await self._loop.sock_sendall(sink, data)
        await self._pass(link, direction, b"")
        sink.shutdown(socket.SHUT_WR)

    def _inspect(self, link: Link, direction: str, received: bytes) -> bytes:
        kept = []
        for kind, message in link.wire.split(direction, received):
            if direction == "up" and kind in (QUERY, EXECUTE):
                self.queries += 1
                if kind == QUERY:
                    self.query_log = [*self.query_log[-999:], message[5:-1]]
            if direction == "down" and kind == NOTIFICATION:
                self.notifications += 1
                if self._dropping_notifications:
                    continue
            kept.append(message)
        data = b"".join(kept)
        for hold in self.holds:
            if hold.matching and not hold.links and hold.matching in data:
                hold.links.add(link)
        return data

    async def _pass(self, link: Link, direction: str, data: bytes) -> None:
        def holds() -> list[Hold]:
            return [hold for hold in self.holds if hold.covers(link, direction)]

        for hold in holds():
            hold.data += data
        async with self._changed:
            await self._changed.wait_for(lambda: not self._cut and not holds())
