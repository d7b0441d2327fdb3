"""Just enough of PostgreSQL's protocol to split a connection's bytes into messages."""

ENCRYPTION_REQUESTS = (80877103).to_bytes(4, "big"), (80877104).to_bytes(4, "big")


class Wire:
    """Follows both directions of one connection, until it turns out encrypted or foreign."""

    def __init__(self) -> None:
        self._opaque = False
        self._started = False
        self._asked_for_encryption = False
        self._pending = {"up": b"", "down": b""}

    def split(self, direction: str, data: bytes) -> list[tuple[bytes, bytes]]:
        """Returns the messages that data completes, as (type or b"", all its bytes)."""
        rest = self._pending[direction] + data
        messages = []
        while rest and (message := self._next(direction, rest)):
            messages.append(message)
            rest = rest[len(message[1]) :]
        self._pending[direction] = rest
        return messages

    def _next(self, direction: str, data: bytes) -> tuple[bytes, bytes] | None:
        if direction == "down" and self._asked_for_encryption:
            self._asked_for_encryption = False
            self._opaque = data[:1] != b"N"
            return b"", data[:1]
        if not self._started and (direction == "down" or data[0] != 0):
            self._opaque = True
        if self._opaque:
            return b"", data
        start = 1 if self._started else 0
        size = start + int.from_bytes(data[start : start + 4], "big")
        if len(data) < max(size, start + 4):
            return None
        if not self._started:
            self._asked_for_encryption = data[4:8] in ENCRYPTION_REQUESTS
            self._started = not self._asked_for_encryption
        return data[:start], data[:size]
