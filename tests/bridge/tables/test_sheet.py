from datetime import date

import numpy as np
import pytest

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.sheet import read_sheet
from support.tables import unix


@pytest.fixture
def sheet(tmp_path):
    def write_and_read(text, *arguments, **options):
        (tmp_path / "notes.csv").write_text(text)
        return read_sheet(tmp_path / "notes.csv", *arguments, **options)

    return write_and_read


def test_events_as_a_farmer_keeps_them(sheet):
    text = (
        'Heats; 2024\n\nCow No.;Date;Type;Weight (kg)\n007;14.5.24;"Heat\n";612,5\n;;;\nAlma; 1 June 2024;;\n'
    )
    events = sheet(text, ["event"], {"event": ["type"]})
    assert (events.titles, events.lines.tolist()) == (["Heats 2024"], [4, 7])
    assert (events.text("animal"), events.labels("event")) == (["007", "Alma"], ["heat", ""])
    assert events.dates("date") == [date(2024, 5, 14), date(2024, 6, 1)]
    np.testing.assert_array_equal(events.numbers("weight"), [612.5, np.nan])
    assert (events.is_numeric("weight"), events.is_numeric("event")) == (True, False)
    with pytest.raises(InputError, match=r"line 7: column 'Cow No.': 'Alma' is not a number"):
        events.numbers("animal")
    with pytest.raises(InputError, match=r"no column 'pen'; the columns found are Cow No., Date"):
        events.require("animal", "pen")


def test_an_alias_outranks_a_usual_name(sheet):
    register = sheet("Collar,Name\n12,Alma\n", aliases={"collar": [], "animal": ["name"]})
    assert (register.text("collar"), register.text("animal")) == (["12"], ["Alma"])


def test_clock_times_join_the_date_column(sheet):
    labels = sheet("date,from,to\n2024-05-14,12:00,1:30 pm\n2024-05-14,14:00,\n", timezone="Europe/Zurich")
    assert labels.times("start")[0] == unix("2024-05-14T10:00Z")
    np.testing.assert_array_equal(labels.times("end"), [unix("2024-05-14T11:30Z"), np.nan])


def test_any_column_may_settle_the_date_order(sheet):
    text = "animal,calved,due\na,05/06/2024,05/07/2025\n"
    with pytest.raises(InputError, match="give --date-order"):
        sheet(text).dates("calved")
    assert sheet(text.replace("/07/", "/17/")).dates("calved") == [date(2024, 5, 6)]


def test_one_column_and_no_rows(sheet):
    assert sheet("animal\nDaisy 2\n").text("animal") == ["Daisy 2"]
    empty = sheet("animal,date\n")
    assert (len(empty), empty.text("animal"), empty.dates("date"), len(empty.times("date"))) == (0, [], [], 0)
