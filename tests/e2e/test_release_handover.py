"""Released nodes and ours take over from each other, in both directions."""

import pytest
from harness import holds_for, wait_for
from harness.process import is_alive
from singletons import last_end, wait_candidates
from tuples import PORTS, TUPLES, numbered, wait_key

pytestmark = pytest.mark.usefixtures("release")

both_directions = pytest.mark.parametrize(
    "from_release", [True, False], ids=["from the release", "to the release"]
)


@pytest.fixture(autouse=True)
def installed_by_the_release(cluster, release):
    assert cluster.cli("migrate", released=True).returncode == 0


def keyed_pair(cluster, from_release):
    """The window outlasts the test, so only the mark or a cursor can prevent a repeat."""
    a = cluster.serve("a", "g", key="seq", period="10m", released=from_release)
    a.wait_leading("g")
    b = cluster.serve("b", "g", key="seq", period="10m", released=not from_release)
    wait_for(lambda: b.status("g")["leader_id"] == "a", "b to see the leader")
    return a, b


@both_directions
def test_work_moves_without_overlap_after_a_handover_a_stop_and_a_kill(cluster, from_release):
    log = cluster.epoch_log()

    def start(name, released):
        return cluster.run(name, "g", log.command(close_seconds=0.2), released=released)

    a = start("a", from_release)
    epoch = log.wait_epoch(node="a").epoch
    b = start("b", not from_release)
    wait_candidates(cluster, 2)
    assert cluster.cli("handover", "g", released=from_release).returncode == 0
    first, epoch = epoch, log.wait_epoch(epoch, "b").epoch
    assert [entry.event for entry in log.entries() if entry.epoch == first][-1] == "closed"
    assert last_end(cluster)["reason"] == "handover"

    assert b.stop() == 0
    epoch = log.wait_epoch(epoch, "a").epoch
    assert last_end(cluster)["reason"] == "resigned"

    start("c", not from_release)
    wait_candidates(cluster, 2)
    a.kill()
    log.wait_epoch(epoch, "c")
    wait_for(lambda: not a.tree(), "the killed node's work to end")
    log.check()


@both_directions
def test_a_frozen_leaders_work_has_ended_before_the_successors_starts(cluster, from_release):
    log = cluster.epoch_log()
    a = cluster.run("a", "g", log.command(), released=from_release)
    first = log.wait_epoch()
    cluster.run("b", "g", log.command(), released=not from_release)
    wait_candidates(cluster, 2)
    a.freeze()
    log.wait_epoch(first.epoch, "b")
    assert not is_alive(first.pid)
    log.check()


@both_directions
def test_the_mark_carries_a_stream_over_and_back_with_no_repeat(cluster, from_release):
    a, b = keyed_pair(cluster, from_release)
    from_a, from_b = a.stream(f"{PORTS}/out"), b.stream(f"{PORTS}/out")
    a.feed("g", numbered(1, 20))
    b.feed("g", numbered(1, 30))
    wait_key(from_a, 20)
    assert a.post("/groups/g/handover").status == 200
    assert wait_key(from_b, 30) == list(range(21, 31))

    a.feed("g", numbered(21, 40))
    assert b.stop() == 0
    assert wait_key(from_a, 40) == [*range(1, 21), *range(31, 41)]


@both_directions
def test_either_tail_gets_each_tuple_once_across_a_kill(cluster, from_release):
    a, b = keyed_pair(cluster, from_release)
    tails = [cluster.tail("g", released=released) for released in (True, False)]
    without_cursor = b.stream(f"{PORTS}/out")
    a.feed("g", numbered(1, 20))
    b.feed("g", numbered(1, 30))
    for tail in tails:
        wait_key(tail, 20)
    a.kill()
    b.wait_leading("g")
    b.feed("g", numbered(31, 40))
    for consumer in (*tails, without_cursor):
        assert wait_key(consumer, 40) == list(range(1, 41))


@both_directions
def test_a_successor_replays_what_the_killed_leaders_consumer_was_owed(cluster, from_release):
    """The tuples are older than a period, so only the leader's reported progress keeps them."""
    settings = {"key": "seq", "period": "500ms", "feed_timeout": "off", "consumer_timeout": "10m"}
    a = cluster.serve("a", "g", released=from_release, **settings)
    a.wait_leading("g")
    b = cluster.serve("b", "g", released=not from_release, **settings)
    lagging, replay = a.stream(TUPLES, paused=True), b.stream(f"{PORTS}/out")
    # The leader goes first: a standby keeps nothing that it got over a period before the leader.
    for node in (a, b):
        node.feed("g", numbered(1, 20_000, padding=1000))
    holds_for(lambda: a.leads("g"), 2.5, "leading for several periods and beats")
    a.kill()
    lagging.resume()
    lagging.wait_end()
    assert wait_key(replay, 20_000)[0] <= len(lagging.lines) + 1 < 20_000
