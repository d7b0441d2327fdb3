"""The benchmark's own checks, and the figures that it writes. Nothing here is timed."""

import shutil
import subprocess
from argparse import Namespace
from xml.etree import ElementTree

import pytest
from bench import __main__ as bench
from bench import machine, publish
from bench.results import Table, Target
from harness import binary
from harness.cluster import ROOT


def load_through(cluster, *command):
    relay = cluster.spawn("relay", command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    line = [binary().with_name("bench_load"), "pipe", "--tuples", 5000, "--window", 5000]
    load = cluster.spawn("load", line, stdin=relay.popen.stdout, stdout=relay.popen.stdin)
    return load.wait(), load.log


@pytest.mark.unsanitized
def test_the_client_notices_a_lost_repeated_or_altered_tuple(cluster):
    assert load_through(cluster, "cat")[0] == 0
    for edit in ("1500d", "1499p", "1500s/x/y/"):
        status, log = load_through(cluster, "sed", "-u", edit)
        assert status == 1 and "tuple 1500 is missing or altered" in log


def test_publishing_a_row_replaces_its_figures_and_keeps_the_others(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "README.md", tmp_path)
    (tmp_path / publish.SAMPLES).parent.mkdir(parents=True)
    for row, ours in (("b", [7771.0]), ("a", [8.0, 2.0, 4.0]), ("b", [50.0])):
        target = Target("etcd", "pgbaton", at_least=10)
        table = Table(f"<{row}>", "ms", {"pgbaton": ours, "etcd": [100.0]}, [target], True)
        publish.publish(tmp_path, ["a", "b"], row, publish.Outcome("a machine", [table]))

    page = (tmp_path / publish.PAGE).read_text()
    assert "| pgbaton | 4.00 | 2.00 to 8.00, 3 runs |" in page and "7,771" not in page
    assert page.index("= 25.0, wanted ≥ 10: met") < page.index("= 2.00, wanted ≥ 10: MISSED")
    assert "## Method" in page
    assert "| <b> (ms) | 50.0 | etcd 100 |" in (tmp_path / publish.README).read_text()
    assert "<a>" in ElementTree.parse(tmp_path / publish.PLOT).getroot().itertext()


@pytest.mark.unsanitized
@pytest.mark.parametrize("stolen, publishing", [(4, True), (6, True), (6, False)])
def test_a_row_that_lost_time_to_the_host_is_not_published(
    tmp_path, monkeypatch, capsys, stolen, publishing
):
    stat = tmp_path / "stat"
    stat.write_text("cpu  500 0 500 9000 0 0 0 7000 0 0\n")
    published = []

    def mostly_sleeping_row(_):
        stat.write_text(f"cpu  550 0 {550 - stolen} 99000 0 0 0 {7000 + stolen} 0 0\n")
        return []

    monkeypatch.setattr(machine, "STAT", stat)
    monkeypatch.setattr(machine, "busy_share", lambda _: 0)
    monkeypatch.setitem(bench.ROWS, "row", mostly_sleeping_row)
    monkeypatch.setattr(bench, "describe_machine", lambda _: "a machine")
    monkeypatch.setattr(bench, "publish", lambda *arguments: published.append(arguments))

    if stolen == 6 and publishing:
        with pytest.raises(AssertionError, match="the host took 6.0% .* not publishing"):
            bench.run_row(None, "row", Namespace(publish=True))
    else:
        bench.run_row(None, "row", Namespace(publish=publishing))
    assert len(published) == (stolen == 4)
    assert ("Warning: the host took 6.0%" in capsys.readouterr().out) == (not publishing)
