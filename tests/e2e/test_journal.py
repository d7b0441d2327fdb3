"""A journal has each tuple of all feeds once, in one order, for any node to serve."""

import json
import random
from urllib.parse import quote

import pytest
from harness import SqlError, holds_for, wait_for
from harness.pooler import Pooler
from journals import JOURNAL, block_writes, served, stored, writer
from tuples import PORTS, TUPLES, as_input, keys, metric, numbered, wait_key


def test_feeds_with_holes_add_up_and_outlast_every_node(cluster):
    a, b = writer(cluster), writer(cluster, "b")
    live = b.stream(TUPLES)
    assert a.feed("g", numbered(1, 3) + numbered(6, 7)).json["accepted"] == 5
    reply = b.feed("g", numbered(3, 5) + numbered(7, 8) + numbered(8, 8))
    assert reply.json == {"accepted": 3, "duplicates": 3, "skipped": 0}
    # This batch starts with a new key, so it is the unique index that finds the old one.
    assert a.feed("g", numbered(9, 9) + numbered(4, 4)).json["accepted"] == 1
    order = [1, 2, 3, 6, 7, 4, 5, 8, 9]
    assert wait_key(live, 9) == order
    assert (metric(b, "journal_written_tuples_total"), metric(b, "tuples_duplicate_total")) == (
        3,
        3,
    )

    a.kill()
    b.kill()
    no_candidate = cluster.serve("c")
    assert served(no_candidate, 9) == served(writer(cluster, "d"), 9) == order
    assert served(no_candidate, 4, "after=7") == order[5:]


def test_keys_that_rise_need_no_index_entries_and_are_found_all_the_same(cluster):
    a, b = writer(cluster), writer(cluster, "b")
    even = numbered(1, 1600)[1::2]
    for start in range(0, 800, 20):
        a.feed("g", even[start : start + 20])
    assert cluster.db.sql("SELECT count(*) FROM journal_keys") == "0"
    assert served(b, 1, "after=98")[0] == 100 and b.get(f"{TUPLES}?after=99").status == 410

    # One batch over more blocks than a call opens, with a new key first.
    reply = b.feed("g", numbered(1601, 1601) + numbered(1, 1599) + numbered(1600, 1600, padding=1))
    assert reply.json == {"accepted": 801, "duplicates": 800, "conflicts": 1, "skipped": 0}
    # These rise too, but not from above all that the journal has.
    assert a.feed("g", numbered(1, 1600)[::2] + numbered(1601, 1620)).json["accepted"] == 19
    assert writer(cluster, "c").feed("g", numbered(1, 1650)).json["accepted"] == 30
    order = [*range(2, 1601, 2), 1601, *range(1, 1600, 2), *range(1602, 1651)]
    assert stored(cluster.db) == order


def test_keys_in_any_order_are_stored_once(cluster):
    nodes = [writer(cluster, name, buffer="4096") for name in "ab"]
    chance = random.Random(1)
    order = {}
    for step in range(150):
        first = chance.randrange(max(1, 30 * step - 100), 30 * step + 100)
        batch = list(range(first, first + chance.randrange(1, 80), chance.choice([1, 1, 3])))
        if chance.random() < 0.3:
            chance.shuffle(batch)
        reply = chance.choice(nodes).feed("g", [{"seq": key} for key in batch])
        assert reply.json["accepted"] == len(set(batch) - set(order))
        order |= dict.fromkeys(batch)
    assert stored(cluster.db) == list(order)
    assert cluster.db.sql("SELECT count(DISTINCT last_rank IS NULL) FROM journal_blocks") == "2"


def test_concurrent_writers_give_every_consumer_the_same_order(cluster):
    nodes = [writer(cluster, name) for name in "abc"]
    streams = [node.stream(TUPLES) for node in nodes]
    uploads = [node.upload("g") for node in nodes]
    for first in range(1, 6001, 60):
        for hole, upload in enumerate(uploads):
            lines = numbered(first, first + 59)
            upload.send(*(line for n, line in enumerate(lines) if n % 3 != hole))
    counts = [upload.finish().json for upload in uploads]
    assert sum(count["accepted"] for count in counts) == 6000
    assert all(count["accepted"] + count["duplicates"] == 4000 for count in counts)
    order = stored(cluster.db)
    assert sorted(order) == list(range(1, 6001))
    assert all(keys(stream.wait_lines(6000)) == order for stream in streams)


def test_an_upload_is_answered_only_after_its_commit(cluster):
    node = writer(cluster, buffer="4096")
    lock = block_writes(cluster)
    good, bad = node.upload("g"), node.upload("g")
    good.send(*numbered(1, 2))
    good.socket.sendall(b"0\r\n\r\n")
    wait_for(lambda: metric(node, "journal_pending_tuples") == 2)
    bad.send(*numbered(3, 3), "not JSON")
    wait_for(lambda: metric(node, "journal_pending_tuples") == 3)
    for lines in (numbered(4, 4), numbered(4, 1000)):
        late = node.post(f"{TUPLES}?timeout=100ms", as_input(lines))
        assert (late.status, late.json["accepted"]) == (503, 0)
    assert not good.answered and not bad.answered

    lock.sql("COMMIT")
    assert good.response().json["accepted"] == 2
    refusal = bad.response()
    assert (refusal.status, refusal.json["accepted"], refusal.json["line"]) == (400, 1, 2)
    assert node.feed("g", numbered(1, 1000)).status == 200
    assert stored(cluster.db) == list(range(1, 1001))


def test_tuples_and_keys_come_out_byte_for_byte(cluster):
    node = writer(cluster, on_bad_tuple="skip")
    names = ["it's", 'a"b', "\\", "{a,b}", "NULL", " ", "", "line\nbreak", "日本", "$$"]
    lines = [json.dumps({"seq": name}, ensure_ascii=False).encode() for name in names]
    lines += [b'{"seq":"nul","v":"\\u0000"}', b'{"seq":"long","v":"%s"}' % (b"\\\\" * 400_000)]
    reply = node.feed("g", [b'{"seq":"\\u0000"}', b'{"seq":"\\ud800"}', *lines])
    assert reply.json == {"accepted": len(lines), "duplicates": 0, "skipped": 2}
    other = writer(cluster, "b")
    assert other.feed("g", lines).json["duplicates"] == len(lines)
    assert other.stream(f"{TUPLES}?from=oldest").wait_lines(len(lines)) == lines
    assert served(other, 1, "after=line%0Abreak")[0] == "日本"
    assert other.get(f"{TUPLES}?after=%00").status == 400


def test_the_first_line_with_a_key_wins_and_another_is_counted(cluster):
    a, b = writer(cluster), writer(cluster, "b")
    a.feed("g", numbered(1, 2))
    reply = b.feed("g", numbered(1, 1) + numbered(2, 3, padding=1) + numbered(3, 3))
    assert reply.json == {"accepted": 1, "duplicates": 3, "conflicts": 2, "skipped": 0}
    assert metric(b, "tuples_conflict_total") == 2
    assert b.stream(TUPLES).wait_lines(3) == numbered(1, 2) + numbered(3, 3, padding=1)


def test_a_key_of_several_fields_resumes_in_any_spelling(cluster):
    node = writer(cluster, key=".file,.seq")
    node.feed("g", [{"file": "x", "seq": 1}, {"seq": 2}])
    assert writer(cluster, "b", key=".file,.seq").feed("g", ['{"seq":2.0}']).json["accepted"] == 0
    assert served(node, 1, "after=" + quote('["x", 1.0]')) == [2]


def test_a_line_of_text_that_the_database_cannot_hold_is_a_bad_tuple(cluster):
    node = writer(cluster, key=".", format="text", on_bad_tuple="skip")
    reply = node.feed("g", [b"a\rb", b"nul \0", b"latin \xe9", "\u00e9", b"a\rb"])
    assert reply.json == {"accepted": 2, "duplicates": 1, "skipped": 2}
    assert node.stream(TUPLES).wait_lines(2) == [b"a\rb", "\u00e9".encode()]


def test_events_have_the_key_as_their_id_and_resume_on_another_node(cluster):
    a, b = writer(cluster), writer(cluster, "b")
    a.feed("g", numbered(1, 3))
    events = b.stream(TUPLES, headers={"Accept": "text/event-stream", "Last-Event-ID": "2"})
    wait_for(lambda: b"data: " + numbered(3, 3)[0] in events.lines)
    assert [line for line in events.lines if line.startswith(b"id:")] == [b"id: 3"]


def test_a_consumer_starts_with_the_last_period_or_where_it_asks(cluster):
    node = writer(cluster)
    node.feed("g", numbered(1, 1))
    cluster.db.sql("UPDATE journal_blocks SET received_at = now() - interval '1 minute'")
    node.feed("g", numbered(2, 2))
    streams = [node.stream(TUPLES + query) for query in ("?from=oldest", "", "?from=now")]
    node.feed("g", numbered(3, 3))
    assert [wait_key(stream, 3) for stream in streams] == [[1, 2, 3], [2, 3], [3]]


def test_a_standby_passes_its_own_input_to_its_port(cluster):
    writer(cluster).wait_leading("g")
    standby = writer(cluster, "b")
    port = standby.stream(f"{PORTS}/when-not-leader")
    standby.feed("g", numbered(1, 2))
    assert wait_key(port, 2) == [1, 2]


def test_a_node_with_another_key_leaves_that_group_alone(cluster):
    writer(cluster).stop()
    node = cluster.serve("b", "g", "h", key="id", journal="1h")
    node.wait_log('the journal has format json and key \\"seq\\", and this node')
    node.wait_leading("h")
    for reply in (node.feed("g", [{"id": 1}]), node.get(TUPLES), node.put("/groups/g/candidate")):
        assert reply.status == 409 and '"seq"' in reply.json["detail"]
        assert '"id"' in reply.json["detail"]
    wait_for(lambda: node.status("g")["state"] == "observer")
    switch = cluster.switch("c", "g", key="id", journal="1h")
    assert switch.wait() == 1 and '"seq"' in switch.log

    assert node.put("/groups/g/candidate", json={"key": "seq"}).status == 201
    assert node.feed("g", numbered(1, 1)).json["accepted"] == 1


def test_a_group_can_go_from_memory_to_a_journal_and_back(cluster):
    node = cluster.serve("a", "g", key="seq")
    reader = cluster.serve("b")
    assert node.put("/groups/g/candidate", json={"journal": "30d"}).status == 200
    node.feed("g", numbered(1, 1))
    assert served(reader, 1) == [1]
    assert node.put("/groups/g/candidate", json={"journal": "off"}).status == 409
    node.delete("/groups/g/candidate")
    node.put("/groups/g/candidate")
    wait_for(lambda: reader.status("g")["leader_id"] == "a")
    wait_for(lambda: reader.stream(TUPLES).status == 307, "a redirect")


def test_only_a_journal_takes_a_second_connection(cluster):
    proxies = [cluster.proxy(), cluster.proxy()]
    cluster.serve("a", "h", db=proxies[0]).feed("h", numbered(1, 1))
    node = cluster.serve("b", "g", "i", db=proxies[1], **JOURNAL)
    assert node.feed("g", numbered(1, 1)).status == node.feed("i", numbered(1, 1)).status == 200
    assert [proxy.open_connections for proxy in proxies] == [1, 2]


def test_it_works_through_one_pooled_connection(cluster, db):
    pooler = cluster.own(Pooler(db.server, cluster.port(), default_pool_size=1))
    a, b = (writer(cluster, name, db=db.via(pooler.port)) for name in "ab")
    output = cluster.wait_leader("g", [a, b]).stream(f"{PORTS}/out")
    tail = cluster.tail("g", db=db.via(pooler.port))
    a.feed("g", numbered(1, 3000))
    b.feed("g", numbered(2000, 5000))
    assert wait_key(output, 5000) == wait_key(tail, 5000) == list(range(1, 5001))


def test_a_frozen_writer_holds_up_no_other(cluster):
    proxy = cluster.proxy()
    a, b = writer(cluster, db=proxy), writer(cluster, "b")
    batch = proxy.hold("up", b'"seq":1,')
    upload = a.upload("g")
    upload.send(*numbered(1, 2000, padding=100))
    batch.wait()
    a.freeze()
    assert b.feed("g", numbered(1, 1)).json["accepted"] == 1
    batch.release()
    assert b.feed("g", numbered(2001, 2001)).json["accepted"] == 1
    a.thaw()
    assert upload.finish().status == 200
    assert sorted(stored(cluster.db)) == list(range(1, 2002))


def test_a_journal_that_waits_costs_no_lease(cluster):
    node = writer(cluster, lease="1s")
    epoch = node.wait_leading("g")
    lock = block_writes(cluster)
    upload = node.upload("g")
    upload.send(*numbered(1, 10))
    holds_for(lambda: node.status("g")["epoch"] == epoch, 1.2)
    lock.sql("COMMIT")
    assert upload.finish().json["accepted"] == 10


def test_usage_on_the_schema_does_not_show_tuples(cluster, db):
    writer(cluster).feed("g", numbered(1, 1))
    role = f"{db.schema}_app"
    db.server.sql(f"CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA {db.schema} TO {role}")
    call = """SELECT read_journal('{"path": "", "group": "g", "from": "oldest"}')"""
    assert '"seq":1' in db.sql(call)
    with pytest.raises(SqlError, match="permission denied"):
        db.sql(call, user=role)


def test_a_database_that_cannot_hold_every_tuple_is_refused(cluster, db):
    name = f"{db.schema}_latin"
    db.server.sql(f"CREATE DATABASE {name} OWNER baton ENCODING LATIN1 TEMPLATE template0")
    switch = cluster.switch("a", "g", db=db.url.removesuffix("app") + name, **JOURNAL)
    assert switch.wait() == 1 and "UTF8, and this one is in LATIN1" in switch.log


@pytest.mark.parametrize(
    "flags, cause",
    [({"key": None}, "journal needs a key"), ({"max_tuple": "9MiB"}, "max-tuple can be at most")],
)
def test_settings_that_a_journal_cannot_have_are_refused(cluster, flags, cause):
    switch = cluster.switch("a", "g", **(JOURNAL | flags))
    assert switch.wait() == 2 and cause in switch.log
