"""The calls of a node as SQL, for tests that play its part."""

import itertools
import json
import subprocess
from typing import Any

from harness.database import Database, Session

_numbers = itertools.count(1)


def call(function: str, session: int = 0, **fields: Any) -> str:
    request = {"path": "", "lease_ms": 2000, "session": session, "call": next(_numbers), **fields}
    return f"SELECT {function}('{json.dumps(request)}')"


def join(session: int, group: str = "g", **fields: Any) -> str:
    """Opens a session named after its number, such as n1, and makes it a candidate."""
    opened = call("open_session", session, id=f"n{session}", host="", version="", **fields)
    claims = [{"name": group, "standing": "ready"}]
    return f"{opened}; {call('report', session, claims=claims, **fields)}"


def ask(db: Database | Session, statements: str) -> Any:
    """The reply to the last of the calls."""
    return json.loads(db.sql(statements).splitlines()[-1])


def dump(db: Database, *options: str) -> str:
    program = str(db.server.programs / "pg_dump")
    return subprocess.check_output([program, "-O", "-n", db.schema, *options, db.url], text=True)
