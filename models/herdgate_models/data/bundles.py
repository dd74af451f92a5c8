"""Bundles as the Python interface takes them."""

from os import PathLike
from pathlib import Path

from herdgate.core.behavior.bundle import Bundle
from herdgate.files import bundle_file
from herdgate_bridge.errors import InputError

SavedBundle = Bundle | str | PathLike[str]


def load_bundle(bundle: SavedBundle = "default") -> Bundle:
    """The bundle in a file, or for "default" the one that herdgate ships. An open one is given back."""
    if isinstance(bundle, Bundle):
        return bundle
    try:
        return bundle_file.load_bundle(None if bundle == "default" else Path(bundle))
    except OSError as error:
        raise InputError(f"{bundle}: {error.strerror}; give a bundle that `train` wrote") from None
