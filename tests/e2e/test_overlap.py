"""Workers append their epoch to one file, and epochs never interleave, whatever fails."""

import contextlib
import math
import os
import shutil
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import EpochLog, Node, Proxy, binary, holds_for, wait_for
from harness.process import is_alive, parent_of
from singletons import held_by_debugger, last_end, leading_epoch, sh, wait_candidates

# A takeover within a test's patience cannot have waited for even a fiftieth of this lease.
ENDLESS_LEASE = "1h"


@dataclass
class Pair:
    """a leads with a worker that ignores SIGTERM and has an escapee; b stands by."""

    log: EpochLog
    a: Node
    link: Proxy
    epoch: int
    workers: set[int]
    keeper: int
    warden: int

    def send(self, number, *names):
        for name in names:
            os.kill(self.a.pid if name == "node" else getattr(self, name), number)

    def wait_new_warden(self):
        def replacement():
            return [pid for pid in self.a.children() if pid not in (self.warden, self.keeper)]

        return wait_for(replacement, "a new warden")[0]

    def check_takeover(self, node="b"):
        first = self.log.wait_epoch(self.epoch, node)
        assert not any(map(is_alive, self.workers))
        self.log.check()
        return first


@pytest.fixture
def pair(cluster):
    def start(lease="2s", close_seconds=math.inf, escape=True, **options):
        log, link = cluster.epoch_log(), cluster.proxy()
        a = cluster.run(
            "a", "g", log.command(close_seconds, escape), lease=lease, db=link, **options
        )
        wait_for(lambda: len({entry.pid for entry in log.entries()}) == 1 + escape, "the workers")
        cluster.run("b", "g", log.command(), lease=lease)
        wait_candidates(cluster, 2)
        start = next(entry for entry in log.entries() if entry.event == "start")
        keeper = parent_of(start.pid)
        workers = {entry.pid for entry in log.entries()}
        return Pair(log, a, link, start.epoch, workers, keeper, parent_of(keeper))

    return start


def idle_keeper(node):
    def grandchildren():
        return [pid for pid in node.tree() if node.pid not in (pid, parent_of(pid))]

    keeper = wait_for(grandchildren, "the keeper")[0]
    wait_asleep(keeper)
    return keeper


def wait_asleep(pid):
    wait_for(lambda: "State:\tS" in Path(f"/proc/{pid}/status").read_text(), f"{pid} to sleep")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_ends_the_whole_tree_before_the_successor_starts(pair, number):
    both = pair(ENDLESS_LEASE, stop_timeout="300ms")
    both.send(number, "node")
    both.check_takeover()


def test_after_kill_9_the_successor_does_not_wait_for_the_lease(cluster, pair):
    both = pair(ENDLESS_LEASE)
    both.a.kill()
    both.check_takeover()
    assert last_end(cluster)["reason"] == "crashed"
    wait_for(lambda: not both.a.tree(), "the warden and the keeper to go")


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_a_daemon_whose_parent_is_long_gone_dies_too(cluster, fault):
    log = cluster.epoch_log()
    a = cluster.run("a", "g", [*sh('(setsid "$@" &); exec sleep 1000'), "-", *log.command()])
    daemon = log.wait_epoch()
    cluster.run("b", "g", log.command())
    wait_candidates(cluster, 2)
    getattr(a, fault)()
    log.wait_epoch(daemon.epoch, "b")
    assert not is_alive(daemon.pid)
    log.check()


def test_switch_has_a_warden_too(cluster):
    a = cluster.switch("a", "g", lease=ENDLESS_LEASE)
    wait_for(a.children, "the warden")
    a.write("{}\n")
    a.wait_lines(1)
    b = cluster.serve("b", "g")
    a.kill()
    b.wait_leading("g")


def test_a_warden_that_is_turned_away_soon_tries_again(pair):
    both = pair(ENDLESS_LEASE)
    both.link.refuse()
    both.a.kill()
    wait_for(lambda: not any(map(is_alive, both.workers)), "the workers to die")
    holds_for(lambda: both.log.epochs() == [both.epoch], 0.5, "b standing by")
    both.link.heal()
    both.check_takeover()


def test_kill_9_of_the_nodes_process_group_spares_the_warden(pair):
    both = pair(ENDLESS_LEASE)
    os.killpg(both.a.pid, signal.SIGKILL)
    both.check_takeover()


def test_a_frozen_node_has_its_work_killed_and_returns_as_a_standby(pair):
    both = pair()
    both.a.freeze()
    both.check_takeover()
    both.a.thaw()
    both.a.wait_log("killed at its deadline")
    holds_for(lambda: both.a.running, 0.5, "a standing by")
    both.log.check()


def test_a_cut_link_gives_sigterm_first_and_sigkill_in_time(pair):
    both = pair()
    both.link.cut()
    both.check_takeover()
    assert "term" in [entry.event for entry in both.log.entries() if entry.node == "a"]


def test_a_close_of_several_leases_keeps_the_guard(pair):
    both = pair(close_seconds=5, escape=False)
    assert both.a.stop() == 0
    both.check_takeover()
    assert "closed" in [entry.event for entry in both.log.entries() if entry.node == "a"]


def test_the_successor_waits_for_the_close_and_for_nothing_else(pair):
    both = pair(ENDLESS_LEASE, close_seconds=1, escape=False, stop_timeout="10m")
    both.a.term()
    both.check_takeover()
    assert "closed" in [entry.event for entry in both.log.entries() if entry.node == "a"]


def test_a_close_that_never_ends_is_killed_at_stop_timeout(pair):
    both = pair(ENDLESS_LEASE, stop_timeout="1s")
    asked = time.monotonic()
    assert both.a.stop() == 137
    assert both.check_takeover().time >= asked + 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_warden_is_replaced_and_the_new_one_settles_a_crash(cluster, pair, number):
    both = pair(ENDLESS_LEASE)
    both.send(number, "warden")
    both.wait_new_warden()
    assert all(map(is_alive, both.workers)) and leading_epoch(cluster) == both.epoch
    both.a.kill()
    both.check_takeover()


def test_a_new_warden_starts_after_the_program_was_replaced_on_disk(cluster, pair, monkeypatch):
    program = Path(shutil.copy(binary(), cluster.folder))
    with monkeypatch.context() as patch:
        patch.setenv("PGBATON_TEST_BINARY", str(program))
        both = pair(ENDLESS_LEASE)
    program.unlink()
    shutil.copy("/bin/false", program)
    both.send(signal.SIGKILL, "warden")
    both.wait_new_warden()
    both.a.kill()
    both.check_takeover()


def test_a_node_with_a_new_warden_can_lead_again(cluster, pair):
    both = pair(ENDLESS_LEASE, stop_timeout="0")
    both.send(signal.SIGKILL, "warden")
    warden = both.wait_new_warden()
    assert cluster.cli("handover", "g").returncode == 0
    second = both.check_takeover()
    assert cluster.cli("handover", "g").returncode == 0
    both.log.wait_epoch(second.epoch, "a")
    wait_for(lambda: both.a.children() == [warden], "the old keeper to go")
    both.log.check()


@pytest.mark.parametrize(
    ("frozen", "killed"),
    [
        ("", "keeper"),
        ("", "keeper warden"),
        ("", "node warden"),
        ("", "node keeper"),
        ("node warden", ""),
        ("node keeper", ""),
        ("node", "warden"),
        ("node", "keeper"),
        ("node warden keeper", "node"),
    ],
)
def test_any_one_of_node_warden_and_keeper_is_enough(pair, frozen, killed):
    both = pair()
    both.send(signal.SIGSTOP, *frozen.split())
    names = killed.split()
    both.send(signal.SIGKILL, *names[:1])
    with contextlib.suppress(ProcessLookupError):  # it saw the first one die, and has finished
        both.send(signal.SIGKILL, *names[1:])
    both.check_takeover()


def test_a_stopped_keeper_is_woken_and_the_command_runs_on(pair):
    both = pair(ENDLESS_LEASE)
    both.send(signal.SIGSTOP, "keeper")
    wait_asleep(both.keeper)
    assert all(map(is_alive, both.workers))


@pytest.mark.parametrize("frozen", [False, True], ids=["given up", "overdue"])
def test_a_keeper_that_wakes_late_does_not_start_the_command(cluster, frozen):
    """Any attempt to start a missing program shows, however soon it would have been killed."""
    a = cluster.serve("a", "g", priority=1)
    a.wait_leading("g")
    b = cluster.run("b", "g", ["no-such-program"], priority=1, listen=True)
    keeper = idle_keeper(b)
    c = cluster.run("c", "g", sh("echo up; exec sleep 1000"))
    wait_candidates(cluster, 3)
    with held_by_debugger(keeper):
        a.term()
        b.wait_leading("g")
        if frozen:
            b.freeze()
        c.wait_lines(1)
    wait_asleep(keeper)
    b.thaw()
    b.wait_log("killed at its deadline" if frozen else "could not be started")
    holds_for(lambda: b.running and "cannot run" not in b.log, 0.3, "b standing by")


def test_a_start_that_was_withdrawn_does_not_happen_later(cluster):
    a = cluster.serve("a", "g")
    a.wait_leading("g")
    b = cluster.run("b", "g", ["echo", "ran"], lease=ENDLESS_LEASE, listen=True)
    keeper = idle_keeper(b)
    wait_candidates(cluster, 2)
    with held_by_debugger(keeper):
        assert cluster.cli("handover", "g").returncode == 0
        b.wait_leading("g")
        assert cluster.cli("handover", "g").returncode == 0
    wait_asleep(keeper)
    holds_for(lambda: b.running and not b.stdout, 0.5, "b standing by")


@pytest.mark.parametrize("held", ["keeper", "warden keeper"])
def test_a_keeper_that_cannot_be_woken_is_killed_with_its_tree(pair, held):
    both = pair()
    if held == "keeper":
        both.a.freeze()
    with held_by_debugger(*(getattr(both, name) for name in held.split())) as all_dead:
        both.link.cut()
        wait_for(all_dead, "the frozen helpers to be killed", interval=0.005)
        both.check_takeover()


def test_a_warden_that_does_not_answer_is_replaced(cluster, pair):
    both = pair()
    with held_by_debugger(both.warden) as dead:
        wait_for(dead, "the warden to be killed")
    both.wait_new_warden()
    assert all(map(is_alive, both.workers)) and leading_epoch(cluster) == both.epoch


def test_a_warden_that_cannot_vouch_for_a_tree_does_not_end_the_session(cluster, pair):
    both = pair()
    both.send(signal.SIGKILL, "warden")
    both.wait_new_warden()
    both.send(signal.SIGSTOP, "node")
    both.send(signal.SIGKILL, "keeper", "node")
    both.log.wait_epoch(both.epoch, "b")
    assert last_end(cluster)["reason"] == "lease_expired"


def test_with_all_three_killed_the_command_itself_still_dies(pair):
    both = pair(escape=False)
    with held_by_debugger(both.warden, both.keeper) as all_dead:
        both.send(signal.SIGKILL, "node", "warden", "keeper")
        wait_for(all_dead)
    both.check_takeover()


def test_a_child_that_the_node_inherited_is_not_taken_for_a_stray(pair):
    both = pair(prefix=["sh", "-c", 'sleep 1000 & echo $!; exec "$@"', "-"])
    both.send(signal.SIGKILL, "warden", "keeper")
    both.check_takeover()
    assert is_alive(int(both.a.lines[0]))
