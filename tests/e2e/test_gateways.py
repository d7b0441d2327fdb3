"""What can stand between a node and the commands that call it: proxies and gateways."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from tuples import leader, numbered, wait_key

PAGE = b"<html>\n<body>Please sign in</body>\n</html>\n"


class Gateway(HTTPServer):
    """Gives every GET the same reply, and keeps the requests."""

    def __init__(self, status, content_type, body):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.server.requests.append(self.path)
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.end_headers()
                with contextlib.suppress(ConnectionError):
                    self.wfile.write(body)

        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


def test_a_proxy_in_the_environment_is_not_used(cluster):
    proxy = cluster.own(Gateway(502, "text/html", PAGE))
    a = leader(cluster, token="secret")
    a.feed("g", numbered(1, 1))
    options = {"token": "secret", "env": {"http_proxy": proxy.url, "ALL_PROXY": proxy.url}}
    assert cluster.cli("status", "g", url=a.url, **options).returncode == 0
    assert wait_key(cluster.tail("g", **options), 1) == [1]
    assert proxy.requests == []


@pytest.mark.parametrize("content_type, body", [("text/html", PAGE), ("application/json", b"{}\n")])
def test_a_success_that_is_not_from_a_node_is_an_error(cluster, content_type, body):
    gateway = cluster.own(Gateway(200, content_type, body))
    leader(cluster, key=None, advertise=gateway.url)
    for words in (["tail", "g"], ["status", "--url", gateway.url]):
        command = cluster.cli(*words)
        assert (command.returncode, command.stdout) == (1, "")
        assert "is this a pgbaton node" in command.log


@pytest.mark.parametrize("status", [302, 410, 502])
def test_a_gateways_refusal_is_logged_and_is_no_gap(cluster, status):
    gateway = cluster.own(Gateway(status, "text/html", PAGE * 1000))
    leader(cluster, advertise=gateway.url)
    tail = cluster.tail("g", after=1)
    tail.wait_log(f"HTTP {status}")
    assert (tail.stop(), tail.stdout) == (0, "") and "gap" not in tail.log
