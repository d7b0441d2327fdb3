"""The benchmark's own checks, and the figures that it writes. Nothing here is timed."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from bench import publish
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
