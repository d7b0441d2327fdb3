"""Leader election and streams on PostgreSQL. Start with Node, or with AsyncNode for asyncio."""

from ._asyncio import AsyncNode, AsyncService, AsyncTerm
from ._errors import Error, GapError, RequestError, StartError, UnavailableError
from ._node import Node
from ._service import Service, Term
from ._tuples import Counts, Item

__all__ = [
    "AsyncNode",
    "AsyncService",
    "AsyncTerm",
    "Counts",
    "Error",
    "GapError",
    "Item",
    "Node",
    "RequestError",
    "Service",
    "StartError",
    "Term",
    "UnavailableError",
]
