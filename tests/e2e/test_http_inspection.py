"""What the API tells of nodes and groups in trouble, and how it pages and searches."""

from urllib.parse import quote

from harness import request, wait_for


def names(node, query):
    return [group["group"] for group in node.get(f"/groups?{query}").json["groups"]]


def test_a_caller_without_a_token_learns_the_nodes_name_from_one_route(cluster):
    a = cluster.serve("node-a", "g", token="secret", path="hidden")
    refusal = request("GET", f"{a.url}/node").json
    assert (set(refusal), refusal["id"]) == ({"status", "title", "detail", "id"}, "node-a")
    assert "node-a" not in request("GET", f"{a.url}/nodes").text


def test_a_crash_is_listed_until_that_name_ends_in_order_and_old_ones_go(cluster):
    a = cluster.serve("a")

    def lost():
        return [(node["id"], node["reason"]) for node in a.get("/nodes").json["lost"]]

    cluster.serve("orderly").stop()
    cluster.serve("b").kill()
    wait_for(lambda: lost() == [("b", "crashed")], "the crash")
    assert cluster.db.sql("SELECT name FROM departures") == "b"
    cluster.db.sql(
        """INSERT INTO departures SELECT i, '', i, '', now() - interval '2 days', 'crashed'
           FROM generate_series(1, 600) i"""
    )
    b = cluster.serve("b")
    assert cluster.db.sql("SELECT count(*) FROM departures") == "500"
    assert lost() == [("b", "crashed")]
    b.stop()
    wait_for(lambda: lost() == [], "the crash to be superseded")


def test_a_preview_names_the_groups_that_a_drain_would_leave_without_a_leader(cluster):
    a = cluster.serve("a", "alone", "pinned", "shared")
    a.wait_leading("shared")
    cluster.serve("b", "pinned", "shared")
    assert a.put("/groups/pinned/pin").status == 200
    expected = {"id": "a", "groups_stranded": 2, "stranded": ["alone", "pinned"]}
    assert a.get("/nodes/a/drain").json == expected
    assert a.get("/nodes/b/drain").json["groups_stranded"] == 0
    assert a.put("/nodes/b/drain").json["drained"]
    assert a.get("/nodes/a/drain").json["groups_stranded"] == 3
    assert a.get("/nodes").json["drained"] == ["b"]


def test_a_search_ignores_accents_either_way(cluster, db):
    a = cluster.serve("a", "Café", "cafe", "cafe\u0301s", "tea", "Łódź")
    if int(db.sql("SHOW server_version_num")) < 130000:  # it has no normalize()
        assert names(a, f"search={quote('café')}") == ["Café"]
        return
    for typed in ("cafe", "CAFÉ"):
        assert names(a, f"search={quote(typed)}") == ["Café", "cafe", "cafe\u0301s"]
    assert names(a, "search=lodz") == ["Łódź"]


def test_pages_from_memory_equal_those_of_the_database_and_outlast_it(cluster):
    link = cluster.proxy()
    a = cluster.serve("a", "e", "d", "c2", "c1", "b", db=link, lease="20s")
    assert a.delete("/groups/d/candidate").status == 204
    wait_for(lambda: names(a, "leaderless=true") == ["d"], "d to have no leader")

    def page(query):
        reply = a.get(f"/groups?{query}").json
        return {**reply, "groups": [(each["group"], each["leader_id"]) for each in reply["groups"]]}

    queries = ["skip=1&limit=2", "after=c1&skip=2", "skip=9", "search=C", "leaderless=true"]
    pages = {query: page(query) for query in [*queries, "count=true&after=b&limit=1"]}
    assert (names(a, queries[0]), pages[queries[0]]["next"]) == (["c1", "c2"], "c2")
    assert a.get("/node").json["db_error"] is None
    link.refuse()
    why = wait_for(lambda: a.get("/node").json["db_error"], "the outage")
    assert {query: page(f"{query}&local=true") for query in pages} == pages
    assert a.get("/groups").status == 503 and why and a.get("/node").json["db_replied_at"]
