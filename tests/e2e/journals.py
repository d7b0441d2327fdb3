"""Nodes whose group g has a journal, and what the tests ask about it."""

from typing import Any

from harness import Cluster, Node, Session, quote_identifier, wait_for
from tuples import TUPLES, keys

JOURNAL: dict[str, Any] = {"key": "seq", "journal": "1h"}


def writer(cluster: Cluster, id: str = "a", **options: Any) -> Node:
    """A candidate, once the journal exists."""
    node = cluster.serve(id, "g", **(JOURNAL | options))
    assert node.feed("g", []).status == 200
    return node


def stored(db: Any) -> list[Any]:
    """The keys in the journal's blocks, in order."""
    lines = db.sql("SELECT string_agg(lines, '' ORDER BY last_position) FROM journal_blocks")
    return keys(lines.encode().split(b"\n"))


def served(node: Node, count: int, query: str = "from=oldest") -> list[Any]:
    with node.stream(f"{TUPLES}?{query}") as stream:
        assert stream.status == 200
        return keys(stream.wait_lines(count))


def block_writes(cluster: Cluster) -> Session:
    """Holds the journal's lock until the session that it returns commits."""
    session = cluster.own(cluster.db.session())
    session.sql("BEGIN; SELECT lock_journal('', 'g')")
    return session


def wait_recorded(cluster: Cluster) -> None:
    """Until the position of the leader's output is the journal's end."""
    query = "SELECT position = last_position FROM journal_consumers, journals"
    wait_for(lambda: cluster.db.sql(query) == "t", "the output's position to be recorded")


def sink(cluster: Cluster, table: str = "t", **options: Any) -> Node:
    """Starts a sink into a table of the cluster's schema, or with `sql`, which may name it {t}."""
    name = f"{quote_identifier(cluster.db.schema)}.{table}"
    if "sql" in options:
        options |= {"sql": options["sql"].replace("{t}", name), "consumer": "c"}
    else:
        options["into"] = name
    return cluster.start("sink", "g", **options)


def sink_all(cluster: Cluster, table: str = "t", status: int = 0, **options: Any) -> str:
    """Runs a sink until the journal has no more, checks its exit status and returns its log."""
    process = sink(cluster, table, until_empty=True, **options)
    assert process.wait() == status, process.log
    return process.log
