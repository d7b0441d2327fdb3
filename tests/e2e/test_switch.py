"""pgbaton switch."""

import json
import os
import pty
import select
import subprocess
import threading
import tty

import pytest
from harness import holds_for, wait_for
from tuples import as_input, keys, numbered, wait_key


def leader_and_standby(cluster, **options):
    a = cluster.switch("a", "g", listen=True, **options)
    a.wait_ready()
    a.wait_leading("g")
    b = cluster.switch("b", "g", listen=True, **options)
    b.wait_ready()
    return a, b


def from_file(cluster, data, **options):
    path = cluster.folder / "input"
    path.write_bytes(data)
    with path.open("rb") as source:
        return cluster.switch("a", "g", stdin=source, **options)


def test_a_file_larger_than_the_buffer_is_copied_whole(cluster):
    lines = numbered(1, 20_000, padding=100)
    a = from_file(cluster, b"\xef\xbb\xbf" + b"\r\n\r\n".join(lines), buffer="64KiB", key="seq")
    assert a.wait() == 0
    assert a.lines == lines
    assert cluster.db.sql(f'SELECT count(leader_id) FROM "{cluster.db.schema}".leaders') == "0"


def test_a_bad_line_ends_it_after_the_lines_before(cluster):
    a = from_file(cluster, as_input([*numbered(1, 2), b"oops", *numbered(3, 3)]))
    assert a.wait() == 1
    assert keys(a.lines) == [1, 2] and "line 3: not a JSON object" in a.log.splitlines()[-1]


def test_after_a_crash_the_standby_replays_the_window(cluster):
    a, b = leader_and_standby(cluster)
    a.write(as_input(numbered(1, 5))), b.write(as_input(numbered(1, 8)))
    wait_key(a, 5)
    holds_for(lambda: not b.stdout, 0.3, "a silent standby")
    a.kill()
    assert wait_key(b, 8) == list(range(1, 9))


@pytest.mark.parametrize("ending", ["end of input", "SIGTERM"])
def test_with_a_key_an_orderly_end_repeats_nothing(cluster, ending):
    a, b = leader_and_standby(cluster, key="seq")
    a.write(as_input(numbered(1, 5))), b.write(as_input(numbered(1, 8)))
    b.close_stdin()
    wait_key(a, 5)
    a.term() if ending == "SIGTERM" else a.close_stdin()
    assert (a.wait(), b.wait()) == (0, 0)
    assert keys(a.lines + b.lines) == list(range(1, 9))


def test_a_standby_at_end_of_input_stays_until_its_window_is_empty(cluster):
    a, b = leader_and_standby(cluster, period="2s", feed_timeout="off")
    b.write(as_input(numbered(1, 3)))
    b.close_stdin()
    holds_for(lambda: b.running, 1.5, "the standby")
    assert (b.wait(), b.stdout) == (0, "")
    assert a.leads("g")


def test_a_blocked_stdout_delays_no_beat_and_loses_nothing(cluster):
    a = cluster.switch(
        "a", "g", listen=True, stdout=subprocess.PIPE, buffer="64KiB", consumer_timeout="60s"
    )
    a.wait_ready()
    epoch = a.wait_leading("g")
    data = as_input(numbered(1, 500, padding=6000))
    sender = threading.Thread(target=lambda: (a.write(data), a.close_stdin()))
    sender.start()
    holds_for(lambda: a.status("g")["epoch"] == epoch and sender.is_alive(), 3, "one epoch")
    assert a.popen.stdout.read() == data
    sender.join()
    assert a.wait() == 0


@pytest.mark.parametrize("padding", [333, 9999])
def test_killed_at_a_full_pipe_it_leaves_whole_lines(cluster, padding):
    a = from_file(cluster, as_input(numbered(1, 1000, padding)), stdout=subprocess.PIPE)
    printed = os.read(a.popen.stdout.fileno(), 5000)
    holds_for(lambda: a.running, 0.3, "a blocked switch")
    a.kill(tree=True)
    printed += a.popen.stdout.read()
    assert printed == as_input(numbered(1, printed.count(b"\n"), padding))


def test_a_sink_that_stalls_or_goes_makes_it_resign_and_fail(cluster):
    data = as_input(numbered(1, 1000, padding=1000))
    options = {"stdout": subprocess.PIPE, "buffer": "64KiB"}
    stalled = from_file(cluster, data, consumer_timeout="300ms", **options)
    assert stalled.wait() == 1 and "consumer-timeout" in stalled.log
    closed = from_file(cluster, data, **options)
    closed.popen.stdout.close()
    assert closed.wait() == 1 and "Broken pipe" in closed.log


def test_what_a_sink_left_unread_when_it_died_is_replayed(cluster):
    a = cluster.switch("a", "g", listen=True, key="seq", stdout=subprocess.PIPE)
    a.wait_ready()
    a.wait_leading("g")
    b = cluster.switch("b", "g", listen=True, key="seq")
    b.wait_ready()
    a.write(as_input(numbered(1, 5))), b.write(as_input(numbered(1, 6)))
    assert select.select([a.popen.stdout], [], [], 30)[0]
    a.popen.stdout.close()
    a.write(as_input(numbered(6, 6)))
    assert a.wait() == 1
    assert wait_key(b, 6) == list(range(1, 7))


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_what_waited_in_the_pipe_for_many_periods_is_replayed_if_the_sink_dies_too(cluster, ending):
    options = {"listen": True, "key": "seq", "period": "300ms", "feed_timeout": "off"}
    a = cluster.switch("a", "g", stdout=subprocess.PIPE, **options)
    a.wait_ready()
    a.wait_leading("g")
    b = cluster.switch("b", "g", **options)
    b.wait_ready()
    a.write(as_input(numbered(1, 5))), b.write(as_input(numbered(1, 5)))
    holds_for(lambda: a.leads("g"), 2, "a sink that lags")
    a.popen.stdout.close()
    getattr(a, ending)()
    b.write(as_input(numbered(6, 6)))
    assert wait_key(b, 6) == list(range(1, 7))


def test_the_standby_keeps_what_back_pressure_held_from_the_leader(cluster):
    lines, path = numbered(1, 2000, padding=1000), cluster.folder / "input"
    path.write_bytes(as_input(lines))
    options = {"listen": True, "period": "500ms", "feed_timeout": "off", "consumer_timeout": "60s"}
    with path.open("rb") as first, path.open("rb") as second:
        a = cluster.switch("a", "g", stdin=first, stdout=subprocess.PIPE, buffer="64KiB", **options)
        printed = [a.popen.stdout.readline()]
        b = cluster.switch("b", "g", stdin=second, **options)
    b.wait_ready()

    def read_slowly():
        printed.extend(a.popen.stdout.readline() for _ in range(20))
        return b.running

    holds_for(read_slowly, 3, "the standby")
    a.kill()
    printed += a.popen.stdout.readlines()
    assert len(printed) < len(lines)
    assert b.wait() == 0
    assert sorted({*keys(printed), *keys(b.lines)}) == keys(lines)


def test_the_other_outputs_go_to_files(cluster):
    a = cluster.serve("a", "g")
    a.wait_leading("g")
    others, control = cluster.folder / "others", cluster.folder / "control"
    b = cluster.switch("b", "g", when_not_leader=others, control=control)
    b.write(as_input(numbered(1, 2)))
    wait_for(lambda: others.exists() and keys(others.read_bytes().splitlines()) == [1, 2], "both")
    a.stop()
    wait_key(b, 2)
    b.write(as_input(numbered(3, 3)))
    b.close_stdin()
    assert b.wait() == 0
    assert keys(b.lines) == [1, 2, 3] and keys(others.read_bytes().splitlines()) == [1, 2]
    leading = [json.loads(line)["leader"] for line in control.read_text().splitlines()]
    assert not leading[0] and any(leading) and not leading[-1]


def test_it_works_on_a_terminal_and_leaves_it_blocking(cluster):
    keyboard, terminal = pty.openpty()
    with open(keyboard, "r+b", buffering=0) as user, open(terminal, "r+b", buffering=0):
        tty.setcbreak(terminal)
        a = cluster.switch("a", "g", format="text", stdin=terminal, stdout=terminal)
        user.write(b"hello\n")
        assert select.select([user], [], [], 30)[0]
        assert user.read(100).startswith(b"hello")
        assert os.get_blocking(terminal)
        assert a.stop() == 0
