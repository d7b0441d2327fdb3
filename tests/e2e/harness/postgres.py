"""A private PostgreSQL server in a temporary folder."""

import os
import pwd
import secrets
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Any

from .closing import Closing
from .database import Database, Session, SqlClient, quote_literal
from .ports import HOST, release_port, reserve_port
from .process import Environment, Process
from .scram import cheap_verifier
from .waiting import wait_for

DEFAULT_SETTINGS = {"fsync": "off", "shared_buffers": "32MB", "max_connections": 200}


def server_programs() -> Path:
    """PGBATON_TEST_PG_BIN, else the newest server of Debian's layout, else the one on PATH."""
    if chosen := os.environ.get("PGBATON_TEST_PG_BIN"):
        return Path(chosen).absolute()
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    versions = sorted(installed, key=lambda path: float(path.parts[-3]))
    initdb = str(versions[-1]) if versions else shutil.which("initdb")
    if not initdb:
        raise RuntimeError("no initdb found: install PostgreSQL or set PGBATON_TEST_PG_BIN")
    return Path(initdb).resolve().parent


def unprivileged() -> dict[str, Any]:
    """Popen's keywords for a program that refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def give_to_server(path: Path) -> None:
    """Makes a file or folder belong to the user that unprivileged() names."""
    if owner := unprivileged():
        os.chown(path, owner["user"], owner["group"])


class Postgres(Closing, SqlClient):
    """A running server. Keywords are its settings; sql() and session() act as the superuser.

    The ordinary role `role` owns the database `dbname` and has `password`. TCP connections are
    checked by the method `auth`; the socket, in a folder that only we can enter, trusts everyone.
    `env` has more variables for the server's programs. `template` is a stopped server with nothing
    in it, for those who start many: its files are copied, which is far cheaper than initdb, and
    the password is given a cheap hash.
    """

    role = "baton"
    dbname = "app"

    def __init__(
        self,
        primary: "Postgres | None" = None,
        auth: str = "scram-sha-256",
        env: Environment | None = None,
        template: "Postgres | None" = None,
        **settings: object,
    ) -> None:
        self._env: Environment = {"LC_ALL": "C", **(env or {})}
        self.programs = server_programs()
        # Not TMPDIR: the server's user must reach it, and a socket's path must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="pgbaton-pg-", dir="/tmp"))
        self.data = self.folder / "data"
        self.log_path = self.folder / "server.log"
        self.port = reserve_port()
        self.password: str = primary.password if primary else secrets.token_hex(12)
        self.process: Process | None = None
        try:
            give_to_server(self.folder)
            self._create(primary, template, auth)
            self._write_settings(
                listen_addresses=HOST, port=self.port, unix_socket_directories=self.folder
            )
            self._write_settings(**(settings if primary else DEFAULT_SETTINGS | settings))
            self.start()
            if template and not primary:
                self.sql(f"ALTER ROLE {self.role} PASSWORD '{cheap_verifier(self.password)}'")
            elif not primary:
                self.sql(
                    f"CREATE ROLE {self.role} LOGIN PASSWORD '{self.password}';"
                    f"CREATE DATABASE {self.dbname} OWNER {self.role}",
                    dbname="postgres",
                )
        except BaseException:
            self.close()
            raise

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def database(self, schema: str | None = None) -> Database:
        """A place for nodes: a schema that does not exist yet, unless one is named."""
        return Database(self, schema or f"test_{secrets.token_hex(6)}")

    def session(self, user: str | None = None, dbname: str | None = None) -> Session:
        target = ["-h", str(self.folder), "-p", str(self.port), "-U", user or "postgres"]
        return Session([str(self.programs / "psql"), *target, "-d", dbname or self.dbname])

    def start(self) -> None:
        with self.log_path.open("ab") as log:
            self.process = process = self._spawn("postgres", "-D", self.data, stderr=log)

        def accepts_connections() -> bool:
            assert process.running, f"PostgreSQL did not start:\n{self.log}"
            try:
                lines = (self.data / "postmaster.pid").read_text().splitlines()
            except FileNotFoundError:
                return False
            ours = lines[:1] == [str(process.pid)]
            return ours and lines[-1].strip() in ("ready", "standby")

        wait_for(accepts_connections, "PostgreSQL to start", timeout=60, interval=0.02)

    def stop(self) -> None:
        """A fast, clean shutdown."""
        self._end(signal.SIGINT)

    def crash(self) -> None:
        """Ends it without a checkpoint: the next start() recovers, and empties unlogged tables."""
        self._end(signal.SIGQUIT)

    def restart(self) -> None:
        self.stop()
        self.start()

    def configure(self, **settings: object) -> None:
        """Changes settings, and returns once a running server has read them."""
        self._write_settings(**settings)
        if self.process:
            with self.session() as session:
                loaded = session.sql("SELECT pg_conf_load_time()")
                session.sql("SELECT pg_reload_conf()")
                wait_for(lambda: session.sql("SELECT pg_conf_load_time()") != loaded, "a reload")

    def replica(self, **settings: object) -> "Postgres":
        """A streaming standby, for the caller to close. Set cluster_name to name it."""
        return Postgres(self, "scram-sha-256", self._env, None, **settings)

    def promote(self) -> None:
        assert self.sql("SELECT pg_promote()") == "t"

    def end_replication(self) -> None:
        """Sends no more commits to any standby."""
        rules = (self.data / "pg_hba.conf").read_text().splitlines(keepends=True)
        self.install("pg_hba.conf", "".join(r for r in rules if "replication" not in r).encode())
        self.configure()
        end_senders = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_replication"
        wait_for(lambda: self.sql(end_senders) == "0", "replication to end")

    def wait_replayed(self, primary: "Postgres") -> None:
        """Returns once this standby has all that the primary has committed so far."""
        position = primary.sql("SELECT pg_current_wal_flush_lsn()")
        query = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
        wait_for(lambda: self.sql(query) == "t", "the standby to catch up")

    def install(self, name: str, content: bytes) -> Path:
        """Writes a file that only the server may read, such as a key, into its data folder."""
        path = self.data / name
        path.write_bytes(content)
        path.chmod(0o600)
        give_to_server(path)
        return path

    def close(self) -> None:
        try:
            self.crash()
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)
            release_port(self.port)

    def _create(self, primary: "Postgres | None", template: "Postgres | None", auth: str) -> None:
        common = ["-D", self.data, "-U", "postgres", "--no-sync"]
        if primary:
            source = ["-h", primary.folder, "-p", primary.port]
            tool = self._spawn("pg_basebackup", *common, *source, "-R", "--checkpoint=fast")
        elif template:
            assert not template.process, "a running server cannot be copied"
            copy = ["cp", "-a", template.data, self.data]
            tool = Process("cp", copy, self.folder, **unprivileged())
        else:
            tool = self._spawn("initdb", *common, "--auth=trust", "--encoding=UTF8", "--locale=C")
        with tool:
            assert tool.wait(120) == 0, f"{tool.name} failed:\n{tool.log}"
        if not primary:
            rules = ["local all all trust", "local replication all trust"]
            rules += [
                f"host {database} all {HOST}/32 {auth}" for database in ("all", "replication")
            ]
            self.install("pg_hba.conf", "\n".join([*rules, ""]).encode())
            self._write_settings(password_encryption="scram-sha-256")

    def _spawn(self, program: str, *arguments: object, **popen: Any) -> Process:
        command = [self.programs / program, *arguments]
        return Process(program, command, self.folder, self._env, **unprivileged(), **popen)

    def _write_settings(self, **settings: object) -> None:
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{k} = {quote_literal(str(v))}\n" for k, v in settings.items())

    def _end(self, number: int) -> None:
        if self.process:
            with self.process as process:
                self.process = None
                process.thaw()
                process.signal(number)
                process.wait(60)
