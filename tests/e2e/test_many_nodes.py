"""A reply shows few of a path's sessions and has a bounded size, yet every session is watched."""

import json

import pytest
from harness import holds_for, wait_for
from sql_calls import ask, call, join

REPLY_BYTES = 12_000
HOUR_MS = 3_600_000
TOP = 2**52


@pytest.fixture
def sql(cluster):
    assert cluster.cli("migrate").returncode == 0
    return cluster.own(cluster.db.session())


def opened(session, lease_ms=HOUR_MS, **fields):
    fields = {"id": f"n{session}", "host": "", "version": "", "watch": [], **fields}
    return call("open_session", session, lease_ms=lease_ms, **fields)


def pages_read(sql, statement):
    count = "SELECT pg_stat_get_xact_blocks_fetched('sessions'::regclass)"
    lines = sql.sql(f"BEGIN; {count}; {statement}; {count}; COMMIT").split("\n")
    return int(lines[-1]) - int(lines[0])


def hold_snapshot(cluster):
    cluster.own(cluster.db.session()).sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")


def longest(number, size):
    """Each quote takes two bytes in JSON."""
    return f"{number:03}".ljust(size, '"')


@pytest.mark.unsanitized
def test_no_reply_is_larger_than_the_sockets_buffer_allows(sql):
    nodes = [TOP - number for number in range(40)]
    progress = [-(10**12), *[2**32 - 1, -(10**12)] * 4]
    sizes = []

    def reply(function, session, **fields):
        text = sql.sql(call(function, session, **{"watch": nodes[1:17], **fields}))
        sizes.append(len(text.encode()))
        return json.loads(text)

    def claims(numbers, **fields):
        return [{"name": longest(n, 200), "standing": "ready", **fields} for n in numbers]

    for number, node in enumerate(nodes):
        name, url = longest(number, 200), longest(number, 500)
        server = ask(sql, opened(node, id=name, url=url, ride_out_ms=HOUR_MS))["server"]
        reply("report", node, claims=claims([number], settings=0), settings=[{"key": "k" * 2000}])
        reply("beat", node, progress=progress, witnesses=[])
    epoch = int(sql.sql("SELECT max(epoch) FROM guards"))
    reply("report", nodes[-1], claims=claims([39], free=epoch, mark=longest(0, 2176)))
    sql.sql("UPDATE sessions SET beat = 1e11, seen = 1e13, lease_expires_at = now()")

    groups, owners, page = [], set(), {"seen": 0, "more": True}
    while page["more"]:
        page = reply("poll", nodes[0], server=server, seen=page["seen"])
        groups += page["groups"]
        owners |= {owner[0] for owner in page["owners"]}
        assert len(page["sessions"]) > 16
    assert len(groups) == len(nodes) and owners == set(nodes)
    assert groups[-1][6] == longest(0, 2176)

    behind = {"server": server, "seen": 0}
    assert len(reply("beat", nodes[0], witnesses=[], **behind)["offers"]) >= 3
    joined = reply(
        "report", nodes[0], claims=claims(range(1, 24), settings=0), settings=[{}], **behind
    )
    changed = joined["settings_changed"]
    assert len(changed) == 23 and "was" in changed[0] and "was" not in changed[-1]
    sql.sql("UPDATE paths SET group_count = 100000")
    assert len(reply("report", nodes[0], claims=claims(range(50, 73)), **behind)["rejected"]) == 23
    assert REPLY_BYTES * 0.9 < max(sizes) <= REPLY_BYTES


@pytest.mark.unsanitized
def test_a_beat_reads_as_many_rows_among_300_sessions_as_among_10(sql):
    def rows_read():
        count = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                   WHERE relnamespace = current_schema()::regnamespace AND relname ~ '^sessions'"""
        lines = sql.sql(f"BEGIN; {count}; {call('beat', 5, watch=[8])}; {count}; COMMIT").split(
            "\n"
        )
        return int(lines[-1]) - int(lines[0])

    sql.sql(";".join(map(opened, range(1, 11))))
    few = rows_read()
    sql.sql(";".join(map(opened, range(11, 301))))
    assert 0 < rows_read() <= few < 10


def test_one_node_ends_the_sessions_of_all_that_died_together(cluster, sql):
    a = cluster.serve("a", "g")
    epoch = a.wait_leading("g")
    sql.sql(";".join(opened(n * (TOP // 100), lease_ms=4000) for n in range(1, 100)))
    first_ends = "SELECT count(*) < 100 FROM sessions"
    wait_for(lambda: sql.sql(first_ends) == "t", "a session to end")
    # One reply's twelve at a time, each after a lease, would take over half a minute.
    wait_for(lambda: sql.sql("SELECT name FROM sessions") == "a", "all to end", timeout=20)
    assert a.status("g")["epoch"] == epoch


@pytest.mark.parametrize("fault", ["freeze", "kill"])
def test_a_standby_watches_a_leader_that_is_not_its_neighbour(cluster, sql, fault):
    a = cluster.run("a", "g", ["sleep", "600"])
    wait_for(lambda: sql.sql("SELECT leader_id FROM leaders") == "a", "a to lead")
    b, observer = cluster.serve("b", "g"), cluster.serve("c")
    for node in map(int, sql.sql("SELECT id FROM sessions WHERE name <> 'a'").split()):
        sql.sql(";".join(opened(node - step) for step in (1, 2, 3)))
    holds_for(lambda: observer.status("g")["leader_id"] == "a", 1.5, "the leader")
    getattr(a, fault)()
    b.wait_leading("g")
    wait_for(lambda: observer.status("g")["leader_id"] == "b", "the observer to name b")


def test_a_standby_with_input_watches_more_leaders_than_one_call_can_ask_for(cluster, sql):
    """The one that is dead is no neighbour, and is not among the first sixteen."""
    groups = {session: f"g{session}" for session in range(1, 41)}
    for session, group in groups.items():
        claims = [{"name": group, "standing": "ready"}]
        sql.sql(opened(session, lease_ms=3000 if session == 30 else HOUR_MS))
        sql.sql(call("report", session, claims=claims))
    config = cluster.folder / "groups.ini"
    config.write_text("".join(f"[group {group}]\n" for group in groups.values()))
    node = cluster.serve("a", config=config)
    for group in groups.values():
        assert node.feed(group, ["{}"]).status == 200
    node.wait_leading("g30")
    assert sql.sql("SELECT count(*) FROM leaders WHERE leader_id <> 'a'") == "39"


@pytest.mark.unsanitized
def test_a_beat_skips_the_dead_rows_that_a_snapshot_keeps(cluster, sql):
    def beat(session):
        return call("beat", session, lease_ms=HOUR_MS, watch=[1], witnesses=[1, 2])

    sql.sql(";".join(opened(n, url="http://n", ride_out_ms=HOUR_MS) for n in (1, 2, 3)))
    sql.sql(";".join(map(beat, (1, 2, 3))))
    fresh = pages_read(sql, beat(3))
    hold_snapshot(cluster)
    sql.sql(";".join(beat(n) for _ in range(400) for n in (1, 2, 3)))
    # One in several beats moves its row to another page, and then the primary key reads them all.
    assert 0 < min(pages_read(sql, beat(3)), pages_read(sql, beat(3))) < 2 * fresh


@pytest.mark.unsanitized
def test_an_election_finds_every_session_in_a_swollen_table(cluster, sql):
    sql.sql(";".join(join(n, lease_ms=HOUR_MS) for n in (5, TOP, 1, 7)))
    sql.sql(opened(6, path="other"))
    hold_snapshot(cluster)
    sql.sql(";".join(["UPDATE sessions SET host = repeat('h', 1500)"] * 560))
    assert int(sql.sql("SELECT pg_relation_size('sessions')")) > 4e6
    assert sql.sql("SELECT id FROM live_sessions('') ORDER BY id") == f"1\n5\n7\n{TOP}"
    plans = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off"
    assert pages_read(sql, f"{plans}; SELECT read_sessions(''), notice_of_work('')") < 50
    for leader, successor in (5, TOP), (TOP, 1), (1, 7):
        sql.sql(call("close_session", leader, target=leader, reason="resigned"))
        assert sql.sql("SELECT leader_id FROM leaders") == f"n{successor}"


@pytest.mark.unsanitized
@pytest.mark.parametrize("plans", ["", "SET enable_indexscan = off; SET enable_tidscan = off"])
def test_a_beat_that_waits_for_its_row_is_listed_only_if_it_has_counted(cluster, sql, plans):
    """The node trusts a reply that lists it, and a beat finds its row by its place in the table."""
    other = cluster.own(cluster.db.session())
    pid = sql.sql(f"{plans}; SELECT pg_backend_pid()")

    def beat_behind(change):
        other.sql(f"BEGIN; {change}")
        sql.send(call("beat", 1, lease_ms=HOUR_MS, watch=[]))
        wait_for(lambda: other.sql(f"SELECT pg_blocking_pids({pid}) <> '{{}}'") == "t", "the beat")
        other.sql("COMMIT")
        return [beat for id, beat, *_ in json.loads(sql.result())["sessions"] or [] if id == 1]

    sql.sql(opened(1))
    assert beat_behind("UPDATE sessions SET beat = 10; UPDATE sessions SET beat = 20") == [21]
    assert beat_behind(call("end_session", 1, reason="crashed")) == []
