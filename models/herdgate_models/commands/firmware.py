"""`herdgate firmware`."""

from pathlib import Path

import click

from herdgate.commands.config_options import FILE
from herdgate.files.bundle_file import load_bundle
from herdgate_bridge.errors import InputError
from herdgate_models.firmware.collar import SENSORS, Collar, fit_to_collar, sensor_options

POSITIVE = click.IntRange(1)


@click.command()
@click.argument("bundle", type=FILE, required=False)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The library's folder.",
)
@click.option(
    "--sensor",
    "sensors",
    multiple=True,
    type=click.Choice(list(SENSORS)),
    help="What the collar has beside its accelerometer, for a model that uses it.",
)
@click.option(
    "--rate",
    type=click.FloatRange(0, min_open=True),
    metavar="HZ",
    help="The sensor's rate, if it is faster than the model's.",
)
@click.option("--flash", type=POSITIVE, default=1000, metavar="KB", help="The most to take. Default: 1000.")
@click.option("--ram", type=POSITIVE, default=200, metavar="KB", help="The most to take. Default: 200.")
def command(
    bundle: Path | None, out: Path, sensors: tuple[str, ...], rate: float | None, flash: int, ram: int
) -> None:
    """Make an Arduino and PlatformIO library that runs BUNDLE, or the default model, on the collar."""
    from herdgate_models.firmware.generate import make_library  # it needs onnx, and --help does not

    opened = load_bundle(bundle)
    try:
        collar = fit_to_collar(opened, sensors, rate)
        library = make_library(collar)
        library.size.check(flash, ram)
    except InputError as error:
        raise InputError(f"{bundle or 'the default model'}: {error}") from error
    kept = library.write(out)
    click.echo(f"Wrote {out} with the model {opened.id}: {library.size}.")
    click.echo("\n".join(_what_it_does(collar)))
    for name in kept:
        click.echo(f"Kept your {name}. For a fresh copy, delete it and run this again.")


def _what_it_does(collar: Collar) -> list[str]:
    recipe = collar.recipe
    lines = [
        f"Feed it {', '.join(recipe.channels)} at {collar.sensor_hz:g} Hz. Every {recipe.hop_s:g} s it gives:"
    ]
    lines += [
        f"  {target} (head {head.name}): {', '.join(head.classes)}" for target, head in collar.heads.items()
    ]
    if left := [head.name for head in collar.bundle.manifest.heads if head not in collar.heads.values()]:
        lines.append(f"Heads left out: {', '.join(left)}.")
    if not set(collar.bundle.manifest.recipe.imu.channels) <= set(recipe.channels):
        lines.append(f"If the collar has them, {sensor_options(collar.bundle)} may give it a better head.")
    return lines
