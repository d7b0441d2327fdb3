"""Ports that no other program is given."""

import socket

HOST = "127.0.0.1"

_placeholders: dict[int, socket.socket] = {}


def reserve_port() -> int:
    """Returns a loopback port that stays ours until release_port() or the end of this process.

    A socket that is bound but does not listen keeps the kernel from handing the port out, yet lets
    a server with SO_REUSEADDR listen on it. While that server is down, connections are refused.
    """
    placeholder = socket.socket()
    placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    placeholder.bind((HOST, 0))
    port: int = placeholder.getsockname()[1]
    _placeholders[port] = placeholder
    return port


def release_port(port: int) -> None:
    if port in _placeholders:
        _placeholders.pop(port).close()
