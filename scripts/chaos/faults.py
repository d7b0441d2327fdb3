"""The faults. Each strikes, yields for as long as it is to last, and then ends or repairs it."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from harness import Node, Proxy

from .floods import flooding, flooding_crowded_node
from .outages import riding_out
from .stage import GROUP, LEASE_SECONDS, RIDERS, Member, Stage

Course = Iterator[None]
Action = Callable[[Stage, Member], Course]


class Layer(IntEnum):
    """Faults of different layers may coincide. They strike in this order and end in reverse."""

    OPERATOR = 1
    STREAM = 2
    PROCESS = 3
    PEERS = 4
    LINK = 5
    DATABASE = 6
    CLIENTS = 7


@dataclass(frozen=True)
class Fault:
    name: str
    layer: Layer
    strike: Callable[[Stage, Member], AbstractContextManager[None]]
    aimed: bool  # at a node
    short_lived: bool  # never aimed at a long-lived node, whose memory is watched
    alone: bool  # it needs the other layers in working order


FAULTS: dict[str, Fault] = {}


def fault(
    layer: Layer, aimed: bool = True, short_lived: bool = False, alone: bool = False
) -> Callable[[Action], Action]:
    def register(action: Action) -> Action:
        name = action.__name__.replace("_", "-")
        FAULTS[name] = Fault(
            name, layer, contextlib.contextmanager(action), aimed, short_lived, alone
        )
        return action

    return register


def signal_helpers(member: Member, name: str, number: int) -> None:
    for pid in member.node.tree():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{pid}/comm").read_text().strip() == name:
                os.kill(pid, number)


def set_priority(node: Node, priority: int) -> bool:
    return node.put(f"/groups/{GROUP}/candidate", json={"priority": priority}).status == 200


@fault(Layer.OPERATOR, aimed=False)
def handover(stage: Stage, _: Member) -> Course:
    command = stage.cluster.start("handover", GROUP, "--timeout", "5s", db=stage.servers.db)
    yield
    stage.wait(lambda: not command.running, "the handover to end")


@fault(Layer.OPERATOR)
def drain(stage: Stage, member: Member) -> Course:
    stage.command("drain", member.name, "--timeout", "100ms")
    yield
    stage.wait(lambda: stage.command("drain", member.name, "--undo"), "the drain to be undone")


@fault(Layer.OPERATOR)
def pin(stage: Stage, member: Member) -> Course:
    """It has an end, because a promotion may lose the commit that undoes it."""
    stage.command("pin", GROUP, "--to", member.name, "--for", "5s", "--timeout", "100ms")
    yield
    stage.wait(lambda: stage.command("pin", GROUP, "--undo"), "the pin to be undone")


@fault(Layer.OPERATOR)
def rebalance(stage: Stage, member: Member) -> Course:
    """Another node than the one aimed at gets a higher priority for a while."""
    favourite = stage.members["b" if member.name == "a" else "a"].node
    stage.wait(lambda: set_priority(favourite, 1), "the priority to be raised")
    command = stage.cluster.start("rebalance", "--timeout", "5s", db=stage.servers.db)
    yield
    stage.wait(lambda: not command.running, "the rebalancing to end")
    stage.wait(lambda: set_priority(favourite, 0), "the priority to be lowered")


@fault(Layer.OPERATOR, aimed=False)
def forget(stage: Stage, _: Member) -> Course:
    """The group has candidates, unless they have all just lost their sessions."""
    command = stage.cluster.start("forget", GROUP, db=stage.servers.db)
    yield
    stage.wait(lambda: not command.running, "the attempt to forget to end")


@fault(Layer.STREAM)
def stall_feed(_: Stage, member: Member) -> Course:
    member.producer.stalled = True
    yield
    member.producer.stalled = False


@fault(Layer.STREAM, aimed=False)
def freeze_consumer(stage: Stage, _: Member) -> Course:
    stage.consumer.freeze()
    yield
    stage.consumer.signal(signal.SIGCONT)


@fault(Layer.STREAM, aimed=False)
def kill_sink(stage: Stage, _: Member) -> Course:
    stage.journal.sinks.pop().kill()
    yield
    stage.journal.sinks.append(stage.journal.start_sink())


@fault(Layer.PROCESS, short_lived=True)
def kill(stage: Stage, member: Member) -> Course:
    member.node.kill()
    yield
    stage.restart(member)


@fault(Layer.PROCESS, short_lived=True)
def kill_host(stage: Stage, member: Member) -> Course:
    member.node.kill(tree=True)
    yield
    stage.restart(member)


@fault(Layer.PROCESS, short_lived=True)
def stop(stage: Stage, member: Member) -> Course:
    member.node.term()
    yield
    stage.restart(member)


@fault(Layer.PROCESS)
def freeze(_: Stage, member: Member) -> Course:
    member.node.freeze()
    yield
    member.node.signal(signal.SIGCONT)


@fault(Layer.PROCESS)
def kill_warden(_: Stage, member: Member) -> Course:
    signal_helpers(member, "baton-warden", signal.SIGKILL)
    yield


@fault(Layer.PROCESS)
def freeze_warden(_: Stage, member: Member) -> Course:
    signal_helpers(member, "baton-warden", signal.SIGSTOP)
    yield
    member.node.thaw()


@fault(Layer.PROCESS)
def freeze_node_and_warden(_: Stage, member: Member) -> Course:
    member.node.freeze()
    signal_helpers(member, "baton-warden", signal.SIGSTOP)
    yield
    member.node.thaw()


@fault(Layer.PROCESS)
def kill_keeper(_: Stage, member: Member) -> Course:
    signal_helpers(member, "baton-keeper", signal.SIGKILL)
    yield


@fault(Layer.PEERS)
def cut_from_peers(_: Stage, member: Member) -> Course:
    """One way: it can still ask the others."""
    member.inbound.cut()
    yield
    member.inbound.heal()


@fault(Layer.PEERS)
def delay_confirmations(_: Stage, member: Member) -> Course:
    member.inbound.delay(0.3 * LEASE_SECONDS, "down")
    yield
    member.inbound.heal()


@fault(Layer.LINK)
def cut_link(_: Stage, member: Member) -> Course:
    member.link.cut()
    yield
    member.link.heal()


@fault(Layer.LINK)
def refuse_link(_: Stage, member: Member) -> Course:
    member.link.refuse()
    yield
    member.link.heal()


@fault(Layer.LINK)
def slow_link(_: Stage, member: Member) -> Course:
    member.link.delay(0.25)
    yield
    member.link.heal()


@fault(Layer.LINK)
def hold_calls(_: Stage, member: Member) -> Course:
    held = member.link.hold("up")
    yield
    held.release()


@fault(Layer.LINK)
def hold_replies(_: Stage, member: Member) -> Course:
    held = member.link.hold("down")
    yield
    held.release()


@fault(Layer.LINK)
def drop_notifications(_: Stage, member: Member) -> Course:
    member.link.drop_notifications()
    yield
    member.link.drop_notifications(False)


@fault(Layer.DATABASE, aimed=False)
def end_connections(stage: Stage, _: Member) -> Course:
    stage.servers.primary.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'pgbaton'"
    )
    yield


@fault(Layer.DATABASE, aimed=False)
def step_clock(stage: Stage, _: Member) -> Course:
    """Only forward: a step back, followed by lost commits, is outside the promise on epochs."""
    stage.servers.step_clock(3600)
    yield


@fault(Layer.DATABASE, alone=True)
def cut_link_and_step_clock(stage: Stage, member: Member) -> Course:
    """By the server's clock the lease is over at once, while its owner still counts on it."""
    member.link.cut()
    stage.servers.step_clock(3600)
    yield
    member.link.heal()


@fault(Layer.DATABASE, aimed=False)
def restart_database(stage: Stage, _: Member) -> Course:
    stage.servers.primary.restart()
    yield


@fault(Layer.DATABASE, aimed=False)
def crash_database(stage: Stage, _: Member) -> Course:
    stage.servers.primary.crash()
    yield
    stage.servers.primary.start()


@fault(Layer.DATABASE, aimed=False)
def promote(stage: Stage, _: Member) -> Course:
    stage.servers.catch_up()
    stage.servers.fail_over()
    yield


@fault(Layer.DATABASE, aimed=False, alone=True)
def promote_stale_replica(stage: Stage, _: Member) -> Course:
    """The new primary has missed a takeover, and cannot reach the node that won it."""
    stage.servers.catch_up()
    stage.servers.primary.end_replication()
    stage.hand_over("b" if stage.leader != "b" else "d")
    hidden = stage.members[stage.leader].link
    stage.servers.fail_over_at_once(hidden)
    yield
    hidden.heal()


@fault(Layer.DATABASE, short_lived=True, alone=True)
def promote_lagging_replica(stage: Stage, member: Member) -> Course:
    """The new primary lacks tuples that each node has acknowledged, and one of them has died."""
    stage.servers.catch_up()
    stage.servers.primary.end_replication()
    batches, known = stage.journal.batches, len(stage.journal.batches) + 1
    stage.wait(
        lambda: all([node] in (batch.nodes for batch in batches[known:]) for node in stage.nodes()),
        "each node to have tuples of its own",
    )
    member.node.kill()
    stage.servers.fail_over()
    yield
    stage.restart(member)


@fault(Layer.DATABASE, aimed=False, alone=True)
def silent_outage(stage: Stage, _: Member) -> Course:
    with riding_out(stage, Proxy.cut):
        yield


@fault(Layer.DATABASE, aimed=False, alone=True)
def promote_in_outage(stage: Stage, _: Member) -> Course:
    stage.servers.catch_up()
    with riding_out(stage, Proxy.refuse):
        stage.servers.catch_up()
        stage.servers.fail_over()
        yield


@fault(Layer.DATABASE, alone=True)
def partition_in_outage(stage: Stage, member: Member) -> Course:
    """While all ride, they lose each other. Then all but one get the database back."""
    members = stage.members.values()
    for each in members:
        each.link.cut()
    stage.pause(LEASE_SECONDS)
    for each in members:
        each.inbound.cut()
        if each is not member:
            each.link.heal()
    stage.pause(LEASE_SECONDS)
    yield
    for each in members:
        each.inbound.heal()
        each.link.heal()


@fault(Layer.DATABASE, aimed=False, alone=True)
def promote_stale_replica_past_riders(stage: Stage, _: Member) -> Course:
    """The new primary has missed a takeover, and the winner and its witnesses do not reach it."""
    stage.hand_over("d")
    stage.servers.catch_up()
    stage.servers.primary.end_replication()
    stage.hand_over("b")
    hidden = [stage.members[name].link for name in RIDERS]
    stage.servers.fail_over_at_once(*hidden)
    stage.pause(2 * LEASE_SECONDS)
    yield
    for link in hidden:
        link.heal()


@fault(Layer.CLIENTS, short_lived=True, alone=True)
def flood_connections(stage: Stage, member: Member) -> Course:
    """The allocator may keep what the connections used, and a later leak would hide in that."""
    with flooding(stage, member.node, stage.servers.db, "connections"):
        yield


@fault(Layer.CLIENTS, aimed=False, alone=True)
def flood_metrics(stage: Stage, _: Member) -> Course:
    with flooding_crowded_node(stage, "metrics"):
        yield


@fault(Layer.CLIENTS, aimed=False, alone=True)
def flood_listings(stage: Stage, _: Member) -> Course:
    with flooding_crowded_node(stage, "listings"):
        yield


@fault(Layer.CLIENTS, aimed=False, alone=True)
def flood_uploads(stage: Stage, _: Member) -> Course:
    with flooding_crowded_node(stage, "uploads"):
        yield
