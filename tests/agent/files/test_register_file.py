from zoneinfo import ZoneInfo

import numpy as np
import pytest

from herdgate.files.register_file import read_register
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Readings
from support.totals import DAY, START, during, feed, gateway, heat, herd_totals, raised, said, sick


@pytest.fixture
def write(tmp_path):
    def write(text):
        (path := tmp_path / "register.csv").write_text(text)
        return path

    return write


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
    assert raised(messages) == [("5", "heat"), ("6", "health")]
    assert "male or pregnant" in said(messages, "alerts", "1")[-1]["rules"]["heat"]["why"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("collar,animal\n1,a\n1,b\n", "line 3: collar 1 is on both a and b"),
        ("collar,animal\n1,Bo\n2,BO\n", "line 3: 'BO' is also written 'Bo'"),
        ("collar,animal,status\n1,a,pregant\n", "line 2: 'pregant'"),
        ("collar,animal,from,until\n1,a,2026-06-05,2026-06-01\n", "line 2: the collar comes off before"),
        ("collar,animal,due\n1,a,soon\n", "line 2"),
        ("collar,weight\n1,500\n", "animal"),
    ],
)
def test_a_mistake_is_named_with_its_line(write, text, message):
    with pytest.raises(InputError, match=message):
        read_register(write(text), ZoneInfo("UTC"))
