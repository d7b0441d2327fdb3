"""pgbaton send."""

import socket
import subprocess
import time

import pytest
from harness import wait_for
from journals import stored
from nginx import start_nginx
from raw_http import head
from raw_http import metric as node_metric
from tuples import TUPLES, as_input, keys, leader, leader_and_standby, metric, numbered


def start_send(cluster, *words, **options):
    return cluster.start("send", "g", *words, stdin=subprocess.PIPE, **options)


def send_file(cluster, data, *words, **options):
    path = cluster.folder / "input"
    path.write_bytes(data)
    with path.open() as file:
        return cluster.cli("send", "g", *words, stdin=file, **options)


def wait_accepted(node, count):
    wait_for(lambda: metric(node, "tuples_accepted_total") == count, f"{count} on {node.name}")


def test_every_candidate_gets_a_file_however_it_was_saved(cluster):
    a, b = leader_and_standby(cluster, key="seq", token="secret")
    lines = numbered(1, 20_000, 100)
    data = b"\xef\xbb\xbf" + b"\r\n".join([*lines[:5], b"", *lines[5:]])
    assert send_file(cluster, data, token="secret", backlog="700KiB").returncode == 0
    assert a.stream("/groups/g/tuples").wait_lines(len(lines)) == lines
    assert metric(b, "tuples_accepted_total") == len(lines)

    refused = send_file(cluster, data, token="wrong")
    assert refused.returncode == 1 and "HTTP 401" in refused.log and "wrong" not in refused.log


def test_it_follows_candidates_as_they_come_and_go(cluster):
    send = start_send(cluster)
    send.write(as_input(numbered(1, 2)))
    send.wait_log("no news of candidates")
    a = leader(cluster)
    wait_accepted(a, 2)
    b = cluster.serve("b", "g", key="seq")
    more = iter(numbered(3, 10_000))
    wait_for(lambda: send.write(next(more) + b"\n") or metric(b, "tuples_accepted_total"))
    a.stop()
    send.write(as_input(more))
    send.close_stdin()
    assert send.wait() == 0
    assert b.get("/groups/g").json["buffer"]["newest_key"] == 10_000


def test_a_batch_whose_reply_was_lost_is_sent_again(cluster):
    a = leader(cluster)
    link = cluster.proxy(a.port)
    send = start_send(cluster, url=f"http://127.0.0.1:{link.port}")
    hold = link.hold("down", b'"accepted":3')
    send.write(as_input(numbered(1, 3)))
    hold.wait()
    link.reset(), hold.release()
    wait_for(lambda: metric(a, "tuples_duplicate_total") == 3)
    assert send.stop() == 0


def test_a_frozen_candidate_is_dropped_and_never_given_a_feed_with_a_hole(cluster):
    a, b = leader_and_standby(cluster, key="seq")
    send = start_send(cluster, url=[a.url, b.url], consumer_timeout="1s")
    send.write(as_input(numbered(1, 1)))
    wait_accepted(b, 1)
    b.freeze()
    for last in (2, 3):
        send.write(as_input(numbered(last, last)))
        wait_accepted(a, last)
    send.wait_log("candidate dropped")
    b.thaw()
    send.wait_log("is sent nothing until it is restarted")
    send.write(as_input(numbered(4, 5)))
    send.close_stdin()
    assert send.wait() == 1 and f"{b.url} was dropped" in send.log
    assert metric(b, "tuples_accepted_total") <= 2


def test_a_leader_that_waits_for_its_own_consumers_is_not_dropped(cluster):
    a, _ = leader_and_standby(cluster, key="seq", buffer="256KiB", consumer_timeout="3s")
    with socket.socket() as consumer:
        consumer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        consumer.connect(("127.0.0.1", a.port))
        consumer.sendall(head("GET", TUPLES))
        wait_for(lambda: metric(a, "consumers") == 1)
        path = cluster.folder / "input"
        path.write_bytes(as_input(numbered(1, 3000, 1000)))
        with path.open() as file:
            send = cluster.start("send", "g", stdin=file)
        wait_for(lambda: metric(a, "tuples_accepted_total"))
        # At this pace a batch takes longer than twice consumer-timeout, and the node sees progress
        # within one. The pace is kept by the clock, whatever the load. Then the consumer stalls.
        start, taken = time.monotonic(), 0
        while (elapsed := time.monotonic() - start) < 9:
            while taken < elapsed * 70_000:
                taken += len(data := consumer.recv(4096))
                assert data
            time.sleep(0.05)
        assert send.wait() == 0
    assert metric(a, "consumers_cut_off_total") == 1


def test_a_candidate_that_answers_but_takes_nothing_is_dropped(cluster):
    a, b = leader_and_standby(cluster, key="seq", buffer="1MiB", consumer_timeout="1h")
    a.stream(TUPLES, paused=True)
    send = send_file(cluster, as_input(numbered(1, 3000, 8000)), consumer_timeout="1s")
    assert send.returncode == 1 and f"{a.url} was dropped" in send.log
    assert metric(b, "tuples_accepted_total") == 3000


def test_a_dropped_candidate_is_fed_again_once_it_has_restarted(cluster):
    a, b = leader_and_standby(cluster, key="seq")
    send = start_send(cluster, url=[a.url, b.url], consumer_timeout="300ms")
    send.write(as_input(numbered(1, 1)))
    wait_accepted(b, 1)
    b.stop()
    send.write(as_input(numbered(2, 2)))
    send.wait_log("candidate dropped")
    b = cluster.serve("b", "g", key="seq", listen=f"127.0.0.1:{b.port}")
    send.wait_log("sending again")
    send.write(as_input(numbered(3, 4)))
    send.close_stdin()
    assert send.wait() == 0 and metric(b, "tuples_accepted_total") == 2


def test_a_restarted_candidate_gets_the_batch_that_was_meant_for_the_old_process(cluster):
    a = leader(cluster)
    send = start_send(cluster, url=a.url)
    send.write(as_input(numbered(1, 1)))
    wait_accepted(a, 1)
    a.stop()
    a = leader(cluster, listen=f"127.0.0.1:{a.port}")
    send.write(as_input(numbered(2, 2, 500_000)))
    send.close_stdin()
    assert send.wait() == 0 and "another process answers" in send.log
    assert a.get("/groups/g").json["buffer"]["newest_key"] == 2


def test_a_bad_line_is_named_and_every_candidate_has_the_lines_before_it(cluster):
    nodes = leader_and_standby(cluster, key="seq")
    send = send_file(cluster, as_input([*numbered(1, 9000, 100), b"oops", *numbered(9001, 19000)]))
    assert send.returncode == 1 and "refused line 9001: " in send.log
    assert [metric(node, "tuples_accepted_total") for node in nodes] == [9000, 9000]

    send = send_file(
        cluster, as_input(numbered(9001, 9001) + numbered(9002, 9002, 5000)), backlog=4096
    )
    assert send.returncode == 1 and "line 2 is longer than --backlog" in send.log


def test_it_fails_if_nothing_is_acknowledged_in_time(cluster):
    dead = f"http://127.0.0.1:{cluster.port()}"
    send = send_file(cluster, as_input(numbered(1, 2)), "--timeout=300ms", url=dead)
    assert send.returncode == 1 and f"from line 1 on: {dead}" in send.log


def test_a_journal_gets_each_batch_from_one_node_that_answers(cluster):
    nodes = leader_and_standby(cluster, key="seq", journal="1h")
    send = start_send(cluster)
    send.write(as_input(numbered(1, 3)))
    wait_for(lambda: len(stored(cluster.db)) == 3)
    idle, writer = sorted(nodes, key=lambda node: metric(node, "tuples_accepted_total"))
    assert metric(idle, "tuples_accepted_total") == 0
    writer.freeze()
    send.write(as_input(numbered(4, 6)))
    send.close_stdin()
    assert send.wait() == 0 and stored(cluster.db) == [1, 2, 3, 4, 5, 6]


def test_a_batch_that_the_journal_refuses_after_reading_it_is_not_acknowledged(cluster):
    a = leader(cluster, journal="1h")
    send = start_send(cluster, "--timeout=2s", url=a.url)
    send.write(as_input(numbered(1, 1)))
    wait_for(lambda: stored(cluster.db) == [1])
    assert a.stop() == 0
    link = cluster.proxy()
    link.cut()
    address = f"127.0.0.1:{a.port}"
    a = cluster.serve("a", "g", key="other", journal="1h", listen=address, db=link, ready=False)
    a.wait_ready("/healthz")
    send.write(b'{"other":2}\n')
    send.close_stdin()
    wait_for(lambda: node_metric(a, "http_streams") == 1 or not send.running, "the batch")
    link.heal()
    assert send.wait() == 1 and "no node has acknowledged the input from line 2 on" in send.log


def test_a_signal_is_a_failure_if_input_is_left(cluster):
    a = leader(cluster, buffer="1MiB", consumer_timeout="1m")
    consumer = a.stream("/groups/g/tuples", paused=True)
    path = cluster.folder / "input"
    # Each read ends with a line, so only the file shows that input is left.
    path.write_bytes(as_input(numbered(1000, 4999, 8192 - len(b'{"seq":1000,"pad":""}\n'))))
    with path.open() as file:
        send = cluster.start("send", "g", stdin=file)
    wait_for(lambda: metric(a, "tuples_accepted_total"))
    send.term(), consumer.resume()
    assert send.wait() == 1
    assert f"from line {metric(a, 'tuples_accepted_total') + 1:.0f} on was not sent" in send.log


def test_a_signal_is_a_failure_in_the_middle_of_a_line(cluster):
    a = leader(cluster)
    send = start_send(cluster)
    send.write(b'{"seq":1}\n{"se')
    wait_accepted(a, 1)
    assert send.stop() == 1 and "from line 2 on was not sent" in send.log


@pytest.mark.parametrize("padding", [0, 500_000])
def test_a_load_balancer_is_refused_without_a_journal(cluster, padding):
    nodes = [cluster.serve(name, "g") for name in "abc"]
    send = send_file(cluster, as_input(numbered(1, 1, padding)), url=start_nginx(cluster, nodes))
    assert send.returncode == 1 and "several nodes answer at this URL" in send.log
    assert [metric(node, "tuples_accepted_total") for node in nodes] == [0, 0, 0]


def test_batches_shrink_to_what_a_proxy_takes(cluster):
    nodes = [cluster.serve(name, "g", key="seq", journal="1h") for name in "abc"]
    front = start_nginx(cluster, nodes, max_body="10k")
    lines = numbered(1, 100, 1000) + numbered(101, 101, 20_000)
    send = send_file(cluster, as_input(lines), url=front)
    assert send.returncode == 1 and "refused line 101: too long for a proxy" in send.log
    assert stored(cluster.db) == list(range(1, 101))


def test_through_nginx_each_tuple_reaches_a_journal_at_once(cluster):
    nodes = [cluster.serve(name, "g", key="seq", journal="1h") for name in "abc"]
    front = start_nginx(cluster, nodes)
    send = start_send(cluster, url=front)
    tail = cluster.tail("g", url=front)
    for count in range(1, 6):
        send.write(as_input(numbered(count, count)))
        assert keys(tail.wait_lines(count))[-1] == count
    assert send.stop() == 0
