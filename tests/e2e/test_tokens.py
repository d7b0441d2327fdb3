"""Token files, and their rotation."""

import os
import signal

import pytest
from harness import wait_for


def access(node, token):
    return node.get("/node", headers={"Authorization": f"Bearer {token}"}).json.get("access")


def reload(node, outcome="tokens reloaded"):
    before = node.log.count(outcome)
    node.signal(signal.SIGHUP)
    wait_for(lambda: node.log.count(outcome) > before, outcome)


@pytest.mark.parametrize("command", ["serve", "run", "switch"])
def test_sighup_replaces_the_tokens_and_a_bad_file_changes_nothing(cluster, command):
    admin, read = cluster.folder / "admin", cluster.folder / "read"
    admin.write_text("secret-1")
    read.write_text("secret-r")
    words = ["g", ["sleep", "600"]] if command == "run" else ["g"]
    files = {"token_file": admin, "read_token_file": read}
    a = getattr(cluster, command)("a", *words, listen=True, **files)
    a.wait_ready()

    admin.write_bytes(b"\xef\xbb\xbfsecret-1 \r\n\r\n\tsecret-2\r\n")
    assert access(a, "secret-2") is None
    reload(a)
    assert [access(a, f"secret-{end}") for end in "12r"] == ["admin", "admin", "read"]
    admin.write_text("secret-2\n")
    read.write_text("secret-s\n")
    reload(a)
    expected = [None, "admin", None, "read"]
    assert [access(a, f"secret-{end}") for end in "12rs"] == expected

    too_many = "\n".join(f"secret-{number}" for number in range(101))
    for text, cause in [
        ("\n", "is empty"),
        ("secret-1\nsecret-3 # new", "admin:2: a token is one word"),
        ("secret-1\nsecret-s", "must differ"),
        (too_many, "at most 100 tokens"),
    ]:
        admin.write_text(text)
        reload(a, cause)
    admin.unlink()
    reload(a, "No such file")
    assert [access(a, f"secret-{end}") for end in "12rs"] == expected
    assert "secret" not in a.log.replace(str(cluster.folder), "")


def test_a_pipe_is_read_only_once(cluster):
    reading, writing = os.pipe()
    os.write(writing, b"secret\n")
    os.close(writing)
    a = cluster.serve("a", token_file=f"/dev/fd/{reading}", pass_fds=[reading])
    os.close(reading)
    reload(a)
    assert access(a, "secret") == "admin"


def test_clients_send_the_first_token_and_tail_outlives_a_rotation(cluster):
    own, clients = cluster.folder / "own", cluster.folder / "clients"
    own.write_text("old\n")
    clients.write_text("old\nunknown\n")
    a, b = (cluster.serve(id, "g", token_file=own, feed_timeout="off") for id in "ab")
    assert cluster.cli("status", "g", url=a.url, token_file=clients).returncode == 0
    tail = cluster.tail("g", token_file=clients)
    a.headers = {"Authorization": "Bearer old"}
    a.wait_leading("g")
    a.feed("g", [{"from": "a"}])
    tail.wait_lines(1)

    own.write_text("new\n")
    clients.write_text("new\nold\n")
    reload(a)
    reload(b)
    a.stop()
    b.headers = {"Authorization": "Bearer new"}
    b.wait_leading("g")
    b.feed("g", [{"from": "b"}])
    assert b'"b"' in tail.wait_lines(2)[1]
