"""A pipeline with the files that its configuration names, read and put in."""

import msgspec

from herdgate.activity import FITS_VERSION, Fits
from herdgate.bundles.bundle import Bundle
from herdgate.config import Config
from herdgate.pipeline import Pipeline
from herdgate_bridge.errors import InputError


def assemble(config: Config, bundle: Bundle | None = None, *, everything: bool = False) -> Pipeline:
    pipeline = Pipeline(config, bundle or Bundle.load(config.models.bundle), everything=everything)
    read_files(config, pipeline)
    return pipeline


def read_files(config: Config, pipeline: Pipeline) -> None:
    """Read, or read again, the files that a running pipeline can take."""
    if config.activity.fit:
        try:
            fits = msgspec.json.decode(config.activity.fit.read_bytes(), type=Fits)
        except msgspec.DecodeError as error:
            raise InputError(
                f"{config.activity.fit}: {error}; make it with `herdgate standardize --save`"
            ) from None
        if fits.format > FITS_VERSION:
            raise InputError(f"{config.activity.fit}: it has format {fits.format}; upgrade herdgate")
        pipeline.activity.adopt(fits)
