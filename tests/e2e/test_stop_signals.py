"""A command is stopped in the way that it expects."""

import signal

import pytest
from harness import wait_for
from harness.process import is_alive
from singletons import sh

IDLE = "echo up; while :; do sleep 0.05 & wait $!; done"


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT, signal.SIGQUIT])
def test_each_orderly_stop_sends_the_stop_signal(cluster, sent):
    a = cluster.run("a", "g", sh(f"trap 'exit 3' QUIT; {IDLE}"), stop_signal="sigquit")
    a.wait_lines(1)
    a.signal(sent)
    assert a.wait() == 3


def test_with_the_scope_command_descendants_are_spared_until_it_has_ended(cluster):
    worker = "trap 'echo worker stops; exit' TERM; echo up; while :; do sleep 0.05; done"
    master = "trap 'sleep 0.3; echo master ends; exit 0' TERM; sh -c \"$0\" & wait"
    a = cluster.run("a", "g", [*sh(master), worker], stop_scope="command")
    a.wait_lines(1)
    assert a.stop() == 0
    assert a.lines == [b"up", b"master ends", b"worker stops"]


def test_the_kill_reaches_the_whole_tree_whatever_the_scope(cluster):
    script = "trap '' USR1 TERM; setsid sleep 1000 & echo $!; wait"
    a = cluster.run(
        "a", "g", sh(script), stop_scope="command", stop_signal="USR1", stop_timeout="100ms"
    )
    descendant = int(a.wait_lines(1)[0])
    assert a.stop() == 128 + signal.SIGKILL
    assert not is_alive(descendant)


def test_a_forwarded_signal_does_nothing_else(cluster):
    script = f"trap 'echo hup' HUP; trap 'echo winch' WINCH; {IDLE}"
    a = cluster.run("a", "g", sh(script), forward=["HUP", "WINCH"])
    for count, number in enumerate((signal.SIGHUP, signal.SIGWINCH), start=1):
        a.wait_lines(count)
        a.signal(number)
    assert a.wait_lines(3) == [b"up", b"hup", b"winch"]
    assert "shutting down" not in a.log


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"forward": "TERM"}, "is the stop-signal"),
        ({"forward": "9"}, "cannot be caught"),
        ({"stop_signal": "STOP"}, "not one of TERM"),
    ],
)
def test_a_signal_that_cannot_work_is_refused(cluster, flags, cause):
    a = cluster.run("a", "g", ["true"], **flags)
    assert a.wait() == 2 and cause in a.log


@pytest.mark.parametrize(("choice", "status", "runs"), [(None, 0, 0), ("retry", 75, 1)])
def test_an_interrupted_job_is_never_recorded_silently(cluster, choice, status, runs):
    a = cluster.run("a", "g", sh(f"trap 'exit 0' TERM; {IDLE}"), once="k", if_interrupted=choice)
    wait_for(lambda: a.lines)
    assert a.stop() == status
    assert "interrupted" in a.log
    b = cluster.run("b", "g", ["echo", "again"], once="k")
    assert b.wait() == 0 and len(b.lines) == runs
