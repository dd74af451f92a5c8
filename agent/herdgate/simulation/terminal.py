"""A pseudo-terminal that stands in for a receiver's serial port."""

import os
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO


@contextmanager
def fake_port() -> Iterator[tuple[str, BinaryIO]]:
    """The port's path, and the file whose bytes come out of it."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    with os.fdopen(ours, "wb") as line, os.fdopen(theirs, "rb"):
        yield os.ttyname(theirs), line
