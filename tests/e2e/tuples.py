"""Numbered tuples, and what the tests of streams ask about them."""

import json
from collections.abc import Iterable
from typing import Any

from harness import Cluster, Node, Process, Stream, wait_for

TUPLES = "/groups/g/tuples"
PORTS = "/groups/g/ports"


def numbered(first: int, last: int, padding: int = 0) -> list[bytes]:
    return [b'{"seq":%d,"pad":"%s"}' % (n, b"x" * padding) for n in range(first, last + 1)]


def as_input(lines: Iterable[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines)


def keys(lines: Iterable[bytes]) -> list[Any]:
    return [json.loads(line)["seq"] for line in lines if line]


def wait_key(source: Process | Stream, key: object) -> list[Any]:
    """Waits until a stream or process has put out `key` last, and returns all its keys."""
    wait_for(lambda: keys(source.lines[-1:]) == [key], f"key {key}")
    return keys(source.lines[:])


def metric(node: Node, name: str) -> float:
    prefix = f'pgbaton_{name}{{group="g"}} '
    lines = node.get("/metrics").text.splitlines()
    return float(next(line for line in lines if line.startswith(prefix)).removeprefix(prefix))


def leader_and_standby(cluster: Cluster, **options: Any) -> tuple[Node, Node]:
    a = cluster.serve("a", "g", **options)
    a.wait_leading("g")
    b = cluster.serve("b", "g", **options)
    wait_for(lambda: str(b.status("g")["leader_id"]) == "a", "b to see the leader")
    return a, b


def leader(cluster: Cluster, **options: Any) -> Node:
    """The only node of group g, keyed by seq."""
    options.setdefault("key", "seq")
    node = cluster.serve("a", "g", **options)
    node.wait_leading("g")
    return node
