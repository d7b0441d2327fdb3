"""pgbaton processes on one schema, and everything else that a scenario must clean up."""

import contextlib
import functools
import os
import re
import signal
import ssl
import subprocess
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from .closing import Closing
from .database import Database
from .epochs import EpochLog
from .ports import HOST, release_port, reserve_port
from .process import Environment, Process
from .proxy import Proxy
from .release import RELEASE
from .waiting import TIMEOUT, wait_for
from .web import Response, Stream, Upload, encode_lines, request

C = TypeVar("C", bound=Closing)

ROOT = Path(__file__).resolve().parents[3]
LEASE = "2s"
POPEN_KEYWORDS = ("stdin", "stdout", "stderr", "cwd", "pass_fds", "start_new_session")
DEFECT_REPORT = re.compile(r"ERROR: \w+Sanitizer|:\d+: runtime error: |pgbaton: internal error in ")
CRASHES = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV)


def binary() -> Path:
    return Path(os.environ.get("PGBATON_TEST_BINARY") or ROOT / "build/pgbaton").absolute()


@functools.cache
def is_sanitized() -> bool:
    return binary().exists() and b"__asan_init" in binary().read_bytes()


def as_flags(settings: dict[str, object]) -> list[str]:
    """max_tuple=9 gives --max-tuple 9; True a bare flag; a list repeats it; None gives nothing."""
    words = []
    for name, values in settings.items():
        flag = "--" + name.replace("_", "-")
        for value in values if isinstance(values, (list, tuple)) else [values]:
            if value is not None and value is not False:
                words += [flag] if value is True else [flag, str(value)]
    return words


class Node(Process):
    """A pgbaton process. If it listens, `headers` and `tls` go with each request to `url`."""

    cluster: "Cluster"
    port: int | None = None
    url = ""
    tls: ssl.SSLContext | None = None
    headers: dict[str, str]

    def request(self, method: str, path: str, body: Any = None, **options: Any) -> Response:
        return request(method, self.url + path, body, **self._with_defaults(options))

    def get(self, path: str, **options: Any) -> Response:
        return self.request("GET", path, **options)

    def put(self, path: str, body: Any = None, **options: Any) -> Response:
        return self.request("PUT", path, body, **options)

    def post(self, path: str, body: Any = None, **options: Any) -> Response:
        return self.request("POST", path, body, **options)

    def delete(self, path: str, **options: Any) -> Response:
        return self.request("DELETE", path, **options)

    def stream(self, path: str, **options: Any) -> Stream:
        return self.cluster.own(Stream(self.url + path, **self._with_defaults(options)))

    def upload(self, group: str, **options: Any) -> Upload:
        url = self.url + _group_path(group, "tuples")
        return self.cluster.own(Upload(url, **self._with_defaults(options)))

    def feed(self, group: str, lines: Iterable[object]) -> Response:
        """Posts one batch: bytes and str as they are, anything else as JSON."""
        return self.post(_group_path(group, "tuples"), encode_lines(lines))

    def status(self, group: str) -> Any:
        """Its LeaderStatus."""
        response = self.get(_group_path(group, "leader"))
        assert response.status == 200, response.text
        return response.json

    def leads(self, group: str) -> bool:
        return self.get(_group_path(group, "is-leader")).status == 200

    def wait_leading(self, group: str, timeout: float = TIMEOUT) -> int:
        """Returns its epoch."""
        what = f"{self.name} to lead {group}"
        return wait_for(lambda: int(self.status(group)["epoch"] or 0), what, timeout)

    def wait_ready(self, path: str = "/readyz", timeout: float = TIMEOUT) -> None:
        def ready() -> bool:
            assert self.running, f"{self.name} exited with {self.returncode}:\n{self.log}"
            return self.get(path).status == 200

        wait_for(ready, f"{path} of {self.name}", timeout, interval=0.02)

    def _with_defaults(self, options: dict[str, Any]) -> dict[str, Any]:
        return {"tls": self.tls, **options, "headers": self.headers | options.get("headers", {})}


def _group_path(group: str, rest: str) -> str:
    return f"/groups/{quote(group, safe='')}/{rest}"


class Cluster(Closing):
    """Starts processes in `folder`, and ends them and all else that it made in close().

    The methods that start pgbaton take its flags as keywords (see as_flags), and also:
      db        a Database, a Proxy or a connection string, passed in PGBATON_DB
      env       more variables; None removes one
      prefix    a command to run it under
      released  True starts the last release; the test must use the `release` fixture
      stdin, stdout, stderr, cwd, pass_fds, start_new_session   as for Popen
    """

    def __init__(self, db: Database, folder: Path) -> None:
        self.db = db
        self.folder = folder
        self.processes: list[Process] = []
        self._cleanup = contextlib.ExitStack()

    def own(self, resource: C) -> C:
        self._cleanup.callback(resource.close)
        return resource

    def port(self) -> int:
        port = reserve_port()
        self._cleanup.callback(release_port, port)
        return port

    def proxy(self, target: int | None = None) -> Proxy:
        """A fault proxy to a port, by default the database's. Give it to a node as db=."""
        return self.own(Proxy(target or self.db.server.port))

    def epoch_log(self, name: str = "epochs") -> EpochLog:
        return EpochLog(self.folder / name)

    def environment(self, db: Database | Proxy | str | None = None) -> dict[str, str]:
        """The variables that point pgbaton at our schema, and sanitizers at our folder."""
        place = self.db.via(db.port) if isinstance(db, Proxy) else db or self.db
        reports = f"log_path={self.folder}/sanitizer"
        return {
            "PGBATON_DB": place if isinstance(place, str) else place.url,
            "PGBATON_SCHEMA": (self.db if isinstance(place, str) else place).schema,
            # Where libpq's defaults apply, they lead to an empty folder.
            "PGHOST": str(self.folder),
            # The link order is off under a preloaded library such as libfaketime.
            "ASAN_OPTIONS": f"{reports}:verify_asan_link_order=0",
            "UBSAN_OPTIONS": f"{reports}:print_stacktrace=1",
        }

    def spawn(
        self, name: str, command: Sequence[object], env: Environment | None = None, **popen: Any
    ) -> Process:
        """Starts any program, with environment()."""
        process = Process(
            name, command, self.folder, {**self.environment(), **(env or {})}, **popen
        )
        self.processes.append(process)
        return self.own(process)

    def start(self, *words: object, command: Sequence[object] = (), **options: Any) -> Node:
        """Starts `pgbaton WORDS FLAGS [-- COMMAND]`. listen=True takes a port of our own."""
        env = self.environment(options.pop("db", None)) | options.pop("env", {})
        popen = {name: options.pop(name) for name in POPEN_KEYWORDS if name in options}
        prefix = options.pop("prefix", ())
        program = RELEASE.binary if options.pop("released", False) else binary()
        if options.get("listen") is True:
            options["listen"] = f"{HOST}:{self.port()}"
        line = [
            *prefix,
            program,
            *words,
            *as_flags(options),
            *(["--", *command] if command else []),
        ]
        name = options.get("id") or (words[0] if words else "pgbaton")
        node = Node(str(name), line, self.folder, env, **popen)
        self.processes.append(self.own(node))
        node.cluster = self
        node.headers = (
            {"Authorization": f"Bearer {options['token']}"} if options.get("token") else {}
        )
        if port := re.search(r":(\d+)$", str(options.get("listen"))):
            node.port = int(port[1])
            node.url = f"{'https' if options.get('tls_cert') else 'http'}://{HOST}:{node.port}"
        return node

    def cli(self, *words: object, timeout: float = TIMEOUT, **options: Any) -> Node:
        """Runs pgbaton to its end; see returncode, stdout and log. timeout is ours, not a flag."""
        node = self.start(*words, **options)
        node.wait(timeout)
        return node

    def serve(self, id: str, *groups: str, ready: bool = True, **options: Any) -> Node:
        """Starts a node that is a candidate of groups, and by default waits until it is ready."""
        defaults: dict[str, Any] = {"id": id, "group": groups, "lease": LEASE, "listen": True}
        node = self.start("serve", **(defaults | options))
        if ready:
            node.wait_ready()
        return node

    def run(self, id: str, group: str, command: Sequence[object], **options: Any) -> Node:
        return self.start("run", group, command=command, **({"id": id, "lease": LEASE} | options))

    def switch(self, id: str, group: str, **options: Any) -> Node:
        """Feed it with write() and close_stdin()."""
        defaults: dict[str, Any] = {"id": id, "lease": LEASE, "stdin": subprocess.PIPE}
        return self.start("switch", group, **(defaults | options))

    def tail(self, group: str, **options: Any) -> Node:
        return self.start("tail", group, **options)

    def wait_leader(self, group: str, nodes: Sequence[Node], timeout: float = TIMEOUT) -> Node:
        """Returns the one of these listening nodes that says it leads."""

        def leader() -> Node | None:
            return next((node for node in nodes if node.running and node.leads(group)), None)

        return wait_for(leader, f"a leader of {group}", timeout)

    def defects(self) -> list[str]:
        """Sanitizer reports, failed internal checks and crashes, which no scenario may cause."""
        texts = [path.read_text(errors="replace") for path in self.folder.glob("sanitizer.*")]
        texts += [process.log for process in self.processes]
        found = [text for text in texts if DEFECT_REPORT.search(text)]
        for node in self._nodes():
            if -(node.returncode or 0) in CRASHES:
                found.append(f"{node} died of signal {-(node.returncode or 0)}:\n{node.log}")
        return found

    def close(self) -> None:
        with self._cleanup:
            if is_sanitized():
                self._let_nodes_exit()

    def _nodes(self) -> list[Node]:
        return [process for process in self.processes if isinstance(process, Node)]

    def _let_nodes_exit(self) -> None:
        """Leaks are reported only by a process that exits by itself."""
        running = [node for node in self._nodes() if node.running]
        for node in running:
            node.thaw()
            node.term()
        deadline = time.monotonic() + 5
        for node in running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                node.wait(max(0, deadline - time.monotonic()))
