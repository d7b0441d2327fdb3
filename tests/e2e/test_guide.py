"""The commands of docs/guide.md do what it says. tests/browser has the part with a browser."""

import re
from itertools import groupby

import pytest
from guide import Reader, parts
from harness import wait_for
from harness.cluster import ROOT
from riders import LEASE_SECONDS, wait_witnessed
from singletons import wait_candidates


def turns(names):
    return [name for name, _ in groupby(names)]


def test_one_worker_among_replicas(cluster):
    reader = Reader(cluster, parts()["One worker among replicas"])
    reader.run()
    (first, *_) = wait_for(lambda: reader.printed(r"(\w) is billing"), "a worker")
    wait_candidates(cluster, 2)
    assert f"billing: {first} leads" in reader.run()
    wait_for(lambda: len(turns(reader.printed(r"(\w) is billing"))) == 2, "the other worker")
    reader.finish()


def test_a_job_on_a_schedule(cluster):
    reader = Reader(cluster, parts()["A job on a schedule"])
    reader.run()
    wait_for(lambda: reader.printed(r"(\w) reports"), "a run")
    wait_candidates(cluster, 2)
    assert "schedule: @every 2s" in reader.run()
    wait_for(lambda: len(turns(reader.printed(r"(\w) reports"))) == 2, "a run on the other node")
    reader.finish()


def test_leadership_inside_an_application(cluster):
    reader = Reader(cluster, parts()["Leadership inside an application"])
    (cluster.folder / "billing.py").write_text(reader.take("python"))
    (cluster.folder / "billing.mjs").write_text(reader.take("js"))
    reader.run()
    wait_for(lambda: reader.printed("Python bills"), "the first to work")
    reader.run()
    wait_candidates(cluster, 2)
    reader.run()
    wait_for(lambda: reader.printed("Node bills"), "the second to work")
    assert turns(reader.printed(r"(\w+) bills")) == ["Python", "Node"]
    reader.finish()


def test_redundant_collectors_into_a_table(new_cluster, new_postgres):
    cluster = new_cluster(new_postgres().database())
    reader = Reader(cluster, parts()["Redundant collectors into a table"])
    reader.run()
    reader.run()
    wait_for(lambda: cluster.db.sql("SELECT max(id) FROM public.readings") == "3", "the sink")
    assert re.findall(r"(\d) \| +([\d.]+)", reader.run()) == [
        ("1", "20.5"),
        ("2", "21"),
        ("3", "19.5"),
    ]
    reader.finish()


@pytest.mark.unsanitized
def test_working_through_a_database_failover(new_cluster, new_postgres):
    primary = new_postgres()
    cluster = new_cluster(primary.database())
    address = cluster.proxy()
    reader = Reader(cluster, parts()["Working through a database failover"])
    reader.shell.write(f"export PGBATON_DB='{cluster.db.via(address.port).url}'\n")

    def work():
        return reader.printed(r"(\w is billing in epoch \d+)")

    reader.run()
    (first, *_) = wait_for(work, "a worker")
    wait_witnessed(cluster, 2)
    assert reader.run().count("can ride out 5m") == 2

    standby = new_postgres(primary)
    standby.wait_replayed(primary)
    primary.crash()
    count = len(work())
    wait_for(lambda: len(work()) > count + 2 * LEASE_SECONDS, "two leases of work")
    assert "is riding out the outage" in reader.run()
    standby.promote()
    address.retarget(standby.port)
    wait_for(lambda: reader.shell.log.count("rode out the database outage") == 2, "the new server")
    assert turns(work()) == [first]

    reader.run()
    wait_for(lambda: len(turns(each[0] for each in work())) == 2, "the other worker")
    reader.finish()


def test_the_first_job_of_the_readme(cluster):
    reader = Reader(cluster, (ROOT / "README.md").read_text())
    export, command = reader.take("sh").splitlines()
    assert export.startswith("export PGBATON_DB=")
    (cluster.folder / "send-invoices").write_text("#!/bin/sh\necho sent in $PGBATON_EPOCH\n")
    (cluster.folder / "send-invoices").chmod(0o755)
    reader.blocks = [("sh", command)]
    assert re.fullmatch(r"sent in \d+\n", reader.run())
    reader.finish()
