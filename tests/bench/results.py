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
    """Bounds the median of `subject`, or its ratio to the median of `peer`, on one side."""

    subject: str
    peer: str | None = None
    at_least: float | None = None
    at_most: float | None = None


@dataclass(frozen=True)
class Table:
    title: str
    unit: str
    samples: dict[str, list[float]]  # by contender
    targets: Sequence[Target] = ()
    headline: bool = False  # in the plot and the README

    def median(self, contender: str) -> float:
        return statistics.median(self.samples[contender])

    def reached(self, target: Target) -> float:
        return self.median(target.subject) / (self.median(target.peer) if target.peer else 1)

    def holds(self, target: Target) -> bool:
        if target.at_least is not None:
            return self.reached(target) >= target.at_least
        return target.at_most is not None and self.reached(target) <= target.at_most

    def spread(self, contender: str) -> str:
        samples = self.samples[contender]
        if len(samples) == 1:
            return "one run"
        return f"{number(min(samples))} to {number(max(samples))}, {len(samples)} runs"

    def verdict(self, target: Target) -> str:
        name = f"{target.subject} / {target.peer}" if target.peer else target.subject
        bound = f"≤ {target.at_most}" if target.at_least is None else f"≥ {target.at_least}"
        outcome = "met" if self.holds(target) else "MISSED"
        return f"{name} = {number(self.reached(target))}, wanted {bound}: {outcome}"

    def __str__(self) -> str:
        lines = [f"{self.title} ({self.unit})"]
        for contender in self.samples:
            median = number(self.median(contender))
            lines.append(f"  {contender:<30} {median:>9}   {self.spread(contender)}")
        return "\n".join(lines + [f"  {self.verdict(target)}" for target in self.targets])


@dataclass(frozen=True)
class Trials:
    samples: dict[str, list[Sample]]  # by contender

    def table(
        self, metric: str, title: str, unit: str, *targets: Target, headline: bool = False
    ) -> Table:
        values = {
            contender: [round(sample[metric], 4) for sample in samples]
            for contender, samples in self.samples.items()
            if metric in samples[0]
        }
        return Table(title, unit, values, targets, headline)
