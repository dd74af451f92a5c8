"""The compact payload, as the C writes it and as the Python and the JavaScript read it."""

import json
import subprocess
from datetime import datetime

import numpy as np
import pytest

from herdgate_bridge.wire.compact import model_name
from herdgate_bridge.wire.compact_layout import DOINGS, INTERVALS_MIN, OPTIONAL, POSTURES, SHARES
from support import codecs
from support.devices import START, Decoded, pieces, totals_payload
from support.sender import UNKNOWN, USUAL, Sender, Sent


def made_up(random, interval_min):
    """An interval's totals, of which any may be unknown."""
    coverage = random.choice([1, random.random()])
    minutes = random.dirichlet([0.4] * 4) * coverage * interval_min
    values = [*minutes, random.random() * interval_min, 10 ** random.uniform(0, 3.3), random.integers(7)]
    values += [random.uniform(-40, 60), 10 ** random.uniform(0, 3.9), random.uniform(0.1, 15)]
    totals = {
        field.name: value for field, value in zip(OPTIONAL, values, strict=True) if random.random() < 0.8
    }
    return totals | {"coverage": coverage}


def made_up_now(random):
    now = {"behavior": random.choice([UNKNOWN, *range(5)]), "lying": random.choice([UNKNOWN, 0, 1])}
    now |= {
        "confidence": random.random(),
        "window_s": random.integers(1, 60),
        "fix_age_min": random.integers(30),
    }
    now |= {"lat": random.uniform(-90, 90), "lon": random.uniform(-180, 180)}
    return now | {"battery_mv": random.uniform(2000, 4500)}


@pytest.fixture(scope="module")
def collars():
    """Collars of every interval and room: their uplinks, and the totals and states that went in."""
    random, made = np.random.default_rng(0), []
    for interval_min in INTERVALS_MIN:
        for room in (11, 12, 13, 17, 24, 31, 51, 115, 242):
            sender = Sender(
                interval_min, random.integers(1, 2**32), spreading_factor=7, room=room, air_s_a_day=864
            )
            first, totals, nows = START + 7200 * random.integers(10_000), {}, {}
            for start in range(first, first + 12 * sender.interval_s, sender.interval_s):
                totals[start] = made_up(random, interval_min)
                sender.add(start, **totals[start])
                for time in range(start + sender.interval_s, start + sender.interval_s + 30, 10):
                    nows[time] = made_up_now(random)
                    sender.send(time, forced=True, **nows[time])
            made.append((room, sender.uplinks(), totals, nows))
    return made


def decode(uplinks):
    return Decoded("frames", b"".join(each.frame() for each in uplinks))


def test_the_generated_c_and_javascript_are_up_to_date():
    for path, text in codecs.files().items():
        assert path.read_text() == text, "run `make codecs`"


def test_totals_come_back_as_they_went_in(collars):
    for room, uplinks, totals, _ in collars:
        decoded = decode(uplinks)
        assert decoded.counts == {"frames": len(uplinks)}
        assert max(len(each.payload) for each in uplinks) <= room
        assert set(decoded.totals.time) == set(totals)
        step = (1 if room > 31 else 2.5) / 60
        for row, start in enumerate(decoded.totals.time):
            read = {name: decoded.totals.get(name)[row] for name in ("coverage", *(f.name for f in OPTIONAL))}
            interval_min = decoded.totals["interval_s"][row] / 60
            errors = {share.name: step * interval_min for share in SHARES} | {"coverage": step}
            errors |= {"activity": 0.13, "temperature": 0.251, "distance_m": 0.501, "gravity_g": 0.0011}
            for name, value in read.items():
                if np.isnan(value) and (name == "gravity_g" or (name == "distance_m" and room <= 31)):
                    continue
                relative = 0.008 * (name in ("activity", "distance_m", "gravity_g"))
                wanted = totals[start].get(name, np.nan)
                assert value == pytest.approx(wanted, abs=errors.get(name, 0), rel=relative, nan_ok=True), (
                    name
                )
            assert np.nansum([read[share.name] for share in SHARES[:4]]) <= interval_min + 1e-9


def test_how_things_stand_comes_back_as_it_went_in(collars):
    for room, uplinks, _, nows in collars:
        decoded = decode(uplinks)
        assert len(decoded.status) == len(decoded.fix) >= len(uplinks) // 3
        for row, time in enumerate(decoded.status.time):
            now, status, fix = nows[time], decoded.status.take([row]), decoded.fix.take([row])
            assert fix.time[0] == time - 60 * now["fix_age_min"]
            assert (fix["lat"][0], fix["lon"][0]) == pytest.approx((now["lat"], now["lon"]), abs=1.1e-5)
            assert status["battery_mv"][0] == pytest.approx(now["battery_mv"], abs=10.01)
            told = np.nan_to_num([status["behavior"][0], status["posture"][0]], nan=UNKNOWN)
            assert told.tolist() == [now["behavior"], now["lying"]]
            details = [now["confidence"], now["window_s"]] if room >= 13 else [np.nan, np.nan]
            assert [status["confidence"][0], status["window_s"][0]] == pytest.approx(
                details, abs=0.0051, nan_ok=True
            )


@pytest.mark.parametrize("room", [11, 115])
def test_rounding_does_not_bias_a_days_minutes(room):
    random, sender = np.random.default_rng(1), Sender(room=room, air_s_a_day=864)
    minutes = random.dirichlet([0.4] * 4, 960) * 15
    for nth, row in enumerate(minutes):
        sender.add(START + 900 * nth, **dict(zip(USUAL, row, strict=False)))
        for late_s in (0, 300):
            sender.send(START + 900 * (nth + 1) + late_s, forced=True)
    totals = decode(sender.uplinks()).totals
    totals = totals.take(np.unique(totals.time, return_index=True)[1])
    a_day = [totals[share.name].sum() / 10 for share in SHARES[:4]]
    assert a_day == pytest.approx(minutes.sum(axis=0) / 10, abs=1.5)


def test_values_beyond_a_field_are_held_at_its_end():
    sender = Sender()
    wild = {"activity": 1e30, "temperature": -70, "lying_bouts": 40, "grazing_min": 99, "distance_m": "inf"}
    sender.add(START, coverage=1.2, resting_min="nan", **wild)
    sender.send(START + 900, lat=90, lon=180, battery_mv=9000)
    sender.send(START + 2700, fix_age_min=30.7)
    decoded = decode(sender.uplinks())
    assert [decoded.totals[name][0] for name in ("coverage", *wild)] == [1, 2016, -40, 6, 15, 8064]
    assert [*decoded.fix["lat"], *decoded.fix["lon"]] == pytest.approx([90, 180], abs=5e-5)
    assert decoded.status["battery_mv"][0] == 4520


def test_reading_does_not_depend_on_the_batch(collars):
    stream = b"".join(each.frame(nth) for nth, collar in enumerate(collars[::7]) for each in collar[1][:9])
    whole, split = Decoded("frames", stream), Decoded("frames", *pieces(stream, 37))
    for kind, name in ("totals", "activity"), ("status", "temperature"), ("fix", "lat"):
        rows = getattr(whole, kind), getattr(split, kind)
        read = [sorted(map(repr, zip(each["animal"], each.time, each[name], strict=True))) for each in rows]
        assert read[0] == read[1]


def by_javascript(uplinks, folder):
    """Duktape knows only ECMAScript 5.1, like The Things Stack."""
    inputs = json.dumps([[each.time, list(each.payload)] for each in uplinks])
    call = "print(JSON.stringify(decodeUplink({bytes: up[1], fPort: 1, recvTime: new Date(1000 * up[0])})))"
    (folder / "main.js").write_text(f"{inputs}.forEach(function (up) {{ {call} }});")
    done = subprocess.run(["duk", codecs.CODEC, folder / "main.js"], capture_output=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def damaged(random, sent):
    data = bytearray(sent.payload)
    data[random.integers(len(data))] = random.choice([255, random.integers(256)])
    return sent._replace(payload=bytes(data[: random.choice([len(data), random.integers(len(data))])]))


def test_the_javascript_reads_what_the_python_does_and_refuses_the_same(collars, tmp_path):
    random = np.random.default_rng(2)
    uplinks = [each for collar in collars for each in collar[1][::5]]
    clockless = Sender()
    for nth in range(1, 30):
        clockless.add(0, **USUAL)
        clockless.send(START + 900 * nth + 411)
        plain = totals_payload(nth * 7.7, START if nth % 2 else None, -3.0 * nth, 6.0 * nth)
        uplinks += [Sent(START + 977 * nth, False, 0, plain)] * 4
    uplinks += clockless.uplinks()
    uplinks += [damaged(random, each) for each in uplinks]
    refused = 0
    for sent, result in zip(uplinks, by_javascript(uplinks, tmp_path), strict=True):
        decoded = decode([sent])
        assert ("errors" in result) == ("bad_totals" in decoded.counts), (sent.payload.hex(), result)
        if "errors" in result:
            assert len(decoded.totals) == len(decoded.status) == len(decoded.fix) == 0
            refused += 1
        else:
            agree(result["data"], decoded)
    assert len(uplinks) / 10 < refused < len(uplinks) / 2


def agree(data, decoded):
    def seconds(text):
        return datetime.fromisoformat(text).timestamp()

    def number(value):
        return pytest.approx(np.nan if value is None else value, abs=1e-4, nan_ok=True)

    assert [seconds(each.pop("time")) for each in data["intervals"]] == decoded.totals.time.tolist()
    for row, interval in enumerate(data["intervals"]):
        for name in {*interval, *decoded.totals.columns} - {"animal", "sent"}:
            assert decoded.totals[name][row] == number(interval.get(name)), name
    place = [seconds(data["fix_time"]), data["latitude"], data["longitude"]] if "latitude" in data else []
    assert [*decoded.fix.time, *decoded.fix["lat"], *decoded.fix["lon"]] == pytest.approx(
        place, abs=1e-6, rel=0
    )
    assert ("behavior" in data) == ("behavior" in decoded.status.columns)
    if "behavior" in data:
        status = {name: column[0] for name, column in decoded.status.columns.items()}
        assert data["behavior"] == dict(enumerate(DOINGS)).get(status["behavior"])
        assert data["posture"] == dict(enumerate(POSTURES)).get(status["posture"])
        assert data["model"] == model_name(status["model"])
        assert all(status[name] == number(data[name]) for name in ("confidence", "window_s"))
    if len(decoded.status):
        assert decoded.status["battery_mv"][0] == number(data["battery_mv"])


def test_totals_keep_the_order_of_their_uplinks_whatever_their_fields():
    """`replay` tells from that order when they came."""
    sender = Sender(air_s_a_day=864)
    for nth, room in enumerate([115, 11, 11, 115] * 4):  # gravity is told at first, and later left out
        sender.rate(room=room, air_s_a_day=864)
        sender.add(START + 900 * nth, gravity_g=1, **USUAL)
        sender.send(START + 900 * (nth + 1), forced=True)
    sent = decode(sender.uplinks()).totals["sent"].tolist()
    assert len(set(sent)) > 8
    assert sent == sorted(sent)
