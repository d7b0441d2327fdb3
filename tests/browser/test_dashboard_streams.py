"""Tuples, rates and journals in the dashboard."""

import itertools
import json

import pytest
from harness import wait_for
from journals import sink_all, writer


def newest(page):
    return [json.loads(text)["seq"] for text in page.texts(".tuples code")]


def burst(numbers):
    return [{"seq": number, "padding": "x" * 100} for number in numbers]


def test_a_standby_leads_to_the_leader_and_the_top_tuple_is_the_newest(serve, page, shoot):
    a = serve("a", "orders", period="1h")
    a.wait_leading("orders")
    b = serve("b", "orders", period="1h")
    assert a.feed("orders", burst(range(20_000))).status == 200
    page.open(f"{b.url}/#/groups/orders")
    page.wait_text("#stream", "This node does not lead, and no producer has fed it")
    page.click("Watch")
    page.until(lambda: newest(page) == list(range(19_999, 19_949, -1)), "the first burst's end")
    assert a.feed("orders", burst(range(20_000, 40_000))).status == 200
    page.until(lambda: newest(page) == list(range(39_999, 39_949, -1)), "the second burst's end")
    assert a.get("/groups/orders").json["stream"]["consumers"] == 0
    shoot("standby")

    page.click("a", "#stream")
    page.wait_text("#stream", "40,000\xa0accepted")
    assert page.texts(".explanation") == [] and "of 64 MiB" in page.text(".fill")
    assert page.run("return document.querySelector('.fill rect').getBBox().width") > 0
    page.wait_text("#stream dd", "0/s")
    numbers = itertools.count(40_000)
    height = "return document.querySelector('.plot polyline').getBBox().height"
    page.until(lambda: a.feed("orders", burst([next(numbers)])) and page.run(height), "a rate")


def test_a_stream_that_cannot_flow_is_not_called_live(cluster, serve, page):
    to_leader, to_database = cluster.proxy(cluster.port()), cluster.proxy()
    a = serve("a", "orders", lease="1h", advertise=f"http://127.0.0.1:{to_leader.port}")
    a.wait_leading("orders")
    page.open(f"{serve('b', db=to_database).url}/#/groups/orders")
    page.click("Watch")
    page.wait_text("#tuples", "This node cannot reach the leader")
    to_leader.retarget(a.port)
    page.wait_text("#tuples", "Live")
    cluster.db.sql("UPDATE sessions SET lease_expires_at = now() + '20 min' WHERE name = 'a'")
    page.wait_text("#tuples", "Waiting for the leader")
    to_database.refuse()
    page.wait_text("#tuples", "May be held up until the database answers")


@pytest.mark.unsanitized
def test_more_windows_watch_than_the_browser_has_connections_and_none_sees_an_outage(serve, page):
    a = serve("a", "orders")
    a.wait_leading("orders")
    watcher = serve("watcher")
    for _ in range(6):
        page.new_tab("window")
        page.open(f"{watcher.url}/#/groups/orders")
        page.click("Watch")
        page.wait_text("#tuples", "Live")
    assert "This node is not a candidate" in page.text("#stream")
    serve("b", "orders")
    assert a.feed("orders", burst([7])).status == 200
    for index, window in enumerate(page.tabs[-6:]):
        page.switch_to(window)
        page.wait_column("#candidates", 0, ["a", "b"])
        page.wait_text("#tuples", "4 other windows are watching" if index < 2 else '"seq"')
        assert page.text("#alert") == ""


def test_watching_ends_on_leaving_the_page_or_the_tab(serve, page):
    a = serve("a", "orders")

    def wait_streams(count):
        line = f"\npgbaton_http_streams {count}\n"
        wait_for(lambda: line in a.get("/metrics").text, f"{count} streams")

    page.open(f"{a.url}/#/groups/orders")
    page.click("Watch")
    wait_streams(1)
    page.new_tab()
    wait_streams(0)
    page.close_tab()
    page.click("Watch")
    wait_streams(1)
    assert a.put("/groups/later/candidate").status == 201
    page.click("Groups")
    wait_streams(0)
    page.wait_column("#groups", 0, ["later", "orders"])


def test_a_journal_shows_its_size_its_age_and_each_consumers_lag(cluster, page, shoot):
    a = writer(cluster, lease="20s")
    cluster.db.sql("CREATE TABLE t (seq int); CREATE TABLE u (seq int)")
    page.open(f"{a.url}/#/groups/g")
    page.wait_text("#journal", "Oldest tuple\nNone")
    assert a.feed("g", [{"seq": 1}]).status == 200
    sink_all(cluster, "t", consumer="slow")
    page.wait_row("#journal", "slow", "Caught up", "0")
    assert a.feed("g", [{"seq": number} for number in range(2, 302)]).status == 200
    sink_all(cluster, "u", consumer="fast")
    page.wait_row("#journal", "slow", "Behind", "300")
    page.wait_row("#journal", "fast", "Caught up", "0")
    size, age, lag = page.texts("#journal dl")
    assert "of 1 GiB, in 301 tuples" in size and "of 1 h" in age and "300 tuples" in lag
    rises = """return [...document.querySelectorAll("#journal polyline")]
                   .map((line) => line.getBBox().height > 0)"""
    size, age, _, slow = page.run(rises)
    assert size and age and slow

    cluster.db.sql("UPDATE journal_blocks SET received_at = received_at - interval '55 min'")
    assert page.wait_row("#journal", "slow", "Near the limit")[4] in ("91%", "92%")
    assert "Consumer slow: near the limit" in page.text(".heading")
    shoot("journal")

    # Tuples from the future stay fresh until the page has shown them.
    cluster.db.sql("UPDATE journal_blocks SET received_at = now() + '1 h'")
    page.wait_row("#journal", "slow", "Keeping up", "300")
    cluster.db.sql("UPDATE journal_blocks SET received_at = now() - interval '2 h'")
    page.wait_row("#journal", "slow", "Overtaken")
