"""A short season through the real service. benchmarks/bench_season.py runs the whole one."""

import pytest

from herdgate.simulation.farm.farm import Farm
from support.broker import Broker
from support.schemas import validate
from support.season import compare_lists, false_alerts_by_day, found, heats_listed, run_season

LEARNED_DAYS = 4


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    farm = Farm(60, 12, seed=6)  # it has a calving, an escape and a collar swap
    folder = tmp_path_factory.mktemp("season")
    with Broker(folder / "broker") as broker:
        return farm, run_season(farm, folder, broker)


@pytest.mark.parametrize("name", ["returns", "calving", "fresh"])
def test_the_lists_that_follow_from_records_are_the_truth(season, name):
    right, extra, lacking = compare_lists(*season, name, 0)
    assert (extra, lacking) == (0, 0)
    assert right > 0


def test_the_lists_that_need_the_collars_come_near_it(season):
    listed, heats = heats_listed(*season, LEARNED_DAYS)
    assert listed >= 0.6 * heats > 0
    for name in "pregnancy-check", "missing":
        right, extra, lacking = compare_lists(*season, name, LEARNED_DAYS)
        assert extra + lacking <= right / 4 > 0, name


def test_heats_are_found_and_no_day_has_over_five_false_alerts(season):
    told, heats = found(*season, "heat", LEARNED_DAYS)
    assert told >= 0.7 * heats > 0
    assert max(false_alerts_by_day(*season)) <= 5


def test_the_lists_fit_their_schemas(season):
    _, messages = season
    assert validate(each for each in messages if "/list/" in each["topic"]) == {"list", "paddocks"}
