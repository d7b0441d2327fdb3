"""What the tests of the HTTP server share: bare sockets, problems, metrics and TLS."""

import http.client
import socket
import ssl
import subprocess
from pathlib import Path
from typing import Any, cast

from harness import Cluster, Node, Response
from harness.closing import Closing
from harness.waiting import TIMEOUT


def connect(node: Node, data: bytes = b"") -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", node.port or 0), TIMEOUT)
    node.cluster.own(cast(Closing, connection))
    connection.sendall(data)
    return connection


def head(method: str, path: str, *headers: str, version: str = "1.1") -> bytes:
    lines = [f"{method} {path} HTTP/{version}", "Host: localhost", *headers, "", ""]
    return "\r\n".join(lines).encode()


def read_response(connection: socket.socket) -> Response:
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return Response(reply.status, reply.headers, reply.read())


def read_to_end(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def detail(response: Response, status: int) -> str:
    """Checks that the response is a problem of that status."""
    assert response.status == status, response.text
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.json["status"] == status
    return str(response.json["detail"])


def metric(node: Node, name: str, group: str | None = None) -> float:
    series = f"pgbaton_{name}" + (f'{{group="{group}"}}' if group else "")
    samples = (line.rpartition(" ") for line in node.get("/metrics").text.splitlines())
    return next(float(value) for found, _, value in samples if found == series)


def leader(cluster: Cluster, id: str = "a", group: str = "g", **settings: Any) -> Node:
    node = cluster.serve(id, group, **settings)
    node.wait_leading(group)
    return node


def make_certificate(folder: Path) -> ssl.SSLContext:
    """Writes cert.pem and key.pem, and returns a context that trusts just that certificate."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return ssl.create_default_context(cafile=folder / "cert.pem")


def serve_tls(cluster: Cluster, **settings: Any) -> Node:
    trust = make_certificate(cluster.folder)
    files: dict[str, Any] = {
        "tls_cert": cluster.folder / "cert.pem",
        "tls_key": cluster.folder / "key.pem",
    }
    node = cluster.serve("a", "g", ready=False, **files, **settings)
    node.tls = trust
    node.wait_ready()
    node.wait_leading("g")
    return node
