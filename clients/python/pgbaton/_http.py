"""Requests to a node, over a Unix socket or at a URL."""

import contextlib
import http.client
import json
import socket
import ssl
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from ._errors import Error, GapError, RequestError, UnavailableError

TIMEOUT_SECONDS = 10.0
RETRY_SECONDS = 0.1


def group_path(group: str, *rest: str) -> str:
    return "/groups/" + "/".join(quote(part, safe="") for part in (group, *rest))


class Interrupt:
    """Lets another thread break off a request that waits, and any that follow it."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.RLock()  # close() may be called from a signal handler
        self._socket: socket.socket | None = None

    def is_set(self) -> bool:
        return self._event.is_set()

    def wait(self, seconds: float | None = None) -> bool:
        return self._event.wait(seconds)

    def set(self) -> None:
        with self._lock:
            self._event.set()
            if self._socket:
                # The plain method, since that of a TLS socket drops state that its reader needs.
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    @contextlib.contextmanager
    def watching(self, connected: socket.socket) -> Iterator[None]:
        with self._lock:
            if self.is_set():
                raise ConnectionAbortedError("interrupted")
            self._socket = connected
        try:
            yield
        finally:
            with self._lock:
                self._socket = None


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


def _refusal(status: int, body: bytes) -> Error:
    try:
        detail = json.loads(body)["detail"]
    except (ValueError, KeyError, TypeError):
        detail = f"HTTP status {status}"
    if status == 410:
        return GapError(detail)
    return UnavailableError(detail) if status in (502, 503, 504) else RequestError(detail, status)


@dataclass(frozen=True)
class Endpoint:
    url: str  # http://, https:// or unix:PATH
    token: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    @contextlib.contextmanager
    def open(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        accept: str = "application/json",
        timeout: float = TIMEOUT_SECONDS,
        interrupt: Interrupt | None = None,
    ) -> Iterator[http.client.HTTPResponse]:
        """Gives a successful reply. A failure to read it raises UnavailableError too."""
        headers = {"Accept": accept}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        connection, prefix = self._connection(timeout)
        try:
            connection.connect()
            with (interrupt or Interrupt()).watching(connection.sock):
                # A refusal can come, and close the connection, before the body has been sent.
                with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(method, prefix + path, body, headers)
                with connection.getresponse() as response:
                    if response.status >= 300:
                        raise _refusal(response.status, response.read())
                    yield response
        except (OSError, http.client.HTTPException) as error:
            raise UnavailableError(f"no answer from the node: {error}") from error
        finally:
            connection.close()

    def call(self, method: str, path: str, body: bytes | None = None, **options: Any) -> Any:
        """Returns the JSON of a successful reply."""
        with self.open(method, path, body, **options) as response:
            try:
                return json.loads(response.read() or "null")
            except ValueError:
                raise RequestError("the reply is not a node's", response.status) from None

    def _connection(self, timeout: float) -> tuple[http.client.HTTPConnection, str]:
        if self.url.startswith("unix:"):
            return _UnixConnection(self.url.removeprefix("unix:"), timeout), ""
        parts = urlsplit(self.url)
        prefix = parts.path.rstrip("/")
        if parts.scheme == "http":
            return http.client.HTTPConnection(parts.netloc, timeout=timeout), prefix
        return http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=self.tls), prefix
