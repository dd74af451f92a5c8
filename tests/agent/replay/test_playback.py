import numpy as np
import pytest

from herdgate.simulation import Event, Simulator
from support.collar import T0, gga, imu_frame, rmc, shaking
from support.command import herdgate, payloads, replay


def write_table(path, *parts):
    names = list(parts[0].columns)
    lines = [
        ",".join([f"{time:.3f}", part.collars[0], *(f"{part[name][row]:.5f}" for name in names)])
        for part in parts
        for row, time in enumerate(part.time)
    ]
    path.write_text("\n".join([",".join(["time", "animal", *names]), *lines]))
    return path


def test_clips_in_any_order_give_the_states_of_one_table(tmp_path):
    clips = [
        shaking(T0 + start, 20, size_g=size) for start, size in [(0, 0.2), (40, 0), (9000, 0.1), (9020, 0)]
    ]
    paths = [write_table(tmp_path / f"{number}.csv", clip) for number, clip in enumerate(clips)]
    whole = payloads(replay("--all", write_table(tmp_path / "whole.csv", *clips)), "state")
    assert len(whole) == 16
    assert payloads(replay("--all", *reversed(paths)), "state") == whole


def test_her_imu_and_her_gnss_in_two_files_make_one_series_of_totals(tmp_path):
    (tmp_path / "imu.frames").write_bytes(Simulator(1, start=T0, fix_period_s=0).frames(3600))
    places = {s: f"{4700 + s / 1853.25:.5f},N,00800.0000,E" for s in range(3600)}
    (tmp_path / "gps.nmea").write_bytes(
        b"".join(rmc(T0 + s, at) + gga(T0 + s, at) for s, at in places.items())
    )
    messages = replay(tmp_path / "gps.nmea", tmp_path / "imu.frames", "--animal", "daisy")
    totals = payloads(messages, "activity")
    assert [(total["animal"], total["coverage"]) for total in totals] == [("daisy", 1)] * 4
    assert [total["distance_m"] for total in totals[1:3]] == pytest.approx([900, 900], abs=25)
    assert {state["source"] for state in payloads(messages, "state")} == {"imu"}
    assert payloads(messages, "alert") == []


def silences(messages):
    return [(alert["animal"], alert["status"], alert["time"][11:16]) for alert in payloads(messages, "alert")]


def test_silence_in_a_table_is_on_the_tables_time(tmp_path):
    rows = [
        f"{T0 + 300 * step},{animal},{50 + np.sin(step) * 20:.1f}"
        for step in range(144)
        for animal in "abc"
        if animal != "b" or not 24 <= step < 36
    ]
    (tmp_path / "totals.csv").write_text("\n".join(["time,animal,activity", *rows]))
    assert silences(replay(tmp_path / "totals.csv")) == [("b", "raised", "02:30"), ("b", "cleared", "03:05")]


def test_silence_in_a_capture_is_found_to_within_minutes(tmp_path):
    simulator = Simulator(
        3, start=T0, rate_hz=10, axes=3, fix_period_s=0, events=[Event("silent", 2, 0.5, 1)]
    )
    (tmp_path / "herd.frames").write_bytes(simulator.frames(2 * 3600))
    (_, _, raised), (animal, _, cleared) = silences(replay(tmp_path / "herd.frames"))
    assert (animal, "00:55" <= raised <= "01:05", "01:25" <= cleared <= "01:35") == ("2", True, True)


def test_a_vendors_totals_and_its_fixes_make_one_series(tmp_path):
    steps = range(0, 6 * 3600, 600)
    (tmp_path / "a.csv").write_text("time,activity\n" + "".join(f"{T0 + s},{s % 7}\n" for s in steps))
    (tmp_path / "b.csv").write_text("time,lat,lon\n" + "".join(f"{T0 + s + 3},47,8\n" for s in steps))
    messages = replay(tmp_path / "a.csv", tmp_path / "b.csv", "--animal", "daisy")
    assert [total["interval_s"] for total in payloads(messages, "activity")] == [600] * 36
    assert len(payloads(messages, "position")) == 36


def test_what_was_skipped_is_told(tmp_path):
    (tmp_path / "herd.frames").write_bytes(b"banner" + Simulator(1).frames(20))
    counted, read = herdgate("replay", tmp_path / "herd.frames").stderr.splitlines()
    assert counted == "Counted on the way: 6 skipped bytes"
    assert read.startswith(
        "Read herd.frames as the serial format frames. Found the animal 1, 400 samples at 20 Hz"
    )


def test_a_slow_receiver_is_not_silent_and_its_distance_is_kept(tmp_path):
    (tmp_path / "imu.frames").write_bytes(
        Simulator(1, start=T0, rate_hz=10, axes=3, fix_period_s=0).frames(4 * 3600)
    )
    places = {s: f"{4700 + s / 18532.5:.5f},N,00800.0000,E" for s in range(0, 4 * 3600 + 1, 1200)}
    (tmp_path / "gps.nmea").write_bytes(
        b"".join(rmc(T0 + s, at) + gga(T0 + s, at) for s, at in places.items())
    )
    messages = replay(tmp_path / "gps.nmea", tmp_path / "imu.frames", "--animal", "daisy")
    assert [total["distance_m"] for total in payloads(messages, "activity")[2:]] == pytest.approx(
        [90] * 14, abs=1
    )
    assert silences(messages) == silences(replay(tmp_path / "gps.nmea")) == []


@pytest.mark.parametrize("wrong_s", [-365 * 86400, 3 * 86400, 365 * 86400])
def test_one_collars_wrong_clock_is_not_the_herds(tmp_path, wrong_s):
    frames = (imu_frame(n, T0 + s + wrong_s * (n == 3)) for s in range(0, 3 * 3600) for n in (1, 2, 3))
    (tmp_path / "herd.frames").write_bytes(b"".join(frames))
    alerts = payloads(replay(tmp_path / "herd.frames"), "alert")
    assert [alert for alert in alerts if alert["fault"] in ("silent", "port_quiet")] == []


def test_columns_in_separate_files_make_one_row(tmp_path):
    for name, value in ("activity", 70), ("ruminating_min", 5):
        rows = "".join(f"{T0 + 900 * step},daisy,{value}\n" for step in range(8))
        (tmp_path / f"{name}.csv").write_text(f"time,animal,{name}\n{rows}")
    totals = payloads(replay(*tmp_path.iterdir()), "activity")
    assert [(total["activity"], total["ruminating_min"]) for total in totals] == [(70, 5)] * 8
