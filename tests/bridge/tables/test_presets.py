"""Every real recording against a plain reading of it, written here with the standard library."""

import csv
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from herdgate_bridge.columns.mapping import load_mapping, presets
from herdgate_bridge.errors import InputError
from support.tables import unix, whole


def at(text, form, zone=UTC):
    return datetime.strptime(text, form).replace(tzinfo=zone).timestamp()


def number(cell):
    return float(cell or "nan")


def wasp(row, path, chip="BNO055"):
    values = {"az": float(row[f"{chip}_AZ"]) / 9.80665, "gx": float(row[f"{chip}_GX"])}
    return path.name.split("_")[2], unix(row["Time"] + "Z"), values


def embrapa(row, path):
    time = at(row["date"] + row["time"], "%d%m%y%H%M%S.%f")
    return row["collar"][0], time, {"ax": float(row["acc_x"]) / 16384, "mz": float(row["mag_z"])}


def position(row):
    return {"lat": float(row["Latitude"]), "lon": float(row["Longitude"])}


def vacams(row, path):
    return path.stem, unix(f"{row['Date'].replace('/', '-')}T{row['Time']}Z"), position(row)


def vacams_fixes(row, path):
    return row["cow"], unix(row["fix_time_utc"]), {"lat": float(row["lat"])}


def inrae(row, path):
    time = unix(row["date"] + "T00:00Z") + 3600 * (int(row["hour"]) - 1)
    values = {"activity": number(row["in_alleys"]) + number(row["eat"]), "interval_s": 3600}
    return row["cow"], time, values | {"resting_min": number(row["rest"]) / 60}


def calving(row, path):
    time = at(row["date"][:7], "%d%b%y") + 3600 * int(row["dayhour"])
    values = {"activity": number(row["Activity"]), "ruminating_min": number(row["rumination"])}
    return row["cow"], time, values | {"lying_min": 60 * number(row["hourslying"]), "interval_s": 7200}


def calving_days(row, path):
    values = {
        "lying_min": 720 * number(row["mhourslying"]),
        "ruminating_min": 12 * number(row["mrumination"]),
    }
    return row["cow"], at(row["date"][:7], "%d%b%y"), values


def lotek(row, path):
    values = {"activity": int(row["X"]) + int(row["Y"]), "interval_s": 300} if "X" in row else position(row)
    return path.stem, at(row["GMT Time"], "%m/%d/%Y %I:%M:%S %p"), values


def icetag(row, path):
    minutes, seconds = map(float, row["Lying"].split(":"))
    values = {"lying_min": timedelta(minutes=minutes, seconds=seconds).total_seconds() / 60, "interval_s": 60}
    time = at(row["Date"] + row["Time"], "%d.%m.%Y%H:%M:%S", ZoneInfo("Europe/Berlin"))
    return path.stem, time, values | {"activity": int(row["Motion Index"])}


def gpsd(row, path):
    return path.stem, unix(row["time"]), {"lat": number(row["lat"])}


@pytest.mark.parametrize(
    ("pattern", "titles", "plain"),
    [
        ("wasp/*/*.csv", 0, wasp),
        ("embrapa/collars.csv", 0, embrapa),
        ("vacams/tracks/*", 0, vacams),
        ("vacams/labelled_fixes.csv", 0, vacams_fixes),
        ("inrae/*_hourly.csv", 0, inrae),
        ("calving/hour.csv", 0, calving),
        ("calving/day.csv", 0, calving_days),
        ("lotek/gps/*", 4, lotek),
        ("lotek/activity/*", 4, lotek),
        ("icetag/*", 7, icetag),
        ("nmea/*.fixes.csv", 0, gpsd),
    ],
)
def test_real_files_are_read_row_for_row(data, pattern, titles, plain):
    paths = sorted(data.glob(pattern))
    assert paths
    for path in paths:
        lines = path.read_text().splitlines()[titles:]
        table = csv.DictReader(lines, delimiter="\t" if "\t" in lines[0] else ",")
        expected = [plain(row, path) for row in table if any(row.values())]
        if not expected:
            continue
        animals, times, values = zip(*expected, strict=True)
        rows = whole(path, as_written=True)
        assert rows["animal"] == list(animals)
        np.testing.assert_allclose(rows.time, times, rtol=0, atol=1e-5)
        for name in values[0]:
            np.testing.assert_allclose(rows[name], [each[name] for each in values], rtol=2e-7, err_msg=name)
        ordered = whole(path)
        assert (np.diff(ordered.time) >= 0).all()
        assert set(zip(ordered["animal"], ordered.time, strict=True)) == set(
            zip(animals, rows.time, strict=True)
        )


def test_wasp_takes_its_label_from_the_name_and_has_a_second_chip(data):
    path = data / "wasp/Walking/424_Walking_1219_20241022_151300.csv"
    rows = whole(path, mapping="wasp-mpu9250")
    assert (rows["animal"][0], rows["behavior"][0], rows["sequence"][0]) == ("1219", "walking", path.stem)
    assert (rows["ax"][0], rows["gx"][0]) == pytest.approx((-4.10381 / 9.80665, -26.06201))


def test_labels_become_the_standard_ones(data):
    rows = whole(data / "embrapa/collars.csv")
    assert set(rows["behavior"]) == {"grazing", "walking", "ruminating", "resting"}
    assert set(rows["posture"][rows["behavior"] == "ruminating"]) == {"standing", "lying"}
    fixes = whole(data / "vacams/labelled_fixes.csv")
    assert set(fixes["behavior"]) == {"grazing", "walking", "ruminating", "resting", "drinking", "other"}


IGOTU = "Date, Time, Latitude, Longitude, Altitude, Speed, Course, Type, Distance, Essential\r"
IGOTU += "2024/05/14, 12:00:00, 46.5, 7.25, 812.5, 360, 12, -2, 0.00, 1\r"


@pytest.mark.parametrize(
    ("name", "table", "expected"),
    [
        ("g1.csv", IGOTU, {"animal": "g1", "lat": 46.5, "altitude_m": 812.5}),
        ("accel-07.csv", "timestamp,x,y,z\n2024-05-14 12:00:00.0,0,500,1000", {"animal": "07", "ay": 0.5}),
        ("other.csv", "timestamp,x,y,z\n2024-05-14 12:00:00.0,0,0.5,1", {"ay": 0.5}),
        ("halter-07.csv", "timestamp,classification\n2024-05-14 12:00:00,2", {"behavior": "grazing"}),
        (
            "v.csv",
            "serial,start_time,xcal,zcal,ycal,Intake,Locomotion,Posture\n"
            "7,2024-05-14 12:00,0,1,2,,Walking,Laying",
            {"animal": "7", "az": 1, "behavior": "walking", "posture": "lying"},
        ),
        (
            "study.csv",
            "timestamp,location-long,location-lat,individual-local-identifier\n"
            "2024-05-14 10:00:00.000,7,46,B",
            {"animal": "B", "lon": 7},
        ),
    ],
)
def test_layouts_known_from_their_descriptions(tmp_path, name, table, expected):
    (tmp_path / name).write_text(table)
    rows = whole(tmp_path / name, timezone="Europe/Zurich")
    assert rows.time.tolist() == [unix("2024-05-14T10:00Z")]
    assert {column: rows[column][0] for column in expected} == expected


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ("colums = {}", "unknown field `colums`"),
        ('columns.speed = "v"', "no standard column"),
        ('units.accelerometer = "knots"', "g, mg, m/s2, or a number"),
        ('axes = ["x", "x", "z"]', "once each"),
        ('preset = "lotec"', ", ".join(presets())),
        ("columns = ", "Invalid value"),
    ],
)
def test_a_bad_mapping_is_named(tmp_path, toml, complaint):
    (tmp_path / "mine.toml").write_text(toml)
    with pytest.raises(InputError, match=complaint):
        load_mapping(tmp_path / "mine.toml")
