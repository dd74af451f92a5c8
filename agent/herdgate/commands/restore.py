"""`herdgate restore`."""

import math
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import click
import numpy as np
from msgspec import DecodeError, json

from herdgate.backup.archive import is_backup
from herdgate.backup.restoring import restore_backup
from herdgate.commands.export_tables import VERDICT_CELLS
from herdgate.config import Config
from herdgate.core.herd.register import Register
from herdgate.core.history import TOTAL_VALUES, EpisodeRow, HistoryRows, NamedRows
from herdgate.files.config_file import load_config
from herdgate.files.load import load_pipeline, read_farm_files
from herdgate.files.paths import INSTALLED_CONFIG
from herdgate.store.relearn import relearn
from herdgate.store.store import Store
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import TOTALS, Readings
from herdgate_bridge.tables.recording import read_rows
from herdgate_bridge.tables.sheet import read_sheet

ALERT_TEXTS = ("kind", "fault", "subject", "severity", "reason", "episode", "figures", "verdict")
VERDICTS = {cell: verdict for verdict, cell in VERDICT_CELLS.items()}


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path), metavar="BACKUP|EXPORT")
@click.option(
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"The gateway's configuration. A backup writes it, by default to {INSTALLED_CONFIG}.",
)
@click.option("--replace", is_flag=True, help="Move aside records and totals that the backup lacks.")
def command(path: Path, config_path: Path | None, replace: bool) -> None:
    """Put a backup in place, or add an export (its folder, or a table of totals) to the history.

    Stop the service first. What a backup takes the place of is moved aside. With an export, the baselines are
    learned again, and what the gateway has stored is kept, unless the export covers an interval better.
    """
    if not is_backup(path):
        _restore_export(path, load_config(config_path))
        return
    try:
        notes = restore_backup(path, config_path or INSTALLED_CONFIG, replace_newer=replace)
    except OSError as error:
        raise InputError(f"{error}; mend that, and restore again") from None
    click.echo("\n".join(notes))


def _restore_export(path: Path, config: Config) -> None:
    totals_path, extra = (path / "totals.csv", ["activity_index"]) if path.is_dir() else (path, [])
    episodes = _read_episodes(path / "alerts.csv") if (path / "alerts.csv").exists() else []
    register, fences, problems = read_farm_files(config)
    for problem in problems:
        click.echo(f"Warning: {problem}", err=True)
    batches = _read_totals(totals_path, extra, config, register)
    try:
        first = list(islice(batches, 1))  # a file of another kind is refused before the state is touched
    except InputError as error:
        raise InputError(f"{error}. Nor is it a file that `herdgate backup` wrote") from None
    with Store(config) as store:
        pipeline = load_pipeline(config, snapshot=store.load(), keep_history=True, with_farm_files=False)
        pipeline.use_register(register, fences)
        totals = (HistoryRows(totals=[each]) for each in chain(first, batches))
        store.history.add_past(chain(totals, [HistoryRows(episodes=episodes)]))
        count = relearn(store.history, pipeline)
        store.save(pipeline.snapshot(everything=True))
        if store.failure:
            raise InputError(f"{config.state_dir}: {store.failure}; make room, and restore again")
    click.echo(f"Learned {len(pipeline.herd.slots)} animals from {count} intervals")


def _read_totals(path: Path, extra: list[str], config: Config, register: Register) -> Iterator[NamedRows]:
    """An export names animals, so the register renames only those of another table."""
    for rows in read_rows(path, timezone=config.timezone, extra=extra):
        if rows.columns.keys().isdisjoint(TOTALS):
            raise InputError(f"{path} has no interval totals; give what `herdgate export` wrote")
        totals = Readings(
            rows.who, rows.time, rows.columns, kind="totals", collars=rows.collars, provenance=rows.provenance
        )
        totals = register.identify(totals.take(totals["interval_s"] > 0))
        animals = np.array(totals.collars, object)[totals.who].tolist()
        columns = totals.only(TOTAL_VALUES).columns
        yield NamedRows(animals, totals.time, columns, rows.provenance.sensor, rows.provenance.counted_by)


def _read_episodes(path: Path) -> list[EpisodeRow]:
    names = (*ALERT_TEXTS, "onset", "cleared")
    sheet = read_sheet(path, expect=["time", "animal"], aliases={name: [] for name in names})
    sheet.require("time", "animal", *names)
    text = {name: sheet.text(name) for name in ("animal", *ALERT_TEXTS)}
    raised, onset, cleared = (sheet.times(name).tolist() for name in ("time", "onset", "cleared"))
    episodes = []
    for row in range(len(sheet)):
        verdict = text["verdict"][row].casefold()
        if math.isnan(raised[row]) or not text["episode"][row] or verdict not in VERDICTS:
            raise sheet.error(row, "its time, episode or verdict is not as exported; export it again")
        try:
            figures = json.decode(text["figures"][row] or "{}", type=dict)
        except DecodeError:
            raise sheet.error(row, "its figures are not as exported; export it again") from None
        episodes.append(
            EpisodeRow(
                animal=text["animal"][row] or None,
                episode=text["episode"][row],
                kind=text["kind"][row],
                fault=text["fault"][row] or None,
                subject=text["subject"][row] or None,
                severity=text["severity"][row],
                reason=text["reason"][row],
                figures=figures,
                onset=onset[row],
                raised=raised[row],
                cleared=None if math.isnan(cleared[row]) else cleared[row],
                verdict=VERDICTS[verdict],
            )
        )
    return episodes
