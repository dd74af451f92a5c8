"""A snapshot that the first release wrote, in the middle of an interval's hour, a heat and an illness."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import json

from herdgate.alert_kinds import STORAGE
from herdgate.config import HubSettings
from herdgate.plugins.hub.best_copy import BestCopies
from herdgate.store.migrations.snapshot_v1 import upgrade
from herdgate_bridge.readings import Provenance
from support.totals import DAY, HOUR, START, at, feed, gateway, heat, herd_totals, said, sick

CUT = START + 160.5 * HOUR
ZONE = "Pacific/Auckland"


@pytest.fixture
def parts():
    with zipfile.ZipFile(Path(__file__).parents[2] / "released" / "snapshot.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def totals(model="mine-12345678"):
    """Those that the release had taken, and those that follow."""
    rows = sick(heat(herd_totals(days=10), [1]), [2], 140)
    rows = replace(rows, provenance=Provenance("ear.tag|2", model, "either"))
    taken = rows.time < np.where(rows.who == 7, CUT - HOUR, CUT)
    return rows.take(taken), rows.take(~taken)


def upgraded(parts):
    pipeline = gateway(upgrade(parts), timezone=ZONE)
    assert not pipeline.herd.misfits
    return pipeline


def test_it_carries_on_as_if_this_release_had_run_all_along(parts):
    before, after = totals()
    throughout = gateway(timezone=ZONE)
    feed(throughout, before, HOUR)
    expected, messages = feed(throughout, after, HOUR), feed(upgraded(parts), after, HOUR)
    alerts = said(messages, "alert")
    assert [(each["animal"], each["status"]) for each in alerts] == [("1", "cleared"), ("2", "cleared")]
    assert alerts == said(expected, "alert")
    assert said(messages, "daily") == said(expected, "daily") != []
    (reworded,) = said(messages, "alerts", "3")  # her rules stand as they did, in this release's words
    assert reworded["rules"] == said(throughout.standing_messages(), "alerts", "3")[0]["rules"]
    for ours, theirs in zip(said(messages, "activity"), said(expected, "activity"), strict=True):
        assert ours["activity_index"] == pytest.approx(theirs["activity_index"], abs=0.01)


def test_totals_that_the_release_had_taken_are_repeats(parts):
    pipeline, (before, _) = upgraded(parts), totals()
    messages = pipeline.feed([before], CUT - HOUR / 2)
    assert not said(messages, "activity") + said(messages, "daily") + said(messages, "alert")
    assert pipeline.herd.counts["repeated_readings"] == len(before)


def test_a_change_of_model_after_the_upgrade_is_still_noticed(parts):
    pipeline, (_, after), (_, by_another) = upgraded(parts), totals(), totals("another-00000000")
    feed(pipeline, after.take(after.time < CUT + 3 * HOUR), HOUR)
    messages = feed(pipeline, by_another.take(by_another.time >= CUT + 3 * HOUR), HOUR)
    assert "rumination is left out until" in said(messages, "alerts", "3")[0]["rules"]["health"]["why"]


@pytest.mark.parametrize("absurd", [16_777_215, 400_000])
def test_a_fit_with_an_absurd_value_in_it_soon_lets_cows_be_active_again(parts, absurd):
    fits = json.decode(parts["fits"])
    fits["scales"][0]["settled"]["total"] += absurd
    messages = feed(upgraded(parts | {"fits": json.encode(fits)}), totals()[1], HOUR)
    levels = [
        each["level"] for each in said(messages, "activity") if each["time"] > at(160.5 + DAY / HOUR + 1)
    ]
    assert 0.03 < levels.count("active") / len(levels) < 0.15


def test_the_storage_alert_clears_once_under_its_name(parts):
    pipeline = upgraded(parts)
    assert not said(pipeline.gateway_fault(STORAGE, "", "the disk is full", CUT), "alert")
    (alert,) = said(pipeline.gateway_fault(STORAGE, "", None, CUT), "alert")
    assert (alert["status"], alert["episode"]) == ("cleared", "device/storage/2026-06-07T16:29:00Z")


def test_a_hub_still_holds_its_copies(parts):
    ((stream, start, copy),) = BestCopies(HubSettings(), upgraded(parts).herd).winners(CUT + DAY)
    assert (stream.animal, start, copy.feeder, copy.coverage) == ("9", CUT, "shed", 0.6)
