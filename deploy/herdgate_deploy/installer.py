"""Installing a built release as the systemd service, and removing it.

Releases lie side by side in /opt/herdgate/releases, and the link `current` names the one that runs. An
upgrade moves the link and restarts; if the new release does not come up, the link and the unit go back.

The herd page's unit is always installed. It runs if the configuration has `[web]`, unless somebody has
disabled it.
"""

import os
import pwd
import re
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

import click

from herdgate.config import Config
from herdgate.files.config_file import load_config
from herdgate.files.paths import INSTALLED_CONFIG, USER
from herdgate_bridge.atomic_write import write_atomically
from herdgate_bridge.errors import InputError
from herdgate_deploy.first_config import WEB, InstallOptions

HOME = Path("/opt/herdgate")
RELEASES, CURRENT = HOME / "releases", HOME / "current"
LINK = Path("/usr/local/bin/herdgate")
UNIT = Path("/etc/systemd/system/herdgate.service")
PAGE_UNIT = UNIT.with_name("herdgate-web.service")
MOSQUITTO = Path("/usr/sbin/mosquitto")
QUEUES = Path("/etc/mosquitto/conf.d/herdgate-queues.conf")
FILES = files("herdgate_deploy") / "files"


def install(release: Path, options: InstallOptions) -> bool:
    """Make `release` the one that runs, with a user, a configuration and a broker if they are lacking.

    Returns whether the herd page is served.
    """
    _add_user()
    _configure(options)
    config = load_config(INSTALLED_CONFIG)
    if config.mqtt.address in (("127.0.0.1", 1883), ("localhost", 1883)):
        _provide_broker()
    before = (CURRENT.readlink(), UNIT.read_bytes()) if CURRENT.exists() and UNIT.exists() else None
    try:
        _start(release, (FILES / "herdgate.service").read_bytes())
    except click.ClickException:
        _show_journal("herdgate")
        if before is None:
            raise
        _start(*before)
        raise click.ClickException("the new release did not start, so the old one runs again") from None
    for old in set(RELEASES.iterdir()) - {release}:
        shutil.rmtree(old)
    # Only now, since the release before may not know this table.
    if options.web and not config.web:
        config = _add_web_table()
    return _install_page(wanted=bool(config.web) and config.role != "feeder", asked=bool(options.web))


def uninstall() -> None:
    """The user stays, because it owns the data, and so do mosquitto and its settings."""
    for unit in PAGE_UNIT, UNIT:
        if unit.exists():
            _run("systemctl", "disable", "--now", "--quiet", unit.name)
            unit.unlink()
            _run("systemctl", "daemon-reload")
    if LINK.is_symlink() and LINK.readlink().is_relative_to(HOME):
        LINK.unlink()
    if HOME.exists():
        shutil.rmtree(HOME)


def _add_user() -> None:
    try:
        pwd.getpwnam(USER)
    except KeyError:
        account = "--system", "--user-group", "--groups", "dialout", "--shell", "/usr/sbin/nologin"
        _run("useradd", *account, "--home-dir", "/var/lib/herdgate", USER)


def _configure(options: InstallOptions) -> None:
    folder = INSTALLED_CONFIG.parent
    if INSTALLED_CONFIG.exists():
        if unmet := options.unmet_by(load_config(INSTALLED_CONFIG)):
            raise InputError(
                f"{INSTALLED_CONFIG}: it exists and is kept, so {unmet} cannot apply; edit the file instead"
            )
        return
    contents = options.files()
    folder.mkdir(exist_ok=True)
    for name, (content, mode) in contents.items():
        write_atomically(folder / name, content, mode)
        shutil.chown(folder / name, "root", USER)


def _add_web_table() -> Config:
    status = INSTALLED_CONFIG.stat()
    click.echo(f"Adding [web] to {INSTALLED_CONFIG}")
    write_atomically(INSTALLED_CONFIG, INSTALLED_CONFIG.read_bytes() + WEB.encode(), status.st_mode & 0o777)
    os.chown(INSTALLED_CONFIG, status.st_uid, status.st_gid)
    return load_config(INSTALLED_CONFIG)


def _install_page(*, wanted: bool, asked: bool) -> bool:
    """Returns whether it runs."""
    was_disabled = PAGE_UNIT.exists() and not _is_enabled(PAGE_UNIT.name)
    write_atomically(PAGE_UNIT, (FILES / PAGE_UNIT.name).read_bytes())
    _run("systemctl", "daemon-reload")
    if not wanted or (was_disabled and not asked):
        _run("systemctl", "disable", "--now", "--quiet", PAGE_UNIT.name)
        return False
    _run("systemctl", "enable", "--quiet", PAGE_UNIT.name)
    os.sync()
    try:
        _run("systemctl", "restart", PAGE_UNIT.name)
    except click.ClickException:
        _show_journal(PAGE_UNIT.name)
        raise click.ClickException(
            f"herdgate is running, but its herd page did not start; see to [web] in {INSTALLED_CONFIG}"
        ) from None
    return True


def _is_enabled(unit: str) -> bool:
    return not subprocess.run(["systemctl", "is-enabled", "--quiet", unit], check=False).returncode


def _show_journal(unit: str) -> None:
    subprocess.run(["journalctl", "--unit", unit, "--lines", "10", "--no-pager"], check=False)


def _provide_broker() -> None:
    """A mosquitto that was there before herdgate keeps its own settings."""
    if MOSQUITTO.exists():
        if QUEUES.exists():
            _update_broker_settings()
        else:
            click.echo("mosquitto keeps its own settings; docs/first-day.md has those that herdgate advises.")
        return
    click.echo("Installing mosquitto")
    QUEUES.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(QUEUES, (FILES / "queues.conf").read_bytes())
    _run("apt-get", "update", "-qq")
    _run("apt-get", "-o", "DPkg::Lock::Timeout=300", "install", "-y", "-qq", "mosquitto", "mosquitto-clients")
    _run("systemctl", "enable", "--now", "--quiet", "mosquitto")


def _update_broker_settings() -> None:
    """Add the settings that are new in this release. Those that any file has already stay as they are."""
    paths = [*QUEUES.parent.glob("*.conf"), QUEUES.parents[1] / "mosquitto.conf"]
    known = set().union(
        *(_setting_names(path.read_text(errors="replace")) for path in paths if path.exists())
    )
    paragraphs = (FILES / "queues.conf").read_text().split("\n\n")  # each is one setting, with its reason
    if missing := [each for each in paragraphs if not _setting_names(each) & known]:
        click.echo(f"Adding new settings to {QUEUES}")
        added = "".join(f"\n{each.strip()}\n" for each in missing)
        write_atomically(QUEUES, QUEUES.read_bytes() + added.encode())
        _run("systemctl", "try-reload-or-restart", "mosquitto")


def _setting_names(text: str) -> set[str]:
    return set(re.findall(r"^\w+", text, re.MULTILINE))


def _start(release: Path, unit: bytes) -> None:
    _point(CURRENT, release)
    _point(LINK, CURRENT / "bin" / "herdgate")
    write_atomically(UNIT, unit)
    _run("systemctl", "daemon-reload")
    _run("systemctl", "enable", "--quiet", "herdgate")
    _run("systemctl", "restart", "herdgate")  # returns once the service says that it is ready
    os.sync()


def _point(link: Path, target: Path) -> None:
    new = link.with_name(f".{link.name}.new")
    new.unlink(missing_ok=True)
    new.symlink_to(target)
    new.replace(link)


def _run(*command: str) -> None:
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise click.ClickException(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
