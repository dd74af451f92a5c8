"""`herdgate export`."""

from itertools import islice
from pathlib import Path
from typing import Any

import click
import msgspec
import numpy as np

from herdgate.commands.recordings import FILE
from herdgate.files.config_file import load_config
from herdgate.store.history import SCALES, History, HistoryRow
from herdgate_bridge.tables.writing import TableWriter, write_table

BATCH_ROWS = 50_000
NAMES = ("animal", "sensor", "model")
ALERT_COLUMNS = ("time", "animal", "kind", "fault", "subject", "severity", "reason", "onset", "cleared")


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
    with History(load_config(config_path).state_dir) as history:
        out.mkdir(parents=True, exist_ok=True)
        records, count = history.totals(), 0
        with TableWriter(out / "totals.csv") as table:
            while (batch := list(islice(records, BATCH_ROWS))) or not count:
                table.write(_totals(batch))
                count += len(batch)
                if not batch:
                    break
        episodes = _episodes(list(history.alerts()))
    names = (*ALERT_COLUMNS, "verdict", "episode", "figures")
    write_table(out / "alerts.csv", {name: _text(episodes, name) for name in names}, times=())
    click.echo(f"{out / 'totals.csv'}: {count} intervals\n{out / 'alerts.csv'}: {len(episodes)} alerts")


def _totals(records: list[HistoryRow]) -> dict[str, Any]:
    numbers = {name: np.array([each[name] for each in records], float) for name in ("time", *SCALES)}
    return {"time": numbers["time"]} | {name: _text(records, name) for name in NAMES} | numbers


def _text(records: list[HistoryRow], name: str) -> list[str]:
    return [each.get(name) or "" for each in records]


def _episodes(messages: list[HistoryRow]) -> list[HistoryRow]:
    """One row for each alert that was raised, with when it cleared and its last verdict."""
    episodes: dict[tuple[str | None, str], HistoryRow] = {}
    for message in sorted(messages, key=lambda each: each.get("status") != "raised"):
        key = (message.get("animal"), message["episode"])
        if message.get("status") == "raised":
            episodes[key] = message | {"figures": msgspec.json.encode(message.get("figures") or {}).decode()}
        elif key in episodes and message.get("status") == "cleared":
            episodes[key]["cleared"] = message["time"]
        elif key in episodes:
            episodes[key]["verdict"] = {True: "true", False: "false", None: ""}[message["verdict"]]
    return list(episodes.values())
