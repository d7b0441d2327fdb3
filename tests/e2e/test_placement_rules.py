"""The rules of rebalancing and forgetting, with SQL in the part of the nodes and of the clock."""

import pytest
from sql_calls import ask, call

LEASE = {"lease_ms": 600_000}
MINUTE = 60_000


@pytest.fixture(autouse=True)
def installed(cluster):
    assert cluster.cli("migrate").returncode == 0


def claim(db, session, groups=("g",), **fields):
    claims = [{"name": name, "standing": "ready", **fields} for name in groups]
    ask(db, call("report", session, claims=claims))


def join(db, session, groups=("g",), **fields):
    ask(db, call("open_session", session, id=f"n{session}", host="", version="", **LEASE))
    claim(db, session, groups, **fields)


def inside(db, statements):
    """With the calls' search_path, so that it does not count as a change by hand."""
    return db.sql(f'SET search_path = "{db.schema}", pg_temp; {statements}')


def owners_after(db, seconds):
    """Moves all that a wait counts from into the past, and lets a node look."""
    ago = f"interval '{seconds} seconds'"
    inside(
        db,
        f"UPDATE candidates SET since = since - {ago}, standing_since = standing_since - {ago};"
        f"UPDATE guards SET since = since - {ago};"
        f"UPDATE sessions SET resumed_at = resumed_at - {ago};"
        f"UPDATE paths SET rebalance_at = now(); {call('settle', 1)}",
    )
    return db.sql("SELECT string_agg(owner::text, '' ORDER BY name) FROM mains")


def free(db, session, **fields):
    epoch = int(db.sql("SELECT epoch FROM guards"))
    claim(db, session, free=epoch, **fields)


FAVOURITE = {"priority": 1, "rebalance_after_ms": MINUTE}
BREAKS = {
    "not ready": lambda db: (claim(db, 2, standing="failing"), claim(db, 2, **FAVOURITE)),
    "drained": lambda db: [ask(db, call("drain", id="n2", drained=on)) for on in (True, False)],
    "late beat": lambda db: db.sql(
        f"UPDATE sessions SET lease_expires_at = now() WHERE id = 2; {call('beat', 2)}"
    ),
    "new leader": lambda db: free(db, 1),
}


@pytest.mark.parametrize("interrupt", BREAKS.values(), ids=BREAKS)
def test_the_wait_starts_again_after_a_break(db, interrupt):
    join(db, 1)
    join(db, 2, **FAVOURITE)
    assert owners_after(db, 40) == "1"
    interrupt(db)
    assert owners_after(db, 40) == "1"
    assert owners_after(db, 20) == "2"


def test_a_leader_whose_beat_is_late_keeps_its_groups_until_it_has_beaten(db):
    join(db, 1)
    join(db, 2, **FAVOURITE)
    db.sql("UPDATE sessions SET lease_expires_at = now() + interval '4 minutes' WHERE id = 1")
    assert owners_after(db, 60) == "1"
    ask(db, call("beat", 1))
    assert owners_after(db, 0) == "2"


def test_each_failure_doubles_the_wait_and_delays_no_vacancy(db):
    join(db, 1)
    join(db, 2, **FAVOURITE)
    for wait in 60, 120, 240:
        assert owners_after(db, wait - 30) == "1"
        assert owners_after(db, 30) == "2"
        free(db, 1)
        free(db, 2, standing="failing", reason="service_failed")
        claim(db, 2, **FAVOURITE)
    free(db, 1, standing="leaving")
    assert db.sql("SELECT leader_id FROM leaders") == "n2"


def test_few_groups_move_at_a_time_and_none_for_a_difference_of_one(db):
    groups = [f"g{n:02}" for n in range(11)]
    join(db, 1, groups)
    join(db, 2, groups, rebalance_after_ms=MINUTE)
    assert owners_after(db, 60).count("2") == 4
    assert owners_after(db, 60).count("2") == 4
    for name in groups[:4]:
        epoch = db.sql(f"SELECT epoch FROM guards, mains WHERE id = group_id AND name = '{name}'")
        claim(db, 1, [name], free=int(epoch))
    assert owners_after(db, 60).count("2") == 5


def test_a_node_that_was_cut_off_alone_holds_up_no_vacancy(db):
    join(db, 1)
    join(db, 2)
    db.sql("UPDATE sessions SET started_at = now() - interval '1 hour'")
    db.sql("UPDATE sessions SET lease_expires_at = now() WHERE id = 1")
    ask(db, call("close_session", 1, target=1, reason="lease_expired"))
    assert db.sql("SELECT leader_id FROM leaders") == "n2"


def test_epochs_rise_after_forget_even_if_the_clock_has_stepped_back(cluster, db):
    ahead = 9_000_000_000_000
    join(db, 1, highest_epoch=ahead)
    free(db, 1, standing="leaving")
    assert cluster.cli("forget", "g").returncode == 0
    join(db, 2)
    assert db.sql("SELECT epoch FROM leaders") == str(ahead + 2)


def test_a_journal_is_forgotten_only_when_asked_and_its_positions_still_rise(cluster, db):
    limits = {"period_ms": 0, "keep_ms": 60 * MINUTE, "size_bytes": 1 << 30}
    opening = call("open_journal", group="g", format="json", key="n", limits=limits)
    opened = ask(db, opening)
    append = call("append_journal", group="g", server=opened["server"], start=opened["start"])
    db.sql(
        f"{append[:-1]}, array_agg(n::text), string_agg(n || E'\\n', '')) "
        "FROM generate_series(1, 60000) n GROUP BY n / 2000"
    )
    last = db.sql("SELECT last_position FROM journals; SELECT FROM take('g', 'reader', 1)")

    refused = cluster.cli("forget", "g")
    assert refused.returncode == 1 and "journal of 60000 tuples; --journal" in refused.log
    assert cluster.cli("forget", "g", journal=True).returncode == 0
    for table in "journals", "journal_blocks", "journal_keys", "journal_consumers":
        assert db.sql(f"SELECT count(*) FROM {table}") == "0"
    assert ask(db, opening)["start"] > int(last)
