"""The leader puts a journal out from a recorded position, and `tail` reads it without a node."""

import json
import subprocess

from harness import holds_for, wait_for
from journals import JOURNAL, block_writes, stored, wait_recorded, writer
from tuples import PORTS, as_input, keys, metric, numbered, wait_key

OUT = f"{PORTS}/out"


def test_the_output_waits_for_a_consumer_and_a_crash_repeats_nothing_that_is_recorded(cluster):
    a = writer(cluster)
    a.wait_leading("g")
    b = writer(cluster, "b")
    second = b.stream(OUT)
    b.feed("g", numbered(1, 5))
    assert wait_key(a.stream(OUT), 5) == [1, 2, 3, 4, 5]
    wait_recorded(cluster)
    assert second.lines == []
    a.kill()
    b.feed("g", numbered(6, 7))
    assert wait_key(second, 7) == [6, 7]


def test_orderly_handovers_under_load_repeat_nothing(cluster):
    nodes = [writer(cluster, name) for name in "ab"]
    outputs = [node.stream(OUT) for node in nodes]
    upload = nodes[0].upload("g")
    for first in range(1, 8000, 2000):
        cluster.wait_leader("g", nodes)
        upload.send(*numbered(first, first + 1999))
        wait_for(lambda: sum(len(output.lines) for output in outputs) >= first)  # noqa: B023
        assert nodes[0].post("/groups/g/handover").status == 200
    assert upload.finish().status == 200
    wait_recorded(cluster)
    wait_for(lambda: sum(len(output.lines) for output in outputs) >= 8000)
    assert sorted(keys(outputs[0].lines + outputs[1].lines)) == list(range(1, 8001))
    assert all(output.lines for output in outputs)


def test_a_handover_waits_for_a_slow_consumer_and_then_for_the_record(cluster):
    slow = cluster.switch("a", "g", stdout=subprocess.PIPE, listen=True, **JOURNAL)
    slow.wait_ready()
    slow.wait_leading("g")
    b = writer(cluster, "b")
    output = b.stream(OUT)
    b.feed("g", numbered(1, 3))
    wait_for(lambda: metric(slow, "delivered_bytes_total") > 0)
    lock = cluster.own(cluster.db.session())
    lock.sql("BEGIN; LOCK journal_consumers IN SHARE MODE")
    slow.term()
    holds_for(lambda: not b.leads("g"), 0.3)
    assert keys(slow.popen.stdout.readline() for _ in range(3)) == [1, 2, 3]
    holds_for(lambda: not b.leads("g"), 0.3)
    lock.sql("COMMIT")
    b.feed("g", numbered(4, 4))
    assert wait_key(output, 4) == [4] and slow.wait() == 0


def test_what_waits_in_a_pipe_is_not_recorded(cluster):
    stuck = cluster.switch("a", "g", stdout=subprocess.PIPE, listen=True, **JOURNAL)
    stuck.wait_ready()
    stuck.wait_leading("g")
    b = writer(cluster, "b")
    output = b.stream(OUT)
    b.feed("g", numbered(1, 1))
    assert keys([stuck.popen.stdout.readline()]) == [1]
    wait_recorded(cluster)
    b.feed("g", numbered(2, 100))
    wait_for(lambda: metric(stuck, "delivered_bytes_total") == len(as_input(numbered(1, 100))))
    stuck.popen.stdout.close()
    assert stuck.stop() == 0
    assert wait_key(output, 100) == list(range(2, 101))


def test_switch_ends_once_its_input_is_committed_and_put_out(cluster):
    for first, last, new in ((1, 5000, 1), (4000, 6000, 5001)):
        switch = cluster.switch("a", "g", **JOURNAL)
        switch.write(as_input(numbered(first, last)))
        switch.close_stdin()
        assert switch.wait() == 0
        assert keys(switch.lines) == list(range(new, last + 1))


def test_a_node_that_is_stopped_commits_its_input_or_says_how_much_it_could_not(cluster):
    patient, hasty = writer(cluster), writer(cluster, "b", stop_timeout="100ms")
    lock = block_writes(cluster)
    for node, lines in ((patient, numbered(1, 3)), (hasty, numbered(4, 7))):
        node.upload("g").send(*lines)
        wait_for(lambda: metric(node, "journal_pending_tuples") > 0)  # noqa: B023
        node.term()
    assert hasty.wait() == 1 and '4 tuples of group "g" did not reach its journal' in hasty.log
    assert patient.running
    lock.sql("COMMIT")
    assert patient.wait() == 0 and {1, 2, 3} <= set(stored(cluster.db))


def test_switch_tells_of_a_pruned_position_once_and_then_goes_on(cluster):
    small = JOURNAL | {"journal_size": "4096"}
    node = writer(cluster, **small)
    with node.stream(OUT) as output:
        node.feed("g", numbered(1, 1))
        wait_key(output, 1)
        wait_recorded(cluster)
    wait_for(lambda: metric(node, "consumers") == 0)
    node.feed("g", numbered(2, 1000))
    node.stop()
    told = cluster.switch("b", "g", **small)
    assert told.wait() == 1 and told.lines == [] and "pruned tuples" in told.log
    assert wait_key(cluster.switch("c", "g", **small), 1000) == stored(cluster.db)


def test_tail_reads_the_journal_with_no_node_and_resumes_from_its_cursor(cluster):
    cursor = cluster.folder / "cursor"
    first = cluster.tail("g", cursor=cursor)
    node = writer(cluster)
    node.feed("g", numbered(1, 3))
    assert wait_key(first, 3) == [1, 2, 3]
    assert first.stop() == 0 and json.loads(cursor.read_text())["key"] == 3
    node.feed("g", numbered(4, 5))
    node.stop()
    assert wait_key(cluster.tail("g", cursor=cursor), 5) == [4, 5]


def test_a_new_journal_with_the_old_keys_is_a_gap_for_a_cursor(cluster):
    cursor = cluster.folder / "cursor"
    node = writer(cluster)
    node.feed("g", numbered(1, 3))
    first = cluster.tail("g", cursor=cursor)
    wait_key(first, 3)
    assert first.stop() == 0 and node.stop() == 0
    assert cluster.cli("forget", "g", journal=True).returncode == 0
    writer(cluster).feed("g", [f'{{"seq":{seq},"feed":"new"}}' for seq in range(1, 6)])
    second = cluster.tail("g", cursor=cursor)
    assert second.wait() == 1 and second.lines == []
    assert 'key "3" has another line in the journal; the oldest key held is 1' in second.log


def test_tail_names_a_gap_or_skips_it(cluster):
    writer(cluster, journal_size="4096").feed("g", numbered(1, 1000))
    kept = stored(cluster.db)
    strict = cluster.tail("g", after=1)
    assert strict.wait() == 1 and strict.lines == []
    assert f"the oldest key held is {kept[0]}" in strict.log
    skipping = cluster.tail("g", after=1, skip_gaps=True)
    assert wait_key(skipping, 1000) == kept and "gap skipped" in skipping.log
