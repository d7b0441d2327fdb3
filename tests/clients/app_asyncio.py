"""An application on pgbaton.AsyncNode that does as apps.py tells it."""

import asyncio
import contextlib
import json
import signal
import sys
import time
from typing import Any

import pgbaton
from app_threads import DONE, HOLD, OPTIONS, STEP_SECONDS, describe, note, say, step

readers: list[asyncio.Task[None]] = []


async def work(term: pgbaton.AsyncTerm) -> None:
    with contextlib.suppress(asyncio.CancelledError):
        while term.active:
            step(term.epoch)
            if DONE.exists():
                return
            await asyncio.sleep(STEP_SECONDS)
        await asyncio.Event().wait()  # Only the cancellation ends this.
    note(term.epoch, "term")
    while HOLD.exists():
        note(term.epoch, "closing")
        await asyncio.sleep(STEP_SECONDS)
    note(term.epoch, "closed")


async def read(node: pgbaton.AsyncNode, group: str, after: str | None) -> None:
    try:
        async for item in node.stream(group, after=after, start="oldest"):
            say(item=item)
        say(ended=None)
    except pgbaton.Error as error:
        say(ended=describe(error))


async def consume(node: pgbaton.AsyncNode, term: pgbaton.AsyncTerm) -> None:
    try:
        async for _ in node.stream("g"):
            note(term.epoch, "work")
            time.sleep(STEP_SECONDS)  # as a synchronous database driver does
    finally:
        note(term.epoch, "closed")


async def obey(node: pgbaton.AsyncNode, verb: str, *words: Any) -> object:
    if verb == "lead":
        await node.run_when_leader(words[0], work)
    elif verb == "consume":
        await node.run_when_leader("g", lambda term: consume(node, term))
    elif verb == "stream":
        readers.append(asyncio.create_task(read(node, *words)))
    elif verb == "send":
        return (await node.send(*words))._asdict()
    else:
        return await getattr(node, verb)(*words)
    return None


async def main() -> None:
    try:
        node = await pgbaton.AsyncNode(**OPTIONS).start()
    except pgbaton.Error as error:
        return say(reply=describe(error))
    loop = asyncio.get_running_loop()
    commands = asyncio.StreamReader(limit=1 << 24)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(commands), sys.stdin)
    loop.add_signal_handler(signal.SIGINT, commands.set_exception, InterruptedError())
    say(reply=None)
    try:
        async for line in commands:
            try:
                say(reply=await obey(node, *json.loads(line)))
            except (pgbaton.Error, ValueError) as error:
                say(reply=describe(error))
    except InterruptedError:
        await node.close()


asyncio.run(main())
