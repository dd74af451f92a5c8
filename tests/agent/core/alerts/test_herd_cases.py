"""A month of five cows' troubles, and a hot spell, through `replay`."""

from pathlib import Path

import pytest

from support.command import payloads, replay

HERDS = Path(__file__).parents[3] / "golden" / "herds"


@pytest.fixture(scope="module")
def cows():
    return replay(HERDS / "cows.csv.gz", "--config", HERDS / "farm.toml")


def raised(messages, cow, kind):
    return [
        each
        for each in payloads(messages, f"{cow}/alert")
        if (each["kind"], each["status"]) == (kind, "raised")
    ]


def test_both_cows_who_go_down_are_critical(cows):
    assert [each["severity"] for each in raised(cows, "c1", "health")] == ["warning", "critical"]
    assert [each["severity"] for each in raised(cows, "c2", "health")] == ["critical"]
    that_evening = [each for each in payloads(cows, "attention") if each["time"] <= "2026-05-12T18"][-1]
    ranked = [(each["animal"], each["severity"]) for each in that_evening["animals"]]
    assert (set(ranked[:2]), ranked[2]) == ({("c1", "critical"), ("c2", "critical")}, ("c3", "warning"))


def test_the_cow_who_halved_for_good_is_never_called_well(cows):
    assert [each["status"] for each in payloads(cows, "c3/alert")] == ["raised"]
    [last] = payloads(cows, "attention")[-1]["animals"]
    assert (last["animal"], last["trend"], last["reason"][:13]) == ("c3", "steady", "not recovered")


def test_the_heat_after_a_slight_rise_has_its_alert_and_its_window(cows):
    alert = raised(cows, "c4", "heat")[-1]
    assert (alert["onset"], alert["time"]) == ("2026-05-19T20:00:00Z", "2026-05-20T01:00:00Z")
    assert (alert["breed_from"], alert["breed_until"]) == ("2026-05-20T08:00:00Z", "2026-05-21T01:00:00Z")


def test_the_heat_after_a_gap_is_told_within_8_hours(cows):
    [alert] = raised(cows, "c5", "heat")
    assert "2026-05-15T14" < alert["time"] <= "2026-05-15T22:00:00Z"


def test_two_hot_days_are_one_alert():
    begin, end = payloads(replay(HERDS / "hot.csv.gz", "--config", HERDS / "farm.toml"), "alert")
    assert (begin["fault"], begin["time"][:10], end["status"]) == ("heat_stress", "2026-05-11", "cleared")
