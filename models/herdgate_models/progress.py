"""Progress on stderr: a bar on a terminal, a line now and then in a log, and nothing for a quick job."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Step = TypeVar("Step")
LOG_EVERY_S = 2.0


def progress(steps: Iterable[Step], label: str, total: int) -> Iterator[Step]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(steps, label, total, console=Console(stderr=True), transient=True)
        return
    logged_at, logged_tenth = time.monotonic(), -1
    for done, step in enumerate(steps, 1):
        yield step
        tenth = 10 * done // max(total, 1)
        if tenth > logged_tenth and time.monotonic() - logged_at >= LOG_EVERY_S:
            print(f"{label}: {done} of {total}", file=sys.stderr, flush=True)
            logged_at, logged_tenth = time.monotonic(), tenth
