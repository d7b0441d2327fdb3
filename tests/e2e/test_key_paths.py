"""Keys of several fields, of any number and of the whole line, and `on-conflict`."""

import hashlib
import json
from urllib.parse import quote

import pytest
from harness import wait_for
from raw_http import detail, leader, metric
from tuples import TUPLES, leader_and_standby

CHANGE_KEY = ".source.file,.source.pos,.after.id"


def change(position, row):
    """Like a database's change events: a snapshot has one position, and a delete has no row."""
    after = row and {"id": row}
    return json.dumps({"after": after, "source": {"file": "bin.03", "pos": position}}).encode()


CHANGES = [change(154, 102), change(154, 101), change(362, 101), change(717, None), change(900, 7)]


def test_a_feed_with_a_key_of_several_fields_passes_once_and_resumes(cluster):
    a = cluster.serve("a")
    a.put("/groups/g/candidate", json={"key": CHANGE_KEY, "key_order": "unique"})
    a.wait_leading("g")
    assert a.feed("g", CHANGES * 2).json == {"accepted": 5, "duplicates": 5, "skipped": 0}
    assert a.get("/groups/g").json["buffer"]["newest_key"] == ["bin.03", 900, 7]

    after = quote('[ "bin.0\\u0033", 3.62e2, 101.0 ]')
    assert a.stream(f"{TUPLES}?after={after}").wait_lines(2) == CHANGES[3:]
    headers = {"Accept": "text/event-stream", "Last-Event-ID": '["bin.03",362,101]'}
    events = a.stream(TUPLES, headers=headers)
    wait_for(lambda: b'id: ["bin.03",900,7]' in events.lines)
    assert [line for line in events.lines if line.startswith(b"id:")][:-1] == [
        b'id: ["bin.03",717,null]'
    ]
    for wrong in ("154", '["bin.03",154]', '["bin.03",154,true]'):
        assert "JSON array" in detail(a.get(f"{TUPLES}?after={quote(wrong)}"), 400)


def test_tail_keeps_each_kind_of_key_in_its_cursor_file(cluster):
    lines = [b'{"a.b":%s,"c":"x"}' % number for number in (b"9.50", b"1e1", b"1e400")]
    digest = hashlib.sha256(lines[0]).hexdigest()[:32]
    keys = {"number": '."a.b"', "list": '.c, ."a.b"', "line": "."}
    stored = {"number": 9.5, "list": ["x", 9.5], "line": digest}
    config = cluster.folder / "pgbaton.ini"
    config.write_text("".join(f"[group {group}]\nkey = {key}\n" for group, key in keys.items()))
    a = cluster.serve("a", config=config)

    for group, key in stored.items():
        cursor = cluster.folder / group
        a.wait_leading(group)
        a.feed(group, lines[:1])
        first = cluster.tail(group, cursor=cursor)
        wait_for(cursor.exists)
        first.stop()
        assert json.loads(cursor.read_text())["key"] == key
        assert a.feed(group, lines).json["accepted"] == 2
        assert cluster.tail(group, cursor=cursor).wait_lines(2) == lines[1:]


def test_the_whole_line_is_a_key_for_text_whatever_its_line_end(cluster):
    a = leader(cluster, key=".", format="text")
    reply = a.post(TUPLES, b"\xef\xbb\xbfzulu\r\nalfa\nzulu\nalfa\r\nmike")
    assert reply.json == {"accepted": 3, "duplicates": 2, "skipped": 0}
    assert a.put("/groups/g/candidate", json={"period": "5s"}).status == 200
    after = hashlib.sha256(b"zulu").hexdigest()[:32]
    assert a.stream(f"{TUPLES}?after={after}").wait_lines(2) == [b"alfa", b"mike"]
    assert "hexadecimal" in detail(a.get(f"{TUPLES}?after=zulu"), 400)


def test_a_conflict_fails_or_is_counted_and_the_first_line_stays(cluster):
    a = leader(cluster, key=".n")
    lines = [b'{"n":1}', b'{"n":2}', b'{"n":1.0}', b'{"n":2}', b'{"n":2.5}']
    assert "on-conflict" in detail(a.feed("g", lines), 409)

    a.put("/groups/g/candidate", json={"on_conflict": "skip"})
    assert a.feed("g", lines).json == {"accepted": 1, "duplicates": 4, "conflicts": 1, "skipped": 0}
    assert a.get("/groups/g").json["stream"]["conflicts"] == 1
    assert metric(a, "tuples_conflict_total", "g") == 1
    assert a.stream(TUPLES).wait_lines(3) == [lines[0], lines[1], lines[4]]
    assert "does not rise" in detail(a.feed("g", [{"n": 1.5}]), 409)
    assert "another type" in detail(a.feed("g", [{"n": "3"}]), 409)


@pytest.mark.parametrize("options", [{"key_order": "unique"}, {"journal": "1h"}])
def test_a_field_may_mix_numbers_and_strings_and_one_text_is_one_key(cluster, options):
    a = leader(cluster, key=".n", **options)
    lines = [b'{"n":1}', b'{"n":"x"}', b'{"n":2.50}', b'{"n":"3"}']
    assert a.feed("g", lines * 2).json == {"accepted": 4, "duplicates": 4, "skipped": 0}
    for done, key in enumerate(["1", "x", "2.5"], 1):
        assert a.stream(f"{TUPLES}?after={key}").wait_lines(4 - done) == lines[done:]
    for same_text in ({"n": "1"}, {"n": 3}):
        reply = a.feed("g", [same_text])
        if "journal" in options:
            assert reply.json["conflicts"] == 1
        else:
            assert "with another line" in detail(reply, 409)


@pytest.mark.parametrize("options", [{}, {"journal": "1h"}])
def test_the_longest_key_serves_as_cursor_and_across_a_handover(cluster, options):
    a, b = leader_and_standby(cluster, key=".n,.s", **options)
    rows = [{"n": n, "s": "é" * 509} for n in (1, 2, 3)]  # 1,024 bytes as [1,"..."]
    cursor = cluster.folder / "cursor"
    before, after = (node.stream("/groups/g/ports/out") for node in (a, b))
    assert "too long" in detail(a.feed("g", [rows[0] | {"n": 10}]), 400)
    for node in (a, b):
        assert node.feed("g", rows[:2]).status == 200
    first = cluster.tail("g", cursor=cursor)
    assert first.wait_lines(2) == before.wait_lines(2)
    assert first.stop() == 0 and cluster.cli("handover", "g").returncode == 0
    b.feed("g", rows[2:])
    for resumed in (after, cluster.tail("g", cursor=cursor)):
        assert [json.loads(line) for line in resumed.wait_lines(1)] == rows[2:]
    missing = quote('[0,"%s"]' % rows[0]["s"])
    assert b.get(f"{TUPLES}?after={missing}").json["oldest_key"] == [1, rows[0]["s"]]


def test_tail_reads_a_gap_that_names_two_keys_of_the_most_json(cluster):
    a = leader(cluster, key="k", period="100ms")
    a.feed("g", [{"k": "\x01" * 1023 + last} for last in "ab"])
    assert "is ahead" in cluster.cli("tail", "g", after="z").log
