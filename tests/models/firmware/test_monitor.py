"""The default model on the collar, given samples as sensors and clocks really give them."""

import numpy as np
import pytest

from herdgate.simulation.signals import loops
from support.collar import T0
from support.firmware import Probe, wandering


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return Probe(tmp_path_factory.mktemp("library"))


def cow(minutes, rate_hz=10):
    """Simulated samples of each behavior in turn, played at this rate."""
    signals = loops(10, np.random.default_rng(0))[:4, :100].reshape(-1, 3, 3)
    count = round(60 * minutes * rate_hz)
    return T0 + 1.3 + np.arange(count) / rate_hz, np.resize(signals[:, 0] + signals[:, 2], (count, 3))


@pytest.mark.parametrize("rate_hz", [10, 9.3, 9.85, 10.9])
def test_a_sensor_that_is_off_its_rate(probe, rate_hz):
    states = probe.check_against_gateway(*cow(20, rate_hz))
    assert len({state["behavior"] for state in states} - {None}) >= 3


def test_a_sensor_that_is_too_slow_gives_activity_and_no_behavior(probe):
    states = probe.check_against_gateway(*cow(16, 8))
    assert {state["behavior"] for state in states} == {None}


@pytest.mark.parametrize("rate_hz", [12.5, 20])
def test_a_faster_sensor(tmp_path, rate_hz):
    Probe(tmp_path, None, "--rate", rate_hz).check_against_gateway(*cow(16, rate_hz))


@pytest.mark.parametrize("seed", range(3))
def test_gaps_of_any_length(probe, seed):
    times, values = cow(40)
    random = np.random.default_rng(seed)
    # 65.536 s is the gap after which 16 bits of milliseconds look the same again.
    for gap_s in (*random.exponential(3, 40), 65.536, 61, 131.072, 1000, 2500):
        times[random.integers(len(times)) :] += round(gap_s, 3)
    kept = random.random(len(times)) > 0.02
    probe.check_against_gateway(times[kept], values[kept])


def test_unfamiliar_movement_has_no_state_and_much_of_it_no_minutes(probe):
    times, values = cow(45)
    shaken = (times % 900 > 700) | ((times > T0 + 1000) & (times < T0 + 1800))
    values[shaken] = np.random.default_rng(0).normal([0, 0, 1], 0.5, (shaken.sum(), 3))
    probe.check_against_gateway(times, values)
    assert [each["grazing_min"] is None for each in probe(times, values)[1][:3]] == [False, True, False]


def test_doubtful_windows_get_the_same_confidence(probe):
    states = probe.check_against_gateway(*wandering(30))
    assert sum(0 < (state["confidence"] or 0) < 0.7 for state in states) > 20


@pytest.mark.parametrize("scale", [9.81, 1000, 0.3, 0])
def test_a_wrong_unit_gives_nothing(probe, scale):
    times, values = cow(5)
    states, (totals,) = probe(times, scale * values)
    assert {state["behavior"] for state in states} == {None}
    assert (totals["coverage"], totals["activity"], totals["grazing_min"]) == (0, None, None)


def test_repeated_samples_and_values_that_are_no_numbers_are_dropped(probe):
    times, values = cow(5)
    clean = probe(times, values)
    again = np.r_[:1000, 400:1000, 999, 1000 : len(times)]
    assert probe(times[again], values[again]) == clean
    bad = [[np.nan, 0, 1], [0, np.inf, 1], [0, 0, -1e30]]
    assert (
        probe(np.insert(times, [70] * 3, times[69] + 0.05), np.insert(values, [70] * 3, bad, axis=0)) == clean
    )


@pytest.mark.parametrize("first_s", [0, T0 + 86400])
def test_a_clock_that_is_set_starts_afresh(probe, first_s):
    times, values = cow(10)
    before, after = probe(times - T0 + first_s, values), probe(times, values)
    both = probe(np.r_[times - T0 + first_s, times], np.r_[values, values])
    assert both == (before[0] + after[0], before[1] + after[1])


@pytest.mark.parametrize("interval_min", [1, 60])
def test_other_intervals_hold_the_same_minutes(probe, interval_min):
    times, values = cow(30)
    usual, other = (probe(times, values, minutes)[1] for minutes in (15, interval_min))
    assert all(each["start"] % (60 * interval_min) == 0 for each in other)
    grazing_min = [sum(each["grazing_min"] or 0 for each in totals) for totals in (usual, other)]
    assert grazing_min[1] == pytest.approx(grazing_min[0], abs=0.01) != 0


def test_any_input_is_safe(probe):
    random = np.random.default_rng(0)
    steps = random.choice(
        [0.001, 0.1, 0.1, 0.1, 2.4, 5, -3, 70, 4000, -4000], 20_000, p=[0.3] + [0.23] * 3 + [0.01 / 6] * 6
    )
    sizes = 10.0 ** random.choice([-30, -6, -1, -1, 0, 8, 30], (200, 1)).repeat(100, axis=0)
    states, totals = probe(T0 + np.cumsum(steps), sizes * random.normal(size=(20_000, 3)) + [0, 0, 1])
    assert all(0 <= (state["confidence"] or 0) <= 1 for state in states)
    assert all(0 <= each["coverage"] <= 1 for each in totals)
    assert len(totals) > 20
