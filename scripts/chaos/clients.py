"""`python -m chaos.clients KIND PORT` floods a node on loopback until SIGTERM.

It prints a line when the node has first answered. It is a process of its own so that it cannot
hold up the proxies, which carry the nodes' beats.
"""

import asyncio
import contextlib
import resource
import sys
from collections.abc import Awaitable, Callable

from harness.ports import HOST

UPLOAD_GROUP = "large"
TUPLE_MIB = 400
MIB = b"x" * 2**20

Send = Callable[[asyncio.StreamWriter], Awaitable[None]]


def head(request: str, *headers: str) -> bytes:
    return "\r\n".join([f"{request} HTTP/1.1", f"Host: {HOST}", *headers, "", ""]).encode()


def get(path: str, connection: str = "close") -> Send:
    async def send(writer: asyncio.StreamWriter) -> None:
        writer.write(head(f"GET {path}", f"Connection: {connection}"))

    return send


async def post_large_tuple(writer: asyncio.StreamWriter) -> None:
    start, end = b'{"text":"', b'"}\n'
    length = f"Content-Length: {len(start) + TUPLE_MIB * len(MIB) + len(end)}"
    writer.write(head(f"POST /groups/{UPLOAD_GROUP}/tuples", length, "Connection: close") + start)
    for _ in range(TUPLE_MIB):
        writer.write(MIB)
        await writer.drain()
    writer.write(end)


# By kind: how many clients there are, and what each sends. Each starts again when it is closed.
KINDS: dict[str, tuple[int, Send]] = {
    "metrics": (2000, get("/metrics")),
    "listings": (300, get("/groups?limit=1000")),
    "connections": (9000, get("/healthz", "keep-alive")),  # more than a node takes
    "uploads": (1, post_large_tuple),
}


async def ask_for_ever(port: int, send: Send, served: asyncio.Event) -> None:
    while True:
        with contextlib.suppress(ConnectionError, TimeoutError):
            reader, writer = await asyncio.open_connection(HOST, port)
            with contextlib.closing(writer):
                await send(writer)
                if (await reader.readline()).startswith(b"HTTP/1.1 200 "):
                    served.set()
                while await reader.read(len(MIB)):
                    pass


async def announce(served: asyncio.Event) -> None:
    await served.wait()
    print("served", flush=True)


async def flood(kind: str, port: int) -> None:
    count, send = KINDS[kind]
    served = asyncio.Event()
    await asyncio.gather(
        announce(served), *(ask_for_ever(port, send, served) for _ in range(count))
    )


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.run(flood(sys.argv[1], int(sys.argv[2])))
