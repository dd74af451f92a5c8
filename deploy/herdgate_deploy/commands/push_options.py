"""What `push` and `rollback` share: their options, the progress that they show, and their verdict."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from herdgate.commands.config_options import FILE
from herdgate.core.behavior.bundle import Bundle
from herdgate.files.config_file import load_config
from herdgate.mqtt.connect import BrokerError
from herdgate_bridge.columns.words import printable
from herdgate_deploy.fleet import Answer
from herdgate_deploy.keys import load_private_key
from herdgate_deploy.sender import Sender

OPTIONS = [
    click.option("--key", "key_path", required=True, type=FILE, help="The .key file of `herdgate keygen`."),
    click.option("--config", "config_path", required=True, type=FILE, help="It names the farm and broker."),
    click.option(
        "--gateway",
        "gateways",
        multiple=True,
        metavar="NAME",
        help="Only this one; repeatable. Default: all.",
    ),
    click.option(
        "--wait",
        "wait_s",
        type=click.FloatRange(1, 86400),
        default=60,
        show_default=True,
        metavar="SECONDS",
        help="Give up after this long without progress.",
    ),
]


def order_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the options that every order takes."""
    for option in reversed(OPTIONS):
        option(command)
    return command


def give_order(
    bundle: Bundle | None, key_path: Path, config_path: Path, gateways: tuple[str, ...], wait_s: float
) -> None:
    """Push a bundle or, without one, roll back."""
    config, key = load_config(config_path), load_private_key(key_path)
    try:
        with Sender(config, key, wait_s) as sender:
            answers = _deliver(sender, bundle, [*dict.fromkeys(gateways)] or [None])
    except BrokerError as error:
        raise click.ClickException(str(error)) from None
    for name, answer in answers.items():
        click.echo(printable(f"{name}: {answer.text}"))
    if not answers:
        raise click.ClickException(
            f"no gateway of the farm {config.farm!r} is known to the broker; the order waits there for one"
        )
    if behind := [name for name, answer in answers.items() if not answer.good]:
        raise click.ClickException(f"not carried out on {len(behind)} of {len(answers)} gateways")


def _deliver(sender: Sender, bundle: Bundle | None, gateways: list[str | None]) -> dict[str, Answer]:
    data = bundle.data if bundle else b""
    orders = [sender.push_order(each, bundle) if bundle else sender.rollback_order(each) for each in gateways]
    console, answers = Console(stderr=True), {}
    columns = BarColumn(), DownloadColumn(), TextColumn("{task.description}", markup=False)
    if bundle:
        click.echo(
            f"Sending {bundle.id}: {len(data) / 1000:,.0f} kB in {orders[0].chunks} chunk(s)", err=True
        )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("to the broker", total=len(data) * len(orders))
        for order in orders:
            sender.send(order, data, lambda count: progress.advance(task, count))
        for answers in sender.answers(orders):
            waiting = [f"{name}: {answer.text}" for name, answer in answers.items() if not answer.final]
            progress.update(task, description=printable("; ".join(waiting)))
    for order in orders:
        sender.tidy(order, answers)
    return answers
