"""The harness does what the other tests rely on, and its checks can fail."""

import signal
import socket
import subprocess
import threading

import pytest
from harness import Cluster, Session, SqlError, Stream, holds_for, wait_for
from harness.process import is_alive


def connect(cluster, proxy):
    psql = cluster.db.server.programs / "psql"
    session = cluster.own(Session([str(psql), cluster.db.via(proxy.port).url]))
    assert session.sql("SELECT 1") == "1"
    return session


def test_sql_gives_text_rows_and_errors_as_an_ordinary_role(db):
    assert db.sql("SELECT rolsuper, 'é' FROM pg_roles WHERE rolname = user") == "f|é"
    assert db.rows("SELECT 1 AS a, null AS b") == [{"a": 1, "b": None}]
    with pytest.raises(SqlError) as error:
        db.sql("SELECT 1 / 0")
    assert error.value.sqlstate == "22012"


def test_a_cut_passes_nothing_until_healed_and_a_reset_ends_the_connection(cluster):
    proxy = cluster.proxy()
    session = connect(cluster, proxy)
    proxy.cut()
    session.send("SELECT 2")
    with pytest.raises(TimeoutError):
        session.result(0.3)
    proxy.heal()
    assert session.result() == "2"
    assert (proxy.connections, proxy.queries) == (1, 2)
    proxy.reset()
    wait_for(lambda: proxy.open_connections == 0)
    with pytest.raises(SqlError):
        session.sql("SELECT 3")


@pytest.mark.parametrize("leaves", ["closes", "is reset"])
def test_a_held_query_arrives_after_its_client_has_left(cluster, db, leaves):
    proxy = cluster.proxy()
    session = connect(cluster, proxy)
    hold = proxy.hold("up", b"CREATE SCHEMA")
    session.send(f"CREATE SCHEMA {db.schema}")
    hold.wait()
    session.close() if leaves == "closes" else proxy.reset()
    exists = f"SELECT to_regnamespace('{db.schema}') IS NOT NULL"
    holds_for(lambda: db.sql(exists) == "f", 0.2)
    hold.release()
    wait_for(lambda: db.sql(exists) == "t")
    wait_for(lambda: proxy.open_connections == 0)


def test_notifications_can_be_dropped(cluster):
    proxy = cluster.proxy()
    session = connect(cluster, proxy)
    assert "Asynchronous" in session.sql("LISTEN news; NOTIFY news")
    proxy.drop_notifications()
    assert session.sql("NOTIFY news") == ""
    assert proxy.notifications == 2


def test_a_server_recovers_from_a_crash_and_its_standby_can_be_promoted(new_postgres):
    primary = new_postgres()
    standby = new_postgres(primary)
    primary.sql("CREATE TABLE kept AS SELECT 1; CREATE UNLOGGED TABLE lost AS SELECT 1")
    standby.wait_replayed(primary)
    primary.crash()
    primary.start()
    assert primary.sql("TABLE kept UNION ALL TABLE lost") == "1"
    standby.promote()
    standby.configure(work_mem="5MB")
    assert standby.sql("INSERT INTO kept VALUES (2); TABLE kept; SHOW work_mem") == "1\n2\n5MB"


def test_the_callers_database_settings_do_not_leak_in(cluster, monkeypatch):
    for name in ("PGPASSWORD", "DATABASE_URL", "PGBATON_LEASE"):
        monkeypatch.setenv(name, "foreign")
    process = cluster.spawn("env", ["env"])
    assert process.wait() == 0
    assert "=foreign" not in process.stdout


def test_the_callers_ignored_and_blocked_signals_do_not_leak_in(cluster):
    ignored = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in ignored}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    try:
        process = cluster.spawn("cat", ["cat", "/proc/self/status"])
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert process.wait() == 0
    status = dict(line.split(":\t") for line in process.stdout.splitlines())
    # The C library keeps signals 32 and 33 for itself.
    assert int(status["SigBlk"], 16) == int(status["SigIgn"], 16) & ~(3 << 31) == 0


def test_overlapping_workers_are_caught_and_escaped_ones_cleaned_up(cluster):
    log = cluster.epoch_log()
    first = cluster.spawn("a", log.command(escape=True), {"PGBATON_EPOCH": "1", "PGBATON_ID": "a"})
    escaped = wait_for(lambda: [entry.pid for entry in log.entries() if entry.event == "escaped"])
    assert first.stop() == 0
    log.check()
    cluster.spawn("b", log.command(), {"PGBATON_EPOCH": "2", "PGBATON_ID": "b"})
    wait_for(log.overlaps)
    with pytest.raises(AssertionError, match="interleave"):
        log.check()
    first.close()
    assert not is_alive(escaped[0])


@pytest.mark.parametrize("ending, verdict", [(b"0\r\n\r\n", "clean"), (b"", "broken")])
def test_a_stream_tells_a_clean_end_from_a_broken_one(cluster, ending, verdict):
    with socket.create_server(("127.0.0.1", cluster.port())) as listener:

        def answer():
            with listener.accept()[0] as client:
                client.recv(4096)
                client.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
                client.sendall(b"3\r\na\nb\r\n" + ending)

        threading.Thread(target=answer).start()
        with Stream("http://%s:%d/" % listener.getsockname()) as stream:
            assert stream.wait_end() == verdict
            assert (stream.lines, stream.partial) == ([b"a"], b"b")


@pytest.mark.parametrize(
    "body, report",
    [
        ("while (count++ < 9) *(char *)malloc(9) = 0;", "LeakSanitizer"),
        ("return INT_MAX + count;", "runtime error"),
    ],
)
def test_a_sanitizer_report_is_a_defect(db, tmp_path, body, report):
    source = f"#include <limits.h>\n#include <stdlib.h>\nint main(int count) {{ {body} }}"
    compile = ["cc", "-w", "-fsanitize=address,undefined", "-xc", "-", "-o", tmp_path / "faulty"]
    subprocess.run(compile, input=source, text=True, check=True)
    with Cluster(db, tmp_path) as cluster:
        cluster.spawn("faulty", [tmp_path / "faulty"]).wait()
    assert report in "".join(cluster.defects())
