"""Every flag, setting, route, field, metric and SQL object that the release offers is still there.

The lists come from the released program itself, so nothing here needs keeping up to date.
"""

import json
import re

import pytest
from harness import wait_for
from tuples import numbered

pytestmark = pytest.mark.usefixtures("release")


def assert_kept(old, new, sample):
    """The sample shows that the release's list was really read."""
    assert sample in old
    assert sorted(old - new) == []


def flags(cluster, released):
    usage = cluster.cli("--help", released=released).stdout
    found = set()
    for command in re.findall(r"^  ([a-z]+) ", usage, re.M):
        text = cluster.cli(command, "--help", released=released).stdout
        for names, value in re.findall(r"^  ((?:-\w, )?--[\w-]+)(?: (\S+))?", text, re.M):
            # A flag's value is a list of choices, or a placeholder that may be reworded.
            choices = [word for word in value.split("|") if word.islower()]
            for name in names.split(", "):
                found |= {f"{command} {name} {choice}".strip() for choice in ["", *choices]}
    return found


def test_every_command_flag_and_choice_is_kept(cluster):
    assert_kept(flags(cluster, True), flags(cluster, False), "tail --from oldest")


def settings(cluster, released):
    """The name of each setting, with the first word of its default if it has one."""
    man = cluster.cli("generate", "man", released=released).stdout.replace("\\-", "-")
    rows = re.findall(r"^\\fB\\&--([\w-]+) .*\n(.*)", man.partition(".SH SETTINGS")[2], re.M)
    return {name: re.findall(r"\(default ([^ ,)]+)", text) for name, text in rows}


def test_every_setting_keeps_its_default(cluster):
    old, new = settings(cluster, True), settings(cluster, False)
    assert old["lease"] == ["10s"]
    assert [name for name, default in old.items() if default and default != new[name]] == []


@pytest.mark.unsanitized
def test_every_setting_is_still_read_from_its_variable_and_from_the_file(cluster):
    """A setting that is read either takes the odd value, or names it as the cause of status 2."""
    odd, config = "odd/ value", cluster.folder / "node.ini"

    def reactions(name, released):
        variable = "PGBATON_" + name.upper().replace("-", "_")
        config.write_text(f"[node]\n{name} = {odd}\n")
        # The malformed URI ends a node that has accepted its settings.
        common = {"db": "postgresql://[", "released": released}
        in_variable = cluster.cli("serve", env={variable: odd}, **common).log
        in_file = cluster.cli("serve", config=config, **common).log
        return f"{variable}: " in in_variable, ":2: " in in_file, f":2: {name}: " in in_file

    old = {name: reactions(name, True) for name in settings(cluster, True)}
    assert (old["lease"], old["tls-ca"]) == ((True, True, True), (False, False, False))
    assert {name: reactions(name, False) for name in old} == old


def described(document, item, where):
    """The parameters, statuses, media types, fields and enumerated values under an item."""
    if isinstance(item, list):
        return {name for each in item for name in described(document, each, where)}
    if not isinstance(item, dict):
        return set()
    if "$ref" in item:
        _, _, section, name = item["$ref"].split("/")
        return described(document, document["components"][section][name], where)
    if "in" in item:
        where += f" {item['in']} {item['name']}"
    found = {where, *(f"{where} = {value}" for value in item.get("enum", ()))}
    for keyword in ("parameters", "requestBody", "schema", "items", "oneOf", "anyOf", "allOf"):
        found |= described(document, item.get(keyword), where)
    for keyword in ("responses", "headers", "content", "properties"):
        for name, member in item.get(keyword, {}).items():
            found |= described(document, member, f"{where} {name}")
    return found


def routes(node):
    document = node.get("/openapi.json").json
    return {
        name
        for path, item in document["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
        for name in described(document, operation, f"{method.upper()} {path}")
    }


def test_every_route_is_kept_with_its_parameters_statuses_and_fields(cluster):
    """test_openapi.py checks that our description is true."""
    old, new = cluster.serve("old", released=True), cluster.serve("new")
    sample = "GET /groups/{group}/leader 200 application/json state = standby"
    assert_kept(routes(old), routes(new), sample)


def fields(value, where):
    """The path of each field of a JSON value, alone and with its type unless it is null."""
    if value is None:
        return {where}
    found = {where, f"{where}: {'number' if type(value) in (int, float) else type(value).__name__}"}
    if isinstance(value, dict):
        return found.union(*(fields(each, f"{where}.{name}") for name, each in value.items()))
    if isinstance(value, list):
        return found.union(*(fields(each, f"{where}[]") for each in value))
    return found


class Tour:
    """Uses two nodes of one program, and notes each status, JSON field and metric that it sees."""

    def __init__(self, cluster, released):
        self.cluster, self.released, self.seen = cluster, released, set()
        options = {"key": "seq", "feed_timeout": "off", "released": released}
        self.a = cluster.serve("a", "g", **options)
        self.a.wait_leading("g")
        self.b = cluster.serve("b", "g", period="3s", **options)
        wait_for(lambda: self.b.status("g")["leader_id"] == "a", "b to see the leader")

    def call(self, node, method, path, **options):
        reply = node.request(method, path, **options)
        kind = reply.headers.get_content_type()
        where = f"{node.name} {method} {path} {reply.status}"
        self.seen |= fields(reply.json, where) if kind.endswith("json") else {where}

    def command(self, *words):
        done = self.cluster.cli(*words, json=True, released=self.released)
        value = json.loads(done.stdout) if done.stdout else None
        self.seen |= fields(value, f"{' '.join(words)}, exit {done.returncode} ")

    def over_http(self):
        a, b, service = self.a, self.b, "/groups/g/services/s"
        self.call(b, "PUT", "/groups/other/candidate", json={"period": "1s"})
        self.call(b, "DELETE", "/groups/other/candidate")
        for body in (numbered(5, 5)[0], "oops", numbered(4, 4)[0]):
            self.call(a, "POST", "/groups/g/tuples", body=body)
        self.call(a, "GET", "/groups/g/tuples?after=1")
        self.call(b, "GET", "/groups/g/tuples")
        self.call(a, "PUT", service, json={"instance": "i", "running": False})
        for node in (a, b):
            for path in ("/leader", "/is-leader", "", "/history"):
                self.call(node, "GET", f"/groups/g{path}")
        for path in ("/groups?search=g", "/groups/none", "/node", "/nodes", "/healthz", "/readyz"):
            self.call(a, "GET", path)
        self.metrics(a)
        self.call(a, "DELETE", f"{service}?instance=i")
        self.call(a, "POST", "/groups/g/handover", json={"if_epoch": 1})
        self.call(a, "POST", "/groups/g/handover", json={"to": "b"})
        self.call(a, "PUT", "/nodes/a/drain")
        self.call(a, "DELETE", "/nodes/a/drain")

    def metrics(self, node):
        text = node.get("/metrics").text
        self.seen |= set(re.findall(r"^# TYPE .*", text, re.M))
        for name, labels in re.findall(r"^(\w+)(\{.*\})? ", text, re.M):
            self.seen |= {name, *(f"{name} {label}" for label in re.findall(r'(\w+)="', labels))}

    def with_commands(self):
        for line in (
            "handover g --to a", "handover g --to a", "handover g --to nobody", "status",
            "status g", "status none", "history g", "drain b", "nodes", "drain b --undo", "doctor",
            "status --no-such-flag",
        ):  # fmt: skip
            self.command(*line.split())
        watch = self.cluster.start("watch", "g", json=True, released=self.released)
        self.seen |= fields(json.loads(watch.wait_lines(1)[0]), "watch ")


def test_every_status_json_field_and_metric_of_real_replies_is_kept(new_cluster, postgres):
    old, new = (Tour(new_cluster(postgres.database()), released) for released in (True, False))
    for tour in (old, new):
        tour.over_http()
        tour.with_commands()
    # A finding has advice only if it is a warning, which can depend on the machine's load.
    old.seen.discard("doctor, exit 0 .findings[].advice: str")
    assert "pgbaton_tuples_dropped_total group" in old.seen
    assert "a GET /groups/g/leader 200.epoch: number" in old.seen
    assert_kept(old.seen, new.seen, "history g, exit 0 .history[].reason: str")


def test_the_view_and_the_function_for_applications_keep_their_form(cluster, db):
    def form(released):
        assert cluster.cli("migrate", released=released).returncode == 0
        query = """
            SELECT attnum, attname, format_type(atttypid, NULL) FROM pg_attribute
            WHERE attrelid = 'leaders'::regclass;
            SELECT pg_get_function_arguments(oid), pg_get_function_result(oid), prosecdef
            FROM pg_proc WHERE oid = 'fence(text, bigint, text)'::regprocedure"""
        return set(db.sql(query).splitlines())

    assert_kept(form(True), form(False), "5|epoch|bigint")
