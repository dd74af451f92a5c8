"""Living under systemd: sd_notify(3), and logs that suit the journal. Elsewhere, both do no harm."""

import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}
BURST = 20  # lines from one place in the code
LINE_S = 300  # and after those, one in this long
ALIVE_EVERY_S = 5
MAX_KEPT_ALIVE_S = 7200  # work that takes longer has hung, and systemd is left to end it


def notify(*assignments: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            address = "\0" + address[1:] if address[0] == "@" else address
            sock.sendto("\n".join(assignments).encode(), socket.MSG_DONTWAIT, address)


@contextmanager
def keep_alive() -> Iterator[None]:
    """Hold off the start's timeout and the watchdog during work that may take minutes, such as an upgrade."""
    done, deadline = threading.Event(), time.monotonic() + MAX_KEPT_ALIVE_S

    def reassure() -> None:
        while not done.wait(ALIVE_EVERY_S) and time.monotonic() < deadline:
            notify("WATCHDOG=1", "EXTEND_TIMEOUT_USEC=120000000")

    threading.Thread(target=reassure, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def log_to_stderr() -> None:
    handler, stream = logging.StreamHandler(), os.fstat(sys.stderr.fileno())
    journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    handler.setFormatter(Journal() if journal else logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(RateLimit())
    logging.basicConfig(level=logging.INFO, handlers=[handler])


class Journal(logging.Formatter):
    """The journal adds the time, and reads each line's priority from its start."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(
            f"<{PRIORITIES[record.levelno]}>{line}" for line in super().format(record).splitlines()
        )


class RateLimit(logging.Filter):
    """Keeps one place in the code from flooding the log."""

    def __init__(self) -> None:
        super().__init__()
        self._places: dict[tuple[str, int], tuple[float, float, int]] = {}  # allowance, when, lines left out

    def filter(self, record: logging.LogRecord) -> bool:
        place, moment = (record.pathname, record.lineno), time.monotonic()
        allowance, then, left_out = self._places.get(place, (BURST, moment, 0))
        allowance = min(allowance + (moment - then) / LINE_S, BURST)
        if allowance < 1:
            self._places[place] = allowance, moment, left_out + 1
            return False
        self._places[place] = allowance - 1, moment, 0
        if left_out:
            record.msg, record.args = f"{record.getMessage()} ({left_out} more like this were left out)", None
        return True
