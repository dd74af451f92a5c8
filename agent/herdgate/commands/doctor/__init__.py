"""`herdgate doctor`."""

import os
import pwd
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from herdgate.commands.config_options import INSTALLED_CONFIG_OPTION
from herdgate.commands.doctor import host, ports
from herdgate.commands.doctor.broker import check_broker
from herdgate.commands.doctor.finding import Finding
from herdgate.commands.doctor.notifications import check_targets
from herdgate.commands.doctor.page import check_page
from herdgate.commands.doctor.uplinks import check_uplinks
from herdgate.config import Config
from herdgate.files.config_file import load_config
from herdgate.files.paths import INSTALLED_CONFIG, USER
from herdgate_bridge import serial_ports

COLORS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@click.command()
@INSTALLED_CONFIG_OPTION
@click.option(
    "--seconds",
    type=click.FloatRange(0.1, 3600),
    default=5,
    show_default=True,
    help="How long to listen to ports, and for uplinks.",
)
@click.option("--send-test", is_flag=True, help="Send a test message to each [[notify]].")
def command(config_path: Path | None, seconds: float, send_test: bool) -> None:
    """Check ports, uplinks, broker, phones, page, permissions, clock, disk and model. Exits 1 on failure."""
    if config_path and config_path.resolve() == INSTALLED_CONFIG and os.geteuid() == 0:
        _become_the_service()
    config = load_config(config_path)
    serial_ports.check(config.source)
    failed = False
    for finding in _findings(config, config_path, seconds, send_test):
        verdict = click.style(f"{finding.verdict:4}", COLORS[finding.verdict])
        click.echo(f"{verdict}  {finding.subject}: {finding.text}")
        if finding.cure:
            click.echo(f"      → {finding.cure}")
        failed |= finding.verdict == "FAIL"
    raise SystemExit(int(failed))


def _become_the_service() -> None:
    """Root may open anything, so it would not find what the service cannot."""
    try:
        user = pwd.getpwnam(USER)
    except KeyError:
        return
    os.initgroups(USER, user.pw_gid)
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)


def _findings(config: Config, config_path: Path | None, seconds: float, send_test: bool) -> Iterator[Finding]:
    findings, health = check_broker(config)
    yield from findings
    if not (config.source or config.uplink or config.role == "hub"):
        yield Finding("FAIL", "ports", "the configuration has no [[source]]", ports.plugged_in())
    with ThreadPoolExecutor(len(config.source) or 1) as listeners:
        for findings in listeners.map(
            lambda source: ports.check_source(source, seconds, health), config.source
        ):
            yield from findings
    yield from check_uplinks(config, seconds, health)
    yield from check_targets(config, config_path, health, send_test=send_test)
    for check in check_page, host.check_permissions, host.check_clock, host.check_model:
        yield from check(config)
