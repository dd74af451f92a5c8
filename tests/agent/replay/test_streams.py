import numpy as np
import pytest

from herdgate import playback
from herdgate.playback import Playback
from herdgate_bridge.wire.frames import TOTALS, encode_frame
from support.collar import T0
from support.devices import totals_payload

DAY = 86400


def arrivals_of(path, frames):
    """For (collar, start, sent): each row of totals as replay passes it on, with its arrival."""
    path.write_bytes(
        b"".join(
            encode_frame(TOTALS, collar, 1000 * sent, totals_payload(50, start))
            for collar, start, sent in frames
        )
    )
    arrivals = list(Playback().arrivals([path]))
    assert (np.diff([time for time, _ in arrivals]) >= 0).all()
    return [
        (int(readings.collars[who]), start, time)
        for time, batch in arrivals
        for readings in batch
        if readings.kind == "totals"
        for who, start in zip(readings.who, readings.time, strict=True)
    ]


@pytest.mark.parametrize("read_bytes", [4800, 1 << 21])
@pytest.mark.parametrize("stamped_anew", [True, False], ids=["sent now", "kept as first framed"])
@pytest.mark.parametrize("days_before", [0, 1])
def test_a_backlog_sent_newest_first_keeps_its_order_and_arrival_never_goes_back(
    tmp_path, monkeypatch, read_bytes, stamped_anew, days_before
):
    monkeypatch.setattr(playback, "READ_BYTES", read_bytes)
    monkeypatch.setattr(playback, "MIN_READ_BYTES", read_bytes)
    back = T0 + 22 * DAY

    def on_time(start, stop):
        return [(collar, at, at + 900) for at in range(start, stop, 900) for collar in (1, 2)]

    starts = range(back - 900, T0 - 900, -900)
    backlog = [(collar, at, back if stamped_anew else at + 900) for collar in (1, 2) for at in starts]
    frames = on_time(T0 - days_before * DAY, T0) + backlog + on_time(back, back + DAY)
    rows = arrivals_of(tmp_path / "herd.frames", frames)
    assert [row[:2] for row in rows] == [frame[:2] for frame in frames]
    assert all(start + 900 <= arrival for _, start, arrival in rows)
    assert rows[-1][2] == back + DAY


def test_a_backlog_sent_oldest_first_arrives_when_it_was_sent(tmp_path):
    frames = [
        (1, at, max(at + 900, T0 + DAY) if at >= T0 else at + 900)
        for at in range(T0 - DAY, T0 + 2 * DAY, 900)
    ]
    assert arrivals_of(tmp_path / "herd.frames", frames) == frames


def test_tables_whose_intervals_start_together_but_differ_in_length_are_both_passed_on(tmp_path):
    for interval_s in (900, 3600):
        rows = "".join(f"{T0 + 3600 * hour},daisy,5,{interval_s}\n" for hour in range(6))
        (tmp_path / f"{interval_s}.csv").write_text(f"time,animal,activity,interval_s\n{rows}")
    arrivals = Playback().arrivals(list(tmp_path.iterdir()))
    lengths = [length for _, batch in arrivals for readings in batch for length in readings["interval_s"]]
    assert lengths == [900, 3600] * 6
