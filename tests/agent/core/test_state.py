"""State is taken up by name and label."""

import numpy as np
from msgspec import Struct

from herdgate.core.state import HerdState, Vocabulary
from herdgate_bridge.readings import Rows


class Count(Struct):
    value: int = 0


class Text(Struct):
    value: str = ""


def two_cows():
    herd = HerdState(2)
    usual = herd.column("usual", np.nan, [("grazing", "lying"), 2], durable=True)
    for name, values in ("daisy", [[1, 2], [3, 4]]), ("bo", [[5, 6], [7, 8]]):
        usual[herd.slot(name)] = values
    herd.buffer("waiting", durable=True).add(
        Rows(np.array([1]), np.array([60.0]), {"lying": np.array([9.0])})
    )
    herd.record("count", Count).value = 7
    return herd


def restarted(herd):
    return HerdState(herd.capacity, herd.snapshot(everything=False))


def test_labels_may_be_added_and_reordered():
    herd = restarted(two_cows())
    usual = herd.column("usual", np.nan, [("lying", "drinking", "grazing"), 2], durable=True)
    np.testing.assert_equal(usual[herd.slots["bo"]], [[7, 8], [np.nan, np.nan], [5, 6]])
    assert herd.misfits == []


def test_what_no_stage_claims_outlasts_any_number_of_restarts():
    herd = restarted(restarted(restarted(two_cows())))
    assert herd.column("usual", np.nan, [("grazing", "lying"), 2], durable=True)[0].tolist() == [
        [1, 2],
        [3, 4],
    ]
    assert herd.buffer("waiting").peek()["lying"].tolist() == [9]
    assert herd.record("count", Count).value == 7


def test_a_new_animal_inherits_nothing_even_from_unclaimed_parts():
    herd = restarted(two_cows())
    herd.release(np.array([1]))
    assert herd.slot("new") == 1
    herd = restarted(herd)
    assert np.isnan(herd.column("usual", np.nan, [("grazing", "lying"), 2], durable=True)[1]).all()
    assert len(herd.buffer("waiting")) == 0


def test_what_no_longer_fits_starts_blank_and_is_named():
    herd = restarted(two_cows())
    assert np.isnan(herd.column("usual", np.nan, [("grazing", "lying"), 3], durable=True)[:2]).all()
    assert herd.record("count", Text).value == ""
    assert herd.misfits == ["usual", "count"]


def test_a_vocabulary_keeps_its_numbers():
    herd = HerdState(1)
    numbers = [herd.record("ports", Vocabulary).number(word) for word in ("barn", "field", None, "barn")]
    ports = restarted(herd).record("ports", Vocabulary)
    assert [ports[number] for number in numbers] == ["barn", "field", None, "barn"]
    assert ports.number("field") == numbers[1]
