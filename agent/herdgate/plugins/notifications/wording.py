"""What a message says: who, what, where and what to do, in plain text and the farm's time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

from herdgate.alert_kinds import Words
from herdgate.plugins.notifications.sender import Text
from herdgate.plugins.notifications.waiting_alert import Place, WaitingAlert

# ntfy and Telegram take about 4,000 characters, and Pushover about 1,000.
BODY_BYTES = (3500, 900)
MAX_IN_FULL = 8
MAX_NAMES = 30
MAX_NAME_LENGTH, MAX_REASON_LENGTH = 60, 400
FRESH_S = 600  # an older position is given with its time
MAP_URL = "https://www.google.com/maps/search/?api=1&query={:.5f}%2C{:.5f}"


class Wording:
    """Writes one gateway's messages."""

    def __init__(self, farm: str, gateway: str, zone: ZoneInfo, page_url: str | None = None) -> None:
        self._farm, self._gateway, self._zone = plain(farm), plain(gateway), zone
        self._page_url = page_url

    def alerts(self, alerts: Sequence[WaitingAlert]) -> Text:
        """One message for them all, with the most urgent first."""
        ranked = sorted(alerts, key=lambda alert: alert.urgency)
        first = ranked[0]
        severity = first.severity if first.cleared_at is None else "info"
        if len(ranked) == 1:
            return Text(self._heading(first), [self._details(first)], severity)
        title = f"{self._heading(first)}, and {len(ranked) - 1} more"
        return Text(title, [self._digest(ranked, size) for size in BODY_BYTES], severity)

    def test(self) -> Text:
        body = f"Alerts from gateway {self._gateway} of {self._farm} will come here. There is nothing to do."
        return Text("A test from herdgate", [body])

    def _digest(self, ranked: list[WaitingAlert], max_bytes: int) -> str:
        """As many in full as there is room for, and the rest by name."""
        in_full = [f"{self._heading(each)}\n{self._details(each)}" for each in ranked[:MAX_IN_FULL]]
        for count in range(len(in_full), -1, -1):
            body = "\n\n".join(in_full[:count] + self._by_name(ranked[count:]))
            if len(body.encode()) <= max_bytes:
                break
        return cut(body, max_bytes)

    def _by_name(self, alerts: list[WaitingAlert]) -> list[str]:
        alike: defaultdict[tuple[Words, bool], list[str]] = defaultdict(list)
        for alert in alerts:
            alike[alert.words, alert.cleared_at is None].append(self._who(alert))
        return [
            f"Also {words.headline}: {some_of(names)}. {words.advice}"
            if is_open
            else f"Over by now, {words.headline}: {some_of(names)}."
            for (words, is_open), names in alike.items()
        ]

    def _who(self, alert: WaitingAlert) -> str:
        if alert.animal:
            return plain(alert.animal)
        if not alert.words.of_group:  # its reason names the port or the file
            return f"Gateway {self._gateway}"
        return plain(alert.subject or "The herd")

    def _heading(self, alert: WaitingAlert) -> str:
        heading = f"{self._who(alert)}: {alert.words.headline}"
        if alert.is_critical:
            return f"{heading} (urgent)"
        return heading if alert.cleared_at is None else f"{heading} (over)"

    def _details(self, alert: WaitingAlert) -> str:
        lines = [f"{self._time(alert.time)}: {_sentence(alert.reason)}"]
        if alert.cleared_at is not None:
            lines.append(f"{self._time(alert.cleared_at)}: {_sentence(alert.cleared_reason)}")
            return "\n".join(lines + self._link(alert.animal))
        lines.append(alert.words.advice)
        if alert.breeding_window:
            start, end = map(self._time, alert.breeding_window)
            lines.append(f"If she is to be bred, inseminate from {start} until {end}.")
        if alert.place:
            lines.append(self._where(alert.place, alert.time))
        return "\n".join(lines + self._link(alert.animal))

    def _link(self, animal: str | None) -> list[str]:
        if not self._page_url:
            return []
        if not animal:
            return [f"The herd page: {self._page_url}/"]
        return [f"Her page: {self._page_url}/animals/{quote(animal, safe='')}"]

    def _where(self, place: Place, time: float) -> str:
        paddock = f" in {plain(place.paddock)}" if place.paddock else ""
        when = f" on {self._time(place.time)}" if abs(time - place.time) > FRESH_S else ""
        return f"Last seen{paddock}{when}: {MAP_URL.format(place.latitude, place.longitude)}"

    def _time(self, time: float) -> str:
        """With its day, because a message may be read, or sent, much later."""
        local = datetime.fromtimestamp(time, self._zone)
        return f"{local:%a} {local.day} {local:%b %H:%M}"


def plain(text: str, max_length: int = MAX_NAME_LENGTH) -> str:
    """Users' words on one line, so that they cannot pass for another part of the message."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= max_length else f"{line[: max_length - 1]}…"


def some_of(names: Sequence[str], unnamed: int = 0) -> str:
    names = list(dict.fromkeys(names))
    listed, more = ", ".join(names[:MAX_NAMES]), len(names[MAX_NAMES:]) + unnamed
    return f"{listed} and {more} more" if more else listed


def cut(body: str, max_bytes: int) -> str:
    if len(body.encode()) <= max_bytes:
        return body
    return body.encode()[: max_bytes - len("…".encode())].decode(errors="ignore") + "…"


def _sentence(reason: str) -> str:
    return plain(reason, MAX_REASON_LENGTH).removesuffix(".") + "."
