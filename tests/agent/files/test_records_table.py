from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from herdgate.files.records_table import read_records
from herdgate_bridge.errors import InputError
from support.command import herdgate, payloads, replay
from support.totals import heat, herd_totals, write_csv

ZONE = ZoneInfo("Pacific/Auckland")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "records.csv").write_text(text)
        return read_records(path, ZONE, **options)

    return read


def told(table):
    return [
        (
            each.animal or each.group,
            f"{datetime.fromtimestamp(each.time, ZONE):%F %R}",
            each.event,
            each.value,
        )
        for _, each in table.records
    ]


@pytest.mark.parametrize(
    ("word", "given", "event", "value"),
    [
        ("Served", "Thor", "inseminated", "Thor"),
        ("A.I.", "", "inseminated", ""),
        ("BRED", "", "inseminated", ""),
        ("fresh", "", "calved", ""),
        ("PD+", "2026-12-24", "pregnant", "2026-12-24"),
        ("PD +ve", "24/12/2026", "pregnant", "2026-12-24"),
        ("PD+", "46380", "pregnant", "2026-12-24"),
        ("in-calf", "twins", "pregnant", ""),
        ("PD-", "", "open", ""),
        ("PD \u2013", "", "open", ""),
        ("PD (-ve)", "", "open", ""),
        ("Preg check", "negative", "open", ""),
        ("PD", "+", "pregnant", ""),
        ("Dry", "", "dried_off", ""),
        ("dried-off", "", "dried_off", ""),
        ("SOLD", "", "left", "sold"),
        ("died", "bloat", "left", "dead: bloat"),
        ("collar", "17.0", "collar", "17"),
        ("collar off", "17", "collar", ""),
    ],
)
def test_the_words_that_farmers_use(read, word, given, event, value):
    table = read(f"animal,date,event,value\nDaisy,2026-05-01,{word},{given}\n")
    assert told(table) == [("Daisy", "2026-05-01 00:00", event, value)]
    assert not table.remarks


def test_an_unknown_word_is_kept_as_a_note_and_reported(read):
    table = read("animal,date,event,value,note\na,2026-05-01,hoof trim,left hind,by Jo\na,2026-05-02,PD,,\n")
    notes = [(each.event, each.note) for _, each in table.records]
    assert notes == [("note", "hoof trim: left hind; by Jo"), ("note", "PD")]
    assert "line 2: 'hoof trim' is no known event" in table.remarks[0]


def test_times_are_the_farms_unless_they_say_otherwise(read):
    rows = "a,2026-05-01,heat\na,2026-05-02 06:30,heat\na,2026-05-03T00:00:00Z,heat\n"
    times = [each[1] for each in told(read("animal,time,event\n" + rows))]
    assert times == ["2026-05-01 00:00", "2026-05-02 06:30", "2026-05-03 12:00"]
    table = read("Cow;Date;Time;Event\n7;14.05.2026;06:30;heat\n7;15.05.2026;;AI\n")
    assert [each[1] for each in told(table)] == ["2026-05-14 06:30", "2026-05-15 00:00"]


def test_a_group_is_given_its_paddock_and_a_cow_her_group(read):
    table = read("animal,date,event,value,group\n,2026-05-01,paddock,River,dry\nBo,2026-05-01,moved,,dry\n")
    assert told(table) == [
        ("dry", "2026-05-01 00:00", "paddock", "River"),
        ("Bo", "2026-05-01 00:00", "moved", "dry"),
    ]


def test_a_column_for_each_last_date(read):
    table = read(
        "Cow No,Birth date,Last Calving,LastService,Sire,PD date,PD result,Due date\n"
        "1,2021-03-01,2026-01-10,2026-03-20,Thor,2026-04-25,+,2026-12-28\n"
        "2,2021-03-01,2026-01-10,2026-03-20,,2026-04-25,neg,2026-12-28\n"
        "3,2021-03-01,2026-01-10,2026-04-20,,,,2027-01-28\n"
    )
    assert [(animal, time[5:10], *rest) for animal, time, *rest in told(table)] == [
        ("1", "01-10", "calved", ""),
        ("1", "03-20", "inseminated", "Thor"),
        ("1", "04-25", "pregnant", "2026-12-28"),
        ("2", "01-10", "calved", ""),
        ("2", "03-20", "inseminated", ""),
        ("2", "04-25", "open", ""),
        ("3", "01-10", "calved", ""),
        ("3", "04-20", "inseminated", ""),
    ]
    assert table.remarks[0].endswith("not read: Birth date")


RESULTS = [
    *((each, "open") for each in ("Empty", "Negative", "NIC", "MT", "Open - cystic", "Empty (PG given)")),
    *((each, "pregnant") for each in ("Positive", "In calf", "Pregnant (twins)")),
    *(("Aborted", "aborted"), ("Recheck", "note"), ("No result", "note")),
]


@pytest.mark.parametrize(("result", "event"), RESULTS)
@pytest.mark.parametrize(
    "layout",
    [
        "Cow,Last service,PD date,PD result,Due date\n1,2026-03-20,2026-04-25,{},2026-12-30\n",
        "Cow,Last service,PD date,PD result,Due date\n1,2026-03-20,,{},2026-12-30\n",
        "Cow,Last service,PD result,Due date\n1,2026-03-20,{},2026-12-30\n",
        "Cow,Last service,PD result\n1,2026-03-20,{}\n",
        "Cow,Date,Event,Result\n1,2026-03-20,AI,\n1,2026-04-25,PD,{}\n",
    ],
)
def test_a_checks_result_decides_whatever_the_due_date_says(read, layout, result, event):
    table = read(layout.format(result))
    service, check = (record for _, record in table.records)
    assert (service.event, check.event) == ("inseminated", event)
    assert (result in check.note) == (event == "note" or not result.replace(" ", "").isalpha())
    assert any(result in remark for remark in table.remarks) == (event == "note")


@pytest.mark.parametrize("column", ["Result", "Value"])
def test_preg_with_a_negative_result_is_open(read, column):
    table = read(f"Cow,Date,Event,{column}\n1,2026-04-25,Preg,Negative\n2,2026-04-25,Preg,twins\n")
    assert [each.event for _, each in table.records] == ["open", "pregnant"]
    assert table.records[1][1].note == "twins"


def test_a_bad_row_spoils_no_other(read):
    table = read(
        "animal,date,event,value\n,2026-05-01,heat,\na,,heat,\na,2026-05-01,,\na,2026-05-01,moved,\n"
        "a,2026-05-01,pregnant,2062-12-01\nb,2026-05-01,heat,\na,2026-02-30,heat,\na,2026-05-01,note,x,y\n"
    )
    assert [line for line, _ in table.records] == [7]
    assert sorted(table.left_out) == [2, 3, 4, 5, 6, 8, 9]


def test_dates_that_fit_two_orders_are_asked_about(read):
    text = "animal,date,event\na,01/02/2026,heat\nb,03/03/2026,heat\n"
    with pytest.raises(InputError, match="--date-order"):
        read(text)
    assert told(read(text, date_order="mdy"))[0][1] == "2026-01-02 00:00"


def test_replay_and_backtest_know_each_record_from_its_time(tmp_path):
    totals = write_csv(heat(herd_totals(days=8, interval_s=3600), [1, 2]), tmp_path / "totals.csv")
    (records := tmp_path / "records.csv").write_text(
        "animal,date,event\n1,2026-06-05,sold\n2,2026-07-05,sold\n22,2026-06-05,heat\n"
    )
    given = totals, "--records", records, "--timezone", "UTC"
    assert {each["animal"] for each in payloads(replay(*given), "alert")} == {"2"}
    done = herdgate("backtest", *given, "--alerts", tmp_path / "alerts.csv")
    assert [line.split(",")[1] for line in (tmp_path / "alerts.csv").read_text().splitlines()[1:]] == ["2"]
    assert "no readings of '22' (nearest: 2)" in done.stderr
