import random
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from herdgate.core.herd.book import HerdBook
from herdgate.files.register_file import read_register, read_rows, register_of
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Readings
from support.totals import DAY, START, during, feed, gateway, heat, herd_totals, raised, said, sick

UTC = ZoneInfo("UTC")
HEADER = "collar,animal,group,status,due,from,until\n"
GOOD = HEADER + "1,Daisy,milkers,pregnant,2026-09-14,,\n2,Bo,milkers,sold,,,\n"


@pytest.fixture
def write(tmp_path):
    def write(text):
        (path := tmp_path / "register.csv").write_text(text)
        return path

    return write


def facts(register, animal):
    return HerdBook(register, (), UTC).spell(animal, START).facts


def listed(register, animal):
    return facts(register, animal).group, register.animals[animal].marks, facts(register, animal).due


def wearers(path, *collars_and_days):
    collars, days = zip(*collars_and_days, strict=True)
    heard = Readings(np.arange(len(days)), START + DAY * np.array(days), kind="status", collars=collars)
    named = read_register(path, ZoneInfo("UTC")).identify(heard)
    return [named.collars[each] for each in named.who]


def test_a_collar_names_the_animal_that_wore_it_then(write):
    path = write(
        "collar,animal,from,until\n7,Daisy,,2026-06-02\n007,Zoë,2026-06-05,\n8,12,,\n8,Bo,2026-06-04,\n"
    )
    heard = [("7", 1.9), ("7", 2.1), ("7", 4), ("8", 1), ("8", 3), ("12", 1), ("99", 1)]
    assert wearers(path, *heard) == ["Daisy", "7", "Zoë", "12", "Bo", "collar 12", "99"]


def test_history_follows_her_to_a_new_collar(write):
    path = write("collar,animal,from,until\n1,Daisy,,2026-06-06\n9,Daisy,2026-06-07,\n")
    totals = heat(herd_totals(days=8), 1)
    totals.who[during(totals, 1, 144, 999)], totals.collars = 8, list("123456789")
    assert raised(feed(gateway(register=str(path)), totals)) == [("Daisy", "heat")]


def test_sex_and_status_bar_alerts(write):
    path = write("Animal;Sex;Status\n1;Steer;\n2;F;In-calf\n3;F;SOLD\n4;;paused\n5;cow;not pregnant\n6;m;\n")
    totals = sick(heat(herd_totals(cows=16, days=8), [1, 2, 3, 5]), [4, 6])
    messages = feed(gateway(register=str(path)), totals)
    assert sorted(raised(messages)) == [("2", "heat"), ("5", "heat"), ("6", "health")]
    assert said(messages, "alert", "2")[0]["reason"].startswith("possible abortion")
    assert "male" in said(messages, "alerts", "1")[-1]["rules"]["heat"]["why"]


def edited(write, *texts):
    """The register and its problem after each text in turn has been saved."""
    rows = ()
    for text in texts:
        contents = read_rows(write(text), UTC, rows)
        rows = contents.rows
    return register_of(rows), contents.problem


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("2,Bo,milkers,lamb,,,", "'lamb' is no status that herdgate knows; use one such as"),
        ("2,Bo,milkers,not sold,,,", "'not' is no status"),
        ("2,Bo,milkers,,soon,,", "column 'due': 'soon' is not a date and time; write it like"),
        ("2,Bo,milkers,,2026-02-31,,", "column 'due': '2026-02-31' is not a date"),
        ("2,Bo,milkers,,5,,", "column 'due': 5 is no date"),
        (
            "2,Bo,milkers,,01/02/2027,,",
            "the date '01/02/2027' may be 1 February 2027 or 2 January 2027; write",
        ),
        ("2,Bo,milkers,,,June,", "column 'from'"),
        ("2,Bo,milkers,,,2026-06-05,2026-06-01", "the collar comes off before it goes on"),
        ("2,Bo,milkers,lamb, left hind,,,vet", "there are 8 cells under 7 column names"),
    ],
)
def test_a_bad_row_is_named_and_spoils_no_other(write, row, problem):
    text = f"{HEADER}1,Daisy,milkers,pregnant,2026-09-14,,\n{row}\n3,Zoë,dry,sold,2026-10-01,,\n"
    register, told = edited(write, text)
    assert f"register.csv, line 3: {problem}" in told
    assert told.count(", line ") == 1
    assert [register.wearer(collar, START) for collar in "123"] == ["Daisy", "Bo", "Zoë"]
    assert listed(register, "Daisy") == ("milkers", {"pregnant"}, START + 105 * DAY)
    assert listed(register, "Zoë") == ("dry", {"gone"}, START + 122 * DAY)
    assert register.animals["Bo"].marks == set()


def test_her_bad_cells_keep_their_last_good_values_through_later_edits_and_her_good_cells_count(write):
    bad = HEADER + "1,Daisy,milkers,lamb,soon,,\n2,Bo,milkers,,,,\n"
    register, _ = edited(write, GOOD, bad, bad.replace("1,Daisy,milkers", "9,Daisy,sick pen"))
    assert listed(register, "Daisy") == ("sick pen", {"pregnant"}, START + 105 * DAY)
    assert register.wearer("9", START) == "Daisy"
    assert register.animals["Bo"].marks == set()


@pytest.mark.parametrize(
    ("before", "after", "problem", "wearers"),
    [
        ("", "1,a\n1,b\n3,c", "line 3: collar 1 is on both a and b", ["a", "2", "c"]),
        ("1,a\n2,b", "1,a\n1,b\n3,c", "line 3: collar 1 is on both a and b", ["a", "b", "c"]),
        ("1,a\n2,b", "2,a\n2,b\n3,c", "line 2: collar 2 is on both b and a", ["a", "b", "c"]),
        ("1,a\n2,b", "2,a\n2,b\n1,c", "line 2: collar 2 is on both b and a", ["c", "b", "3"]),
        ("", "1,a,2026-05-01\n1,b", "line 3: collar 1 was on a; give `from` too", ["b", "2", "3"]),
        ("", "1,Bo,2026-05-01\n2,BO", "line 3: 'BO' is also written 'Bo'", ["1", "Bo", "3"]),
        ("2,Bo", "1,BO,2026-05-01\n2,Bo", "line 2: 'BO' is also written 'Bo'", ["1", "Bo", "3"]),
        ("1,a\n2,b", "1,a\n2,9.82E+14", "line 3: column 'animal'", ["a", "b", "3"]),
        ("1,a\n2,b", "1,a\n#REF!,b,", "line 3: the collar is '#REF!'", ["a", "b", "3"]),
        ("1,a\n2,b", "1,a\n9.82E+14,b", "line 3: column 'collar'", ["a", "b", "3"]),
    ],
)
def test_of_rows_that_disagree_the_one_known_before_holds(write, before, after, problem, wearers):
    register, told = edited(write, *(f"collar,animal,until\n{rows}\n" for rows in (before, after)))
    assert problem in told
    assert [register.wearer(collar, START) for collar in "123"] == wearers


def test_the_order_of_day_and_month_comes_from_all_rows_even_beside_a_bad_one(write):
    register, told = edited(write, "animal,due\na,01/07/2026\nb,soon\nc,13/07/2026\nd,46204\n")
    assert told.count(", line ") == 1
    assert [(facts(register, name).due - START) / DAY for name in "acd"] == [30, 42, 30]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (HEADER, "lists no animal"),
        ("collar,animal\n1,Daisy\n2,Bo\n", "has lost its `group` column"),
        ("animal,group\nDaisy,milkers\nBo,milkers\n", "has lost its `collar` column"),
    ],
)
def test_a_register_that_is_cut_down_keeps_its_names_and_groups(write, text, problem):
    register, told = edited(write, GOOD, text, text)
    assert problem in told
    assert (register.wearer("1", START), facts(register, "Daisy").group) == ("Daisy", "milkers")


def test_groups_can_be_given_up_by_emptying_their_cells(write):
    register, told = edited(write, GOOD, GOOD.replace("milkers", ""), "collar,animal\n1,Daisy\n")
    assert (told, facts(register, "Daisy").group) == (None, "")


@pytest.mark.parametrize("seed", range(5))
def test_any_spoiled_cells_leave_the_register_as_it_was(write, seed):
    rng = random.Random(seed)
    rows = [
        [
            f"{cow}",
            f"cow {cow}",
            "milkers",
            rng.choice(["dry", "open", "sold"]),
            f"2026-09-{cow:02}",
            "2026-01-01",
            "2027-01-01",
        ]
        for cow in range(1, 29)
    ]
    good = HEADER + "\n".join(map(",".join, rows))
    for row in rng.sample(rows, 8):
        row[rng.randrange(3, 7)] = rng.choice(["lamb", "31.31.2026", "7", "2026-06", "next week"])
    register, told = edited(write, good, HEADER + "\n".join(map(",".join, rows)))
    assert register.animals == edited(write, good)[0].animals
    assert told.endswith("And 3 more")


def test_a_command_tells_of_a_bad_row_and_refuses_a_file_that_is_no_register(write, caplog):
    assert read_register(write("collar,animal,status\n1,a,pregant\n"), UTC).wearer("1", START) == "a"
    assert "line 2: 'pregant'" in caplog.text
    with pytest.raises(InputError, match="has no column 'animal'"):
        read_register(write("collar,weight\n1,500\n"), UTC)
