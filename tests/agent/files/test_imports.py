"""An uploaded register becomes records."""

import math
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.register import Register
from herdgate.files.imports import RegisterImport
from herdgate.files.register_file import read_rows

ZONE, NOW = ZoneInfo("UTC"), datetime(2026, 6, 1, 12, tzinfo=UTC).timestamp()
HEADER = "animal,collar,group,sex,status,due,until\n"
FIRST = "Daisy,17,milkers,f,pregnant,2026-09-14,\nFerdinand,18,beef,steer,,,\nCalf,,,,,,\n"


def imported(tmp_path, text, records=(), now=NOW):
    (path := tmp_path / "herd.csv").write_text(HEADER + text)
    plan = RegisterImport(read_rows(path, ZONE).rows, HerdBook(Register(), records, ZONE), ZONE, now)
    return plan, HerdBook(Register(), [*records, *plan.records], ZONE)


def test_the_book_then_says_what_the_register_says_and_nobody_has_been_moved(tmp_path):
    plan, book = imported(tmp_path, FIRST)
    daisy, ferdinand = (book.spell(name, NOW).facts for name in ("Daisy", "Ferdinand"))
    assert (book.animals, book.groups()) == ({"Daisy", "Ferdinand", "Calf"}, ["milkers", "beef"])
    assert (daisy.group, daisy.due) == ("milkers", datetime(2026, 9, 14, tzinfo=UTC).timestamp())
    assert (daisy.male, ferdinand.male, math.isnan(daisy.moved_at)) == (False, True, True)
    assert book.register.wearer("17", NOW) == "Daisy"
    assert imported(tmp_path, FIRST, plan.records, NOW + 60)[0].records == []


def test_a_second_register_records_only_what_differs(tmp_path):
    first, _ = imported(tmp_path, FIRST)
    text = "daisy,31,Beef,f,open,,\nFerdinand,18,beef,steer,sold,,\nRose,5,,,,2031-01-01,\n"
    plan, _ = imported(tmp_path, text, first.records, NOW + 60)
    assert [(each.animal, each.event, each.value) for each in plan.records] == [
        ("Daisy", "moved", "beef"),
        ("Daisy", "collar", "31"),
        ("Daisy", "open", ""),
        ("Ferdinand", "left", ""),
    ]
    assert plan.problems[0].startswith("Rose is left out: the due date 2031-01-01")


def test_an_open_cow_with_a_due_date_is_asked_about(tmp_path):
    plan, _ = imported(tmp_path, "Daisy,17,,f,Not in calf,2026-09-14,\nRose,5,,f,Not in calf,,\n")
    assert {each.animal for each in plan.records} == {"Rose"}
    assert plan.problems == [
        "Daisy is left out: she is open, but has a due date; remove the one that is wrong"
    ]
