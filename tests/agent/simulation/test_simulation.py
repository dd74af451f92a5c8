import numpy as np
import pytest

from herdgate.simulation import Event, Simulator
from herdgate.simulation.routine import PADDOCK_M, STEP_S, Routine
from herdgate_bridge.readings import BEHAVIORS
from support.collar import T0
from support.command import herdgate, payloads, replay


def test_the_same_seed_gives_the_same_bytes_in_any_pieces():
    pieces = Simulator(2, seed=3)
    assert Simulator(2, seed=3).frames(50) == pieces.frames(13) + pieces.frames(37) != Simulator(2).frames(50)


def test_a_day_is_a_cows_day_and_events_change_only_her():
    events = [Event.parse("heat:1@5"), Event.parse("escape:2@10"), Event.parse("sick:3@0")]
    routine = Routine(10, T0, events, np.random.default_rng(0))
    steps = [routine.step() for _ in range(86400 // STEP_S)]
    doing, place = (np.array([step[name] for step in steps]) for name in ("doing", "place"))
    grazing, ruminating, _, walking = ((doing == n).sum(axis=0) * STEP_S / 60 for n in range(4))
    assert ruminating[3:] == pytest.approx(440, abs=90)
    assert grazing[3:] == pytest.approx(520, abs=90)
    assert walking[0] > 3 * walking[3:].mean()
    assert ruminating[2] < 0.6 * ruminating[3:].mean()
    outside = (abs(place.real) > PADDOCK_M[0]) | (abs(place.imag) > PADDOCK_M[1])
    assert np.flatnonzero(outside.any(axis=0)).tolist() == [1]


def test_a_model_of_real_cows_knows_what_simulated_ones_do(tmp_path):
    capture, labels = tmp_path / "herd.frames", tmp_path / "labels.csv"
    herdgate("simulate", "--cows", 6, "--start", "2026-06-01T10:00", "--out", capture, "--labels", labels)
    bouts = [line.split(",") for line in labels.read_text().splitlines()[1:]]
    agreed = [
        state["behavior"] == behavior
        for state in payloads(replay("--all", capture), "state")
        for animal, start, end, behavior in bouts
        if animal == state["animal"] and start < state["time"] <= end
    ]
    assert {bout[3] for bout in bouts} == set(BEHAVIORS)
    assert len(agreed) == 6 * 720
    assert np.mean(agreed) > 0.85
