"""Waiting for conditions."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

TIMEOUT = 30.0


def wait_for(
    condition: Callable[[], T | None],
    what: str = "a condition",
    timeout: float = TIMEOUT,
    interval: float = 0.05,
) -> T:
    """Returns the first true value of condition(). A failed connection counts as not yet."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        expired = time.monotonic() > deadline
        try:
            value = condition()
            if value:
                return value
            last = repr(value)
        except ConnectionError as error:
            last = repr(error)
        if expired:
            raise AssertionError(f"waited {timeout:g} s for {what}; last result: {last}")
        time.sleep(interval)


def holds_for(
    condition: Callable[[], object],
    seconds: float,
    what: str = "a condition",
    interval: float = 0.05,
) -> None:
    """Fails unless condition() stays true for that long."""
    __tracebackhide__ = True
    start = time.monotonic()
    while True:
        elapsed = time.monotonic() - start
        if not condition():
            raise AssertionError(f"{what} stopped holding after {elapsed:.2f} s")
        if elapsed >= seconds:
            return
        time.sleep(interval)
