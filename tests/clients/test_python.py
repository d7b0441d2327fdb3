"""Interruption and cancellation, which only the Python client has."""

import signal
import subprocess
import sys

import pytest
from apps import path_with_program
from harness import holds_for, wait_for
from harness.cluster import ROOT
from singletons import wait_candidates

pytestmark = pytest.mark.unsanitized


def start(cluster, program, *words):
    env = {"PATH": path_with_program(), "PYTHONPATH": str(ROOT / "clients/python")}
    return cluster.spawn("a", [sys.executable, "-uc", program, *words], env, stdin=subprocess.PIPE)


INTERRUPTED_STOP = """
import os, time, pgbaton
def work(term):
    print("working")
    term.sleep()
    print("closing")
    while not os.path.exists("finish"):
        time.sleep(0.02)
with pgbaton.Node(id="a", lease="2s", stop_timeout="100ms") as node:
    service = node.run_when_leader("g", work)
    while not os.path.exists("stop"):
        time.sleep(0.02)
    service.stop()
"""


def test_ctrl_c_during_stop_still_holds_the_lease_for_the_work(cluster):
    a = start(cluster, INTERRUPTED_STOP)
    a.wait_lines(1)
    log = cluster.epoch_log()
    cluster.run("b", "g", log.command())
    wait_candidates(cluster, 2)
    (cluster.folder / "stop").touch()
    a.wait_lines(2)
    a.signal(signal.SIGINT)
    holds_for(lambda: a.running and not log.entries(), 2.5, "the wait for the work")
    (cluster.folder / "finish").touch()
    log.wait_epoch(node="b")


CLOSING_WORK = """
import time, pgbaton
node = pgbaton.Node()
def work(term):
    node.close()
    time.sleep(0.2)
    print("active", term.active)
node.run_when_leader("g", work)
node.wait()
print("closed")
time.sleep(600)
"""


def test_work_may_close_its_own_node(cluster):
    a = start(cluster, CLOSING_WORK)
    assert a.wait_lines(2) == [b"active False", b"closed"]
    assert not a.children()


CANCELLED_START = """
import asyncio, logging, pgbaton
logging.basicConfig(level="INFO")
async def main():
    task = asyncio.create_task(pgbaton.AsyncNode(group="g").start())
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.sleep(600)
asyncio.run(main())
"""


def test_a_cancelled_start_leaves_no_node(cluster):
    a = start(cluster, CANCELLED_START)
    a.wait_log("listening")
    wait_for(lambda: not a.children(), "its node to exit")


CANCELLED_SEND = """
import asyncio, contextlib, sys, pgbaton
async def main():
    async with pgbaton.AsyncNode(url=sys.argv[1]) as node:
        print("started")
        await asyncio.to_thread(input)
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(node.send("g", "{}"), 0.3)
        print("cancelled")
        await asyncio.sleep(600)
asyncio.run(main())
"""


def test_a_cancelled_send_is_not_sent_again(cluster):
    node = cluster.serve("n", "g")
    node.wait_leading("g")
    reader = node.stream("/groups/g/stream")
    proxy = cluster.proxy(node.port)
    a = start(cluster, CANCELLED_SEND, f"http://127.0.0.1:{proxy.port}")
    a.wait_lines(1)
    proxy.refuse()
    a.write("\n")
    a.wait_lines(2)
    proxy.heal()
    holds_for(lambda: not reader.json, 1, "an empty stream")


BUSY_READER = """
import asyncio, time, pgbaton
async def read(node, late):
    async for item in node.stream("g", start="oldest"):
        if int(item.key) >= 10_000:
            asyncio.current_task().cancel()
            late.append(item)
            time.sleep(0.01)
async def main():
    async with pgbaton.AsyncNode(group="g", key="n") as node:
        await node.send("g", ({"n": n} for n in range(20_000)))
        late = []
        await asyncio.wait([asyncio.create_task(read(node, late))])
        print(len(late))
asyncio.run(main())
"""


def test_a_cancellation_arrives_in_the_middle_of_a_batch(cluster):
    a = start(cluster, BUSY_READER)
    assert (a.wait(), a.stdout) == (0, "1\n")
