"""Every line that tail and switch leave in a file is whole."""

import json

import pytest
from harness import wait_for
from tuples import as_input, keys, leader, numbered, wait_key

LINES = numbered(1, 100, padding=100)
FULL_DISK = ["prlimit", "--fsize=5000"]
FITTING = as_input(LINES)[:5000].rpartition(b"\n")[0] + b"\n"


def test_after_a_full_disk_tail_goes_on_with_the_next_line(cluster):
    leader(cluster).feed("g", LINES)
    path, cursor = cluster.folder / "out", cluster.folder / "cursor"
    with path.open("ab") as out:
        full = cluster.cli("tail", "g", cursor=cursor, stdout=out, prefix=FULL_DISK)
        assert full.returncode == 1 and "cannot write" in full.log
        assert path.read_bytes() == FITTING
        assert json.loads(cursor.read_text())["key"] == keys(FITTING.splitlines())[-1]
        cluster.tail("g", cursor=cursor, stdout=out)
    wait_for(lambda: path.read_bytes() == as_input(LINES), "every line, once")


def test_at_a_full_disk_switch_takes_back_the_line_that_it_began(cluster):
    full = cluster.switch("a", "g", prefix=FULL_DISK)
    full.write(as_input(LINES))
    assert full.wait() == 1 and "cannot write" in full.log
    assert full.stdout_path.read_bytes() == FITTING


@pytest.mark.parametrize(
    "format, ending, kept",
    [
        ("json", b'{"seq":0,"pad":"' + b"x" * 40_000, b""),
        ("json", b'{"seq":0}', b'{"seq":0}\n'),
        ("json", b"a note", b"a note\n"),
        ("text", b"half a li", b""),
    ],
    ids=["partial", "whole", "foreign", "text"],
)
def test_tail_cuts_a_partial_tuple_off_and_keeps_any_other_last_line(cluster, format, ending, kept):
    leader(cluster, key=None, format=format).feed("g", LINES[1:2])
    path = cluster.folder / "out"
    path.write_bytes(as_input(LINES[:1]) + ending)
    with path.open("ab") as out:
        tail = cluster.tail("g", stdout=out)
    wait_for(lambda: path.read_bytes().endswith(as_input(LINES[1:2])), "the tuple")
    assert path.read_bytes() == as_input(LINES[:1]) + kept + as_input(LINES[1:2])
    tail.wait_log(f"bytes={len(ending)}")


def test_switch_mends_each_file_and_again_after_another_leader_has_written(cluster):
    control = cluster.folder / "control"
    control.write_bytes(b'{"group":')
    a = cluster.switch("a", "g", key="seq", control=control)
    a.write(as_input(LINES[:1]))
    wait_key(a, 1)
    assert all(json.loads(line) for line in control.read_bytes().splitlines())

    b = cluster.serve("b", "g", key="seq")
    assert cluster.cli("handover", "g").returncode == 0
    with a.stdout_path.open("ab") as out:
        out.write(LINES[1][:20])
    a.write(as_input(LINES[1:2]))
    b.kill()
    assert a.wait_lines(2) == LINES[:2]
