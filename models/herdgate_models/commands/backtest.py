"""`herdgate backtest`."""

import math
import textwrap
import time
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
import numpy as np

from herdgate.alert_kinds import SCORED_KINDS
from herdgate.commands.config_options import FILE
from herdgate.commands.given_records import RECORDS_OPTION, given_records, warn_of_strangers
from herdgate.commands.recordings import recordings
from herdgate.core.durations import DAY_S
from herdgate.core.herd.book import HerdBook
from herdgate.files.config_file import load_config
from herdgate.files.register_file import read_register
from herdgate.messages import iso_time
from herdgate.playback import Playback
from herdgate.replay.batches import Arrival
from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.sheet import read_sheet
from herdgate_bridge.tables.writing import write_table
from herdgate_models.backtest import report
from herdgate_models.backtest.events import WINDOWS, read_events
from herdgate_models.backtest.reference_rules import reference_alerts
from herdgate_models.backtest.run import Backtest, Outcome
from herdgate_models.backtest.scoring import EventScorer, Score
from herdgate_models.backtest.sweep import Alerts
from herdgate_models.progress import LOG_EVERY_S
from herdgate_models.reports.terminal import text_table

OUT = click.Path(dir_okay=False, writable=True, path_type=Path)
LARGE_BYTES = 20e6
NEEDS = {
    "heat": "over five days of activity",
    "health": "over five days of activity, rumination, eating, lying or temperature",
    "calving": "due dates in a register, and lying bouts or rumination",
}


@click.command()
@recordings
@click.option(
    "--events", "event_paths", type=FILE, multiple=True, help="animal,date,event; or exported alerts."
)
@click.option(
    "--animals", "animals_path", type=FILE, help="Score only these: the ones whose events are known."
)
@click.option("--config", "config_path", type=FILE, help="A gateway's: its zone, register and sensitivities.")
@RECORDS_OPTION
@click.option(
    "--window",
    "windows",
    type=(click.Choice(SCORED_KINDS), click.IntRange(-60, 0), click.IntRange(0, 60)),
    multiple=True,
    metavar="KIND FROM TO",
    help="The days around an event in which an alert counts.",
)
@click.option("--report", "page_path", type=OUT, help="Write a page with each cow's timeline.")
@click.option("--json", "json_path", type=OUT, help="Write the figures.")
@click.option(
    "--alerts", "alerts_path", type=OUT, help="Write the alerts at the settings in use, as a table."
)
def command(
    files: tuple[Path, ...],
    playback: Playback,
    event_paths: tuple[Path, ...],
    animals_path: Path | None,
    config_path: Path | None,
    record_paths: tuple[Path, ...],
    windows: tuple[tuple[str, int, int], ...],
    page_path: Path | None,
    json_path: Path | None,
    alerts_path: Path | None,
) -> None:
    """Run the alert rules over tables of interval totals, and score them against known events."""
    config = load_config(config_path)
    playback.timezone = playback.timezone or config.timezone
    config = msgspec.structs.replace(config, timezone=config.timezone or playback.timezone)
    days = WINDOWS | {kind: (first, last) for kind, first, last in windows}
    events = read_events(event_paths, days, config.zone, playback.date_order, playback.encoding)
    animals = _read_animals(animals_path) if animals_path else None
    register = read_register(config.register, config.zone, config.encoding)
    records = given_records(record_paths, register, config, playback)
    book = HerdBook(register, records, config.zone, config.lists.gestation_days)
    outcome = Backtest(config, book).run(_with_progress(files, playback.arrivals(files)))
    warn_of_strangers(records, [*outcome.animals, *register.animals])
    if not outcome.observed.any():
        raise InputError(
            f"{files[0]}: no hour of interval totals; give a table with `activity`, as `export` writes"
        )
    scorer = EventScorer(outcome, events, animals)
    if not scorer.scored.any():
        raise InputError(
            f"{animals_path}: none of these is in the recordings, which have {outcome.animals[0]!r}"
        )
    if scorer.left_out and not any(scorer.events.values()):
        raise InputError(f"{event_paths[0]}: no event can be scored: {'; '.join(scorer.left_out)}")

    raised = {kind: outcome.alerts[kind][config.alerts.sensitivity[kind]] for kind in SCORED_KINDS}
    reference, scores = reference_alerts(outcome, config.zone), {}
    judged = [kind for kind, own in zip(SCORED_KINDS, outcome.scores, strict=True) if np.isfinite(own).any()]
    for kind in SCORED_KINDS:
        if kind == "calving" and not scorer.events[kind] and kind not in judged:
            continue
        scores[kind] = [
            scorer.score(kind, f"herdgate at {setting:g}", alerts, setting, in_use=alerts is raised[kind])
            for setting, alerts in outcome.alerts[kind].items()
        ]
        scores[kind] += [scorer.score(kind, rule, alerts) for rule, alerts in reference[kind].items()]
    notes = [f"{count} of the events left out: {why}." for why, count in scorer.left_out.items()]
    notes += [
        f"{kind.capitalize()} was not looked for: it needs {NEEDS[kind]}."
        for kind in scores
        if kind not in judged
    ]
    if animals is None:
        notes += _on_named_animals(
            outcome, EventScorer(outcome, events, {each.animal for each in events.known}), raised
        )

    _print(scorer, scores, notes)
    if json_path:
        figures = {"animals": int(scorer.scored.sum()), "cow_days": scorer.cow_days, "windows": days}
        document = msgspec.json.encode(figures | {"scores": scores, "notes": notes})
        json_path.write_bytes(msgspec.json.format(document))
    if alerts_path:
        _write_alerts(alerts_path, outcome, raised)
    if page_path:
        report.write_page(page_path, outcome, scorer, scores, raised, notes, config.zone)


def _read_animals(path: Path) -> set[str]:
    sheet = read_sheet(path, expect=["animal"])
    sheet.require("animal")
    return set(sheet.text("animal"))


def _with_progress(files: tuple[Path, ...], arrivals: Iterator[Arrival]) -> Iterator[Arrival]:
    if (size := sum(path.stat().st_size for path in files)) > LARGE_BYTES:
        click.echo(f"Reading {size / 1e6:.0f} MB", err=True)
    shown, began = time.monotonic(), math.inf
    for now, batch in arrivals:
        began = min(began, now)
        if time.monotonic() - shown >= LOG_EVERY_S:
            click.echo(f"Judging day {(now - began) // DAY_S + 1:.0f}: {iso_time(now)[:10]}", err=True)
            shown = time.monotonic()
        yield now, batch


def _on_named_animals(outcome: Outcome, scorer: EventScorer, raised: dict[str, Alerts]) -> list[str]:
    """Records often cover part of a herd, and then the others' alerts are not known to be false."""
    named, everyone = int(scorer.scored.sum()), len(outcome.animals)
    if not 0 < named < everyone:
        return []
    scores = (scorer.score(kind, "", alerts) for kind, alerts in raised.items() if scorer.events[kind])
    return [
        f"All {everyone} animals are scored; if some have no records, list the others with --animals. "
        f"On the {named} with an event: "
        + "; ".join(f"{each.kind}, {report.headline(each)}" for each in scores)
        + "."
    ]


def _print(scorer: EventScorer, scores: dict[str, list[Score]], notes: list[str]) -> None:
    click.echo(f"{scorer.scored.sum()} animals, {scorer.cow_days:.0f} cow-days")
    for kind, own in scores.items():
        click.echo(f"\n{kind.capitalize()}: {report.headline(next(each for each in own if each.in_use))}")
        click.echo(textwrap.indent(text_table(*report.table(own)), "  "))
    for note in notes:
        click.echo(f"\n{note}")


def _write_alerts(path: Path, outcome: Outcome, raised: dict[str, Alerts]) -> None:
    who, when = (np.concatenate(column) for column in zip(*raised.values(), strict=True))
    kind = np.repeat(np.arange(len(raised)), [len(each.who) for each in raised.values()])
    order = np.lexsort((who, when))
    write_table(
        path,
        {"time": when[order], "animal": (who[order], outcome.animals), "kind": (kind[order], list(raised))},
    )
