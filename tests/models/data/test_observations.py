import gzip
import json
import os
from datetime import datetime

import numpy as np
import pytest

from herdgate.config import Config
from herdgate.core.history import TOTAL_VALUES
from herdgate.playback import Playback
from herdgate.store.store import Store
from herdgate_bridge.columns.zones import local_time
from herdgate_bridge.errors import InputError
from herdgate_models.data.observations import read_observations
from support.command import herdgate, payloads
from support.history import totals_row

FORMS = {
    "replay.jsonl": json.dumps,
    "verbose.txt": lambda message: f"{message['topic']} {json.dumps(message['payload'])}",
    "bare.log": lambda message: json.dumps(message["payload"]),
}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Two cows walking north for an hour, as a table; and what the agent says of them."""
    path = tmp_path_factory.mktemp("walk") / "walk.csv"
    rows = [f"{1_780_272_000 + 60 * n},{cow},{47 + n * 3e-4:.5f},8" for n in range(61) for cow in ("9", "10")]
    path.write_text("\n".join(["time,animal,lat,lon", *rows]))
    return path, [json.loads(line) for line in herdgate("replay", path).stdout.splitlines()]


@pytest.mark.parametrize("name", FORMS)
def test_messages_in_any_form_give_what_the_recording_gives(recording, tmp_path, name):
    path, messages = recording
    day = {
        "animal": "9",
        "time": "2026-06-02T00:00:00Z",
        "date": "2026-06-02",
        "activity": 1,
        "distance_m": 1e4,
    }
    lines = [
        FORMS[name](each)
        for each in [*messages, *messages[:9], {"topic": "herdgate/farm/animal/9/daily", "payload": day}]
    ]
    (tmp_path / name).write_text("\r\n".join(["online", *lines, lines[-1][:-3]]))
    for leaf, column in (("activity", "distance_m"), ("position", "lat")):
        ours, expected = (
            read_observations([each], Playback(), leaf).in_order() for each in (tmp_path / name, path)
        )
        assert ours.animals == ["9", "10"]
        assert len(ours) == len(expected) >= 8
        assert ours.time == pytest.approx(expected.time, abs=1e-3)
        assert ours[column] == pytest.approx(expected[column], nan_ok=True)


def test_an_export_gives_what_the_messages_give(recording, tmp_path):
    path, messages = recording
    with Store(Config(state_dir=tmp_path)) as store:
        store.history.add_past(
            totals_row(
                datetime.fromisoformat(each["time"]).timestamp(),
                each["animal"],
                **{name: each[name] for name in TOTAL_VALUES},
            )
            for each in payloads(messages, "activity")
        )
    (tmp_path / "farm.toml").write_text(f'state_dir = "{tmp_path}"')
    herdgate("export", "--config", "farm.toml", "--out", ".", cwd=tmp_path)
    ours, expected = (
        read_observations([each], Playback(), "activity").in_order()
        for each in (tmp_path / "totals.csv", path)
    )
    assert ours.sources[0].sensor == "imu"
    for name in ("walking_min", "distance_m", "coverage", "interval_s"):
        assert ours[name] == pytest.approx(expected[name], nan_ok=True)


def test_a_broken_line_is_named_and_messages_of_other_topics_are_not_totals(recording, tmp_path):
    lines = [json.dumps(each) for each in recording[1] if each["topic"].endswith("position")]
    (tmp_path / "log.gz").write_bytes(gzip.compress("\n".join([lines[0], lines[1][:-2], lines[2]]).encode()))
    with pytest.raises(InputError, match=r"log\.gz, line 2: not a whole message"):
        read_observations([tmp_path / "log.gz"], Playback(), "position")
    with pytest.raises(InputError, match="no rows or `activity` messages"):
        read_observations([tmp_path / "log.gz"], Playback(), "activity")


def test_local_time_follows_a_clock_change():
    change = 1_774_746_000  # 2026-03-29 01:00 UTC
    time = np.array([change - 1.0, change])
    assert (local_time(time, "Europe/Zurich") - time).tolist() == [3600, 7200]


def test_a_file_cut_short_and_a_pipe_are_refused(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(b"time,animal,activity\n" * 9)[:-9])
    os.mkfifo(tmp_path / "pipe")
    for name, cure in (("log.gz", "compress it again"), ("pipe", "to a file first")):
        with pytest.raises(InputError, match=cure):
            read_observations([tmp_path / name], Playback(), "activity")
