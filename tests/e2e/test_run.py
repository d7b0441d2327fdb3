"""`pgbaton run` as a stand-in for its command: statuses, environment, signals and flags."""

import math
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import holds_for, wait_for
from harness.process import is_alive
from singletons import last_end, sh, wait_candidates

FOR_EVER = "echo up; exec sleep 1000"


@pytest.mark.parametrize(
    ("command", "status", "reason", "detail"),
    [
        (["true"], 0, "resigned", None),
        (sh("exit 7"), 7, "service_failed", "exit status 7"),
        (sh("kill -USR1 $$"), 128 + signal.SIGUSR1, "service_failed", "signal 10"),
        (["no-such-program"], 127, "service_failed", "cannot run no-such-program"),
        (["/"], 126, "service_failed", "Permission denied"),
    ],
)
def test_run_exits_with_the_status_of_its_command(cluster, command, status, reason, detail):
    assert cluster.run("a", "g", command).wait() == status
    end = last_end(cluster)
    assert end["reason"] == reason
    assert detail is None or detail in end["detail"]
    assert cluster.db.sql("SELECT count(*) FROM leaders WHERE epoch IS NOT NULL") == "0"


def test_a_script_saved_with_crlf_is_not_called_missing(cluster):
    script = cluster.folder / "job"
    script.write_bytes(b"#!/bin/sh\r\necho ran\r\n")
    script.chmod(0o755)
    for program, cause in (("./job", "ends in CRLF"), ("./other", "No such file")):
        a = cluster.run("a", "g", [program])
        assert a.wait() == 127 and cause in a.log


def test_the_command_gets_its_environment_arguments_and_standard_streams(cluster):
    script = 'env | grep ^PGBATON_; printf "%s\\n" "$1"; cat; echo complaint >&2'
    a = cluster.run(
        "a", "g é", [*sh(script), "-", "$x 'y'"], path="p", stdin=subprocess.PIPE,
        env={"PGBATON_EPOCH": "1"},
    )  # fmt: skip
    epoch = wait_for(lambda: a.lines and cluster.db.sql("SELECT epoch FROM leaders"))
    a.write("input\n")
    a.close_stdin()
    assert a.wait() == 0
    assert set(a.stdout.splitlines()) >= {
        "PGBATON_GROUP=g é",
        "PGBATON_ID=a",
        f"PGBATON_EPOCH={epoch}",
        "PGBATON_PATH=p",
        f"PGBATON_SCHEMA={cluster.db.schema}",
        "$x 'y'",
        "input",
    }
    assert "complaint" in a.log


def test_the_command_inherits_no_signal_state_descriptor_or_raised_limit(cluster):
    with open(os.devnull) as stray:
        a = cluster.run(
            "a", "g", ["sleep", "1000"], listen=True, pass_fds=[stray.fileno()],
            prefix=["prlimit", "--nofile=1000:", "nohup"],
        )  # fmt: skip

    def sleeper():
        folders = (Path(f"/proc/{pid}") for pid in a.tree())
        return next((each for each in folders if (each / "comm").read_text() == "sleep\n"), None)

    folder = wait_for(sleeper)
    status = dict(line.split(":\t") for line in (folder / "status").read_text().splitlines())
    # The C library keeps signals 32 and 33 for itself.
    assert int(status["SigBlk"], 16) == int(status["SigIgn"], 16) & ~(3 << 31) == 0
    wait_for(lambda: sorted(os.listdir(folder / "fd")) == ["0", "1", "2"], "three descriptors")
    assert "Max open files 1000 " in " ".join((folder / "limits").read_text().split())


def test_no_process_shows_the_password(cluster):
    flag = f"--db={cluster.db.url}"
    a = cluster.start("run", "g", flag, command=sh(FOR_EVER), env={"PGBATON_DB": ""})
    a.wait_lines(1)
    titles = [Path(f"/proc/{pid}/cmdline").read_text() for pid in a.tree()]
    assert len(titles) == 4
    assert not any(f":{cluster.db.server.password}@" in title for title in titles)
    assert sum("pgbaton" in title for title in titles) == 1
    environments = [Path(f"/proc/{pid}/environ").read_text() for pid in a.tree()]
    assert not any(f":{cluster.db.server.password}@" in each for each in environments)


@pytest.mark.parametrize(
    ("sent", "status"),
    [(signal.SIGTERM, 11), (signal.SIGINT, 12), (signal.SIGHUP, 11), (signal.SIGQUIT, 137)],
)
def test_a_signal_stops_the_command_and_run_exits_with_its_status(cluster, sent, status):
    # A shell that has been forked and has not yet dropped its parent's traps loses a signal.
    script = f"trap 'exit 11' TERM; trap 'exit 12' INT; sh -c '{FOR_EVER}' & wait"
    a = cluster.run("a", "g", sh(script), restart=True, stop_timeout="10m")
    a.wait_lines(1)
    a.signal(sent)
    assert a.wait() == status
    assert last_end(cluster)["reason"] == "resigned"


def test_user_signals_are_passed_on_and_nohup_is_honoured(cluster):
    script = "trap 'echo one' USR1; trap 'echo two' USR2; echo up; while :; do sleep 0.05; done"
    a = cluster.run("a", "g", sh(script), prefix=["nohup"])
    a.wait_lines(1)
    for number in (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        a.signal(number)
    assert sorted(a.wait_lines(3)) == [b"one", b"two", b"up"]
    holds_for(lambda: a.running, 0.3)


def test_a_standby_exits_0_on_sigterm_without_running(cluster):
    cluster.run("a", "g", sh(FOR_EVER)).wait_lines(1)
    b = cluster.run("b", "g", sh(FOR_EVER))
    wait_candidates(cluster, 2)
    assert (b.stop(), b.stdout) == (0, "")


def test_a_command_that_signals_its_process_group_does_not_hit_the_node(cluster):
    assert cluster.run("a", "g", sh("kill -KILL 0")).wait() == 137


def test_what_a_finished_command_leaves_behind_is_stopped(cluster):
    script = "sleep 1000 & echo $!; trap '' TERM; setsid sleep 1000 & echo $!; exit 3"
    a = cluster.run("a", "g", sh(script), stop_timeout="300ms")
    assert a.wait() == 3
    assert [is_alive(int(pid)) for pid in a.lines] == [False, False]


def test_sigterm_for_every_process_at_once_is_an_orderly_stop(cluster):
    """As systemd does it with KillMode=control-group."""
    log = cluster.epoch_log()
    a = cluster.run("a", "g", log.command(close_seconds=0.5))
    log.wait_epoch()
    members = a.tree()
    for pid in members:
        os.kill(pid, signal.SIGTERM)
    assert a.wait() == 0
    assert log.entries()[-1].event == "closed"
    assert last_end(cluster)["reason"] == "resigned"
    wait_for(lambda: not a.tree(), "the warden and the keeper to go")


def test_sigquit_cuts_a_slow_stop_short(cluster):
    log = cluster.epoch_log()
    a = cluster.run("a", "g", log.command(close_seconds=math.inf), stop_timeout="10m")
    log.wait_epoch()
    a.term()
    wait_for(lambda: log.entries()[-1].event == "closing")
    a.signal(signal.SIGQUIT)
    assert a.wait() == 137


def test_after_a_handover_run_stands_by_and_later_runs_again(cluster):
    log = cluster.epoch_log()
    a = cluster.run("a", "g", log.command(), listen=True)
    first = log.wait_epoch()
    b = cluster.run("b", "g", log.command())
    wait_candidates(cluster, 2)
    assert a.post("/groups/g/handover").status == 200
    second = log.wait_epoch(first.epoch, "b")
    assert a.status("g")["state"] == "standby"
    b.stop()
    log.wait_epoch(second.epoch, "a")
    log.check()


def test_restart_runs_the_command_again_in_a_new_epoch(cluster):
    a = cluster.run("a", "g", sh("echo $PGBATON_EPOCH; exit 1"), restart=True)
    first, second = map(int, a.wait_lines(2)[:2])
    assert first < second


@pytest.mark.parametrize("wait", ["0", "300ms"])
def test_wait_exits_75_while_another_leads(cluster, wait):
    cluster.run("a", "g", sh(FOR_EVER)).wait_lines(1)
    b = cluster.run("b", "g", ["echo", "ran"], wait=wait, lease="10m")
    assert (b.wait(), b.stdout) == (75, "")


def test_wait_exits_75_while_the_database_is_away(cluster):
    link = cluster.proxy()
    link.cut()
    assert cluster.run("a", "g", ["true"], wait="300ms", db=link).wait() == 75


def test_wait_does_not_limit_a_command_that_has_started(cluster):
    assert cluster.run("a", "g", ["true"], lease="10s", wait="0").wait() == 0
    assert cluster.run("a", "g", ["sleep", "2.2"], wait="2s").wait() == 0


def test_once_runs_a_key_on_one_of_many_hosts(cluster):
    """The others are past their first check when the command ends."""
    script = "echo ran; while [ ! -e go ]; do sleep 0.02; done"
    nodes = [cluster.run(name, "g", sh(script), once="monday's") for name in "abcd"]
    wait_for(lambda: any(node.lines for node in nodes))
    wait_candidates(cluster, 4)
    (cluster.folder / "go").touch()
    assert [node.wait() for node in nodes] == [0] * 4
    assert sorted(node.stdout for node in nodes) == ["", "", "", "ran\n"]
    other = cluster.run("a", "g", sh(script), once="tuesday")
    assert (other.wait(), other.stdout) == (0, "ran\n")


def test_once_does_not_wait_for_the_group_when_the_key_is_recorded(cluster):
    assert cluster.run("a", "g", ["true"], once="k").wait() == 0
    cluster.run("a", "g", sh(FOR_EVER)).wait_lines(1)
    late = cluster.run("b", "g", ["echo", "ran"], once="k")
    assert (late.wait(), late.stdout) == (0, "")


def test_once_does_not_record_a_failure(cluster):
    assert cluster.run("a", "g", ["false"], once="k").wait() == 1
    again = cluster.run("a", "g", ["echo", "ran"], once="k")
    assert (again.wait(), again.stdout) == (0, "ran\n")


def test_once_holds_the_guard_until_the_key_is_recorded(cluster):
    link = cluster.proxy()
    script = "echo ran; while [ ! -e go ]; do sleep 0.02; done"
    a = cluster.run("a", "g", sh(script), once="k", db=link, lease="10s")
    a.wait_lines(1)
    held = link.hold("up", matching=b"once_record")
    b = cluster.run("b", "g", sh(script), once="k")
    wait_candidates(cluster, 2)
    (cluster.folder / "go").touch()
    held.wait()
    link.reset()
    assert (a.wait(), b.wait(), b.stdout) == (0, 0, "")


def test_once_says_so_when_a_success_cannot_be_recorded(cluster):
    link = cluster.proxy()
    a = cluster.run(
        "a", "g", sh("echo up; read line"), once="k", db=link, stop_timeout="1s",
        stdin=subprocess.PIPE,
    )  # fmt: skip
    a.wait_lines(1)
    link.cut()
    a.write("\n")
    assert a.wait() == 1
    assert "succeeded, but may run again" in a.log


def test_once_keeps_only_the_newest_keys(cluster):
    assert cluster.run("a", "g", ["true"], once="new").wait() == 0
    cluster.db.sql(
        """SELECT once_record(jsonb_build_object('path', '', 'group', 'g', 'key', n, 'epoch', n))
           FROM generate_series(1, 1005) n"""
    )
    assert cluster.db.sql("SELECT count(*), bool_or(key = 'new') FROM once_keys") == "1000|t"


@pytest.mark.parametrize(
    ("flags", "named"),
    [({"once": ""}, "--once"), ({"once": "k" * 201}, "200"), ({"wait": "soon"}, "--wait")],
)
def test_a_bad_flag_is_named_and_nothing_runs(cluster, flags, named):
    a = cluster.run("a", "g", ["echo", "ran"], **flags)
    assert (a.wait(), a.stdout) == (2, "")
    assert named in a.log
