"""The templates. Everything that they print is escaped, and a name that they lack is an error."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from herdgate.alert_kinds import words_for
from herdgate.core.herd.lists.cow import Calendar
from herdgate.web import formats
from herdgate.web.static_files import static_url

# An imported macro cannot see its importer's values, and yet it must tell the time and link to the next page.
_VALUES: ContextVar[dict[str, Any]] = ContextVar("values")


def render(template: str, **values: Any) -> str:
    token = _VALUES.set(values)
    try:
        return ENVIRONMENT.get_template(template).render(values)
    finally:
        _VALUES.reset(token)


def compile_all() -> None:
    """So that no visitor waits for it."""
    for name in ENVIRONMENT.list_templates():
        ENVIRONMENT.get_template(name)


def _in_farm_time(say: Callable[[Calendar, formats.Moment], str]) -> Callable[[formats.Moment], str]:
    return lambda moment: say(_VALUES.get()["farm"].calendar, moment)


ENVIRONMENT = Environment(
    loader=PackageLoader("herdgate.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
ENVIRONMENT.globals |= {
    "static": static_url,
    "words_for": words_for,
    "link": lambda **changes: _VALUES.get()["visit"].link(**changes),
}
ENVIRONMENT.filters |= {
    say.__name__: _in_farm_time(say) for say in (formats.when, formats.clock, formats.day, formats.ago)
}
ENVIRONMENT.filters |= {
    "seconds": formats.seconds,
    "duration": formats.duration,
    "number": formats.number,
    "percent": formats.percent,
    "sentence": formats.sentence,
    "counted": formats.counted,
    "animal_url": formats.animal_url,
}
