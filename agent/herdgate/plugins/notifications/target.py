"""One `[[notify]]`: what waits for it, and when that may go.

Whatever may go at the same moment goes as one message, so a burst, a night or an outage ends in one. A cause
that spreads slowly through the herd would still make many, so after a few in an hour they are spaced out.
Critical ones are counted apart, so that lesser ones never delay them.
"""

import logging
import math
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from msgspec import Struct, structs

from herdgate.alert_kinds import SEVERITIES
from herdgate.config import NotifySettings
from herdgate.core.durations import HOUR_S
from herdgate.messages import Alert, TargetHealth, iso_time, unix_time
from herdgate.plugins.notifications.delivery import Delivery
from herdgate.plugins.notifications.sender import Answer, Text
from herdgate.plugins.notifications.waiting_alert import WaitingAlert
from herdgate.plugins.notifications.wording import Wording

MAX_WAITING = 500
GATHER_S = 2  # for the rest of a burst
UNSPACED_PER_HOUR = 5
SPACING_S, CRITICAL_SPACING_S = 900, 300
FIRST_RETRY_S, LONGEST_RETRY_S = 5, 300
CRITICAL_RETRY_S = 15  # the longest that a new critical alert waits for the next try
TOLERATED_FAILURES = 2  # in a row; after more, people are told that their phone gets nothing
MORNING_LASTS_S = 6 * HOUR_S  # a list that could not go by then is out of date

log = logging.getLogger(__name__)


class Queue(Struct):
    """What is saved of a target."""

    waiting: list[WaitingAlert] = []
    message_times: list[float] = []  # of the last few
    critical_message_times: list[float] = []
    last_morning_list: str = ""  # its id
    last_sent_at: float | None = None
    sent: int = 0
    dropped: int = 0
    failures: int = 0
    failures_in_a_row: int = 0


class Target:
    """Keeps one target's queue, and has at most one delivery under way."""

    def __init__(
        self, name: str, settings: NotifySettings, queue: Queue, receipt_path: Path, wording: Wording
    ) -> None:
        self._name, self._settings, self._queue = name, settings, queue
        self._receipt_path, self._wording = receipt_path, wording
        self._delivery: Delivery | None = None
        self._on_sent: Callable[[float], None] = lambda now: None
        self._error: str | None = None
        self._is_unusable = False
        # These go by the monotonic clock.
        self._gathered_at = self._retry_at = self._check_at = -math.inf
        self._retry_s: float = FIRST_RETRY_S

    @property
    def is_busy(self) -> bool:
        return self._delivery is not None

    @property
    def needs_check(self) -> bool:
        return time.monotonic() >= self._check_at

    @property
    def problem(self) -> str | None:
        """What to tell people, if it keeps failing or its URL cannot be used."""
        if self._queue.failures_in_a_row > TOLERATED_FAILURES or self._is_unusable:
            return f"notifications do not reach {self._name}" + (f": {self._error}" if self._error else "")
        return None

    def raised(self, alert: Alert, waiting: WaitingAlert) -> None:
        """It takes the place of an earlier one of its episode that has yet to go."""
        settings, queue, moment = self._settings, self._queue, time.monotonic()
        is_severe_enough = SEVERITIES.index(alert.severity) <= SEVERITIES.index(settings.min_severity)
        if alert.kind not in settings.kinds or not is_severe_enough:
            return
        queue.waiting = [each for each in queue.waiting if not each.is_of(alert)] + [waiting]
        if len(queue.waiting) > MAX_WAITING:
            queue.waiting.remove(max(queue.waiting, key=lambda each: each.urgency))
            queue.dropped += 1
        if moment > self._gathered_at + GATHER_S:  # a steady stream must not put off the message for ever
            self._gathered_at = moment + GATHER_S
        if waiting.is_critical:
            self._retry_at = min(self._retry_at, moment + CRITICAL_RETRY_S)

    def cleared(self, alert: Alert) -> None:
        over = {"cleared_at": unix_time(alert.time), "cleared_reason": alert.reason}
        self._queue.waiting = [
            structs.replace(each, **over) if each.is_of(alert) else each for each in self._queue.waiting
        ]

    def work(self, local: datetime, morning_list: Callable[[], Text]) -> None:
        """Take the answer to the last delivery, and begin the next that is due. It never waits."""
        if self._delivery and (answer := self._delivery.answer):
            self._settle(answer, was_message=bool(self._delivery.ids), now=local.timestamp())
            self._delivery = None
        if self._delivery or time.monotonic() < max(self._gathered_at, self._retry_at):
            return
        if due := self._due(local):
            self._send_alerts(due)
        elif list_id := self._morning_list_due(local):
            self._send_morning_list(list_id, morning_list())

    def check(self) -> None:
        """Find out whether its URL can be used, before an alert depends on it."""
        self._begin([], lambda _: self._wording.test())

    def close(self) -> None:
        if self._delivery:
            self._delivery.cancel()

    def health(self) -> TargetHealth:
        queue = self._queue
        return TargetHealth(
            name=self._name,
            error=self._error,
            waiting=len(queue.waiting),
            sent=queue.sent,
            dropped=queue.dropped,
            failures=queue.failures,
            last_sent=iso_time(round(queue.last_sent_at)) if queue.last_sent_at else None,
        )

    def _due(self, local: datetime) -> list[WaitingAlert]:
        queue, now = self._queue, local.timestamp()
        critical = [each for each in queue.waiting if each.is_critical]
        is_quiet = self._settings.is_quiet(local.time())
        if critical and _has_room(queue.critical_message_times, CRITICAL_SPACING_S, now):
            return critical if is_quiet else queue.waiting
        if (
            len(queue.waiting) > len(critical)
            and not is_quiet
            and _has_room(queue.message_times, SPACING_S, now)
        ):
            return queue.waiting
        return []

    def _morning_list_due(self, local: datetime) -> str | None:
        """Its id, if today's is due."""
        if (morning := self._settings.morning_time) is None:
            return None
        late_s = (local - datetime.combine(local.date(), morning, local.tzinfo)).total_seconds()
        list_id = f"morning_list/{local.date()}"
        return list_id if 0 <= late_s < MORNING_LASTS_S and list_id != self._queue.last_morning_list else None

    def _send_alerts(self, due: list[WaitingAlert]) -> None:
        queue, by_id = self._queue, {each.id: each for each in due}
        is_critical = any(each.is_critical for each in due)

        def on_sent(now: float) -> None:
            queue.waiting = [each for each in queue.waiting if each.id not in by_id]
            queue.sent += len(by_id)
            times = queue.critical_message_times if is_critical else queue.message_times
            times[:] = [*times, now][-UNSPACED_PER_HOUR:]

        self._on_sent = on_sent
        self._begin(
            list(by_id),
            lambda unsent: self._wording.alerts([by_id[each] for each in by_id if each in unsent]),
        )

    def _send_morning_list(self, list_id: str, text: Text) -> None:
        def on_sent(now: float) -> None:
            self._queue.last_morning_list = list_id
            self._queue.sent += 1

        self._on_sent = on_sent
        self._begin([list_id], lambda _: text)

    def _begin(self, ids: list[str], write: Callable[[set[str]], Text]) -> None:
        self._delivery, self._check_at = Delivery(self._settings, self._receipt_path, ids, write), math.inf

    def _settle(self, answer: Answer, *, was_message: bool, now: float) -> None:
        if answer.error and answer.error != self._error:
            log.error("Cannot notify %s: %s", self._name, answer.error)
        elif self._error and not answer.error:
            log.info("Notifications reach %s again", self._name)
        self._error = answer.error
        self._is_unusable = bool(answer.error) and (self._is_unusable or not was_message)
        if answer.sent:
            self._on_sent(now)
            self._queue.last_sent_at, self._retry_s = now, FIRST_RETRY_S
            self._queue.failures_in_a_row = 0
        elif was_message:
            self._queue.failures += 1
            self._queue.failures_in_a_row += 1
            self._retry_at = time.monotonic() + self._retry_s
            self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)
        elif answer.error:  # its file may be mended
            self._check_at = time.monotonic() + LONGEST_RETRY_S


def _has_room(message_times: list[float], spacing_s: float, now: float) -> bool:
    """Times that lie ahead are from before the clock was set back, and do not count."""
    recent = [each for each in message_times if 0 <= now - each < HOUR_S]
    return len(recent) < UNSPACED_PER_HOUR or now - recent[-1] >= spacing_s
