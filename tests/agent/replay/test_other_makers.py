"""The same kinds of file as in test_file_cases.py, as other makers write them, through `replay`."""

import json
import random

import pytest
from click.testing import CliRunner

from herdgate.cli import herdgate
from support.command import payloads
from support.devices import START, uplink

CSV = ("--format", "csv")
PLACE = "46.8,8.2"


@pytest.fixture
def replay(tmp_path):
    """Gives the positions, and what was said on standard error."""

    def write_and_replay(lines, *options, toml=None, status=0):
        (path := tmp_path / "file.txt").write_text("\n".join(lines) + "\n")
        if toml is not None:
            (tmp_path / "mine.toml").write_text(toml)
            options += ("--mapping", str(tmp_path / "mine.toml"))
        arguments = ["replay", "--all", str(path), "--timezone", "UTC", *options]
        result = CliRunner().invoke(herdgate, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return payloads([*map(json.loads, result.stdout.splitlines())], "position"), result.stderr

    return write_and_replay


def table(header, rows):
    return [f"time,{header}", *(f"{START + 900 * nth},{row}" for nth, row in enumerate(rows))]


def uplinks(*decoded, eui="a1"):
    return [
        uplink("chirpstack", eui, START + 900 * nth, fields=fields, f_cnt=nth)[1].decode()
        for nth, fields in enumerate(decoded)
    ]


def places(positions):
    return [(each["latitude"], each["longitude"]) for each in positions]


def animals(positions):
    return {each["animal"] for each in positions}


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("GPS Fix Attempt", "Succeeded", "Failed"),
        ("is_valid", "TRUE", "FALSE"),
        ("position_valid", "Y", "N"),
        ("gnssFixOk", "1", "0"),
        ("gps_quality", "4", "6"),
        ("FixMode", "M", "E"),
        ("fix", "1", "-1"),
        ("GNSS Fix", "3D (good)", "No Fix (timeout)"),
        ("status", "0", "Failed"),
        ("is_outlier", "0", "1"),
    ],
)
def test_tables_lines_and_uplinks_all_honor_a_mark(replay, column, good, bad):
    marks = [good, bad, good]
    lines = table(f"lat,lon,{column}", [f"{PLACE},{mark}" for mark in marks])
    decoded = [{"lat": 46.8, "lon": 8.2, column: mark} for mark in marks]
    for positions, told in (replay(lines), replay(lines, *CSV), replay(uplinks(*decoded), toml="")):
        assert len(positions) == 2 and told.endswith(": 1.\n")


def test_the_codes_of_movebank_mark_fixes(replay):
    rows = [f"2026-05-14 0{nth}:00:00,{PLACE},{marks}" for nth, marks in enumerate(["3,A", "1,A", "3,D"])]
    assert len(replay(["timestamp,location-lat,location-long,gps:fix-type,eobs:status", *rows])[0]) == 1


def test_a_mark_in_a_list_is_about_the_position_beside_it(replay):
    fixes = [
        {"y": 46.8, "x": 8.2, "at": START - 900 + 60 * n, "fix": fix} for n, fix in enumerate([3, 0, None])
    ]
    toml = 'columns = {lat = "fixes.*.y", lon = "fixes.*.x", time = "fixes.*.at"}'
    positions, told = replay(uplinks({"fixes": fixes}), toml=toml)
    assert [each["time"][11:16] for each in positions] == ["23:45", "23:47"]
    assert "rows without a fix: 1" in told


def test_true_is_no_longitude(replay):
    assert replay(uplinks({"y": 46.8, "x": True}), toml='columns = {lat = "y", lon = "x"}')[0] == []


@pytest.mark.parametrize("placeholder", ["90,180", "999,999", "No Fix,No Fix", "*,*"])
def test_a_placeholder_is_no_fix_even_in_most_rows(replay, placeholder):
    positions, told = replay(table("lat,lon", [PLACE, *[placeholder] * 5, PLACE]))
    assert places(positions) == [(46.8, 8.2)] * 2 and "rows without a fix: 5" in told


@pytest.mark.parametrize(
    ("names", "sides"), [(("N/S", "E/W"), ("S", "w")), (("lat_dir", "lon_dir"), ("South", "West"))]
)
def test_tables_lines_and_uplinks_all_honor_a_hemisphere(replay, names, sides):
    lines = table("lat,lon," + ",".join(names), [",".join([PLACE, *sides])] * 2)
    fields = {"lat": 46.8, "lon": 8.2, **dict(zip(names, sides, strict=True))}
    for positions, _ in (replay(lines), replay(lines, *CSV), replay(uplinks(fields, fields), toml="")):
        assert places(positions) == [(-46.8, -8.2)] * 2


def test_a_hemisphere_may_come_before_the_number(replay):
    assert places(replay(table("lat,lon", ["S46.8,E 8.2"]))[0]) == [(-46.8, 8.2)]


def test_no_unit_is_advised_for_degrees_and_minutes(replay):
    _, told = replay(table("lat,lon", [f"4648.12{n},812.25" for n in range(4)]), status=2)
    assert "write decimal degrees" in told and "e7" not in told


@pytest.mark.parametrize("placeholder", ["NA", "unknown", "-", ""])
@pytest.mark.parametrize("first", ["Rose", None])
def test_a_placeholder_for_her_name_gives_way_to_her_collar(replay, placeholder, first):
    rows = [f"{first or placeholder},70,{PLACE}", f"{placeholder},71,{PLACE}", f"{placeholder},72,{PLACE}"]
    assert animals(replay(table("Animal ID,Collar ID,lat,lon", rows))[0]) == {first or "70", "71", "72"}


@pytest.mark.parametrize(("column", "name"), [("Sender", "k{}"), ("mac", "AA:01:0{}")])
def test_a_herd_without_a_schedule_is_asked_about(replay, column, name):
    chance = random.Random(0)
    rows = [
        f"{START + 1800 * (nth + chance.random()):.0f},{name.format(cow)},{46.8 + cow / 200 + nth / 1e5},8.2"
        for nth in range(30)
        for cow in range(3)
    ]
    assert f'columns.animal = "{column}"' in replay([f"time,{column},lat,lon", *rows], status=2)[1]


def test_a_column_of_words_beside_one_track_is_not_asked_about(replay):
    chance = random.Random(0)
    rows = [f"{chance.choice('abc')},{46.8 + chance.gauss(0, 1e-4)},8.2" for _ in range(60)]
    assert len(replay(table("mast,lat,lon", rows))[0]) == 60


def test_the_given_animal_renames_one_and_is_never_ignored_in_silence(replay):
    fields = {"lat": 46.8, "lon": 8.2}
    for second, expected in (("a1", {"Daisy"}), ("a2", {"a1", "a2"})):
        lines = table("cow,lat,lon", [f"a1,{PLACE}", f"{second},{PLACE}"])
        messages = uplinks(fields) + uplinks(fields, fields, eui=second)
        for file, options in ((lines, ()), (lines, CSV), (messages, ())):
            positions, told = replay(file, "--animal", "Daisy", *options, toml="")
            assert animals(positions) == expected
            assert ("--animal is not used" in told) == (second == "a2")


def test_the_advice_for_names_that_are_no_animals_works(replay):
    lines = table("ID,lat,lon", [f"GPS,{PLACE}", f"POI,{PLACE}"])
    assert 'columns.animal = ""' in replay(lines, "--animal", "Daisy")[1]
    assert animals(replay(lines, "--animal", "Daisy", toml='columns.animal = ""')[0]) == {"Daisy"}


@pytest.mark.parametrize("options", [(), CSV])
def test_the_given_date_order_is_obeyed(replay, options):
    lines = ["time,lat,lon", *(f"05/07/2026 06:{minute}:00,{PLACE}" for minute in range(10, 30))]
    assert "2026-07-05 06:10:00 to" in replay(lines, "--date-order", "dmy", *options)[1]


@pytest.mark.parametrize(("column", "cell"), [("time", "{}"), ("date", "2026-07-23")])
def test_the_given_rate_times_samples_that_are_only_counted_or_dated(replay, column, cell):
    lines = [f"{column},x,y,z", *(cell.format(nth) + f",0,0.0{nth},1" for nth in range(100))]
    _, told = replay(lines, "--start", "2026-07-23T06:00", "--rate", "50")
    assert "100 samples at 50 Hz, 2026-07-23 06:00:00" in told


def test_a_rate_that_is_not_needed_is_told_of(replay):
    assert "--rate is not used" in replay(table("x,y,z", ["0,0,1"] * 3), "--rate", "50")[1]


@pytest.mark.parametrize("times", [["000000", "000040", "000120"], ["0.25", "0.26", "0.27"]])
def test_start_is_not_advised_for_clocks_or_days_near_zero(replay, times):
    _, told = replay(["time,lat,lon", *(f"{time},{PLACE}" for time in times)], status=2)
    assert "units.time" in told and "--start" not in told


def test_a_clock_may_lack_its_seconds(replay):
    lines = ["date,time,lat,lon", f"2026-07-23,0645,{PLACE}", f"2026-07-23,1300,{PLACE}"]
    assert '"hhmm"' in replay(lines, status=2)[1]
    assert "06:45:00 to 2026-07-23 13:00:00" in replay(lines, toml='units.time = "hhmm"')[1]
    assert (
        "no time of day"
        in replay([*lines, f"2026-07-23,1375,{PLACE}"], toml='units.time = "hhmm"', status=2)[1]
    )


@pytest.mark.parametrize("header", ["# time ax ay az", "% Columns: time ax ay az"])
def test_a_comment_sign_before_the_header_shifts_no_column(replay, header):
    _, told = replay([header, *(f"{START + nth / 25} 0 0.1 1" for nth in range(50))])
    assert "50 samples at 25 Hz, 2026-06-01" in told


def test_an_unknown_word_before_the_header_is_asked_about(replay):
    rows = [f"{START + nth},0.{nth % 3},0,1,20" for nth in range(9)]
    assert "if 'Legend' names no column" in replay(["Legend,time,ax,ay,az,temp", *rows], status=2)[1]


@pytest.mark.parametrize("again", [" time , lat , lon ", "TIME,LAT,LON"])
def test_a_repeated_header_may_be_spaced_or_cased_otherwise(replay, again):
    header, first, second = table("lat,lon", [PLACE] * 2)
    assert len(replay([header, first, again, second])[0]) == 2


def test_zero_bytes_may_pad_either_end_of_a_cell(replay):
    assert places(replay(table("lat,lon", ["\0\00046.8,8.2\0 "]))[0]) == [(46.8, 8.2)]


def test_values_among_words_are_not_offered_as_names(replay):
    assert "has no header" in replay([f"Rue,GPS,2026-07-23T06:00:00Z,{PLACE},ok"] * 3, status=2)[1]


def test_sentences_behind_a_loggers_time_are_read_as_nmea(replay):
    line = "2026-05-14 09:00:00.120 $GPRMC,090000.000,A,4648.1260,N,00812.2580,E,0.00,0.00,140526,,,A*6C"
    assert places(replay([line])[0]) == [(46.8021, 8.2043)]


def test_a_file_of_which_everything_is_left_out_says_why(replay):
    header = "timestamp;eobs:accelerations-raw;eobs:acceleration-axes;"
    header += "eobs:acceleration-sampling-frequency-per-axis"
    _, told = replay([header, "2026-05-14 09:00:00;1 2 3 4;XY;10"], status=2)
    assert "bursts without three axes: 1" in told


def test_kml_is_known_whatever_its_name(replay, tmp_path):
    ring = "<LinearRing><coordinates>8,46 8.1,46 8.1,46.1</coordinates></LinearRing>"
    polygon = f"<Polygon><outerBoundaryIs>{ring}</outerBoundaryIs></Polygon>"
    (tmp_path / "land.xml").write_text(f"<kml><Placemark><name>Top</name>{polygon}</Placemark></kml>")
    (tmp_path / "farm.toml").write_text('alerts.fences = "land.xml"')
    assert len(replay(table("lat,lon", [PLACE]), "--config", str(tmp_path / "farm.toml"))[0]) == 1
