"""What the dashboard says when nodes and the database fail, also through TLS and a proxy."""

import re
import ssl
from datetime import datetime

from harness import request, wait_for
from harness.certificates import Authority
from nginx import start_nginx_with
from riders import RIDING, wait_witnesses
from webdriver import ENTER

CLOCK = r"\d\d:\d\d:\d\d"

# As docs/dashboard.md has it.
PREFIX = """location /ops/pgbaton/ {{
    proxy_pass {url}/;
    proxy_http_version 1.1;
    proxy_set_header Host $http_host;
    proxy_read_timeout 10m;
}}"""


def test_it_says_when_its_node_is_gone_and_recovers_by_itself(serve, page, shoot):
    a = serve("a", "orders")
    a.wait_leading("orders")
    b = serve("b", "orders")
    page.open(f"{b.url}/#/groups/orders")
    page.wait_column("#candidates", 0, ["a", "b"])

    b.freeze()
    page.wait_text("#alert", "Node b is not answering. What you see is from")
    b.thaw()
    page.until(lambda: page.text("#alert") == "", "the alert to go")

    b.kill()
    page.wait_text("#alert", "Node b is not answering")
    assert page.texts("main.stale .heading button:enabled") == [] and page.texts("main.stale")
    link = page.run("return document.querySelector('#alert a').href")
    assert link == f"{a.url}/#/groups/orders"
    shoot("gone")

    serve("c", "orders", listen=b.url.removeprefix("http://"))
    page.wait_column("#candidates", 0, ["a", "c"])
    page.until(lambda: not page.texts("#alert *, .stale, button:disabled"), "the alert to go")


def test_nodes_show_as_stopping_or_crashed_and_a_new_session_is_no_restart(
    cluster, serve, slow_job, page, shoot
):
    a = slow_job("a", "jobs", listen=True)
    b, c = serve("b", lease="2s"), serve("c")
    page.open(f"{a.url}/#/nodes")
    page.wait_column("#nodes", 1, ["Live"] * 3)
    c.kill()
    page.wait_row("#nodes", "c", "Crashed")

    def session_of_b():
        return next((node for node in a.get("/nodes").json["nodes"] if node["id"] == "b"), None)

    b.freeze(tree=True)
    page.wait_row("#nodes", "b", "Lease expired")
    b.thaw()
    up_for = page.wait_row("#nodes", "b", "Live Lease expired at")[5]
    second = wait_for(session_of_b, "its new session")
    born, joined = (datetime.fromisoformat(second[k]) for k in ("process_started_at", "started_at"))
    assert (joined - born).total_seconds() >= 2
    assert "min" in up_for or float(up_for.removesuffix(" s")) >= 2
    cluster.db.sql("UPDATE sessions SET process_started_at = now() - interval '3 days 30 min'")
    page.until(lambda: page.wait_row("#nodes", "b")[5] == "3 d", "the age of the process")

    a.term()
    page.wait_row("#nodes", "a", "Stopping Still closing jobs")
    page.wait_text("header", "Stopping")
    shoot("nodes")
    page.open(f"{b.url}/#/groups/jobs")
    page.wait_row("#candidates", "a", "Closing It is stopping")
    a.finish()


def test_without_the_database_it_shows_what_the_node_knows_and_the_true_times(
    cluster, serve, page, shoot
):
    link = cluster.proxy()
    a = serve("a", "orders", db=link, lease="1h")
    a.wait_leading("orders")
    page.open(a.url)
    page.wait_row("#groups", "orders", "Active")
    page.until(lambda: page.texts("#summary dd") == ["1", "0", "1"], "the nodes to be loaded")
    link.cut()
    page.wait_text("#alert", "Node a is waiting for the database. What you see is from")
    assert "Waiting" in page.text("header")
    link.refuse()
    page.wait_text("#alert", "Node a cannot reach the database. You see only what it knows")
    cut_off = datetime.now()
    page.click("orders")
    page.wait_text("#history", "needs the database")
    assert "Active" not in page.text(".heading")
    wait_for(lambda: (datetime.now() - cut_off).seconds >= 2, "the clock to move on")
    page.click("Nodes")
    page.wait_text("#alert", "What you see is from")

    def is_before_the_outage(selector):
        shown = datetime.strptime(re.search(CLOCK, page.text(selector))[0], "%H:%M:%S")
        return (cut_off - shown).seconds < 600

    assert is_before_the_outage("#alert")

    page.reload()
    page.wait_text("#outage", "It last answered")
    assert is_before_the_outage("#outage") and "is from" not in page.text("#alert")
    page.wait_text("#outage", f"Cannot connect to the database at 127.0.0.1 port {link.port}")
    page.click("Groups")
    page.reload()
    assert page.wait_row("#groups", "orders")[1:3] == ["At risk a is not renewing its lease", "a"]
    shoot("no-database")
    link.heal()
    page.wait_row("#groups", "orders", "Active")
    page.until(lambda: page.text("#alert, #outage").strip() == "", "the alert to go")


def test_through_a_promotion_it_shows_who_rides_and_for_how_long(
    new_cluster, new_postgres, page, shoot
):
    primary = new_postgres()
    standby = new_postgres(primary)
    cluster = new_cluster(primary.database())
    link = cluster.proxy()
    a = cluster.serve("a", "orders", db=link, lease="5s", **RIDING)
    epoch = a.wait_leading("orders")
    cluster.serve("b", "orders", db=link, lease="5s", **RIDING)
    wait_witnesses(cluster, a=["b"], b=["a"])
    page.open(f"{a.url}/#/nodes")
    page.wait_row("#nodes", "b", "Live Can ride out 1 h with a")
    page.click("Groups")
    page.click("orders")
    page.click("Hand over")
    standby.wait_replayed(primary)

    primary.crash()
    left = page.wait_row("#outage", "a this node", "Riding", "59 min")[2]
    page.wait_row("#outage", "b", "Confirms this node", "about 59 min")
    page.until(lambda: page.rows("#outage")[0][2] != left, "the time to count down")
    assert "Riding out" in page.text("header")
    page.wait_text(".heading", "Riding a leads without the database")
    page.wait_text("dialog", "This needs the database")
    page.click("Cancel")
    shoot("riding")

    standby.promote()
    link.retarget(standby.port)
    page.wait_text(".heading", "Active")
    page.until(lambda: page.text("#alert, #outage").strip() == "", "the alert to go")
    assert page.texts("#owners dd:not(.note)") == ["a", str(epoch), "a", "a"]
    page.click("Hand over")
    page.click("Hand over", "dialog")
    page.wait_text("dialog", "b leads now")


def watch_through_a_handover(page, a, b):
    page.click("orders")
    page.click("Watch")
    assert a.feed("orders", [{"seq": 1}]).status == b.feed("orders", [{"seq": 1}]).status == 200
    page.wait_text(".tuples", "1")
    page.click("Hand over")
    page.click("Hand over", "dialog")
    page.wait_text("dialog", "b leads now")
    assert b.feed("orders", [{"seq": 2}]).status == 200
    page.until(lambda: re.findall(r"\d", page.text(".tuples")) == ["2", "1"], "both tuples, once")


def test_it_works_over_tls(cluster, serve, page):
    authority = Authority(cluster.folder)
    certificate, key = authority.issue("node", "IP:127.0.0.1")
    tls = {"tls_cert": certificate, "tls_key": key, "tls_ca": authority.certificate}
    nodes = []
    for id in "ab":
        nodes.append(serve(id, "orders", key="seq", token="secret", ready=False, **tls))
        nodes[-1].tls = ssl.create_default_context(cafile=authority.certificate)
        nodes[-1].wait_ready()
    page.open(nodes[1].url)
    page.wait_text("main", "Node b needs a token")
    page.press(f"secret{ENTER}")
    watch_through_a_handover(page, *nodes)


def test_it_works_behind_nginx_under_a_prefix(cluster, serve, page):
    a, b = (serve(id, "orders", key="seq") for id in "ab")
    port = cluster.port()
    start_nginx_with(cluster, f"server {{ listen 127.0.0.1:{port}; {PREFIX.format(url=a.url)} }}")
    url = f"http://127.0.0.1:{port}/ops/pgbaton"
    wait_for(lambda: request("GET", f"{url}/healthz").status == 200, "nginx")
    page.open(url)
    watch_through_a_handover(page, a, b)
    loaded = page.run("return performance.getEntriesByType('resource').map((e) => e.name)")
    assert loaded and all(each.startswith(f"{url}/") for each in loaded)
    a.kill()
    page.wait_text("#alert", "Node a is not answering")
