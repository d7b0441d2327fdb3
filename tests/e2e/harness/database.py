"""SQL through psql, and the address at which nodes find their schema."""

import contextlib
import json
import queue
import re
import secrets
import subprocess
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from .closing import Closing
from .ports import HOST
from .process import clean_environment
from .waiting import TIMEOUT

if TYPE_CHECKING:
    from .postgres import Postgres

FAILURE = re.compile(r"(?:psql:\S* )?(?:(?:ERROR|FATAL|PANIC):  (\w{5}): |error: )")


def quote_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class SqlError(Exception):
    def __init__(self, message: str, sqlstate: str | None) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


class Session(Closing):
    """One connection that stays open, so it can hold a transaction or a lock.

    A result is text: one line per row, with | between columns, t and f for booleans, and nothing
    for null. All the statements sent together are run; then the first error raises SqlError.
    """

    def __init__(self, psql: list[str]) -> None:
        self._end_mark = secrets.token_hex(8)
        self._output: queue.Queue[str | None] = queue.Queue()
        self._psql = subprocess.Popen(
            [*psql, "-XAtqw", "--set=VERBOSITY=verbose"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
            env=clean_environment(
                {
                    "LC_ALL": "C",
                    "PGCLIENTENCODING": "UTF8",
                    "PGOPTIONS": "-c client_min_messages=error",
                }
            ),
        )
        threading.Thread(target=self._read, daemon=True).start()

    def sql(self, statements: str, timeout: float = TIMEOUT) -> str:
        self.send(statements)
        return self.result(timeout)

    def send(self, statements: str) -> None:
        """Starts statements that may block; result() collects what they return."""
        assert self._psql.stdin
        with contextlib.suppress(BrokenPipeError):
            self._psql.stdin.write(f"{statements}\n;\n\\echo {self._end_mark}\n")
            self._psql.stdin.flush()

    def result(self, timeout: float = TIMEOUT) -> str:
        lines = []
        try:
            while (line := self._output.get(timeout=timeout)) not in (None, self._end_mark):
                lines.append(str(line))
        except queue.Empty:
            raise TimeoutError(f"no result from PostgreSQL within {timeout:g} s") from None
        text = "\n".join(lines)
        failure = next(filter(None, map(FAILURE.match, lines)), None)
        if line is None:
            self._output.put(None)
        if failure or line is None:
            raise SqlError(text or "the connection is closed", failure[1] if failure else None)
        return text

    def close(self) -> None:
        assert self._psql.stdin
        with contextlib.suppress(BrokenPipeError):
            self._psql.stdin.close()
        try:
            self._psql.wait(0.5)
        except subprocess.TimeoutExpired:
            self._psql.kill()
            self._psql.wait()

    def _read(self) -> None:
        assert self._psql.stdout
        with self._psql.stdout as output:
            for line in output:
                self._output.put(line.removesuffix("\n"))
        self._output.put(None)


class SqlClient(ABC):
    """Single statements, each on a connection of its own."""

    @abstractmethod
    def session(self, user: str | None = None, dbname: str | None = None) -> Session:
        """Opens a connection, for the caller to close."""

    def sql(self, statements: str, user: str | None = None, dbname: str | None = None) -> str:
        """Returns text, as Session.sql() does."""
        with self.session(user, dbname) as session:
            return session.sql(statements)

    def rows(self, query: str) -> list[dict[str, Any]]:
        """Returns the rows of one SELECT with their JSON types."""
        rows: list[dict[str, Any]] = json.loads(
            self.sql(f"SELECT coalesce(json_agg(r), '[]') FROM ({query}) r")
        )
        return rows


@dataclass(frozen=True)
class Database(SqlClient):
    """A schema on a server. SQL runs as the nodes' role, with the schema on its search_path."""

    server: "Postgres"
    schema: str
    port: int | None = None

    @property
    def url(self) -> str:
        return self.url_for(self.server.role, self.server.password)

    def url_for(self, user: str, password: str) -> str:
        login = f"{quote(user, safe='')}:{quote(password, safe='')}"
        return f"postgresql://{login}@{HOST}:{self.port or self.server.port}/{self.server.dbname}"

    def via(self, port: int) -> "Database":
        """The same schema, which nodes reach through a proxy or a pooler on that port."""
        return replace(self, port=port)

    def session(self, user: str | None = None, dbname: str | None = None) -> Session:
        session = self.server.session(user or self.server.role, dbname)
        try:
            session.sql(f"SET search_path = {quote_identifier(self.schema)}, public")
        except BaseException:
            session.close()
            raise
        return session
