import gzip
import random
import tomllib
from datetime import datetime

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables import delimited, external_sort
from herdgate_bridge.tables.recording import read_rows
from support.command import herdgate, payloads, replay
from support.tables import unix, whole

HEADER = "time,animal,activity,lat,lon"
ROWS = [
    "2024-05-14T10:00:00Z,007,1200.5,46.5,-7.25",
    "2024-05-14T10:00:00Z,Blümli / 2+#,3,46.75,-7.5",
    "2024-05-14T10:15:00Z,007,,46.5,-7.125",
    "2024-05-14T10:15:00Z,Blümli / 2+#,4.25,46.75,-7.75",
    "2024-05-14T10:30:00Z,007,8,46.5,-7",
    "2024-05-14T10:30:00Z,Blümli / 2+#,0,46.25,-7.5",
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
TEN = unix("2024-05-14T10:00:00Z")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="cow.csv", toml=None, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if toml is not None:
            options["mapping"] = str(tmp_path / "mine.toml")
            (tmp_path / "mine.toml").write_text(toml)
        return whole(path, **options)

    return write_and_read


def assert_clean(rows):
    assert (rows.time - TEN).tolist() == [0, 0, 900, 900, 1800, 1800]
    assert rows["animal"] == ["007", "Blümli / 2+#"] * 3
    np.testing.assert_array_equal(rows["activity"], [1200.5, 3, np.nan, 4.25, 8, 0])
    assert rows["lon"].tolist() == [-7.25, -7.5, -7.125, -7.75, -7, -7.5]
    assert set(rows["interval_s"]) == {900}


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "sep line": "sep=;\n" + EUROPEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "typographic minus": CLEAN.replace(",-", ",−"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 2),
    "padded with zeros": CLEAN + "\0" * 9,
    "no last line end": CLEAN.rstrip(),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in [HEADER, *ROWS]),
    "titles": "Cow activity, May\nDate:,2024-05-15\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "comment": CLEAN.replace("-7\n", "-7\n# collar refitted, 10:31\n"),
    "usual names": CLEAN.replace(HEADER, "Timestamp,Cow ID,ACTIVITY,Latitude [°],Longitude [°]"),
    "units row": CLEAN.replace(HEADER, HEADER + "\nUTC,-,count,deg,deg"),
    "newest first": "\n".join([HEADER, *ROWS[::-1]]),
    "joined to itself": CLEAN + CLEAN,
    "missing as NA": CLEAN.replace(",,", ",NA,"),
    "text kept from excel": CLEAN.replace("007", '="007"'),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("piece_bytes", [60, 1 << 20])
def test_how_a_file_was_saved_changes_nothing(read, monkeypatch, way, piece_bytes):
    monkeypatch.setattr(delimited, "PIECE_BYTES", piece_bytes)
    assert_clean(read(SAVED[way]))


def test_gzip_and_a_name_that_looks_like_a_glob(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "herd [1]*.csv.gz"))


def test_parquet(tmp_path):
    frame = pl.read_csv(CLEAN.encode(), try_parse_dates=True, schema_overrides={"animal": pl.String})
    zoned = frame.with_columns(pl.col("time").dt.convert_time_zone("Europe/Zurich"))
    zoned.write_parquet(tmp_path / "[a].parquet")
    assert_clean(whole(tmp_path / "[a].parquet"))


def test_a_workbook_gives_the_sheet_that_has_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the herd"])
    sheet = book.create_sheet("data")
    sheet.append(["Export"])
    sheet.append(["Date", "Time", "Cow", "Activity", "lat", "lon"])
    for time, animal, *numbers in (row.split(",") for row in ROWS):
        when = datetime.fromisoformat(time[:-1])
        sheet.append([when.date(), when.time(), animal, *(float(cell) if cell else None for cell in numbers)])
    book.save(tmp_path / "herd.xlsx")
    assert_clean(whole(tmp_path / "herd.xlsx", timezone="UTC"))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "herd.xlsx")
    with pytest.raises(InputError, match="have the same columns"):
        whole(tmp_path / "herd.xlsx", timezone="UTC")


def test_gpx_gives_the_track_and_not_its_waypoints(read):
    point = '<{0} lat="46.5" lon="-7.{1}"><ele>812</ele><time>2024-05-14T10:0{1}:00Z</time></{0}>'.format
    gpx = '<gpx xmlns="http://www.topografix.com/GPX/1/1">{}<trk><trkseg>{}</trkseg></trk></gpx>'.format
    rows = read(gpx(point("wpt", 5), point("trkpt", 1) + point("trkpt", 2)), "daisy.gpx")
    assert (rows["animal"], rows["lon"].tolist()) == (["daisy"] * 2, [-7.1, -7.2])
    assert ((rows.time - TEN).tolist(), rows["altitude_m"][0]) == ([60, 120], 812)
    with pytest.raises(InputError, match="not whole GPX"):
        read(gpx("", point("trkpt", 1))[:-9], "daisy.gpx")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("time", "2024-05-14 12:00:00+02:00"),
        ("time", "2024-05-14T15:30+0530"),
        ("time", "20240514T100000Z"),
        ("time", "2024-05-14 12:00:00 CEST"),
        ("time", "1715680800"),
        ("time", "1715680800000"),
        ("timestamp (us)", "1715680800000000"),
        ("GMT Time", "5/14/2024 10:00:00 AM"),
        ("Time (UTC+2)", "14.05.2024 12:00"),
        ("time [America/Denver]", "2024/05/14 4:00:00.0 am"),
        ('"Date Time, GMT+02:00"', "05/14/24 12:00:00 PM"),
        ("datetimeUTC", "14MAY24:10:00:00"),
        ("time_utc", '"Tue, May 14, 2024 10:00"'),
        ("time_utc", "20240514100000"),
        ("UTC_Date,UTC_Time,Local Date,Local Time", "14-May-24,10:00:00,14-May-24,12:00:00"),
        ("date,time (UTC)", "45426,1899-12-30 10:00:00"),
        ("date,hour", "2024-05-14T10:00:00Z,10"),
        ("time", "2024-05-14T12:00:00+02:00[Europe/Zurich]"),
        ("time,timestamp", "12:00:00,1715680800"),
    ],
)
def test_spellings_of_one_moment(read, header, cells):
    assert read(f"{header},lat,lon\n{cells},46,7\n").time.tolist() == [TEN]


def test_twelve_hour_clocks_at_noon_and_midnight(read):
    rows = read("UTC,lat,lon\n5/14/2024 12:00:00 AM,1,1\n5/14/2024 12:00:00 PM,1,1\n5/14/2024 1:00 p.m.,1,1")
    assert ((rows.time - TEN) / 3600).tolist() == [-10, 2, 3]


def test_the_date_order_is_asked_for_unless_some_date_settles_it(read, monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 10)
    table = "GMT,lat,lon\n05/06/2024 10:00,1,1\n05/07/2024 10:00,1,1\n"
    with pytest.raises(InputError, match="5 June 2024 or 6 May 2024; give --date-order"):
        read(table)
    assert read(table, date_order="dmy").time[0] == unix("2024-06-05T10:00Z")
    assert read(table + "05/14/2024 10:00,1,1\n").time[0] == unix("2024-05-06T10:00Z")
    with pytest.raises(InputError, match=r"line 5.*does not fit the order"):
        read(table + "05/14/2024 10:00,1,1\n15/05/2024 10:00,1,1\n")


def local_table(times, zone="Europe/Zurich"):
    wall = pl.Series(times * 1000).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
    return [f"{each:%Y-%m-%d %H:%M:%S},{cow},7" for each in wall for cow in "ab"]


@pytest.mark.parametrize("night", ["2024-03-30T22:00Z", "2024-10-26T22:00Z"])
@pytest.mark.parametrize("step_s", [3600, 900, 421])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_clock_change_loses_and_merges_no_row(read, night, step_s, direction):
    times = int(unix(night)) + np.arange(0, 8 * 3600, step_s)
    rows = read("\n".join(["time,cow,activity", *local_table(times)[::direction]]), timezone="Europe/Zurich")
    assert rows.time.tolist() == times.repeat(2).tolist()
    assert set(rows["interval_s"]) == {step_s}


def test_a_repeated_hour_that_cannot_be_told_apart_is_refused(read):
    lines = local_table(int(unix("2024-10-27T00:00Z")) + np.arange(0, 7200, 300))
    random.Random(1).shuffle(lines)
    with pytest.raises(InputError, match="this hour came twice"):
        read("\n".join(["time,cow,activity", *lines]), timezone="Europe/Zurich")


def test_a_logger_that_kept_winter_time(read):
    times = int(unix("2024-03-30T22:00Z")) + np.arange(0, 8 * 3600, 900)
    lines = [line.split(",a")[0].replace(" ", ",") for line in local_table(times, "Etc/GMT-1")[::2]]
    table = "Date,Time,Motion Index,Standing,Lying,Steps\n" + "".join(f"{at},1,0:00,1:00,0\n" for at in lines)
    assert read("File Time Zone:,,W. Europe Standard Time\n" + table).time.tolist() == times.tolist()
    with pytest.raises(InputError, match=r"skipped this time.*Etc/GMT-1"):
        read(table, timezone="Europe/Zurich")


def test_units_in_headers(read):
    header = "time,acc_x (m/s2),Accel Y [m/s²],az_mg,gyro x (rad/s),gy,gz,Temp (°F),lat,N/S,lon,Speed (km/h)"
    rows = read(f"{header}\n{TEN},9.80665,-4.903325,250,1,2,3,212,33.5,S,70.25W,3.6\n")
    values = [rows[name][0] for name in ("ax", "ay", "az", "gx", "temperature", "lat", "lon", "speed_m_s")]
    assert values == pytest.approx([1, -0.5, 0.25, 57.29578, 100, -33.5, -70.25, 1])


def test_a_mapping_gives_order_axes_units_and_labels(read):
    toml = """order = ["time", "-", "ax", "ay", "az", "behavior"]
        axes = ["y", "-x", "z"]
        units = { accelerometer = 1000, time = "ms" }
        labels.behavior = { Fressen = "grazing" }"""
    rows = read("booting\n0,9,100,200,300,FRESSEN\n50,9,100,200,300,\n", toml=toml, start=TEN)
    assert rows.time.tolist() == [TEN, TEN + 0.05]
    assert [rows[axis][0] for axis in ("ax", "ay", "az")] == pytest.approx([0.2, -0.1, 0.3])
    assert rows["behavior"].tolist() == ["grazing", ""]


def test_a_mapping_may_build_on_a_preset_or_give_a_time_format(read):
    toml = 'preset = "lotek-activity"\ntime_format = "%Y|%j %Hh%M"\ninterval_s = 300\nstamped = "end"'
    rows = read("GMT Time,X,Y\n2024|135 10h00,3,4\n", toml=toml)
    assert (rows.time[0], rows["activity"][0]) == (TEN - 300, 7)


def test_the_mapping_in_the_error_guesses_no_reading_and_works_once_filled_in(read):
    table = "Zeitpunkt,Kuh,Vor,Seite,Hoch,temp\n2024-05-14T10:00:00Z,Alma,0.1,0.2,1,20\n"
    with pytest.raises(InputError, match="the columns found are Zeitpunkt, Kuh, Vor") as refusal:
        read(table)
    toml = str(refusal.value).split("Start from: ")[1]
    assert tomllib.loads(toml)["columns"] == {"time": "Zeitpunkt", "temperature": "temp", "READING": "?"}
    filled = toml.replace('READING = "?"', 'ax = "Vor", ay = "Seite", az = "Hoch"')
    assert read(table, toml=filled)["az"].tolist() == [1]


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        (CLEAN.replace("Z,", ","), "line 2.*give --timezone"),
        (CLEAN.replace("4.25", "about 4"), "line 5: column 'activity': 'about 4' is not a number"),
        (CLEAN.replace("4.25", "4,25"), "line 5: there are 6 cells under 5"),
        (CLEAN.replace("05-14T10:30", "02-30T10:30"), "line 6.*not a date"),
        (CLEAN.replace("T10:30", "T10:61"), "line 6.*not a date"),
        (CLEAN.replace("2024-05-14T10:30:00Z", ""), "line 6: the row has no time"),
        (CLEAN.replace(",007,8", ",,8"), "line 6: the row names no animal"),
        (CLEAN.replace(",007,8", ',"007,8'), "line 6: a quote"),
        (CLEAN.replace("007", "2.76E+14"), "rounded the animal's number"),
        (CLEAN.replace("lat", "activity").replace("lon", "x"), "two columns are called"),
        (CLEAN.replace("lon", "x"), "no column lon"),
        (CLEAN.replace("46.", "46"), "beyond the globe"),
        (CLEAN.replace("activity", "lying"), "lying_min is 1200.5 out of 15 minutes"),
        ('time,activity\n1715680800,"1,234"\n', "decimals or thousands"),
        ("time,ax (counts),ay,az\n1715680800,1,2,3\n", "set units.accelerometer"),
        ("time,ax,ay,az\n0.1,0,0,1\n", "give --start"),
        ("time,ax,ay,az\n10:00:00,0,0,1\n", "has no date"),
        ("time,ax,ay,az\n" + "1.71568E+12,0,0,1\n" * 3, "rounded by a spreadsheet"),
        ("time,temp,a,b,c\n1715680800,20,0,0,1\n", "no readings under names"),
        (HEADER, "no rows"),
        ("\n", "is empty"),
        ("\x1c|", "is empty"),
        (",,\n" * 100 + "time,animal,activity\n", "its first 100 lines"),
        (b"\x89PNG\r\n" + random.Random(0).randbytes(999), "is no table"),
        (b"PAR1 cut short", "cannot be read"),
        (b"PK\x03\x04 cut short", "cannot be read"),
    ],
)
def test_bad_input_is_named(read, table, complaint):
    with pytest.raises(InputError, match=f"cow.csv.*{complaint}"):
        read(table)


def test_who_a_file_is_about(read):
    table = "id,time,lat,lon\n" + "".join(f"{n},{TEN + n},1,1\n" for n in range(5))
    assert set(read(table, "Bella 2.v1.csv")["animal"]) == {"Bella 2.v1"}
    assert set(read(table, animal="Alma")["animal"]) == {"Alma"}
    assert read("id,time,lat,lon\n" + "".join(f"{n},{TEN},1,1\n" for n in range(3)))["animal"] == list("012")


def test_an_animal_id_that_nobody_filled_in_gives_way_to_the_collar(read):
    table = f"CollarID,time,lat,lon,AnimalID\n7,{TEN},1,1,N/A\n8,{TEN},1,1,N/A\n"
    assert read(table)["animal"] == ["7", "8"]


@pytest.mark.parametrize(("header", "day"), [("date", "2024-05-14"), ("Year,Month,Day", "2024,5,14")])
def test_a_time_in_parts(read, header, day):
    rows = read(f"{header},Hour,Minute,Second,lat,lon\n{day},10,5,1.5,46,7\n", timezone="UTC")
    assert rows.time.tolist() == [TEN + 301.5]


def test_labels_and_flags_beside_samples_are_no_totals(read):
    rows = read(f"time,ax,ay,az,Activity,lying\n{TEN},0,0,1,Grazing,0\n{TEN + 1},0,0,1,Resting,1\n")
    assert rows["behavior"].tolist() == ["grazing", "resting"]
    assert [readings.kind for readings in rows.readings()] == ["imu"]


def test_plain_axes_are_an_accelerometer_unless_they_are_a_map_s(read):
    assert read(f"time,X,Y,Z,lat,lon\n{TEN},0,0,1,46,7\n")["az"].tolist() == [1]
    assert "az" not in read(f"time,X,Y,Z,lat,lon\n{TEN},4400000,540000,4560000,46,7\n").columns


@pytest.mark.parametrize("as_written", [False, True])
@pytest.mark.parametrize(
    ("names", "cells"), [("activity", "{}"), ("lat,lon", "4{},7"), ("ax,ay,az", "{},0,1")]
)
def test_a_herd_is_never_merged_into_one_animal(read, names, cells, as_written):
    rows = "".join(f"{TEN + n // 2 * 60},{'AB'[n % 2]},{cells.format(n)}\n" for n in range(8))
    assert read(f"time,Name,{names}\n{rows}", as_written=as_written)["animal"] == list("AB") * 4
    with pytest.raises(InputError, match=r"names no animal.*not read are Kuh"):
        read(f"time,Kuh,{names}\n{rows}", as_written=as_written)


def test_the_names_of_waypoints_are_no_animals(read):
    table = "time,Name,lat,lon\n" + "".join(f"{TEN + n},WP{n},46,7\n" for n in range(5))
    assert set(read(table)["animal"]) == {"cow"}


@pytest.mark.parametrize("counts", [(60, 15), (15, 60)])
@pytest.mark.parametrize("steps_s", [(900, 3600), (3600, 900)])
def test_a_lasting_change_of_spacing_is_followed(read, counts, steps_s):
    expected = np.repeat(steps_s, counts)
    times = TEN + expected.cumsum() - expected
    rows = read("time,cow,activity\n" + "".join(f"{at},{cow},1\n" for at in times for cow in "ab"))
    assert rows["interval_s"].tolist() == expected.repeat(2).tolist()


def test_years_between_rows_are_no_interval(read):
    with pytest.raises(InputError, match="add a column interval_s"):
        read(f"time,activity\n{TEN},1\n{TEN + 4e8},2\n")


def test_negative_totals(read):
    def table(*values):
        return "time,activity\n" + "".join(f"{TEN + 60 * n},{value}\n" for n, value in enumerate(values))

    np.testing.assert_array_equal(
        read(table(1, -999, 0))["activity"], [1, -999, 0]
    )  # for the pipeline to count
    with pytest.raises(InputError, match="line 3: the column activity is often negative"):
        read(table(1, -2, -3, -4))


def test_durations_as_hours_minutes_and_seconds(read):
    rows = read(f"Start,Lying Time\n{TEN},0:05:30\n{TEN + 7200},1:10:00\n")
    assert rows["lying_min"].tolist() == [5.5, 70]


def test_samples_that_share_a_second_are_spread_over_it(read):
    rows = read("time,ax,ay,az\n" + "".join(f"{TEN + n // 4},{n},0,1\n" for n in range(12)))
    assert (rows.time - TEN).tolist() == (np.arange(12) / 4).tolist()
    assert rows["ax"].tolist() == list(range(12))


def test_each_animal_has_her_own_spacing_whatever_the_jitter_and_gaps(read):
    times = {"a": [900 * n + n % 3 * 4 for n in range(30) if n != 9], "b": range(0, 72000, 3600)}
    rows = read("time,cow,activity\n" + "".join(f"{TEN + t},{cow},1\n" for cow in times for t in times[cow]))
    assert set(zip(rows["animal"], rows["interval_s"], strict=True)) == {("a", 900), ("b", 3600)}


def test_each_sensor_of_one_animal_has_its_own_spacing(read):
    lines = [
        f"{TEN + step * n},{sensor},1\n" for n in range(4) for sensor, step in (("ear", 900), ("neck", 3600))
    ]
    rows = read("time,sensor,activity\n" + "".join(lines), as_written=True)
    assert rows["interval_s"].tolist() == [900] * 4 + [3600] * 4
    assert rows["line"].tolist() == [2, 4, 6, 8, 3, 5, 7, 9]


def test_an_export_keeps_its_sensors_and_models(tmp_path):
    (path := tmp_path / "totals.csv").write_text(
        f"time,animal,activity,interval_s,coverage,sensor,model\n{TEN},a,5,900,0.5,imu,m1\n{TEN},b,6,300,1,x,\n"
    )
    found = [
        (one.provenance.sensor, one.provenance.counted_by, one["interval_s"][0], one["coverage"][0])
        for rows in read_rows(path)
        for one in rows.readings()
    ]
    assert found == [("imu", "m1", 900, 0.5), ("x", None, 300, 1)]


def test_as_written_keeps_every_row_in_its_place(read):
    table = f"time,Steps,Pen\n{TEN + 60},2,N\n{TEN},,S\n{TEN + 60},2,N\n"
    rows = read(table, as_written=True, extra=["steps"], text=["pen"])
    assert ((rows.time - TEN).tolist(), rows["pen"].tolist()) == ([60, 0, 60], list("NSN"))
    np.testing.assert_array_equal(rows["steps"], [2, np.nan, 2])


@given(st.lists(st.tuples(st.integers(0, 60), st.sampled_from("abc")), min_size=1, max_size=120))
def test_sorting_on_disk_gives_each_row_once_in_bounded_batches(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("sorted") / "herd.csv"
    path.write_text("time,cow,lat,lon\n" + "".join(f"{TEN + at},{cow},{at},1\n" for at, cow in rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "PIECE_BYTES", 400)
        for name, value in {"MEMORY_BYTES": 900, "BATCH_ROWS": 8, "SAMPLE_EVERY": 2}.items():
            patch.setattr(external_sort, name, value)
        batches = list(read_rows(path))
    read = [(at, one.collars[who]) for one in batches for at, who in zip(one["lat"], one.who, strict=True)]
    assert read == sorted(set(rows))
    assert max(map(len, batches)) < 32


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.sampled_from('\n\r\0",;\t:-. #eé٣9T')), max_size=6))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, damage):
    text = CLEAN
    for at, character in damage:
        text = text[:at] + character + text[at + at % 3 :]
    (path := tmp_path_factory.mktemp("damaged") / "herd.csv").write_text(text)
    try:
        assert np.isfinite(whole(path).time).all()
    except InputError as error:
        assert "herd.csv" in str(error)


def test_replay_publishes_the_names_of_a_table_and_refuses_in_one_line(tmp_path):
    (path := tmp_path / "herd.csv").write_text(EUROPEAN)
    assert {each["animal"] for each in payloads(replay(path), "position")} == {"007", "Blümli / 2+#"}
    path.write_text(EUROPEAN.replace("Z;", ";"))
    assert herdgate("replay", path, status=2).stderr.count("\n") == 1
