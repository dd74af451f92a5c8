"""A pipeline with the files that its configuration names, read and put in."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from herdgate.config import Config
from herdgate.core.behavior.bundle import Bundle
from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.register import Register
from herdgate.core.pipeline import Pipeline
from herdgate.core.snapshot import Snapshot
from herdgate.files.bundle_file import load_bundle
from herdgate.files.contents import DrawnArea, FileContents, summary
from herdgate.files.fits_file import read_fits
from herdgate.files.reader import Request, read_now
from herdgate.files.register_file import read_rows, register_of

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences

MAX_GROUPS_TOLD = 10

log = logging.getLogger(__name__)


def load_pipeline(
    config: Config,
    bundle: Bundle | None = None,
    snapshot: Snapshot | None = None,
    *,
    everything: bool = False,
    keep_history: bool = False,
    with_farm_files: bool = True,
) -> Pipeline:
    """The farm's files are the register and the fences. The service puts those in itself."""
    bundle = bundle or load_bundle(config.models.bundle)
    pipeline = Pipeline(config, bundle, snapshot, everything=everything, keep_history=keep_history)
    if config.activity.fit:
        pipeline.use_fits(read_fits(config.activity.fit))
    if with_farm_files:
        register, fences, problems = read_farm_files(config)
        pipeline.use_register(register, fences)
        for problem in problems:
            log.warning("Warning: %s", problem)
    return pipeline


def read_farm_files(config: Config) -> tuple[Register, "Fences | None", list[str]]:
    """The register, the fences, and what is wrong in them. Raises InputError if one cannot be read at all."""
    listed = (
        read_rows(config.register, config.zone, (), config.encoding) if config.register else FileContents()
    )
    drawn = read_now(Request("fences", str(config.alerts.fences))) if config.alerts.fences else FileContents()
    register = register_of(listed.rows)
    problems = [listed.problem, fences_for_nobody(config, drawn.areas, HerdBook(register, (), config.zone))]
    return register, fences_if_any(drawn.areas), [problem for problem in problems if problem]


def fences_if_any(areas: Sequence[DrawnArea]) -> "Fences | None":
    if not areas:
        return None
    from herdgate.files.fences_file import fences_of  # loads shapely

    return fences_of(areas)


def fences_for_nobody(config: Config, areas: Sequence[DrawnArea], book: HerdBook) -> str | None:
    """What to tell the user, if a fence is for a group that no animal is in."""
    if config.role == "feeder":  # it has no register, and leaves fences to its hub
        return None
    groups = {group.casefold(): group for group in book.groups()}
    if groups:
        known = ", ".join(sorted(groups.values())[:MAX_GROUPS_TOLD])
        cure = f"give it one of the register's groups ({known}), or none"
    else:
        cure = "give the animals their `group` in the register, or take it off the fence"
    unused = {
        area.group: area.name for area in areas if not area.water and area.group and area.group not in groups
    }
    return summary(
        [
            f"{config.alerts.fences}: {name} fences nobody, as no animal is in its group {group!r}; {cure}"
            for group, name in unused.items()
        ]
    )
