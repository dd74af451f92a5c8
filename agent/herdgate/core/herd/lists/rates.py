"""The herd's submission and conception rates, as sums of each cow's share.

- *Submission*: of the cows who could have been bred throughout the last `submission_days`, the share that
  was inseminated in them. A cow is taken to be in calf from an insemination until something says otherwise.
- *Conception*: of the inseminations whose result is known, the share that held. A failure shows sooner than a
  pregnancy, so only those count that are old enough for both.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from herdgate.core.herd.book import SAME_HEAT_S
from herdgate.core.herd.lists.cow import Cow
from herdgate.messages import Rates

CHECKED_WITHIN_DAYS = 14  # of being listed for a pregnancy check
MIN_KNOWN = 0.75  # without checks only the failures are known, and the rate would be 0
RESULTS = {"pregnant": True, "calved": True, "aborted": True, "open": False}


class Insemination(NamedTuple):
    """One heat for which she was inseminated, once or twice."""

    time: float
    held: bool | None


class Tally(NamedTuple):
    """One cow's share of the rates, or the herd's sums."""

    eligible: int = 0
    submitted: int = 0
    inseminations: int = 0
    held: int = 0
    failed: int = 0


def tally(cow: Cow) -> Tally:
    settings, calendar, inseminations = cow.settings, cow.calendar, _inseminations(cow)
    youngest = settings.check_after_days + CHECKED_WITHIN_DAYS
    start, end = calendar.midnight(-youngest - settings.conception_days), calendar.midnight(-youngest)
    results = [each.held for each in inseminations if start <= each.time < end]
    start = calendar.midnight(-settings.submission_days)
    eligible = _could_be_bred(cow, [each for each in inseminations if each.time < start], start)
    submitted = eligible and any(each.time >= start for each in inseminations)
    return Tally(eligible, submitted, len(results), results.count(True), results.count(False))


def rates(tallies: Iterable[Tally]) -> Rates:
    herd = Tally(*map(sum, zip(*tallies, strict=True)))
    known = herd.held + herd.failed
    can_tell = known > 0 and known >= MIN_KNOWN * herd.inseminations
    return Rates(
        submission_rate=round(herd.submitted / herd.eligible, 3) if herd.eligible else None,
        conception_rate=round(herd.held / known, 3) if can_tell else None,
        **herd._asdict(),
    )


def _inseminations(cow: Cow) -> list[Insemination]:
    found: list[Insemination] = []
    for record in cow.records:
        undecided = bool(found) and found[-1].held is None
        if record.event == "inseminated":
            if undecided and record.time <= found[-1].time + SAME_HEAT_S:
                continue
            if undecided:
                found[-1] = found[-1]._replace(held=False)
            found.append(Insemination(record.time, None))
        elif undecided and record.event in RESULTS:
            found[-1] = found[-1]._replace(held=RESULTS[record.event])
    if found and found[-1].held is None:
        if cow.in_calf:
            found[-1] = found[-1]._replace(held=True)
        elif cow.heat_after(found[-1].time):
            found[-1] = found[-1]._replace(held=False)
    return found


def _could_be_bred(cow: Cow, earlier: list[Insemination], start: float) -> bool:
    """From `start` on. A heifer counts once she has been inseminated, since the book has no ages."""
    then = cow.book.spell(cow.name, start).facts
    waited = cow.settings.wait_days + cow.settings.submission_days
    if cow.has_left or cow.was_in_calf(start) or math.isfinite(then.dried_off_at):
        return False
    if cow.calendar.days_since(cow.facts.calved_at) < waited:
        return False
    if math.isnan(then.inseminated_at):
        return math.isfinite(then.calved_at)
    return not (cow.in_calf and cow.facts.inseminated_at < start) and (
        then.checked_at > then.inseminated_at or (bool(earlier) and earlier[-1].held is False)
    )
