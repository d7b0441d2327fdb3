"""Routing, errors, and the routes that tell or change who leads."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from harness import wait_for
from raw_http import connect, detail, head, leader, read_response, read_to_end


def test_every_node_of_the_path_names_the_leader(cluster):
    a = leader(cluster)
    b, observer = cluster.serve("b", "g"), cluster.serve("c")
    epoch = a.status("g")["epoch"]
    for node, state in ((a, "leading"), (b, "standby"), (observer, "observer")):
        wait_for(lambda: node.get("/groups/g/leader").json.get("leader_id"))
        status = node.status("g")
        assert status.pop("ts").endswith("Z")
        assert status == {
            "group": "g",
            "id": node.name,
            "leader": node is a,
            "state": state,
            "epoch": epoch if node is a else None,
            "in_jeopardy": False,
            "leader_id": "a",
            "leader_url": a.url,
            "leader_epoch": epoch,
        }
        for method in ("GET", "HEAD", "OPTIONS"):
            assert node.request(method, "/groups/g/is-leader").status == (200 if node is a else 503)
    assert '"other"' in detail(a.get("/groups/other/leader"), 404)
    assert a.get("/groups/other/is-leader").status == 503


def test_a_thawed_node_does_not_repeat_the_reply_it_kept_ready(cluster):
    a = leader(cluster)
    b = cluster.serve("b", "g")
    waiting = {}
    for route in ("leader", "is-leader"):
        waiting[route] = connect(a, head("GET", f"/groups/g/{route}"))
        assert read_response(waiting[route]).json["leader"] is True
    a.freeze(tree=True)
    for route, connection in waiting.items():
        connection.sendall(head("GET", f"/groups/g/{route}"))
    b.wait_leading("g")
    a.thaw()
    status = read_response(waiting["leader"]).json
    assert (status["leader"], status["epoch"]) == (False, None)
    assert read_response(waiting["is-leader"]).status == 503


def test_mistakes_are_named(cluster):
    a = leader(cluster)
    for method, path, body, status, cause in [
        ("GET", "/nothing", None, 404, "/nothing"),
        ("GET", "/groups/g/ports/in", None, 404, "ports/in"),
        ("GET", "/groups/a%2Fb/leader", None, 400, '"/"'),
        ("GET", "/groups/g%00x/leader", None, 400, "control character"),
        ("GET", "/groups/g%0A/leader", None, 400, "control character"),
        ("GET", "/groups/%FF/leader", None, 400, "UTF-8"),
        ("GET", "/groups/50%/leader", None, 400, "percent"),
        ("GET", "/groups//leader", None, 400, "empty"),
        ("GET", f"/groups/{'x' * 201}/leader", None, 400, "200"),
        ("GET", "/groups/g/leader?pretty", None, 400, '"pretty"'),
        ("GET", "/groups?limit=0", None, 400, "limit"),
        ("GET", "/groups?limit=1001", None, 400, "1000"),
        ("GET", "/groups?limit=1&limit=2", None, 400, "twice"),
        ("GET", "/groups?search=%00", None, 400, "NUL"),
        ("GET", "/groups/g/tuples?from=yesterday", None, 400, "oldest"),
        ("GET", "/groups/g/tuples?from=now&after=1", None, 400, "not both"),
        ("GET", "/groups/g/tuples?after=1", None, 400, "key"),
        ("GET", "/groups/g/tuples?keepalive=1ms", None, 400, "keepalive"),
        ("GET", "/groups/g/ports/out?after=1", None, 400, '"after"'),
        ("GET", "/groups/new", None, 404, "new"),
        ("PUT", "/groups/new/candidate", '{"perod": 1}', 400, "perod"),
        ("PUT", "/groups/new/candidate", '{"period": "soon"}', 400, "soon"),
        ("PUT", "/groups/new/candidate", "{} x", 400, "not JSON"),
        ("PUT", "/groups/new/candidate", "[]", 400, "object"),
        ("PUT", "/groups/new/candidate", '{"key": "a", "key": "b"}', 400, "twice"),
        ("POST", "/groups/g/handover", '{"to": "a\\u0000b"}', 400, "NUL"),
        ("POST", "/groups/g/handover", '{"too": "a"}', 400, "to, if_epoch"),
        ("POST", "/groups/g/handover", '{"if_epoch": 1.5}', 400, "if_epoch"),
        ("PUT", "/nodes/a/drain", '{"drained": false}', 400, '"drained"'),
        ("PUT", "/groups/new/services/s", '{"running": false}', 400, "instance"),
        ("PUT", "/groups/new/services/s", '{"instance": "i"}', 400, "running"),
        ("DELETE", "/groups/g/services/s", None, 400, "instance"),
    ]:
        assert cause in detail(a.request(method, path, body), status), path
    assert a.get("/groups/new/leader").status == 404
    assert a.leads("g")


def test_a_wrong_method_is_told_the_right_ones(cluster):
    response = cluster.serve("a").delete("/groups/g/tuples")
    assert "takes GET, HEAD, POST, not DELETE" in detail(response, 405)
    assert response.headers["Allow"] == "GET, HEAD, POST"


def test_one_connection_serves_replies_errors_and_queries_in_order(cluster):
    a = leader(cluster)
    paths = ["/groups/g/leader", "/nothing", "/groups/g", "/groups/g/is-leader"]
    requests = b"".join(head("GET", path) for path in paths)
    replies = read_to_end(connect(a, requests + head("GET", "/nodes", "Connection: close")))
    statuses = [line.split()[1] for line in replies.splitlines() if line.startswith(b"HTTP/")]
    assert statuses == [b"200", b"404", b"200", b"200", b"200"]


def test_any_name_survives_the_url(cluster, db):
    a = cluster.serve("a")
    assert a.put("/groups/../candidate").status == 400
    db.sql(f"SET search_path = {db.schema}, pg_temp; SELECT create_groups('', '{{..}}')")
    for name in ("a b+c%2F?#&", "<é>\"'\\", "..", "界" * 66):
        path = f"/groups/{quote(name, safe='')}"
        assert a.put(f"{path}/candidate").json["group"] == name
        a.wait_leading(name)
        assert a.get(path).json["group"] == name


def test_joining_and_leaving_are_safe_to_repeat(cluster):
    a = cluster.serve("a")
    assert a.put("/groups/g/candidate", '\ufeff{"buffer": "1MiB"}\r\n').status == 201
    assert a.put("/groups/g/candidate").status == 200
    assert a.get("/groups/g").json["buffer"]["limit_bytes"] == 1 << 20
    assert a.put("/groups/g/candidate", json={"buffer": "2MiB"}).status == 200
    assert a.get("/groups/g").json["buffer"]["limit_bytes"] == 2 << 20
    a.wait_leading("g")
    a.feed("g", ["{}"])
    assert "format" in detail(a.put("/groups/g/candidate", json={"format": "text"}), 409)

    for _ in range(2):
        assert a.delete("/groups/g/candidate").status == 204
    wait_for(lambda: a.get("/groups/g/history").json["history"][0]["reason"] == "resigned")
    assert not a.leads("g")
    assert a.put("/groups/g/candidate").status == 201


def test_groups_come_in_pages(cluster):
    names = [f"g{number:02}" for number in range(12)]
    a = cluster.serve("a", *names)
    first = a.get("/groups?limit=7").json
    second = a.get(f"/groups?limit=7&after={first['next']}").json
    assert [group["group"] for group in first["groups"] + second["groups"]] == names
    assert (first["total"], second["next"]) == (12, None)
    assert [group["group"] for group in a.get("/groups?search=g1").json["groups"]] == names[10:]

    for name in names[5:]:
        a.delete(f"/groups/{name}/candidate")
    wait_for(lambda: a.get("/groups?leaderless=true").json["count"] == 7)
    page = a.get("/groups?leaderless=true&search=G0&limit=2&after=g05").json
    assert [group["group"] for group in page["groups"]] == names[6:8]
    assert (page["count"], page["total"], page["next"]) == (2, 12, "g07")
    counted = a.get("/groups?leaderless=true&search=G0&count=true").json
    assert counted == {"groups": [], "next": None, "count": 5, "total": 12}


def test_a_filter_reads_a_bounded_stretch_of_groups_per_page(cluster, db):
    a = cluster.serve("a", "z led", lease="120s")
    wait_for(lambda: db.sql("SELECT count(*) FROM leaders") == "1", "a leader")
    db.sql("SELECT create_groups('', ARRAY(SELECT 'g' || n FROM generate_series(10001, 15000) n))")

    def walk(query):
        pages = [a.get(f"/groups?{query}").json]
        while after := pages[-1]["next"]:
            pages.append(a.get(f"/groups?{query}&after={after}").json)
        return pages

    found = [[group["group"] for group in page["groups"]] for page in walk("search=Z+L")]
    assert found == [[], [], ["z led"]]
    assert [page["count"] for page in walk("leaderless=true&count=true")] == [2000, 2000, 1000]

    for wanted in ('"search": "nothing"', '"leaderless": true'):
        rows_read = db.sql(
            f"""BEGIN;
                DO $$ BEGIN PERFORM list_groups('{{"path": "", "limit": 1, {wanted}}}'); END $$;
                SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
                WHERE relid = 'mains'::regclass;
                COMMIT"""
        )
        assert 2000 <= int(rows_read) < 2010


def test_status_follows_pages_that_hold_no_match(cluster, db):
    config = cluster.folder / "groups.ini"
    config.write_text("".join(f"[group g{number:04}]\n" for number in range(2100)))
    a = cluster.serve("a", config=config, lease="120s")
    assert a.delete("/groups/g2099/candidate").status == 204
    wait_for(lambda: db.sql("SELECT count(*) FROM leaders") == "2099", "one group to be left")
    for source in ({}, {"url": a.url}):
        _, row = cluster.cli("status", leaderless=True, **source).stdout.splitlines()
        assert row.startswith("g2099 ")


def test_a_group_shows_this_nodes_part_also_without_the_database(cluster):
    proxy = cluster.proxy()
    a = leader(cluster, db=proxy, key="n")
    a.feed("g", [{"n": 2**62}, {"n": 2**62 + 1}])
    a.put("/groups/g/services/billing", json={"instance": "i", "running": False})
    whole = a.get("/groups/g").json
    assert "partial" not in whole
    session = whole["candidates"][0]["session"]
    assert isinstance(session, int)
    assert (
        session == whole["guard"]["session"] == a.get("/nodes").json["nodes"][0]["session"]
    ), "sessions keep all their digits"
    assert [(each["name"], each["kind"]) for each in whole["services"]] == [("billing", "http")]

    proxy.refuse()
    proxy.reset()
    wait_for(lambda: not a.get("/node").json["db_up"])
    partial = a.get("/groups/g").json
    assert partial["partial"] and "candidates" not in partial
    for view in (whole, partial):
        assert (view["stream"]["accepted"], view["buffer"]["newest_key"]) == (2, 2**62 + 1)
    assert a.get("/groups").headers["Retry-After"] == "1"
    assert "database" in detail(a.get("/groups/other/leader"), 503)
    wait_for(lambda: a.get("/readyz").status == 503)
    assert a.get("/healthz").status == 200


def test_a_client_may_leave_while_the_database_is_asked(cluster):
    proxy = cluster.proxy()
    a = leader(cluster, db=proxy, lease="20s")
    held = proxy.hold("up", matching=b"list_nodes")
    client = connect(a, head("GET", "/nodes"))
    held.wait()
    client.shutdown(1)
    assert read_to_end(client) == b""
    held.release()
    assert a.get("/nodes").json["nodes"][0]["id"] == "a"


def test_a_handover_replies_once_the_leadership_has_moved(cluster):
    a = leader(cluster)
    epoch = a.status("g")["epoch"]
    assert detail(a.post("/groups/g/handover"), 409)
    b = cluster.serve("b", "g")
    assert detail(a.post("/groups/g/handover", json={"if_epoch": epoch + 1}), 409)

    moved = a.post("/groups/g/handover", json={"to": "b", "if_epoch": epoch}).json
    assert moved["leader_id"] == "b" and moved["leader_epoch"] > epoch
    assert b.wait_leading("g") == moved["leader_epoch"]
    assert a.post("/groups/g/handover", json={"to": "b"}).json == moved
    assert a.get("/groups/g/history").json["history"][1]["reason"] == "handover"


def test_a_handover_waits_for_a_slow_close(cluster):
    a = leader(cluster, lease="20s")
    cluster.serve("b", "g")
    call = {"instance": "i", "running": False}
    assert a.put("/groups/g/services/s", json=call).json["run"]
    assert "goes on" in detail(a.post("/groups/g/handover?timeout=200ms", json={"to": "b"}), 504)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(a.post, "/groups/g/handover", json={"to": "b"})
        assert a.delete("/groups/g/services/s?instance=i").status == 204
        assert waiting.result().json["leader_id"] == "b"


def test_a_service_gets_the_stop_timeout_that_its_group_was_joined_with(cluster):
    a = cluster.serve("a", stop_timeout="10m")
    a.put("/groups/g/candidate", json={"stop_timeout": "1s"})
    epoch = a.wait_leading("g")
    b = cluster.serve("b", "g")
    assert a.put("/groups/g/services/s", json={"instance": "i", "running": False}).json["run"]
    a.put("/nodes/a/drain")

    def is_replaced_while_it_keeps_closing():
        a.put("/groups/g/services/s", json={"instance": "i", "running": True, "epoch": epoch})
        return b.leads("g")

    wait_for(is_replaced_while_it_keeps_closing)


def test_draining_moves_groups_until_it_is_undone(cluster):
    a = leader(cluster)
    b = cluster.serve("b", "g")
    wait_for(lambda: b.put("/nodes/a/drain").json["guards_held"] == 0)
    b.wait_leading("g")
    assert a.get("/nodes").json["drained"] == ["a"]
    assert b.delete("/nodes/a/drain").json["drained"] is False
    assert a.get("/nodes").json["drained"] == []


def test_a_port_chosen_by_the_kernel_is_advertised(cluster):
    observer = cluster.serve("b")
    a = cluster.serve("a", "g", listen="127.0.0.1:0", ready=False)
    a.url = wait_for(lambda: observer.get("/groups/g/leader").json.get("leader_url"))
    assert a.get("/node").json["id"] == "a"


def test_a_port_in_use_is_one_clear_error(cluster):
    address = f"127.0.0.1:{cluster.serve('a').port}"
    second = cluster.cli("serve", listen=address)
    assert second.returncode == 1
    assert f"cannot listen on {address}: Address already in use" in second.log


def test_a_whole_url_as_the_target_is_served_and_its_host_is_the_one_that_counts(cluster):
    a = leader(cluster)

    def get(target):
        return read_response(connect(a, head("GET", target)))

    assert get(f"{a.url}/groups/g/leader").json["leader"] is True
    assert get("HTTPS://LOCALHOST/groups?search=none").json["groups"] == []
    assert get(a.url).text == get(a.url + "?from=link").text == a.get("/").text
    assert '"other.example"' in detail(get("http://other.example/groups/g/leader"), 403)
    assert "no route" in detail(get("ftp://localhost/healthz"), 404)


def test_head_leaves_nothing_on_the_connection(cluster):
    a = leader(cluster)
    paths = ["/metrics", "/groups/g/tuples", "/groups/g/ports/out", "/groups/g/ports/control"]
    paths += ["/groups", "/groups/g/leader", "/", "/missing"]
    requests = b"".join(head("HEAD", path) for path in paths)
    replies = read_to_end(connect(a, requests + head("GET", "/healthz", "Connection: close")))
    *heads, body = replies.split(b"\r\n\r\n")
    statuses = [each[: len("HTTP/1.1 200")] for each in heads]
    assert statuses == [b"HTTP/1.1 200"] * 7 + [b"HTTP/1.1 404", b"HTTP/1.1 200"]
    assert b"text/plain" in heads[0] and b"Pgbaton-Epoch" in heads[1]
    assert body == b'{"status":"ok"}\n'


def test_a_restart_forgets_the_settings_of_a_put_and_the_log_says_so(cluster):
    warning = "joined with other settings"
    a = cluster.serve("a", "same")

    def reported_keys():
        return [each["settings"]["key"] for each in a.get("/groups/g").json.get("candidates", [])]

    for settings in ({"key": "first"}, {"key": "seq", "priority": 5}):
        assert a.put("/groups/g/candidate", json=settings).status in (200, 201)
        wait_for(lambda: reported_keys() == [settings["key"]])
    a.stop()
    assert warning not in a.log

    a = cluster.serve("a", "g", "same", log_format="json")
    a.wait_log(warning)
    (line,) = [json.loads(line) for line in a.log.splitlines() if warning in line]
    assert (line["group"], json.loads(line["was"])) == ("g", {"key": "seq"})
