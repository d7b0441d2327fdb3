"""What the demo feeds, and the count of what came out."""

import json
import random
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

MAX_TUPLE_BYTES = 1 << 20


class BadFeed(Exception):
    pass


def numbered(number: int, line: str) -> bytes:
    """Lines may repeat and need not be JSON, so each travels in an object with a key."""
    return json.dumps({"seq": number, "line": line}, ensure_ascii=False).encode()


def sample_lines(count: int = 4000) -> list[str]:
    choose = random.Random(1)
    goods = ("apples", "coffee", "flour", "lemons", "olive oil", "rice", "salt", "tea")
    return [f"order {choose.randint(1, 99):2} kg of {choose.choice(goods)}" for _ in range(count)]


def read_lines(path: Path) -> list[str]:
    """The lines of a file that are not blank."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise BadFeed(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise BadFeed(f"{path} is not UTF-8 (byte {error.start}); convert it with iconv") from None
    for number, line in enumerate(lines, 1):
        if len(numbered(number, line)) >= MAX_TUPLE_BYTES:
            raise BadFeed(f"line {number} of {path} does not fit in a tuple of 1 MiB")
    kept = [line for line in lines if line.strip()]
    if not kept:
        raise BadFeed(f"{path} has no lines")
    return kept


@dataclass(frozen=True)
class Tally:
    lost: int
    repeated: int
    out_of_order: int
    altered: int

    @property
    def perfect(self) -> bool:
        return self == Tally(0, 0, 0, 0)


def tally(sent: list[bytes], received: list[bytes]) -> Tally:
    """Compares byte for byte. The sent tuples all differ."""
    position = {line: index for index, line in enumerate(sent)}
    known = [position[line] for line in received if line in position]
    copies = Counter(known)
    return Tally(
        lost=len(sent) - len(copies),
        repeated=len(known) - len(copies),
        out_of_order=sum(second < first for first, second in pairwise(copies)),
        altered=len(received) - len(known),
    )
