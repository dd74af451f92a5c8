"""An alert as a card: what it says, a small chart of the measure behind it, and what can be done."""

from typing import NamedTuple

from herdgate.alert_kinds import Words
from herdgate.core.live import LiveAlert, LiveAnimal
from herdgate.store.history import History
from herdgate.web.alerts import LikelyRecord, likely_record, words_of
from herdgate.web.charts import Chart, chart_of
from herdgate.web.farm import Farm
from herdgate.web.trends import MEASURES, hourly_trends


class AlertCard(NamedTuple):
    """What templates/alert_card.html shows."""

    alert: LiveAlert
    others: list[LiveAlert]  # her less urgent ones, which come up once this is answered
    live: LiveAnimal
    words: Words
    likely: LikelyRecord | None
    chart: Chart | None


def alert_card(farm: Farm, alerts: list[LiveAlert], history: History | None = None) -> AlertCard:
    """For the first of one animal's alerts. Without the history, it has no chart."""
    alert, *others = alerts
    chart = None
    if history:
        (trend,) = hourly_trends(farm, history, alert.animal, [], [_measure_behind(alert)]).values()
        chart = chart_of(trend, farm.calendar) if trend.is_known else None
    live = farm.live_of(alert.animal)
    return AlertCard(alert, others, live, words_of(alert), likely_record(farm, alert), chart)


def _measure_behind(alert: LiveAlert) -> str:
    """A reason names the measure that has changed most first."""
    places = {measure: alert.reason.find(title.lower()) for measure, title in MEASURES.items()}
    return min((each for each in places if places[each] >= 0), key=places.__getitem__, default="activity")
