"""A simulated farm's files, as its manager would have them, and its truth."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from herdgate.messages import iso_time
from herdgate.simulation.farm.farm import Farm
from herdgate.simulation.farm.land import paddocks_geojson
from herdgate.simulation.farm.season import DRY, MILKERS
from herdgate.simulation.farm.truth import true_lists

CONFIG = """\
farm = "{farm}"
gateway = "barn"
timezone = "{zone}"
state_dir = "state"
register = "register.csv"

[alerts]
fences = "paddocks.geojson"
"""
LISTS_AT_H = 12


def write_setup(farm: Farm, folder: Path) -> None:
    """What a gateway needs on the first day: farm.toml, register.csv and paddocks.geojson."""
    (folder / "farm.toml").write_text(CONFIG.format(farm="simulated", zone=farm.season.zone.key))
    (folder / "paddocks.geojson").write_text(json.dumps(paddocks_geojson()))
    rows = []
    for collar, life in enumerate(farm.lives, start=1):
        is_dry = any(each.time < farm.season.start for each in life.records_of("dried_off"))
        rows.append((life.name, collar, DRY if is_dry else MILKERS))
    _write_csv(folder / "register.csv", ("animal", "collar", "group"), rows)


def write_season(farm: Farm, folder: Path) -> None:
    """records.csv, collars.frames, truth.csv and true-lists.csv."""
    season, records = farm.season, [each.record for each in farm.written]
    _write_csv(
        folder / "records.csv",
        ("animal", "time", "event", "value", "group"),
        ((each.animal, iso_time(each.time), each.event, each.value, each.group) for each in records),
    )
    with (folder / "collars.frames").open("wb") as file:
        file.writelines(frames for _, frames in farm.reports())
    _write_csv(
        folder / "truth.csv",
        ("animal", "event", "start", "end", "strength"),
        (
            (each.animal, each.event, iso_time(each.start), iso_time(each.end), round(each.strength, 2))
            for each in farm.happenings
            if each.end >= season.start and each.start < season.end
        ),
    )
    noons = [season.at_hour(season.start, LISTS_AT_H, day) for day in range(season.days)]
    _write_csv(
        folder / "true-lists.csv",
        ("time", "list", "animal"),
        (
            (iso_time(noon), name, animal)
            for noon in noons
            for name, animals in sorted(true_lists(farm.lives, season, noon).items())
            for animal in sorted(animals)
        ),
    )


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
