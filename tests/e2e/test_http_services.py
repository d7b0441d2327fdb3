"""Singleton services over HTTP: the one-call protocol, and the example client."""

import re
import sys
import time

import pytest
from harness import holds_for, wait_for
from harness.cluster import ROOT
from singletons import last_end, leading_epoch, wait_candidates

PATH = "/groups/g/services/s"


class Client:
    def __init__(self, node, instance="i", path=PATH):
        self.node, self.instance, self.path = node, instance, path
        self.epoch = None
        self.deadline = 0
        self.slow_deadline = 0  # on a clock that loses 5%

    def call(self, running):
        body = {"instance": self.instance, "running": running, "epoch": self.epoch}
        sent = time.monotonic()
        response = self.node.put(self.path, json=body)
        assert response.status == 200, response.text
        answer = response.json
        if answer["valid_ms"] > 0:
            self.deadline = max(self.deadline, sent + answer["valid_ms"] / 1000)
            self.slow_deadline = max(self.slow_deadline, sent + answer["valid_ms"] / 950)
        if answer["run"]:
            self.epoch = answer["epoch"]
        return answer

    def wait_run(self):
        return wait_for(lambda: self.call(False)["run"] and self.epoch, "leave to run", interval=0)

    def leave(self):
        assert self.node.delete(f"{self.path}?instance={self.instance}").status == 204


@pytest.fixture
def pair(cluster):
    """A client that runs on a, and a worker that stands by on b."""

    def start(**options):
        a = cluster.serve("a", **options)
        log = cluster.epoch_log()
        client = Client(a)
        client.wait_run()
        cluster.run("b", "g", log.command())
        wait_for(
            lambda: client.call(True) and cluster.db.sql("SELECT count(*) FROM candidates") == "2"
        )
        return a, client, log

    return start


def test_the_first_service_joins_the_group_and_the_last_leaves_it(cluster):
    a = cluster.serve("a", lease="5s")
    first, second = Client(a), Client(a, path="/groups/g/services/late")
    assert first.wait_run() == a.status("g")["epoch"] == second.wait_run()
    answer = first.call(True)
    assert answer["run"] and 0 < answer["valid_ms"] <= 5000
    first.leave()
    assert second.call(True)["run"]
    second.leave()
    second.leave()
    wait_candidates(cluster, 0)
    assert a.status("g")["state"] == "observer"


def test_of_several_instances_one_runs_and_the_next_follows(cluster):
    a = cluster.serve("a", lease="5s")
    first, second = Client(a, "one"), Client(a, "two")
    first.wait_run()
    assert second.call(False) == {"run": False, "epoch": None, "valid_ms": 0}
    first.leave()
    second.wait_run()


def test_a_lost_answer_is_given_again(cluster):
    client = Client(cluster.serve("a"))
    epoch = client.wait_run()
    client.epoch = None
    assert client.call(False)["epoch"] == epoch


def test_work_from_another_epoch_must_stop_before_it_may_run(cluster):
    a = cluster.serve("a", "g")
    a.wait_leading("g")
    client = Client(a)
    client.epoch = 5
    for _ in range(3):
        assert client.call(True) == {"run": False, "epoch": None, "valid_ms": 0}
    assert client.wait_run() > 5


def test_a_closing_client_holds_the_guard_until_it_says_it_has_stopped(pair):
    a, client, log = pair()
    a.term()
    wait_for(lambda: not client.call(True)["run"], "the order to stop")
    holds_for(lambda: client.call(True)["valid_ms"] > 0 and not log.entries(), 3, "time to close")
    stopped = time.monotonic()
    client.call(False)
    assert log.wait_epoch().time > stopped
    assert a.wait() == 0


def test_a_false_with_another_epoch_frees_nothing(cluster, pair):
    a, client, log = pair()
    a.term()
    wait_for(lambda: not client.call(True)["run"], "the order to stop")
    client.epoch -= 1
    client.call(False)
    assert log.wait_epoch().time > client.deadline


def test_a_close_gets_no_time_past_stop_timeout(cluster, pair):
    a, client, log = pair(stop_timeout="2s")
    assert cluster.db.sql("""SELECT handover('{"path": "", "group": "g"}')""")
    wait_for(lambda: not client.call(True)["run"], "the order to stop")
    told = time.monotonic()
    wait_for(lambda: client.call(True)["valid_ms"] == 0, "the time to run out")
    assert client.deadline <= told + 2.001
    assert log.wait_epoch().time > client.deadline


@pytest.mark.parametrize("fault", ["kill", "freeze", "silence"])
def test_the_time_promised_passes_before_the_successor_starts(cluster, pair, fault):
    a, client, log = pair(lease="5s")
    assert client.call(True)["run"]
    if fault != "silence":
        getattr(a, fault)()
    # An epoch is the time of its grant, which no slow start of the worker delays.
    granted = log.wait_epoch().epoch / 1000 - time.time() + time.monotonic()
    assert granted > client.slow_deadline
    reasons = {"kill": "crashed", "freeze": "lease_expired", "silence": "service_failed"}
    assert last_end(cluster)["reason"] == reasons[fault]


def test_a_promise_that_was_given_back_does_not_delay_a_takeover(cluster):
    a = cluster.serve("a", "g", lease="10m")
    client = Client(a)
    client.wait_run()
    client.leave()
    b = cluster.serve("b", "g")
    a.kill()
    b.wait_leading("g")


def test_a_client_that_stops_by_itself_has_failed_and_gets_a_new_epoch(cluster):
    client = Client(cluster.serve("a"))
    first = client.wait_run()
    assert client.wait_run() > first
    assert last_end(cluster)["reason"] == "service_failed"


def test_a_cut_off_node_keeps_answering_and_promises_nothing_past_its_lease(cluster, pair):
    link = cluster.proxy()
    a, client, log = pair(db=link)
    link.cut()
    wait_for(lambda: client.call(True)["valid_ms"] == 0, "the time to run out")
    assert log.wait_epoch().time > client.deadline
    assert not client.call(False)["run"]


def test_a_standby_that_stops_calling_is_forgotten(cluster):
    cluster.serve("b", "g").wait_leading("g")
    Client(cluster.serve("a")).call(False)
    wait_candidates(cluster, 2)
    wait_candidates(cluster, 1)


@pytest.mark.parametrize("instance", ["", "i" * 201, "a\nb"])
def test_a_bad_instance_is_refused_and_registers_nothing(cluster, instance):
    a = cluster.serve("a")
    response = a.put(PATH, json={"instance": instance, "running": False, "epoch": None})
    assert response.status == 400 and "instance" in response.json["detail"]
    assert leading_epoch(cluster) == 0


def test_the_name_of_a_child_service_is_taken(cluster):
    a = cluster.run("a", "g", ["sleep", "1000"], listen=True)
    a.wait_leading("g")
    body = {"instance": "i", "running": False, "epoch": None}
    assert a.put("/groups/g/services/run", json=body).status == 409
    example = [sys.executable, ROOT / "examples/http_service.py", a.url + "/groups/g/services/run"]
    cluster.spawn("client", example).wait_log("has a service")


def test_copies_of_the_example_client_never_overlap(cluster):
    shared = cluster.folder / "shared"
    nodes = [cluster.serve(name) for name in "abc"]

    def epochs():
        return [int(epoch) for epoch in re.findall(r"epoch (\d+)\n", shared.read_text())]

    clients = []
    with shared.open("a") as output:
        for node in nodes:
            example = [sys.executable, ROOT / "examples/http_service.py", node.url + PATH]
            clients.append(cluster.spawn("client", example, stdout=output))
            wait_for(epochs, "work")
            wait_candidates(cluster, len(clients))
    nodes[0].kill()
    wait_for(lambda: len(set(epochs())) == 2, "a second epoch")
    working = nodes.index(cluster.wait_leader("g", nodes))
    assert clients[working].stop() == 0
    wait_for(lambda: len(set(epochs())) == 3, "a third epoch")
    assert epochs() == sorted(epochs())
    assert last_end(cluster)["reason"] == "resigned"
