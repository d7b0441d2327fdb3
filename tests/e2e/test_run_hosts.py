"""`pgbaton run` in a terminal, under systemd, and as the first process of a container."""

import os
import pty
import re
import select
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import binary, wait_for
from harness.waiting import TIMEOUT
from singletons import held_by_debugger, sh, wait_candidates

PID_1 = ["unshare", "--map-root-user", "--pid", "--fork"]

COUNT_INTERRUPTS = """
import os, signal, sys
stops = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, stops)
print("waiting under", os.getppid(), flush=True)
seen = [signal.sigwait(stops)]
print("interrupted", flush=True)
while more := signal.sigtimedwait(stops, 1):
    seen.append(more.si_signo)
print("saw", *map(int, seen), "only")
sys.exit(9)
"""


class Terminal:
    """An interactive shell with job control."""

    def __init__(self, cluster):
        self.master, slave = pty.openpty()
        self.screen = ""
        self.shell = cluster.spawn(
            "shell", ["setsid", "--ctty", "bash", "--norc", "--noediting", "+o", "history"],
            stdin=slave, stdout=slave, stderr=slave, start_new_session=False,
        )  # fmt: skip
        os.close(slave)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def run(self, command):
        words = [str(binary()), "run", "g", "--id=a", "--lease=2s", "--", *command]
        self.type(shlex.join(words) + "\n")

    def expect(self, pattern):
        def shown():
            while select.select([self.master], [], [], 0)[0]:
                self.screen += os.read(self.master, 4096).decode(errors="replace")
            return re.search(pattern, self.screen)

        return wait_for(shown, f"{pattern!r} on the terminal")

    def close(self):
        print(self.screen)
        os.close(self.master)


@pytest.fixture
def terminal(cluster):
    return cluster.own(Terminal(cluster))


def test_the_command_can_read_the_terminal(terminal):
    terminal.run(sh('echo ask $((6 * 7)); read a; read b </dev/tty; echo "got $a $b"'))
    terminal.expect("ask 42")
    terminal.type("one\ntwo\n")
    terminal.expect("got one two")


@pytest.mark.parametrize("prelude", ["", "import os; os.setpgrp()"], ids=["in job", "own group"])
def test_ctrl_c_reaches_the_command_once_and_its_status_comes_back(cluster, terminal, prelude):
    """Some commands, such as timeout(1), leave the process group that the terminal signals."""
    script = cluster.folder / "count.py"
    script.write_text(prelude + COUNT_INTERRUPTS)
    terminal.run([sys.executable, str(script)])
    keeper = int(terminal.expect(r"waiting under (\d+)\s")[1])
    # Two signals would merge if the second came before the first was taken.
    with held_by_debugger(keeper):
        terminal.type("\x03")
        if not prelude:
            terminal.expect("interrupted")
    assert terminal.expect("saw (.*) only")[1] == "2"
    terminal.type("echo returned $?\n")
    assert terminal.expect(r"returned (\d+)\s")[1] == "9"
    wait_candidates(cluster, 0)


def test_ctrl_z_has_the_work_killed_before_the_successor_starts(cluster, terminal):
    log = cluster.epoch_log()
    terminal.run(log.command(escape=True))
    first = log.wait_epoch()
    b = cluster.run("b", "g", log.command())
    wait_candidates(cluster, 2)
    terminal.type("\x1a")
    terminal.expect("Stopped")
    second = log.wait_epoch(first.epoch, "b")
    terminal.type("fg\n")
    terminal.expect("killed at its deadline")
    b.stop()
    log.wait_epoch(second.epoch, "a")
    log.check()


def test_a_standby_tells_systemd_that_it_is_ready(cluster):
    cluster.serve("a", "g").wait_leading("g")
    name = f"pgbaton-{cluster.db.schema}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" + name)
        systemd.settimeout(TIMEOUT)
        b = cluster.run("b", "g", ["echo", "ran"], env={"NOTIFY_SOCKET": "@" + name})
        assert systemd.recv(100) == b"READY=1"
        assert (b.stop(), b.stdout, systemd.recv(100)) == (0, "", b"STOPPING=1")


@pytest.fixture
def namespaces():
    trial = subprocess.run([*PID_1, "--mount-proc", "true"], capture_output=True, text=True)
    if trial.returncode != 0:
        pytest.skip(f"this system allows no pid namespace: {trial.stderr}")


@pytest.mark.usefixtures("namespaces")
def test_as_pid_1_run_reaps_orphans_and_stops_on_sigterm(cluster):
    # The orphan comes from outside the command's tree, as those of `docker exec` do.
    orphan = "(sh -c 'until [ -e go ]; do sleep 0.02; done; touch gone' &); exec \"$@\""
    script = "trap 'exit 5' TERM; sh -c 'echo up; exec sleep 1000' & wait"
    a = cluster.run("a", "g", sh(script), prefix=[*PID_1, "--mount-proc", *sh(orphan), "-"])
    a.wait_lines(1)
    (node,) = a.children()
    assert re.search(r"NSpid:.*\t1\n", Path(f"/proc/{node}/status").read_text())
    (cluster.folder / "go").touch()
    wait_for((cluster.folder / "gone").exists)
    children = Path(f"/proc/{node}/task/{node}/children")
    wait_for(lambda: len(children.read_text().split()) == 1, "the orphan to be reaped")
    os.kill(node, signal.SIGTERM)
    assert a.wait() == 5


@pytest.mark.unsanitized
@pytest.mark.usefixtures("namespaces")
def test_run_refuses_the_proc_of_another_namespace(cluster):
    a = cluster.run("a", "g", ["echo", "ran"], prefix=PID_1)
    assert (a.wait(), a.stdout) == (1, "")
    assert "mount /proc" in a.log
