"""`herdgate replay`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
import msgspec
import numpy as np

from herdgate.commands.config_options import FILE, OUT_FILE
from herdgate.commands.given_records import RECORDS_OPTION, given_records, warn_of_strangers
from herdgate.commands.recordings import recordings
from herdgate.core.features.tracks import FIX_PERIOD_S
from herdgate.files.bundle_file import load_bundle
from herdgate.files.config_file import load_config
from herdgate.files.load import load_pipeline
from herdgate.messages import Message
from herdgate.playback import Playback
from herdgate.replay.wording import nothing_found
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
@click.option(
    "--states", type=OUT_FILE, help="Write every state to this CSV or Parquet file, and print nothing."
)
@click.option("--totals", type=OUT_FILE, help="Write each interval's totals likewise.")
def command(
    files: tuple[Path, ...],
    playback: Playback,
    config_path: Path | None,
    record_paths: tuple[Path, ...],
    model: Path | None,
    everything: bool,
    states: Path | None,
    totals: Path | None,
) -> None:
    """Put captures or tables through the pipeline at full speed, and print the messages, one a line."""
    config = load_config(config_path)
    everything = everything or states is not None
    pipeline = load_pipeline(config, load_bundle(model) if model else None, everything=everything)
    playback.timezone = playback.timezone or config.timezone
    records = given_records(record_paths, pipeline.book.register, config, playback)
    pipeline.use_records(records)
    playback.fix_period_s = 0 if everything else FIX_PERIOD_S
    targets = {leaf: path for leaf, path in (("state", states), ("activity", totals)) if path}
    with _output(targets, [*files, *record_paths]) as put_out:
        for now, batch in playback.arrivals(files, pipeline.clock_stepped):
            put_out(pipeline.feed(batch, now))
        put_out(pipeline.finish())
        if len(pipeline.herd):
            put_out(pipeline.changed_lists(float(np.nanmax([now, *pipeline.last_heard]))))
        counts = playback.counts + pipeline.herd.counts
        if not len(pipeline.herd) and not any(each.has_bad_fixes for each in playback.summaries.values()):
            raise InputError(nothing_found(files[0], playback.summaries[files[0]]))
    warn_of_strangers(records, [*pipeline.herd.slots, *pipeline.book.register.animals])
    if skipped := [
        f"{count} {name.replace('_', ' ')}" for name, count in counts.items() if name not in DECODED
    ]:
        click.echo(f"Counted on the way: {', '.join(skipped)}", err=True)


@contextmanager
def _output(targets: dict[str, Path], inputs: list[Path]) -> Iterator[Callable[[list[Message]], None]]:
    """What takes the messages: a table for each leaf in `targets`, or with none, standard output."""
    if not targets:
        yield _print
        return
    from herdgate.commands.replay_tables import MessageTable, check_targets  # loads the table library

    check_targets(list(targets.values()), inputs)
    with ExitStack() as stack:
        tables = [stack.enter_context(MessageTable(path, leaf)) for leaf, path in targets.items()]

        def add(messages: list[Message]) -> None:
            for table in tables:
                table.add(messages)

        yield add
        for table in tables:
            table.flush()
    for table in tables:
        click.echo(f"{table.path}: {table.count} rows", err=True)


_encoder = msgspec.json.Encoder()


def _print(messages: list[Message]) -> None:
    sys.stdout.buffer.write(
        _encoder.encode_lines([{"topic": each.topic, "payload": each.payload} for each in messages])
    )
