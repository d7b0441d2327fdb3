"""Helpers for the tests of singleton services in the group "g"."""

import json
from typing import Any

from harness import Cluster, wait_for


def sh(script: str) -> list[str]:
    return ["sh", "-c", script]


def last_end(cluster: Cluster) -> Any:
    reply = json.loads(cluster.db.sql("""SELECT list_history('{"path": "", "group": "g"}')"""))
    return next(entry for entry in reply["history"] if entry["reason"])


def wait_candidates(cluster: Cluster, count: int) -> None:
    query = "SELECT count(*) FROM candidates"
    wait_for(lambda: cluster.db.sql(query) == str(count), f"{count} candidates")


def leading_epoch(cluster: Cluster) -> int:
    return int(cluster.db.sql("SELECT epoch FROM leaders WHERE group_name = 'g'") or 0)
