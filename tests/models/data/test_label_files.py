import io

import pandas as pd
import pytest

from support.labelled import START, command, herd, intervals, saved

TABLE = herd(2, rate_hz=1, rounds=1)
NOTES = intervals(TABLE)


def bare(tmp_path):
    return saved(TABLE.drop(columns=["behavior", "posture"]), tmp_path / "herd.csv")


def labels_of(*arguments, status=0):
    result = command("features", *arguments, "--recipe", "imu-paper", "--window", 60, status=status)
    if status:
        return result.stderr
    table = pd.read_csv(io.StringIO(result.stdout)).sort_values(["animal", "time"]).fillna("")
    return table.filter(["behavior", "posture"]).to_numpy().tolist()


def labels(tmp_path, notes, *flags, status=0):
    path = saved(notes, tmp_path / "notes.csv")
    return labels_of(bare(tmp_path), "--labels", path, "--timezone", "UTC", *flags, status=status)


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


def test_a_register_ties_names_in_the_labels_to_collars(tmp_path):
    register = saved(
        pd.DataFrame({"collar": ["cow1", "cow2"], "animal": ["bella", "daisy"]}), tmp_path / "r.csv"
    )
    notes = NOTES.replace({"cow1": "Bella", "cow2": "Daisy"})
    assert labels(tmp_path, notes, "--register", register) == EXPECTED


def test_precision_beef_s_labels_are_joined_by_time(tmp_path):
    own = TABLE[TABLE.animal == "cow1"]
    stamps = pd.DataFrame({"timestamp": pd.to_datetime(own.time, unit="s")})
    saved(stamps.assign(x=1000 * own.ax, y=1000 * own.ay, z=1000 * own.az), tmp_path / "accel-01.csv")
    codes = own.behavior.map({"grazing": 2, "ruminating": 1}).fillna(0).astype(int)
    saved(stamps.assign(classification=codes)[60:], tmp_path / "halter-01.csv")
    printed = command("features", tmp_path, "--recipe", "imu-paper", "--window", 60).stdout
    behaviors = pd.read_csv(io.StringIO(printed)).behavior.fillna("").tolist()
    assert behaviors == ["", "grazing", *["other"] * 6, "ruminating", "ruminating"]


def test_a_boris_export_in_capitals_or_with_holes(tmp_path):
    export = boris("aggregated")
    assert (
        labels(tmp_path, export.rename(columns=str.upper).assign(**{"Start time": "2000-01-01"})) == EXPECTED
    )
    assert "no labels" in labels(tmp_path, export[:0], status=2)
    export.loc[0, "Start (s)"] = None
    assert "line 2: this label lacks a time" in labels(tmp_path, export, status=2)


def one_hot(table, **how):
    """The table with a column of 0 and 1 for each behavior and posture."""
    return pd.get_dummies(
        table, columns=["behavior", "posture"], **{"prefix": "", "prefix_sep": "", "dtype": int} | how
    )


@pytest.mark.parametrize(
    "notes",
    [
        one_hot(NOTES),
        one_hot(CHANGES).rename(columns=str.title),
        one_hot(NOTES, prefix=None, prefix_sep="_", dtype=bool),
        one_hot(NOTES).replace({0: "", 1: "x"}),
        one_hot(TABLE[["animal", "time", "behavior", "posture"]]).assign(valid=1, observer="ab", drinking=0),
    ],
    ids=["intervals", "changes", "dummies", "crosses", "every second"],
)
def test_a_column_for_each_behavior_gives_the_same_labels(tmp_path, notes):
    assert labels(tmp_path, notes) == EXPECTED


def test_marks_of_any_name_are_classes_and_two_at_once_are_one_more(tmp_path):
    marks = pd.DataFrame({"grazing": [1, 0, 0, 1, 0], "walking": [0, 0, 0, 1, 0], "lying": [0, 0, 1, 0, 0]})
    notes = marks.assign(Lecken=[0, 1, 0, 0, 0]).join(NOTES[["animal", "start", "end"]])
    behaviors = ["grazing", "lecken", "lying", "grazing+walking", ""]
    assert [behavior for behavior, *_ in labels(tmp_path, notes)[:10:2]] == behaviors


def test_one_bad_mark_is_named_and_does_not_cost_its_class(tmp_path):
    notes, table = one_hot(NOTES), one_hot(TABLE)
    notes.loc[3, "grazing"] = table.loc[1100, "grazing"] = 2
    assert "line 5: column 'grazing': '2' is neither 0 nor 1" in labels(tmp_path, notes, status=2)
    assert "'2' is neither 0 nor 1" in labels_of(saved(table, tmp_path / "marked.csv"), status=2)


def test_a_recording_may_have_a_column_for_each_behavior(tmp_path):
    table = one_hot(TABLE).assign(valid=1, packet=range(len(TABLE)))
    assert labels_of(saved(table, tmp_path / "herd.csv")) == EXPECTED


@pytest.mark.parametrize("separator", [",", "\t"])
def test_the_older_tabular_export_of_boris_has_its_date_above_the_header(tmp_path, separator):
    events = boris("tabular").rename(columns={"Behavior type": "Status"})
    events = events.assign(**{"Media file path": "a.mp4", "Total length": 600.0, "FPS": 25.0, "Comment": ""})
    header = ["Time", "Media file path", "Total length", "FPS", "Subject", "Behavior", "Comment", "Status"]
    titles = [["Observation id", "morning"], [], ["Media file(s)"], [], ["Player #1", "a.mp4"], []]
    titles += [["Observation date", "2026-06-01 02:00:00"], [], ["Time offset (s)", "0.0"], []]
    titles += [["independent variables"], ["variable", "value"], []]
    text = "".join(separator.join(cells + [""] * (8 - len(cells))) + "\n" for cells in titles)
    (tmp_path / "notes.csv").write_text(text + events[header].to_csv(index=False, sep=separator))
    assert (
        labels_of(bare(tmp_path), "--labels", tmp_path / "notes.csv", "--timezone", "Europe/Zurich")
        == EXPECTED
    )


@pytest.mark.parametrize(
    ("kind", "date", "shift_s"),
    [
        ("Live observation", "2026-06-01 09:00:00", 9 * 3600),
        ("Live observation", "2026-06-01 08:57:31", 9 * 3600),
        ("Live observation", "2026-06-01 09:00:00", 0),
        ("Media file(s)", "2026-06-01 03:00:00", 6 * 3600),
    ],
    ids=["by the clock", "set up earlier", "from zero", "late in a video"],
)
def test_a_live_boris_observation_may_be_timed_by_the_clock(tmp_path, kind, date, shift_s):
    export = boris("aggregated").assign(**{"Observation type": kind, "Observation date": date})
    export[["Start (s)", "Stop (s)"]] += shift_s
    assert labels(tmp_path, export, "--timezone", "Asia/Tokyo") == EXPECTED


def test_boris_seconds_that_could_be_either_are_refused_with_the_cure(tmp_path):
    export = boris("aggregated").assign(**{"Observation date": "2026-06-01 00:05:00"})
    export[["Start (s)", "Stop (s)"]] += 600
    assert "--clock-offset 300" in labels(tmp_path, export, status=2)
