"""Changes made from the dashboard, who may make them, and what it says when it is cut off."""

from chromium import DOWN, ENTER, ESCAPE, TAB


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
        page.until(lambda: not page.texts("dialog"), "the dialog to close")
        assert page.focused() == "Hand over"
    assert a.status("orders")["epoch"] == epoch

    page.press(ENTER)
    tab_to(page, "The best other candidate")
    page.press(DOWN + DOWN)
    shoot("handover")
    page.press(TAB + TAB + ENTER)
    page.wait_text("dialog", f"c leads now, with epoch {c.wait_leading('orders')}")
    page.press(ENTER)
    page.wait_column("#history", 3, ["Not yet", "Handover"])


def test_a_handover_confirmed_too_late_does_not_unseat_the_next_leader(serve, page):
    a, b, _ = start_three(serve)
    page.open(f"{a.url}/#/groups/orders")
    page.click("Hand over")
    assert a.post("/groups/orders/handover", json={"to": "b"}).status == 200
    epoch = b.wait_leading("orders")
    page.wait_column("#candidates", 1, ["Standby", "Leading", "Standby"])
    page.click("Hand over", "dialog")
    page.wait_text("dialog", f'does not lead "orders"; it is at {epoch}')
    assert b.status("orders")["epoch"] == epoch


def test_a_drain_asks_first_warns_of_the_last_node_and_can_be_undone(serve, page, shoot):
    a = serve("a", "orders")
    a.wait_leading("orders")
    b = serve("b", "orders")
    page.open(f"{b.url}/#/nodes")
    page.click("Drain a")
    page.wait_text("dialog", "It gives up 1 group,")
    page.click("Cancel")
    assert b.get("/nodes").json["drained"] == []

    page.click("Drain a")
    page.click("Drain", "dialog")
    page.wait_text("dialog", "a is drained")
    assert not a.leads("orders")
    page.click("Close")
    page.wait_column("#nodes", 2, ["0", "1"])
    shoot("nodes")
    page.click("Drain b")
    page.wait_text("dialog", "No other node can lead")
    shoot("drain")
    page.click("Cancel")

    page.open(f"{b.url}/#/groups/orders")
    page.click("Hand over")
    page.wait_text("dialog", "No other candidate can take this group")
    assert page.texts("dialog button:not([hidden])") == ["Cancel"]
    page.click("Cancel")

    a.stop()
    page.click("Nodes")
    page.wait_column("#nodes", 1, ["Live", "Drained, not running"])
    page.click("Undo drain of a")
    page.click("Undo drain", "dialog")
    page.wait_text("dialog", "a may lead again")
    assert b.get("/nodes").json["drained"] == []


def test_tokens_are_asked_for_and_the_read_token_changes_nothing(serve, page, shoot):
    a, _, _ = start_three(serve, token="admin-secret", read_token="read-secret")
    page.open(f"{a.url}/#/groups/orders")
    page.wait_text("main", "needs a token")
    assert page.focused() == "Token"
    page.press(f"wrong€{ENTER}")
    page.wait_text("main", "not a token of this node")
    shoot("token")
    page.press(f" read-secret {ENTER}")
    page.wait_text("header", "Read-only")
    page.wait_text("h1", "orders")
    assert page.texts("button:disabled") == ["Hand over…"]
    page.click("Watch")
    page.wait_text("#tuples", "Live")
    page.reload()
    page.wait_text("h1", "orders")

    page.click("Sign out")
    page.wait_text("main", "needs a token")
    assert page.run("return sessionStorage.length + localStorage.length") == 0
    page.press(f"admin-secret{ENTER}")
    page.click("Hand over")
    page.click("Hand over", "dialog")
    page.wait_text("dialog", "leads now")
    assert not a.leads("orders")
    urls = page.run("return performance.getEntries().map((entry) => entry.name)")
    assert not [url for url in urls if "secret" in url]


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
    assert page.texts("main.stale button:disabled") == ["Hand over…"]
    link = page.run("return document.querySelector('#alert a').href")
    assert link == f"{a.url}/#/groups/orders"
    shoot("gone")

    serve("c", "orders", listen=b.url.removeprefix("http://"))
    page.wait_column("#candidates", 0, ["a", "c"])
    page.until(lambda: not page.texts("#alert *, .stale, button:disabled"), "the alert to go")


def test_it_tells_a_lost_database_from_a_lost_node(cluster, serve, page, shoot):
    link = cluster.proxy()
    a = serve("a", "orders", db=link)
    a.wait_leading("orders")
    page.open(a.url)
    page.wait_text("#groups", "orders")
    link.refuse()
    page.wait_text("#alert", "Node a cannot reach the database. What you see is from")
    page.click("orders")
    page.wait_text("#history", "needs the database")
    assert "Active" not in page.text(".heading")
    shoot("no-database")
    link.heal()
    page.wait_column("#candidates", 1, ["Leading"])
    page.until(lambda: page.text("#alert") == "", "the alert to go")
