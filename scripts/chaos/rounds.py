"""Draws rounds of faults from a seed, and plays them."""

import contextlib
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .faults import Fault
from .stage import LEASE_SECONDS, LONG_LIVED, WORKERS, Member, Stage

COMPANION_CHANCE = 0.35
LEADER_CHANCE = 0.75
LONGEST_SECONDS = 2.2 * LEASE_SECONDS


@dataclass(frozen=True)
class Blow:
    fault: Fault
    at_leader: bool
    node: str  # if not the leader; or who is to lead first, if the leader must be spared
    then_seconds: float  # until the next blow or, after the last, until all end


def draw(seed: int, faults: list[Fault]) -> Iterator[list[Blow]]:
    """Deals the faults like cards, so that each one comes up before any comes up again."""
    dice = random.Random(seed)

    def blow(fault: Fault, longest_seconds: float) -> Blow:
        nodes = [name for name in WORKERS if not (fault.short_lived and name in LONG_LIVED)]
        at_leader = dice.random() < LEADER_CHANCE
        return Blow(fault, at_leader, dice.choice(nodes), dice.uniform(0, longest_seconds))

    while True:
        for first in dice.sample(faults, len(faults)):
            chosen = {first.layer: first}
            while not first.alone and dice.random() < COMPANION_CHANCE:
                if not (companion := dice.choice(faults)).alone:
                    chosen.setdefault(companion.layer, companion)
            *early, last = (chosen[layer] for layer in sorted(chosen))
            yield [*(blow(fault, 0.5) for fault in early), blow(last, LONGEST_SECONDS)]


def victim(stage: Stage, blow: Blow) -> Member:
    spared = blow.fault.short_lived and stage.leader in LONG_LIVED
    return stage.members[stage.leader if blow.at_leader and not spared else blow.node]


def play(stage: Stage, blows: list[Blow], announce: Callable[[Fault, str], None]) -> None:
    for blow in blows:
        if blow.fault.short_lived and blow.at_leader and stage.leader in LONG_LIVED:
            stage.hand_over(blow.node)
    with contextlib.ExitStack() as lasting:
        for blow in blows:
            member = victim(stage, blow)
            role = "leader" if member.name == stage.leader else "standby"
            announce(blow.fault, f"{role} {member.name}" if blow.fault.aimed else "")
            lasting.enter_context(blow.fault.strike(stage, member))
            stage.pause(blow.then_seconds)
    stage.wait_recovered()
