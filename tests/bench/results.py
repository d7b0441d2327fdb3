"""Samples, the targets that they are held to, and how both are printed."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

Sample = dict[str, float]  # what one trial measured, by metric


def number(value: float) -> str:
    """Three significant digits, or all that come before the point."""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(digits, 0)}f}"


@dataclass(frozen=True)
class Target:
    """Bounds the median of `subject`, or its ratio to the median of `peer`."""

    subject: str
    peer: str | None = None
    at_least: float = -math.inf
    at_most: float = math.inf


@dataclass(frozen=True)
class Table:
    title: str
    unit: str
    samples: dict[str, list[float]]  # by contender
    targets: Sequence[Target] = ()
    plotted: bool = False

    def median(self, contender: str) -> float:
        return statistics.median(self.samples[contender])

    def reached(self, target: Target) -> float:
        return self.median(target.subject) / (self.median(target.peer) if target.peer else 1)

    def holds(self, target: Target) -> bool:
        return target.at_least <= self.reached(target) <= target.at_most

    def verdict(self, target: Target) -> str:
        name = f"{target.subject} / {target.peer}" if target.peer else target.subject
        bound = f"at most {target.at_most:g}"
        if target.at_most == math.inf:
            bound = f"at least {target.at_least:g}"
        outcome = "met" if self.holds(target) else "MISSED"
        return f"{name} = {number(self.reached(target))}; target {bound}: {outcome}"

    def __str__(self) -> str:
        lines = [f"{self.title} ({self.unit})"]
        for contender, samples in self.samples.items():
            spread = f"{number(min(samples))} to {number(max(samples))}, n={len(samples)}"
            lines.append(f"  {contender:<30} {number(self.median(contender)):>9}   {spread}")
        return "\n".join(lines + [f"  {self.verdict(target)}" for target in self.targets])


@dataclass(frozen=True)
class Trials:
    samples: dict[str, list[Sample]]  # by contender

    def table(
        self, metric: str, title: str, unit: str, *targets: Target, plotted: bool = False
    ) -> Table:
        values = {
            contender: [sample[metric] for sample in samples]
            for contender, samples in self.samples.items()
            if metric in samples[0]
        }
        return Table(title, unit, values, targets, plotted)
