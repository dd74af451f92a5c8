from datetime import date

from herdgate.core.herd.lists.entries import ANIMAL_LISTS
from herdgate.core.herd.records import Record
from herdgate.messages import AnimalList, ListedAnimal, Topics
from herdgate.plugins.notifications.morning_list import HEADINGS, morning_list
from support.totals import DAY, HOUR, START, feed, gateway, heat, herd_totals, sick

TODAY = date(2026, 6, 2)


def body_of(totals, records=()):
    pipeline = gateway()
    pipeline.use_records(records)
    feed(pipeline, totals)
    pipeline.changed_lists(totals.time.max())
    return morning_list("hill", TODAY, pipeline.standing_messages()).bodies[0]


def test_it_has_who_needs_a_look_and_the_lists_that_are_not_empty():
    totals = heat(sick(herd_totals(days=7, interval_s=HOUR), [1], start_h=135), 3, start_h=150)
    body = body_of(totals, [Record(time=START - 13 * DAY, animal="5", event="inseminated")])
    print(body)
    sections = [each.splitlines() for each in body.split("\n\n")]
    assert [each[0] for each in sections] == ["Need a look (2)", "To breed (1)", "May return to heat (1)"]
    assert sections[0][1].startswith("1: may be unwell; ")
    assert sections[1][1].startswith("3: in heat; inseminate from ")


def test_it_says_so_when_all_is_well():
    assert body_of(herd_totals(days=7, interval_s=HOUR)) == "Nobody needs a look."


def test_long_lists_leave_room_for_the_last():
    animals = [
        ListedAnimal(str(n), None, "inseminated 40 days ago, with no check since", 40) for n in range(99)
    ]
    standing = [
        Topics("hill", "barn").gateway(0, AnimalList(count=100, animals=animals), leaf=f"list/{name}")
        for name in ANIMAL_LISTS
    ]
    for body in morning_list("hill", TODAY, standing).bodies:
        assert all(f"{HEADINGS[name]} (100)" in body for name in ANIMAL_LISTS)
        assert body.endswith(" more")
