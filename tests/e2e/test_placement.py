"""Rebalancing, pins, forgetting, and vacancies after an outage, with real nodes."""

import json

import pytest
from harness import wait_for
from raw_http import detail
from singletons import last_end, leading_epoch, wait_candidates

TWELVE = [f"g{n:02}" for n in range(12)]


def spread(db):
    rows = db.sql("SELECT leader_id, count(*) FROM leaders GROUP BY 1").split()
    return {name: int(count) for name, count in (row.split("|") for row in rows)}


def wait_spread(db, **counts):
    wait_for(lambda: spread(db) == counts, f"a spread of {counts}")


def pair(cluster):
    a = cluster.serve("a", "g")
    a.wait_leading("g")
    return a, cluster.serve("b", "g")


def test_twelve_groups_on_one_node_end_at_four_each(cluster, db):
    cluster.serve("a", *TWELVE, rebalance_after="500ms")
    wait_spread(db, a=12)
    for name in "bc":
        cluster.serve(name, *TWELVE, rebalance_after="500ms", ready=False)
    wait_spread(db, a=4, b=4, c=4)
    assert db.sql("SELECT DISTINCT reason FROM history") == "rebalanced"


def test_the_preferred_node_gets_its_group_back_without_overlap(cluster):
    log = cluster.epoch_log()
    cluster.run("a", "g", log.command(close_seconds=0.2))
    first = log.wait_epoch(node="a").epoch
    cluster.run("b", "g", log.command(), priority=1, rebalance_after="100ms")
    log.wait_epoch(first, "b")
    assert [entry.event for entry in log.entries() if entry.epoch == first][-1] == "closed"
    assert last_end(cluster)["reason"] == "rebalanced"
    log.check()


def test_rebalance_makes_the_moves_that_a_dry_run_lists(cluster, db):
    a = cluster.serve("a", *TWELVE)
    wait_spread(db, a=12)
    cluster.serve("b", *TWELVE)
    c = cluster.serve("c", *TWELVE)
    assert c.put("/groups/g11/candidate", json={"priority": 1}).status == 200
    wait_for(lambda: db.sql("SELECT max(priority) FROM candidates") == "1")

    assert "dry_run" in detail(a.post("/rebalance", json={"dry_run": True}), 400)
    planned = a.post("/rebalance?dry_run=true").json["moves"]
    assert planned[0] == {"group": "g11", "from": "a", "to": "c", "cause": "priority"}
    assert cluster.cli("rebalance", dry_run=True).stdout.endswith("8 groups would move\n")
    assert spread(db) == {"a": 12}

    assert json.loads(cluster.cli("rebalance", json=True).stdout)["moves"] == planned
    assert spread(db) == {"a": 4, "b": 4, "c": 4}
    assert a.post("/rebalance").json == {"dry_run": False, "moves": []}


def test_a_pin_keeps_others_from_leading_until_it_ends(cluster):
    a, b = pair(cluster)
    assert cluster.cli("pin", "g").stdout == "g is pinned to a\n"
    assert a.put("/groups/g/pin", json={"to": "b", "for": 3600}).json["leader_id"] == "b"
    assert last_end(cluster)["reason"] == "pinned"
    assert "pinned to b until 2" in cluster.cli("status").stdout

    until = a.get("/groups/g").json["pin"]["until"]
    assert cluster.cli("handover", "g").returncode == 0
    assert b.get("/groups/g").json["pin"] == {"to": "a", "until": until}

    assert a.stop() == 0
    assert "no leader: pinned to a, which is not a candidate" in cluster.cli("status", "g").stdout
    assert cluster.cli("pin", "g", undo=True).stdout == "g is not pinned\n"
    epoch = b.wait_leading("g")

    typo = cluster.cli("pin", "g", "--to", "bb", "--for", "500ms")
    assert typo.returncode == 0
    wait_for(lambda: leading_epoch(cluster) > epoch, "the pin to lapse")
    assert b.get("/groups/g").json["pin"] is None


def test_a_bad_pin_is_refused_with_the_cause(cluster):
    a = cluster.serve("a", "g")
    assert "for: " in detail(a.put("/groups/g/pin", json={"for": "soon"}), 400)
    assert "at most" in detail(a.put("/groups/g/pin", json={"for": 1e12}), 400)
    assert "no node has joined" in detail(a.put("/groups/h/pin"), 404)
    assert cluster.cli("pin", "g", undo=True, to="a").returncode == 2
    assert cluster.cli("drain", "a").returncode == 0
    assert "no leader to pin it to" in detail(a.put("/groups/g/pin"), 409)
    assert "pinned to a, which is drained" in cluster.cli("pin", "g", to="a").log


def test_a_forgotten_group_leaves_every_node_and_comes_back_with_a_higher_epoch(cluster, db):
    a, b = cluster.serve("a", "g", "h"), cluster.serve("b")
    epoch = a.wait_leading("g")
    wait_for(lambda: b.status("g"))
    assert "still has candidates: a" in detail(b.delete("/groups/g"), 409)
    a.delete("/groups/g/candidate")
    wait_candidates(cluster, 1)

    assert cluster.cli("forget", "g").stdout == "g is forgotten\n"
    for node in a, b, cluster.serve("c"):
        wait_for(lambda: node.get("/groups/g/leader").status == 404, "the node to drop the group")
        assert node.get("/groups/g").status == node.delete("/groups/g").status == 404
        assert 'group="g"' not in node.get("/metrics").text
    page = b.get("/groups").json
    assert ([group["group"] for group in page["groups"]], page["total"]) == (["h"], 1)

    b.put("/groups/g/candidate")
    assert b.wait_leading("g") > epoch
    assert len(a.get("/groups/g/history").json["history"]) == 1


@pytest.mark.parametrize("restart", [False, True], ids=["same server", "restart"])
def test_priority_and_spread_decide_after_an_outage(new_postgres, new_cluster, restart):
    server = new_postgres()
    cluster = new_cluster(server.database())
    links = {name: cluster.proxy() for name in "ab"}
    groups = TWELVE[:4]
    lease = "6s"  # b must connect within it, on a busy machine too.
    a = cluster.serve("a", *groups, db=links["a"], lease=lease)
    wait_spread(cluster.db, a=4)
    b = cluster.serve("b", *groups, db=links["b"], lease=lease)
    b.put("/groups/g00/candidate", json={"priority": 1})
    wait_for(lambda: cluster.db.sql("SELECT max(priority) FROM candidates") == "1")

    for link in links.values():
        link.refuse()
    wait_for(lambda: "session lost" in a.log and "session lost" in b.log, "the sessions to end")
    if restart:
        server.restart()
    links["a"].heal()
    a.wait_ready()
    assert spread(cluster.db) == {}
    links["b"].heal()
    wait_spread(cluster.db, a=2, b=2)
    b.wait_leading("g00")
