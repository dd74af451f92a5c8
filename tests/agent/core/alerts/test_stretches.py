from dataclasses import replace

import numpy as np
import pytest

from herdgate.config import Config
from herdgate.core.alerts.scores import in_time_order
from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.herd.register import Register
from herdgate.core.sensor import SensorStages
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Rows
from support.totals import DAY, HOUR, START, during, feed, gateway, herd_totals, said
from support.troubled_herd import ZONE, troubled_herd


def scored(totals, records, step_s):
    """Each hour's scores and departures, all that was learned, and the length of the longest stretch."""
    config, herd = Config(timezone=ZONE), HerdState(100)
    facts = HerdFacts(config, herd)
    facts.use(HerdBook(Register(), records, config.zone), None)
    stages = SensorStages(config, herd, facts, totals.provenance.sensor)
    slots = np.array([herd.slot(name) for name in totals.collars])
    totals, days = replace(totals, who=slots[totals.who]), []
    for rows in np.split(np.arange(len(totals)), np.flatnonzero(np.diff(totals.time // step_s)) + 1):
        entered, _ = stages.ledger.enter(totals.take(rows), np.nan, in_order=True)
        days += stages.score(entered, Rows(), totals.provenance)
    hours, longest_h = {}, 0
    for hour in in_time_order([*days, *stages.score_the_rest()]):
        arrays = [*hour.scores.by_kind.values(), *hour.scores.cows.departure, hour.scores.worn.unusable]
        hours[hour.time, hour.group] = hour.of(np.array(arrays)), hour.slots, hour.comparison().norm
        longest_h = max(longest_h, len(hour.scores.stretch))
    learned = {name: data for name, data in herd.snapshot(everything=True).items() if "column/scores" in name}
    return hours, learned, longest_h


@pytest.mark.parametrize("seed", range(6))
def test_a_day_at_once_scores_and_learns_as_an_hour_at_a_time_does(seed):
    totals, records = troubled_herd(seed)
    hours, learned, longest_h = scored(totals, records, 5 * DAY)
    one_by_one, learned_one_by_one, at_most_h = scored(totals, records, HOUR)
    assert longest_h == 24 and at_most_h < 6
    np.testing.assert_equal(hours, one_by_one)
    assert learned == learned_one_by_one


def test_a_backlog_from_before_the_oldest_norm_is_scored_as_an_hour_at_a_time_is():
    totals = herd_totals(12, 8.25, HOUR)
    late = during(totals, range(1, 7), 24, 8 * 24)
    totals = totals.take(np.argsort(late, kind="stable"))
    np.testing.assert_equal(scored(totals, [], DAY)[:2], scored(totals, [], HOUR)[:2])


def test_hours_from_a_clock_that_was_ahead_fill_no_gap_once_it_is_set_back():
    totals = herd_totals(1, 9, HOUR)
    totals = totals.take(~during(totals, None, 182, 20))
    totals.time[during(totals, None, 0, 168)] += 30 * HOUR
    hours, _, _ = scored(totals, [], DAY)
    (*scores, _), _, _ = hours[START + 203 * HOUR, ""]
    assert np.isnan(scores).all()  # only four of her last 24 hours were observed


@pytest.mark.parametrize("seed", [1, 2])
def test_the_alerts_of_a_backlog_are_those_of_real_time(seed):
    def alerts(step_s):
        totals, records = troubled_herd(seed)
        pipeline = gateway(timezone=ZONE)
        pipeline.use_records(records)
        told = said(feed(pipeline, totals, step_s), "alert")
        return sorted((each for each in told if each["kind"] in ("heat", "health")), key=str)

    backlog, real_time = alerts(3 * DAY), alerts(HOUR)
    assert {each["kind"] for each in backlog} == {"heat", "health"}
    assert backlog == real_time
