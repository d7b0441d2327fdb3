"""The settings file in use, and docs/settings.md held to the program."""

import json
import math
import re
from pathlib import Path

from harness import wait_for

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/settings.md").read_text()


def test_serve_runs_the_groups_and_services_of_a_file(cluster):
    out = cluster.folder / "out"
    config = cluster.folder / "node.ini"
    text = f"""\ufeff[node]
        ID = from-file ; a comment
        period = 3s
        [group orders]
        priority = 7
        [service jobs/worker]
        command = echo "$PGBATON_GROUP #1" > '{out}' ; exec sleep 600
    """
    config.write_bytes(text.replace("\n", "\r\n").encode())
    env = {"PGBATON_KEY": "seq", "PGBATON_PORT": "tcp://ignored", "PGBATON_GROUP": "x,y"}
    node = cluster.start("serve", config=config, listen=True, env=env)
    node.wait_ready()
    wait_for(lambda: out.exists() and out.read_text() == "jobs #1\n", "the service to run")
    groups = json.loads(cluster.cli("status", json=True).stdout)["groups"]
    assert [group["group"] for group in groups] == ["jobs", "orders", "x", "y"]
    (candidate,) = groups[1]["candidates"]
    assert (candidate["id"], candidate["priority"]) == ("from-file", 7)
    assert (candidate["settings"]["period"], candidate["settings"]["key"]) == ("3s", "seq")


def test_a_mistake_names_its_source(cluster):
    config = cluster.folder / "node.ini"
    config.write_text("[node]\n\nlease = soon\n")
    done = cluster.cli("serve", config=config)
    assert done.returncode == 2 and f'{config}:3: lease: "soon" is not a duration' in done.log
    config.write_text("[node]\n", encoding="utf-16")
    assert "save it as UTF-8" in cluster.cli("serve", config=config).log
    assert "larger than" in cluster.cli("serve", config="/dev/zero").log
    assert "No such file" in cluster.cli("serve", config=cluster.folder / "missing").log
    assert "PGBATON_BUFFER: " in cluster.cli("serve", env={"PGBATON_BUFFER": "big"}).log


def test_the_documented_file_is_accepted(cluster):
    config = cluster.folder / "node.ini"
    config.write_text(re.search(r"```ini\n(.*?)```", PAGE, re.S)[1])
    assert cluster.cli("migrate", config=config).returncode == 0


def test_the_page_lists_every_setting_with_its_default(cluster):
    man = cluster.cli("generate", "man").stdout.replace("\\-", "-").replace("\\&", "")
    rows = re.findall(r"\\fB--([\w-]+) .*\n(.*)", man.partition(".SH SETTINGS")[2])
    tables = PAGE.partition("## Node settings")[2].partition("## The settings file")[0]
    documented = dict(re.findall(r"^\| `([\w-]+)` \| (.*?) \|", tables, re.M))
    assert list(documented) == [name for name, _ in rows]
    for name, text in rows:
        if default := re.search(r"\(default (\S+)\)$", text):
            assert documented[name] == f"`{default[1]}`", name


def test_the_page_lists_every_limit_with_its_value():
    values = {}
    header = (ROOT / "server/base/limits.h").read_text()
    for name, text in re.findall(r"^#define LIMIT_(\w+) +([^/\n]+)", header, re.M):
        text = re.sub(r"LIMIT_(\w+)", lambda other: str(values[other[1]]), text).strip("() ")
        values[name] = sum(math.prod(map(int, term.split("*"))) for term in text.split("+"))
    units = {"s": 1000, "h": 3600000, "KiB": 1 << 10, "MiB": 1 << 20}
    rows = re.findall(r"\| ([\d,]+) ?(\w*) \|.*<!-- (\w+) -->", PAGE)
    documented = {name: int(n.replace(",", "")) * units.get(unit, 1) for n, unit, name in rows}
    del values["MARK_BYTES"]  # follows from KEY_BYTES, so no user can meet it
    assert documented == values
