"""The journal and the sink, against NATS JetStream and psql, and what they cost the database."""

import time
from functools import partial

from harness import Cluster, Database, Node, wait_for

from ..peers import start_jetstream
from ..results import Sample, Table, Target
from ..rig import Rig
from .streams import GROUP, PATIENCE_SECONDS, WINDOW, finish_load, measure, start_load

JOURNAL, JETSTREAM, SINK, COPY = "pgbaton", "NATS JetStream", "pgbaton sink", "psql \\copy"
TUPLES = 500_000
COLUMNS = "seq bigint, symbol text, side text, price numeric, qty int, open boolean, note text"
STEADY_SECONDS, STEADY_RATE, STEADY_KEEP = 600, 1000, "30s"
IDLE_SECONDS = 40


def start_writer(cluster: Cluster, keep: str = "1h") -> Node:
    node = cluster.serve("a", GROUP, key="seq", journal=keep, lease=None)
    node.wait_leading(GROUP)
    assert node.feed(GROUP, []).status == 200
    return node


def wal_bytes(db: Database) -> int:
    return int(db.sql("SELECT pg_current_wal_insert_lsn() - '0/0'"))


def disk_bytes(db: Database) -> int:
    sizes = "pg_total_relation_size('journal_blocks') + pg_total_relation_size('journal_keys')"
    return int(db.sql(f"SELECT {sizes}"))


def through_journal(tuples: int, cluster: Cluster) -> Sample:
    node = start_writer(cluster)
    assert node.port
    cluster.db.server.sql("CHECKPOINT")
    before = wal_bytes(cluster.db)
    sample = measure(cluster, node, "http", {"tuples": tuples, "window": WINDOW, "port": node.port})
    return {
        "rate": tuples / sample["seconds"],
        "each": sample["seconds"] / tuples * 1e6,
        "mib": sample["mib"],
        "wal": (wal_bytes(cluster.db) - before) / tuples,
        "disk": disk_bytes(cluster.db) / tuples,
    }


def through_jetstream(tuples: int, cluster: Cluster) -> Sample:
    nats = start_jetstream(cluster)
    plan = {"tuples": tuples, "window": WINDOW, "port": nats.port}
    return {"rate": tuples / measure(cluster, nats.process, "jetstream", plan)["seconds"]}


def journal(rig: Rig) -> list[Table]:
    """128-byte tuples, stored and de-duplicated, to one consumer, against NATS JetStream"""
    ways = {JOURNAL: through_journal, JETSTREAM: through_jetstream}
    trials = rig.interleave(5, {name: partial(way, rig.size(TUPLES)) for name, way in ways.items()})
    target = Target(JOURNAL, JETSTREAM, at_least=3)
    return [
        trials.table("rate", "Stored and de-duplicated tuples", "tuples/s", target, headline=True),
        trials.table("wal", "WAL", "bytes per tuple"),
        trials.table("disk", "Tables and indexes", "bytes per tuple"),
    ]


def journal_x10(rig: Rig) -> list[Table]:
    """The row `journal` with ten times the tuples"""
    counts = {f"{n:,} tuples": n for n in (rig.size(TUPLES), 10 * rig.size(TUPLES))}
    small, large = counts
    trials = rig.interleave(3, {name: partial(through_journal, n) for name, n in counts.items()})
    target = Target(large, small, at_most=1.25)
    return [
        trials.table("each", "Through the journal: time", "µs per tuple", target),
        trials.table("mib", "The node's peak memory", "MiB", target),
    ]


def fill_table(tuples: int, by_sink: bool, cluster: Cluster) -> Sample:
    """Both contenders get the same preparation, and both start a process and connect."""
    db, node = cluster.db, start_writer(cluster)
    finish_load(
        start_load(cluster, "http", {"tuples": tuples, "window": WINDOW, "port": node.port})
    )
    node.stop()
    rows = cluster.folder / "rows"
    query = f"SELECT r.* FROM tuples, jsonb_to_record(line::jsonb) r ({COLUMNS})"
    db.sql(f"CREATE TABLE t ({COLUMNS});\n\\copy ({query}) TO '{rows}'")
    db.server.sql("VACUUM ANALYZE; CHECKPOINT")

    started = time.monotonic()
    if by_sink:
        process = cluster.start("sink", GROUP, into=f"{db.schema}.t", until_empty=True)
        assert process.popen.wait() == 0, process.log
    else:
        db.sql(f"\\copy t FROM '{rows}'")
    seconds = time.monotonic() - started
    assert db.sql("SELECT count(*), count(DISTINCT seq) FROM t") == f"{tuples}|{tuples}"
    if by_sink:
        checksum = "SELECT sum(hashtext(rows::text)) FROM ({}) rows".format
        assert db.sql(checksum("TABLE t")) == db.sql(checksum(query)), "the sink altered a row"
    return {"rate": tuples / seconds}


def sink(rig: Rig) -> list[Table]:
    """A journal into a plain table of seven columns, against psql's \\copy of the same rows"""
    fill = partial(fill_table, rig.size(TUPLES))
    trials = rig.interleave(3, {SINK: partial(fill, True), COPY: partial(fill, False)})
    return [trials.table("rate", "Into a table", "rows/s", Target(SINK, COPY, at_least=0.5))]


def start_sink(cluster: Cluster) -> None:
    statement = "SELECT count(*) FROM tuples"
    cluster.start("sink", GROUP, consumer="c", sql=statement).wait_log("sink started")


def idle_trial(seconds: int, with_journal: bool, cluster: Cluster) -> Sample:
    if with_journal:
        start_writer(cluster).stream(f"/groups/{GROUP}/tuples")
        start_sink(cluster)
    else:
        cluster.serve("a", GROUP, key="seq", lease=None).wait_leading(GROUP)
    with cluster.db.server.session() as session:
        session.sql("VACUUM ANALYZE")
        ours = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbaton'"
        next_write = "SELECT txid_snapshot_xmax(txid_current_snapshot())"
        before = int(session.sql(next_write))
        time.sleep(seconds)
        writes = int(session.sql(next_write)) - before
        return {"writes": writes * 60 / seconds, "connections": int(session.sql(ours))}


def steady_trial(seconds: int, cluster: Cluster) -> Sample:
    node = start_writer(cluster, STEADY_KEEP)
    sizes: list[float] = []
    started, sent = time.monotonic(), 0

    def feed() -> bool:
        nonlocal sent
        due = int((time.monotonic() - started) * STEADY_RATE)
        lines = (b'{"seq":%d,"pad":"%s"}' % (10**10 + n, b"x" * 100) for n in range(sent, due))
        assert node.feed(GROUP, lines).status == 200
        sent = due
        sizes.append(disk_bytes(cluster.db) / 2**20)
        return sent >= seconds * STEADY_RATE

    wait_for(feed, "the feed to end", PATIENCE_SECONDS, interval=1)
    # Each vacuum can shorten the tables, so only the peaks compare.
    return {"first": max(sizes[: len(sizes) // 2 + 1]), "second": max(sizes[len(sizes) // 2 :])}


def journal_cost(rig: Rig) -> list[Table]:
    """What an idle journal costs, and its size on disk over ten minutes at a steady rate"""
    plain, busy = "a node without a journal", "a node with one, a consumer and a sink"
    trial = partial(idle_trial, rig.size(IDLE_SECONDS))
    idle = rig.interleave(1, {plain: partial(trial, False), busy: partial(trial, True)})
    steady = rig.interleave(1, {JOURNAL: partial(steady_trial, rig.size(STEADY_SECONDS))})
    sizes = {
        f"{half} half": [round(sample[half], 4) for sample in steady.samples[JOURNAL]]
        for half in ("first", "second")
    }
    title = f"Most on disk at {STEADY_RATE:,} tuples a second, kept for {STEADY_KEEP}"
    return [
        idle.table("connections", "Idle", "connections"),
        idle.table("writes", "Idle: transactions that write", "per minute"),
        Table(title, "MiB", sizes, [Target("second half", "first half", at_most=1.1)]),
    ]
