"""What the dashboard shows of real nodes."""

import re
from urllib.parse import quote

import pytest
from harness import wait_for
from webdriver import BACKSPACE, ENTER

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
    assert page.rows("#candidates")[0][1:3] == ["Expired It has let its lease expire", "expired"]
    db.sql(
        """UPDATE sessions SET ride_out_ms = 1800000,
               witnesses = ARRAY(SELECT id FROM sessions WHERE name = 'watcher') WHERE name = 'a'"""
    )
    page.wait_text(".heading", "No leader a may be riding out an outage")
    page.wait_row("#candidates", "a", "May be riding It is silent, and may ride for 29 min")


def test_a_slow_close_and_a_failed_service_are_explained(cluster, serve, slow_job, page, shoot):
    a = slow_job("a", "jobs")
    cluster.run("b", "jobs", ["sh", "-c", "exit 7"], lease="20s")
    page.open(f"{serve('watcher').url}/#/groups/jobs")
    page.wait_column("#candidates", 1, ["Leading", "Standby"])
    page.click("Hand over")
    page.click("Hand over", "dialog")
    page.wait_text("dialog", "Waiting for the new leader")
    page.click("Close")
    page.wait_text(".heading", "No leader a is closing its services")
    assert page.texts("#owners dd:not(.note)") == ["None", "None", "b", "a"]
    shoot("closing")
    a.finish()

    def failures():
        return [row[3] for row in page.rows("#history") if row[0] == "b"]

    page.until(lambda: any(re.match(r"Service failed .*\b7\b", f) for f in failures()), "status 7")


def test_a_long_history_unfolds_and_a_wrong_browser_clock_does_not_stretch_it(
    chromium_only, serve, page
):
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
    long = "x" + "🐘" * 2000
    lines = ["<script>alert(1)</script>", MARKUP, long, b"\xff not UTF-8", "a\u202ebc"]
    assert a.feed(MARKUP, lines).status == 200
    shown = [r"a\u202ebc", "\ufffd not UTF-8", long[:500] + "…", MARKUP, lines[0]]
    page.until(lambda: page.texts(".tuples code") == shown, "the tuples")

    page.click("Hand over")
    page.click(f"{other} has no feed", "dialog")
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


def test_each_candidates_obstacle_is_named_with_its_probes_last_failure(
    cluster, serve, page, shoot
):
    a = serve("a", "jobs", lead_if="echo '<b>no disk'; false", probe_interval="10s")
    assert a.put("/nodes/b/drain").status == 200
    serve("b", "jobs")
    cluster.run("c", "jobs", ["false"], lease="20s", restart=True)
    page.open(a.url)
    page.wait_text("#groups", "b is drained; c is backing off after a failure")
    assert re.search(r"a fails its lead-if probe \(.*<b>no disk\)", page.text("#groups"))
    page.click("jobs")
    assert "<b>no disk" in page.wait_row("#probes", "a", "lead-if", "Failing")[3]
    page.wait_row("#candidates", "a", "Not eligible It fails its lead-if probe")
    page.wait_row("#candidates", "b", "Drained")
    assert page.texts("b") == []
    shoot("obstacles")


def test_schedules_and_partitions_are_shown(cluster, serve, page, shoot):
    script = "[ -e ran ] && exec sleep 600; touch ran"
    command = ["sh", "-c", script]
    cluster.run("a", "backup", command, schedule="@every 1s", lease="20s", cwd=cluster.folder)
    cluster.run("b", "mail", ["sleep", "600"], partitions=2, lease="20s")
    page.open(f"{serve('watcher').url}/#/nodes")
    page.wait_row("#nodes", "b 2 partitions of mail")
    page.click("mail")
    page.wait_column("#groups", 0, ["mail.0", "mail.1"])
    page.click("Groups")
    page.click("backup")
    card = r"@every 1s.*Next run\s+\d\d:.*Running\s+for .*on a.*Succeeded\s+on a, .*exit status 0"
    page.until(lambda: re.search(card, page.text("#schedule"), re.S), "a run after a run")
    shoot("schedule")
    assert "There is no URL for the leader, a." in page.text("#stream")
    page.click("Watch")
    page.wait_text("#tuples", "The leader has no URL to read from")


@pytest.mark.unsanitized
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
    assert page.run("return scrollY") == 0 and page.focused() == "Next"
    assert re.match(r"51–100 of 10,000 groups\s+Page 2 of 200", page.text(".card-foot"))
    page.run("scrollTo(0, 1000)")
    page.until(lambda: page.run("return history.state?.top") == 1000, "the scrolling to end")
    page.click("shard-00083")
    page.wait_text("h1", "shard-00083")
    page.back()
    page.wait_column("#groups", 0, names[50:100])
    assert page.run("return scrollY") == 1000
    page.click("Previous")
    page.wait_column("#groups", 0, names[:50])

    page.click("Without a leader")
    page.wait_column("#groups", 0, ["shard-07777"])
    assert page.rows("#groups")[0][1] == "No leader No candidates"
    page.click("Without a leader")
    page.press("/D-099")
    page.wait_column("#groups", 0, names[9900:9950])
    page.click("Next")
    page.wait_column("#groups", 0, names[9950:])
    page.reload()
    page.wait_column("#groups", 0, names[9950:])
    assert "51–100 of 100 groups that match, out of 10,000" in page.text(".card-foot")
    assert page.run("return search.value") == "D-099"
    page.back()
    page.back()
    page.wait_column("#groups", 0, names[:50])
    assert page.run("return search.value") == ""
    page.open(f"{a.url}/#/?page=142")
    page.wait_column("#groups", 0, names[7050:7100])
    largest = "return Math.max(...performance.getEntries().map((e) => e.decodedBodySize ?? 0))"
    assert page.run(largest) < 100_000


def test_a_page_that_empties_is_no_all_clear_and_a_search_ignores_accents(serve, page):
    early, late = [f"a{number:02}" for number in range(50)], ["café", "tea"]
    a = serve("a", *early, *late)
    assert a.put("/nodes/a/drain").status == 200
    page.open(a.url)
    page.wait_row("#groups", "a49", "No leader a is drained")
    page.click("Without a leader")
    page.click("Next")
    page.wait_column("#groups", 0, late)
    page.reload()
    page.wait_column("#groups", 0, late)
    assert page.texts("[aria-pressed=true]") == ["Without a leader"]

    serve("b", *late)
    page.wait_column("#groups", 0, early)
    assert a.delete("/nodes/a/drain").status == 200
    page.wait_text("#groups", "Every group has a leader")
    page.click("Without a leader")
    page.press("/CAFE")
    page.wait_column("#groups", 0, ["café"])
