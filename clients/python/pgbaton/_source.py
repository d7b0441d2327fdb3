"""Where a Node's requests go: to a child process that is kept running, or to a URL."""

import contextlib
import json
import logging
import os
import re
import ssl
import subprocess
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

from ._errors import StartError, UnavailableError
from ._http import RETRY_SECONDS, Endpoint

# Other users can read a process's arguments, but not its environment.
SECRETS = ("db", "token", "read_token", "health", "lead_if")
LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "error": logging.ERROR}
LONGEST_PAUSE_SECONDS = 5.0


def _is_url(url: str) -> bool:
    if not re.fullmatch(r"unix:.+|https?://[^\s/@?#]+(/[^\s?#]*)?", url):
        return False
    try:
        return urlsplit(url).port != 0
    except ValueError:
        return False


class Remote:
    """A node that somebody else runs."""

    def __init__(self, url: str, settings: Mapping[str, Any]) -> None:
        if others := settings.keys() - {"token", "token_file", "tls_ca"}:
            raise StartError(f"with url, the node has its own settings: {', '.join(others)}")
        if not _is_url(url):
            raise StartError("url must be http://HOST:PORT, https://HOST:PORT or unix:PATH")
        try:
            token = settings.get("token") or os.environ.get("PGBATON_TOKEN")
            if file := settings.get("token_file"):
                token = Path(file).read_text("utf-8-sig").strip().partition("\n")[0].strip()
            secure = url.startswith("https:")
            tls = ssl.create_default_context(cafile=settings.get("tls_ca")) if secure else None
        except (OSError, UnicodeError) as error:
            raise StartError(f"cannot read token_file or tls_ca: {error}") from error
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise StartError("the token is empty, or has a space or an unusual character")
        self._endpoint = Endpoint(url, token, tls)

    def endpoint(self) -> Endpoint:
        return self._endpoint

    def close(self) -> None:
        pass


def _pair(name: str, value: object) -> str:
    """As in the node's own text log."""
    plain = re.fullmatch(r'[^ "=\\]+', str(value))
    return f"{name}={value if plain else json.dumps(value, ensure_ascii=False)}"


class _Process:
    """One run of `pgbaton serve`, whose output goes to a logger."""

    def __init__(self, command: list[str], env: dict[str, str], logger: logging.Logger) -> None:
        self.socket: str | None = None
        self.complaint = ""  # the last warning or error that it logged
        self._logger = logger
        try:
            # In a session of its own it misses Ctrl-C, and so holds the lease while the work ends.
            self.popen = subprocess.Popen(
                command,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise StartError(f"cannot run {command[0]}: {error.strerror}") from error
        self._reader = threading.Thread(
            target=self._read, args=[self.popen.stdout], name="pgbaton log", daemon=True
        )
        self._reader.start()

    def wait(self) -> str:
        """Waits for its end, cleans up after it, and says why it ended."""
        status = self.popen.wait()
        if self.socket:
            with contextlib.suppress(OSError):
                os.unlink(self.socket)
                os.rmdir(os.path.dirname(self.socket))
        # After a crash its warden keeps the pipe open, for up to a lease.
        if status < 0:
            return f"signal {-status}"
        self._reader.join(LONGEST_PAUSE_SECONDS)
        return self.complaint if status and self.complaint else f"exit status {status}"

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._log(line.decode(errors="replace").rstrip())

    def _log(self, line: str) -> None:
        try:
            fields = dict(json.loads(line))
            if self.socket is None and fields.keys() == {"socket"}:
                self.socket = fields["socket"]
                return
            level = LEVELS.get(fields.pop("level"), logging.WARNING)
            del fields["ts"]
            line = " ".join([fields.pop("msg"), *(_pair(*each) for each in fields.items())])
        except (ValueError, TypeError, KeyError):
            level, fields = logging.WARNING, {}  # a usage error, or the output of a command
        if level >= logging.WARNING:
            self.complaint = line
        self._logger.log(level, "%s", line, extra={"pgbaton": fields})


class Child:
    """A node of our own. If it dies, another is started."""

    def __init__(self, program: str, settings: Mapping[str, Any], logger: logging.Logger) -> None:
        self._command = [program, "serve"]
        # The node must not tell systemd that the application is ready, or stopping.
        self._env = {name: text for name, text in os.environ.items() if name != "NOTIFY_SOCKET"}
        for name, value in settings.items():
            if name in SECRETS:
                if isinstance(value, (list, tuple)):
                    raise StartError(f"{name} takes one value")
                self._env[f"PGBATON_{name.upper()}"] = str(value)
                continue
            for each in value if isinstance(value, (list, tuple)) else [value]:
                text = str(each).lower() if isinstance(each, bool) else each
                self._command.append(f"--{name.replace('_', '-')}={text}")
        self._command += ["--log-format=json", f"--parent={os.getpid()}"]
        self._logger = logger
        self._lock = threading.RLock()  # close() may be called from a signal handler
        self._closing = threading.Event()
        self._was_ready = False
        self._failure: str | None = None
        self._process = _Process(self._command, self._env, logger)
        self._thread = threading.Thread(target=self._supervise, name="pgbaton node", daemon=True)
        self._thread.start()

    def endpoint(self) -> Endpoint:
        if self._failure:
            raise StartError(f"the node could not start: {self._failure}")
        if not (socket := self._process.socket):
            raise UnavailableError("the node is starting")
        return Endpoint(f"unix:{socket}")

    @property
    def complaint(self) -> str:
        return self._process.complaint

    def keep_running(self) -> None:
        """From now on a node that ends is replaced. Before, that is a failure to start."""
        with self._lock:
            self.endpoint()
            self._was_ready = True

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            self._process.popen.terminate()
        self._thread.join()

    def _supervise(self) -> None:
        pause = 0.0
        while True:
            started = time.monotonic()
            reason = self._process.wait()
            with self._lock:
                if not self._was_ready:
                    self._failure = reason
                if self._failure or self._closing.is_set():
                    return
            self._logger.error("the node ended (%s); starting another", reason)
            if time.monotonic() - started > LONGEST_PAUSE_SECONDS:
                pause = 0.0
            if self._closing.wait(pause):
                return
            pause = min(2 * pause + RETRY_SECONDS, LONGEST_PAUSE_SECONDS)
            try:
                with self._lock:
                    if not self._closing.is_set():
                        self._process = _Process(self._command, self._env, self._logger)
            except StartError as error:
                self._logger.error("%s", error)
