#!/usr/bin/env python3
"""A singleton service over HTTP. Of all the copies that run, one at a time does the work.

Usage: http_service.py http://127.0.0.1:7420/groups/GROUP/services/NAME
A token, if the node needs one, comes from PGBATON_TOKEN.
"""

import json
import os
import signal
import sys
import threading
import time
import urllib.error
import urllib.request
import uuid
from http.client import HTTPException
from typing import Any

STEP_SECONDS = 0.1  # the longest that one piece of work takes
INSTANCE = uuid.uuid4().hex
# A proxy from the environment would see the token.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def work(epoch: int) -> None:
    """One piece of your work. Give `epoch` to pgbaton.fence() when you write."""
    print(f"working in epoch {epoch}", flush=True)
    time.sleep(STEP_SECONDS / 2)


def now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)  # it runs on while the machine sleeps


class Worker(threading.Thread):
    """Watches its own deadline, so it stops in time even if the node never answers again."""

    def __init__(self, epoch: int, deadline: float) -> None:
        super().__init__()
        self.epoch, self.deadline, self.wanted = epoch, deadline, True

    def run(self) -> None:
        while self.wanted and now() + STEP_SECONDS < self.deadline:
            work(self.epoch)


def call(method: str, url: str, body: object = None) -> Any:
    """The node's answer, or None."""
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("PGBATON_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    data = json.dumps(body).encode() if body else None
    try:
        request = urllib.request.Request(url, data, headers, method=method)
        with DIRECT.open(request, timeout=30) as response:
            return json.loads(response.read() or "null")
    except (OSError, HTTPException) as error:
        cause = error.read().decode() if isinstance(error, urllib.error.HTTPError) else error
        print(f"{method} {url}: {cause}", file=sys.stderr)
        time.sleep(0.2)
        return None


def main(url: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    worker: Worker | None = None
    try:
        while True:
            running = worker is not None and worker.is_alive()
            epoch = worker.epoch if worker else None
            sent = now()
            answer = call("PUT", url, {"instance": INSTANCE, "running": running, "epoch": epoch})
            if not answer:
                continue
            deadline = sent + answer["valid_ms"] / 1000
            if worker and running:
                worker.deadline, worker.wanted = deadline, worker.wanted and answer["run"]
                if not worker.wanted:
                    worker.join(STEP_SECONDS)
            elif answer["run"]:
                worker = Worker(answer["epoch"], deadline)
                worker.start()
    except KeyboardInterrupt:
        if worker:
            worker.wanted = False
            if worker.is_alive():
                worker.join()
        call("DELETE", f"{url}?instance={INSTANCE}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
