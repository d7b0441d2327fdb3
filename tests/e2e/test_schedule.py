"""`run --schedule`: each time runs once, on one node, by the database's clock."""

import json
import time
from datetime import datetime

import pytest
from harness import holds_for, wait_for
from harness.faketime import faketime
from singletons import last_end, sh, wait_candidates

NOTE = 'echo "$PGBATON_SCHEDULED_AT $PGBATON_ID" >> runs'
YEAR = 365 * 86400


def runs(cluster):
    """The scheduled time and the node of each run that has begun."""
    path = cluster.folder / "runs"
    lines = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
    return [(int(datetime.fromisoformat(at).timestamp()), node) for at, node in lines]


def schedule(cluster):
    return json.loads(cluster.cli("status", "g", json=True).stdout)["schedule"]


def start_with_missed_times(cluster, script, **options):
    """Starts a with a yearly schedule that was last done ten years ago."""
    first = cluster.run("a", "g", ["false"], schedule="@every 365d")
    wait_for(lambda: cluster.db.sql("SELECT next_s FROM schedules") if "ready" in first.log else 0)
    assert first.stop() == 0
    cluster.db.sql(f"UPDATE schedules SET done_s = done_s - {10 * YEAR}")
    return cluster.run("a", "g", sh(script), schedule="@every 365d", **options)


def test_each_time_runs_once_through_a_takeover_whatever_the_clock_of_a_node(cluster):
    # libfaketime would take the warden's deadlines for wall times, and move them before the boot.
    ahead = faketime("+1d", skip_cmds="baton-warden")
    a = cluster.run("a", "g", sh(NOTE), schedule="@every 1s", env=ahead)
    a.wait_log("got guard")
    cluster.run("b", "g", sh(NOTE), schedule="@every 1s")
    wait_candidates(cluster, 2)
    wait_for(lambda: len(runs(cluster)) >= 2)
    assert a.stop() in (0, 143)
    wait_for(lambda: [node for _, node in runs(cluster)].count("b") >= 2)
    times = [at for at, _ in runs(cluster)]
    assert times == sorted(times) and times[-1] <= time.time()
    assert len(times) - len(set(times)) <= ("signal 15" in a.log)


def test_of_missed_times_only_the_latest_runs_and_status_shows_it(cluster):
    a = start_with_missed_times(cluster, NOTE, listen=True)
    shown = wait_for(lambda: (found := schedule(cluster))["last"] and found)
    latest = int(time.time()) // YEAR * YEAR
    assert runs(cluster) == [(latest, "a")] and "only the latest runs" in a.log
    assert (shown["last"]["result"], shown["running"]) == ("succeeded", None)
    assert datetime.fromisoformat(shown["next_at"]).timestamp() == latest + YEAR
    assert f'success_timestamp_seconds{{group="g"}} {latest}\n' in a.get("/metrics").text
    text = cluster.cli("status", "g").stdout
    assert shown["next_at"] in text and "succeeded" in text

    a.kill()
    b = cluster.run("b", "g", sh(NOTE), schedule="@every 365d")
    b.wait_log("got guard")
    holds_for(lambda: len(runs(cluster)) == 1, 0.3)


def test_a_run_that_a_crash_cuts_short_is_run_by_the_next_leader(cluster):
    a = start_with_missed_times(cluster, f"{NOTE}; exec sleep 1000")
    [(at, _)] = wait_for(lambda: runs(cluster))
    assert schedule(cluster)["running"]["id"] == "a"
    cluster.run("b", "g", sh(NOTE), schedule="@every 365d")
    a.kill()
    wait_for(lambda: schedule(cluster)["last"]["result"] == "succeeded" if runs(cluster)[1:] else 0)
    assert runs(cluster) == [(at, "a"), (at, "b")]


def test_a_success_is_recorded_after_a_long_outage_and_after_lost_commits(cluster, db):
    link = cluster.proxy()
    script = f"{NOTE}; until test -e go; do sleep 0.02; done"
    a = start_with_missed_times(cluster, script, db=link, stop_timeout="1s")
    [(at, _)] = wait_for(lambda: runs(cluster))
    link.refuse()
    (cluster.folder / "go").touch()
    a.wait_log("may run again")
    db.sql("""SELECT drain('{"path": "", "id": "a", "drained": true}')""")
    link.heal()
    wait_for(lambda: db.sql("SELECT done_s FROM schedules") == str(at), "the late record")

    db.sql("UPDATE schedules SET done_s = 1; DELETE FROM server")
    wait_for(lambda: db.sql("SELECT done_s FROM schedules") == str(at), "the repeated record")
    cluster.run("b", "g", sh(NOTE), schedule="@every 365d")
    last = wait_for(lambda: schedule(cluster)["last"])
    assert (last["result"], last["id"], runs(cluster)) == ("succeeded", "a", [(at, "a")])


def test_a_change_of_schedule_owes_no_time_and_is_logged(cluster):
    start_with_missed_times(cluster, "exec sleep 1000").wait_log("run starts")
    b = cluster.run("b", "g", sh(NOTE), schedule="@yearly", env={"TZ": "Asia/Tokyo"})
    wait_candidates(cluster, 2)
    assert cluster.cli("handover", "g").returncode == 0
    b.wait_log('schedule="@yearly (Asia/Tokyo)" was="@every 365d"')
    wait_for(lambda: schedule(cluster)["next_at"].endswith("-12-31T15:00:00.000Z"))
    assert runs(cluster) == []


def test_each_node_tries_a_failing_time_once(cluster):
    a = start_with_missed_times(cluster, f"{NOTE}; exit 4")
    wait_for(lambda: a.log.count("got guard") == 2)
    last = schedule(cluster)["last"]
    assert (last["result"], last["detail"]) == ("failed", "exit status 4")
    assert last_end(cluster)["reason"] == "service_failed"
    cluster.run("b", "g", sh(NOTE), schedule="@every 365d")
    assert a.stop() == 0
    wait_for(lambda: len(runs(cluster)) == 2)
    assert [node for _, node in runs(cluster)] == ["a", "b"]


def test_rebalancing_waits_for_a_run_to_end(cluster):
    start_with_missed_times(cluster, f"{NOTE}; until test -e go; do sleep 0.02; done")
    wait_for(lambda: runs(cluster))
    b = cluster.run("b", "g", sh(NOTE), schedule="@every 365d", priority=1, rebalance_after="1ms")
    wait_candidates(cluster, 2)
    plan = cluster.db.sql("""SELECT rebalance('{"path": "", "dry_run": true}')""")
    assert json.loads(plan)["moves"] == []
    assert (running := schedule(cluster)["running"]) and running["id"] == "a"
    (cluster.folder / "go").touch()
    b.wait_log("got guard")
    assert schedule(cluster)["last"]["result"] == "succeeded" and len(runs(cluster)) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"schedule": "0 0 30 2 *"}, "never due"),
        ({"schedule": "@daily", "env": {"TZ": "Europe/Berlim"}}, "no time zone"),
        ({"schedule": "@daily", "once": "k"}, "--once"),
    ],
)
def test_a_schedule_that_cannot_work_is_refused(cluster, options, cause):
    a = cluster.run("a", "g", ["true"], **options)
    assert a.wait() == 2 and cause in a.log
