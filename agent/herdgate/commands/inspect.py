"""`herdgate inspect`."""

from collections import deque
from pathlib import Path

import click

from herdgate.commands.recordings import recordings
from herdgate.playback import Playback
from herdgate.replay.wording import nothing_found, report
from herdgate_bridge.errors import InputError
from herdgate_bridge.summary import Summary


@click.command()
@recordings
def command(files: tuple[Path, ...], playback: Playback) -> None:
    """Show how each file would be read. If one cannot be, the status is 2."""
    refusals = []
    for nth, path in enumerate(files):
        refusal = None
        try:
            lines = _sheet(path, playback) or _recording(path, playback)
        except InputError as error:
            refusal, lines = str(error), report(playback.summaries.get(path, Summary()))
            refusals.append(refusal)
        playback.summaries.clear()
        click.echo(("\n" if nth else "") + str(path))
        for heading, line in lines:
            click.echo(f"  {heading:<10}{line}")
        if refusal and len(files) > 1:
            click.echo(f"  {'Refused':<10}{refusal}")
    if refusals:
        raise InputError(
            refusals[0] if len(files) == 1 else f"{len(refusals)} of {len(files)} files cannot be read"
        )


def _recording(path: Path, playback: Playback) -> list[tuple[str, str]]:
    deque(playback.arrivals([path]), maxlen=0)
    summary = playback.summaries[path]
    if not summary.extents and not summary.animals and not summary.has_bad_fixes:
        raise InputError(nothing_found(path, summary))
    return report(summary)


def _sheet(path: Path, playback: Playback) -> list[tuple[str, str]] | None:
    if playback.mapping or not playback.is_table(path):
        return None
    from herdgate.commands.inspect_sheets import sheet_report  # loads the table library

    return sheet_report(path, playback)
