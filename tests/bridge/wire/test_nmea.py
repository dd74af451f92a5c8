import csv
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdgate_bridge.errors import InputError
from herdgate_bridge.wire.nmea import NmeaDecoder
from herdgate_bridge.wire.source import Source
from support.collar import METER_DEG, T0, checked, decoded, gga, rmc, split
from support.command import payloads, replay


def fixes(*pieces, arrival=math.nan, fix_period_s=0):
    return decoded(NmeaDecoder(Source("daisy.nmea"), fix_period_s), pieces, "fix", arrival)


def test_each_capture_gives_the_positions_that_gpsd_finds(data):
    captures = sorted((data / "nmea").glob("*.nmea"))
    assert len(captures) == 13
    for capture in captures:
        ours = {
            fix["time"][11:23].rstrip("Z0."): fix for fix in payloads(replay("--all", capture), "position")
        }
        with capture.with_suffix(".fixes.csv").open() as file:
            theirs = {row["time"][11:23].rstrip("Z0."): row for row in csv.DictReader(file)}
        # gpsd also reads binary messages, and waits an epoch before it believes a new fix.
        assert len(theirs.keys() - ours.keys()) <= 2, capture.name
        assert len(ours.keys() - theirs.keys()) <= bool(theirs), capture.name
        for clock in ours.keys() & theirs.keys():
            gpsd = float(theirs[clock]["lat"]), float(theirs[clock]["lon"])
            assert math.dist((ours[clock]["latitude"], ours[clock]["longitude"]), gpsd) < METER_DEG


@pytest.mark.parametrize("order", [(rmc, gga), (gga, rmc)])
def test_an_epoch_is_one_fix(order):
    place = "3330.0000,S,17945.0000,W"
    found = fixes(*(sentence(T0 + second, place) for second in range(2) for sentence in order))
    assert [(fix["collar"], fix["time"], fix["lat"], fix["lon"], fix["satellites"]) for fix in found] == [
        ("daisy", T0 + second, -33.5, -179.75, 8) for second in range(2)
    ]


@pytest.mark.parametrize(
    "sentences",
    [
        rmc(T0, status="V"),
        rmc(T0, ",,,"),
        rmc(T0, "0000.0000,N,00000.0000,E"),
        rmc(T0, "10000.0000,N,00800.0000,E"),
        rmc(T0, "4700.0000,,00800.0000,E"),
        rmc(T0, tail=",,N"),
        rmc(T0) + gga(T0, quality=0),
        gga(T0, quality=6) + rmc(T0),
        rmc(T0)[:-5] + b"\r\n",
        rmc(T0).replace(b"4700", b"4701"),
        checked("GPRMC,000000,A"),
        checked("GPRMC,256100,A,4700.0,N,00800.0,E,,,010626,,"),
        checked("PUBX"),
    ],
)
def test_no_position_without_a_fix(sentences):
    assert fixes(sentences) == []


def test_navigation_status_and_leap_second_are_no_bar():
    assert len(fixes(rmc(T0, tail=",,A,V", talker="GN"))) == 1
    assert fixes(checked("GPRMC,235960,A,4700.0,N,00800.0,E,,,310526,,"))[0]["time"] == T0


def test_gga_takes_the_next_date_at_midnight():
    assert [fix["time"] - T0 for fix in fixes(rmc(T0 - 2), gga(T0 - 1), gga(T0), gga(T0 + 1))] == [
        -2,
        -1,
        0,
        1,
    ]


def test_a_receiver_without_a_true_date_gets_it_from_arrival():
    assert fixes(gga(T0 - 1), arrival=T0 + 1)[0]["time"] == T0 - 1
    assert fixes(rmc(T0 - 1024 * 7 * 86400), arrival=T0)[0]["time"] == T0
    assert fixes(rmc(315964800 + 5), arrival=T0)[0]["time"] == T0 + 5
    assert fixes(rmc(T0), arrival=86400)[0]["time"] == T0, "a true date is not judged by the gateway's clock"


@pytest.mark.parametrize("spare_fields", [0, 1, 70, 95])
def test_the_checksum_covers_every_byte_of_a_long_sentence(spare_fields):
    sentence = rmc(T0, tail="," * spare_fields)
    assert len(fixes(sentence)) == 1
    for place in range(1, sentence.index(b"*")):
        assert not fixes(sentence[:place] + bytes([sentence[place] ^ 1]) + sentence[place + 1 :])


def test_a_capture_without_dates_asks_for_one():
    with pytest.raises(InputError, match="--start"):
        fixes(gga(T0), gga(T0 + 1))


def test_tag_blocks_tell_collars_and_times():
    def tagged(tags):
        return checked(tags, start="\\") + b"\\" + gga(T0)

    spoiled = tagged(f"s:c,c:{T0}").replace(b"s:c", b"s:d")
    found = fixes(tagged(f"s:a,c:{T0}"), tagged(f"c:{T0}250,s:b"), spoiled, rmc(T0))
    assert [(fix["collar"], fix["time"]) for fix in found] == [("a", T0), ("b", T0)]


@given(st.lists(st.binary(max_size=400), min_size=8, max_size=8), st.lists(st.integers(0, 9999), max_size=40))
def test_binary_and_splits_cost_no_sentence(noises, cuts):
    sentences = [make(T0 + second) for second in range(4) for make in (rmc, gga)]
    data = b"".join(
        noise + rmc(T0)[:30] + sentence for noise, sentence in zip(noises, sentences, strict=True)
    )
    assert fixes(*split(data, cuts)) == fixes(*sentences)


def test_dense_fixes_are_thinned_and_sparse_ones_are_not():
    def kept(seconds):
        return [
            fix["time"] - T0 for fix in fixes(*(rmc(T0 + s) + gga(T0 + s) for s in seconds), fix_period_s=20)
        ]

    assert kept(range(45)) == [0, 20, 40]
    assert kept([0, 19, 41, 59]) == [0, 19, 41, 59]


def test_gga_alone_goes_on_from_the_start():
    hours = [14, 15, 30]
    assert [fix["time"] for fix in fixes(*(gga(T0 + 3600 * hour) for hour in hours), arrival=T0)] == [
        T0 + 3600 * hour for hour in hours
    ]
