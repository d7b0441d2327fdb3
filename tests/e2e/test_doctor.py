"""`pgbaton doctor`. Its findings on TLS, poolers, rights and timeouts are tested with those."""

import json

from harness.faketime import faketime


def examine(cluster, **options):
    """Returns the exit status, and for each check the level and detail of its findings."""
    result = cluster.cli("doctor", json=True, **options)
    found = {}
    for finding in json.loads(result.stdout)["findings"]:
        assert (finding["level"] == "ok") == (finding["advice"] is None)
        line = f"{finding['level']}: {finding['detail']}\n"
        found[finding["check"]] = found.get(finding["check"], "") + line
    return result.returncode, found


def test_a_sound_setup_has_no_warning(new_postgres, new_cluster):
    server = new_postgres()
    cluster = new_cluster(server.database())
    for name in "ab":
        cluster.serve(name, "g", lease="30s")
    cluster.db.sql("UPDATE sessions SET host = name")
    assert examine(cluster)[1]["durability"].startswith("warning")
    server.configure(fsync="on")
    status, found = examine(cluster, lease="30s")
    assert status == 0
    assert [text for text in found.values() if not text.startswith("ok")] == []
    checks = "connection tls version rights pooler timeouts clock placement settings latency"
    assert set(checks.split()) <= set(found)


def test_it_names_groups_on_one_host_and_settings_that_differ(cluster):
    cluster.serve("a", "g", "alone", period="5s")
    cluster.serve("b", "g", period="6s", lease="3s")
    status, found = examine(cluster)
    assert status == 0
    assert "warning: group g: all 2 candidates are on host" in found["placement"]
    assert "warning: group alone: its only candidate" in found["placement"]
    assert "group g: its candidates differ in" in found["settings"]
    assert "period" in found["settings"] and "differ in lease" in found["settings"]


def test_it_weighs_commit_latency_against_the_lease(cluster):
    assert cluster.cli("migrate").returncode == 0
    proxy = cluster.proxy()
    proxy.delay(0.16, "down")
    assert examine(cluster, db=proxy, lease="3s")[1]["latency"].startswith("warning: a commit")
    status, found = examine(cluster, db=proxy, lease="500ms")
    assert status == 1 and found["latency"].startswith("failure")


def test_it_notices_a_skewed_clock(cluster):
    clock = examine(cluster, env=faketime("+1h"))[1]["clock"]
    assert clock.startswith("warning") and "ahead of the server" in clock


def test_it_fails_when_it_cannot_connect(cluster, db):
    status, found = examine(cluster, db=db.via(cluster.port()))
    assert status == 1 and "Connection refused" in found["connection"]
    assert cluster.cli("doctor", db="mysql://127.0.0.1/app").returncode == 2
