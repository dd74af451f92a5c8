import numpy as np
import pytest

from herdgate_bridge.readings import BEHAVIORS
from support.collar import METER_DEG, T0, leaf, new_pipeline, readings, shaking, through


def walk(start_s, seconds):
    times = np.arange(start_s, start_s + seconds, 20)
    return readings("fix", T0 + times, lat=47 + times * METER_DEG, lon=8)


def test_totals_are_observed_minutes_with_their_coverage():
    first, second = leaf(through(shaking(T0 + 300, 1500, size_g=0.005)), "activity")
    assert (first["time"], first["coverage"], second["coverage"]) == ("2026-06-01T00:00:00Z", 0.667, 1)
    assert [sum(total[f"{name}_min"] for name in BEHAVIORS) for total in (first, second)] == pytest.approx(
        [10, 15]
    )
    assert (first["lying_min"], first["lying_bouts"], first["distance_m"]) == (None, None, None)


@pytest.mark.parametrize("rate_hz", [0.5, 1, 10, 17.6, 100])
def test_activity_is_the_mean_dynamic_acceleration_at_any_rate(rate_hz):
    times = T0 + np.arange(round(900 * rate_hz)) / rate_hz
    ax, ay, az = np.random.default_rng(0).normal(0, 0.1, (3, len(times)))
    [total] = leaf(through(readings("imu", times, ax=ax, ay=ay + 1, az=az)), "activity")
    assert total["activity"] == pytest.approx(100 * np.sqrt(8 / np.pi), rel=0.05)
    assert total["coverage"] == 1


def test_a_collar_too_slow_for_the_model_gives_a_reason_and_no_minutes():
    messages = through(shaking(T0, 900, rate_hz=1))
    assert {(state["behavior"], "1 Hz" in state["reason"]) for state in leaf(messages, "state")} == {
        (None, True)
    }
    assert leaf(messages, "activity")[0]["grazing_min"] is None


@pytest.mark.parametrize(("scale", "unit"), [(9.81, "m/s²"), (1000, "milli-g"), (16384, "±2 g")])
def test_a_wrong_unit_gives_no_state_and_no_activity(scale, unit):
    samples = shaking(T0, 900)
    samples.columns = {name: column * scale for name, column in samples.columns.items()}
    messages = through(samples)
    assert {(state["behavior"], unit in state["reason"]) for state in leaf(messages, "state")} == {
        (None, True)
    }
    assert leaf(messages, "activity")[0]["activity"] is None


@pytest.mark.parametrize("lagging", ["imu", "fix"])
def test_an_interval_waits_for_a_port_that_lags(lagging):
    def totals(*batches):
        pipeline = new_pipeline(everything=False)
        return [total for batch in batches for total in leaf(pipeline.feed(batch, T0), "activity")]

    start, rest = [shaking(T0, 60), walk(0, 60)], [shaking(T0 + 60, 3000), walk(60, 3000)]
    apart = [[part] for part in sorted(rest, key=lambda part: part.kind == lagging)]
    assert len(totals(start, rest)) == 3
    assert totals(start, *apart) == totals(start, rest)


def test_an_interval_does_not_wait_for_a_receiver_that_has_gone_quiet():
    pipeline = new_pipeline()
    pipeline.feed([shaking(T0, 60), walk(0, 60)], T0 + 60)
    assert len(leaf(pipeline.feed([shaking(T0 + 60, 1000)], T0 + 1060), "activity")) == 1


def test_without_an_imu_position_gives_the_state_and_the_minutes():
    messages = through(walk(0, 3 * 3600), pipeline=new_pipeline(everything=False))
    assert {(state["source"], state["behavior"]) for state in leaf(messages, "state")[30:-30]} == {
        ("gnss", "walking")
    }
    assert leaf(messages, "movement")[60]["speed_m_s"] == 1
    total = leaf(messages, "activity")[5]
    assert (total["walking_min"], total["coverage"]) == (15, 1)
    assert (total["ruminating_min"], total["activity"]) == (None, None)
