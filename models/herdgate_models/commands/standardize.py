"""`herdgate standardize`."""

from pathlib import Path

import click
import msgspec
import numpy as np

from herdgate.commands.config_options import FILE, OUT_FILE
from herdgate.commands.recordings import recordings
from herdgate.config import ActivitySettings
from herdgate.core.totals.gamma import levels
from herdgate.files.fits_file import read_fits
from herdgate.playback import Playback
from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.writing import write_table
from herdgate_models.standardize.scales import as_fits, find_fit, read_activity, standardize, value_at

USUAL = ActivitySettings()
SHARE = click.FloatRange(0, 1)


@click.command(context_settings={"show_default": True})
@recordings
@click.option("--column", metavar="NAME", help="The column to standardize. Default: the sensor's activity.")
@click.option(
    "--per",
    type=click.Choice(["sensor", "animal", "file"]),
    default="sensor",
    help="What gets a fit of its own.",
)
@click.option("--idle-below", type=SHARE, default=USUAL.idle_below, help="An index below this is idle.")
@click.option("--active-from", type=SHARE, default=USUAL.active_from, help="An index from this up is active.")
@click.option("--save", type=OUT_FILE, help="Write the fits, for a gateway's [activity] fit or for --fit.")
@click.option("--fit", "fit_path", type=FILE, help="Use saved fits in place of new ones.")
@click.option("--convert-to", metavar="SENSOR", help="Add a column with each value on this sensor's scale.")
@click.option("--report", "report_path", type=OUT_FILE, help="Write an HTML report.")
@click.option(
    "--compare", multiple=True, metavar="NAME", help="A column of another sensor, for the report. Repeatable."
)
@click.option(
    "--interval-min", type=click.IntRange(1, 1440), help="The interval on which the report compares sensors."
)
@click.option("--events", type=FILE, help="Known heats (animal, and time or date), for the report.")
def command(
    files: tuple[Path, ...],
    playback: Playback,
    column: str | None,
    per: str,
    idle_below: float,
    active_from: float,
    save: Path | None,
    fit_path: Path | None,
    convert_to: str | None,
    report_path: Path | None,
    compare: tuple[str, ...],
    interval_min: int | None,
    events: Path | None,
) -> None:
    """Put any sensor's activity on one scale from 0 to 1, and print it as CSV, a row for each row read."""
    if idle_below > active_from:
        raise InputError("--idle-below must not be above --active-from")
    if (compare or interval_min or events) and not report_path:
        raise InputError("--compare, --interval-min and --events are shown in the report; add --report FILE")
    if per != "sensor" and (save or fit_path):
        raise InputError(f"saved fits are one for each sensor; leave out --per {per}")
    if clash := {path.resolve() for path in (save, report_path) if path} & {path.resolve() for path in files}:
        raise InputError(f"{clash.pop()} is being read; give --save and --report other names")
    saved = read_fits(fit_path) if fit_path else None
    results = [standardize(read_activity(files, playback, name), per, saved) for name in (column, *compare)]
    rows = results[0].rows
    index = rows["activity_index"].round(4)  # as printed, so that the level agrees with the figure beside it
    distinct, which = np.unique(index, return_inverse=True)
    table = {
        "time": rows.time,
        "animal": (rows.who, rows.animals),
        "value": rows["value"],
        "activity_index": index,
    }
    table["level"] = (which, levels(distinct, idle_below, active_from).tolist())
    if convert_to:
        fit = find_fit(convert_to, [series for result in results for series in result.series], saved)
        table["converted"] = value_at(fit, rows["activity_index"]).astype(np.float32)
    if report_path:
        from herdgate_models.standardize.checks import read_heats
        from herdgate_models.standardize.report import report

        heats = read_heats(events, playback) if events else None
        settings = ActivitySettings(idle_below=idle_below, active_from=active_from)
        interval_s = 60 * interval_min if interval_min else None
        report(results, settings, timezone=playback.timezone, interval_s=interval_s, heats=heats).write(
            report_path
        )
    if save:
        save.write_bytes(msgspec.json.format(msgspec.json.encode(as_fits(results[0]))) + b"\n")
    for result in results:
        for note in result.notes:
            click.echo(note, err=True)
    write_table(None, table, decimals=10)  # so that a sum of two columns prints as they were written
