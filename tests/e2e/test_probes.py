"""`health` and `lead-if` decide who leads, and do no harm to the node that runs them."""

import http.server
import json
import threading
from pathlib import Path

import pytest
from harness import binary, holds_for, wait_for
from harness.process import is_alive
from singletons import last_end, sh, wait_candidates

FAST = {"probe_interval": "400ms", "probe_failures": 2}
WELL = 'test -e "$PGBATON_ID.well" || { echo "$PGBATON_GROUP is ill" >&2; exit 3; }'


def set_well(cluster, *names):
    for path in set(cluster.folder.glob("*.well")) - {cluster.folder / f"{n}.well" for n in names}:
        path.unlink()
    for name in names:
        (cluster.folder / f"{name}.well").touch()


def probes(node):
    return node.get("/groups/g").json["probes"]


def history(node):
    return [end for end in reversed(node.get("/groups/g/history").json["history"]) if end["reason"]]


@pytest.fixture
def site():
    """Answers /N with status N, and keeps the headers of each request."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append((self.path, dict(self.headers)))
            self.send_response(int(self.path.rsplit("/", 1)[1]))
            self.send_header("Location", "/200")
            self.end_headers()
            self.wfile.write(b"look\nelsewhere")

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_leader_is_ready_once_healthy_and_replaced_when_not(cluster):
    a = cluster.serve("a", "g", health=WELL, **FAST)
    a.wait_leading("g")
    b = cluster.serve("b", "g", health=WELL, **FAST)
    wait_for(lambda: 'health_failures_total{group="g"} 0' not in a.get("/metrics").text)
    assert not a.leads("g") and a.status("g")["ready"] is False
    assert probes(b)["health"]["state"] == "idle"
    set_well(cluster, "a", "b")
    wait_for(lambda: a.leads("g"))
    assert a.status("g")["ready"] is True
    assert 'pgbaton_health_passing{group="g"} 1' in a.get("/metrics").text

    set_well(cluster, "b")
    wait_for(lambda: b.leads("g"))
    end = last_end(cluster)
    assert (end["reason"], end["detail"]) == ("unhealthy", "exit status 3: g is ill")
    assert "exit status 3: g is ill" in cluster.cli("status", "g").stdout
    assert "g is ill\n" not in a.stdout


def test_unhealthy_candidates_all_get_a_turn_whatever_their_priorities(cluster):
    """A leadership here outlasts the first back-off, so that alone would never reach c."""
    set_well(cluster, "a")
    options = {"health": WELL, "start_timeout": "700ms", **FAST}
    a = cluster.serve("a", "g", priority=2, **options)
    wait_for(lambda: a.leads("g"))
    cluster.serve("b", "g", priority=1, **options)
    cluster.serve("c", "g", **options)
    set_well(cluster)
    wait_for(lambda: len(history(a)) >= 4)
    assert [end["leader_id"] for end in history(a)[:4]] == ["a", "b", "c", "a"]
    assert history(a)[1]["detail"].startswith("did not pass in start-timeout: ")


def test_a_probe_that_fails_while_the_service_closes_does_not_count(cluster):
    script = "trap 'rm $PGBATON_ID.well; sleep 1.3; exit' TERM; sleep 1000 & wait"
    set_well(cluster, "a", "b")
    a = cluster.run("a", "g", sh(script), health=WELL, listen=True, **FAST)
    wait_for(lambda: "probe passes" in a.log)
    cluster.serve("b", "g")
    assert cluster.cli("handover", "g").returncode == 0
    assert last_end(cluster)["reason"] == "handover"
    assert "probe fails" not in a.log
    assert all(each["ready"] for each in a.get("/groups/g").json["candidates"])


def test_an_ineligible_node_is_not_elected_and_yields_only_to_one_that_can_lead(cluster):
    a = cluster.serve("a", "g", lead_if=WELL, **FAST)
    a.wait_log("probe fails")
    assert a.status("g")["leader_id"] is None and history(a) == []
    set_well(cluster, "a")
    epoch = a.wait_leading("g")

    set_well(cluster)
    wait_for(lambda: not a.get("/groups/g").json["candidates"][0]["eligible"])
    assert cluster.cli("drain", "b").returncode == 0
    b = cluster.serve("b", "g")
    assert a.status("g")["epoch"] == epoch
    assert cluster.cli("drain", "b", undo=True).returncode == 0
    b.wait_leading("g")
    end = last_end(cluster)
    assert (end["reason"], end["detail"]) == ("ineligible", "exit status 3: g is ill")
    assert "not eligible" in cluster.cli("handover", "g", to="a").log


def test_a_flapping_probe_never_makes_a_node_eligible(cluster):
    flap = "echo >> tries; test $(($(wc -l < tries) % 2)) = 0"
    a = cluster.serve("a", "g", lead_if=flap, **FAST)
    wait_for(lambda: len((cluster.folder / "tries").read_text()) > 4)
    assert "probe passes" not in a.log and history(a) == []


@pytest.mark.parametrize(("rest", "state"), [("yes", "failing"), ("echo noise", "passing")])
def test_nothing_of_a_probe_lingers_or_reaches_the_streams_of_the_node(cluster, rest, state):
    probe = f"setsid sleep 1000 & echo $! >> pids; cat; {rest}"
    a = cluster.serve("a", "g", lead_if=probe, **FAST)

    def pids():
        return [int(pid) for pid in (cluster.folder / "pids").read_text().split()]

    wait_for(lambda: len(pids()) >= 3 and probes(a)["lead_if"]["state"] == state)
    assert not any(map(is_alive, pids()[:-1]))
    assert a.stop() == 0
    wait_for(lambda: not any(map(is_alive, pids())))
    assert a.stdout == "" and "noise" not in a.log


def test_the_history_has_the_last_words_of_a_probe_that_hangs(cluster):
    probe = "echo waiting for the queue; exec sleep 1000"
    a = cluster.serve("a", "g", health=probe, start_timeout="1s", **FAST)
    assert wait_for(lambda: history(a))[0]["detail"].endswith("400ms: waiting for the queue")


def test_a_blank_probe_is_refused_since_the_shell_would_pass_it(cluster):
    a = cluster.run("a", "g", ["true"], health=" ")
    assert a.wait() == 2 and "health: it is blank" in a.log


def test_a_password_in_a_url_goes_to_its_site_alone(cluster, site):
    url = site.url.replace("//", "//user:secret-word@") + "/secret-word/503"
    a = cluster.serve("a", "g", lead_if=url, **FAST)
    a.wait_log("probe fails")
    assert site.heard[0][1]["Authorization"].startswith("Basic ")
    arguments = Path(f"/proc/{a.pid}/cmdline").read_text()
    assert "secret-word" not in a.log + a.get("/groups/g").text + arguments


def test_a_url_is_called_directly_and_only_its_own_2xx_passes(cluster, site):
    options = {"token": "t" * 20, "env": {"http_proxy": site.url, "no_proxy": ""}, **FAST}
    a = cluster.serve("a", "g", lead_if=f"{site.url}/302", **options)
    wait_for(lambda: probes(a)["lead_if"]["last_failure"] == "HTTP 302: look elsewhere")
    cluster.serve("b", "g", lead_if=f"{site.url}/204", **options).wait_leading("g")
    assert {path for path, _ in site.heard} == {"/302", "/204"}
    assert not any("Authorization" in headers for _, headers in site.heard)


def test_a_name_lookup_that_hangs_fails_the_probe_and_holds_up_nothing_else(cluster):
    (cluster.folder / "addresses").touch()
    env = {"LD_PRELOAD": str(binary().with_name("libtest_resolver.so"))}
    env["TEST_ADDRESSES"] = "addresses"
    a = cluster.serve("a", "g", lead_if="http://db.test/", env=env, **FAST)
    wait_for(lambda: probes(a)["lead_if"]["last_failure"] == "no answer within 400ms")
    assert a.get("/readyz").status == 200
    a.kill()


def test_http_neither_sets_nor_shows_a_probe(cluster):
    a = cluster.serve("a", lead_if="true secret-word", **FAST)
    refused = a.put("/groups/g/candidate", json={"health": "touch ran"})
    assert refused.status == 400 and "only by a flag" in refused.text
    assert a.put("/groups/g/candidate", json={"probe_interval": "1s"}).status == 201
    a.wait_leading("g")
    assert probes(a)["lead_if"]["state"] == "passing"
    shown = a.get("/groups").text + a.get("/metrics").text + a.log
    assert "secret-word" not in shown + json.dumps(cluster.db.rows("SELECT * FROM candidates"))


def test_groups_that_come_and_go_share_the_keeper_of_their_probe(cluster):
    a = cluster.serve("a", lead_if="true", probe_interval="1h")
    for name in "wxyz":
        a.put(f"/groups/{name}/candidate")
        a.wait_leading(name)
        a.delete(f"/groups/{name}/candidate")
        wait_candidates(cluster, 0)
    holds_for(lambda: len(a.tree()) <= 3, 0.1)
