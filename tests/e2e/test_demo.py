"""./dev demo, as a user runs it."""

import re
import signal
from pathlib import Path

import pytest
from demo.tuples import Tally, read_lines, tally
from harness import binary, request, wait_for
from harness.cluster import ROOT
from harness.process import is_alive

pytestmark = pytest.mark.unsanitized


def start_demo(cluster, *arguments):
    env = {"PGBATON_TEST_BINARY": str(binary()), "PYTHONIOENCODING": "ascii"}
    return cluster.spawn("demo", [ROOT / "dev", "demo", *arguments], env)


def wait_output(demo, text):
    wait_for(lambda: text in demo.stdout or not demo.running, repr(text), timeout=120)
    assert text in demo.stdout


def folders_in_use(demo):
    return {Path(f"/proc/{pid}/cwd").resolve() for pid in demo.children()}


def test_the_demo_survives_a_kill_and_touches_no_other_database(cluster, db):
    demo = start_demo(cluster, "--seconds=2")
    assert demo.wait(180) == 0
    assert re.search(r"Killing the leader, (.):.*\n  (?!\1). took over", demo.stdout, re.S)
    assert "4,000 fed, 4,000 received: 0 lost, 0 repeated\n" in demo.stdout
    assert "1,000 are new, 2,000 duplicates" in demo.stdout
    assert "4,000 rows in the table: 0 lost, 0 repeated\n" in demo.stdout
    assert demo.tree() == []
    assert db.sql(f"SELECT to_regnamespace('{db.schema}')") == ""


def test_any_lines_can_be_the_feed_and_keep_leaves_the_nodes_up_until_ctrl_c(cluster):
    lines = '\ufeff{"a": 1}\r\nsame\r\n\r\nsame\r\n"\x1b[2J\\\r\nnaïve'
    (cluster.folder / "my feed").write_bytes(lines.encode())
    demo = start_demo(cluster, "my feed", "--keep")
    wait_output(demo, "handover")
    assert "5 fed, 5 received: 0 lost, 0 repeated\n" in demo.stdout
    assert "\x1b" not in demo.stdout
    assert request("GET", re.search(r"curl (\S+)", demo.stdout)[1]).status == 200
    demo.signal(signal.SIGINT)
    assert demo.wait() == 0
    assert demo.tree() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_an_interrupted_demo_leaves_nothing_behind(cluster, number):
    demo = start_demo(cluster, "--seconds=100")
    wait_output(demo, "kg of")
    pids, folders = demo.tree(), folders_in_use(demo)
    assert len(folders) == 2
    demo.signal(number)
    assert demo.wait() == 130
    assert not [pid for pid in pids if is_alive(pid)]
    assert not [folder for folder in folders if folder.exists()]


@pytest.mark.parametrize(
    "content, cause",
    [
        (None, "No such file"),
        (b"\r\n \n", "has no lines"),
        (b"\xff\xfea\0", "not UTF-8"),
        (b"a\n" + b"b" * 2**20, "line 2"),
    ],
    ids=["missing", "blank", "utf-16", "long line"],
)
def test_an_unusable_file_is_refused_with_its_cause(cluster, content, cause):
    if content:
        (cluster.folder / "feed").write_bytes(content)
    demo = start_demo(cluster, "feed")
    assert demo.wait() == 2
    assert cause in demo.log


def test_line_endings_and_a_bom_do_not_change_the_feed(tmp_path):
    (tmp_path / "feed").write_bytes(b"\xef\xbb\xbfa\r\n\r\na\r\nb")
    assert read_lines(tmp_path / "feed") == ["a", "a", "b"]


def test_the_count_sees_every_kind_of_damage():
    sent = [b"1", b"2", b"3", b"4"]
    assert tally(sent, sent).perfect
    damaged = tally(sent, [b"2", b"1", b"2", b"2", b"4", b"x"])
    assert damaged == Tally(lost=1, repeated=2, out_of_order=1, altered=1)
    assert not damaged.perfect
