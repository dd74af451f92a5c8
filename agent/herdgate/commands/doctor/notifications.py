"""Can each `[[notify]]` be used, and how has it been doing?"""

from collections.abc import Iterator
from pathlib import Path

from herdgate.commands.doctor.broker import Health
from herdgate.commands.doctor.finding import Finding
from herdgate.commands.doctor.host import check_secret
from herdgate.config import Config, NotifySettings
from herdgate.messages import TargetHealth
from herdgate.plugins.notifications.sender import Text
from herdgate.plugins.notifications.sending import credentials_folder, send
from herdgate.plugins.notifications.wording import Wording

CURE = "check its URL and the network; see docs/alerts.md"


def check_targets(
    config: Config, config_path: Path | None, health: Health | None, *, send_test: bool
) -> Iterator[Finding]:
    if send_test and not config.notify:
        yield Finding("FAIL", "notify", "the configuration has no [[notify]]", "see docs/every-morning.md")
    test = Wording(config.farm, config.gateway, config.zone).test() if send_test else None
    reports = {each.name: each for each in health.notify} if health else {}
    for name, settings in config.notify_by_name.items():
        yield _try(name, settings, test)
        if name in reports:
            yield from _as_the_service_finds(reports[name])
        if settings.url_file:
            yield from check_secret(settings.url_file)
    if config_path and any(each.url for each in config.notify) and any(check_secret(config_path)):
        text = f"every user may read the `url` in {config_path}"
        yield Finding("warn", "notify", text, "move it to a `url_file` that others cannot read")


def _try(name: str, settings: NotifySettings, test: Text | None) -> Finding:
    if settings.credential and not credentials_folder():
        text = f"{name} was not tried, because only the service can see its credential"
        return Finding("FAIL" if test else "warn", "notify", text, "docs/alerts.md shows how to try it")
    answer = send(settings, test)
    if answer.error:
        return Finding("FAIL", "notify", f"{name}: {answer.error}", CURE)
    if test:
        return Finding("ok", "notify", f"{name}: a test has been sent through {answer.service}")
    return Finding("ok", "notify", f"{name} has a URL for {answer.service}; --send-test tries it")


def _as_the_service_finds(report: TargetHealth) -> Iterator[Finding]:
    if report.error:
        text = f"{report.name}, with {report.waiting} alert(s) waiting in the service: {report.error}"
        yield Finding("FAIL", "notify", text, CURE)
    elif report.last_sent:
        text = f"{report.name} was last sent a message at {report.last_sent}; {report.waiting} alert(s) wait"
        yield Finding("ok", "notify", text)
