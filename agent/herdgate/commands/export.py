"""`herdgate export`."""

from pathlib import Path

import click
import numpy as np
from msgspec import json

from herdgate.commands.recordings import FILE
from herdgate.core.history import EpisodeRow
from herdgate.files.config_file import load_config
from herdgate.messages import iso_time
from herdgate.store.history import History, read_history
from herdgate_bridge.readings import TOTALS
from herdgate_bridge.tables.writing import TableWriter, write_table

VERDICTS = {True: "true", False: "false", None: ""}


@click.command()
@click.option("--config", "config_path", type=FILE, help="The gateway's configuration.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="herdgate-export",
    show_default=True,
    help="The folder for totals.csv and alerts.csv.",
)
def command(config_path: Path | None, out: Path) -> None:
    """Write the stored totals and alerts as tables. The service may be running."""
    with read_history(load_config(config_path)) as history:
        episodes = history.episodes()
        out.mkdir(parents=True, exist_ok=True)
        count = _write_totals(out / "totals.csv", history)
    _write_alerts(out / "alerts.csv", episodes)
    click.echo(f"{out / 'totals.csv'}: {count} intervals\n{out / 'alerts.csv'}: {len(episodes)} alerts")


def _write_totals(path: Path, history: History) -> int:
    """A total that is newer than the history's first columns comes after them, so that none moves."""
    values = list(dict.fromkeys([*history.total_values(), *TOTALS]))
    count = 0
    with TableWriter(path) as table:
        for rows in history.totals():
            names = {"animal": rows.who, "sensor": rows["sensor"], "model": rows["model"]}
            table.write(
                {"time": rows.time}
                | {label: (numbers, rows.names) for label, numbers in names.items()}
                | {name: rows.get(name) for name in values}
            )
            count += len(rows)
        if not count:
            table.write({name: np.empty(0) for name in ("time", "animal", "sensor", "model", *values)})
    return count


def _write_alerts(path: Path, episodes: list[EpisodeRow]) -> None:
    columns = {
        "time": [iso_time(each.raised) for each in episodes],
        "animal": [each.animal or "" for each in episodes],
        "kind": [each.kind for each in episodes],
        "fault": [each.fault or "" for each in episodes],
        "subject": [each.subject or "" for each in episodes],
        "severity": [each.severity for each in episodes],
        "reason": [each.reason for each in episodes],
        "onset": [iso_time(each.onset) if np.isfinite(each.onset) else "" for each in episodes],
        "cleared": ["" if each.cleared is None else iso_time(each.cleared) for each in episodes],
        "verdict": [VERDICTS[each.verdict] for each in episodes],
        "episode": [each.episode for each in episodes],
        "figures": [json.encode(each.figures).decode() for each in episodes],
    }
    write_table(path, columns, times=())
