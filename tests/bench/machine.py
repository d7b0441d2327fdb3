"""Whether the machine is fit to measure on: idle before a row, and no time stolen during it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

STAT = Path("/proc/stat")
MOST_BUSY = 0.15
MOST_STOLEN = 0.05


@dataclass(frozen=True)
class Ticks:
    """Time of all processors. `stolen` is time in which the host ran something else instead."""

    working: int
    idle: int
    waiting_for_disk: int
    stolen: int

    @classmethod
    def read(cls) -> "Ticks":
        user, nice, system, idle, disk, irq, softirq, stolen = map(
            int, STAT.read_text().split()[1:9]
        )
        return cls(user + nice + system + irq + softirq, idle, disk, stolen)

    def since(self, then: "Ticks") -> "Ticks":
        return Ticks(*(now - old for now, old in zip(vars(self).values(), vars(then).values())))


def busy_share(seconds: float) -> float:
    before = Ticks.read()
    time.sleep(seconds)
    spent = Ticks.read().since(before)
    return 1 - spent.idle / (spent.working + spent.idle + spent.waiting_for_disk + spent.stolen)


def _object(complaint: str, strict: bool) -> None:
    assert not strict, f"{complaint}: not publishing"
    print(f"Warning: {complaint}, which distorts this row.", flush=True)


def expect_idle(strict: bool) -> None:
    """Warns of a busy machine, or fails if `strict`."""
    # A second look, since the previous row's servers may still be tidying up.
    if busy_share(1) > MOST_BUSY and (busy := busy_share(10)) > MOST_BUSY:
        _object(f"the machine is {busy:.0%} busy", strict)


def watch_for_stolen_time(measure: Callable[[], T], strict: bool) -> T:
    """Warns if the host took processor time away during `measure`, or fails if `strict`."""
    before = Ticks.read()
    result = measure()
    spent = Ticks.read().since(before)
    # Nothing is stolen from an idle processor, and a row that times takeovers mostly sleeps. As a
    # share of all time, even heavy losses would look small there.
    stolen = spent.stolen / max(spent.stolen + spent.working, 1)
    complaint = f"the host took {stolen:.1%} of the processor time that was asked for"
    if stolen > MOST_STOLEN:
        _object(complaint, strict)
    else:
        print(f"({complaint})", flush=True)
    return result
