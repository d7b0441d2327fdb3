"""Sends one feed to every node, at a steady pace, whatever happens to any of them."""

import threading
from collections.abc import Iterable

from harness import Node
from harness.closing import Closing

TICK_SECONDS = 0.02


class Feeder(Closing):
    def __init__(
        self, nodes: list[Node], group: str, tuples: Iterable[bytes], per_second: float
    ) -> None:
        self.sent = 0
        self._uploads = [node.upload(group) for node in nodes]
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(tuples, per_second), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self, tuples: Iterable[bytes], per_second: float) -> None:
        batch = []
        for line in tuples:
            batch.append(line)
            pause = len(batch) / per_second
            if pause >= TICK_SECONDS:
                self._send(batch)
                batch = []
                if self._stopped.wait(pause):
                    return
        self._send(batch)

    def _send(self, batch: list[bytes]) -> None:
        for upload in self._uploads[:]:
            try:
                upload.send(*batch)
            except OSError:
                self._uploads.remove(upload)
        self.sent += len(batch)
