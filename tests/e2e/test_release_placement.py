"""Nodes of the last release stay safe when the upgraded schema moves their groups."""

import pytest
from harness import holds_for, wait_for
from singletons import last_end, leading_epoch, wait_candidates

pytestmark = pytest.mark.usefixtures("release")


@pytest.fixture(autouse=True)
def upgraded(cluster):
    assert cluster.cli("migrate").returncode == 0


def test_a_released_node_follows_pins_and_rebalancing(cluster):
    log = cluster.epoch_log()
    cluster.run("old", "g", log.command(close_seconds=0.2), released=True)
    epoch = log.wait_epoch(node="old").epoch
    new = cluster.run("new", "g", log.command(), priority=1, rebalance_after="100ms")
    epoch = log.wait_epoch(epoch, "new").epoch
    assert last_end(cluster)["reason"] == "rebalanced"

    assert cluster.cli("pin", "g").returncode == 0
    assert new.stop() == 0
    holds_for(lambda: leading_epoch(cluster) == 0, 0.5)
    assert cluster.cli("pin", "g", to="old").returncode == 0
    log.wait_epoch(epoch, "old")
    log.check()


@pytest.mark.parametrize(("probe", "reason"), [("health", "unhealthy"), ("lead_if", "ineligible")])
def test_a_released_node_takes_over_from_one_whose_probe_fails(cluster, probe, reason):
    log = cluster.epoch_log()
    new = cluster.run(
        "new",
        "g",
        log.command(close_seconds=0.2),
        probe_interval="400ms",
        **{probe: "! test -e ill"},
    )
    epoch = log.wait_epoch(node="new").epoch
    new.wait_log("probe passes")
    cluster.run("old", "g", log.command(), released=True)
    wait_candidates(cluster, 2)
    (cluster.folder / "ill").touch()
    log.wait_epoch(epoch, "old")
    log.check()
    assert reason in cluster.cli("history", "g", released=True).stdout
    assert cluster.cli("status", "g", released=True).returncode == 0


def test_a_released_node_that_saw_a_forgotten_group_leads_it_with_a_higher_epoch(cluster):
    old = cluster.serve("old", "g", released=True)
    epoch = old.wait_leading("g")
    old.delete("/groups/g/candidate")
    wait_candidates(cluster, 0)
    assert cluster.cli("forget", "g").returncode == 0
    assert old.get("/groups").json["groups"] == [] and old.status("g")["leader_id"] is None
    old.put("/groups/g/candidate")
    assert old.wait_leading("g") > epoch


def test_priority_decides_among_released_nodes_after_an_outage(cluster):
    links = {name: cluster.proxy() for name in "ab"}
    a = cluster.serve("a", "g", db=links["a"], lease="3s", released=True)
    a.wait_leading("g")
    b = cluster.serve("b", "g", db=links["b"], lease="3s", priority=1, released=True)
    for link in links.values():
        link.refuse()
    wait_for(lambda: "session lost" in a.log and "session lost" in b.log, "the sessions to end")
    links["a"].heal()
    a.wait_ready()
    links["b"].heal()
    b.wait_leading("g")
