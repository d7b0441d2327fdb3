"""status, watch, history, handover, drain and nodes, against running nodes."""

import json
import re
import signal

from harness import wait_for


def two_nodes(cluster, **b_settings):
    a = cluster.serve("a", "g")
    a.wait_leading("g")
    return a, cluster.serve("b", "g", **b_settings)


def as_json(cluster, *words, **flags):
    done = cluster.cli(*words, json=True, **flags)
    assert done.returncode == 0, done.log
    return json.loads(done.stdout)


def test_status_shows_the_leader_and_flags_settings_that_differ(cluster, db):
    a, b = two_nodes(cluster, period="3s", feed_timeout="5s", priority=2)
    epoch = a.status("g")["epoch"]
    assert re.search(
        rf"^g +a +{epoch} .* 2 +settings differ: period$", cluster.cli("status").stdout, re.M
    )
    for source in ({}, {"url": b.url + "/"}):
        text = cluster.cli("status", "g", **source).stdout
        assert f"g: a leads with epoch {epoch}" in text
        assert re.search(r"^b +standby +2 ", text, re.M)
        assert "period differs among the candidates" in text and "b has 3s" in text
        missing = cluster.cli("status", "other", **source)
        assert missing.returncode == 1 and "other" in missing.log
    assert f"session={as_json(cluster, 'status', 'g')['guard']['session']}\n" in a.log


def test_status_pages_through_all_groups(cluster):
    names = sorted(f"g {i:04}&é" for i in range(600))
    node = cluster.serve("a", *names, read_token="r", token="w")
    for source in ({}, {"url": node.url, "read_token": "r"}):
        assert [group["group"] for group in as_json(cluster, "status", **source)["groups"]] == names
    assert len(cluster.cli("status").lines) == 601
    refused = cluster.cli("status", url=node.url)
    assert refused.returncode == 1 and "--token" in refused.log


def test_status_picks_out_the_groups_without_a_leader_and_says_why(cluster):
    a, b = cluster.serve("a", "led", "left"), cluster.serve("b", "frozen", lease="1h")
    for node, group in ((a, "led"), (a, "left"), (b, "frozen")):
        node.wait_leading(group)
    assert cluster.cli("status", leaderless=True).stdout == "no groups without a leader\n"
    a.delete("/groups/left/candidate")
    wait_for(lambda: a.get("/groups/left").json["candidates"] == [])
    b.freeze(tree=True)
    cluster.db.sql("UPDATE sessions SET lease_expires_at = now() WHERE name = 'b'")
    for source in ({}, {"url": a.url}):
        _, frozen, left = cluster.cli("status", leaderless=True, **source).stdout.splitlines()
        assert re.fullmatch(r"frozen .* the lease of b has expired", frozen)
        assert re.fullmatch(r"left .* no candidates", left)
    assert re.search(r"^b +expired +0 +expired", cluster.cli("status", "frozen").stdout, re.M)


def test_handover_moves_once_and_the_history_says_why(cluster):
    a, b = two_nodes(cluster)
    old = a.status("g")["epoch"]
    assert "g: b leads" in cluster.cli("handover", "g", to="b").stdout
    new = b.wait_leading("g")
    assert "b already leads" in cluster.cli("handover", "g", to="b").stdout
    assert cluster.cli("handover", "g", if_epoch=old).returncode == 1
    assert cluster.cli("handover", "g", to="nobody").returncode == 1
    assert b.status("g")["epoch"] == new
    assert re.search(
        rf"^{new} +b .*\n{old} +a .* handover", cluster.cli("history", "g").stdout, re.M
    )


def test_handover_and_drain_say_what_they_wait_for(cluster):
    started = cluster.folder / "started"
    stubborn = ["sh", "-c", f"trap '' TERM; touch '{started}'; sleep 600"]
    cluster.run("a", "g", stubborn, stop_timeout="5m")
    wait_for(started.exists, "the command to start")
    cluster.serve("b", "g")
    done = cluster.cli("handover", "g", "--timeout=2s")
    assert done.returncode == 1
    assert "waiting: a is closing" in done.log and "timed out" in done.log
    done = cluster.cli("drain", "a", "--timeout=0")
    assert done.returncode == 1 and "a is still closing 1 group" in done.log

    waiting = cluster.start("drain", "a")
    waiting.wait_log("waiting: a is still closing")
    assert cluster.cli("drain", "a", undo=True).returncode == 0
    assert waiting.wait() == 1 and "was undone" in waiting.log
    assert as_json(cluster, "nodes")["drained"] == []


def test_status_names_the_fenced_transaction_that_blocks_a_takeover(cluster, db):
    a, _ = two_nodes(cluster)
    # The nodes may not terminate a superuser's transaction, so it blocks until it has been seen.
    with db.session("postgres") as session:
        unbounded = "set_config('idle_in_transaction_session_timeout', '0', true)"
        session.sql(f"BEGIN; SELECT fence('g', {a.status('g')['epoch']}), {unbounded}")
        assert cluster.cli("handover", "g", "--timeout=0").returncode == 1
        wait_for(lambda: "fenced transaction" in cluster.cli("status").stdout, "the note")


def test_a_drained_name_stays_drained_until_undone(cluster):
    a, b = two_nodes(cluster)
    assert cluster.cli("drain", "a").stdout == "a is drained\n"
    assert not a.leads("g")
    b.wait_leading("g")
    assert re.search(r"^a +0 .* drained\nb +1 ", cluster.cli("nodes").stdout, re.M)
    a.stop()
    assert re.search(r"^a .* drained, not running$", cluster.cli("nodes").stdout, re.M)
    undone = cluster.cli("drain", "a", undo=True)
    assert undone.returncode == 0 and 'no node named "a" is running' in undone.log
    assert as_json(cluster, "nodes")["drained"] == []


def test_watch_prints_each_leader_once_and_outlasts_an_outage(cluster):
    a, b = two_nodes(cluster)
    proxy = cluster.proxy()
    watch = cluster.start("watch", "g", json=True, db=proxy)
    watch.wait_lines(1)
    proxy.reset()
    watch.wait_log("the database is back")
    a.stop()
    epoch = b.wait_leading("g")
    wait_for(lambda: str(epoch) in watch.stdout, "the new leader's line")
    leaders = [json.loads(line)["leader_id"] for line in watch.lines]
    assert leaders in (["a", "b"], ["a", None, "b"])
    assert watch.stop() == -signal.SIGTERM
