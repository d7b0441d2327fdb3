"""How each client starts its node, and what it says when that fails."""

import stat
from pathlib import Path

from harness import request, wait_for


def test_a_node_that_cannot_start_raises_an_error_with_the_cause(cluster, app):
    nobody = f"postgresql://app:s3cret@127.0.0.1:{cluster.port()}/app"
    for options, cause in [
        ({"program": "./absent"}, "cannot run ./absent"),
        ({"leese": "5s"}, "--lease"),
        ({"db": f"{cluster.db.url.rpartition('/')[0]}/absent"}, "absent"),
        ({"db": nobody, "ready_timeout": 0.5}, "not ready within 0.5 s"),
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


def test_the_node_takes_listen_and_tokens_for_others(cluster, app):
    port = cluster.port()
    a = app("a", listen=f"127.0.0.1:{port}", token="s3cret", group=["g", "h"], no_auth=False)
    wait_for(lambda: a.ask("is_leader", "g") is True and a.ask("is_leader", "h") is True)
    assert request("GET", f"http://127.0.0.1:{port}/groups/g/leader").status == 401
    assert cluster.db.sql("SELECT DISTINCT url FROM sessions") == f"http://127.0.0.1:{port}"
    assert b"token" not in Path("/proc/%d/cmdline" % tuple(a.process.children())).read_bytes()
