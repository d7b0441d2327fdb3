"""`listen` on a Unix socket, and a node that serves its parent on one."""

import json
import os
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from harness import binary, wait_for
from harness.process import is_alive
from singletons import last_end

# The thread that starts the node ends at once; the process lives on.
PARENT = """
import os, subprocess, sys, threading, time
command = [*sys.argv[1:], f"--parent={os.getpid()}"]
def start():
    child = subprocess.Popen(command, stdout=subprocess.PIPE)
    print(child.stdout.readline().decode(), child.pid, sep="", flush=True)
threading.Thread(target=start).start()
time.sleep(600)
"""


def curl(socket, path, *flags):
    line = ["curl", "-s", "--noproxy", "*", "--unix-socket", socket, *flags, f"localhost{path}"]
    return json.loads(subprocess.run(line, capture_output=True).stdout or "null")


@pytest.fixture
def socket():
    """pytest's own folders can be too long for the name of a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder) / "api"


def serve_on(cluster, socket):
    umask = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
    node = cluster.serve("a", "g", listen=f"unix:{socket}", ready=False, prefix=umask)
    wait_for(lambda: (curl(socket, "/groups/g/leader") or {}).get("leader"), "a leader")
    return node


def test_a_unix_socket_is_private_has_no_url_and_is_removed(cluster, socket):
    node = serve_on(cluster, socket)
    assert stat.S_IMODE(socket.stat().st_mode) == 0o600
    assert curl(socket, "/node")["url"] is None
    assert curl(socket, "/node", "-H", "Host: other")["status"] == 403
    assert node.stop() == 0 and not socket.exists()


def test_only_the_socket_of_a_dead_node_is_replaced(cluster, socket):
    socket.write_text("kept")
    assert cluster.cli("serve", listen=f"unix:{socket}").returncode == 1
    assert socket.read_text() == "kept"
    socket.unlink()

    node = serve_on(cluster, socket)
    second = cluster.cli("serve", listen=f"unix:{socket}")
    assert second.returncode == 1 and "Address already in use" in second.log
    assert curl(socket, "/node")["id"] == "a"
    node.kill()
    serve_on(cluster, socket)


def test_a_node_refuses_a_parent_that_is_not_its_own(cluster):
    node = cluster.cli("serve", parent=os.getppid())
    assert node.returncode == 2 and "must use exec" in node.log


@pytest.mark.parametrize("names_parent", [True, False])
def test_a_parents_death_frees_only_the_instances_that_name_it(cluster, names_parent):
    # With the long lease, the time promised is longer than the wait for the successor.
    lease = "5m" if names_parent else "3s"
    command = [sys.executable, "-c", PARENT, binary(), "serve", "--id=a", f"--lease={lease}"]
    parent = cluster.spawn("parent", command)
    announced, node = parent.wait_lines(2)
    socket = Path(json.loads(announced)["socket"])
    body = {"instance": "i", "pid": parent.pid if names_parent else os.getpid()}

    def call(**fields):
        return curl(socket, "/groups/g/services/s", "-XPUT", "-d", json.dumps(body | fields))

    assert call(running=False, pid=1.5)["status"] == 400
    sent = time.monotonic()
    answer = wait_for(lambda: (reply := call(running=False))["run"] and reply, "leave to run")
    log = cluster.epoch_log()
    cluster.run("b", "g", log.command()).wait_log(" ready")
    parent.kill()

    waited = log.wait_epoch().time > sent + answer["valid_ms"] / 1000
    assert waited != names_parent
    if names_parent:
        assert last_end(cluster)["detail"] == "s: its process died"
    wait_for(lambda: not is_alive(int(node)), "the node to exit")
    assert not socket.parent.exists()
