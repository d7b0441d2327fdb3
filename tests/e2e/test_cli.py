"""The command line itself: help, mistakes, exit status, logs and signals."""

import fcntl
import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import holds_for

COMMANDS = """
    serve run switch send tail sink status watch history handover drain rebalance pin forget nodes
    migrate doctor
""".split()


def test_every_command_is_listed_and_has_help(cluster):
    assert re.fullmatch(r"pgbaton \d+\.\d+\.\d+\n", cluster.cli("--version").stdout)
    overview = cluster.cli("--help").stdout
    assert re.findall(r"^  (\w+)", overview, re.M) == COMMANDS
    for name in COMMANDS:
        shown = cluster.cli(name, "--help")
        assert shown.returncode == 0
        assert f"Usage: pgbaton {name}" in shown.stdout and "--db URI" in shown.stdout


@pytest.mark.parametrize(
    "words, message",
    [
        ("stauts", "did you mean status?"),
        ("serve --leese 2s", "did you mean --lease?"),
        ("serve --lease", "--lease needs a value"),
        ("serve --lease=1ms", "--lease: must be at least 500ms"),
        ("serve --format xml", "not one of json|text"),
        ("serve --listen nowhere", "--listen: expected HOST:PORT"),
        ("serve --group a/b", 'must not contain "/"'),
        ("history", "usage: pgbaton history GROUP"),
        ("history a b", 'unexpected argument "b"'),
        ("run g", "usage: pgbaton run"),
        ("handover g --to=", "--to: must not be empty"),
        ("status postgres://u:hunter2@h/d", "belongs after a flag"),
        ("status --dbb=postgres://u:hunter2@h/d", "did you mean --db?"),
        ("--db=postgres://u:hunter2@h/d status", "the command comes before its flags"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(cluster, words, message):
    done = cluster.cli(*words.split())
    assert done.returncode == 2
    assert message in done.log and done.log.count("\n") == 1
    assert "hunter2" not in done.log


def test_output_that_cannot_be_written_is_a_failure(cluster):
    with open("/dev/full", "wb") as full:
        done = cluster.cli("--help", stdout=full)
    assert done.returncode == 1 and "No space left" in done.log


def test_the_man_page_and_completions_come_from_the_tables(cluster):
    for kind in ("man", "zsh", "fish"):
        text = cluster.cli("generate", kind).stdout.replace("\\-", "-")
        assert all(word in text for word in [*COMMANDS, "if-epoch", "consumer-timeout"])
    script = cluster.cli("generate", "bash").stdout
    script += 'COMP_WORDS=(pgbaton handover --if); COMP_CWORD=2; _pgbaton; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", script], text=True) == "--if-epoch\n"


def test_secrets_leave_the_process_title(cluster, db):
    node = cluster.start("serve", f"--db={db.url}", token="hunter2", listen=True)
    node.wait_ready()
    for pid in node.tree():
        title = Path(f"/proc/{pid}/cmdline").read_text()
        assert "hunter2" not in title and db.url not in title


def test_a_database_that_refuses_at_first_start_is_status_1(cluster, db):
    missing = f"host=127.0.0.1 port={db.server.port} user=nobody_here password=hunter2"
    done = cluster.cli("serve", listen=True, db=missing)
    assert done.returncode == 1
    assert "nobody_here" in done.log.splitlines()[-1] and "hunter2" not in done.log


def test_a_database_that_is_down_is_one_line_and_is_retried(cluster):
    node = cluster.serve("a", "g", ready=False, db=f"host=127.0.0.1 port={cluster.port()}")
    node.wait_log("database unavailable")
    holds_for(lambda: node.running and node.log.count("database unavailable") == 1, 1.5)
    assert node.stop() == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_resigns_and_each_change_of_state_is_logged_once(cluster, number):
    node = cluster.serve("a", "g", log_format="json")
    epoch = node.wait_leading("g")
    node.signal(signal.SIGHUP)
    node.wait_log("nothing to reload")
    node.signal(number)
    assert node.wait() == 0
    changes = [line for line in map(json.loads, node.log.splitlines()) if "to" in line]
    assert all(change["reason"] for change in changes)
    assert [c["to"] for c in changes if c["to"] in ("leading", "closing")] == ["leading", "closing"]
    assert next(c["epoch"] for c in changes if c["to"] == "leading") == epoch
    history = json.loads(cluster.cli("history", "g", json=True).stdout)["history"]
    assert history[0]["reason"] == "resigned"


def test_a_full_stderr_does_not_stop_the_beats(cluster):
    reader, writer = os.pipe()
    try:
        os.write(writer, b"x" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
        node = cluster.serve("a", "g", stderr=writer, log_level="debug")
        epoch = node.wait_leading("g")
        holds_for(lambda: node.status("g")["epoch"] == epoch, 2.5)
        assert node.stop() == 0
    finally:
        os.close(reader)
        os.close(writer)


def test_systemd_hears_when_the_node_is_ready_and_when_it_stops(cluster):
    name = f"pgbaton-test-{cluster.port()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" + name)
        systemd.settimeout(30)
        node = cluster.serve("a", "g", ready=False, env={"NOTIFY_SOCKET": "@" + name})
        assert systemd.recv(100) == b"READY=1"
        assert node.get("/readyz").status == 200
        node.term()
        assert systemd.recv(100) == b"STOPPING=1"
