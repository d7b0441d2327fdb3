"""Memory and descriptors of a long-lived process over time."""

import os
import re
from pathlib import Path
from typing import NamedTuple

PARTS = 6
SAMPLES_PER_PART = 5
# Touched only when a fault calls for it: tail's buffers while it catches up, and a malloc arena for
# each of a node's attempts to connect that overlap.
SLACK_KIB = 768
SLACK_DESCRIPTORS = 3


class Usage(NamedTuple):
    memory_kib: int
    descriptors: int


def measure(pid: int) -> Usage:
    """Counts private memory only: the kernel drops and rereads pages of files as it likes."""
    status = Path(f"/proc/{pid}/status").read_text()
    memory_kib = sum(map(int, re.findall(r"^(?:RssAnon|VmSwap):\s*(\d+)", status, re.MULTILINE)))
    return Usage(memory_kib, len(os.listdir(f"/proc/{pid}/fd")))


def floors(samples: list[Usage]) -> list[Usage]:
    """The lowest values in each part of the run. A leak raises them; a busy moment does not."""
    edges = [len(samples) * part // PARTS for part in range(PARTS + 1)]
    parts = filter(None, (samples[start:end] for start, end in zip(edges, edges[1:])))
    return [Usage(min(kib for kib, _ in part), min(count for _, count in part)) for part in parts]


def can_judge(samples: list[Usage]) -> bool:
    return len(samples) >= PARTS * SAMPLES_PER_PART


def is_flat(samples: list[Usage]) -> bool:
    """The first part is for warming up."""
    _, warm, *_, last = floors(samples)
    return (
        last.memory_kib <= warm.memory_kib + SLACK_KIB
        and last.descriptors <= warm.descriptors + SLACK_DESCRIPTORS
    )
