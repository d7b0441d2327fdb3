"""What a run found, and whether that is a pass."""

from collections import Counter
from dataclasses import dataclass, field

from harness import EpochLog
from harness.usage import PARTS, Usage, floors, slope

from .journal import Account

# Until each fault has struck each node, use still rises with every first time.
ROUNDS_FOR_SLOPE = 12 * PARTS
ROUNDS_FOR_JUMP = 30
# Touched only when a fault calls for it: tail's buffers while it catches up, and a thread's stack
# for each of a node's attempts to connect that overlap.
LARGEST_JUMP = Usage(memory_kib=768, descriptors=3)


def find_overlaps(log: EpochLog) -> list[str]:
    """One line for each epoch whose work went on after a later one's began, or began twice."""
    found = {
        late.epoch: f"epoch {late.epoch} on {late.node} wrote after {first.epoch} on {first.node}"
        for first, late in log.overlaps()
    }
    starts = Counter(entry.epoch for entry in log.entries() if entry.event == "start")
    twice = {epoch: f"epoch {epoch} began twice" for epoch, count in starts.items() if count > 1}
    return list((twice | found).values())


@dataclass
class Report:
    faults: Counter[str] = field(default_factory=Counter)
    usage: dict[str, list[Usage]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    overlaps: list[str] = field(default_factory=list)
    leaderships: int = 0
    writes: int = 0
    refused_writes: int = 0
    stale_writes: int = 0
    tuples: int = 0
    lost: int = 0
    repeated: int = 0
    damaged: int = 0
    journal: Account = Account()

    @property
    def passed(self) -> bool:
        counts = self.overlaps, self.stale_writes, self.lost, self.repeated, self.damaged
        growing = any(map(_growth, self.usage.values()))
        return self.journal.passed and not (growing or any(counts) or self.problems)

    def lines(self) -> list[str]:
        writes = f"of {self.writes:,} committed; {self.refused_writes:,} more were refused"
        journal = self.journal
        lines = [
            f"faults injected  {self.faults.total():>6,}",
            *(f"  {name:<34}{count:>4}" for name, count in sorted(self.faults.items())),
            f"overlaps         {len(self.overlaps):>6,}  in {self.leaderships:,} leaderships",
            *(f"  {overlap}" for overlap in self.overlaps[:10]),
            f"stale writes     {self.stale_writes:>6,}  {writes}",
            f"tuples lost      {self.lost:>6,}  of {self.tuples:,}",
            f"tuples repeated  {self.repeated:>6,}",
            f"journal lost     {journal.lost:>6,}  of {journal.acknowledged:,} acknowledged;"
            f" {journal.excused:,} more went with a lagging replica and their nodes",
            f"journal repeated {journal.repeated:>6,}",
            f"sink errors      {journal.sink_errors:>6,}",
            f"tail errors      {journal.tail_errors:>6,}",
            "memory in KiB / descriptors, the lowest in each twelfth of the run",
        ]
        for name, samples in self.usage.items():
            series = "".join(f" {kib:>5}/{count:<2}" for kib, count in floors(samples))
            lines.append(f"  {name:<7}{series} {_trend(samples)}")
        if self.damaged:
            lines.append(f"problem: the consumer got {self.damaged:,} damaged lines")
        lines += [f"problem: {problem}" for problem in self.problems]
        return [*lines, "PASSED" if self.passed else "FAILED"]


def _growth(samples: list[Usage]) -> str | None:
    """The slope finds a steady leak of any size, and the jump a large one that is rare."""
    if len(samples) >= ROUNDS_FOR_SLOPE and any(rise := slope(samples)):
        return f"GROWING by {rise.memory_kib}/{rise.descriptors} a twelfth"
    if len(samples) >= ROUNDS_FOR_JUMP:
        _, warm, *_, last = floors(samples, 6)
        if any(now - then > most for now, then, most in zip(last, warm, LARGEST_JUMP)):
            return "JUMPED"
    return None


def _trend(samples: list[Usage]) -> str:
    if len(samples) < ROUNDS_FOR_SLOPE:
        return _growth(samples) or f"needs {ROUNDS_FOR_SLOPE} rounds to show levelling off"
    return _growth(samples) or "levels off"
