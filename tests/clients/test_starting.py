"""How each client starts its node, and what it says when that fails."""

import stat
import time
from pathlib import Path

from harness import wait_for
from harness.certificates import Authority
from riders import LEASE_SECONDS, wait_witnessed
from singletons import wait_candidates


def test_a_node_that_cannot_start_raises_an_error_with_the_cause(cluster, app):
    nobody = f"postgresql://app:s3cret@127.0.0.1:{cluster.port()}/app"
    for options, cause in [
        ({"program": "./absent"}, "cannot run ./absent"),
        ({"leese": "5s"}, "--lease"),
        ({"db": f"{cluster.db.url.rpartition('/')[0]}/absent"}, "absent"),
        ({"db": nobody, "ready_timeout": 0.5}, "not ready within 0.5 s"),
        ({"url": "http://127.0.0.1:74200"}, "url must be"),
        ({"token": ["s3cret", "other"]}, "token takes one value"),
        ({"url": "http://127.0.0.1:1", "lease": "5s"}, "the node has its own settings: lease"),
    ]:
        a = app("a", **options)
        assert a.started["error"] == "StartError" and cause in a.started["message"]
        assert "s3cret" not in a.process.log + a.process.stdout
        assert a.process.wait() == 0
        wait_for(lambda: not a.process.tree(), "its node to exit")


def test_the_socket_is_private_and_starts_under_any_tmpdir(cluster, app):
    too_long = cluster.folder / ("é " * 60)
    too_long.mkdir()
    for folder in too_long, "/absent":
        a = app("a", env={"TMPDIR": str(folder)})
        (socket,) = wait_for(a.sockets)
        assert a.started is None and not list(too_long.iterdir())
        assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700
        assert a.process.log.count("listening") == 1
        a.process.close_stdin()
        assert a.process.wait() == 0


def test_listen_with_tls_and_a_token_serves_others_beside_the_application(cluster, app):
    authority = Authority(cluster.folder)
    cert, key = map(str, authority.issue("node", "IP:127.0.0.1"))
    address = f"127.0.0.1:{cluster.port()}"
    a = app("a", listen=address, tls_cert=cert, tls_key=key, token="s3cret", group=["g", "h"])
    wait_for(lambda: a.ask("is_leader", "g") is True and a.ask("is_leader", "h") is True)
    assert b"token" not in Path(f"/proc/{a.process.children()[0]}/cmdline").read_bytes()

    url = cluster.db.sql("SELECT url FROM sessions")
    assert url == f"https://{address}"
    trusting = {"url": url, "tls_ca": str(authority.certificate)}
    assert "a token is needed" in app("x", **trusting).started["message"]
    assert "certificate" in app("x", url=url, token="s3cret", ready_timeout=0.1).started["message"]
    assert app("b", token="s3cret", **trusting).ask("is_leader", "g") is True


def test_work_waits_for_the_database_and_stops_without_it(cluster, app):
    proxy = cluster.proxy()
    proxy.refuse()
    a = app("a", db=cluster.db.via(proxy.port).url, wait_for_database=False)
    assert a.started is None and a.ask("lead", "g") is None
    assert a.ask("is_leader", "g") is False
    proxy.heal()
    epoch = a.log.wait_epoch().epoch
    proxy.cut()
    a.wait_event("closed")
    proxy.heal()
    a.log.wait_epoch(epoch)


def test_work_rides_out_an_outage_and_is_still_succeeded_after_it(cluster, app):
    proxy = cluster.proxy()
    riding = {"db": cluster.db.via(proxy.port).url, "ride_out": "1h", "token": "s3cret"}
    a, b = (app(name, listen=0, **riding) for name in "ab")
    a.ask("lead", "g")
    epoch = a.log.wait_epoch().epoch
    b.ask("lead", "g")
    wait_candidates(cluster, 2)
    wait_witnessed(cluster, 2)

    proxy.cut()
    until = time.monotonic() + 3 * LEASE_SECONDS
    wait_for(lambda: a.log.entries()[-1].time > until, "work after three leases of outage")
    assert (a.ask("is_leader", "g"), b.ask("is_leader", "g")) == (True, False)
    proxy.heal()
    for each in a, b:
        each.process.wait_log("rode out the database outage")
    assert {(e.epoch, e.event) for e in a.log.entries()} == {(epoch, "work")}

    a.process.kill()
    a.log.wait_epoch(epoch, "b")
    a.log.check()
