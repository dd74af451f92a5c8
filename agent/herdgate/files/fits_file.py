"""Gamma fits that `herdgate standardize --save` wrote."""

from pathlib import Path

import msgspec

from herdgate.core.totals.activity_index import FITS_VERSION, Fits
from herdgate_bridge.errors import InputError


def read_fits(path: Path) -> Fits:
    try:
        fits = msgspec.json.decode(path.read_bytes(), type=Fits)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}; make it with `herdgate standardize --save`") from None
    if fits.format > FITS_VERSION:
        raise InputError(f"{path}: it has format {fits.format}; upgrade herdgate")
    return fits
