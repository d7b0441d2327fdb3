"""The file of tail --cursor."""

import json
import os
import subprocess

import pytest
from harness import wait_for
from tuples import keys, leader, numbered, wait_key


def print_until(cluster, cursor, key, **options):
    tail = cluster.tail("g", cursor=cursor, **options)
    printed = wait_key(tail, key)
    assert tail.stop() == 0
    return printed


def test_the_cursor_file_resumes_after_the_last_line_printed(cluster):
    a, cursor = leader(cluster), cluster.folder / "cursor"
    a.feed("g", numbered(2**62, 2**62 + 3))
    tail = cluster.tail("g", cursor=cursor, after=2**62)
    assert len(wait_key(tail, 2**62 + 3)) == 3
    assert tail.stop() == 0
    saved = json.loads(cursor.read_text())
    assert (saved["version"], saved["group"], saved["key"]) == (2, "g", 2**62 + 3)

    a.feed("g", numbered(2**62 + 4, 2**62 + 4))
    again = cluster.tail("g", cursor=cursor, after=2**62)
    assert wait_key(again, 2**62 + 4) == [2**62 + 4]


def test_a_cursor_file_may_be_edited_by_hand(cluster):
    a, cursor = leader(cluster, key_order="unique"), cluster.folder / "cursor"
    a.feed("g", [{"seq": key} for key in ("z", "é&\n", "", "a")])
    cursor.write_bytes('\ufeff{\r\n  "key": "é&\\n",\r\n  "note": 1\r\n}\r\n'.encode())
    assert wait_key(cluster.tail("g", cursor=cursor), "a") == ["", "a"]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("41", "not a cursor file"),
        ('{"group":"h","key":1}', 'group "h"'),
        ('{"version":3,"key":1}', "newer pgbaton"),
    ],
)
def test_a_foreign_cursor_file_is_refused_and_kept(cluster, text, cause):
    cursor = cluster.folder / "cursor"
    cursor.write_text(text)
    tail = cluster.cli("tail", "g", cursor=cursor)
    assert tail.returncode == 1 and cause in tail.log
    assert cursor.read_text() == text


def test_stopped_at_a_full_pipe_its_cursor_names_what_was_printed(cluster):
    cursor = cluster.folder / "cursor"
    leader(cluster).feed("g", numbered(1, 5000, padding=333))
    tail = cluster.tail("g", cursor=cursor, stdout=subprocess.PIPE)
    printed = os.read(tail.popen.stdout.fileno(), 1)
    assert tail.stop() == 0
    printed += tail.popen.stdout.read()
    assert printed.endswith(b"\n")
    assert keys(printed.splitlines())[-1] == json.loads(cursor.read_text())["key"] < 5000


def test_a_file_of_version_1_is_read_and_upgraded(cluster):
    cursor = cluster.folder / "cursor"
    cursor.write_text('{"group":"g","key":2}\n')
    leader(cluster).feed("g", numbered(1, 4))
    assert print_until(cluster, cursor, 4) == [3, 4]
    assert json.loads(cursor.read_text())["version"] == 2


def test_a_feed_that_started_again_and_has_passed_the_key_is_a_gap(cluster):
    a, cursor = leader(cluster), cluster.folder / "cursor"
    a.feed("g", numbered(1, 5))
    print_until(cluster, cursor, 5)
    a.stop()
    leader(cluster).feed("g", numbered(1, 8, padding=1))
    again = cluster.cli("tail", "g", cursor=cursor)
    assert (again.returncode, again.stdout) == (1, "") and "gap: key 5" in again.log

    # Whoever edits the key need not know what else the file says about the old one.
    cursor.write_text(json.dumps(json.loads(cursor.read_text()) | {"key": 6}))
    assert print_until(cluster, cursor, 8) == [7, 8]


def test_a_run_that_printed_nothing_leaves_its_place_to_the_next(cluster):
    a, cursor = leader(cluster), cluster.folder / "cursor"
    first = cluster.tail("g", cursor=cursor, **{"from": "now"})
    wait_for(cursor.exists, "the cursor file")
    first.kill()
    a.feed("g", numbered(1, 3))
    assert print_until(cluster, cursor, 3, **{"from": "now"}) == [1, 2, 3]


def test_lines_that_the_reader_left_in_the_pipe_are_told(cluster):
    leader(cluster).feed("g", numbered(1, 10))
    tail = cluster.tail("g", cursor=cluster.folder / "cursor", stdout=subprocess.PIPE)
    os.read(tail.popen.stdout.fileno(), 1)
    tail.popen.stdout.close()
    assert tail.wait() == 1 and "bytes unread" in tail.log


def test_links_and_the_mode_stay_as_the_user_made_them(cluster):
    leader(cluster).feed("g", numbered(1, 3))
    folder = cluster.folder / "state"
    folder.mkdir()
    for name in ("private", "linked"):
        (folder / name).write_text('{"key":1}')
    (folder / "private").chmod(0o600)
    links = {name: cluster.folder / f"to-{name}" for name in ("private", "missing", "linked")}
    links["private"].symlink_to("state/private")
    links["missing"].symlink_to("state/missing")
    os.link(folder / "linked", links["linked"])

    for name, link in links.items():
        print_until(cluster, link, 3)
        assert link.samefile(folder / name) and json.loads(link.read_text())["key"] == 3
    assert (folder / "private").stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir(folder)) == sorted(links)


@pytest.mark.parametrize("key", [".seq,.pad", "."])
def test_it_resumes_after_a_key_of_several_fields_or_of_the_whole_line(cluster, key):
    a, cursor = leader(cluster, key=key, key_order="unique"), cluster.folder / "cursor"
    a.feed("g", numbered(1, 3))
    print_until(cluster, cursor, 3)
    a.feed("g", numbered(4, 4))
    assert print_until(cluster, cursor, 4) == [4]
