"""Paces a command's loop on the ground, where a late turn does no harm."""

import time
from collections.abc import Iterator


def ticks(period: float) -> Iterator[float]:
    """Yield the monotonic time, once in each period."""
    while True:
        time.sleep(period - time.monotonic() % period)
        yield time.monotonic()
