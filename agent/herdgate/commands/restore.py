"""`herdgate restore`."""

import math
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import click
import msgspec
import numpy as np

from herdgate.commands.recordings import FILE
from herdgate.config import Config
from herdgate.core.pipeline import Pipeline
from herdgate.files.config_file import load_config
from herdgate.files.load import load_pipeline
from herdgate.files.register_file import read_register
from herdgate.messages import iso_time, topic_level
from herdgate.store.history import SCALES, HistoryRow
from herdgate.store.store import Store
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import TOTALS, Provenance, Readings
from herdgate_bridge.tables.recording import read_rows
from herdgate_bridge.tables.sheet import read_sheet

BATCH_ROWS = 50_000


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path), metavar="EXPORT")
@click.option("--config", "config_path", type=FILE, help="The gateway's configuration.")
def command(folder: Path, config_path: Path | None) -> None:
    """Add an export (its folder, or a table of totals) to the history, and learn the baselines from it.

    Stop the service first. What the gateway has stored since is kept.
    """
    config = load_config(config_path)
    totals_path, extra = (folder / "totals.csv", ["activity_index"]) if folder.is_dir() else (folder, [])
    pipeline = load_pipeline(config)
    alerts = list(_alerts(folder / "alerts.csv", pipeline)) if (folder / "alerts.csv").exists() else []
    with Store(config) as store:
        store.history.add(_totals(totals_path, extra, config, pipeline), alerts)
        pipeline = load_pipeline(config, snapshot=store.load())
        records = list(store.history.totals())
        pipeline.relearn(_readings(iter(records)))
        store.save(pipeline.snapshot(everything=True))
    count = len(records)
    click.echo(f"Learned {len(pipeline.herd)} animals from {count} intervals")


def _totals(path: Path, extra: list[str], config: Config, pipeline: Pipeline) -> Iterator[HistoryRow]:
    register = read_register(config.register, config.zone)
    for rows in read_rows(path, timezone=config.timezone, extra=extra):
        if rows.columns.keys().isdisjoint(TOTALS):
            raise InputError(f"{path} has no interval totals; give what `herdgate export` wrote")
        same: dict[str, Any] = {"sensor": rows.provenance.sensor, "model": rows.provenance.counted_by}
        totals = Readings(
            rows.who, rows.time, rows.columns, kind="totals", collars=rows.collars, provenance=rows.provenance
        )
        totals = register.identify(totals.take(totals["interval_s"] > 0))
        columns = [totals.time.tolist(), [totals.collars[each] for each in totals.who.tolist()]]
        for row in zip(*columns, *(totals.get(name).tolist() for name in SCALES), strict=True):
            yield dict(zip(("time", "animal", *SCALES), row, strict=True)) | same


def _alerts(path: Path, pipeline: Pipeline) -> Iterator[HistoryRow]:
    """The messages that an exported table of alerts was made from."""
    names = (
        "kind",
        "fault",
        "subject",
        "severity",
        "reason",
        "episode",
        "figures",
        "verdict",
        "onset",
        "cleared",
    )
    sheet = read_sheet(path, expect=["time", "animal"], aliases={name: [] for name in names})
    sheet.require("time", "animal", *names)
    text = {name: sheet.text(name) for name in ("animal", *names)}
    times = {name: sheet.times(name).tolist() for name in ("time", "onset", "cleared")}

    def message(row: int, leaf: str, time: float, fields: dict[str, Any], *distinctions: str) -> Any:
        animal, topics = text["animal"][row], pipeline.topics
        whose = {"animal": animal} if animal else {"gateway": topics.gateway_root.rpartition("/")[2]}
        parts = (animal, leaf, iso_time(time), fields.get("kind"), fields.get("status"), *distinctions)
        return whose | {"time": iso_time(time), "id": "/".join(filter(None, parts))} | fields

    for row, (raised, onset, cleared) in enumerate(zip(*times.values(), strict=True)):
        fields: dict[str, Any] = {name: text[name][row] or None for name in names[:6]}
        try:
            fields |= {"onset": iso_time(onset) if onset > 0 else None, "status": "raised"}
            fields["figures"] = msgspec.json.decode(text["figures"][row] or "{}", type=dict)
            about = (text["fault"][row], topic_level(text["subject"][row]))
            yield message(row, "alert", raised, fields, *about)
        except ValueError:
            raise sheet.error(row, "its time or figures are not as exported; export it again") from None
        if not math.isnan(cleared):
            yield message(row, "alert", cleared, fields | {"status": "cleared", "figures": {}}, *about)
        if verdict := text["verdict"][row].casefold():
            said = {"episode": fields["episode"], "kind": fields["kind"], "raised": iso_time(raised)}
            yield message(row, "verdict", raised, said | {"verdict": verdict == "true"}, fields["episode"])


def _readings(records: Iterator[HistoryRow]) -> Iterator[Readings]:
    while batch := list(islice(records, BATCH_ROWS)):
        by_sensor = sorted(batch, key=lambda each: each["sensor"])
        for (sensor, model), run in groupby(by_sensor, key=lambda each: (each["sensor"], each["model"])):
            part = list(run)
            time, *values = (np.array([each[name] for each in part], float) for name in ("time", *SCALES))
            columns, animals = dict(zip(SCALES, values, strict=True)), [each["animal"] for each in part]
            provenance = Provenance(sensor, model, "animals")
            yield Readings(
                np.arange(len(part)), time, columns, kind="totals", collars=animals, provenance=provenance
            )
