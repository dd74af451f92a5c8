"""Recording one event, for one animal or for several."""

from starlette.responses import Response

from herdgate.core.herd.records import Record
from herdgate.core.herd.wording import make_record, read_time
from herdgate.web import formats
from herdgate.web.alerts import open_alerts
from herdgate.web.animal_search import groups_of, search
from herdgate.web.book_words import EVENT_WORDS, say_record
from herdgate.web.farm import Farm
from herdgate.web.routes import get, post
from herdgate.web.visit import Refusal, Visit

MAX_BYTES = 500_000  # the names of a whole herd


@get("/records/new", role="worker")
def show(visit: Visit) -> Response:
    """For those who are named, or with `all` for those whom the other parameters find."""
    farm = visit.farm
    names = [name for name in dict.fromkeys(visit.query.getlist("animal")) if name in farm.animals]
    if "all" in visit.query:
        names = [each.name for each in search(farm, visit.query)]
    return visit.page("record_add.html", names=names, events=EVENT_WORDS, groups=groups_of(farm))


@post("/records", role="worker", max_bytes=MAX_BYTES)
def add(visit: Visit) -> Response:
    farm, event, names = visit.farm, visit.field("event"), list(dict.fromkeys(visit.fields("animal")))
    if not names or event not in EVENT_WORDS:
        raise Refusal("Choose what happened, and to whom")
    moment = read_time(visit.field("date"), farm.calendar.zone) if visit.field("date") else farm.now
    if farm.calendar.days_since(moment) == 0:
        moment = farm.now
    value, note = visit.field(f"{event}-value"), visit.field("note")
    records = [make_record(moment, event, animal=name, value=value, note=note) for name in names]
    to = "/animals" if visit.field("then") == "list" else None
    answers = _heats_answered(farm, names) if event == "inseminated" and moment == farm.now else []
    added = visit.record(records + answers)
    if not (made := [each for each in added if each.event == event]):
        return visit.done("The book has that already", undo=added, to=to)
    who = made[0].animal if len(made) == 1 else formats.counted(len(made), "animal")
    what = say_record(made[0], farm.calendar)
    return visit.done(f"{who}: {what[0].lower()}{what[1:80]}", undo=added, to=to)


def _heats_answered(farm: Farm, names: list[str]) -> list[Record]:
    """A cow who has just been inseminated needs no more looks for her heat, whichever button was used."""
    return [
        Record(time=farm.now, event="acknowledged", animal=each.animal, alert=each.episode, value="true")
        for each in open_alerts(farm)
        if each.kind == "heat" and each.verdict is None and each.animal in names
    ]
