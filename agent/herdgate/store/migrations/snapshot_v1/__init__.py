"""A snapshot of version 1, made into one of version 2.

Version 1 gave meaning to places in arrays, and kept some texts as their CRC-32. Version 2 has names for both.

This package is frozen. It has its own lists of what both versions held, and imports nothing from the rest
of herdgate, so no later change can alter what it reads or writes.
"""

from herdgate.store.migrations.snapshot_v1 import alerts, records, sensors, streams
from herdgate.store.migrations.snapshot_v1.parts import NewSnapshot, OldSnapshot


def upgrade(parts: dict[str, bytes]) -> dict[str, bytes]:
    if not parts:
        return {}
    old = OldSnapshot(parts)
    new = NewSnapshot(old.names)
    for module in (streams, sensors, alerts, records):
        module.upgrade(old, new)
    return new.parts()
