"""The compiled collar beside the gateway, on the samples of real cows."""

import pytest

from herdgate_bridge.readings import BEHAVIORS
from support import firmware


def test_the_collar_gives_the_gateways_states_and_minutes(data, tmp_path):
    program = firmware.build(tmp_path)
    windows = same = 0
    for cow, times, values in firmware.wasp_cows(data):
        samples = firmware.lines(times, values)
        states, totals = firmware.states(program, samples), firmware.totals(program, samples)
        their_states, their_totals = firmware.on_gateway(times, values)
        assert states.keys() == their_states.keys(), cow
        windows += len(states)
        same += sum(states[end] == state["behavior"] for end, state in their_states.items())
        for start, theirs in their_totals.items():
            for name in (f"{behavior}_min" for behavior in BEHAVIORS):
                assert totals[start][name] == pytest.approx(theirs[name], abs=0.5), (cow, start, name)
            assert totals[start]["activity"] == pytest.approx(theirs["activity"], rel=0.02)
    assert windows > 3000
    assert same >= 0.995 * windows
