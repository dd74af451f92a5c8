"""`herdgate restore`."""

import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import click
import numpy as np
from msgspec import DecodeError, json

from herdgate.commands.recordings import FILE
from herdgate.config import Config
from herdgate.core.history import TOTAL_VALUES, EpisodeRow, HistoryRows, NamedRows
from herdgate.files.config_file import load_config
from herdgate.files.load import load_pipeline
from herdgate.files.register_file import read_register
from herdgate.store.relearn import relearn
from herdgate.store.store import Store
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import TOTALS, Readings
from herdgate_bridge.tables.recording import read_rows
from herdgate_bridge.tables.sheet import read_sheet

ALERT_TEXTS = ("kind", "fault", "subject", "severity", "reason", "episode", "figures", "verdict")
VERDICTS = {"true": True, "false": False, "": None}


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path), metavar="EXPORT")
@click.option("--config", "config_path", type=FILE, help="The gateway's configuration.")
def command(folder: Path, config_path: Path | None) -> None:
    """Add an export (its folder, or a table of totals) to the history, and learn the baselines from it.

    Stop the service first. What the gateway has stored is kept, unless the export covers an interval better.
    """
    config = load_config(config_path)
    totals_path, extra = (folder / "totals.csv", ["activity_index"]) if folder.is_dir() else (folder, [])
    episodes = _read_episodes(folder / "alerts.csv") if (folder / "alerts.csv").exists() else []
    with Store(config) as store:
        pipeline = load_pipeline(config, snapshot=store.load(), keep_history=True)
        totals = (HistoryRows(totals=[each]) for each in _read_totals(totals_path, extra, config))
        store.history.add_past(chain(totals, [HistoryRows(episodes=episodes)]))
        count = relearn(store.history, pipeline)
        store.save(pipeline.snapshot(everything=True))
        if store.failure:
            raise InputError(f"{config.state_dir}: {store.failure}; make room, and restore again")
    click.echo(f"Learned {len(pipeline.herd.slots)} animals from {count} intervals")


def _read_totals(path: Path, extra: list[str], config: Config) -> Iterator[NamedRows]:
    """An export names animals, so the register renames only those of another table."""
    register = read_register(config.register, config.zone)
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
