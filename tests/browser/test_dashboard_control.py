"""Changes made from the dashboard, what it says of them, and who may make them."""

import pytest
from harness import wait_for
from journals import writer
from webdriver import DOWN, ENTER, ESCAPE, SHIFT, TAB


def tab_to(page, label):
    for _ in range(30):
        if page.focused() == label:
            return
        page.press(TAB)
    raise AssertionError(f"Tab does not reach {label!r}")


def start_three(serve, **options):
    a = serve("a", "orders", **options)
    a.wait_leading("orders")
    return a, serve("b", "orders", **options), serve("c", "orders", **options)


def test_a_handover_needs_only_the_keyboard_and_asks_first(serve, page, shoot):
    a, _, c = start_three(serve)
    epoch = a.wait_leading("orders")
    page.open(a.url)
    page.wait_text("#groups", "orders")
    tab_to(page, "orders")
    age = page.rows("#groups")[0][3]
    page.until(lambda: page.rows("#groups")[0][3] != age, "a refresh")
    assert page.focused() == "orders"
    page.press(ENTER)
    page.wait_text("h1", "orders")

    tab_to(page, "Hand over")
    for dismissal in (ENTER, ESCAPE):
        page.press(ENTER)
        page.wait_text("dialog", "Hand over orders?")
        page.press(dismissal)
        page.wait_closed()
        assert page.focused() == "Hand over"
    page.press(ENTER)
    page.wait_text("dialog", "Hand over orders?")
    page.back()
    page.wait_closed()
    assert a.status("orders")["epoch"] == epoch

    page.click("orders")
    page.wait_text("h1", "orders")
    tab_to(page, "Hand over")
    page.press(ENTER)
    page.press(TAB, holding=SHIFT)
    assert page.focused() == "The best other candidate"
    page.press(DOWN + DOWN)
    shoot("handover")
    page.press(TAB + TAB)
    assert page.focused() == "Hand over"
    page.press(ENTER)
    page.wait_text("dialog", f"c leads now, with epoch {c.wait_leading('orders')}")
    page.press(ENTER)
    page.wait_column("#history", 3, ["Not yet", "Handover"])


def test_a_handover_confirmed_too_late_does_not_unseat_the_next_leader(serve, page):
    a, b, _ = start_three(serve)
    seen = a.wait_leading("orders")
    page.open(f"{a.url}/#/groups/orders")
    page.click("Hand over")
    assert a.post("/groups/orders/handover", json={"to": "b"}).status == 200
    epoch = b.wait_leading("orders")
    page.wait_column("#candidates", 1, ["Standby", "Leading", "Standby"])
    page.click("Hand over", "dialog")
    page.wait_text("dialog", f'does not lead "orders"; it is at {epoch}')
    refusal = a.post("/groups/orders/handover", json={"if_epoch": seen}).json["detail"]
    assert refusal in page.text("dialog")
    assert b.status("orders")["epoch"] == epoch


def test_a_handover_warns_of_a_missing_feed_and_a_twin_and_waits_for_a_frozen_node(
    serve, page, shoot
):
    a, b, c = start_three(serve, feed_timeout="off")
    twin = serve("a", "orders", feed_timeout="off")
    for node in (a, b, twin):
        assert node.feed("orders", [{}]).status == 200
    page.open(f"{a.url}/#/groups/orders")
    page.wait_row("#candidates", "c", "Standby It has no feed")
    page.click("Hand over")
    assert "has the leader's name" in page.text("dialog label:has(:disabled)")
    assert "being fed" not in page.text("dialog")
    page.click("c has no feed", "dialog")
    page.wait_text("dialog", "c is not being fed")
    shoot("handover-warnings")

    c.freeze()
    page.click("Hand over", "dialog")
    page.wait_text("dialog", "c has the group, but has not begun")
    assert "Not begun" in page.text(".heading") and not page.texts("dialog .good")
    page.wait_row("#candidates", "c", "Acquiring")
    c.thaw()
    page.wait_text("dialog", "c leads now")


def test_a_drain_warns_of_an_only_candidate_is_safe_only_once_closed_and_is_sent_once(
    serve, slow_job, page, shoot
):
    a = slow_job("a", "jobs")
    b = serve("b", "orders")
    page.open(f"{b.url}/#/nodes")
    page.click("Drain a")
    page.wait_text("dialog", "No other node can lead 1 group: jobs.")
    shoot("drain")
    page.click("Cancel")
    assert b.get("/nodes").json["drained"] == []

    assert b.put("/groups/jobs/candidate").status == 201
    page.click("Drain a")
    page.until(lambda: "It gives up" in (t := page.text("dialog")) and "No other" not in t, "calm")
    page.click("Drain", "dialog")
    page.wait_text("dialog", "a is still closing jobs. Do not stop it yet")
    assert b.delete("/nodes/a/drain").status == 200
    page.wait_text("dialog", "The drain was undone")
    page.wait_row("#nodes", "a", "Live")
    assert b.get("/nodes").json["drained"] == []
    page.click("Close")

    page.click("Drain a")
    page.click("Drain", "dialog")
    page.click("Close")
    page.wait_row("#nodes", "a", "Drained, closing Still closing jobs", "0, closing 1")
    a.finish()
    page.wait_row("#nodes", "a", "Drained, safe to stop", "0")

    page.open(f"{b.url}/#/groups/jobs")
    page.wait_row("#candidates", "b", "Leading")
    page.click("Hand over")
    page.wait_text("dialog", "No other candidate can take this group")
    assert page.texts("dialog button") == ["Cancel"]
    page.click("Cancel")

    a.stop()
    page.click("Nodes")
    page.wait_column("#nodes", 1, ["Live", "Drained, not running"])
    page.click("Undo drain of a")
    page.click("Undo drain", "dialog")
    page.wait_text("dialog", "a may lead again")
    assert b.get("/nodes").json["drained"] == []


@pytest.mark.parametrize(
    "lost, truth", [("down", "a is drained, and safe to stop"), ("up", "The change was not made")]
)
def test_a_drain_during_a_blip_of_the_database_ends_in_the_true_state(
    cluster, serve, page, lost, truth
):
    link = cluster.proxy()
    serve("a")
    page.open(f"{serve('b', db=link).url}/#/nodes")
    page.click("Drain a")
    page.wait_text("dialog", "It gives up")
    # Either the request never arrives, or its reply does not.
    held = link.hold(lost, matching=b"guards_held" if lost == "down" else b'"drained":true')
    page.click("Drain", "dialog")
    held.wait()
    link.refuse()
    page.wait_text("dialog", "It is not known yet whether the change was made")
    link.heal()
    page.wait_text("dialog", truth)


def test_groups_are_rebalanced_after_a_preview_pinned_and_forgotten(cluster, serve, page, shoot):
    groups = ["g", "h", "i", "j"]
    a = serve("a", *groups, key="seq", journal="1h")
    a.wait_leading("j")
    assert a.feed("g", [{"seq": 1}, {"seq": 2}]).status == 200
    b = serve("b", *groups, key="seq", journal="1h")
    page.open(f"{a.url}/#/nodes")
    page.click("Rebalance")
    page.wait_text("dialog", "2 groups would move")
    assert page.rows("#after") == [["a", "4", "2"], ["b", "0", "2"]]
    moves = page.rows("#moves")
    assert page.texts(".spread span") == ["4 groups", "0 groups"] and all(map(a.leads, groups))
    shoot("rebalance")
    b.freeze()
    page.click("Rebalance", "dialog")
    page.wait_text("dialog", "2 groups handed over. No word yet from b, which may not have begun")
    b.thaw()
    page.wait_text("dialog", "2 groups moved")
    assert page.texts(".spread span") == ["2 groups", "2 groups"]
    assert [move[1:] for move in moves if b.wait_leading(move[0])] == [["a", "b", "spread"]] * 2

    idle = b if a.leads("g") else a
    page.open(f"{b.url}/#/groups/g")
    page.click("Pin")
    page.click(idle.name, "dialog")
    shoot("pin")
    page.click("Pin", "dialog")
    page.wait_text("dialog", f"It is pinned to {idle.name}, which leads")
    assert idle.leads("g") and a.get("/groups/g").json["pin"]["until"]
    page.click("Close")
    page.wait_text("main", f"Only {idle.name} may lead until")
    assert idle.delete("/groups/g/candidate").status == 204
    page.wait_text(".heading", f"Pinned to {idle.name}, and {idle.name} is not a candidate")
    page.click("Unpin")
    page.click("Unpin", "dialog")
    page.wait_text("dialog", "no longer pinned")
    page.click("Close")

    page.click("Forget")
    page.wait_text("dialog", "It still has 1 candidate")
    assert (a if idle is b else b).delete("/groups/g/candidate").status == 204
    page.click("Forget", "dialog")
    assert "Also delete its journal of 2 tuples" in page.text("dialog label")
    page.click(page.text("dialog label"), "dialog")
    page.click("Forget", "dialog")
    page.wait_text("dialog", "g is forgotten")
    assert cluster.db.sql("SELECT count(*) FROM journals WHERE group_name = 'g'") == "0"


def test_a_forget_that_is_cut_short_does_not_say_that_nothing_was_deleted(cluster, serve, page):
    link = cluster.proxy()
    a = writer(cluster, db=link, lease="20s")
    assert a.delete("/groups/g/candidate").status == 204
    page.open(f"{a.url}/#/groups/g")
    page.click("Forget")
    page.wait_text("dialog", "Also delete its journal")
    page.click(page.text("dialog label"), "dialog")
    held = link.hold("up", matching=b'"journal":true')
    page.click("Forget", "dialog")
    held.wait()
    link.reset()
    page.wait_text("dialog", "Part of the journal may be deleted already")


def test_a_dialog_says_when_somebody_else_has_forgotten_its_group(serve, page):
    a = serve("a", "orders")
    page.open(f"{a.url}/#/groups/orders")
    page.click("Pin")
    page.wait_text("dialog", "How long")
    assert a.delete("/groups/orders/candidate").status == 204
    wait_for(lambda: a.delete("/groups/orders").status == 200, "the node to have left the group")
    page.wait_text("dialog", "The group no longer exists")
    assert page.texts("dialog button") == ["Cancel"]


def test_tokens_are_asked_for_and_the_read_token_changes_nothing(serve, page, shoot):
    a, _, _ = start_three(serve, token="admin-secret", read_token="read-secret")
    page.open(f"{a.url}/#/groups/orders")
    page.wait_text("main", "Node a needs a token")
    assert page.focused() == "Token"
    page.press(f"wrong€{ENTER}")
    page.wait_text("main", "not a token of this node")
    assert page.run("return sessionStorage.length") == 0
    shoot("token")
    page.press(f" read-secret {ENTER}")
    page.wait_text("header", "Read-only")
    page.wait_text("h1", "orders")
    assert page.texts("button:disabled") == ["Hand over…", "Pin…", "Forget…"]
    page.click("Watch")
    page.wait_text("#tuples", "Live")
    page.reload()
    page.wait_text("h1", "orders")

    page.click("Sign out")
    page.wait_text("main", "Node a needs a token")
    assert page.run("return sessionStorage.length + localStorage.length") == 0
    page.press(f"admin-secret{ENTER}")
    page.click("Hand over")
    page.click("Hand over", "dialog")
    page.wait_text("dialog", "leads now")
    assert not a.leads("orders")
    urls = page.run("return performance.getEntries().map((entry) => entry.name)")
    assert not [url for url in urls if "secret" in url]

    page.click("Close")
    a.kill()
    page.wait_text("#alert", "Node a is not answering")
    page.click("Sign out")
    assert "Node a needs a token" in page.text("main") and "orders" not in page.text("html")

    page.press(f"admin-secret{ENTER}")
    page.wait_text("#alert", "Node a is not answering")
    assert page.texts("main h1") == ["Node a needs a token"]
    page.click("Sign out")
    assert page.run("return sessionStorage.length") == 0
