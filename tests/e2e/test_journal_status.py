"""What `status`, `doctor` and the metrics say about a journal and its named consumers."""

import json
import re

from harness import wait_for
from journals import writer
from tuples import metric, numbered

NAME = 'odd "\\ name'


def warnings(cluster, check):
    findings = json.loads(cluster.cli("doctor", json=True).stdout)["findings"]
    found = [finding for finding in findings if finding["check"] == check]
    assert found
    return "\n".join(finding["detail"] for finding in found if finding["level"] != "ok")


def consumer_metrics(node):
    samples = re.findall(
        r'^pgbaton_consumer_(\w+)\{group="g",consumer=(".*")\} (.*)$',
        node.get("/metrics").text,
        re.MULTILINE,
    )
    return {name: float(value) for name, label, value in samples if json.loads(label) == NAME}


def test_a_consumer_is_told_of_before_it_is_overtaken_by_size_and_after(cluster, db):
    node = writer(cluster, journal_size="10000")
    node.feed("g", numbered(10, 19, padding=80))  # each line has 100 bytes
    db.sql(f"SELECT take('g', '{NAME}', 3), take('g', 'another')")
    journal = node.get("/groups/g").json["journal"]
    assert (journal["tuples"], journal["bytes"], journal["limit_bytes"]) == (10, 1000, 10000)
    lags = [(each["name"], each["lag_tuples"], each["lag_ratio"]) for each in journal["consumers"]]
    assert lags == [("another", 0, 0), (NAME, 7, 0.1)]
    assert warnings(cluster, "consumers") == ""

    node.feed("g", numbered(20, 99, padding=80))
    db.sql("SELECT take('g', 'another')")
    assert metric(node, "journal_bytes") == 9000 and metric(node, "journal_age_seconds") > 0
    samples = consumer_metrics(node)
    assert (samples["lag_tuples"], samples["lag_ratio"], samples["overtaken"]) == (87, 0.9, 0)
    assert f"{NAME} is about to be overtaken" in warnings(cluster, "consumers")
    status = cluster.cli("status", "g").stdout
    assert "journal: 90 tuples" in status and re.search(r"name +87 +\d+s +90%", status)

    node.feed("g", numbered(100, 114, padding=79))
    assert consumer_metrics(node)["overtaken"] == 1
    assert f"{NAME} has been overtaken" in warnings(cluster, "consumers")
    assert cluster.cli("sink", "g", forget=NAME).returncode == 0
    assert consumer_metrics(node) == {} and warnings(cluster, "consumers") == ""


def test_age_counts_towards_being_overtaken_too(cluster, db):
    node = writer(cluster, journal="10h")
    db.sql(f"SELECT take('g', '{NAME}')")
    node.feed("g", numbered(1, 1))
    db.sql("UPDATE journal_blocks SET received_at = received_at - interval '9 hours'")
    assert 0.9 <= consumer_metrics(node)["lag_ratio"] < 0.91
    assert "the oldest is 9h old, of 10h" in cluster.cli("status", "g").stdout


def test_metrics_cover_many_journals_and_do_not_wait_for_a_silent_database(cluster):
    proxy = cluster.proxy()
    groups = ["g", *(f"g{number}" for number in range(110))]
    node = cluster.serve("a", *groups, key="seq", journal="1h", db=proxy, lease="10m")
    wait_for(lambda: node.get("/metrics").text.count("pgbaton_journal_tuples{") == len(groups))
    proxy.delay(600, "down")
    text = node.get("/metrics").text
    assert "pgbaton_is_leader{" in text and "pgbaton_journal_tuples{" not in text
    node.kill()


def test_doctor_names_the_holder_of_a_snapshot_that_a_journal_has_outlived(
    new_postgres, new_cluster
):
    cluster = new_cluster(new_postgres().database())
    node = writer(cluster, journal_size="4KiB")
    node.feed("g", numbered(1, 100))
    holder = cluster.own(cluster.db.server.session())
    pid = holder.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_backend_pid()")
    assert warnings(cluster, "snapshots") == ""
    for first in (101, 301):
        node.feed("g", numbered(first, first + 199))
    assert f"backend {pid} of role" in warnings(cluster, "snapshots")
    holder.sql("COMMIT")
    assert warnings(cluster, "snapshots") == ""
