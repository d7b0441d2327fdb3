"""A connection's first bytes choose the size of its buffer. That must change only its speed."""

import contextlib

from harness import wait_for
from raw_http import connect, head, leader, metric, read_response

BODY = b"x" * 99 + b"\n"
LINES = 1000


def long_post(*headers):
    length = f"Content-Length: {len(BODY) * LINES}"
    return head("POST", "/groups/g/tuples", length, *headers)


def test_long_uploads_arrive_however_many_there_are_and_whenever_they_begin(cluster):
    a = leader(cluster, format="text")
    late = connect(a)
    prompt = [connect(a, long_post()) for _ in range(10)]
    wait_for(lambda: metric(a, "producers", "g") == len(prompt))
    late.sendall(long_post())
    for upload in (*prompt, late):
        upload.sendall(BODY * LINES)
        assert read_response(upload).json["accepted"] == LINES
        upload.sendall(head("GET", "/healthz"))
        assert read_response(upload).status == 200


def test_headers_have_the_same_limit_on_a_connection_for_uploads(cluster):
    a = leader(cluster, format="text")
    a.freeze()
    upload = connect(a, long_post("Padding: " + "x" * 17_000))
    a.thaw()
    assert "larger than 16384 bytes" in read_response(upload).text


def test_a_node_stops_in_order_with_a_client_that_has_sent_nothing(cluster):
    a = leader(cluster)
    a.freeze()
    connect(a)
    a.thaw()
    assert a.stop() == 0


def test_only_four_of_many_uploads_that_come_at_once_get_a_large_buffer(cluster):
    a = leader(cluster, format="text")
    a.freeze()
    uploads = [connect(a, long_post()) for _ in range(10)]
    a.thaw()
    wait_for(lambda: metric(a, "producers", "g") == len(uploads))
    large = 0
    for upload in uploads:
        upload.sendall(BODY * LINES)
        assert read_response(upload).status == 200
        # Such a head overflows a small buffer, and then libmicrohttpd refuses it in its own words.
        upload.sendall(head("GET", "/healthz", "Padding: " + "x" * 17_000))
        with contextlib.suppress(ConnectionResetError):
            large += "larger than 16384 bytes" in read_response(upload).text
    assert large == 4
