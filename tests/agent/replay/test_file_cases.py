"""Made-up files in the shapes that loggers and vendors write, through `replay` and `inspect`."""

import json
import shutil
from pathlib import Path

import pynmea2
import pytest
from click.testing import CliRunner

from herdgate.cli import herdgate
from support.command import payloads

FILES = Path(__file__).parents[2] / "golden" / "files"
UTC = ("--timezone", "UTC")


def run(*arguments, status=0):
    result = CliRunner().invoke(herdgate, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


class Replayed:
    """What `replay --all` makes of a file, with the mapping and the configuration that lie beside it."""

    def __init__(self, name, *options):
        path = FILES / name
        for option, beside in (("--mapping", "m.toml"), ("--config", "farm.toml")):
            if (path.parent / beside).exists():
                options += (option, path.parent / beside)
        result = run("replay", "--all", path, *options)
        self.messages, self.told = [*map(json.loads, result.stdout.splitlines())], result.stderr
        self.positions, self.alerts = payloads(self.messages, "position"), payloads(self.messages, "alert")
        self.behaviors = {state["behavior"] for state in payloads(self.messages, "state")} - {None}
        self.animals = {each["animal"] for each in self.positions}


@pytest.mark.parametrize(
    ("name", "options", "count", "left_out"),
    [
        ("flagged-fixes-used/study.csv", (), 17, "fixes marked as bad: 3"),
        ("flagged-fixes-used/artemis.txt", ("--format", "artemis", *UTC), 101, "rows without a fix: 99"),
        ("flagged-fixes-used/artemis.txt", UTC, 101, "fixes marked as bad: 99"),
        ("flagged-fixes-used/simulated.nmea", (), 0, "rows without a fix: 10"),
        ("half-zero-fix/cow.csv", (), 4, "rows without a fix: 8"),
        ("failed-fixes-called-silent/study.csv", (), 20, "rows without a fix: 10"),
        ("fallen-off-while-travelling/collar.csv", (), 10, "nothing"),
        ("utf16-without-mark/logger.csv", UTC, 12, "nothing"),
        ("no-fix-row-with-zero-date/logger.csv", UTC, 11, "rows without a fix: 1"),
        ("repeated-header-with-spaces/joined.csv", UTC, 12, "nothing"),
        ("nul-padded-cells/track.csv", (), 12, "nothing"),
        ("side-column-stops-file/logger.csv", UTC, 12, "unreadable cells of NSAT (USED/VIEW): 12"),
        ("no-header-advice/LOG001.TXT", (), 12, "nothing"),
        ("gyro-as-position/six.csv", ("--format", "csv", *UTC), 0, "nothing"),
        ("movebank-bursts/study.csv", (), 3, "nothing"),
    ],
)
def test_the_good_positions_come_out_and_the_rest_is_counted(name, options, count, left_out):
    replayed = Replayed(name, *options)
    assert len(replayed.positions) == count
    assert f"Left out {left_out}." in replayed.told
    assert not [alert for alert in replayed.alerts if alert["kind"] != "fence" or "artemis" not in name]
    assert len({round(each["latitude"], 3) for each in replayed.positions}) <= (
        1 if "artemis" in name else 10
    )


@pytest.mark.parametrize(
    ("name", "options", "found"),
    [
        ("headerless-still-crash/leg.csv", ("--format", "csv"), "300 samples at 25 Hz, 2026-05-14 09:00:00"),
        ("header-label-shifts-columns/DATA-002.CSV", UTC, "300 samples at 25 Hz, 2026-05-14 09:00:00"),
        ("semicolon-comments/DATA-001.CSV", (), "300 samples at 25 Hz, 2026-05-14 09:00:00"),
        ("suggested-mapping-wrong/meta.csv", (), "200 samples at 12.5 Hz, 2026-05-14 09:00:00"),
        ("artemis-iso-dates/artemis.txt", ("--format", "artemis"), "2026-06-01 09:00:00 to"),
        ("artemis-iso-dates/artemis.txt", ("--timezone", "Asia/Tokyo"), "2026-06-01 09:00:00 to"),
        ("movebank-bursts/bursts-alone.csv", (), "396 samples at 10.54 Hz, 2026-05-14 09:00:00"),
        ("movebank-bursts/study.csv", (), "396 samples at 10.54 Hz, 3 fixes every 5 min"),
        ("no-header-advice/raw.csv", ("--format", "csv", *UTC), "300 samples at 25 Hz, 2026-05-14 09:00:00"),
        ("no-header-advice/raw.csv", ("--mapping", "axivity", *UTC), "300 samples at 25 Hz"),
        (
            "rate-ignored-for-table/raw.csv",
            ("--start", "2026-05-14T09:00", "--rate", 30),
            "400 samples at 30 Hz",
        ),
    ],
)
def test_samples_give_states(name, options, found):
    replayed = Replayed(name, *options)
    assert found in replayed.told
    assert replayed.behaviors
    assert not replayed.alerts
    if "still" in name:
        assert replayed.behaviors == {"resting"}


def test_a_kind_of_row_is_no_animal():
    assert Replayed("record-type-as-animal/track.csv").animals == {"track"}
    assert Replayed("record-type-as-animal/track.csv", "--animal", "Daisy").animals == {"Daisy"}


def test_a_herd_stays_a_herd():
    assert Replayed("herd-merged-into-one/positions.csv").animals == {"30101", "30102", "30103"}
    replayed = Replayed("herd-merged-into-one/positions.csv", "--animal", "Daisy")
    assert len(replayed.animals) == 3
    assert "--animal is not used, since the file names 3 animals" in replayed.told


def test_one_poor_fix_costs_no_good_one():
    replayed = Replayed("outlier-believed/track.csv")
    assert [each["latitude"] for each in replayed.positions] == [46.8] * 39
    assert "1 impossible fixes" in replayed.told


def test_a_believed_outlier_costs_no_good_fix_either(tmp_path):
    rows = [(0, 46.8), (60, 46.803), *((second, 46.8) for second in range(61, 90))]
    (path := tmp_path / "cow.csv").write_text(
        "time,lat,lon\n" + "".join(f"{1778749200 + second},{lat},8.2\n" for second, lat in rows)
    )
    assert len(Replayed(path).positions) == len(rows)


@pytest.mark.parametrize("start", [(), ("--start", "2026-05-14")])
def test_clocks_without_colons(start):
    times = [each["time"] for each in Replayed("start-advice-gives-wrong-times/track.csv", *start).positions]
    assert (times[0], times[-1]) == ("2026-05-14T09:00:00Z", "2026-05-14T09:03:40Z")


@pytest.mark.parametrize(
    ("name", "total", "first"), [("counts.csv", "activity", 455), ("rumination.csv", "ruminating_min", 36)]
)
def test_counts_and_rumination_are_no_axes(name, total, first):
    messages = Replayed(f"suggested-mapping-wrong/{name}", *UTC).messages
    assert payloads(messages, "activity")[0][total] == first


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        (
            "no-header-advice/raw.csv",
            "has no header. If its rows are a time and then 3, 6 or 9 axes, give --format",
        ),
        ("rate-ignored-for-table/raw.csv", "give --start and --rate"),
        ("semicolon-comments/DATA-001.CSV", "set units.accelerometer to the counts per g"),
    ],
)
def test_advice(name, advice):
    assert advice in run("replay", FILES / name, status=2).stderr


def hourly(tmp_path, cells):
    lines = (f"{1778749200 + 3600 * hour},{each}\n" for hour, each in enumerate(cells))
    (path := tmp_path / "cow.csv").write_text("time,lat,lon,activity\n" + "".join(lines))
    return Replayed(path)


@pytest.mark.parametrize(("step_deg", "faults"), [(0, ["fallen_off"]), (0.004, [])])
def test_zeros_are_a_dropped_collar_only_if_it_stays_in_one_place(tmp_path, step_deg, faults):
    cells = [f"{46.8 + step_deg * (hour % 2)},8.2,{30 + hour % 7 if hour < 30 else 0}" for hour in range(46)]
    assert [alert["fault"] for alert in hourly(tmp_path, cells).alerts] == faults


def test_a_collar_that_only_fails_to_fix_is_a_blind_spot_and_not_silent(tmp_path):
    lines = (f"{1778749200 + 900 * nth},{'46.8,8.2' if nth < 8 else ','}\n" for nth in range(80))
    (path := tmp_path / "cow.csv").write_text("time,lat,lon\n" + "".join(lines))
    replayed = Replayed(path)
    assert not replayed.alerts
    assert [each["fault"] for each in payloads(replayed.messages, "attention")[-1]["notices"]] == ["no_fix"]


@pytest.mark.parametrize(("page", "name"), [(1250, "Růžena"), (1251, "Зорька"), (1252, "Zoë")])
def test_a_register_in_another_code_page(tmp_path, page, name):
    shutil.copy(FILES / f"other-code-pages/herd-{page}.csv", tmp_path / "herd.csv")
    (tmp_path / "farm.toml").write_text('register = "herd.csv"')
    (tmp_path / "fixes.csv").write_text("time,collar,lat,lon\n1778749200,1,46,8\n1778749200,2,46,8\n")
    assert name in Replayed(tmp_path / "fixes.csv").animals
    assert name in run("inspect", tmp_path / "herd.csv").stdout


def test_a_named_encoding_wins(tmp_path):
    (tmp_path / "herd.csv").write_text("collar,animal\n1,Blümli\n", "mac_roman")
    (tmp_path / "farm.toml").write_text('register = "herd.csv"\nencoding = "mac_roman"\nstate_dir = "state"')
    (tmp_path / "fixes.csv").write_text(
        "time,collar,lat,lon\n1778749200,1,46,8\n1778749200,Rösli,46,8\n", "cp850"
    )
    assert Replayed(tmp_path / "fixes.csv", "--encoding", "cp850").animals == {"Blümli", "Rösli"}
    assert (
        "'klingon' is unknown"
        in run("inspect", tmp_path / "herd.csv", "--encoding", "klingon", status=2).stderr
    )

    (tmp_path / "records.csv").write_text("animal,date,event\nBlümli,2026-05-14,calved\n", "cp850")
    config = ("--config", tmp_path / "farm.toml")
    run("record", "--from", tmp_path / "records.csv", "--encoding", "cp850", *config)
    assert "calved" in run("record", "Blümli", *config).stdout


def test_inspect_shows_all_that_is_known_of_a_recording():
    assert run("inspect", FILES / "flagged-fixes-used/study.csv").stdout.splitlines()[1:] == [
        "  Format    text with commas",
        "  Encoding  utf-8",
        "  Preset    movebank",
        "  Zone      UTC",
        "  Columns   fix status = visible",
        "            time = timestamp",
        "            lon = location-long (°)",
        "            lat = location-lat (°)",
        "            animal = individual-local-identifier + tag-local-identifier",
        "  Ignored   event-id, manually-marked-outlier, sensor-type, "
        "individual-taxon-canonical-name, study-name",
        "  Animals   1: Tansy",
        "  Span      2026-05-14 09:00:00 to 2026-05-14 13:45:00 UTC",
        "  Readings  17 fixes every 15 min",
        "  Left out  fixes marked as bad: 3",
        "  Can feed  positions, distance, fences and behavior from position",
    ]


def test_inspect_goes_on_after_a_refusal_and_knows_the_small_tables(tmp_path):
    (tmp_path / "labels.csv").write_text("cow,start,end,behavior\nAlma,1778749200,1778749300,grazing\n")
    (tmp_path / "records.csv").write_text("cow,date,event\nAlma,2026-05-14,calved\nAlma,someday,heat\n")
    capture = FILES.parents[1] / "released" / "barn.capture"
    result = run(
        "inspect", FILES / "no-header-advice/raw.csv", *sorted(tmp_path.iterdir()), capture, status=2
    )
    for words in ("Refused", "as --labels", "with 1 records", "line 3", "a gateway's capture"):
        assert words in result.stdout
    assert "1 of 4 files cannot be read" in result.stderr


def test_a_real_signed_index_raises_heats_and_nothing_else(data):
    replayed = Replayed(data / "scr/excel_ger.xls", "--timezone", "Europe/Berlin")
    assert {alert["kind"] for alert in replayed.alerts} == {"heat"}
    levels = [each["level"] for each in payloads(replayed.messages, "activity")]
    assert 0.6 < levels.count("normal") / len(levels) < 0.9


@pytest.mark.parametrize("collar", ["1 002", '"1,002"', "1.002"])
def test_a_collars_number_with_a_mark_between_thousands(tmp_path, collar):
    (tmp_path / "herd.csv").write_text(f"collar,animal\n{collar},Alma\n")
    (tmp_path / "farm.toml").write_text('register = "herd.csv"')
    (tmp_path / "fixes.csv").write_text("time,collar,lat,lon\n1778749200,1002,46,8\n")
    assert Replayed(tmp_path / "fixes.csv").animals == {"Alma"}


def test_a_receiver_without_a_fix_is_not_silent(tmp_path):
    lines = []
    for minute in range(120):
        status = "V" if 10 < minute < 100 else "A"
        body = f"GPRMC,{9 + minute // 60:02}{minute % 60:02}00,{status},4651.0,N,00733.0,E,0.1,,010626,,"
        lines.append(f"${body}*{pynmea2.NMEASentence.checksum(body):02X}\r\n")
    (tmp_path / "cow.nmea").write_text("".join(lines))
    replayed = Replayed(tmp_path / "cow.nmea")
    assert (len(replayed.positions), replayed.alerts) == (31, [])
