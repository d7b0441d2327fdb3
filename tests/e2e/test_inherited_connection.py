"""After kill -9 the warden ends the session on the node's own connection, where that is safe."""

from pathlib import Path

import pytest
from harness import wait_for
from harness.certificates import Authority
from harness.pooler import Pooler
from singletons import last_end, wait_candidates

# Nodes make no call of their own accord within a test, and no takeover comes from the lease.
ENDLESS_LEASE = "1h"


class Pair:
    """a leads through `link`, and b stands by."""

    def __init__(self, cluster, port=None):
        self.cluster, self.link, self.log = cluster, cluster.proxy(port), cluster.epoch_log()
        self.a = cluster.run("a", "g", self.log.command(), lease=ENDLESS_LEASE, db=self.link)
        self.epoch = self.log.wait_epoch().epoch
        cluster.run("b", "g", self.log.command(), lease=ENDLESS_LEASE)
        wait_candidates(cluster, 2)

    def freeze_between_calls(self):
        """Stops a while the socket waits for the warden, which Linux shows as `scm_fds`."""
        proc = Path(f"/proc/{self.a.pid}")

        def is_offered():
            self.a.freeze()
            wait_for(lambda: "State:\tT" in (proc / "status").read_text(), "a to stop")
            offered = any("scm_fds: 1" in info.read_text() for info in proc.glob("fdinfo/*"))
            if not offered:
                self.a.thaw()
            return offered

        wait_for(is_offered, "a to be idle")

    def kill_and_check(self):
        self.a.kill()
        self.log.wait_epoch(self.epoch, "b")
        self.log.check()
        assert last_end(self.cluster)["reason"] == "crashed"


@pytest.mark.parametrize("mode", ["direct", "transaction", "session"])
def test_no_new_connection_is_needed_even_after_the_node_has_reconnected(cluster, db, mode):
    pooler = mode != "direct" and cluster.own(Pooler(db.server, cluster.port(), pool_mode=mode))
    pair = Pair(cluster, pooler.port if pooler else None)
    pair.link.reset()
    wait_for(lambda: pair.a.log.count("database connected") == 2, "a to reconnect")
    pair.link.retarget(cluster.port())
    pair.freeze_between_calls()
    pair.kill_and_check()


def test_the_warden_connects_anew_if_the_connection_is_silent(cluster):
    pair = Pair(cluster)
    pair.freeze_between_calls()
    unheard = pair.link.hold("up")
    pair.kill_and_check()
    assert unheard.wait()


def test_nothing_is_written_behind_a_call_in_flight(cluster, db):
    pair = Pair(cluster)
    reply = pair.link.hold("down", b'"settle"')
    db.sql("SELECT announce('', 0)")
    reply.wait()
    pair.kill_and_check()
    assert not any(b'"close_session"' in query for query in pair.link.query_log)


def test_nothing_is_written_into_an_encrypted_connection(new_postgres, new_cluster, tmp_path):
    server = new_postgres()
    Authority(tmp_path).secure(server, "IP:127.0.0.1")
    pair = Pair(new_cluster(server.database()))
    plain_text = pair.link.hold("up", b"close_session")
    pair.kill_and_check()
    assert not plain_text.links
