"""A gateway's herd book, for a process other than its service."""

import logging

from herdgate.config import Config
from herdgate.core.herd.book import HerdBook
from herdgate.files.last_good import LastGood
from herdgate.files.register_file import read_rows, register_of
from herdgate.store.records import Stored
from herdgate_bridge.errors import InputError

log = logging.getLogger(__name__)


def book_of(config: Config, stored: Stored) -> HerdBook:
    """As for the service, the register's last good reading stands in for what cannot be read of it."""
    rows = []
    if config.register:
        kept = LastGood(config.state_dir).reading("register").contents
        rows = kept.rows if kept else []
        try:
            rows = read_rows(config.register, config.zone, rows, config.encoding).rows
        except (InputError, OSError) as error:
            if not kept:
                raise
            log.warning("Warning: %s. What was last read of it is used", error)
    return HerdBook(register_of(rows), stored.in_book(), config.zone, config.lists.gestation_days)
