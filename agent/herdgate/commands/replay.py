"""`herdgate replay`."""

import sys
from pathlib import Path

import click
import msgspec
import numpy as np

from herdgate.commands.given_records import RECORDS_OPTION, given_records, warn_of_strangers
from herdgate.commands.recordings import FILE, recordings
from herdgate.core.features.tracks import FIX_PERIOD_S
from herdgate.files.bundle_file import load_bundle
from herdgate.files.config_file import load_config
from herdgate.files.load import load_pipeline
from herdgate.messages import Message
from herdgate.playback import Playback
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import DECODED


@click.command()
@recordings
@click.option(
    "--config", "config_path", type=FILE, help="A gateway's configuration. Its state is left alone."
)
@RECORDS_OPTION
@click.option("--model", type=FILE, help="A bundle to use in place of the configured one.")
@click.option("--all", "everything", is_flag=True, help="Print every window and fix, not only those due.")
def command(
    files: tuple[Path, ...],
    playback: Playback,
    config_path: Path | None,
    record_paths: tuple[Path, ...],
    model: Path | None,
    everything: bool,
) -> None:
    """Put captures or tables through the pipeline at full speed, and print the messages, one a line."""
    config = load_config(config_path)
    pipeline = load_pipeline(config, load_bundle(model) if model else None, everything=everything)
    playback.timezone = playback.timezone or config.timezone
    records = given_records(record_paths, pipeline.book.register, config, playback)
    pipeline.use_records(records)
    playback.fix_period_s = 0 if everything else FIX_PERIOD_S
    for now, batch in playback.arrivals(files, pipeline.clock_stepped):
        _print(pipeline.feed(batch, now))
    _print(pipeline.finish())
    if len(pipeline.herd):
        _print(pipeline.changed_lists(float(np.nanmax([now, *pipeline.last_heard]))))
    counts = playback.counts + pipeline.herd.counts
    if not len(pipeline.herd) and not counts["no_fix"]:
        raise InputError(
            f"{files[0]}: no readings found; check its columns, or give its --format or --mapping"
        )
    warn_of_strangers(records, [*pipeline.herd.slots, *pipeline.book.register.animals])
    if skipped := [
        f"{count} {name.replace('_', ' ')}" for name, count in counts.items() if name not in DECODED
    ]:
        click.echo(f"Counted on the way: {', '.join(skipped)}", err=True)


_encoder = msgspec.json.Encoder()


def _print(messages: list[Message]) -> None:
    sys.stdout.buffer.write(
        _encoder.encode_lines([{"topic": each.topic, "payload": each.payload} for each in messages])
    )
