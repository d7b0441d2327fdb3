"""/metrics, and the example alert rules."""

import json
import re
import subprocess

from harness import wait_for
from harness.cluster import ROOT
from raw_http import leader, metric

ALERTS = ROOT / "examples/alerts.yml"


def promtool(*words, **options):
    result = subprocess.run(["promtool", *words], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def names(node):
    return set(re.findall(r"^# TYPE (\w+)", node.get("/metrics").text, re.MULTILINE))


def test_metrics_are_valid_for_many_groups_of_any_name(cluster):
    groups = ['a"b\\c {é}', "\\" * 200, *(f"g{number}" for number in range(300))]
    text = cluster.serve("a", *groups).get("/metrics").text
    promtool("check", "metrics", input=text)
    labels = re.findall(r'^pgbaton_tuples_dropped_total\{group=(".*")\} 0$', text, re.MULTILINE)
    assert sorted(map(json.loads, labels)) == sorted(groups)


def test_metrics_follow_the_election_the_stream_and_the_database(cluster):
    proxy = cluster.proxy()
    a = leader(cluster)
    b = cluster.serve("b", "g", db=proxy, key="n", on_bad_tuple="skip", feed_timeout="off")
    assert [metric(node, "is_leader", "g") for node in (a, b)] == [1, 0]
    assert metric(b, "has_leader", "g") == metric(b, "db_up") == 1
    changes = metric(b, "leader_changes_total", "g")

    b.feed("g", [{"n": 1}, {"n": 2}, {"n": 3}, {"n": 2}, "oops", "oops"])
    counts = [
        metric(b, f"tuples_{kind}_total", "g") for kind in ("accepted", "duplicate", "skipped")
    ]
    assert counts == [3, 1, 2]

    a.stop()
    b.wait_leading("g")
    assert metric(b, "leader_changes_total", "g") == changes + 1
    proxy.refuse()
    proxy.reset()
    wait_for(lambda: metric(b, "db_up") == metric(b, "is_leader", "g") == 0)


def test_a_node_forgets_groups_that_have_fallen_out_of_use(cluster):
    node = leader(cluster, group="watched")
    control = node.stream("/groups/watched/ports/control")
    node.delete("/groups/watched/candidate")
    for number in range(1100):
        node.put(f"/groups/n{number}/candidate")
    node.wait_leading("n1099")
    for number in range(1100):
        node.delete(f"/groups/n{number}/candidate")

    wait_for(lambda: node.get("/metrics").text.count("pgbaton_has_leader{") == 1001)
    assert metric(node, "has_leader", "watched") == 0
    assert node.get("/groups/n0/leader").status == 404
    assert node.get("/groups/n0/history").status == 200
    assert node.put("/groups/n0/candidate").status == 201
    node.wait_leading("n0")
    control.close()


def test_a_group_without_a_leader_raises_the_alarm_unless_all_have_left_it(tmp_path):
    samples = {"led": (1, 1), "stuck": (0, 1), "retired": (0, 0)}
    series = [
        {"series": f'pgbaton_{name}{{job="j",group="{group}"}}', "values": f"{value}x5"}
        for group, values in samples.items()
        for name, value in zip(("has_leader", "is_candidate"), values)
    ]
    firing = {
        "expr": 'count by (group) (ALERTS{alertname="PgbatonNoLeader",alertstate="firing"})',
        "eval_time": "3m",
        "exp_samples": [{"labels": '{group="stuck"}', "value": 1}],
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    file = tmp_path / "alerts_test.yml"
    file.write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [case]}))
    promtool("test", "rules", file)


def test_the_alerts_and_the_manual_name_the_metrics_that_exist(cluster):
    existing = names(cluster.serve("a", "g"))
    promtool("check", "rules", ALERTS)
    assert set(re.findall(r"pgbaton_\w+", ALERTS.read_text())) <= existing
    table = (ROOT / "docs/http-api.md").read_text().partition("| Of | Metrics |")[2]
    assert {f"pgbaton_{name}" for name in re.findall(r"`(\w+)`(?=,| \|)", table)} == existing
