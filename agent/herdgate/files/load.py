"""A pipeline with the files that its configuration names, read and put in."""

from typing import TYPE_CHECKING

from herdgate.config import Config
from herdgate.core.behavior.bundle import Bundle
from herdgate.core.pipeline import Pipeline
from herdgate.core.snapshot import Snapshot
from herdgate.files.bundle_file import load_bundle
from herdgate.files.fits_file import read_fits
from herdgate.files.register_file import read_register
from herdgate_bridge.errors import InputError

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences


def load_pipeline(
    config: Config,
    bundle: Bundle | None = None,
    snapshot: Snapshot | None = None,
    *,
    everything: bool = False,
    keep_history: bool = False,
) -> Pipeline:
    bundle = bundle or load_bundle(config.models.bundle)
    pipeline = Pipeline(config, bundle, snapshot, everything=everything, keep_history=keep_history)
    if config.activity.fit:
        pipeline.use_fits(read_fits(config.activity.fit))
    read_files(config, pipeline)
    return pipeline


def read_files(config: Config, pipeline: Pipeline) -> None:
    """Read, or read again, the register and the fences. If either is bad, nothing changes."""
    pipeline.use_register(read_register(config.register, config.zone), _read_fences(config))


def _read_fences(config: Config) -> "Fences | None":
    if config.alerts.fences is None:
        return None
    from herdgate.core.herd.paddocks import Fences  # loads shapely

    try:
        return Fences(config.alerts.fences.read_bytes())
    except ValueError as error:
        raise InputError(f"{config.alerts.fences}: {error}") from None
