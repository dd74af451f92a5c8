"""The simulated farm is a believable one."""

from collections import Counter

import numpy as np
import pytest

from herdgate.simulation.farm.farm import Farm
from herdgate_bridge.readings import joined
from herdgate_bridge.wire.frames import FrameDecoder
from herdgate_bridge.wire.source import Source
from support.command import herdgate

HOUR, DAY = 3600, 86400


def frames(farm):
    return b"".join(data for _, data in farm.reports())


def test_the_same_seed_gives_the_same_season():
    farm = Farm(5, 2, seed=3)
    assert frames(farm) == frames(farm) == frames(Farm(5, 2, seed=3)) != frames(Farm(5, 2))


def test_a_year_has_a_dairy_herds_figures():
    farm = Farm(300, 365)
    counts = Counter(each.record.event for each in farm.written if each.record.time > farm.season.start)
    assert 0.75 < counts["calved"] / 300 < 1.05
    assert 0.33 < counts["pregnant"] / counts["inseminated"] < 0.5
    assert min(counts[event] for event in ("open", "aborted", "treated", "collar", "left", "dried_off")) > 0
    assert all(each.at >= each.record.time for each in farm.written)


def test_the_frames_hold_a_cows_days_and_her_heats():
    farm, decoder = Farm(60, 10), FrameDecoder(Source("receiver"), 0)
    (totals,) = (each for each in joined(decoder.feed(frames(farm), np.nan)) if each.kind == "totals")
    assert 0.9 < len(totals) / (60 * 10 * 48) < 0.99
    assert 48 * totals["ruminating_min"].mean() == pytest.approx(440, abs=50)
    assert 48 * totals["grazing_min"].mean() == pytest.approx(480, abs=70)
    assert np.mean(totals["sent"] > totals.time + HOUR - 1) > 0.05  # held while she is in the yard
    rises = []
    for heat in farm.happenings:
        if heat.event == "heat" and farm.season.start < heat.start < farm.season.end - DAY:
            own = totals.take(totals.who == totals.collars.index(str(int(heat.animal) - 400)))
            same_hours = (own.time - heat.start) % DAY < heat.end - heat.start
            in_heat = (own.time >= heat.start) & (own.time < heat.end)
            rises.append(own["activity"][in_heat].mean() / own["activity"][same_hours & ~in_heat].mean())
    assert 1.4 < np.median(rises) < 2.4


def test_the_command_overwrites_nothing_and_names_an_option_that_does_not_fit(tmp_path):
    herdgate("simulate", "--farm", tmp_path, "--cows", 3, "--days", 1)
    assert (tmp_path / "register.csv").read_text().count("\n") == 4
    assert "is not empty" in herdgate("simulate", "--farm", tmp_path, status=2).stderr
    assert (
        "--hours does not" in herdgate("simulate", "--farm", tmp_path / "new", "--hours", 2, status=2).stderr
    )
    assert "--days needs --farm" in herdgate("simulate", "--days", 2, status=2).stderr
