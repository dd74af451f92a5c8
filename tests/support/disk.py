"""A disk that is full, for this process."""

import resource
import sys
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def files_of_at_most(size):
    """Python would keep a .pyc that the limit has cut short, and every later import of it would fail."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with patch.object(sys, "dont_write_bytecode", True):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
