"""`./dev chaos`: a short run, and that each of its counts can be other than zero."""

import re
from types import SimpleNamespace

from chaos import writers
from chaos.feed import Ledger, tuple_for
from chaos.journal import Account, Batch, settle_account
from chaos.report import Report, find_overlaps
from chaos.servers import Lag
from harness import binary
from harness.cluster import ROOT
from harness.usage import Usage

FAULTS = ["kill", "freeze", "cut-link", "crash-database", "promote-stale-replica"]
FAULTS += ["kill-sink", "promote-lagging-replica"]


def test_a_short_run_finds_nothing_and_leaves_nothing_running(cluster):
    command = [ROOT / "dev", "chaos", "--seed", 1, "--rounds", len(FAULTS), "--only", *FAULTS]
    run = cluster.spawn("chaos", command, {"PGBATON_TEST_BINARY": str(binary())})
    assert run.wait(400) == 0, run.stdout + run.log
    for fault in FAULTS:
        assert re.search(rf"^  {fault} +[1-9]", run.stdout, re.MULTILINE)
    assert re.search(r"overlaps +0  in (?!1 )[1-9]", run.stdout)
    assert re.search(r"stale writes +0  of [1-9].* committed; [1-9]", run.stdout)
    assert re.search(r"tuples lost +0  of [1-9].*\ntuples repeated +0\n", run.stdout)
    assert re.search(r"journal lost +0  of [1-9].*; [1-9]\d* more went", run.stdout)
    assert run.tree() == []


def test_it_counts_work_that_interleaves_or_begins_twice(cluster):
    log = cluster.epoch_log()
    events = ["1 a 9 start", "2 b 9 start", "1 a 9 work", "3 a 9 start", "3 a 9 start"]
    log.path.write_text("".join(f"{event} 0\n" for event in events))
    assert sorted(find_overlaps(log)) == ["epoch 1 on a wrote after 2 on b", "epoch 3 began twice"]


def test_it_counts_writes_made_after_a_newer_epoch_began(db):
    db.sql(f"CREATE SCHEMA {db.schema}; {writers.TABLE}")
    db.sql("INSERT INTO writes (epoch, newest_epoch) VALUES (1, 1), (1, 2), (3, 3), (2, 2), (3, 3)")
    assert writers.count_stale(db) == 2


def test_it_takes_no_damaged_tuple_and_counts_repeats(tmp_path):
    output = tmp_path / "output"
    lines = [tuple_for(1), tuple_for(2)[:-1], tuple_for(3), tuple_for(3), tuple_for(5)]
    output.write_bytes(b"\n".join([*lines, b""]))
    ledger = Ledger(output)
    assert (ledger.update(), ledger.received, ledger.repeated, ledger.damaged) == (5, 3, 1, 1)


def test_a_journal_may_lose_only_what_a_lagging_replica_and_dead_nodes_had():
    dead, alive, lags = SimpleNamespace(running=False), SimpleNamespace(running=True), [Lag(10, 20)]
    early, doubtful = Batch(range(1, 3), 8, 9, [dead]), Batch(range(3, 5), 9, 11, [dead])
    kept, late = Batch(range(5, 6), 12, 13, [dead, alive]), Batch(range(6, 7), 21, 22, [dead])
    batches = [early, doubtful, kept, late]
    assert [batch for batch in batches if batch.may_be_lost(lags)] == [doubtful]

    def account(stored, table=None, printed=None):
        lists = {"stored": stored, "table": table or stored, "printed": printed or stored}
        lines = {name: list(map(tuple_for, keys)) for name, keys in lists.items()}
        return settle_account(batches, lags, {3, 4}, **lines)

    assert account([1, 2, 5, 6], printed=[1, 2, 3, 5, 5, 6]) == Account(6, excused=2)
    assert account([1, 2, 6]).lost == account([1, 2, 5, 6, 6]).repeated == 1
    assert account([1, 2, 5, 6], table=[1, 1, 2, 3, 6]).sink_errors == 3
    for printed in ([1, 2, 6], [2, 1, 5, 6], [1, 2, 5, 6, 6]):
        assert not account([1, 2, 5, 6], printed=printed).passed


def test_any_finding_or_growth_fails_the_run():
    busy = [Usage(6000 + 900 * (turn % 2), 18 + 9 * (turn % 2)) for turn in range(60)]
    assert Report(usage={"a": busy}).lines()[-1] == "PASSED"
    for report in (
        Report(overlaps=["one"]),
        Report(stale_writes=1),
        Report(lost=1),
        Report(repeated=1),
        Report(damaged=1),
        Report(journal=Account(lost=1)),
        Report(problems=["no recovery"]),
        Report(usage={"a": [Usage(6000 + 20 * turn, 18) for turn in range(60)]}),
        Report(usage={"a": [Usage(6000, 18 + turn // 8) for turn in range(60)]}),
    ):
        assert report.lines()[-1] == "FAILED"


def test_memory_must_level_off_however_slowly_it_grows():
    def verdict(kib_in_round):
        report = Report(usage={"a": [Usage(kib_in_round(turn), 18) for turn in range(360)]})
        return report.lines()[-2].split("/18 ")[-1], report.passed

    assert verdict(lambda turn: 6000 + min(turn, 150)) == ("levels off", True)
    assert verdict(lambda turn: 6000 + 200 * (turn > 200) + 200 * (turn > 300))[1]
    assert verdict(lambda turn: 6000 + turn // 30 * 4) == ("GROWING by 4/0 a twelfth", False)
    assert verdict(lambda turn: 6000 + max(turn, 200)) == ("GROWING by 30/0 a twelfth", False)
    assert verdict(lambda turn: 6000 + 1000 * (turn > 250)) == ("JUMPED", False)
