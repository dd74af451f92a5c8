import io

import pandas as pd
import pytest

from support.herds import START, command, herd, intervals, saved

TABLE = herd(2, rate_hz=1, rounds=1)
NOTES = intervals(TABLE)


def labels(tmp_path, notes, *flags, status=0):
    recording = saved(TABLE.drop(columns=["behavior", "posture"]), tmp_path / "herd.csv")
    arguments = [recording, "--labels", saved(notes, tmp_path / "notes.csv"), "--timezone", "UTC", *flags]
    result = command("features", *arguments, "--recipe", "imu-paper", "--window", 60, status=status)
    if status:
        return result.stderr
    table = pd.read_csv(io.StringIO(result.stdout)).sort_values(["animal", "time"]).fillna("")
    return table[["behavior", "posture"]].to_numpy().tolist()


def boris(kind):
    states = NOTES.melt(["animal", "start", "end"], value_name="state")
    table = pd.DataFrame(
        {"Observation id": "morning", "Observation date": "2026-06-01 00:00:00"}, states.index
    )
    table = table.assign(
        Subject=states.animal, Behavior=states.state.str.title(), **{"Behavioral category": ""}
    )
    start, stop = states.start - START, states.end - START
    if kind == "aggregated":
        return table.assign(**{"Behavior type": "STATE", "Start (s)": start, "Stop (s)": stop})
    events = [
        table.assign(**{"Behavior type": name, "Time": time})
        for name, time in (("STOP", stop), ("START", start))
    ]
    return pd.concat(events).sort_values("Time", kind="stable")


CHANGES = NOTES.drop(columns="end").rename(columns={"start": "time"})
EXPECTED = NOTES.loc[NOTES.index.repeat(2), ["behavior", "posture"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("notes", "flags"),
    [
        (NOTES, []),
        (NOTES[::-1].assign(animal=NOTES.animal.str.upper(), behavior=NOTES.behavior.str.title()), []),
        (NOTES.assign(start=NOTES.start - 90, end=NOTES.end - 90), ["--clock-offset", 90]),
        (CHANGES, []),
        (CHANGES.assign(posture=CHANGES.posture.mask(CHANGES.posture == CHANGES.posture.shift())), []),
        (TABLE[["animal", "time", "behavior", "posture"]][30::60], []),
        (boris("aggregated"), []),
        (boris("tabular"), []),
    ],
    ids=["intervals", "typed", "offset", "changes", "terse", "moments", "aggregated", "tabular"],
)
def test_every_way_of_taking_notes_gives_the_same_labels(tmp_path, notes, flags):
    assert labels(tmp_path, notes, *flags) == EXPECTED


def test_a_change_lasts_until_the_observer_stops(tmp_path):
    notes = pd.DataFrame(
        [("cow1", START, "grazing", "standing"), ("cow1", START + 180, "end", "")],
        columns=["animal", "time", "behavior", "posture"],
    )
    assert labels(tmp_path, notes)[:4] == [["grazing", "standing"]] * 3 + [["", ""]]


def test_times_can_be_declared_moments(tmp_path):
    assert labels(tmp_path, CHANGES, "--label-times", "moments")[:2] == [["grazing", "standing"], ["", ""]]


def test_an_unpaired_boris_event_is_named(tmp_path):
    assert "START has no STOP" in labels(tmp_path, boris("tabular")[:-1], status=2)
