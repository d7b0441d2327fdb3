"""Reading a group's stream, and writing to it."""

import json
import logging
import time
from collections.abc import Generator, Iterable, Mapping
from http.client import HTTPResponse
from typing import NamedTuple
from urllib.parse import urlencode

from ._errors import GapError, RequestError, UnavailableError
from ._http import RETRY_SECONDS, TIMEOUT_SECONDS, Interrupt, group_path
from ._source import Child, Remote

EVENTS = "text/event-stream"
KEEPALIVE_SECONDS = TIMEOUT_SECONDS / 4
READ_BYTES = 1 << 16

Line = str | bytes | Mapping[str, object]


class Item(NamedTuple):
    key: str | None  # what `after` takes; None in a group without a key
    line: str


class Counts(NamedTuple):
    accepted: int
    duplicates: int
    conflicts: int
    skipped: int


def _read_events(response: HTTPResponse) -> Generator[list[Item], None, None]:
    """Server-sent events are the one form of the stream that has the keys."""
    unfinished = bytearray()
    key: str | None = None
    kind = ""
    data: list[str] = []
    while chunk := response.read1(READ_BYTES):
        whole, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            unfinished += rest
            continue
        items: list[Item] = []
        for line in (unfinished + whole).decode(errors="surrogateescape").split("\n"):
            name, _, value = line.partition(": ")
            if name == "data":
                data.append(value)
            elif name == "id":
                key = value
            elif name == "event":
                kind = value
            elif not line:
                if kind == "gap":
                    yield items
                    raise GapError(json.loads(data[0])["detail"])
                if data and not kind:
                    # The node begins a new field at each carriage return of a tuple.
                    items.append(Item(key, "\r".join(data)))
                key, kind, data = None, "", []
        unfinished = bytearray(rest)
        yield items


def follow(
    source: Child | Remote,
    logger: logging.Logger,
    group: str,
    after: str | int | None,
    start: str | None,
    interrupt: Interrupt,
) -> Generator[list[Item], None, None]:
    """Gives batches until it is interrupted. The node follows takeovers; this outlasts the node."""
    place: dict[str, str | int] = {"from": start} if start else {}
    if after is not None:
        place = {"after": after}
    complaint = ""
    while not interrupt.is_set():
        query = urlencode({**place, "keepalive": KEEPALIVE_SECONDS})
        path = f"{group_path(group, 'stream')}?{query}"
        try:
            with source.endpoint().open("GET", path, accept=EVENTS, interrupt=interrupt) as reply:
                if reply.headers.get_content_type() != EVENTS:
                    raise RequestError("the reply is not a node's", reply.status)
                complaint = ""
                epoch, position = (reply.getheader(f"Pgbaton-{x}") for x in ("Epoch", "Position"))
                if "after" not in place and epoch and position:
                    place = {"epoch": epoch, "position": int(position)}
                elif place.get("from") == "now":
                    place = {}  # Asking for that again would skip what comes during a break.
                for items in _read_events(reply):
                    if key := next((item.key for item in reversed(items) if item.key), None):
                        place = {"after": key}
                    elif "position" in place:
                        place["position"] = int(place["position"]) + len(items)
                    yield items
        except UnavailableError as error:
            if not interrupt.is_set() and str(error) != complaint:
                complaint = str(error)
                logger.warning("the stream of %s broke: %s; retrying", group, error)
        interrupt.wait(RETRY_SECONDS)


def _encode(line: Line) -> bytes:
    if not isinstance(line, (str, bytes)):
        line = json.dumps(dict(line), separators=(",", ":"), allow_nan=False)
    encoded = line.encode(errors="surrogateescape") if isinstance(line, str) else line
    if b"\n" in encoded.removesuffix(b"\n"):
        raise ValueError("a tuple is one line, but this one has a newline inside")
    return encoded.removesuffix(b"\n") + b"\n"


def send(
    source: Child | Remote,
    group: str,
    lines: Line | Iterable[Line],
    timeout: float,
    closed: Interrupt,
    cancelled: Interrupt,
) -> Counts:
    if isinstance(lines, (str, bytes, Mapping)):
        lines = [lines]
    body = b"".join(map(_encode, lines))
    until = time.monotonic() + timeout
    while True:
        left = max(until - time.monotonic(), RETRY_SECONDS)
        path = f"{group_path(group, 'tuples')}?timeout={round(left * 1000)}ms"
        try:
            endpoint = source.endpoint()
            counts = endpoint.call("POST", path, body, timeout=left + 1, interrupt=cancelled)
            return Counts(*(counts.get(name, 0) for name in Counts._fields))
        except UnavailableError:
            if time.monotonic() >= until or cancelled.is_set() or closed.wait(RETRY_SECONDS):
                raise
