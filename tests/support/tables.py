"""Whole tables, for tests to look at."""

from datetime import datetime

from herdgate_bridge.readings import Rows
from herdgate_bridge.tables.recording import read_rows


def whole(path, **options):
    """Every row of a file, with the column `animal`."""
    batches = list(read_rows(path, **options))
    rows = Rows.concat(batches)
    rows.columns["animal"] = [batches[0].collars[who] for who in rows.who]
    return rows


def unix(text):
    return datetime.fromisoformat(text).timestamp()
