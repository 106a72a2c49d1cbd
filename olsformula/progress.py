"""One line on stderr that appears only when work runs long."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator

from olsformula.arrays import T

QUIET_SECONDS = 1.5
REFRESH_SECONDS = 0.25


def tracked(
    items: Iterable[T], label: str, total: int | None = None, size: Callable[[T], int] = lambda _: 1
) -> Iterator[T]:
    """Yield the items, counting them on stderr once the quiet time has passed."""
    due = time.monotonic() + QUIET_SECONDS
    line, done = "", 0
    try:
        for item in items:
            if time.monotonic() >= due:
                due = time.monotonic() + REFRESH_SECONDS
                line = f"{label}: {done:,}" + (f" of {total:,}" if total else "")
                print("\r" + line, end="", file=sys.stderr, flush=True)
            yield item
            done += size(item)
    finally:
        if line:
            print("\r" + " " * len(line) + "\r", end="", file=sys.stderr, flush=True)
