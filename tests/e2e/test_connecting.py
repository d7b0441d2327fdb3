"""Logging in: refusals, passwords, TLS, several hosts and name lookups."""

import time
from pathlib import Path

import pytest
from harness import binary, wait_for
from harness.certificates import Authority
from harness.pooler import Pooler
from harness.workload import url_with_hosts


def with_resolver(addresses):
    """Variables under which the name db.test has the addresses in that file."""
    library = binary().with_name("libtest_resolver.so")
    return {"LD_PRELOAD": str(library), "TEST_ADDRESSES": str(addresses)}


def reconnect(node, proxy):
    """Breaks the node's connection, and returns once a new one has carried calls."""
    connections = proxy.connections
    proxy.reset()
    wait_for(lambda: proxy.connections > connections, "a new connection")
    queries = proxy.queries
    wait_for(lambda: proxy.queries > queries + 4, f"calls of {node.name}")


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda db: db.url_for("baton", "not-this-one"), "password authentication failed"),
        (lambda db: db.url + "_missing", 'database "app_missing" does not exist'),
        (lambda db: db.url + "?sslmode=require", "does not support SSL"),
        (lambda db: db.url + "?channel_binding=require", "channel binding"),
        (lambda db: db.url + "?options=endpoint%3Dx", "invalid command-line argument"),
    ],
    ids=["password", "database", "tls", "channel binding", "options"],
)
def test_a_refusal_at_first_start_is_exit_1_with_its_cause(cluster, db, change, cause):
    node = cluster.serve("a", "g", db=change(db), ready=False)
    assert node.wait() == 1
    assert cause in node.log
    assert db.server.password not in node.log and "not-this-one" not in node.log


def test_a_database_that_is_down_at_first_start_is_retried(cluster):
    proxy = cluster.proxy()
    proxy.refuse()
    node = cluster.serve("a", "g", db=proxy, ready=False)
    node.wait_log("cannot connect to the database at 127.0.0.1")
    wait_for(lambda: proxy.connections >= 3, "more attempts")
    proxy.heal()
    node.wait_leading("g")


def test_no_password_shows_in_process_titles_logs_or_status(cluster, db):
    log = cluster.epoch_log()
    words = ["run", "g", "--db", db.url, "--listen", f"127.0.0.1:{cluster.port()}"]
    node = cluster.start(*words, command=log.command())
    log.wait_epoch()
    shown = [Path(f"/proc/{pid}/cmdline").read_text() for pid in node.tree()]
    for command in (["status"], ["status", "--json"], ["doctor"]):
        result = cluster.cli(*command)
        assert result.returncode == 0
        shown += [result.stdout, result.log]
    assert not [text for text in [*shown, node.log] if db.server.password in text]


def test_a_password_can_change_while_a_node_runs(new_postgres, new_cluster, tmp_path):
    server = new_postgres()
    cluster = new_cluster(server.database())
    passfile = tmp_path / "passfile"
    passfile.touch(0o600)
    passfile.write_text(f"127.0.0.1:*:*:baton:{server.password}\n")
    proxy = cluster.proxy()
    url = f"postgresql://baton@127.0.0.1:{proxy.port}/app?passfile={passfile}"
    node = cluster.serve("a", "g", db=url, lease="10s")
    epoch = node.wait_leading("g")

    server.sql("ALTER ROLE baton PASSWORD 'second'")
    proxy.reset()
    node.wait_log("password authentication failed")
    # As saved on Windows.
    passfile.write_bytes(b"# rotated\r\n127.0.0.1:*:*:baton:second\r\n")
    reconnect(node, proxy)
    assert node.status("g")["epoch"] == epoch


def test_tls_verifies_the_authority_and_the_name(new_postgres, new_cluster, tmp_path):
    server = new_postgres()
    cluster = new_cluster(server.database())
    ours, other = Authority(tmp_path), Authority(tmp_path, "other")
    ours.secure(server, "DNS:db.test")
    addresses = tmp_path / "addresses"
    addresses.write_text("127.0.0.1\n")
    by_address = cluster.db.url
    by_name = by_address.replace("127.0.0.1", "db.test")

    def start(url, system=other):
        env = with_resolver(addresses) | {"SSL_CERT_FILE": str(system.certificate)}
        return cluster.serve("a", "g", db=url, env=env, ready=False)

    for node in (
        start(f"{by_name}?sslmode=verify-full&sslrootcert={other.certificate}"),
        start(f"{by_address}?sslmode=verify-full&sslrootcert={ours.certificate}"),
        start(f"{by_name}?sslrootcert=system"),
        start(f"{by_address}?sslmode=require&sslrootcert=system", system=ours),
    ):
        assert node.wait() == 1
        assert "certificate" in node.log

    for url in (
        f"{by_name}?sslmode=verify-full&sslrootcert={ours.certificate}&channel_binding=require",
        f"{by_name}?sslrootcert=system",
    ):
        node = start(url, system=ours)
        node.wait_leading("g")
        assert server.sql("SELECT bool_or(ssl) FROM pg_stat_ssl") == "t"
        assert node.stop() == 0

    unverified = cluster.cli("doctor", db=f"{by_address}?sslmode=require")
    assert "identity is not verified" in unverified.stdout
    url = f"{by_name}?sslmode=verify-full&sslrootcert={ours.certificate}"
    assert "name verified" in cluster.cli("doctor", db=url, env=with_resolver(addresses)).stdout


def test_a_silent_host_and_a_closed_one_do_not_hide_the_one_that_works(cluster, db):
    silent = cluster.proxy()
    silent.cut()
    url = url_with_hosts(cluster, silent.port, cluster.port(), db.server.port)
    url += "?connect_timeout=600"
    cluster.serve("a", "g", db=url).wait_leading("g")
    assert cluster.cli("status", db=url).returncode == 0
    assert silent.connections >= 2


def test_a_host_that_refuses_the_login_does_not_condemn_one_that_is_down(cluster, db):
    pooler = cluster.own(Pooler(db.server, cluster.port()))
    down = cluster.proxy()
    down.refuse()
    url = url_with_hosts(cluster, pooler.port, down.port).removesuffix("app") + db.schema
    db.server.sql(f"CREATE DATABASE {db.schema} OWNER baton")
    node = cluster.serve("a", "g", db=url, ready=False)
    node.wait_log("no such database")
    down.heal()
    node.wait_leading("g")

    refused_by_all = cluster.serve("b", "g", db=url + "_missing", ready=False)
    assert refused_by_all.wait() == 1
    assert "no such database" in refused_by_all.log and "does not exist" in refused_by_all.log


def test_a_refusal_by_the_host_that_accepts_writes_is_final(cluster, db):
    db.sql(f"CREATE SCHEMA {db.schema}; CREATE TABLE migrations (name text)")
    url = url_with_hosts(cluster, cluster.port(), db.server.port)
    node = cluster.serve("a", "g", db=url, ready=False)
    assert node.wait() == 1 and "not pgbaton's" in node.log


def test_a_full_pooler_that_takes_only_tls_is_retried(cluster, db, tmp_path):
    certificate, key = Authority(tmp_path).issue("pooler", "DNS:db.test")
    pooler = Pooler(
        db.server,
        cluster.port(),
        max_client_conn=1,
        client_tls_sslmode="require",
        client_tls_cert_file=db.server.install(f"{db.schema}.crt", certificate.read_bytes()),
        client_tls_key_file=db.server.install(f"{db.schema}.key", key.read_bytes()),
    )
    url = db.via(cluster.own(pooler).port).url
    a = cluster.serve("a", "g", db=url)
    b = cluster.serve("b", "g", db=url, ready=False)
    b.wait_log("no more connections")
    a.stop()
    b.wait_leading("g")


def test_a_standby_that_is_promoted_behind_a_pooler_is_used(new_postgres, new_cluster):
    primary = new_postgres()
    standby = new_postgres(primary)
    cluster = new_cluster(standby.database())
    pooler = cluster.own(Pooler(standby, cluster.port()))
    node = cluster.serve("a", "g", db=cluster.db.via(pooler.port).url, ready=False)
    node.wait_log("standby")
    standby.promote()
    node.wait_leading("g")


def test_a_stalled_name_lookup_delays_neither_http_nor_stepping_down(cluster, db, tmp_path):
    old = cluster.proxy()
    cluster.own(Pooler(db.server, old.port, host="127.0.0.2"))
    addresses = tmp_path / "addresses"
    addresses.write_text("127.0.0.1\n")
    log = cluster.epoch_log()
    url = db.via(old.port).url.replace("127.0.0.1", "db.test")
    a = cluster.run("a", "g", log.command(), db=url, env=with_resolver(addresses), listen=True)
    log.wait_epoch(node="a")
    b = cluster.run("b", "g", log.command())

    addresses.write_text("")
    old.cut()
    second = wait_for(
        lambda: a.get("/healthz", timeout=2).status == 200
        and next((entry for entry in log.entries() if entry.node == "b"), None),
        "b to take over",
    )
    assert not a.leads("g")

    # The name now has a new address, after the old one that stays silent.
    addresses.write_text("127.0.0.1\n127.0.0.2\n")
    b.stop()
    log.wait_epoch(after=second.epoch, node="a")
    log.check()
    assert a.stop() == 0


@pytest.mark.parametrize("fault", ["silent", "reset"])
def test_a_blip_under_a_third_of_a_lease_changes_no_leader(cluster, db, fault):
    proxy = cluster.proxy()
    a = cluster.serve("a", "g", db=proxy, lease="12s")
    epoch = a.wait_leading("g")
    cluster.serve("b", "g")
    # The worst moment: the last beat is as old as it gets.
    proxy.hold("up", b'"beat"').wait()
    if fault == "silent":
        # Connections that were open or opened during the blip never recover.
        proxy.cut()
        time.sleep(3.6)
        proxy.hold("both")
    else:
        proxy.refuse()
        time.sleep(3.6)
    beats = "SELECT beat FROM sessions WHERE name = 'a'"
    proxy.heal()
    before = db.sql(beats)
    wait_for(lambda: db.sql(beats) != before, "a beat")
    assert a.status("g")["epoch"] == epoch


def test_a_full_server_is_retried_until_it_has_room(new_postgres, new_cluster):
    server = new_postgres(max_connections=5, superuser_reserved_connections=2)
    cluster = new_cluster(server.database())
    wait_for(lambda: server.sql("SELECT sum(numbackends) FROM pg_stat_database") == "1")
    others = [cluster.own(cluster.db.session()) for _ in range(3)]
    node = cluster.serve("a", "g", ready=False)
    node.wait_log("connection slots")
    others[0].close()
    node.wait_leading("g")
