"""Real PostgreSQL servers, real pgbaton processes and faults between them, all on loopback.

The tests use it through the fixtures in tests/conftest.py. It does not import pytest, so the demo
and other scripts use it too. Whatever has a close() is a context manager.
"""

from .cluster import Cluster, Node, binary
from .database import Database, Session, SqlError, quote_identifier, quote_literal
from .epochs import EpochLog
from .ports import reserve_port
from .postgres import Postgres
from .process import Process, clean_environment
from .proxy import Proxy
from .waiting import holds_for, wait_for
from .web import Response, Stream, Upload, request

__all__ = [
    "Cluster",
    "Database",
    "EpochLog",
    "Node",
    "Postgres",
    "Process",
    "Proxy",
    "Response",
    "Session",
    "SqlError",
    "Stream",
    "Upload",
    "binary",
    "clean_environment",
    "holds_for",
    "quote_identifier",
    "quote_literal",
    "request",
    "reserve_port",
    "wait_for",
]
