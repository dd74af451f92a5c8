import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from herdgate.files.bundle_file import load_bundle
from support.collar import leaf, through
from support.command import payloads, replay
from support.features import fixes, samples, wander

GOLDEN = Path(__file__).parents[2] / "golden" / "default_bundle"
RELEASED = Path(__file__).parents[2] / "released"
STATE_FIELDS = ("animal", "time", "source", "behavior", "confidence")


def behaviors(readings):
    return Counter(state["behavior"] for state in leaf(through(readings), "state"))


def read_states(path):
    """Each state's text, and its confidence apart, since processors round differently."""
    rows = list(csv.DictReader(path.read_text().splitlines()))
    confidences = [float(row.pop("confidence") or "nan") for row in rows]
    return rows, confidences


def check_states(tmp_path, recording, expected, cure, *options):
    states = payloads(replay(GOLDEN / f"{recording}.frames", "--all", *options), "state")
    written = tmp_path / f"{recording}.states.csv"
    with written.open("w", newline="") as file:
        writer = csv.DictWriter(file, STATE_FIELDS, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(states, key=lambda state: (state["animal"], state["time"])))

    rows, confidences = read_states(written)
    expected_rows, expected_confidences = read_states(expected)
    assert rows == expected_rows, cure
    assert confidences == pytest.approx(expected_confidences, abs=0.002, nan_ok=True), cure


@pytest.mark.parametrize("recording", ["samples", "fixes"])
def test_a_golden_recording_gives_its_states(tmp_path, recording):
    name = f"{recording}.states.csv"
    check_states(tmp_path, recording, GOLDEN / name, f"if it is meant, copy {tmp_path / name} to {GOLDEN}")


@pytest.mark.parametrize("recording", ["samples", "fixes"])
def test_the_first_releases_bundle_gives_the_states_that_it_gave(tmp_path, recording):
    expected, bundle = RELEASED / f"default.{recording}.states.csv", RELEASED / "default.bundle"
    check_states(tmp_path, recording, expected, "what users have stored must not change", "--model", bundle)


def test_it_is_small_and_owns_up_to_its_rumination():
    bundle = load_bundle()
    assert len(bundle.data) < 100_000
    assert "not been checked against observation" in bundle.manifest.about
    assert {head.target for head in bundle.manifest.heads} == {"behavior"}


@pytest.mark.parametrize("rate_hz", [10, 17.6, 100])
@pytest.mark.parametrize("noise_g", [0, 0.003, 0.02])
def test_a_motionless_collar_is_resting(rate_hz, noise_g):
    values = np.random.default_rng(0).normal([0.6, 0, -0.8], noise_g, (round(60 * rate_hz), 3))
    assert behaviors(samples(values, rate_hz)) == {"resting": 12}


@pytest.mark.parametrize("period_s", [1, 60, 300, 600, 1800])
@pytest.mark.parametrize("error_m", [0, 3])
@pytest.mark.parametrize(("speed_m_s", "behavior"), [(0, "resting"), (0.05, "grazing"), (0.8, "walking")])
def test_every_step_of_a_track_gets_the_state_of_its_pace(period_s, error_m, speed_m_s, behavior):
    random, times = np.random.default_rng(0), np.arange(0, 7201, period_s)
    heading = random.normal(0, np.sqrt(period_s / 600), len(times)).cumsum()
    meters = (speed_m_s * period_s * np.column_stack([np.cos(heading), np.sin(heading)])).cumsum(axis=0)
    kept = np.exp(-period_s / 120)
    meters += lfilter([error_m * np.sqrt(1 - kept**2)], [1, -kept], random.normal(size=meters.shape), axis=0)
    found = behaviors(fixes(meters, times))
    assert found.total() == 121
    assert not found[None]
    assert found[behavior] > 108


@pytest.mark.parametrize("gaps_s", [(595, 605), (1790, 1860), (120, 1800)], ids=str)
def test_slow_fixes_give_a_state_each_minute_and_whole_totals_as_they_arrive(gaps_s):
    times = np.random.default_rng(0).uniform(*gaps_s, 30).cumsum()
    track = fixes(5 * wander(30), times)
    whole, live = through(track), through(*(track.take(slice(nth, nth + 1)) for nth in range(30)))
    states, totals = leaf(live, "state"), leaf(live, "activity")
    assert (states, totals) == (leaf(whole, "state"), leaf(whole, "activity"))
    assert len(states) == times[-1] // 60 - times[0] // 60
    assert all(state["behavior"] for state in states)
    minutes = [sum(total[f"{name}_min"] for name in ("grazing", "resting", "walking")) for total in totals]
    assert set(minutes[1:-1]) == {15}


@pytest.mark.parametrize(
    ("period_min", "gap_min", "bridged"), [(10, 30, 1), (10, 50, 0), (30, 60, 1), (30, 90, 0)]
)
def test_a_missed_fix_is_bridged_and_an_outage_is_not(period_min, gap_min, bridged):
    minutes = np.cumsum([period_min] * 8 + [gap_min] + [period_min] * 8)
    found = behaviors(fixes(wander(17), 60 * minutes + 5))
    assert found.total() == 15 * period_min + bridged * gap_min


def test_a_track_of_ten_minutes_has_states():
    assert behaviors(fixes(np.zeros((31, 2)), np.arange(31) * 20)) == {"resting": 11}


@pytest.mark.parametrize(
    ("clip", "behavior"),
    [("61_Resting", "ruminating"), ("164_Resting", "resting"), ("158_Grazing", "grazing")],
)
def test_it_still_fits_the_features_and_holds_a_bout(data, clip, behavior):
    """These clips are in its training data, so this is no score."""
    states = payloads(replay(*data.glob(f"wasp/*/{clip}_*.csv"), "--all"), "state")
    found = np.array([state["behavior"] for state in states])
    assert (found == behavior).mean() > 0.8
    assert (found[1:] != found[:-1]).mean() < 0.2
