"""Applications on the client libraries, behind one interface, so that one scenario tests them all.

Each takes its name, an EpochLog's path and the options of its Node. It reads commands as JSON lines
and answers each with {"reply": …}; a stream adds {"item": …} and {"ended": …}. Its work fails while
the file NAME.fail exists and returns while NAME.done does. Once told to stop, it goes on while
NAME.hold exists. SIGINT makes it call close(), and the end of its input makes it exit without.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import Cluster, binary, wait_for
from harness.cluster import LEASE, ROOT

HERE = Path(__file__).parent
COMMANDS: dict[str, list[object]] = {
    "threads": [sys.executable, HERE / "app_threads.py"],
    "asyncio": [sys.executable, HERE / "app_asyncio.py"],
    "node": ["node", HERE / "app.mjs"],
}


def path_with_program() -> str:
    return f"{binary().parent}:{os.environ['PATH']}"


class App:
    """`started` is None, or the error with which its Node failed to start."""

    def __init__(
        self,
        cluster: Cluster,
        kind: str,
        name: str,
        env: dict[str, str] | None = None,
        **options: Any,
    ) -> None:
        self.log = cluster.epoch_log()
        self.fail = cluster.folder / f"{name}.fail"
        self.done = cluster.folder / f"{name}.done"
        self.hold = cluster.folder / f"{name}.hold"
        if "url" not in options:
            options = {"id": name, "lease": LEASE} | options
        variables = {"PATH": path_with_program(), "PYTHONPATH": str(ROOT / "clients/python")}
        command = [*COMMANDS[kind], name, self.log.path, json.dumps(options)]
        self.process = cluster.spawn(name, command, variables | (env or {}), stdin=subprocess.PIPE)
        self._replies = 0
        self.started = self._next_reply()

    def ask(self, *words: object) -> Any:
        self.process.write(json.dumps(words) + "\n")
        return self._next_reply()

    def said(self, kind: str) -> list[Any]:
        return [fields[kind] for fields in map(json.loads, self.process.lines) if kind in fields]

    def wait_said(self, kind: str, count: int = 1) -> list[Any]:
        wait_for(lambda: len(self.said(kind)) >= count, f"{count} of {kind}", interval=0.02)
        return self.said(kind)

    def wait_event(self, event: str) -> None:
        def happened() -> bool:
            return any((e.pid, e.event) == (self.process.pid, event) for e in self.log.entries())

        wait_for(happened, f"{event} in the work of {self.process.name}")

    def sockets(self) -> list[Path]:
        """Of every node that it has started."""
        words = self.process.log.split()
        return [Path(word.partition(":")[2]) for word in words if word.startswith("address=unix:")]

    def wait_gone(self) -> None:
        wait_for(lambda: not any(s.parent.exists() for s in self.sockets()), "its sockets to go")

    def _next_reply(self) -> Any:
        self._replies += 1
        return self.wait_said("reply", self._replies)[self._replies - 1]
