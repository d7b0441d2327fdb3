"""What the history, the log and the commands say is what happened."""

import json
import math
import re
import time
from datetime import datetime

import pytest
from harness import wait_for


def last_ended(cluster):
    def read():
        history = json.loads(cluster.cli("history", "g", json=True).stdout)["history"]
        return history[-1]["ended_at"] and history[-1]

    entry = wait_for(read, "the first leadership to end")
    return entry, datetime.fromisoformat(entry["ended_at"].replace("Z", "+00:00")).timestamp()


def wait_recorded(db):
    wait_for(lambda: db.sql("SELECT count(*) FROM history") != "0", "the end to be recorded")


@pytest.mark.parametrize("until", ["to=standby", "session lost"])
def test_a_leadership_ends_when_its_work_stopped_and_names_the_outage(cluster, db, until):
    proxy = cluster.proxy()
    a = cluster.serve("a", "g", db=proxy, lease="4s", log_format="text")
    a.wait_leading("g")
    proxy.refuse()
    proxy.reset()
    a.wait_log("from=closing to=standby")
    a.wait_log(until)
    proxy.heal()
    wait_recorded(db)
    entry, ended = last_ended(cluster)
    line = next(line for line in a.log.splitlines() if "from=closing" in line)
    closed = datetime.fromisoformat(line.split()[0].replace("Z", "+00:00")).timestamp()
    assert ended == pytest.approx(closed, abs=0.3)
    assert entry["reason"] == "lease_expired"
    assert entry["detail"].startswith("database unavailable: ")


def test_a_leadership_that_nobody_reports_ends_with_its_lease(cluster, db):
    a = cluster.serve("a", "g", lease="2s")
    a.wait_leading("g")
    a.freeze(tree=True)
    unrecorded = last_ended(cluster)
    assert unrecorded[0]["reason"] == "lease_expired" and unrecorded[1] <= time.time()
    cluster.serve("b", "g").wait_leading("g")
    assert last_ended(cluster) == unrecorded


@pytest.mark.parametrize("to", ["b", None])
def test_a_handover_to_a_frozen_node_is_no_success(cluster, to):
    cluster.serve("a", "g").wait_leading("g")
    cluster.serve("b", "g", lease="4s").freeze(tree=True)
    done = cluster.cli("handover", "g", to=to)
    assert done.returncode == 1
    assert "b has the group, but has not begun to lead" in done.log
    assert ("a leads instead of b" if to else "came back to a") in done.log


def test_a_handover_is_no_success_if_the_old_leader_restarts_and_leads_again(cluster):
    a = cluster.serve("a", "g")
    a.wait_leading("g")
    cluster.serve("b", "g", lease="4s").freeze(tree=True)
    handover = cluster.start("handover", "g")
    wait_for(lambda: not a.leads("g"), "a to step down")
    a.stop()
    cluster.serve("a", "g")
    assert handover.wait() == 1 and "came back to a" in handover.log


def test_a_handover_does_not_wait_for_the_next_regular_beat(cluster):
    a = cluster.serve("a", "g", lease="10m")
    a.wait_leading("g")
    b = cluster.serve("b", "g", lease="10m")
    assert cluster.cli("handover", "g").returncode == 0 and b.leads("g")
    assert b.post("/groups/g/handover").status == 200 and a.leads("g")


def test_a_drained_node_shows_what_it_is_still_closing(cluster):
    log = cluster.epoch_log()
    a = cluster.run("a", "g", log.command(close_seconds=math.inf), stop_timeout="5m")
    log.wait_epoch()
    b = cluster.serve("b", "g")
    assert "a is still closing 1 group: g" in cluster.cli("drain", "a", "--timeout=0").log
    assert re.search(r"^a +0 .* drained, still closing g$", cluster.cli("nodes").stdout, re.M)
    assert b.put("/nodes/a/drain").json["closing"] == ["g"]

    def closing():
        return [(n["groups_closing"], n["closing"]) for n in b.get("/nodes").json["nodes"]]

    assert closing() == [(1, ["g"]), (0, [])]
    a.kill()
    b.wait_leading("g")
    assert closing() == [(0, [])]


@pytest.mark.parametrize(
    "lock",
    [
        "LOCK TABLE sessions",
        "LOCK TABLE server, migrations",
        "SELECT FROM sessions FOR UPDATE",
    ],
)
def test_the_log_the_history_and_doctor_name_a_backend_that_holds_a_lock(cluster, db, lock):
    a = cluster.serve("a", "g", lease="2s")
    a.wait_leading("g")
    holder = cluster.own(db.session())
    name = f"pid {holder.sql('SELECT pg_backend_pid()')} (role baton, application psql) holds"
    holder.sql(f"BEGIN; {lock}")
    a.wait_log(name)
    a.wait_log("session lost")
    doctor = cluster.cli("doctor")
    assert doctor.returncode == 1 and re.search(rf"locks +{re.escape(name)}", doctor.stdout)
    holder.sql("ROLLBACK")
    wait_recorded(db)
    assert name in last_ended(cluster)[0]["detail"]


def test_a_reader_is_named_only_once_a_command_queues_behind_it(cluster, db):
    a = cluster.serve("a", "g", lease="2s")
    epoch = a.wait_leading("g")
    reader, vacuum = cluster.own(db.session()), cluster.own(db.session())
    pids = [session.sql("SELECT pg_backend_pid()") for session in (reader, vacuum)]
    reader.sql(f"BEGIN; SELECT fence('g', {epoch}); SET idle_in_transaction_session_timeout = 0")
    reader.sql("SELECT pg_sleep(1)")  # the age from which doctor names a transaction
    assert cluster.cli("doctor").returncode == 0
    vacuum.send("VACUUM FULL sessions")
    a.wait_log(f"holds a lock that pid {pids[1]} waits for on sessions")
    assert f"pid {pids[0]} (role" in a.log
    reader.sql("COMMIT")
    vacuum.result()
