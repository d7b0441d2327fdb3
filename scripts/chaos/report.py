"""What a run found, and whether that is a pass."""

from collections import Counter
from dataclasses import dataclass, field

from harness import EpochLog

from .usage import Usage, can_judge, floors, is_flat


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

    @property
    def passed(self) -> bool:
        counts = self.overlaps, self.stale_writes, self.lost, self.repeated, self.damaged
        flat = all(map(is_flat, filter(can_judge, self.usage.values())))
        return flat and not any(counts) and not self.problems

    def lines(self) -> list[str]:
        writes = f"of {self.writes:,} committed; {self.refused_writes:,} more were refused"
        lines = [
            f"faults injected  {self.faults.total():>6,}",
            *(f"  {name:<24}{count:>4}" for name, count in sorted(self.faults.items())),
            f"overlaps         {len(self.overlaps):>6,}  in {self.leaderships:,} leaderships",
            *(f"  {overlap}" for overlap in self.overlaps[:10]),
            f"stale writes     {self.stale_writes:>6,}  {writes}",
            f"tuples lost      {self.lost:>6,}  of {self.tuples:,}",
            f"tuples repeated  {self.repeated:>6,}",
            "memory in KiB / descriptors, the lowest in each sixth of the run",
        ]
        for name, samples in self.usage.items():
            series = "".join(f"{kib:>7}/{count:<3}" for kib, count in floors(samples))
            lines.append(f"  {name:<7}{series} {_trend(samples)}")
        if self.damaged:
            lines.append(f"problem: the consumer got {self.damaged:,} damaged lines")
        lines += [f"problem: {problem}" for problem in self.problems]
        return [*lines, "PASSED" if self.passed else "FAILED"]


def _trend(samples: list[Usage]) -> str:
    if not can_judge(samples):
        return "too short to judge"
    return "flat" if is_flat(samples) else "GROWING"
