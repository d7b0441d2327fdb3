"""etcd, Consul, NATS and nginx, each on loopback ports of its own."""

import json
import re
import shutil
import socket
import subprocess
from dataclasses import dataclass

from harness import Cluster, Process, request, wait_for
from harness.ports import HOST

NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
    access_log off;
    keepalive_requests 1000000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen %s:%d;
        default_type application/json;
        return 200 '%s';
    }
}
"""


@dataclass(frozen=True)
class Peer:
    process: Process
    port: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"


def has_consul() -> bool:
    """Debian has no package of it, so the benchmark does not install it."""
    return shutil.which("consul") is not None


def peer_versions() -> str:
    commands = {"etcd": "etcd --version", "NATS": "nats-server -v", "nginx": "nginx -v"}
    commands |= {"Consul": "consul version"} if has_consul() else {}
    return ", ".join(
        name + " " + re.findall(r"\d+\.\d+\.\d+", subprocess.getoutput(command))[0]
        for name, command in commands.items()
    )


def _listening(process: Process, port: int) -> Peer:
    def accepts() -> bool:
        assert process.running, f"{process.name} did not start"
        socket.create_connection((HOST, port)).close()
        return True

    wait_for(accepts, f"{process.name} to listen", interval=0.01)
    return Peer(process, port)


def start_etcd(cluster: Cluster) -> Peer:
    """One member with the default settings, so it syncs its log."""
    port = cluster.port()
    clients, members = f"http://{HOST}:{port}", f"http://{HOST}:{cluster.port()}"
    command = [
        "etcd",
        f"--data-dir={cluster.folder}/etcd",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={members}",
        f"--initial-advertise-peer-urls={members}",
        f"--initial-cluster=default={members}",
    ]
    etcd = _listening(cluster.spawn("etcd", command), port)
    wait_for(lambda: request("GET", f"{clients}/health").status == 200, "etcd to elect itself")
    return etcd


def start_consul(cluster: Cluster) -> Peer:
    """One server that syncs its log, which `-dev` would not, and that asks nobody for updates."""
    port = cluster.port()
    used = {"http": port, "server": cluster.port(), "serf_lan": cluster.port()}
    settings = {
        "server": True,
        "bootstrap": True,
        "node_name": "bench",
        "data_dir": f"{cluster.folder}/consul",
        "bind_addr": HOST,
        "client_addr": HOST,
        "ports": used | {"serf_wan": -1, "dns": -1, "grpc": -1},
        "disable_update_check": True,
    }
    config = cluster.folder / "consul.json"
    config.write_text(json.dumps(settings))
    consul = _listening(cluster.spawn("consul", ["consul", "agent", "-config-file", config]), port)
    checks = f"{consul.url}/v1/health/node/bench"
    wait_for(lambda: "passing" in request("GET", checks).text, "Consul to elect itself", 60)
    return consul


def start_nats(cluster: Cluster, *flags: object) -> Peer:
    port = cluster.port()
    command = ["nats-server", "--addr", HOST, "--port", port, *flags]
    return _listening(cluster.spawn("nats", command), port)


def _call_jetstream(nats: Peer, subject: str, body: object) -> None:
    text = json.dumps(body)
    with socket.create_connection((HOST, nats.port), 30) as link, link.makefile("rb") as replies:
        hello = 'CONNECT {"verbose":false}\r\nSUB reply 1\r\n'
        link.sendall(f"{hello}PUB $JS.API.{subject} reply {len(text)}\r\n{text}\r\n".encode())
        reply = next(line for line in replies if line.startswith(b"{"))
    assert "error" not in json.loads(reply), reply


def start_jetstream(cluster: Cluster) -> Peer:
    """Stores the subject t in files, drops repeated ids, and pushes the rest to the subject out."""
    nats = start_nats(cluster, "--jetstream", "--store_dir", cluster.folder)
    stream = {"name": "s", "subjects": ["t"], "storage": "file", "duplicate_window": 3600 * 10**9}
    _call_jetstream(nats, "STREAM.CREATE.s", stream)
    consumer = {"durable_name": "c", "deliver_subject": "out", "ack_policy": "none"}
    _call_jetstream(nats, "CONSUMER.DURABLE.CREATE.s.c", {"stream_name": "s", "config": consumer})
    return nats


def start_nginx(cluster: Cluster, body: str) -> Peer:
    """One process that answers every request with `body`, from memory."""
    port = cluster.port()
    config = cluster.folder / "nginx.conf"
    config.write_text(NGINX_CONFIG % (HOST, port, body))
    command = ["nginx", "-e", "stderr", "-p", cluster.folder, "-c", config]
    return _listening(cluster.spawn("nginx", command), port)
