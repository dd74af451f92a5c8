"""What the reader knows by a name or a mapping, what it asks, and what it counts."""

import numpy as np
import pytest

from herdgate_bridge.errors import InputError
from herdgate_bridge.summary import Summary
from support.tables import unix, whole

NINE = int(unix("2026-05-14T09:00Z"))


@pytest.fixture
def read(tmp_path):
    def write_and_read(header, rows, toml=None, **options):
        (tmp_path / "cow.csv").write_text("\n".join([header, *rows]) + "\n")
        if toml is not None:
            (tmp_path / "mine.toml").write_text(toml)
            options["mapping"] = str(tmp_path / "mine.toml")
        return whole(tmp_path / "cow.csv", **options)

    return write_and_read


def herd(animals, step_s, cells, jitter_s=0, by_animal=False):
    rng = np.random.default_rng(0)
    rows = [
        (NINE + step_s * nth + jitter_s * rng.random(), 700 + animal)
        for nth in range(40)
        for animal in range(animals)
    ]
    rows.sort(key=lambda row: row[::-1] if by_animal else row)
    return [f"{time:.3f},{animal},{cells.format(rng.random())}" for time, animal in rows]


@pytest.mark.parametrize("by_animal", [False, True])
@pytest.mark.parametrize(("column", "animals"), [("Kuh", 2), ("halsband", 7), ("unit_no", 60)])
@pytest.mark.parametrize(
    ("names", "step_s", "jitter_s", "cells"),
    [("ax,ay,az", 0.1, 0, "{},0,1"), ("lat,lon", 1800, 90, "4{},8"), ("activity", 900, 30, "{}")],
)
def test_a_column_that_tells_animals_apart_is_asked_about(
    read, by_animal, column, animals, names, step_s, jitter_s, cells
):
    table = f"time,{column},{names}", herd(animals, step_s, cells, jitter_s, by_animal)
    with pytest.raises(InputError, match=f'columns.animal = "{column}"'):
        read(*table)
    assert len(set(read(*table, toml=f'columns.animal = "{column}"')["animal"])) == animals
    assert set(read(*table, animal="Alma")["animal"]) == {"Alma"}


@pytest.mark.parametrize("by_animal", [False, True])
@pytest.mark.parametrize("column", ["Kuh", "collar_freq_id"])
@pytest.mark.parametrize("name", ["{}", "150.{}"])
@pytest.mark.parametrize("preset", [False, True])
def test_a_herd_is_found_beside_a_preset_and_under_decimal_names(read, by_animal, column, name, preset):
    rows = [row.split(",", 2) for row in herd(3, 1800, "4{},8", 90, by_animal)]
    header = f"timestamp,{column}," + ("location-lat,location-long" if preset else "lat,lon")
    table = header, [f"{time},{name.format(animal)},{place}" for time, animal, place in rows]
    with pytest.raises(InputError, match=f'columns.animal = "{column}"'):
        read(*table)
    names = set(read(*table, toml=f'columns.animal = "{column}"')["animal"])
    assert names == {name.format(animal) for animal in (700, 701, 702)}


@pytest.mark.parametrize("step_s", [0.04, 1, 600])
def test_other_unread_columns_raise_no_question(read, step_s):
    rng = np.random.default_rng(1)
    rows = [
        f"{NINE + step_s * n:.2f},{n},{n % 24},{n // 50},{rng.integers(4, 9)},{'AB'[n // 90 % 2]},{n % 9},0,1"
        for n in range(600)
    ]
    assert len(read("time,No,slot,session_id,used,pen,ax,ay,az", rows)) > 200


def test_a_tag_in_letters_is_asked_about(read):
    table = "time,Tag,lat,lon", [f"{NINE + n},{'TTTC'[n % 4]},46,8" for n in range(8)]
    with pytest.raises(InputError, match=r"'Tag' \(C, T\) may name animals or kinds of row"):
        read(*table)
    assert set(read(*table, animal="Alma")["animal"]) == {"Alma"}


def test_the_given_animal_outranks_the_files_one(read):
    rows = read("time,collar,lat,lon", [f"{NINE},40211,46,8"], animal="Alma")
    assert (rows["animal"], rows.provenance.names) == (["Alma"], "either")


def test_two_columns_for_one_reading_are_asked_about(read):
    table = "time,Motion Index,ODBA", [f"{NINE},1,2", f"{NINE + 60},1,2"]
    with pytest.raises(InputError, match="'Motion Index' and 'ODBA' may each be activity"):
        read(*table)
    assert read(*table, toml='columns.activity = "ODBA"')["activity"].tolist() == [2, 2]


@pytest.mark.parametrize("start", [np.nan, NINE])
@pytest.mark.parametrize(
    ("header", "cells", "unit"),
    [
        ("date,time", "2026-05-14,090000", "hhmmss"),
        ("date,time", "2026-05-14,0.375", "days"),
        ("time", "46156.375", "days"),
    ],
)
def test_a_number_that_may_be_several_times_is_asked_about(read, start, header, cells, unit):
    table = f"{header},lat,lon", [f"{cells},46,8"]
    with pytest.raises(InputError, match=r"set units\.time") as refusal:
        read(*table, start=start, timezone="UTC")
    assert "--start" not in str(refusal.value)
    assert read(*table, toml=f'units.time = "{unit}"', start=start, timezone="UTC").time.tolist() == [NINE]


def test_samples_that_may_count_milliseconds_are_asked_about(read):
    with pytest.raises(InputError, match=r"set units\.time"):
        read("time,ax,ay,az", [f"{40 * n},0,0,1" for n in range(9)], start=NINE)
    assert read("time,ax,ay,az", ["0.5,0,0,1"], start=NINE).time.tolist() == [NINE + 0.5]


def test_days_from_an_event(read):
    table = "cow,calved,day,rumination", ["a,2026-05-14,-2,500", "a,2026-05-14,-1,370", "a,2026-05-14,0,310"]
    days = [unix(f"2026-05-{day}T00:00-06:00") for day in (12, 13, 14)]
    with pytest.raises(InputError, match="counts days; give the date of day 0 with --start"):
        read(*table)
    assert read(*table, start=days[2], timezone="America/Denver").time.tolist() == days
    assert read(*table, toml='columns.day_zero = "calved"', timezone="America/Denver").time.tolist() == days
    rows = read("time,lat,lon", ["-0.5,46,8"], toml='units.time = "days"', start=NINE, timezone="UTC")
    assert rows.time.tolist() == [NINE - 43200]


def test_samples_without_times_are_paced_for_each_animal(read):
    rows = read("cow,ax,ay,az", ["a,0,0,1", "b,0,0,1", "", "a,1,0,1"], start=NINE, rate_hz=4)
    assert (rows.time - NINE).tolist() == [0, 0, 0.25]


def test_a_signed_index_is_counted_from_its_lowest_value(read):
    table = "time,activity", [f"{NINE + 60 * n},{value}" for n, value in enumerate([-20, -5, -1, 40])]
    with pytest.raises(InputError, match=r"set zero\.activity"):
        read(*table)
    assert read(*table, toml="zero.activity = -100")["activity"].tolist() == [80, 95, 99, 140]


@pytest.mark.parametrize(("kind", "expected"), [("sum", [60, 60]), ("mean", [60, 45])])
def test_a_sum_over_part_of_an_interval_is_made_up(read, kind, expected):
    rows = read(
        "time,activity,coverage", [f"{NINE},60,1", f"{NINE + 900},45,0.75"], toml=f'activity = "{kind}"'
    )
    assert rows["activity"].tolist() == expected


def test_an_axis_that_is_turned_keeps_its_zero(read):
    toml = 'axes = ["-x", "y", "z"]\nzero.accelerometer = 512\nunits.accelerometer = 100'
    rows = read("time,ax,ay,az", [f"{NINE},562,512,612"], toml=toml)
    assert [rows[axis][0] for axis in ("ax", "ay", "az")] == pytest.approx([-0.5, 0, 1])


@pytest.mark.parametrize(
    ("column", "good", "bad", "toml"),
    [
        ("VALID", "SPS", "NO FIX", None),
        ("Fix Type", "3D", "0", None),
        ("status", "A", "V", None),
        ("algorithm-marked-outlier", "", "TRUE", None),
        ("Güte", "2", "-1", 'no_fix."Güte" = [-1]'),
    ],
)
def test_a_row_that_is_marked_as_bad_gives_no_position(read, column, good, bad, toml):
    summary = Summary()
    rows = read(
        f"time,lat,lon,{column}", [f"{NINE},46,8,{good}", f"{NINE + 9},47,8,{bad}"], toml, summary=summary
    )
    np.testing.assert_array_equal(rows["lat"], [46, np.nan])
    assert +summary.left_out == {"fixes marked as bad": 1}


def test_all_that_is_left_out_is_counted(read):
    summary = Summary()
    lines = ["----,---,---,----", "0,0,0,", f"{NINE},46,8,n.d.", "", *[f"{NINE + 9},46,8,1.5"] * 2, "```"]
    rows = read("```csv\ntime,lat,lon,hdop", lines, summary=summary)
    np.testing.assert_array_equal(rows["hdop"], [np.nan, 1.5])
    assert +summary.left_out == {"rows without a fix": 1, "unreadable cells of hdop": 1, "repeated rows": 1}


BURSTS = (
    "timestamp,eobs:acceleration-axes,eobs:acceleration-sampling-frequency-per-axis,eobs:accelerations-raw"
)


def test_bursts(read):
    summary = Summary()
    lines = [
        "2026-05-14 09:00:00,XYZ,4,2048 1536 2560 2304 2048 2048",
        "2026-05-14 09:01:00,XY,4,1 2 3 4 5 6",
    ]
    rows = read(BURSTS, lines, summary=summary)
    assert (rows.time[:2] - NINE).tolist() == [0, 0.25]
    assert [rows[axis][:2].tolist() for axis in ("ax", "ay", "az")] == [[0, 0.5], [-1, 0], [1, 0]]
    assert +summary.left_out == {"bursts without three axes": 1}
    assert read(BURSTS, lines, toml="units.accelerometer = 1024")["az"][0] == 0.5
    for wrong in ("1 2", "1 x 3"):
        with pytest.raises(InputError, match=r"line 2.*three for each sample"):
            read(BURSTS, [f"2026-05-14 09:00:00,XYZ,4,{wrong}"])


@pytest.mark.parametrize(("model", "counts"), [("x16-1d, ADXL345", 2048), ("X16-1c", 1024)])
def test_gulf_coast_models(read, model, counts):
    titles = f";Title, example, {model}\n;Start_time, 2026-05-14, 11:00:00.250\n;Headers, time,Ax,Ay,Az"
    lines = [f"0.5,0,0,{counts}", ";shutdown: switched off"]
    rows = read(titles, lines, timezone="Europe/Zurich")
    assert (rows.time.tolist(), rows["az"].tolist()) == ([NINE + 0.75], [1])
    assert read(titles, lines, start=NINE + 60).time.tolist() == [NINE + 60.5]


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("epoc (ms),timestamp (-0700),elapsed (s),x-axis (deg/s),y-axis (deg/s),z-axis (deg/s)",
         f"{NINE}000,2026-05-14T02.00.00.000,0,1,2,3", {"gz": 3}),
        ("Time (UTC),Accel-X (g), Accel-Y (g), Accel-Z (g), Gyro-X (d/s), Gyro-Y (d/s), Gyro-Z (d/s)",
         "2026-05-14 09:00:00.000,0,0,1,4,5,6", {"az": 1, "gx": 4}),
        ("CollarID,UTC_Date,UTC_Time,DT,ActivityX,ActivityY,AnimalID,interval_s",
         "7,14.05.2026,09:00:00,300,4,5,N/A,300", {"animal": "7", "activity": 9}),
        ("CollarID,UTC_Date,UTC_Time,Latitude [°],Longitude [°],Main [V],AnimalID",
         "7,14.05.2026,09:00:00,46,8,3.5,Alma\n8,14.05.2026,09:00:00,46,8,3.5,N/A",
         {"animal": "8", "battery_mv": 3500}),
    ],
)  # fmt: skip
def test_vendors_layouts(read, header, cells, expected):
    rows = read(header, [cells])
    assert rows.time[0] == NINE
    assert {name: rows[name][0] for name in expected} == expected


def test_real_scr_reports(data):
    rows = whole(data / "scr/February 4 2019.xlsx", timezone="UTC")
    day = (np.array(rows["animal"]) == "2131") & (rows.time // 86400 == unix("2019-01-28T00:00Z") // 86400)
    assert rows["activity"][day].sum() == 415  # the report's own Daily Activity
    assert len(set(rows["animal"])) == 91
    german = whole(data / "scr/excel_ger.xls", timezone="Europe/Berlin")
    assert (np.nanmin(german["activity"]), np.nanmax(german["activity"]), len(german)) == (70, 200, 6970)


def test_real_days_from_an_event(data, tmp_path):
    (tmp_path / "mine.toml").write_text('columns.day_zero = "diagnosed"')
    rows = whole(data / "mastitis/days.csv", mapping=str(tmp_path / "mine.toml"), as_written=True)
    assert (rows.time[0], rows["activity"][0], rows["interval_s"][0]) == (
        unix("2011-06-30T00:00Z"),
        135,
        86400,
    )


def test_a_herd_whose_names_were_left_empty_is_not_merged(read):
    with pytest.raises(InputError, match="different readings at one time"):
        read("time,animal,lat,lon", [f"{NINE + n // 2 * 60},,4{n},8" for n in range(8)])


def test_names_that_begin_further_down_are_still_names(read):
    lines = [f"2026-05-14 09:00:{n:02},8,46,51,{'Tansy' * (n > 40)}" for n in range(50)]
    rows = read(
        "timestamp,location-long,location-lat,tag-local-identifier,individual-local-identifier", lines
    )
    assert (rows["animal"], rows.provenance.names) == (["51"] * 41 + ["Tansy"] * 9, "either")


def test_a_label_in_full_width_letters_is_the_same_class(read):
    rows = read("time,behavior", [f"{NINE},resting", f"{NINE + 1},\uff32\uff25\uff33\uff34ing"])
    assert list(rows["behavior"]) == ["resting", "resting"]


@pytest.mark.parametrize("placeholder", ["12/31/1999", "31/12/1999", "06/01/80", "00/00/00"])
@pytest.mark.parametrize(("header", "between"), [("time", " "), ("date,time", ",")])
def test_the_date_of_a_row_without_a_fix_settles_no_order(read, placeholder, header, between):
    def fixed_at(*dates, **options):
        lines = [f"{placeholder}{between}00:00:00,0,0", *(f"{date}{between}09:00:00,46,8" for date in dates)]
        rows = read(f"{header},lat,lon", lines, timezone="UTC", **options)
        return rows.time[rows["lat"] == 46].tolist()

    with pytest.raises(InputError, match="--date-order"):
        fixed_at("05/06/2026")
    assert fixed_at("05/06/2026", date_order="dmy") == [unix("2026-06-05T09:00Z")]
    assert fixed_at("05/06/2026", "05/14/2026") == [unix("2026-05-06T09:00Z"), NINE]
    assert fixed_at("06/05/2026", "14/05/2026") == [unix("2026-05-06T09:00Z"), NINE]
