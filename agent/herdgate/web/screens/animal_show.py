"""One animal: how she is now, her charts, her days and her book."""

import re
from typing import NamedTuple

from starlette.responses import Response

from herdgate.core.herd.mutes import mutes_of
from herdgate.core.herd.records import Record
from herdgate.core.history import EpisodeRow
from herdgate.core.live import LiveAnimal
from herdgate.messages import ISO_TIME, RuleStatus
from herdgate.web import formats
from herdgate.web.alert_cards import alert_card
from herdgate.web.alerts import KIND_NAMES, NO_MUTE, VERDICTS, open_alerts
from herdgate.web.animal_search import groups_of
from herdgate.web.book_words import EVENT_WORDS, say_group_and_status, say_record
from herdgate.web.charts import bands_of, chart_of, marks_of
from herdgate.web.farm import Farm
from herdgate.web.map_page import page_with_map
from herdgate.web.routes import get
from herdgate.web.trends import (
    INDEX,
    MEASURES,
    Trend,
    daily_trends,
    hourly_trends,
    last_day,
    mates_of,
    with_today,
)
from herdgate.web.visit import Refusal, Visit
from herdgate_bridge.readings import BEHAVIORS

SPANS = {"2": "2 days", "30": "30 days", "365": "A year"}
BAND_DAYS = 7


class Rule(NamedTuple):
    """Whether one kind of alert can be raised for her."""

    name: str
    status: RuleStatus
    why: str


@get("/animals/{name:path}", role="viewer")
def show(visit: Visit) -> Response:
    farm = visit.farm
    name = known_name(farm, visit.path["name"])
    animal, live = farm.animals[name], farm.live_of(name)
    span = visit.query["days"] if visit.query.get("days") in SPANS else "2"
    mates, hers = mates_of(farm, name), [each for each in farm.stored.standing() if each.animal == name]
    with farm.history() as history:
        trends = hourly = hourly_trends(farm, history, name, mates if span == "2" else [])
        if span != "2":
            daily, end = daily_trends(farm, history, name, mates, int(span)), farm.calendar.midnight(1)
            trends = {measure: with_today(daily[measure], hourly[measure], end) for measure in MEASURES}
        minutes = ["interval_s", *(f"{behavior}_min" for behavior in BEHAVIORS)]
        week = history.totals_of(name, farm.calendar.midnight(1 - BAND_DAYS), values=minutes)
        episodes = _with_verdicts(history.episodes(name), hers)
    records = farm.book.records_of(name)
    return page_with_map(
        visit,
        "animal.html",
        animal=animal,
        live=live,
        subtitle=say_group_and_status(animal, farm),
        cards=[alert_card(farm, [each]) for each in open_alerts(farm) if each.animal == name],
        listed=[(title, each) for title, rows in farm.lists.items() for each in rows if each.animal == name],
        last_day={MEASURES[measure]: last_day(hourly[measure]) for measure in MEASURES if measure != INDEX},
        spans=SPANS,
        span=span,
        charts=[chart_of(trend, farm.calendar) for trend in trends.values() if trend.is_known],
        missing=_why_missing(farm, live, trends),
        bands=bands_of(week, farm.calendar, BAND_DAYS),
        episodes=episodes,
        book=visit.paged([(each, say_record(each, farm.calendar)) for each in reversed(records)], 25),
        marks=marks_of(records, episodes, trends[INDEX].edges[0], farm.now),
        rules=[_rule(farm, kind, status) for kind, status in live.rules.items()],
        mute=mutes_of(hers).get(name, NO_MUTE),
        events=EVENT_WORDS,
        groups=groups_of(farm),
    )


def known_name(farm: Farm, name: str) -> str:
    """As the farm spells it."""
    if name in farm.animals:
        return name
    if (found := farm.roll().animals.find(name)) in farm.animals:
        return str(found)
    raise Refusal(f"No animal is called {name[:60]}", 404)


def _why_missing(farm: Farm, live: LiveAnimal, trends: dict[str, Trend]) -> list[str]:
    """A sentence for each reason why a chart is not drawn."""
    missing = [measure for measure, trend in trends.items() if not trend.is_known]
    if len(missing) == len(trends):
        if live.last_heard is None:
            return ["No collar of hers has been heard, so there is nothing to draw."]
        if live.last_heard < trends[INDEX].edges[0]:
            return [f"Her collar has not been heard since {formats.when(farm.calendar, live.last_heard)}."]
        return [
            "Her collar has not told enough yet. It takes an hour, and a whole day for the longer charts."
        ]
    reasons = []
    if lacking := [MEASURES[measure].lower() for measure in missing if measure != INDEX]:
        reasons.append(f"Her collar gave no {' or '.join(lacking)} in this time.")
    if INDEX in missing and "activity" not in missing:
        hours = farm.config.activity.learn_hours
        reasons.append(f"The activity index begins once {hours:g} hours of her activity have been seen.")
    return reasons


def _with_verdicts(episodes: list[EpisodeRow], records: list[Record]) -> list[EpisodeRow]:
    """Newest first. The book has a verdict sooner than the history does."""
    said = {
        each.alert: VERDICTS[each.value] for each in records if each.event == "acknowledged" and each.value
    }
    for episode in episodes:
        episode.verdict = said.get(episode.episode, episode.verdict)
    return episodes[::-1]


def _rule(farm: Farm, kind: str, status: RuleStatus) -> Rule:
    """The service gives its reason with times in UTC, and totals by their names in a payload."""
    why = re.sub(ISO_TIME.strip("^$"), lambda time: formats.when(farm.calendar, time[0]), status.why or "")
    why = re.sub(r"\w+_\w+", lambda total: MEASURES.get(total[0], total[0].partition("_")[0]).lower(), why)
    return Rule(KIND_NAMES.get(kind, kind), status, why)
