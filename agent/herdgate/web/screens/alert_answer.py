"""What people say to an alert: seen, right, false alarm or snooze; and pausing all of one animal's."""

from starlette.responses import Response

from herdgate.core.durations import DAY_S
from herdgate.core.herd.mutes import snooze
from herdgate.core.herd.records import Record
from herdgate.web.book_words import EVENT_WORDS
from herdgate.web.farm import Farm
from herdgate.web.routes import post
from herdgate.web.visit import Refusal, Visit

SNOOZE_S = DAY_S
# By answer: the verdict that the book keeps, and what the toast says.
ANSWERS = {"seen": ("", "seen"), "right": ("true", "the alert was right"), "false": ("false", "false alarm")}
LIKELY_EVENTS = ("inseminated", "heat", "calved", "treated")


@post("/alerts/answer", role="worker")
def answer(visit: Visit) -> Response:
    """An answer that is an event is recorded, and also says that the alert was right."""
    farm, animal, episode, said = (
        visit.farm,
        visit.field("animal"),
        visit.field("episode"),
        visit.field("answer"),
    )
    kind = _kind_of(farm, animal, episode)
    if said == "snooze":
        added = visit.append([snooze(animal, kind, farm.now, farm.now + SNOOZE_S)])
        return visit.done(f"{animal}: snoozed for a day", undo=added)
    records = []
    if said in LIKELY_EVENTS:
        records.append(Record(time=farm.now, event=said, animal=animal))
        verdict, words = "true", EVENT_WORDS[said].label.lower()
    elif said in ANSWERS:
        verdict, words = ANSWERS[said]
    else:
        raise Refusal("That is no answer to an alert")
    records.append(Record(time=farm.now, event="acknowledged", animal=animal, alert=episode, value=verdict))
    return visit.done(f"{animal}: {words}", undo=visit.append(records))


@post("/alerts/mute", role="worker")
def mute(visit: Visit) -> Response:
    animal, event = visit.field("animal"), visit.field("event")
    if animal not in visit.farm.animals or event not in ("paused", "resumed"):
        raise Refusal("Say whose alerts are to be paused or resumed")
    added = visit.append([Record(time=visit.farm.now, event=event, animal=animal)])
    return visit.done(f"{animal}: alerts {event}", undo=added)


def _kind_of(farm: Farm, animal: str, episode: str) -> str:
    """An alert that has cleared can still be given its verdict."""
    kinds = {each.episode: each.kind for each in farm.live.alerts_of(animal)}
    if episode not in kinds:
        with farm.history() as history:
            kinds = {each.episode: each.kind for each in history.episodes(animal)}
    if episode not in kinds:
        raise Refusal("There is no such alert", 404)
    return kinds[episode]
