"""An application on pgbaton.Node that does as apps.py tells it."""

import json
import logging
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

import pgbaton

NAME, LOG, OPTIONS = sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3])
FAIL, DONE, HOLD = (Path(f"{NAME}.{order}") for order in ("fail", "done", "hold"))
STEP_SECONDS = 0.02
terms: list[pgbaton.Term] = []
logging.basicConfig(level=logging.INFO, format="logger %(levelname).4s %(message)s")


def say(**fields: object) -> None:
    os.write(1, json.dumps(fields).encode() + b"\n")


def describe(error: BaseException) -> dict[str, str]:
    return {"error": type(error).__name__, "message": str(error)}


def note(epoch: int, event: str) -> None:
    with LOG.open("a") as file:
        file.write(f"{epoch} {NAME} {os.getpid()} {event} {time.monotonic()}\n")


def step(epoch: int) -> None:
    note(epoch, "work")
    if FAIL.exists():
        raise RuntimeError("out of paper")


def work(term: pgbaton.Term) -> None:
    terms.append(term)
    while term.sleep(STEP_SECONDS):
        step(term.epoch)
        if DONE.exists():
            return
    note(term.epoch, "term")
    while HOLD.exists():
        note(term.epoch, "closing")
        time.sleep(STEP_SECONDS)
    note(term.epoch, "closed")


def read(node: pgbaton.Node, group: str, after: str | None) -> None:
    try:
        for item in node.stream(group, after=after, start="oldest"):
            say(item=item)
        say(ended=None)
    except pgbaton.Error as error:
        say(ended=describe(error))


def consume(node: pgbaton.Node, term: pgbaton.Term) -> None:
    for _ in node.stream("g", term=term):
        note(term.epoch, "work")
        time.sleep(STEP_SECONDS)
    note(term.epoch, "closed")


def fork(node: pgbaton.Node) -> None:
    """The worker exits as a program does, through its exit handlers."""
    if worker := os.fork():
        os.waitpid(worker, 0)
        return
    try:
        node.is_leader("g")
    except pgbaton.Error as error:
        say(worker=describe(error) | {"active": terms[-1].active, "slept": terms[-1].sleep(600)})
    node.close()
    sys.exit()


def obey(node: pgbaton.Node, verb: str, *words: Any) -> object:
    if verb == "lead":
        node.run_when_leader(words[0], work)
    elif verb == "consume":
        node.run_when_leader("g", lambda term: consume(node, term))
    elif verb == "stream":
        threading.Thread(target=read, args=[node, *words], daemon=True).start()
    elif verb == "send":
        return node.send(*words)._asdict()
    elif verb == "fork":
        fork(node)
    else:
        return getattr(node, verb)(*words)
    return None


def main() -> None:
    try:
        node = pgbaton.Node(**OPTIONS)
    except pgbaton.Error as error:
        return say(reply=describe(error))
    say(reply=None)
    try:
        for line in sys.stdin:
            try:
                say(reply=obey(node, *json.loads(line)))
            except (pgbaton.Error, ValueError) as error:
                say(reply=describe(error))
    except KeyboardInterrupt:
        node.close()


if __name__ == "__main__":
    main()
