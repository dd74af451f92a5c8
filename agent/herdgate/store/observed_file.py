"""What the collars have shown, in a file for other processes: only the service can open its state database.

It is only a copy: the service writes it afresh when it starts.
"""

from pathlib import Path

import msgspec
from msgspec import Struct

from herdgate.core.herd.lists.observed import Observed
from herdgate_bridge.atomic_write import write_atomically
from herdgate_bridge.errors import InputError

NAME = "observed.json"
FORMAT = 1


class ObservedFile(Struct):
    """The file's layout."""

    format: int
    observed: Observed


def write_observed(state_dir: Path, observed: Observed) -> None:
    write_atomically(state_dir / NAME, msgspec.json.encode(ObservedFile(FORMAT, observed)))


def read_observed(state_dir: Path) -> Observed:
    """Before the service has run, nothing has been observed."""
    path, cure = state_dir / NAME, "restart the service, which writes it again"
    try:
        file = msgspec.json.decode(path.read_bytes(), type=ObservedFile)
    except FileNotFoundError:
        return Observed()
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: it cannot be read ({error}); {cure}") from None
    if file.format != FORMAT:
        raise InputError(f"{path}: it has format {file.format}; {cure}")
    return file.observed
