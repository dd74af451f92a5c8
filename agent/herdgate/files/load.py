"""A pipeline with the files that its configuration names, read and put in."""

from typing import TYPE_CHECKING

from herdgate.config import Config
from herdgate.core.behavior.bundle import Bundle
from herdgate.core.pipeline import Pipeline
from herdgate.files.bundle_file import load_bundle
from herdgate.files.fits_file import read_fits
from herdgate.files.register_file import read_register
from herdgate_bridge.errors import InputError

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences


def load_pipeline(config: Config, bundle: Bundle | None = None, *, everything: bool = False) -> Pipeline:
    pipeline = Pipeline(config, bundle or load_bundle(config.models.bundle), everything=everything)
    if config.activity.fit:
        pipeline.activity.adopt(read_fits(config.activity.fit))
    read_files(config, pipeline)
    return pipeline


def read_files(config: Config, pipeline: Pipeline) -> None:
    """Read, or read again, the register and the fences. If either is bad, nothing changes."""
    pipeline.monitor.use(read_register(config.register, config.zone), _read_fences(config))


def _read_fences(config: Config) -> "Fences | None":
    if config.alerts.fences is None:
        return None
    from herdgate.core.herd.paddocks import Fences  # loads shapely

    try:
        return Fences(config.alerts.fences.read_bytes())
    except ValueError as error:
        raise InputError(f"{config.alerts.fences}: {error}") from None
