"""The open alerts, with what people have said to them even if the service has not caught up yet."""

from typing import NamedTuple

from msgspec.structs import replace

from herdgate.alert_kinds import POSSIBLE_ABORTION, Words, words_for
from herdgate.core.herd.mutes import Mute, mutes_of
from herdgate.core.herd.records import ALERT_EVENTS, Record
from herdgate.core.live import LiveAlert
from herdgate.store.records import Stored
from herdgate.web.farm import Farm

KIND_NAMES = {
    "heat": "Heat",
    "health": "Health",
    "calving": "Calving",
    "geofence": "Out of place",
    "device": "Equipment",
    "herd": "Whole group",
}
VERDICTS = {"true": True, "false": False}
NO_MUTE = Mute(paused=False, snoozed_until={})


class LikelyRecord(NamedTuple):
    """What is most often recorded after an alert."""

    event: str
    label: str


def open_alerts(farm: Farm) -> list[LiveAlert]:
    """The most urgent first."""
    if not (answered := _lately_answered(farm.stored, farm.live.book_changes)):
        return farm.live.alerts
    said = [record for record in farm.stored.standing() if record.animal in answered]
    mutes = mutes_of(said)
    return [
        _as_answered(alert, said, mutes.get(alert.animal, NO_MUTE), farm.now)
        if alert.animal in answered
        else alert
        for alert in farm.live.alerts
        if not mutes.get(alert.animal, NO_MUTE).paused
    ]


def by_animal(alerts: list[LiveAlert]) -> dict[str, list[LiveAlert]]:
    """The animals are in the order of their first alerts."""
    grouped: dict[str, list[LiveAlert]] = {}
    for alert in alerts:
        grouped.setdefault(alert.animal, []).append(alert)
    return grouped


def words_of(alert: LiveAlert) -> Words:
    is_in_calf = alert.kind == "heat" and alert.reason.startswith(POSSIBLE_ABORTION.headline)
    return POSSIBLE_ABORTION if is_in_calf else words_for(alert.kind, alert.fault)


def likely_record(farm: Farm, alert: LiveAlert) -> LikelyRecord | None:
    if alert.kind == "heat":
        is_to_breed = any(each.animal == alert.animal for each in farm.lists["breed"])
        return LikelyRecord("inseminated", "Inseminated") if is_to_breed else LikelyRecord("heat", "Saw heat")
    return {"calving": LikelyRecord("calved", "Calved"), "health": LikelyRecord("treated", "Treated")}.get(
        alert.kind
    )


def _lately_answered(stored: Stored, acted_on: int) -> set[str]:
    """The animals whose alerts have been answered, or had an answer undone, since the service last looked."""
    count = len(stored.records) + len(stored.withdrawals) - acted_on
    if count <= 0:
        return set()
    changes = [(record.made_at, record) for record in stored.records[-count:]]
    changes += [
        (stored.withdrawals[record.number].made_at, record)
        for record in stored.records
        if record.number in stored.withdrawals
    ]
    latest = sorted(changes, key=lambda change: change[0])[-count:]
    return {record.animal for _, record in latest if record.event in ALERT_EVENTS}


def _as_answered(alert: LiveAlert, said: list[Record], mute: Mute, now: float) -> LiveAlert:
    whose = ("acknowledged", alert.animal, alert.episode)
    answers = [each.value for each in said if (each.event, each.animal, each.alert) == whose]
    verdicts = [VERDICTS[answer] for answer in answers if answer in VERDICTS]
    end = mute.snoozed_until.get(alert.kind, now)
    return replace(
        alert,
        acknowledged=bool(answers),
        verdict=verdicts[-1] if verdicts else None,
        snoozed_until=end if end > now else None,
    )
