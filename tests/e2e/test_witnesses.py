"""How nodes find their witnesses, who may ask one, and what the operator is told."""

import json
import socket

from harness import wait_for
from raw_http import connect, detail, head, make_certificate, metric, read_response, read_to_end
from riders import RIDING, ride_status, wait_witnesses
from test_doctor import examine
from test_http_floods import frozen, open_connections

ASK = "/confirmations?asker=1&witness=2"


def test_ride_out_needs_an_address(cluster):
    refused = cluster.cli("run", "g", ride_out="1m", command=["true"])
    assert refused.returncode == 2 and "ride-out needs listen" in refused.log


def test_witnesses_are_shown_and_cost_one_request_a_lease(cluster):
    groups = [f"g{number}" for number in range(100)]
    a, b = (cluster.serve(name, *groups, **RIDING) for name in "ab")
    off = cluster.serve("off", *groups)
    wait_witnesses(cluster, a=["b"], b=["a"])
    a.wait_log("witnesses=b")
    assert ride_status(off) is None and metric(off, "ride_out_left_seconds") == 0
    assert metric(a, "witnesses") == 1 and metric(a, "ride_out_left_seconds") > 3590
    named = [line for line in a.get("/metrics").text.splitlines() if "witness_info{" in line]
    assert named == ['pgbaton_witness_info{witness="b"} 1']
    for command in (["nodes"], ["status", "g0"]):
        assert "can ride out 1h with b" in cluster.cli(*command).stdout

    def beats():
        return int(cluster.db.sql("SELECT beat FROM sessions WHERE name = 'a'"))

    first, before = beats(), [metric(node, "http_requests_total") for node in (b, off)]
    wait_for(lambda: beats() >= first + 6, "a lease to pass")
    asked = [metric(node, "http_requests_total") - n - 1 for node, n in zip((b, off), before)]
    assert asked[0] <= (beats() - first) / 5 + 2 and asked[1] == 0

    found = examine(cluster)[1]["ride-out"]
    assert "node a has all its witnesses on its own host" in found
    assert "node off would stop leading" in found
    assert off.stop() == 0
    cluster.db.sql("UPDATE sessions SET host = name")
    assert examine(cluster)[1]["ride-out"] == "ok: every node can ride out an outage of 1h\n"
    assert b.stop() == 0
    a.wait_log("no witness is left")
    assert "no other node has ride-out" in examine(cluster)[1]["ride-out"]


def test_the_database_offers_nodes_on_other_hosts_first_and_then_those_in_use(cluster):
    assert cluster.cli("migrate").returncode == 0

    def call(function, session, **fields):
        request = {"path": "", "session": session, "lease_ms": 2000, "ride_out_ms": 9000} | fields
        return json.loads(cluster.db.sql(f"SELECT {function}('{json.dumps(request)}')"))

    node = {"id": "n", "host": "far", "url": "http://n", "version": "1"}
    others = {4: {"host": "near"}, 7: {"lease_ms": 3000}, 8: {"ride_out_ms": 0}, 9: {"url": None}}
    for session, fields in ({1: {}, 2: {}, 3: {"host": "near"}, 5: {}, 6: {}} | others).items():
        call("open_session", session, **node | fields)
    offers = call("beat", 3, call=1, witnesses=[2, 4])["offers"]
    assert [session for session, *_ in offers] == [2, 1, 6, 5, 4]


def test_only_a_node_with_the_same_token_is_a_witness(cluster):
    trust = make_certificate(cluster.folder)
    tls = {"tls_cert": "cert.pem", "tls_key": "key.pem", "tls_ca": "cert.pem", "ready": False}
    a, b = (cluster.serve(name, token="ours", read_token="read", **RIDING, **tls) for name in "ab")
    a.tls = b.tls = trust
    other = cluster.serve("other", token="theirs", tls_ca="cert.pem", **RIDING)
    cluster.serve("open", tls_ca="cert.pem", **RIDING)
    wait_witnesses(cluster, a=["b"], b=["a"])
    a.wait_log("the token is not one of this node's")
    a.wait_log("this node has no token")
    assert ride_status(other)["witnesses"] == [] and "ours" not in a.log
    found = examine(cluster)[1]["ride-out"]
    assert "node other could not ride out an outage: no other node answers" in found

    assert a.post(ASK, headers={"Authorization": "Bearer read"}).status == 403
    assert a.post(ASK, headers={"Authorization": ""}).status == 401
    assert a.post(ASK).json == {"witness": 2, "verdict": "other_session"}
    assert "witness is needed" in detail(a.post("/confirmations?asker=1"), 400)


def test_another_node_at_a_witness_s_address_does_not_pass_for_it(cluster):
    a = cluster.serve("a", **RIDING)
    b = cluster.serve("b", **RIDING)
    cluster.serve("misplaced", advertise=b.url, **RIDING)
    a.wait_log("another node or session answers at its URL")
    wait_witnesses(cluster, a=["b"])


def test_a_witness_at_its_limit_of_connections_still_confirms(cluster):
    link = cluster.proxy()
    b = cluster.serve("b", db=link, prefix=["prlimit", "--nofile=64:160"], **RIDING)
    wait_for(lambda: read_response(connect(b, head("GET", "/node"))).status == 503, interval=0)
    a = cluster.serve("a", "g", db=link, **RIDING)
    epoch = a.wait_leading("g")
    wait_witnesses(cluster, a=["b"])
    b.wait_log("witnesses=a")
    link.refuse()
    wait_for(lambda: 0 < ride_status(a)["left_ms"] < 3_600_000 - 2000, "two leases of riding")
    assert a.status("g")["epoch"] == epoch


def test_a_flood_without_the_token_does_not_hold_up_a_node_s_request(cluster):
    a = cluster.serve("a", "g", token="ours", lease="60s")
    token = "Authorization: Bearer ours"
    *strangers, node = open_connections(a)
    with frozen(a):
        for stranger in strangers:
            stranger.sendall(head("POST", ASK) + head("GET", "/healthz"))
        node.sendall(head("POST", ASK, token) + head("GET", "/metrics", token))
    reader = node.makefile("rb")
    assert b" 200 " in reader.readline()
    line = next(line for line in reader if line.startswith(b"pgbaton_http_requests_total "))
    # A stranger's second request begins when its first has been answered.
    assert float(line.split()[1]) < 1.5 * len(strangers)


def test_a_request_that_its_asker_gave_up_on_leaves_no_connection_behind(cluster):
    a = cluster.serve("a", lease="60s")
    asker = connect(a, head("POST", ASK))
    assert read_response(asker).status == 200
    with frozen(a):
        asker.sendall(head("POST", ASK))
        asker.shutdown(socket.SHUT_WR)
    assert b"other_session" in read_to_end(asker)
