import math
from zoneinfo import ZoneInfo

import pytest

from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.records import Record
from herdgate.files.contents import DrawnArea, FileContents
from herdgate.files.edits import with_edit_times
from herdgate.files.register_file import read_rows, register_of
from support.totals import DAY, START

UTC = ZoneInfo("UTC")


def day(number):
    """Of June 2026."""
    return START + (number - 1) * DAY


class Farm:
    def __init__(self, path):
        self.path, self.contents, self.records = path, None, []

    def register(self, text, on=0):
        self.path.write_text(text)
        self.contents = with_edit_times(read_rows(self.path, UTC), self.contents, day(on))

    def record(self, on, animal, event, value=""):
        self.records.append(Record(time=day(on), animal=animal, event=event, value=value))

    @property
    def book(self):
        return HerdBook(register_of(self.contents.rows if self.contents else ()), self.records, UTC)

    def facts(self, animal, on):
        return self.book.spell(animal, day(on)).facts

    def watched(self, animal, *days):
        return [day(on) < self.facts(animal, on).watched_until for on in days]

    def wearers(self, collar, *days):
        return [self.book.register.wearer(collar, day(on)) for on in days]


@pytest.fixture
def farm(tmp_path):
    return Farm(tmp_path / "register.csv")


def test_a_collar_is_swapped_taken_off_and_passed_on(farm):
    farm.register("collar,animal\n17,Daisy\n18,Bo\n")
    farm.record(5, "Daisy", "collar", "031")
    farm.record(10, "Daisy", "collar")
    farm.record(15, "Daisy", "collar", "18")
    assert farm.wearers("17", 1, 6) == ["Daisy", "17"]
    assert farm.wearers("31", 1, 6, 11) == ["31", "Daisy", "31"]
    assert farm.wearers("18", 14, 16) == ["Bo", "Daisy"]
    assert farm.watched("Daisy", 1, 6, 11, 16) == [True, True, False, True]
    assert farm.watched("Bo", 14, 16) == [True, False]
    assert farm.watched("31", 1, 11) == [True, False]


def test_a_cow_known_by_her_collars_number_keeps_that_name(farm):
    farm.record(5, "1", "collar", "9")
    assert farm.wearers("1", 4, 6) == ["1", "collar 1"]
    assert farm.wearers("9", 6) == ["1"]


@pytest.mark.parametrize(
    "rows",
    ["1,Bo,,,2026-06-09\n1,Bo,sold,2026-06-10,\n", ",Bo,sold,2026-06-10,\n", "1,Bo,sold,,2026-06-09\n"],
)
def test_a_cow_who_will_be_sold_is_watched_until_then(farm, rows):
    farm.register("collar,animal,status,from,until\n" + rows)
    assert farm.watched("Bo", 9.9, 10) == [True, False]


def test_an_edit_wins_over_an_older_record_and_loses_to_a_newer(farm):
    farm.register("collar,animal,group,status\n1,Bo,milkers,pregnant\n")
    farm.record(2, "Bo", "moved", "sick")
    farm.record(2, "Bo", "collar", "2")
    farm.record(2, "Bo", "calved")
    farm.register("collar,animal,group,status\n1,Bo,milkers,pregnant lame\n7,Zoë,dry,\n", on=3)
    assert (farm.facts("Bo", 4).group, farm.facts("Bo", 4).pregnant) == ("sick", False)
    assert farm.wearers("2", 4) == ["Bo"]
    assert math.isnan(farm.facts("Zoë", 4).moved_at)
    farm.register("collar,animal,group,status\n3,Bo,high,fresh\n", on=5)
    assert (farm.facts("Bo", 6).group, farm.facts("Bo", 6).calved_at) == ("high", day(2))
    assert farm.wearers("2", 4, 6) + farm.wearers("3", 6) == ["Bo", "2", "Bo"]
    farm.record(7, "Bo", "moved", "low")
    assert farm.facts("Bo", 8).group == "low"


def test_a_status_counts_from_its_edit_and_a_mended_one_leaves_no_trace(farm):
    farm.register("animal,status,due\nBo,pregnant,2026-06-20\n")
    farm.register("animal,status,due\nBo,sold,2026-06-20\n", on=2)
    farm.register("animal,status,due\nBo,calved,2026-06-20\n", on=3)
    facts = farm.facts("Bo", 4)
    assert (facts.calved_at, facts.pregnant, facts.watched_until) == (day(3), False, math.inf)
    assert math.isnan(facts.due)


def test_the_fences_file_wins_over_an_older_paddock_record():
    old, new = (FileContents(areas=[DrawnArea(name, "dry", False, b"")]) for name in ("Hill", "River"))
    register = register_of((), with_edit_times(new, old, day(5)).regrouped_at)
    records = [Record(time=day(on), event="paddock", group="Dry", value="Top") for on in (2, 8)]
    book = HerdBook(register, records, UTC)
    assert [book.paddock_of("dry", day(on)) for on in (3, 6, 9)] == [records[0], None, records[1]]
