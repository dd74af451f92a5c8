"""The options that `train`, `evaluate` and `features` share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from herdgate.commands.config_options import FILE
from herdgate.commands.recordings import recordings
from herdgate.playback import Playback
from herdgate_bridge.errors import InputError
from herdgate_models.data.datasets import Library
from herdgate_models.data.options import Data, LabelTimes
from herdgate_models.evaluation.report import write_report
from herdgate_models.evaluation.scores import Figures
from herdgate_models.evaluation.summary import summary

Command = Callable[..., Any]
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


def pairs(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """A click callback that turns options written as KEY=VALUE into a dict."""
    if any("=" not in value for value in values):
        raise click.BadParameter(f"write it as {parameter.metavar}")
    return {name.strip(): value.strip() for name, _, value in (each.partition("=") for each in values)}


def labelled_recordings(command: Command) -> Command:
    """Give a command a `library` of its files, folders and labels."""

    @recordings
    @click.option(
        "--labels", type=FILE, multiple=True, help="An observer's notes, if the recordings have none."
    )
    @click.option(
        "--register",
        type=click.Path(exists=True, dir_okay=False),
        help="Which animal wore which collar when.",
    )
    @click.option("--labels-mapping", metavar="MAPPING", help="A mapping file or preset for --labels.")
    @click.option(
        "--label-times",
        type=click.Choice(get_args(LabelTimes)),
        help="What a label's time means, where it has no end. Default: changes, unless labels repeat.",
    )
    @click.option(
        "--clock-offset",
        type=click.FloatRange(-(10**9), 10**9),
        default=0,
        metavar="SECONDS",
        help="Added to the times in --labels.",
    )
    @click.option(
        "--class",
        "classes",
        multiple=True,
        callback=pairs,
        metavar="OLD=NEW",
        help="Rename or merge a class.",
    )
    @click.option("--ignore", multiple=True, metavar="CLASS", help="Treat a class as unlabelled.")
    @functools.wraps(command)
    def with_library(files: tuple[Path, ...], playback: Playback, **options: Any) -> Any:
        labels = options.pop("labels")
        data = Data(
            labels=tuple(map(str, labels)),
            register=options.pop("register"),
            labels_mapping=options.pop("labels_mapping"),
            label_times=options.pop("label_times"),
            clock_offset_s=options.pop("clock_offset"),
            classes=options.pop("classes") | dict.fromkeys(options.pop("ignore"), ""),
        )
        library = Library(files, playback, data)
        others = [*labels, data.register, data.labels_mapping, playback.mapping, *options.get("against", ())]
        others += map(options.get, ("model", "preset", "config"))
        _prepare([path for name in ("out", "report", "json") if (path := options.get(name))], library, others)
        return command(library=library, **options)

    for parameter in with_library.__click_params__:  # type: ignore[attr-defined]
        if parameter.name == "files":
            parameter.type = click.Path(exists=True, path_type=Path)  # a folder stands for the files in it
    return with_library


def _prepare(outputs: list[Path], library: Library, other_inputs: list[Path | str | None]) -> None:
    """Refuse to write over an input or another output, and make the outputs' folders."""
    taken = {Path(each).resolve() for each in other_inputs if each and Path(each).is_file()}
    for path in map(Path.resolve, outputs):
        if path in taken or library.holds(path):
            raise InputError(f"{path}: it would be overwritten; give each output a file of its own")
        taken.add(path)
    for path in outputs:
        path.parent.mkdir(parents=True, exist_ok=True)  # now, not after an hour of training


def feature_options(command: Command) -> Command:
    """Give a command the `overrides` of its feature recipe."""

    @click.option("--window", type=float, metavar="SECONDS", help="The length of an IMU window.")
    @click.option(
        "--hop", type=float, metavar="SECONDS", help="The time between windows. Default: their length."
    )
    @click.option("--shifts", type=int, metavar="N", help="How many earlier windows' features come along.")
    @click.option("--step", type=int, metavar="SECONDS", help="The time between GPS steps.")
    @functools.wraps(command)
    def with_overrides(
        window: float | None, hop: float | None, shifts: int | None, step: int | None, **options: Any
    ) -> Any:
        given: dict[str, dict[str, Any]] = {
            "imu": {"window_s": window, "hop_s": hop, "shifts": shifts},
            "gps": {"step_s": step},
        }
        overrides = {
            part: {key: value for key, value in keys.items() if value is not None}
            for part, keys in given.items()
        }
        return command(overrides=overrides, **options)

    return with_overrides


def result_options(command: Command) -> Command:
    command = click.option("--json", type=OUTPUT, help="Write the report's figures as JSON.")(command)
    report = click.option("--report", type=OUTPUT, metavar="HTML", help="Write a page of scores and plots.")
    return report(command)


def present(figures: Figures, report: Path | None, json: Path | None) -> None:
    """Print the summary, and write the figures and the report where they are asked for."""
    click.echo("\n".join(summary(figures)))
    if json:
        json.write_bytes(msgspec.json.encode(figures) + b"\n")
    if report:
        write_report(figures, report)
