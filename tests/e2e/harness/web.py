"""HTTP clients: one request, an endless upload, and a stream read in the background."""

import contextlib
import http.client
import json as jsonlib
import select
import socket
import ssl
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.message import Message
from typing import Any, Literal
from urllib.parse import urlsplit

from .closing import Closing
from .waiting import TIMEOUT, wait_for

Headers = Mapping[str, str]


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    @property
    def json(self) -> Any:
        return jsonlib.loads(self.body)


def _connect(
    url: str, tls: ssl.SSLContext | None, timeout: float
) -> tuple[http.client.HTTPConnection, str]:
    parts = urlsplit(url)
    assert parts.hostname in ("127.0.0.1", "localhost", "::1"), f"{url} is not on loopback"
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    if parts.scheme == "https":
        return http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=tls), target
    return http.client.HTTPConnection(parts.netloc, timeout=timeout), target


def _read_response(connection: http.client.HTTPConnection) -> Response:
    with connection.getresponse() as reply:
        return Response(reply.status, reply.headers, reply.read())


def request(
    method: str,
    url: str,
    body: bytes | str | None = None,
    *,
    json: object = None,
    headers: Headers | None = None,
    tls: ssl.SSLContext | None = None,
    timeout: float = TIMEOUT,
) -> Response:
    """Returns the response whatever its status, and follows no redirect."""
    if json is not None:
        body = jsonlib.dumps(json)
        headers = {"Content-Type": "application/json", **(headers or {})}
    connection, target = _connect(url, tls, timeout)
    with contextlib.closing(connection):
        connection.connect()
        # A server that refuses a body may answer and close before all of it is sent.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            data = body.encode() if isinstance(body, str) else body
            connection.request(method, target, data, dict(headers or {}))
        return _read_response(connection)


def encode_lines(lines: Iterable[object]) -> bytes:
    """One line for each item: bytes and str as they are, anything else as compact JSON."""

    def encode(line: object) -> bytes:
        if isinstance(line, bytes):
            return line
        text = line if isinstance(line, str) else jsonlib.dumps(line, separators=(",", ":"))
        return text.encode()

    return b"".join(encode(line) + b"\n" for line in lines)


class Upload(Closing):
    """A chunked POST that lasts until finish(). close() breaks it off."""

    def __init__(
        self,
        url: str,
        headers: Headers | None = None,
        tls: ssl.SSLContext | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        self._connection, target = _connect(url, tls, timeout)
        self._connection.putrequest("POST", target)
        for name, value in {"Transfer-Encoding": "chunked", **(headers or {})}.items():
            self._connection.putheader(name, value)
        self._connection.endheaders()
        self.socket: socket.socket = self._connection.sock

    def write(self, data: bytes) -> None:
        """Sends bytes as one chunk. Blocks under back-pressure."""
        if data:
            self.socket.sendall(b"%x\r\n%s\r\n" % (len(data), data))

    def send(self, *lines: object) -> None:
        self.write(encode_lines(lines))

    @property
    def answered(self) -> bool:
        """Whether the server has replied or closed."""
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        return bool(poll.poll(0))

    def response(self) -> Response:
        """Waits for a reply without ending the upload."""
        return _read_response(self._connection)

    def finish(self) -> Response:
        with self:
            with contextlib.suppress(ConnectionError):
                self.socket.sendall(b"0\r\n\r\n")
            return self.response()

    def close(self) -> None:
        self._connection.close()


class Stream(Closing):
    """A GET whose body a thread collects in `lines`: whole lines, without their newlines.

    `status` and `headers` are there at once. `partial` is what follows the last newline. `end` is
    None while it is open, "clean" after a complete body, else "broken". A paused one reads nothing.
    """

    def __init__(
        self,
        url: str,
        headers: Headers | None = None,
        tls: ssl.SSLContext | None = None,
        timeout: float = TIMEOUT,
        paused: bool = False,
    ) -> None:
        self.lines: list[bytes] = []
        self.partial = b""
        self.end: Literal["clean", "broken"] | None = None
        self._connection, target = _connect(url, tls, timeout)
        try:
            self._connection.request("GET", target, headers=dict(headers or {}))
            self.socket: socket.socket = self._connection.sock
            self._reply = self._connection.getresponse()
        except BaseException:
            self._connection.close()
            raise
        self.status = self._reply.status
        self.headers = self._reply.headers
        self.socket.settimeout(None)
        self._reading = threading.Event()
        if not paused:
            self.resume()
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    @property
    def json(self) -> list[Any]:
        """The lines so far that are not blank, parsed."""
        return [jsonlib.loads(line) for line in self.lines[:] if line]

    def pause(self) -> None:
        """Takes effect after the read that is under way."""
        self._reading.clear()

    def resume(self) -> None:
        self._reading.set()

    def wait_lines(self, count: int, timeout: float = TIMEOUT) -> list[bytes]:
        wait_for(lambda: len(self.lines) >= count or self.end, f"{count} lines", timeout, 0.02)
        assert len(self.lines) >= count, f"{self.end} end after {len(self.lines)} of {count} lines"
        return self.lines[:]

    def wait_end(self, timeout: float = TIMEOUT) -> str:
        return wait_for(lambda: self.end, "the stream to end", timeout, 0.02)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.resume()
        self._thread.join()
        self._reply.close()
        self._connection.close()

    def _read(self) -> None:
        try:
            while self._reading.wait() and (data := self._reply.read1(1 << 16)):
                *whole, self.partial = (self.partial + data).split(b"\n")
                self.lines += whole
            self.end = "broken" if self._reply.length else "clean"
        except (OSError, http.client.HTTPException):
            self.end = "broken"
