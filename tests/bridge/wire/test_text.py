import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from herdgate.messages import iso_time
from herdgate_bridge.errors import InputError
from herdgate_bridge.summary import Summary
from herdgate_bridge.wire.source import Source
from herdgate_bridge.wire.text.cells import Lines
from herdgate_bridge.wire.text.decoder import LineDecoder
from support.devices import ARTEMIS_HEADER, START, Decoded, artemis_line, motion, pieces

SAMPLES = motion(60)
TIMES = START + np.arange(60) / 10
BANNER = b"\xff\x00ets Jun  8 2016 00:22:57\r\nrst:0x1 (POWERON_RESET),boot:0x13\r\nload:0x3fff0018,len:4\r\n"


def lines(template, animals=("daisy",), end="\r\n"):
    return [
        (template + end)
        .format(*sample, t=time, iso=iso_time(time), ms=5000 + 100 * nth, n=nth, id=animal)
        .encode()
        for nth, (time, sample) in enumerate(zip(TIMES, SAMPLES, strict=True))
        for animal in animals
    ]


def text(header, template, **options):
    return BANNER + header.encode() + b"\n" + b"".join(lines(template, **options))


def assert_whole(decoded, animals):
    assert set(decoded.imu["animal"]) == set(animals)
    for animal in animals:
        own = decoded.imu["animal"] == animal
        np.testing.assert_allclose(decoded.imu.time[own], TIMES, atol=1e-4, rtol=0)
        np.testing.assert_allclose(decoded.axes()[own], SAMPLES[:, :3], atol=1e-5)


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("time,animal,ax,ay,az", "{t},{id},{0},{1},{2}"),
        ("az,animal,ay,time,ax", "{2},{id},{1},{iso},{0}"),
        ("\ufeffTimestamp; Cow; AccX; AccY; AccZ", "{t:.3f}; {id}; {0}; {1}; {2}"),
        ("time\tanimal\tax\tay\taz\tnote", "{iso}\t{id}\t{0:e}\t{1:+}\t{2:.20f}\tfine day"),
        ("# time animal ax ay az", "{t}  {id} {0:8.3f} {1:8.3f} {2:8.3f} "),
        ('"time","animal","ax","ay","az",', '"{iso}","{id}",{0},{1},{2},'),
        ("time,animal,az,ay,ax,note", "{t},{id},{2},{1},{0},"),
        ("time,animal,az,ay,ax,lat,lon,", "{t},{id},{2},{1},{0},,,"),
        ("millis,id,ax,ay,az", "{ms},{id},{0},{1},{2}"),
        ("time,id,ax,ay,az", "{ms}000,{id},{0},{1},{2}"),
        ("id,ax,ay,az", "{id},{0},{1},{2}"),
        ("", "{t},{id},{0},{1},{2}"),
        ("", "{id},{iso},{0},{1},{2},{3},{4},{5}"),
        ("", "{ms},{id},{0},{1},{2}"),
        ("", "{id},{ms},{0},{1},{2},{3},{4},{5}"),
        ("", "{id},\t{0},\t{1},\t{2}"),
    ],
)
@pytest.mark.parametrize("animals", [("daisy", "Zoë"), ("7", "007", "12")])
def test_many_animals_in_any_layout_however_the_bytes_are_split(header, template, animals):
    data = text(header, template, animals=animals)
    whole = Decoded("csv", data, arrival=START, rate_hz=10)
    assert_whole(whole, animals)
    assert whole.counts == {"lines": 60 * len(animals), "bad_lines": 3}
    assert Decoded("csv", *pieces(data, 97), arrival=START, rate_hz=10).plain() == whole.plain()


@pytest.mark.parametrize(
    ("template", "columns"),
    [
        ("{0},{1},{2}", {}),
        ("{0}\t{1}\t{2}\t{3}\t{4}\t{5}", {"gz": SAMPLES[0, 5]}),
        ("{0} {1} {2} {3} {4} {5} 20 30 40", {"mz": 40}),
        ("{0},{1},{2},21.50", {"temperature": 21.5}),
        ("{ms},{0},{1},{2}", {}),
        ("{t},{0},{1},{2},{3},{4},{5},20.0000,30.0000,40.0000", {"gx": SAMPLES[0, 3], "mx": math.nan}),
        ("{n},{0},{1},{2}", {}),
        ("7,{0},{1},{2}", {}),
        (
            "{t},{0},{1},{2},{3},{4},{5},1,2,3,21.50,46.80012,7.15034",
            {"gx": SAMPLES[0, 3], "temperature": 21.5},
        ),
        ("{0},{1},{2},25.1,{3},{4},{5}", {"gx": math.nan}),  # a temperature in the middle is not a gyroscope
        ("{t},{0},{1},{2},12.50,45.25", {"gx": math.nan}),  # nor are pitch and roll a place
    ],
)
def test_one_animal_without_a_header(template, columns):
    decoded = Decoded("csv", text("", template), arrival=START, rate_hz=10, animal="bella")
    assert_whole(decoded, ["bella"])
    assert {name: decoded.imu[name][0] for name in columns} == pytest.approx(columns, nan_ok=True)
    assert len(decoded.fix) == 60 * ("46.8" in template)


def still(means, noises, step_s=0.1, animals=1):
    """Lines without a header whose cells after the accelerometer only scatter."""
    rng = np.random.default_rng(0)
    rows = (
        f"{START + step_s * nth:.1f},cow{cow},0.1,-0.3,0.94,"
        + ",".join(f"{value + cow / 100:.5f}" for value in rng.normal(means, noises))
        for nth in range(60)
        for cow in range(animals)
    )
    return "\n".join(rows).encode() + b"\n"


@pytest.mark.parametrize(
    ("noise", "step_s", "animals", "is_place"),
    [(0.02, 0.1, 1, False), (0.003, 1, 3, False), (0.00003, 0.1, 3, True), (0.003, 900, 1, True)],
)
def test_two_last_cells_are_a_place_only_if_a_cow_could_move_so(noise, step_s, animals, is_place):
    decoded = Decoded("csv", still([12.5, 45.2], noise, step_s, animals))
    assert (len(decoded.imu), len(decoded.fix)) == (60 * animals, 60 * animals * is_place)


@pytest.mark.parametrize(
    ("means", "noises", "is_read"),
    [
        ([25, 0.4, -1.2, 6.3], 0.05, False),
        ([25, 0.4, -1.2, 0.3, 20, -8, 40], 0.05, False),
        ([0.4, -1.2, 0.3, 25, 20, -8, 40], [1, 1, 1, 0.05, 0.5, 0.5, 0.5], False),
        ([0.4, -1.2, 0.3, 20, -8, 40, 25], [1, 1, 1, 0.5, 0.5, 0.5, 0.05], True),
        ([0.4, -1.2, 6.3, 25], 0.05, True),
    ],
)
def test_a_temperature_between_sensors_shifts_no_axis(means, noises, is_read):
    imu = Decoded("csv", still(means, noises)).imu
    assert [imu["gx"].mean(), imu["temperature"].mean()] == pytest.approx(
        [0.4, 25] if is_read else [math.nan] * 2, abs=0.5, nan_ok=True
    )


@pytest.mark.parametrize(("noise", "remark"), [(0.02, "cells not read: 6, 7"), (0, "taken for a position")])
def test_what_is_made_of_cells_without_a_name_is_said(noise, remark):
    decoder, summary = LineDecoder(Source("/dev/ttyUSB0"), 0), Summary()
    decoder.feed(still([12.5, 45.2], noise), START)
    decoder.layout.describe(summary)
    assert remark in summary.remarks[0]


@pytest.mark.parametrize("step", [1, 10, None])
def test_ear_tags_in_rising_order_are_not_a_counter(step):
    tags = 1000 + np.cumsum(np.full(40, step) if step else np.random.default_rng(0).integers(1, 300, 40))
    animals = [*map(str, tags)]
    data = text("", "{id},{0},{1},{2}", animals=animals)
    assert_whole(Decoded("csv", data, arrival=START, rate_hz=10), animals)


def test_a_mapping_gives_order_units_and_axes(tmp_path):
    (mapping := tmp_path / "sketch.toml").write_text(
        'order = ["az", "-", "ax", "ay", "time"]\naxes = ["y", "-x", "z"]\n[units]\naccelerometer = 16384'
    )
    data = "".join(f"16384,99,4096,-8192,{time}\n" for time in TIMES).encode()
    assert Decoded("csv", data, mapping=mapping).axes().tolist() == [[-0.5, -0.25, 1]] * 60


def test_a_links_animal_is_only_for_lines_that_name_none():
    data = text("time,animal,ax,ay,az", "{t},{id},{0},{1},{2}", animals="ab")
    assert_whole(Decoded("csv", data, animal="bella"), "ab")
    assert Source("socket://10.0.0.7:4001").unnamed == "10.0.0.7:4001"


@pytest.mark.parametrize("size", [40, 10_000])
@pytest.mark.parametrize("column", ["Kuh", "unit_no", "tracker_serial"])
@pytest.mark.parametrize("animals", [("Alma", "Berta"), ("150.120", "150.340", "151.005")])
def test_a_herd_under_an_unknown_column_is_asked_about(tmp_path, size, column, animals):
    reads = pieces(text(f"time,{column},ax,ay,az", "{t},{id},{0},{1},{2}", animals=animals), size)
    with pytest.raises(InputError, match=f'columns.animal = "{column}"'):
        Decoded("csv", *reads)
    (mapping := tmp_path / "mine.toml").write_text(f'columns.animal = "{column}"')
    assert_whole(Decoded("csv", *reads, mapping=mapping), animals)
    assert set(Decoded("csv", *reads, animal="bella").imu["animal"]) == {"bella"}


@pytest.mark.parametrize("is_herd", [False, True])
def test_a_late_change_of_collar_is_a_herd_only_if_time_goes_back(is_herd):
    rng = np.random.default_rng(0)
    rows = (
        f"{START + (n % 9000 if is_herd else n) / 10},{n // 9000},{n % 4},3.{rng.integers(70, 73)},0,0,1\n"
        for n in range(12_000)
    )
    reads = pieces(("time,tracker_serial,slot,supply,ax,ay,az\n" + "".join(rows)).encode(), 3000)
    if is_herd:
        with pytest.raises(InputError, match="'tracker_serial' seems to tell several apart"):
            Decoded("csv", *reads)
    else:
        assert len(Decoded("csv", *reads).imu) == 12_000


def test_decimal_commas():
    assert_whole(Decoded("csv", text("", "{t};{id};{0};{1};{2}").replace(b".", b",")), ["daisy"])


def test_positions_come_on_some_lines_and_a_failed_fix_is_none():
    data = b"""time,animal,ax,ay,az,lat,lon
        1780272000.0,a,0,0,1,,
        1780272000.1,a,0,0,1,46.1234567,-7.7654321
        1780272000.2,a,0,0,1,0,0
        1780272000.3,a,0,0,1,nan,nan
        1780272001,b,,,,46.5,7.5
    """
    decoded = Decoded("csv", data)
    assert len(decoded.imu) == 4
    assert decoded.fix["lat"].tolist() == [46.1234567, 46.5]
    assert decoded.fix["lon"].tolist() == [-7.7654321, 7.5]


def test_totals_take_their_interval_from_the_spacing():
    rows = [f"{START + 900 * nth},{cow},{40 + nth},5.5\n" for nth in range(3) for cow in "ab"]
    totals = Decoded("csv", ("time,animal,activity,ruminating_min\n" + "".join(rows)).encode()).totals
    assert totals["activity"].tolist() == [40, 40, 41, 41, 42, 42]
    assert set(totals["interval_s"]) == {900}


def test_totals_need_an_interval_of_at_most_a_week():
    data = b"time,activity,interval_s\n1780272000,5,900\n1780272900,5,4e8\n1780273800,5,0\n1780274700,5,\n"
    assert Decoded("csv", data).counts == {"lines": 1, "bad_lines": 3}
    assert not len(Decoded("csv", b"time,activity\n1380272000,5\n1780272000,5\n").totals)


FAULTS = [
    b"1780272001.05,daisy,nan,nan,nan\n",
    b"1780272001.05,daisy,0.1,nan,0.9\n",
    b"1780272001.05,daisy,0.1,inf,0.9\n",
    b"1780272001.05,daisy,0.1,0.2,\n",
    b"1780272001.05,daisy,0.1,0.2,0.\n",
    b"1780272001.05,daisy,0.1,0.2.3,0.9\n",
    b"1780272001.05,daisy,0.1,0.\xb72,0.9\n",
    b"1780272001.05,da\xffsy,0.1,0.2,0.9\n",
    b"1780272001.05,,0.1,0.2,0.9\n",
    b"272001.05,daisy,0.1,0.2,0.9\n",
    b"1780272001.05,daisy,0.1,0.2,0.9,0.4\n",
    b"1780272001.05,daisy,0.1,0.2,0.9",  # no end: the next line is stuck to it
    b"17802",
    b"\x00\xfe\x80noise",
    b"\xaa" * 9000,
    b"IMU ready, 3 axes, 10, 20, 30\n",
]


@pytest.mark.parametrize("header", [b"time,animal,ax,ay,az\n", b""])
@pytest.mark.parametrize("template", ["{t},{id},{0},{1},{2}", "{iso},{id},{0},{1},{2}"])
@given(st.dictionaries(st.integers(0, 14), st.sampled_from(FAULTS)), st.integers(20, 3000))
@example(faults={0: b"17802"}, size=20)
def test_a_fault_is_counted_and_costs_no_good_line(header, template, faults, size):
    good = lines(template)
    if "iso" in template:
        faults = {at: fault.replace(b"1780272001", b"2026-06-01T00:00:01") for at, fault in faults.items()}
        faults = {at: fault.replace(b".05,", b".05Z,") for at, fault in faults.items()}
    data = header + b"".join(faults.get(nth / 4, b"") + line for nth, line in enumerate(good))
    decoded = Decoded("csv", *pieces(data, size))
    assert_whole(decoded, ["daisy"])
    assert decoded.counts["bad_lines"] == len(faults)


@given(st.lists(st.tuples(st.integers(0, 1500), st.binary(max_size=30))), st.integers(7, 500))
def test_any_noise_gives_the_same_result_however_it_is_split(noises, size):
    data = text("", "{ms},{id},{0},{1},{2}")
    for at, noise in noises:
        data = data[:at] + noise + data[at + 3 :]
    whole, split = (
        Decoded("csv", *reads, arrival=START, rate_hz=10) for reads in ([data], pieces(data, size))
    )
    assert split.plain() == whole.plain()


def test_byte_by_byte():
    data = text("time,animal,ax,ay,az", "{t},{id},{0},{1},{2}", end="\r")
    assert_whole(Decoded("csv", *pieces(data, 1)), ["daisy"])


def test_noise_before_a_line_without_a_time_costs_nothing():
    good = lines("{0},{1},{2}")
    data = b"".join([b"12,0.1,0.9\n", *good[:30], b"\x00\xff\xfe", *good[30:]])
    assert_whole(Decoded("csv", data, arrival=START, rate_hz=10), ["ttyUSB0"])


def test_a_new_header_changes_the_layout_and_a_repeated_one_does_not():
    first, second = lines("{t},{id},{0},{1},{2}"), lines("{t},{id},{2},{1},{0}")
    headers = b"time,animal,ax,ay,az\n", b"time,animal,az,ay,ax\n"
    decoded = Decoded(
        "csv", b"".join([headers[0], *first[:9], headers[0], *first[9:20], headers[1], *second[20:]])
    )
    assert_whole(decoded, ["daisy"])
    assert decoded.counts == {"lines": 60}


def test_a_long_babble_costs_no_good_line():
    good = lines("{t},{id},{0},{1},{2}")
    assert_whole(Decoded("csv", b"".join([*good[:30], BANNER * 200, *good[30:]])), ["daisy"])


@pytest.mark.parametrize("date", ["2026-06-01T", "2026-06-01 ", "1.6.2026 "])
def test_a_port_that_opens_anywhere_in_a_line_loses_only_that_line(tmp_path, date):
    (mapping := tmp_path / "m.toml").write_text('order = ["time", "ax", "ay", "az"]\ndate_order = "dmy"')
    first, *others = (f"{date}00:00:{second:02}.250,0.1,0.2,0.9\n".encode() for second in range(40))
    for cut in range(len(first)):
        reads = [(line, START + second + 0.3) for second, line in enumerate([first[cut:], *others])]
        decoded = Decoded("csv", *reads, mapping=str(mapping), timezone="UTC")
        np.testing.assert_allclose(decoded.imu.time[-39:], START + np.arange(1, 40) + 0.25, rtol=0, atol=0.01)


def test_the_last_line_needs_no_end_unless_it_is_cut():
    data = text("", "{t},{id},{0},{1},{2:.3f}").rstrip()
    assert len(Decoded("csv", data).imu) == 60
    assert len(Decoded("csv", data[:-1]).imu) == 59


def test_times_with_an_offset_or_a_zone():
    data = b"time,ax,ay,az\n2026-06-01T02:00:00.5%s,0,0,1\n"
    for offset in (b"+02:00", b"+0200"):
        assert Decoded("csv", data % offset).imu.time.tolist() == [START + 0.5]
    assert Decoded("csv", data % b"", timezone="Europe/Zurich").imu.time.tolist() == [START + 0.5]
    with pytest.raises(InputError, match="--timezone"):
        Decoded("csv", data % b"")


def test_a_replay_without_times_asks_for_them():
    with pytest.raises(InputError, match="--start and --rate"):
        Decoded("csv", text("", "{0},{1},{2}"))
    with pytest.raises(InputError, match="--rate"):
        Decoded("csv", text("", "{0},{1},{2}"), arrival=START)


@given(st.lists(st.from_regex(rb"-?[0-9]{1,12}(\.[0-9]{1,9})?", fullmatch=True), min_size=1))
def test_numbers_are_read_as_python_reads_them(cells):
    read = Lines(b"\n".join(cells) + b"\n", b",", 1).column(0).numbers()
    assert read.tolist() == pytest.approx([float(cell) for cell in cells], rel=3e-16)


def artemis(start=START, more=""):
    return [artemis_line(sample, start + nth / 10, more) for nth, sample in enumerate(SAMPLES)]


@pytest.mark.parametrize(
    ("wire_format", "header"), [("artemis", ARTEMIS_HEADER), ("artemis", b""), ("csv", ARTEMIS_HEADER)]
)
def test_artemis_in_its_own_units_and_with_its_imu_not_ready(wire_format, header):
    good = artemis()
    good.insert(20, b"06/01/2026,00:00:01.95,10.00,\r\n")
    data = b"Artemis OpenLog v2.9\r\nSD card online\r\n" + header + b"".join(good)
    decoded = Decoded(wire_format, *pieces(data, 300), timezone="UTC")
    assert_whole(decoded, ["ttyUSB0"])
    assert decoded.axes("gx mz temperature")[0] == pytest.approx([SAMPLES[0, 3], 40.5, 28.31], abs=0.01)
    assert decoded.counts["bad_lines"] == 3


@pytest.mark.parametrize("timezone", [None, "Europe/Zurich"])
def test_an_artemis_clock_that_was_never_set_is_tied_to_arrival(timezone):
    data = b"".join(artemis(start=946_684_800 + 86_397))  # and passes midnight
    assert_whole(Decoded("artemis", data, arrival=START, timezone=timezone), ["ttyUSB0"])


@pytest.mark.parametrize("has_header", [True, False])
def test_artemis_positions(has_header):
    header = ARTEMIS_HEADER.replace(b"output", b"gps_Date,gps_Time,gps_Lat,gps_Long,gps_Alt,gps_SIV,output")
    good = artemis(more="06/01/2026,00:00:00.000,400902150,-1051849730,1587000,9,")
    fixes = Decoded("artemis", header * has_header + b"".join(good), timezone="UTC").fix
    assert (fixes["lat"][0], fixes["lon"][0]) == pytest.approx((40.090215, -105.184973), abs=1e-9)
