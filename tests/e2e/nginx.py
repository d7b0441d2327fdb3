"""examples/nginx.conf and examples/stream.html, with real nginx and shorter waits."""

import re
import shutil
from collections.abc import Sequence

from harness import Cluster, Node, request, wait_for
from harness.cluster import ROOT

KEEPALIVE = "keepalive=500ms"
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def start_nginx_with(cluster: Cluster, servers: str) -> None:
    folder = cluster.folder
    paths = "".join(f"{name}_temp_path {folder}/{name};" for name in TEMPORARY)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
        f"http {{ access_log {folder}/access.log; default_type text/html; {paths}\n{servers} }}"
    )
    nginx = shutil.which("nginx") or "/usr/sbin/nginx"
    cluster.spawn("nginx", [nginx, "-e", "stderr", "-c", folder / "nginx.conf"])


def start_nginx(cluster: Cluster, nodes: Sequence[Node], max_body: str = "16m") -> str:
    """Returns its URL."""
    folder = cluster.folder
    ports = dict(zip(["7421", "7422", "7423"], [node.port for node in nodes]))
    ports["7400"] = cluster.port()
    example = (ROOT / "examples/nginx.conf").read_text()
    example = re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: str(ports[port[0]]), example)
    example = example.replace("timeout 20s", "timeout 3s").replace("/var/www/html", str(folder))
    example = example.replace("body_size 16m", f"body_size {max_body}")
    page = (ROOT / "examples/stream.html").read_text()
    (folder / "stream.html").write_text(page.replace('/stream")', f'/stream?{KEEPALIVE}")'))
    start_nginx_with(cluster, example)
    url = f"http://127.0.0.1:{ports['7400']}"
    wait_for(lambda: request("GET", f"{url}/stream.html").status == 200, "nginx")
    return url
