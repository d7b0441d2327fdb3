"""An EventSource and curl behind the example nginx, in front of three nodes with tokens."""

import subprocess

from harness import request, wait_for
from nginx import KEEPALIVE, start_nginx
from tuples import as_input, keys, numbered
from webdriver import ENTER

TOKEN = "admin-secret"
READ_TOKEN = 'read;secret="%'


class Curl:
    """`curl -N`, started again after the last whole line if its own node goes."""

    def __init__(self, cluster, url):
        self.cluster, self.url, self.runs = cluster, url, []
        self.keys()

    def keys(self):
        ended = not self.runs or not self.runs[-1].running
        seen = [key for run in self.runs for key in keys(run.lines)]
        if ended:
            url = self.url + (f"&after={seen[-1]}" if seen else "")
            command = ["curl", "-fsSN", "-H", f"Authorization: Bearer {READ_TOKEN}", url]
            self.runs.append(self.cluster.spawn("curl", command))
        return seen


def test_each_tuple_comes_once_through_every_kind_of_takeover(page, new_cluster, new_postgres):
    server = new_postgres()
    cluster = new_cluster(server.database())
    settings = {"key": "seq", "token": TOKEN, "read_token": READ_TOKEN, "feed_timeout": "off"}
    a = cluster.serve("a", "orders", **settings)
    a.wait_leading("orders")
    b = cluster.serve("b", "orders", **settings)
    c = cluster.serve("c", "orders", **settings)
    # This one never leads, so its clients never have to connect again.
    assert c.put("/nodes/c/drain").status == 200
    front = start_nginx(cluster, [a, b, c])

    page.open(f"{front}/stream.html")
    page.run("document.querySelector('input').focus()")
    page.press(READ_TOKEN + ENTER)
    wait_for(lambda: "pgbaton_subscribers 1" in a.get("/metrics").text, "the page to be on a")
    curls = [Curl(cluster, f"{front}/groups/orders/stream?{KEEPALIVE}") for _ in range(3)]
    send = cluster.start("send", "orders", token=TOKEN, consumer_timeout=60, stdin=subprocess.PIPE)
    sent = []

    def feed_and_check():
        lines = numbered(len(sent) + 1, len(sent) + 50)
        sent.extend(keys(lines))
        send.write(as_input(lines))
        readers = [curl.keys for curl in curls]
        readers.append(lambda: keys(page.text("pre").splitlines()))
        wait_for(lambda: all([sent[-1] in read() for read in readers]), f"tuple {sent[-1]}")
        assert [read() for read in readers] == [sent] * len(readers)

    feed_and_check()
    a.kill()
    feed_and_check()
    a = cluster.serve("a", "orders", listen=f"127.0.0.1:{a.port}", **settings)
    b.freeze()
    feed_and_check()
    b.thaw()
    wait_for(lambda: a.post("/groups/orders/handover", json={"to": "b"}).status == 200)
    feed_and_check()
    server.stop()
    wait_for(lambda: not b.leads("orders"), "the lease to run out")
    server.start()
    feed_and_check()

    assert min(len(curl.runs) for curl in curls) == 1
    send.close_stdin()
    assert send.wait() == 0
    assert "secret" not in (cluster.folder / "access.log").read_text()

    for node in (a, b, c):
        node.kill()
    url = f"{front}/groups/orders/stream"
    assert request("GET", url, headers={"Accept": "text/event-stream"}).text == "retry: 1000\n\n"
    assert request("GET", url).status == 502
