"""Memory and descriptors of a long-lived process over time, and whether they level off."""

import os
import re
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

PARTS = 12
WARM_UP_PARTS = 2


class Usage(NamedTuple):
    memory_kib: int
    descriptors: int


def measure(pid: int) -> Usage:
    """Counts private memory only: the kernel drops and rereads pages of files as it likes."""
    status = Path(f"/proc/{pid}/status").read_text()
    memory_kib = sum(map(int, re.findall(r"^(?:RssAnon|VmSwap):\s*(\d+)", status, re.MULTILINE)))
    return Usage(memory_kib, len(os.listdir(f"/proc/{pid}/fd")))


def floors(samples: list[Usage], count: int = PARTS) -> list[Usage]:
    """The lowest values in each part of the run. A leak raises them; a busy moment does not."""
    edges = [len(samples) * part // count for part in range(count + 1)]
    parts = filter(None, (samples[start:end] for start, end in pairwise(edges)))
    return [Usage(min(kib for kib, _ in part), min(files for _, files in part)) for part in parts]


def slope(samples: list[Usage]) -> Usage:
    """How far a part of the run's later half typically rises above all earlier ones.

    It is zero for use that has levelled off, however high: memory that is touched for the first
    time raises one part. A leak raises most parts, however small it is. So it needs no tolerance.
    There must be a sample for each part.
    """

    def typical_rise(values: tuple[int, ...]) -> int:
        highs: list[int] = list(accumulate(values, max))
        return median_low([high - before for before, high in pairwise(highs)][-PARTS // 2 :])

    return Usage(*map(typical_rise, zip(*floors(samples)[WARM_UP_PARTS:])))
