"""Child services that `pgbaton serve` runs from its settings file."""

import math
import shlex

from harness import holds_for, wait_for
from harness.process import is_alive
from singletons import last_end


def serve(cluster, name, commands, more="", **options):
    sections = [f"[service {key}]\ncommand = {command}\n" for key, command in commands.items()]
    path = cluster.folder / f"{name}.ini"
    path.write_text("".join(sections) + more)
    return cluster.serve(name, config=path, **options)


def workers(log, node):
    return {entry.pid for entry in log.entries() if entry.node == node}


def test_the_guard_is_freed_when_the_slowest_service_has_closed(cluster):
    log = cluster.epoch_log()
    commands = {
        f"g/s{number}": "exec " + shlex.join(log.command(seconds))
        for number, seconds in enumerate([0, math.inf, 0.3])
    }
    a = serve(cluster, "a", commands, "[group g]\nstop-timeout = 1s\n")
    wait_for(lambda: len(workers(log, "a")) == 3, "three workers")
    serve(cluster, "b", commands, "[group g]\nstop-timeout = 0\n")
    assert a.stop() == 0
    wait_for(lambda: len(workers(log, "b")) == 3, "three workers")
    log.check()
    assert sum(entry.event == "closed" for entry in log.entries()) == 2


def test_a_failing_service_closes_the_others_and_its_node_yields(cluster):
    log = cluster.epoch_log()
    worker = shlex.join(log.command(close_seconds=0.1))
    a = serve(cluster, "a", {"g/one": worker, "g/two": "sleep 0.3; exit 3", "g/three": worker})
    wait_for(lambda: len(log.epochs()) >= 2, "a sole candidate to try again")
    b = serve(cluster, "b", {"g/one": worker})
    first = log.wait_epoch(node="b")
    assert not any(map(is_alive, workers(log, "a")))
    holds_for(lambda: b.status("g")["epoch"] == first.epoch and a.running, 1, "b leading")
    log.check()
    end = last_end(cluster)
    assert end["reason"] == "service_failed" and "exit status 3" in end["detail"]


def test_groups_fail_apart_and_all_move_after_kill_9(cluster):
    logs = {group: cluster.epoch_log(group) for group in ("g", "h")}
    commands = {f"{group}/s": shlex.join(log.command(escape=True)) for group, log in logs.items()}
    a = serve(cluster, "a", {**commands, "broken/s": "exit 1"}, lease="10m")
    epochs = {group: log.wait_epoch().epoch for group, log in logs.items()}
    a.wait_log("exit status 1")
    serve(cluster, "b", commands, lease="10m", stop_timeout="0")
    assert {group: a.status(group)["epoch"] for group in logs} == epochs
    a.kill()
    for group, log in logs.items():
        log.wait_epoch(epochs[group], "b")
        assert not any(map(is_alive, workers(log, "a")))
        log.check()


def test_a_service_reads_nothing_from_the_nodes_stdin(cluster):
    text = cluster.folder / "input"
    text.write_text("not for services\n")
    with text.open() as stdin:
        a = serve(cluster, "a", {"g/s": "cat && echo $PGBATON_GROUP && sleep 1000"}, stdin=stdin)
    assert a.wait_lines(1) == [b"g"]
