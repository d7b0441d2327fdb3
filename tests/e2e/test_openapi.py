"""/openapi.json against the table of routes and against real replies; and the dashboard's files."""

import re

import pytest
from harness import wait_for
from harness.cluster import ROOT
from raw_http import detail, leader

TYPES = {
    dict: {"object"},
    list: {"array"},
    str: {"string"},
    int: {"integer", "number"},
    float: {"number"},
    bool: {"boolean"},
    type(None): {"null"},
}


class Description:
    def __init__(self, node):
        self.document = node.get("/openapi.json").json
        self.operations = {
            (method.upper(), path): operation
            for path, item in self.document["paths"].items()
            for method, operation in item.items()
            if method != "parameters"
        }
        self.exercised = set()

    def resolve(self, item):
        if "$ref" not in item:
            return item
        _, _, section, name = item["$ref"].split("/")
        return self.document["components"][section][name]

    def check(self, value, schema, where):
        """Stricter than JSON Schema: a field that is not described is an error."""
        schema = self.resolve(schema)
        if "oneOf" in schema:
            return self.check(value, schema["oneOf"][value is None], where)
        if "enum" in schema:
            assert value in schema["enum"], where
            return
        allowed = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        assert TYPES[type(value)] & set(allowed), f"{where} is {value!r}"
        if isinstance(value, list):
            for item in value:
                self.check(item, schema["items"], f"{where}[]")
        elif isinstance(value, dict) and "properties" in schema:
            assert set(schema.get("required", ())) <= set(value) <= set(schema["properties"]), where
            for name, member in value.items():
                self.check(member, schema["properties"][name], f"{where}.{name}")

    def call(self, node, method, path, status, query="", **options):
        operation = self.operations[method, path]
        if "json" in options:
            body = operation["requestBody"]["content"]["application/json"]
            self.check(options["json"], body["schema"], path)
        target = path.format(group="g", service="s", node="n") + query
        described = self.resolve(operation["responses"][str(status)]).get("content", {})
        is_stream = "application/x-ndjson" in described
        response = node.stream(target) if is_stream else node.request(method, target, **options)
        assert response.status == status, f"{method} {target}"
        if described:
            content_type = response.headers.get_content_type()
            assert content_type in described
            if not is_stream and content_type.endswith("json"):
                self.check(response.json, described[content_type]["schema"], target)
        self.exercised.add((method, path))


def test_the_description_has_the_routes_and_their_parameters(cluster):
    a = cluster.serve("a")
    api = Description(a)
    table = (ROOT / "server/http/route.c").read_text()
    assert set(re.findall(r'\{"([A-Z]+)", "(/[^"]+)"', table)) == set(api.operations)
    for (method, path), operation in api.operations.items():
        parameters = map(api.resolve, operation.get("parameters", ()))
        described = {each["name"] for each in parameters if each["in"] == "query"}
        refusal = a.request(method, path.format(group="g", service="s", node="n") + "?unknown")
        taken = detail(refusal, 400).partition("this route takes ")[2]
        assert set(taken.split(", ")) == (described or {"none"}), path


def test_real_replies_fit_the_description(cluster):
    a = leader(cluster, key="n", period="1s", feed_timeout="off", ride_out="1m")
    b = cluster.serve("b")
    api = Description(a)
    group = "/groups/{group}"
    api.call(b, "PUT", f"{group}/candidate", 201, json={"key": "n", "period": "1s"})
    api.call(b, "PUT", f"{group}/candidate", 200)
    api.call(a, "POST", f"{group}/tuples", 200, body='{"n": 5}')
    api.call(a, "POST", f"{group}/tuples", 400, body="oops")
    api.call(a, "GET", f"{group}/tuples", 410, "?after=1")
    api.call(b, "GET", f"{group}/tuples", 307)
    api.call(b, "GET", f"{group}/is-leader", 503)
    api.call(a, "OPTIONS", f"{group}/is-leader", 200)
    api.call(
        a, "PUT", f"{group}/services/{{service}}", 200, json={"instance": "i", "running": False}
    )
    for method, path in api.operations:
        if method == "GET":
            api.call(a, method, path, 200)
    api.call(a, "DELETE", f"{group}/services/{{service}}", 204, "?instance=i")
    wait_for(lambda: len(a.get("/groups/g").json["candidates"]) == 2)
    api.call(a, "POST", f"{group}/handover", 409, json={"if_epoch": 1})
    api.call(a, "POST", f"{group}/handover", 200, json={"to": "b"})
    api.call(a, "PUT", f"{group}/pin", 200, json={"to": "b", "for": "1h"})
    api.call(a, "DELETE", f"{group}/pin", 200)
    api.call(a, "POST", "/rebalance", 200, "?dry_run=true")
    api.call(a, "DELETE", group, 409)
    api.call(a, "GET", f"{group}/history", 200)
    api.call(a, "POST", "/confirmations", 200, "?asker=1&witness=2")
    api.call(a, "PUT", "/nodes/{node}/drain", 200)
    api.call(a, "DELETE", "/nodes/{node}/drain", 200)
    api.call(a, "DELETE", f"{group}/candidate", 204)
    api.call(a, "GET", group, 200)
    assert api.exercised == set(api.operations)

    with pytest.raises(AssertionError):
        api.check({**b.status("g"), "new": 1}, {"$ref": "#/components/schemas/LeaderStatus"}, "")


def test_the_dashboard_is_compiled_in_and_needs_no_token(cluster):
    a = cluster.serve("a", token="admin-secret")
    a.headers = {}
    web = ROOT / "web"
    types = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
    files = {f"/{file.relative_to(web)}": file for file in web.rglob("*") if file.suffix in types}
    for path, file in {**files, "/?from=a-link": web / "index.html"}.items():
        response = a.get(path)
        assert response.body == file.read_bytes()
        assert response.headers.get_content_type() == types[file.suffix]
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    assert a.get("/../web/index.html").status == 404
