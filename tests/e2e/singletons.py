"""Helpers for the tests of singleton services in the group "g"."""

import contextlib
import ctypes
import json
import os
from collections.abc import Callable, Iterator
from typing import Any

from harness import Cluster, wait_for
from harness.process import is_alive

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


def sh(script: str) -> list[str]:
    return ["sh", "-c", script]


def last_end(cluster: Cluster) -> Any:
    reply = json.loads(cluster.db.sql("""SELECT list_history('{"path": "", "group": "g"}')"""))
    return next(entry for entry in reply["history"] if entry["reason"])


def wait_candidates(cluster: Cluster, count: int) -> None:
    query = "SELECT count(*) FROM candidates"
    wait_for(lambda: cluster.db.sql(query) == str(count), f"{count} candidates")


def leading_epoch(cluster: Cluster) -> int:
    return int(cluster.db.sql("SELECT epoch FROM leaders WHERE group_name = 'g'") or 0)


@contextlib.contextmanager
def held_by_debugger(*pids: int) -> Iterator[Callable[[], bool]]:
    """A freeze that no parent is told of and that SIGCONT does not end."""
    libc = ctypes.CDLL(None, use_errno=True)
    for pid in pids:
        # Not PTRACE_ATTACH, whose SIGSTOP a SIGCONT from the node can cancel.
        for request in PTRACE_SEIZE, PTRACE_INTERRUPT:
            assert libc.ptrace(request, pid, 0, 0) == 0, os.strerror(ctypes.get_errno())
        os.waitpid(pid, 0)
    waiting = set(pids)

    def pass_on_deaths() -> bool:
        """A parent learns of a death only after the debugger has."""
        for pid in list(waiting):
            if not is_alive(pid):
                os.waitpid(pid, 0)
                waiting.remove(pid)
        return not waiting

    try:
        yield pass_on_deaths
    finally:
        pass_on_deaths()
        for pid in waiting:
            libc.ptrace(PTRACE_DETACH, pid, 0, 0)
