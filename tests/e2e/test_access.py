"""Tokens, other sites, TLS, limits and timeouts."""

import json
import select
import shutil
import signal
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import request, wait_for
from harness.faketime import faketime
from raw_http import (
    connect,
    detail,
    head,
    leader,
    make_certificate,
    metric,
    read_response,
    read_to_end,
    serve_tls,
)

PROBES = ["/healthz", "/readyz", "/groups/g/is-leader"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def operations(node):
    """(method, path) of all that the API has, with made-up names."""
    for path, methods in node.get("/openapi.json").json["paths"].items():
        for method in methods.keys() - {"parameters"}:
            yield method.upper(), path.format(group="g", service="s", node="n")


def test_each_route_needs_the_right_token(cluster):
    a = leader(cluster, token="admin-secret", read_token="read-secret")
    for method, path in operations(a):
        # The unknown parameter makes a request that gets in harmless.
        url = f"{a.url}{path}?harmless"
        is_open = path in [*PROBES, "/openapi.json"]
        statuses = [
            request(method, url, headers=headers).status
            for headers in ({}, bearer("wrong"), bearer("read-secret"), bearer("admin-secret"))
        ]
        reading = 400 if method == "GET" else 403
        assert statuses == ([400] * 4 if is_open else [401, 401, reading, 400]), (method, path)
    assert request("GET", f"{a.url}/node").headers["WWW-Authenticate"].startswith("Bearer")
    assert "secret" not in a.log


def test_only_the_whole_token_is_accepted(cluster):
    a = cluster.serve("a", token="admin-secret", read_token="read-secret")
    for wrong in ("", "admin-secre", "admin-secrets", "ADMIN-SECRET"):
        assert "secre" not in detail(a.get("/node", headers=bearer(wrong)), 401)
    assert (
        a.get("/node", headers={"Authorization": "bearer  admin-secret"}).json["access"] == "admin"
    )
    assert a.get("/node", headers=bearer("read-secret")).json["access"] == "read"
    proxied = {"Host": "baton.example", "Origin": "https://baton.example"}
    assert a.get("/node", headers=proxied).status == 200


def test_a_read_token_alone_leaves_nothing_writable(cluster):
    a = cluster.serve("a", read_token="read-secret")
    assert a.put("/groups/g/candidate").status == 401
    assert "--token" in detail(a.put("/groups/g/candidate", headers=bearer("read-secret")), 403)


def test_beyond_loopback_a_node_without_a_token_serves_only_probes_and_metrics(cluster):
    a = cluster.serve("a", "g", listen=f"0.0.0.0:{cluster.port()}")
    wait_for(lambda: a.leads("g"))
    for path in [*PROBES, "/metrics"]:
        assert a.get(path, headers={"Host": "pod.example"}).status == 200
    for response in (a.get("/groups/g/leader"), a.get("/openapi.json"), a.feed("g", ["{}"])):
        assert "--no-auth" in detail(response, 403)
    a.wait_log("serving only probes and metrics")

    b = cluster.serve("b", listen=f"0.0.0.0:{cluster.port()}", no_auth=True)
    assert b.get("/node", headers={"Host": "pod.example"}).status == 200
    assert b.get("/node", headers={"Origin": "http://other.example"}).status == 403


def test_another_sites_page_can_neither_drive_nor_read_a_loopback_node(cluster):
    a = leader(cluster, allow_host="baton.test")
    own = f"127.0.0.1:{a.port}"
    for headers in [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": f"other.example:{a.port}", "Origin": f"http://other.example:{a.port}"},
        {"Sec-Fetch-Site": "cross-site"},
    ]:
        assert detail(a.get("/groups/g/leader", headers=headers), 403)
        assert detail(a.delete("/groups/g/candidate", headers=headers), 403)
    assert a.leads("g")
    for headers in [
        {"Origin": f"http://{own}", "Sec-Fetch-Site": "same-origin"},
        {"Host": "LOCALHOST:9000"},
        {"Host": "[::1]:9000"},
        {"Host": "baton.test"},
    ]:
        assert a.get("/groups/g/leader", headers=headers).status == 200


def test_tls_carries_streams_under_back_pressure_and_errors_in_mid_upload(cluster):
    a = serve_tls(cluster, format="text", buffer="1MiB", max_tuple=2000, consumer_timeout="60s")
    assert a.status("g")["leader_url"] == a.url
    lines = [b"%01000d" % number for number in range(12000)]
    output = a.stream("/groups/g/tuples", paused=True)
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(a.feed, "g", lines)
        wait_for(lambda: metric(a, "output_lag_seconds", "g") > 0.3)
        output.resume()
        assert batch.result().json["accepted"] == len(lines)
    assert output.wait_lines(len(lines)) == lines

    upload = a.upload("g")
    upload.send("x" * 3000)
    assert detail(upload.response(), 413)
    a.stop()
    assert output.wait_end() == "clean"


def test_status_and_tail_verify_the_certificate_and_send_the_read_token(cluster):
    a = serve_tls(cluster, token="admin-secret", read_token="read-secret")
    a.feed("g", ["{}"])
    client = {"read_token": "read-secret", "tls_ca": cluster.folder / "cert.pem"}
    assert "a leads" in cluster.cli("status", "g", url=a.url, **client).stdout
    tail = cluster.tail("g", **client)
    wait_for(lambda: tail.stdout == "{}\n", "the tuple")
    for words in (["status", f"--url={a.url}"], ["tail", "g"]):
        distrusting = cluster.cli(*words, read_token="read-secret")
        assert distrusting.returncode == 1 and "--tls-ca" in distrusting.log


def test_tls_before_version_1_2_is_refused(cluster):
    a = serve_tls(cluster)

    def handshake(version):
        command = f"openssl s_client -connect 127.0.0.1:{a.port} -cipher ALL@SECLEVEL=0 {version}"
        return subprocess.run(command.split(), input=b"", capture_output=True).returncode == 0

    assert handshake("-tls1_2") and not handshake("-tls1_1")


def test_sighup_brings_a_new_certificate_and_a_bad_one_changes_nothing(cluster):
    a = serve_tls(cluster)
    old_trust, old_stream = a.tls, a.stream("/groups/g/tuples")
    a.tls = make_certificate(cluster.folder)

    def is_trusted(trust):
        try:
            return a.get("/healthz", tls=trust).status == 200
        except ssl.SSLCertVerificationError:
            return False

    assert not is_trusted(a.tls)
    a.signal(signal.SIGHUP)
    wait_for(lambda: is_trusted(a.tls))
    assert not is_trusted(old_trust)

    (cluster.folder / "key.pem").write_text("not a key")
    a.signal(signal.SIGHUP)
    a.wait_log("not a PEM certificate and its key")
    assert a.feed("g", ["{}"]).status == 200
    assert old_stream.wait_lines(1) == [b"{}"]


@pytest.mark.parametrize(
    "key, cause", [("other.pem", "do not match"), ("none.pem", "No such file")]
)
def test_an_unusable_key_stops_the_start(cluster, key, cause):
    make_certificate(cluster.folder)
    shutil.copy(cluster.folder / "key.pem", cluster.folder / "other.pem")
    make_certificate(cluster.folder)
    files = {"tls_cert": cluster.folder / "cert.pem", "tls_key": cluster.folder / key}
    failed = cluster.cli("serve", listen=True, **files)
    assert failed.returncode == 1
    assert key in failed.log and cause in failed.log


def test_a_large_body_is_refused_without_waiting_for_it(cluster):
    a = cluster.serve("a")
    announced = head("PUT", "/groups/g/candidate", "Content-Length: 1000000000")
    chunked = head("PUT", "/groups/g/candidate", "Transfer-Encoding: chunked")
    for data in (announced, chunked + b"5000\r\n" + b" " * 0x5000):
        assert "16384" in detail(read_response(connect(a, data)), 413)
    assert a.put("/groups/g/candidate", "{}".ljust(16384)).status == 201


def test_at_the_limits_refusals_are_quick_and_probes_still_answer(cluster):
    a = leader(cluster, prefix=["prlimit", "--nofile=64:160"])
    assert (metric(a, "http_connections_limit"), metric(a, "http_streams_limit")) == (100, 50)
    streams = [a.stream("/groups/g/tuples") for _ in range(50)]
    assert {stream.status for stream in streams} == {200}
    for response in (a.get("/groups/g/ports/control"), a.feed("g", ["{}"])):
        assert "50 open streams" in detail(response, 503)
    for path in [*PROBES, "/groups/g"]:
        assert a.get(path).status == 200
    call = json.dumps({"instance": "i", "running": False})
    assert a.put("/groups/g/services/s", call).json["run"]
    assert a.delete("/groups/g/services/s?instance=i").status == 204

    idle = []

    def is_full():
        idle.append(connect(a, head("GET", "/node")))
        return read_response(idle[-1]).status == 503

    wait_for(is_full, interval=0)
    assert "100 connections" in detail(wait_for(lambda: is_full() and a.get("/node")), 503)
    for path in PROBES:
        assert a.get(path).status == 200
    for _ in range(30):  # more than it accepts: they are closed, to make way
        connect(a)
    assert a.get("/healthz").status == 200

    for client in idle + streams:
        client.close()
    wait_for(lambda: a.feed("g", ["{}"]).status == 200)
    assert metric(a, "http_refusals_total") >= 4


def test_requests_for_a_slow_database_queue_up_to_a_limit(cluster):
    proxy = cluster.proxy()
    a = leader(cluster, db=proxy, lease="1h")
    held = proxy.hold("up", matching=b"list_nodes")
    clients = [connect(a, head("GET", "/nodes")) for _ in range(300)]
    held.wait()
    assert "256 requests" in detail(a.get("/groups"), 429)
    assert a.leads("g") and a.status("g")["leader"]
    held.release()
    assert {read_response(client).status for client in clients} == {200, 429}


def test_idle_connections_are_closed_but_quiet_streams_stay(cluster):
    offset, later = cluster.folder / "offset", cluster.folder / "later"
    offset.write_text("+0")
    later.write_text("+61")
    clocks = faketime(timestamp_file=offset, no_cache=1, dont_fake_monotonic=0)
    a = leader(cluster, lease="1h", env=clocks)
    output, upload = a.stream("/groups/g/tuples"), a.upload("g")
    batch = connect(a, head("POST", "/groups/g/tuples", "Content-Length: 100"))
    idle = connect(a, head("GET", "/healthz"))
    assert read_response(idle).status == 200
    wait_for(lambda: metric(a, "producers", "g") == 2)
    later.replace(offset)
    assert read_to_end(idle) == read_to_end(batch) == b""
    upload.send("{}")
    assert output.wait_lines(1) == [b"{}"]


def test_half_sent_requests_time_out_however_they_trickle_but_quiet_streams_stay(cluster):
    a = leader(cluster)
    output, upload = a.stream("/groups/g/tuples"), a.upload("g")
    silent = connect(a)
    trickling = [
        connect(a, b"GET /"),
        connect(a, b"GET /healthz HTTP/1.1\r\nX-Slow: "),
        connect(a, head("PUT", "/groups/g/candidate", "Content-Length: 9999")),
    ]

    def all_are_closed():
        closed = select.select([silent, *trickling], [], [], 0)[0]
        for connection in set(trickling) - set(closed):
            connection.send(b"x")
        return len(closed) == 4

    wait_for(all_are_closed, timeout=25, interval=0.2)
    upload.send("{}")
    assert output.wait_lines(1) == [b"{}"]
