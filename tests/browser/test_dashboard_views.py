"""What the dashboard shows of real nodes."""

import itertools
import json
import re
from urllib.parse import quote

from chromium import BACKSPACE, ENTER
from harness import wait_for

MARKUP = "<img src=x onerror=alert(1)> \"'&amp; é#?%41"


def test_a_takeover_shows_without_a_reload_and_the_history_says_why(serve, page, shoot):
    a = serve("a", "orders")
    first = a.wait_leading("orders")
    b = serve("b", "orders", stop_timeout="5s")
    page.open(b.url)
    page.wait_column("#groups", 2, ["a"])
    assert page.rows("#groups")[0][1] == "Active Settings differ: stop_timeout"

    page.click("orders")
    page.wait_column("#candidates", 1, ["Leading", "Standby"])
    assert page.texts("#owners dd:not(.note)") == ["a", str(first), "a", "a"]
    assert [row[5] for row in page.rows("#candidates")] == ["20s", "5s"]

    a.kill()
    second = b.wait_leading("orders")
    page.wait_column("#history", 3, ["Not yet", "Crashed"])
    page.wait_column("#candidates", 0, ["b"])
    assert page.texts("#owners dd:not(.note)") == ["b", str(second), "b", "b"]
    assert page.texts(".timeline .name") == ["a", "b"]
    script = "return document.querySelector(arguments[0]).getBoundingClientRect()"
    past, crash, present = (page.run(script, s) for s in (".past", ".end.bad", ".open"))
    assert past["top"] < present["top"] and past["left"] < present["left"]
    assert crash["left"] < past["right"] < crash["right"]
    shoot("takeover")


def test_a_leader_that_stops_beating_shows_as_at_risk_and_then_as_gone(db, serve, page, shoot):
    a = serve("a", "orders", lease="1h")
    a.wait_leading("orders")
    page.open(f"{serve('watcher').url}/#/groups/orders")
    page.wait_text(".heading", "Active")
    a.freeze(tree=True)
    # Moving the lease's end stands in for time, so that each state lasts until it has been seen.
    db.sql("UPDATE sessions SET lease_expires_at = now() + '20 min' WHERE name = 'a'")
    page.wait_text(".heading", "At risk a is not renewing its lease")
    shoot("at-risk")
    db.sql("UPDATE sessions SET lease_expires_at = now() WHERE name = 'a'")
    page.wait_text(".heading", "No leader The lease of a has expired")
    assert page.texts("#owners dd:not(.note)") == ["None", "None", "a", "a"]
    assert page.rows("#candidates")[0][1:3] == ["Expired", "expired"]


def test_a_slow_close_and_a_failed_service_are_explained(cluster, serve, page, shoot):
    finish = cluster.folder / "finish"
    wait = f"until [ -e {finish} ]; do sleep 0.1; done"
    script = f"trap '' TERM; echo started; {wait}; exit 3"
    options = {"lease": "20s", "stop_timeout": "5m"}
    cluster.run("a", "jobs", ["sh", "-c", script], **options).wait_lines(1)
    cluster.run("b", "jobs", ["sh", "-c", "exit 7"], **options)
    page.open(f"{serve('watcher').url}/#/groups/jobs")
    page.wait_column("#candidates", 1, ["Leading", "Standby"])
    page.click("Hand over")
    page.click("Hand over", "dialog")
    page.wait_text("dialog", "Waiting for the new leader")
    page.click("Close")
    page.wait_text(".heading", "No leader a is closing its services")
    assert page.texts("#owners dd:not(.note)") == ["None", "None", "b", "a"]
    shoot("closing")
    finish.touch()

    def failures():
        return [row[3] for row in page.rows("#history") if row[0] == "b"]

    page.until(lambda: any(re.match(r"Service failed .*\b7\b", f) for f in failures()), "status 7")


def test_a_long_history_unfolds_and_a_wrong_browser_clock_does_not_stretch_it(serve, page):
    a = serve("a", "orders")
    a.wait_leading("orders")
    serve("b", "orders")
    for to in "bababa":
        assert a.post("/groups/orders/handover", json={"to": to}).status == 200
    a_day_ahead = "{ const real = Date.now; Date.now = () => real() + 86400000 }"
    page.devtools("Page.addScriptToEvaluateOnNewDocument", source=a_day_ahead)
    page.open(f"{a.url}/#/groups/orders")
    page.wait_column("#history", 0, list("ababa"))
    assert re.fullmatch(r"for .* m?s", page.texts("#owners .note")[0])
    page.click("Show all 7")
    page.wait_column("#history", 0, list("abababa"))

    start = "return document.querySelector('.past').x.baseVal.valueInSpecifiedUnits"
    assert page.run(start) == 0
    page.click("24 h")
    assert page.run(start) > 99


def test_markup_in_names_and_tuples_stays_text(serve, page, shoot):
    node, other = f"<b>{MARKUP}", f"<i>{MARKUP}"
    a = serve(node, MARKUP, format="text", path="<u>")
    a.wait_leading(MARKUP)
    serve(other, MARKUP, format="text", path="<u>")

    def assert_no_markup():
        assert page.texts("main img, dialog img, b, i, u, body script") == []

    page.open(a.url)
    page.wait_column("#groups", 4, [other])
    assert_no_markup()
    page.press(f"/{MARKUP}!{ENTER}")
    page.wait_text("#groups", "No group matches")
    page.press(BACKSPACE)
    page.click(MARKUP)
    page.wait_column("#candidates", 0, [node, other])
    assert (page.text("h1"), page.run("return document.title")) == (MARKUP, f"{MARKUP} · pgbaton")

    page.click("Watch")
    page.wait_text("#tuples", "Live")
    lines = ["<script>alert(1)</script>", MARKUP, "x" * 2000, b"\xff not UTF-8"]
    assert a.feed(MARKUP, lines).status == 200
    shown = ["\ufffd not UTF-8", "x" * 500 + "…", MARKUP, lines[0]]
    page.until(lambda: page.texts(".tuples code") == shown, "the tuples")

    page.click("Hand over")
    page.click(other, "dialog")
    page.click("Hand over", "dialog")
    page.wait_text("dialog", f"{other} leads now")
    assert_no_markup()
    shoot("markup")
    page.click("Close")
    page.click("Nodes")
    page.click(f"Drain {node}")
    page.click("Drain", "dialog")
    page.wait_text("dialog", f"{node} is drained")
    assert_no_markup()
    assert a.get("/nodes").json["drained"] == [node]


def test_only_a_web_address_of_a_node_becomes_a_link(db, serve, page):
    a = serve("a")
    serve("b")
    db.sql("UPDATE sessions SET url = 'javascript:void 0//' WHERE name = 'b'")
    page.open(f"{a.url}/#/nodes")
    page.wait_column("#nodes", 0, ["a", "b"])
    assert page.texts("#nodes a") == ["a"]


def test_a_group_that_does_not_exist_is_named(serve, page):
    a = serve("a")
    page.open(a.url)
    page.wait_text("#groups", "No node has joined a group yet")
    for typed, name in ((quote(MARKUP), MARKUP), ("100%", "100%")):
        page.open(f"{a.url}/#/groups/{typed}")
        page.wait_text("#alert", f'a group named "{name}"')
    page.open(f"{a.url}/#/groups/..")
    page.wait_text("#alert", 'cannot put ".." in a URL')


def test_a_standby_shows_its_rate_its_buffer_and_a_sample_of_a_flood(serve, page, shoot):
    serve("a", "orders").wait_leading("orders")
    b = serve("b", "orders")
    page.open(f"{b.url}/#/groups/orders")
    page.click("Watch")
    page.wait_text("#tuples", "Live")
    page.wait_text("#stream", "0/s")
    numbers = itertools.count()

    def flood():
        batch = [{"seq": next(numbers), "padding": "x" * 100} for _ in range(2000)]
        assert b.feed("orders", batch).json["accepted"] == len(batch)
        return "a sample" in page.text("#tuples") and page.texts("#stream dd")[0] != "0/s"

    page.until(flood, "a rate, and sampling")
    shown = [json.loads(text)["seq"] for text in page.texts(".tuples code")]
    assert len(shown) == 50 and shown == sorted(shown, reverse=True)
    assert page.run("return document.querySelector('.plot polyline').getBBox().height") > 0
    page.wait_text("#stream", f"{next(numbers):,}\xa0accepted")
    assert "of 64 MiB" in page.text(".fill")
    assert page.run("return document.querySelector('.fill rect').getBBox().width") > 0
    assert b.get("/groups/orders").json["stream"]["consumers"] == 0
    shoot("flood")

    page.until(lambda: b.feed("orders", ['{"last":1}']) and "last" in page.text(".tuples"), "more")


def test_watching_ends_on_leaving_the_page_or_the_tab(serve, page):
    a = serve("a", "orders")

    def wait_streams(count):
        line = f"\npgbaton_http_streams {count}\n"
        wait_for(lambda: line in a.get("/metrics").text, f"{count} streams")

    page.open(f"{a.url}/#/groups/orders")
    page.click("Watch")
    wait_streams(2)
    page.new_tab()
    wait_streams(0)
    page.close_tab()
    page.click("Watch")
    wait_streams(2)
    assert a.put("/groups/later/candidate").status == 201
    page.click("Groups")
    wait_streams(0)
    page.wait_column("#groups", 0, ["later", "orders"])


def test_ten_thousand_groups_are_paged_searched_and_filtered(cluster, serve, page, shoot):
    names = [f"shard-{number:05}" for number in range(10_000)]
    config = cluster.folder / "groups.ini"
    config.write_text("".join(f"[group {name}]\n" for name in names))
    a = serve("a", config=config, ready=False)
    a.wait_ready(timeout=120)
    wait_for(lambda: cluster.db.sql("SELECT count(*) FROM leaders") == "10000", "leaders", 120, 0.5)
    assert a.delete("/groups/shard-07777/candidate").status == 204

    page.open(a.url)
    page.wait_column("#groups", 0, names[:50])
    page.until(lambda: page.texts("#summary dd:not(.note)") == ["10,000", "1", "1"], "the totals")
    shoot("ten-thousand")
    page.click("Next")
    page.wait_column("#groups", 0, names[50:100])
    page.click("shard-00051")
    page.wait_text("h1", "shard-00051")
    page.run("history.back()")
    page.wait_column("#groups", 0, names[50:100])
    page.click("Previous")
    page.wait_column("#groups", 0, names[:50])

    page.click("Without a leader")
    page.wait_column("#groups", 0, ["shard-07777"])
    assert page.rows("#groups")[0][1] == "No leader No candidates"
    page.click("Without a leader")
    page.press("/D-0999")
    page.wait_column("#groups", 0, names[9990:])
    largest = "return Math.max(...performance.getEntries().map((e) => e.decodedBodySize ?? 0))"
    assert page.run(largest) < 100_000
