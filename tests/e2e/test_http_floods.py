"""However much the clients ask at once, the rest of the node goes on.

A node is frozen while a flood is sent, so that it finds all of it at once. The tests then look at
the order in which things happen, which does not depend on the machine's speed."""

import contextlib
import gzip
import select
import socket
import ssl
from pathlib import Path

import pytest
from harness import wait_for
from raw_http import connect, detail, head, leader, metric, read_response, read_to_end, serve_tls

TUPLES = "/groups/g/tuples"
CLIENTS = 400
LEASE = "60s"


def open_connections(node, count=CLIENTS):
    connections = [connect(node) for _ in range(count)]
    wait_for(lambda: metric(node, "http_connections") > count)
    return connections


@contextlib.contextmanager
def frozen(node):
    node.freeze()
    wait_for(lambda: process_state(node) == "T")
    yield
    node.thaw()


def process_state(node):
    return Path(f"/proc/{node.pid}/stat").read_text().rpartition(") ")[2][0]


def post(body, *headers):
    return head("POST", TUPLES, f"Content-Length: {len(body)}", *headers) + body


@pytest.mark.parametrize(
    "request_, clients",
    [
        (post(b"x\n" * 1000), CLIENTS),
        (post(gzip.compress(b"x\n" * 1000), "Content-Encoding: gzip"), CLIENTS),
        (post(gzip.compress(b"x\n" * 1000 * CLIENTS * 10), "Content-Encoding: gzip"), 1),
    ],
    ids=["plain", "compressed", "one bomb"],
)
def test_uploads_let_a_later_request_pass_and_all_arrive(cluster, request_, clients):
    a = leader(cluster, format="text", lease=LEASE)
    *uploads, later = open_connections(a, clients + 1)
    with frozen(a):
        for upload in uploads:
            upload.sendall(request_)
        later.sendall(head("GET", "/metrics"))
    samples = read_response(later).text
    early = float(samples.partition('tuples_accepted_total{group="g"} ')[2].split()[0])
    total = sum(read_response(upload).json["accepted"] for upload in uploads)
    assert early < total / 2 and total == metric(a, "tuples_accepted_total", "g")


def test_scrapes_let_a_later_upload_pass_and_all_are_answered(cluster):
    a = leader(cluster, lease=LEASE)
    *scrapes, later = open_connections(a)
    with frozen(a):
        for scrape in scrapes:
            scrape.sendall(head("GET", "/metrics"))
        later.sendall(post(b"{}\n"))
    texts = [read_response(scrape).text for scrape in scrapes]
    assert sum('tuples_accepted_total{group="g"} 1\n' in text for text in texts) > CLIENTS / 2
    assert all(text.endswith("\n") and "buffer_tuples{" in text for text in texts)


def client_hello(trust):
    outgoing = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        trust.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="127.0.0.1").do_handshake()
    return outgoing.read()


def test_handshakes_let_a_later_request_pass_and_all_are_answered(cluster):
    a = serve_tls(cluster, lease=LEASE)
    later = cluster.own(a.tls.wrap_socket(connect(a), server_hostname="127.0.0.1"))
    later.sendall(head("GET", "/healthz"))
    read_response(later)
    clients = open_connections(a)
    hello = client_hello(a.tls)
    with frozen(a):
        # Each is cut off after its handshake's first round, which the count of connections shows.
        for client in clients:
            client.sendall(hello + b"\x17\x03\x03\x00\x01x")
        later.sendall(head("GET", "/healthz") * 4 + head("GET", "/metrics", version="1.0"))
    samples = read_to_end(later).decode()
    assert float(samples.partition("\npgbaton_http_connections ")[2].split()[0]) > CLIENTS / 2
    assert all(client.recv(1) == b"\x16" for client in clients)


def test_a_silent_tls_client_lets_the_node_sleep(cluster):
    a = serve_tls(cluster)
    _, halfway = open_connections(a, 2)
    halfway.sendall(client_hello(a.tls))
    assert halfway.recv(1) == b"\x16"
    wait_for(lambda: process_state(a) == "S")
    assert metric(a, "http_connections") >= 3
    assert a.stop() == 0


def test_what_a_client_sent_before_it_closed_its_side_counts_after_a_wait(cluster):
    a = leader(cluster, format="text", lease=LEASE)
    uploads = [a.upload("g") for _ in range(100)]
    readers = open_connections(a, 100)
    wait_for(lambda: metric(a, "producers", "g") == len(uploads))
    with frozen(a):
        for upload, reader in zip(uploads, readers):
            upload.send("x")
            upload.close()
            reader.sendall(head("GET", "/node"))
            reader.shutdown(socket.SHUT_WR)
    assert all(read_response(reader).status == 200 for reader in readers)
    wait_for(lambda: metric(a, "producers", "g") == 0)
    assert metric(a, "tuples_accepted_total", "g") == len(uploads)


def test_a_node_stops_in_the_middle_of_a_flood(cluster):
    a = leader(cluster, format="text", lease=LEASE)
    bomb = post(gzip.compress(b"\n" * 5_000_000), "Content-Encoding: gzip")
    for client in open_connections(a):
        client.sendall(bomb)
    assert a.stop() == 0


def test_replies_that_nobody_reads_are_bounded_and_short_ones_go_on(cluster):
    groups = [f"{number:0200}" for number in range(1000)]
    a = cluster.serve("a" * 200, *groups, lease=LEASE)
    page = "/groups?limit=1000"
    assert len(a.get(page).json["groups"]) == len(groups)
    stalled = []
    while (reply := a.request("HEAD", page)).status == 200:
        assert len(stalled) < 200
        stalled += [connect(a, head("GET", page)) for _ in range(10)]
        for client in stalled[-10:]:
            assert select.select([client], [], [], 30)[0]
    assert reply.status == 503 and "wait for their clients" in detail(a.get(page), 503)
    assert a.get("/groups?limit=1").status == 200
    for client in stalled:
        client.close()
    wait_for(lambda: a.get(page).status == 200)
