"""What the release stored opens whole, and its nodes and commands go on working beside ours."""

import json
import secrets

import pytest
from harness import holds_for, wait_for
from tuples import numbered, wait_key

pytestmark = pytest.mark.usefixtures("release")

# Beats wait for an upgrade, which can take seconds on a busy machine.
UPGRADE_LEASE = "6s"


def version(db):
    return int(db.sql("SELECT max(version) FROM migrations"))


def as_json(cluster, *words, **options):
    done = cluster.cli(*words, json=True, **options)
    assert done.returncode == 0, done.log
    return json.loads(done.stdout)


def within(old, new):
    """Whether new says all that old does. It may have more fields."""
    if isinstance(old, dict):
        return all(name in new and within(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def test_a_node_upgrades_under_released_leaders_and_nothing_moves_or_is_lost(cluster, db):
    log, cursor = cluster.epoch_log(), cluster.folder / "cursor"
    assert cluster.run("x", "job", ["true"], once="monday's", released=True).wait() == 0
    assert cluster.run("x", "job", ["false"], once="tuesday", released=True).wait() == 1
    worker = cluster.run("w", "work", log.command(), lease=UPGRADE_LEASE, released=True)
    drained = cluster.serve("drained", "g", key="seq", priority=9, released=True)
    drained.wait_leading("g")
    old = cluster.serve("old", "g", key="seq", lease=UPGRADE_LEASE, released=True)
    for name in ("drained", "absent"):
        assert cluster.cli("drain", name, released=True).returncode == 0
    epoch = old.wait_leading("g")
    work_epoch = log.wait_epoch().epoch
    old.feed("g", numbered(1, 5))
    stopped = cluster.tail("g", cursor=cursor, after=0, released=True)
    wait_key(stopped, 5)
    assert stopped.stop() == 0
    following = cluster.tail("g", after=0, released=True)
    old.feed("g", numbered(6, 8))
    wait_key(following, 8)
    histories = {g: as_json(cluster, "history", g, released=True) for g in ("g", "job", "work")}
    assert [len(each["history"]) for each in histories.values()] == [2, 2, 1]
    leaders = "SELECT group_name, leader_id, leader_url, epoch, since FROM leaders ORDER BY 1"
    led, released_version = db.rows(leaders), version(db)

    new = cluster.serve("new", "g", "work", key="seq", priority=5)
    assert version(db) > released_version
    holds_for(lambda: old.status("g")["epoch"] == epoch, 6.5, "the epoch, for more than a lease")
    assert db.rows(leaders) == led
    assert db.sql(f"SELECT fence('g', {epoch})") == "t"
    assert log.epochs() == [work_epoch] and worker.running
    assert {entry.event for entry in log.entries()} == {"start", "work"}
    assert new.status("g")["leader_id"] == "old"

    for released in (False, True):
        for group, history in histories.items():
            assert within(history, as_json(cluster, "history", group, released=released))
        assert as_json(cluster, "nodes", released=released)["drained"] == ["absent", "drained"]
    for released in (False, True):
        again = cluster.run("y", "job", ["echo", "ran"], once="monday's", released=released)
        assert (again.wait(), again.stdout) == (0, "")
    failed = cluster.run("y", "job", ["echo", "ran"], once="tuesday")
    assert (failed.wait(), failed.stdout) == (0, "ran\n")
    again = cluster.run("y", "job", ["echo", "ran"], once="tuesday", released=True)
    assert (again.wait(), again.stdout) == (0, "")

    # The drained node has the highest priority, so it would lead if its drain were lost.
    new.feed("g", numbered(1, 10))
    assert old.stop() == 0
    assert new.wait_leading("g") > epoch
    resumed = cluster.tail("g", cursor=cursor)
    assert wait_key(resumed, 10) == [6, 7, 8, 9, 10]
    assert wait_key(following, 10) == list(range(1, 11))
    assert resumed.stop() == 0
    new.feed("g", numbered(11, 12))
    assert wait_key(cluster.tail("g", cursor=cursor, released=True), 12) == [11, 12]


def test_the_released_commands_work_on_an_upgraded_schema(cluster, db):
    def released(*words, **flags):
        return as_json(cluster, *words, released=True, **flags)

    old = cluster.serve("old", "g", released=True)
    first = old.wait_leading("g")
    before = version(db)
    new = cluster.serve("new", "g")
    upgraded = version(db)
    assert upgraded > before
    watch = cluster.start("watch", "g", json=True, released=True)
    watch.wait_lines(1)
    for source in ({}, {"url": new.url}):
        (group,) = released("status", **source)["groups"]
        assert (group["leader_id"], group["leader_epoch"]) == ("old", first)
        text = cluster.cli("status", "g", released=True, **source).stdout
        assert f"g: old leads with epoch {first}" in text and "differs" not in text

    released("handover", "g", to="new", if_epoch=first)
    second = new.wait_leading("g")
    wait_for(lambda: str(second) in watch.stdout, "watch to print the new leader")
    assert cluster.cli("handover", "g", if_epoch=first, released=True).returncode == 1
    released("drain", "new")
    third = old.wait_leading("g")
    nodes = released("nodes")
    assert ([node["id"] for node in nodes["nodes"]], nodes["drained"]) == (["new", "old"], ["new"])
    released("drain", "new", undo=True)
    assert released("nodes")["drained"] == []
    history = released("history", "g")["history"]
    assert [(entry["epoch"], entry["leader_id"], entry["reason"]) for entry in history] == [
        (third, "old", None),
        (second, "new", "drained"),
        (first, "old", "handover"),
    ]
    for command in ("doctor", "migrate"):
        done = cluster.cli(command, released=True)
        assert done.returncode == 0, done.stdout + done.log
    assert version(db) == upgraded


class OwnedSchema:
    """A schema that one role installs and another uses, as in docs/managed-postgresql.md."""

    def __init__(self, cluster):
        self.cluster, self.db, self.server = cluster, cluster.db, cluster.db.server
        self.owner, self.app = (f"{role}_{secrets.token_hex(4)}" for role in ("owner", "app"))
        for role in (self.owner, self.app):
            self.server.sql(f"CREATE ROLE {role} LOGIN PASSWORD '{role}'")
        self.owner_url, self.app_url = (self.db.url_for(r, r) for r in (self.owner, self.app))

    def sql(self, statements):
        return self.db.sql(statements, user=self.owner)

    def install(self, revoke, released):
        schema = self.db.schema
        self.server.sql(f"CREATE SCHEMA {schema} AUTHORIZATION {self.owner}")
        self.migrate(released)
        self.sql(
            f"""GRANT USAGE ON SCHEMA {schema} TO {self.app};
            GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {self.app}"""
        )
        if revoke == "afterwards":
            self.sql(f"REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA {schema} FROM PUBLIC")
        if revoke:
            self.sql(f"GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA {schema} TO {self.app}")

    def migrate(self, released=False):
        done = self.cluster.cli("migrate", db=self.owner_url, released=released)
        assert done.returncode == 0, done.log

    def run_script(self):
        script = self.cluster.cli("migrate", print=True).stdout_path
        self._tool("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", script)

    def dump(self):
        """Every object with its definition, owner and grants, and the recorded versions."""
        text = self._tool("pg_dump", "--schema-only", "--schema", self.db.schema)
        assert "CREATE FUNCTION" in text and f"TO {self.app};" in text
        # Lines with a backslash are commands for psql, and hold a random key.
        lines = [line for line in text.splitlines() if not line.startswith("\\")]
        return [
            *lines,
            self.sql("SELECT to_jsonb(m) - 'applied_at' FROM migrations m ORDER BY version"),
        ]

    def _tool(self, name, *arguments):
        tool = self.cluster.spawn(name, [self.server.programs / name, *arguments, self.owner_url])
        assert tool.wait() == 0, tool.log
        return tool.stdout


@pytest.mark.parametrize(
    ("revoke", "upgrade"),
    [
        (None, "migrate"),
        ("afterwards", "migrate"),
        ("by default", "migrate"),
        ("afterwards", "psql"),
    ],
)
def test_an_upgraded_schema_equals_a_fresh_one_and_needs_no_new_grant(cluster, revoke, upgrade):
    """`revoke` says how PUBLIC lost the right to execute functions, if it did."""
    schema = OwnedSchema(cluster)
    if revoke == "by default":
        schema.sql("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC")
    schema.install(revoke, released=False)
    fresh = schema.dump()
    schema.sql(f"DROP SCHEMA {cluster.db.schema} CASCADE")

    schema.install(revoke, released=True)
    app = {"db": schema.app_url}
    old = cluster.serve("old", "g", released=True, lease=UPGRADE_LEASE, **app)
    epoch = old.wait_leading("g")
    assert schema.dump() != fresh
    if upgrade == "migrate":
        schema.migrate()
    else:
        schema.run_script()
    assert schema.dump() == fresh

    new = cluster.serve("new", "g", **app)
    assert old.status("g")["epoch"] == epoch
    as_json(cluster, "handover", "g", **app)
    new.wait_leading("g")
    as_json(cluster, "drain", "new", **app)
    old.wait_leading("g")
    assert cluster.run("x", "job", ["true"], once="k", **app).wait() == 0
    for command in (["status"], ["status", "g"], ["history", "g"], ["nodes"], ["doctor"]):
        as_json(cluster, *command, **app)
