"""The machine itself: permissions, disk, clock and model."""

import os
import pwd
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from herdgate.commands.doctor.finding import Finding
from herdgate.config import Config
from herdgate.core.collar_clocks import PROGRAM_WRITTEN
from herdgate.files.key_file import load_public_key
from herdgate.files.load import load_pipeline, read_farm_files
from herdgate.messages import iso_time
from herdgate.plugins.model_updates.installed_models import InstalledModels
from herdgate.service.clock import synchronized
from herdgate_bridge.errors import InputError

MIN_FREE_MB = 100


def user_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def check_permissions(config: Config) -> Iterator[Finding]:
    folder, user = config.state_dir, user_name()
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))  # noqa: PTH110
    if not nearest.is_dir():
        yield Finding("FAIL", "permissions", f"{nearest} is not a folder", "set `state_dir` to one")
    elif not os.access(nearest, os.W_OK | os.X_OK):
        cure = (
            "for the installed service, run this with sudo; otherwise set `state_dir` to a folder of your own"
        )
        yield Finding("FAIL", "permissions", f"{user} may not write to {nearest}", cure)
    elif locked := [each for each in folder.glob("**/*") if not os.access(each, os.R_OK | os.W_OK)]:
        cure = f"run: sudo chown -R {user}: {folder}"
        yield Finding("FAIL", "permissions", f"{user} may not write to {locked[0]}", cure)
    else:
        yield Finding("ok", "permissions", f"{user} may write to {folder}")
    for secret in filter(None, (config.mqtt.password_file, config.mqtt.key_file)):
        yield from check_secret(secret)
    yield _disk(config, shutil.disk_usage(nearest).free / 1e6)


def check_secret(path: Path) -> Iterator[Finding]:
    if os.access(path, os.R_OK) and path.stat().st_mode & 0o004:
        yield Finding("warn", "permissions", f"every user may read {path}", f"run: sudo chmod o= {path}")


def _disk(config: Config, free_mb: float) -> Finding:
    budget_mb = config.store.outbox_mb + (config.capture.max_mb if config.capture.enabled else 0)
    text = f"{free_mb:,.0f} MB free"
    if free_mb < MIN_FREE_MB:
        return Finding(
            "FAIL", "disk", text, "make room; until then an outage or a power cut may lose messages"
        )
    if free_mb < budget_mb:
        cure = "make room, or lower `outbox_mb` under [store] or `max_mb` under [capture]"
        return Finding(
            "warn", "disk", f"{text}, but the backlog and captures may take {budget_mb:,.0f} MB", cure
        )
    return Finding("ok", "disk", text)


def check_clock(config: Config) -> Iterator[Finding]:
    now = time.time()
    text = f"{iso_time(round(now))}, with days in {config.zone}"
    if now > PROGRAM_WRITTEN and synchronized():
        yield Finding("ok", "clock", f"{text}; set from the network")
    else:
        cure = (
            "run `sudo timedatectl set-ntp true`; with no network, the service takes the time from GNSS fixes"
        )
        yield Finding("warn", "clock", f"{text}; not set from the network", cure)


def check_model(config: Config) -> Iterator[Finding]:
    try:
        installed = InstalledModels(config)
        bundle = installed.current()
        keys = [load_public_key(path) for path in config.models.trusted_keys]
    except (InputError, OSError) as error:
        yield Finding("FAIL", "model", str(error), "mend the file, or the [models] table")
        return
    origin = "pushed" if installed.record.stack else config.models.bundle or "built in"
    pushes = f"{len(keys)} trusted key(s)" if keys else "no trusted key, so pushes are refused"
    yield Finding("ok", "model", f"{bundle.id} ({origin}) gives its sample outputs; {pushes}")
    last_push = installed.record.outcome
    had_nothing_to_undo = (last_push.push_action, last_push.push_status) == ("rollback", "refused")
    if last_push.push_status in ("refused", "rolled_back") and not had_nothing_to_undo:
        yield Finding(
            "warn", "model", f"the last push did not hold: {last_push.reason}", "push a valid bundle"
        )
    try:
        load_pipeline(config, bundle, with_farm_files=False)
        *_, problems = read_farm_files(config)
    except (InputError, OSError) as error:
        problems = [str(error)]
    for problem in problems:
        yield Finding("FAIL", "configuration", problem)
