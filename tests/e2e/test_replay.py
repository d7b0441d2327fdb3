"""The switch, the replay window and slow consumers, through HTTP."""

import re
import socket
import threading
from pathlib import Path

import pytest
from harness import Stream, holds_for, wait_for
from tuples import PORTS, TUPLES, as_input, keys, leader_and_standby, metric, numbered, wait_key


def test_a_takeover_replays_the_window_and_then_the_live_tuples(cluster):
    a, b = leader_and_standby(cluster, period="2s")
    out = b.stream(f"{PORTS}/out")
    for node in (a, b):
        node.feed("g", numbered(1, 10))
    holds_for(lambda: not out.lines, 3.5, "a silent standby")
    b.feed("g", numbered(11, 20))
    a.kill()
    b.wait_leading("g")
    late = b.stream(TUPLES)
    b.feed("g", numbered(21, 30))
    assert wait_key(out, 30) == list(range(11, 31))
    assert wait_key(late, 30) == list(range(11, 31))


def test_a_takeover_slower_than_the_period_loses_nothing(cluster):
    a, b = leader_and_standby(cluster, period="300ms")
    out = b.stream(f"{PORTS}/out")
    a.kill(tree=True)
    b.feed("g", numbered(1, 10))
    b.wait_leading("g")
    assert wait_key(out, 10) == list(range(1, 11))


def test_each_tuple_goes_to_one_changeover_port(cluster):
    a, b = leader_and_standby(cluster)
    leading, standing_by = b.stream(f"{PORTS}/when-leader"), b.stream(f"{PORTS}/when-not-leader")
    b.feed("g", numbered(1, 3))
    a.stop()
    b.wait_leading("g")
    b.feed("g", numbered(4, 6))
    assert wait_key(leading, 6) == [4, 5, 6]
    assert wait_key(standing_by, 3) == [1, 2, 3]


def test_a_thawed_leader_writes_nothing_more(cluster):
    a, b = leader_and_standby(cluster)
    tuples, out, upload = a.stream(TUPLES), a.stream(f"{PORTS}/out"), a.upload("g")
    upload.send(*numbered(1, 3))
    wait_key(tuples, 3), wait_key(out, 3)
    a.freeze(tree=True)
    upload.send(*numbered(4, 100))
    b.wait_leading("g")
    a.thaw()
    assert not a.leads("g")
    assert upload.finish().json["accepted"] == 100
    tuples.wait_end()
    holds_for(lambda: keys(tuples.lines) == keys(out.lines) == [1, 2, 3], 0.3, "silence")


def test_the_window_follows_a_leader_whose_consumer_lags(cluster):
    a, b = leader_and_standby(cluster, period="500ms", feed_timeout="off", consumer_timeout="60s")
    lagging = a.stream(TUPLES, paused=True)
    backlog = numbered(1, 400, padding=50_000)
    for node in (a, b):
        assert node.feed("g", backlog).json["accepted"] == 400
    holds_for(lambda: a.leads("g"), 2, "four periods of lag")
    a.kill()
    lagging.resume()
    lagging.wait_end()
    assert len(lagging.lines) < 400

    out = b.stream(f"{PORTS}/out")
    assert sorted({*keys(lagging.lines), *wait_key(out, 400)}) == list(range(1, 401))


def test_the_window_covers_what_waits_in_the_leaders_socket(cluster):
    a, b = leader_and_standby(cluster, period="300ms", feed_timeout="off")
    out = b.stream(f"{PORTS}/out")
    with socket.socket() as lagging:
        lagging.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        lagging.connect(("127.0.0.1", a.port))
        lagging.sendall(f"GET {TUPLES} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        for node in (a, b):
            node.feed("g", numbered(1, 12, padding=1000))
        holds_for(lambda: a.leads("g"), 2, "many periods of lag")
        a.kill()
    b.feed("g", numbered(13, 13))
    assert wait_key(out, 13) == list(range(1, 14))


def test_a_buffer_too_small_for_the_window_says_so(cluster):
    a, b = leader_and_standby(cluster, key="seq", buffer="16KiB")
    b.feed("g", numbered(1, 1000, padding=100))
    b.wait_log("tuples dropped")
    a.kill()
    b.wait_leading("g")
    gap = b.get(f"{TUPLES}?after=10")
    assert gap.status == 410
    assert metric(b, "tuples_dropped_total") == gap.json["oldest_key"] - 1 > 10


def test_a_slow_consumer_slows_the_producer_and_loses_nothing(cluster):
    a = cluster.serve("a", "g", buffer="256KiB", consumer_timeout="60s")
    a.wait_leading("g")
    slow, upload = a.stream(TUPLES, paused=True), a.upload("g")
    lines = numbered(1, 4000, padding=10_000)
    sender = threading.Thread(target=upload.send, args=lines)
    sender.start()
    holds_for(sender.is_alive, 1, "back-pressure")
    slow.resume()
    sender.join()
    assert slow.wait_lines(len(lines)) == lines


@pytest.mark.unsanitized
def test_a_consumer_that_never_reads_is_cut_off_and_memory_stays_bounded(cluster):
    a = cluster.serve("a", "g", buffer="16MiB", consumer_timeout="3s")
    epoch = a.wait_leading("g")
    stalled, upload = a.stream(TUPLES, paused=True), a.upload("g")
    batch, batches = as_input(numbered(1, 1000, padding=1000)), 1000

    with socket.create_connection(("127.0.0.1", a.port), timeout=30) as fast:
        fast.sendall(f"GET {TUPLES} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n".encode())
        with fast.makefile("rb") as reader:
            while reader.readline().strip():
                pass
            sender = threading.Thread(target=lambda: [upload.write(batch) for _ in range(batches)])
            sender.start()
            intact = sum(reader.read(len(batch)) == batch for _ in range(batches))
            sender.join()

    assert intact == batches and len(batch) * batches > 10**9
    peak_kib = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{a.pid}/status").read_text())[1])
    assert peak_kib < (16 + 32) * 1024
    assert a.status("g")["epoch"] == epoch
    stalled.resume()
    assert stalled.wait_end() == "broken"
    assert "slow consumer cut off" in a.log


def test_groups_share_the_memory_limit(cluster):
    a = cluster.serve("a", "g", "other", memory="1MiB")
    a.wait_leading("g")
    a.feed("other", numbered(1, 5000, padding=1000))
    a.feed("g", numbered(1, 100, padding=1000))
    a.feed("other", numbered(1, 5000, padding=1000))
    assert wait_key(a.stream(f"{TUPLES}?from=oldest"), 100) == list(range(1, 101))
    a.wait_log("tuples dropped")


def test_leaving_ends_outputs_and_uploads_and_joining_starts_afresh(cluster):
    a = cluster.serve("a", "g", key="seq")
    a.wait_leading("g")
    out, upload = a.stream(f"{PORTS}/out"), a.upload("g")
    upload.send(*numbered(5, 6))
    wait_key(out, 6)
    assert a.delete("/groups/g/candidate").status == 204
    assert out.wait_end() == "clean"
    upload.send(*numbered(7, 7))
    assert upload.finish().status in (404, 409)

    assert a.put("/groups/g/candidate").status == 201
    a.wait_leading("g")
    a.feed("g", numbered(1, 2))
    assert wait_key(a.stream(TUPLES), 2) == [1, 2]


NGINX = """
daemon off;
master_process off;
pid {folder}/nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}/nginx;
    proxy_temp_path {folder}/nginx;
    fastcgi_temp_path {folder}/nginx;
    uwsgi_temp_path {folder}/nginx;
    scgi_temp_path {folder}/nginx;
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass {url};
            proxy_read_timeout 1s;
        }}
    }}
}}
"""


def test_a_buffering_proxy_passes_each_tuple_at_once_and_keepalives_hold_it_open(cluster):
    a = cluster.serve("a", "g")
    a.wait_leading("g")
    port, config = cluster.port(), cluster.folder / "nginx.conf"
    config.write_text(NGINX.format(folder=cluster.folder, port=port, url=a.url))
    cluster.spawn("nginx", ["/usr/sbin/nginx", "-e", "stderr", "-c", config])
    url = f"http://127.0.0.1:{port}{TUPLES}"
    kept = wait_for(lambda: cluster.own(Stream(f"{url}?keepalive=100ms")), "nginx")
    idle = cluster.own(Stream(url))

    a.feed("g", numbered(1, 1))
    assert wait_key(idle, 1) == [1]
    idle.wait_end()
    holds_for(lambda: not kept.end, 1, "the stream with keep-alives")
    a.feed("g", numbered(2, 2))
    wait_for(lambda: keys(kept.lines[:]) == [1, 2], "both tuples")
