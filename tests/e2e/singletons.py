"""Helpers for the tests of singleton services in the group "g"."""

from harness import wait_for


def sh(script):
    return ["sh", "-c", script]


def last_end(cluster):
    reply = cluster.db.rows("""SELECT list_history('{"path": "", "group": "g"}') AS r""")[0]["r"]
    return next(entry for entry in reply["history"] if entry["reason"])


def wait_candidates(cluster, count):
    query = "SELECT count(*) FROM candidates"
    wait_for(lambda: cluster.db.sql(query) == str(count), f"{count} candidates")


def leading_epoch(cluster):
    return int(cluster.db.sql("SELECT epoch FROM leaders WHERE group_name = 'g'") or 0)
