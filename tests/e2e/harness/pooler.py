"""A real PgBouncer in front of a server."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

from .closing import Closing
from .ports import HOST
from .postgres import Postgres, give_to_server, unprivileged
from .process import Process
from .waiting import wait_for


class Pooler(Closing):
    """Listens on `port` for the server's ordinary role. Keywords are PgBouncer's settings."""

    def __init__(self, server: Postgres, port: int, host: str = HOST, **settings: object) -> None:
        program = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")
        assert program, "pgbouncer is not installed"
        self.port = port
        self.folder = Path(tempfile.mkdtemp(prefix="pgbaton-pooler-"))
        give_to_server(self.folder)
        (self.folder / "users").write_text(f'"{server.role}" "{server.password}"\n')
        settings = {
            "listen_addr": host,
            "listen_port": port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": "users",
            "pool_mode": "transaction",
        } | settings
        lines = ["[databases]", f"{server.dbname} = host={HOST} port={server.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self.folder / "pooler.ini").write_text("\n".join([*lines, ""]))
        self.process = Process("pgbouncer", [program, "pooler.ini"], self.folder, **unprivileged())

        def listens() -> bool:
            assert self.process.running, self.process.log
            with socket.create_connection((host, port)):
                return True

        try:
            wait_for(listens, "PgBouncer to listen", interval=0.02)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.process.close()
        shutil.rmtree(self.folder, ignore_errors=True)
