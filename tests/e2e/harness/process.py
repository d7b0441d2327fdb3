"""A child process with captured output, whose whole tree can be signalled."""

import contextlib
import os
import re
import secrets
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .closing import Closing
from .waiting import TIMEOUT, wait_for

Environment = Mapping[str, str | None]

FOREIGN_VARIABLE = re.compile(r"PG.*|DATABASE_URL|NOTIFY_SOCKET|(?i:\w+_proxy)")


def clean_environment(changes: Environment | None = None) -> dict[str, str]:
    """Our environment without what could lead to another server. None removes a variable."""
    kept: Environment = {k: v for k, v in os.environ.items() if not FOREIGN_VARIABLE.fullmatch(k)}
    return {k: v for k, v in {**kept, **(changes or {})}.items() if v is not None}


def reset_signals() -> None:
    """Ignored and blocked signals outlast exec, and `nohup` and a script's `&` ignore some.

    This runs in the child, so that we ourselves still survive a hangup under `nohup`.
    """
    for number in signal.valid_signals():
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _read_proc(pid: int, name: str) -> bytes:
    """Empty for a process that is gone or not ours. Every scan of all processes comes through
    here, so it avoids pathlib and buffering, which cost more than the read."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def parent_of(pid: int) -> int | None:
    """None for a process that has ended, reaped or not."""
    fields = _read_proc(pid, "stat").rpartition(b")")[2].split(maxsplit=2)
    return int(fields[1]) if fields and fields[0] not in b"ZX" else None


def is_alive(pid: int) -> bool:
    return parent_of(pid) is not None


def _all_pids() -> list[int]:
    return [int(entry) for entry in os.listdir("/proc") if entry.isdigit()]


def _parents() -> dict[int, int]:
    return {pid: parent for pid in _all_pids() if (parent := parent_of(pid)) is not None}


class Process(Closing):
    """Runs in a session of its own, with its output in files under folder.

    It starts with no signal ignored or blocked, however we were started.
    Further keywords go to Popen, such as stdin=subprocess.PIPE or stdout=a_descriptor.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[object],
        folder: Path,
        env: Environment | None = None,
        **popen: Any,
    ) -> None:
        token = secrets.token_hex(8)
        self.name = name
        self.command = [str(word) for word in command]
        self.stdout_path = folder / f"{token}.out"
        self.log_path = folder / f"{token}.log"
        # Descendants inherit this variable, which finds them after their parent has died.
        self._mark = f"HARNESS_TREE_{token}"
        with self.stdout_path.open("ab") as stdout, self.log_path.open("ab") as stderr:
            defaults: dict[str, Any] = {
                "stdin": subprocess.DEVNULL,
                "stdout": stdout,
                "stderr": stderr,
                "cwd": folder,
                "start_new_session": True,
                "preexec_fn": reset_signals,
                "env": clean_environment({**(env or {}), self._mark: "1"}),
            }
            self.popen: subprocess.Popen[bytes] = subprocess.Popen(
                self.command, **(defaults | popen)
            )
        self.pid = self.popen.pid

    def __repr__(self) -> str:
        return f"<{self.name}, pid {self.pid}>"

    @property
    def returncode(self) -> int | None:
        return self.popen.poll()

    @property
    def running(self) -> bool:
        return self.returncode is None

    @property
    def stdout(self) -> str:
        return self.stdout_path.read_bytes().decode(errors="replace")

    @property
    def log(self) -> str:
        """Its standard error so far."""
        return self.log_path.read_bytes().decode(errors="replace")

    @property
    def lines(self) -> list[bytes]:
        """The whole lines of its standard output so far, without their newlines."""
        return self.stdout_path.read_bytes().split(b"\n")[:-1]

    def wait_log(self, text: str, timeout: float = TIMEOUT) -> None:
        wait_for(lambda: text in self.log, f"{text!r} in the log of {self.name}", timeout)

    def wait_lines(self, count: int, timeout: float = TIMEOUT) -> list[bytes]:
        wait_for(lambda: len(self.lines) >= count, f"{count} lines from {self.name}", timeout)
        return self.lines

    def wait(self, timeout: float = TIMEOUT) -> int:
        """Returns the exit status, or -N for signal N."""
        return self.popen.wait(timeout)

    def write(self, data: bytes | str) -> None:
        assert self.popen.stdin, "start it with stdin=subprocess.PIPE"
        self.popen.stdin.write(data.encode() if isinstance(data, str) else data)
        self.popen.stdin.flush()

    def close_stdin(self) -> None:
        if self.popen.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.popen.stdin.close()

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def term(self) -> None:
        self.signal(signal.SIGTERM)

    def stop(self, timeout: float = TIMEOUT) -> int:
        """Sends SIGTERM and returns the exit status."""
        self.term()
        return self.wait(timeout)

    def kill(self, tree: bool = False) -> None:
        """SIGKILL for the process alone or, as when its host dies, with all its descendants."""
        if tree:
            # Stopped first, so that none of them reacts to the death of another.
            self.freeze(tree=True)
            wait_for(lambda: not self._signal_tree(signal.SIGKILL), f"{self} to die", interval=0.01)
        self.signal(signal.SIGKILL)
        self.wait()

    def freeze(self, tree: bool = False) -> None:
        self.signal(signal.SIGSTOP)
        if tree:
            self._signal_tree(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal_tree(signal.SIGCONT)

    def children(self) -> list[int]:
        return [pid for pid, parent in _parents().items() if parent == self.pid]

    def tree(self) -> list[int]:
        """The ids of the process and of its descendants that live, orphans included.

        Parents come before their children.
        """
        running = self.running
        parents = _parents()
        ours = [pid for pid in parents if (running and pid == self.pid) or self._marked(pid)]
        found = [pid for pid in ours if parents[pid] not in ours]
        for member in found:
            found += [pid for pid in parents if parents[pid] == member and pid not in found]
        return found

    def close(self) -> None:
        if self.running or any(map(self._marked, _all_pids())):
            self.kill(tree=True)
        self.close_stdin()
        for pipe in (self.popen.stdout, self.popen.stderr):
            if pipe:
                pipe.close()

    def _marked(self, pid: int) -> bool:
        return self._mark.encode() in _read_proc(pid, "environ")

    def _signal_tree(self, number: int) -> list[int]:
        members = self.tree()
        # The kernel resumes a stopped process group whose parent dies, so children die first.
        for pid in reversed(members) if number == signal.SIGKILL else members:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        return members
