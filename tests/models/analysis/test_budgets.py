import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score

from herdgate.playback import Playback
from herdgate_bridge.errors import InputError
from herdgate_models.analysis.budgets import BudgetStudy, read_budgets, write_results
from herdgate_models.analysis.budgets.distances import DISTANCES
from herdgate_models.analysis.budgets.ensembles import SAMPLERS, usual_subsample
from herdgate_models.analysis.budgets.pruning import BranchTest
from herdgate_models.analysis.budgets.report import TABLES
from herdgate_models.parallel import Workers
from support.browser import open_page
from support.command import herdgate
from support.planted import budget_table, planted_budgets

plain = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/peers/budgets.py")))


def study(budgets, **options):
    return BudgetStudy(budgets, **{"workers": Workers(1), "simulations": 100} | options)


def read(table, folder, playback=None, **options):
    table.to_csv(folder / "herd.csv", index=False)
    return read_budgets([folder / "herd.csv"], playback, **options)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_ensembles_have_the_means_and_variances_of_redrawing_every_hour(sampler):
    budgets, _ = planted_budgets(1, animals=6, days=12)
    ours = study(budgets, sampler=sampler, subsample_days=4, simulations=500).ensembles
    by_day = budgets.minutes.astype(float).reshape(6, 12, 24, 5)
    theirs = plain.ensembles(by_day, 4, 500, np.random.default_rng(0), sampler)
    for ensemble, expected in zip(ours.values(), theirs, strict=True):
        assert ensemble.budgets.sum(axis=2) == pytest.approx(1)
        assert (abs(ensemble.budgets.mean(axis=0) - expected.mean(axis=0)) < 0.5 * expected.std(axis=0)).all()
        for variance in (ensemble.variance, ensemble.budgets.var(axis=0)):
            ratio = variance / expected.var(axis=0)
            assert ratio.mean() == pytest.approx(1, abs=0.06)
            assert ratio == pytest.approx(1, abs=0.35)


def test_distances_are_the_papers_equations():
    random = np.random.default_rng(0)
    shares, variance = random.dirichlet(np.ones(4), 7), random.uniform(size=(7, 4))
    expected = {
        "euclidean": pdist(shares),
        "kl": pdist(shares, lambda p, q: entropy(p, q) + entropy(q, p)),
        "noise": plain.weighted_distances(shares, variance),
        "plasticity": plain.weighted_distances(shares, variance),
    }
    for name, distance in DISTANCES.items():
        assert distance.between(shares.T, variance.T) == pytest.approx(expected[name])


def test_the_cut_is_that_of_the_plain_transcription():
    budgets, _ = planted_budgets(2, animals=48, groups=4)
    ours = study(budgets)
    theirs = plain.ensemble_cut(
        budgets.overall, ours.ensembles["plasticity"].budgets, np.random.default_rng(0)
    )
    assert len(set(theirs)) == 4
    assert adjusted_rand_score(theirs, ours.encode().clusters) == 1


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("seed", range(3))
def test_planted_groups_are_recovered(distance, seed):
    budgets, groups = planted_budgets(seed)
    assert adjusted_rand_score(groups, study(budgets).encode(distance).clusters) >= 0.9


def test_planted_groups_are_recovered_through_gaps():
    budgets, groups = planted_budgets(3, days=28)
    random = np.random.default_rng(0)
    kept = np.repeat(random.random((36, 28)) > random.uniform(0, 0.6, (36, 1)), 24, axis=1) & (
        random.random((36, 672)) > 0.2
    )
    assert (
        adjusted_rand_score(
            groups, study(replace(budgets, minutes=budgets.minutes * kept[..., None])).encode().clusters
        )
        >= 0.9
    )


def test_a_herd_without_groups_stays_one_cluster():
    counts = [
        study(planted_budgets(seed, 24, 14, groups=1)[0], seed=seed).encode().count for seed in range(20)
    ]
    assert counts.count(1) >= 18


def test_a_fork_that_fails_at_two_clusters_can_pass_at_three():
    null = np.tile(np.linspace(0, 0.2, 100), (2, 1))
    flip_flopping = np.array([[0.0] * 30 + [1.0] * 70, [1.0] * 100])
    assert BranchTest(0, 9, flip_flopping, null).passed_at == 3
    assert BranchTest(0, 9, flip_flopping[:1], null[:1]).passed_at is None
    assert BranchTest(0, 3, np.ones((1, 100)), np.ones((1, 100))).passed_at is None


def test_the_subsample_fits_the_days_at_hand():
    assert [usual_subsample(days) for days in (1, 2, 7, 30, 65, 400)] == [1, 1, 2, 6, 14, 14]
    with pytest.raises(InputError, match="try --subsample-days 2"):
        study(planted_budgets(0, 4, 7)[0], subsample_days=14)


def test_the_results_do_not_depend_on_the_workers():
    budgets, _ = planted_budgets(0, 12, 7)
    one, two = (study(budgets, workers=Workers(jobs)).encode().tests[0] for jobs in (1, 2))
    assert (one.alternative_bits == two.alternative_bits).all()
    assert (one.null_bits == two.null_bits).all()


@pytest.mark.parametrize("herd", [2, 3])
def test_on_real_herds_plasticity_tracks_the_days_and_cuts_more_coarsely(data, herd):
    path = data / "inrae" / f"herd{herd}_hourly.csv"
    budgets, named = read_budgets([path]), read_budgets([path], behaviors=["eat", "rest", "in_alleys"])
    seconds = pd.read_csv(path).groupby("cow")[["eat", "rest", "in_alleys"]].sum()
    assert budgets.animals == [str(cow) for cow in seconds.index]
    assert named.overall == pytest.approx(seconds.div(seconds.sum(axis=1), axis=0).to_numpy())
    assert budgets.overall == pytest.approx(named.overall, abs=0.01)  # "other" also has the time not located
    real = study(budgets, simulations=500)
    assert real.variance_correlations().min() >= 0.99
    assert real.encode("noise", "noise").count > real.encode().count > 1


def test_a_sensor_without_behaviors_is_budgeted_by_activity_level(data):
    budgets = read_budgets([data / "lotek/activity/80334.csv", data / "lotek/activity/80337.csv"])
    assert (budgets.animals, budgets.behaviors) == (["80334", "80337"], ["idle", "normal", "active"])
    assert budgets.overall[:, 2] == pytest.approx(0.1, abs=0.05)


def test_each_interval_length_has_its_own_activity_levels(tmp_path):
    random = np.random.default_rng(0)
    for minutes in 15, 60:
        time = pd.date_range("2026-06-01", "2026-06-21", freq=f"{minutes}min", tz="UTC")
        activity = random.gamma(4, minutes, len(time))
        table = pd.DataFrame({"time": time, "animal": f"cow{minutes}", "activity": activity})
        table.to_csv(tmp_path / f"{minutes}.csv", index=False)
    budgets = read_budgets(sorted(tmp_path.iterdir()))
    assert budgets.overall == pytest.approx(np.array([[0.25, 0.65, 0.1]] * 2), abs=0.04)


def test_quarter_hours_repeats_and_order_do_not_change_a_budget(tmp_path):
    table = budget_table(planted_budgets(0, 3, 3)[0])
    minutes, time = table.filter(like="_min") / 4, pd.to_datetime(table["time"])
    quarters = pd.concat(
        minutes.assign(animal=table["animal"], time=time + pd.Timedelta(minutes=15 * n))
        for n in [3, 1, 0, 2, 1]
    )
    assert (read(quarters, tmp_path).minutes == read(table, tmp_path).minutes).all()


def test_days_are_those_of_the_zone_and_of_the_dates_asked_for(tmp_path):
    table = budget_table(planted_budgets(0, 3, 4)[0])
    first = pd.Timestamp(table["time"][0]).date()
    budgets = read(table, tmp_path, Playback(timezone="Europe/Zurich"), last=first + pd.Timedelta(days=1))
    assert budgets.daily_minutes[0].sum(axis=1).tolist() == [22 * 60, 24 * 60]


def test_named_columns_may_be_in_any_unit_and_time_left_over_is_other(tmp_path):
    table = budget_table(planted_budgets(0, 3, 3)[0])
    whole = read(table, tmp_path)
    seconds = (60 * table.filter(like="_min")).set_axis(list("abcd"), axis=1).join(table[["time", "animal"]])
    assert read(seconds, tmp_path, behaviors=list("abcd")).minutes == pytest.approx(whole.minutes)
    two = read(table.drop(columns=["resting_min", "walking_min"]), tmp_path)
    assert two.behaviors == ["grazing", "ruminating", "other"]
    assert two.overall[:, :2] == pytest.approx(whole.overall[:, :2])


def state_table(step="1min"):
    """Each cow rests for the first hours of a day, as many as her number, and eats for the rest."""
    time = pd.date_range("2026-06-01", "2026-06-04", freq=step, tz="UTC", inclusive="left")
    return pd.concat(
        pd.DataFrame({"time": time, "animal": f"cow{n}", "behavior": np.where(time.hour < n, "Rest", "eat")})
        for n in (2, 3, 4)
    ).reset_index(drop=True)


@pytest.mark.parametrize("step", ["30s", "1min", "1h"])
@pytest.mark.parametrize(
    ("column", "named"), [("behavior", []), ("Behaviour", []), ("State", []), ("doing", ["doing"])]
)
def test_a_state_for_each_row_makes_a_budget(tmp_path, step, column, named):
    table = state_table(step)[::-1].rename(columns={"behavior": column})
    budgets = read(table, tmp_path, behaviors=named)
    assert budgets.behaviors == ["eat", "rest"]
    assert budgets.daily_minutes[:, 1] == pytest.approx(np.array([[1320, 120], [1260, 180], [1200, 240]]))


def test_a_gap_and_an_empty_state_count_for_nothing_and_a_change_lasts_until_the_next(tmp_path):
    table = state_table()
    hour = table["time"].dt.hour
    table.loc[hour == 10, "behavior"] = None
    assert read(table[hour != 12], tmp_path).daily_minutes[0, 0].tolist() == [1200, 120]
    changes = state_table("1h").assign(behavior=["eat", "rest", "rest"] * 72)
    changes = changes[changes["behavior"] != changes["behavior"].shift()]
    assert read(changes, tmp_path).daily_minutes[0, 0].tolist() == [480, 960]


def test_a_herd_too_small_to_split_is_told_so(tmp_path):
    budget_table(planted_budgets(0, 4, 10, groups=2, apart=2)[0]).to_csv(tmp_path / "herd.csv", index=False)
    done = herdgate("analyze", "budgets", "herd.csv", "--out", "out", cwd=tmp_path)
    assert "4 animals are too few to split" in done.stdout
    assert "too small to split" in (tmp_path / "out/report.html").read_text()
    large_enough = study(planted_budgets(0, 6, 10, groups=2, apart=2)[0], simulations=500)
    assert (large_enough.encode().count, large_enough.notes()) == (2, [])


def test_an_animal_seen_for_an_hour_is_left_out_by_name(tmp_path):
    table = budget_table(planted_budgets(0, 3, 3)[0])
    budgets = read(pd.concat([table, table[:1].assign(animal="visitor")]), tmp_path)
    assert (len(budgets.animals), budgets.notes) == (3, ["Left out for too little data: visitor."])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(resting_min=-1), "column resting_min is often negative"),
        (lambda table: table[table["animal"] == "cow000"], "not 1; give the whole herd"),
        (lambda table: table[["time", "animal"]].assign(distance_m=3), "--behaviors"),
    ],
)
def test_what_is_no_budget_is_refused_with_a_cure(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read(change(budget_table(planted_budgets(0, 3, 2)[0])), tmp_path)


def test_two_animals_alike_for_one_day_still_get_a_report(tmp_path):
    budgets, _ = planted_budgets(0, 2, 1)
    minutes = np.tile(budgets.minutes[:1] * [1, 1, 1, 1, 0], (2, 1, 1))
    brief = study(replace(budgets, minutes=minutes), sampler="multinomial")
    write_results(tmp_path, brief, brief.encode("kl"), brief.encode())
    assert pd.read_csv(tmp_path / "clusters.csv")["cluster"].tolist() == [1, 1]
    assert "under 3 days" in (tmp_path / "report.html").read_text()


def test_the_command_writes_clusters_and_a_page_where_names_stay_text(tmp_path):
    budgets, groups = planted_budgets(0, 24, 21)
    budgets.animals[0] = "<i>$\\x$"
    budget_table(budgets).to_csv(tmp_path / "herd.csv", index=False)
    about = {"Cow": budgets.animals, "Breed": ["Angus", "Jersey"] * 12, "Age": range(24)}
    pd.DataFrame(about).to_csv(tmp_path / "about.csv", index=False)
    done = herdgate("analyze", "budgets", "herd.csv", "--out", "out", "--annotate", "about.csv", cwd=tmp_path)
    assert "24 animals fall into 3 clusters" in done.stdout
    clusters = pd.read_csv(tmp_path / "out/clusters.csv", index_col="animal")
    assert list(clusters) == ["cluster"]
    assert adjusted_rand_score(groups, clusters["cluster"][budgets.animals]) == 1
    page = open_page(tmp_path / "out/report.html")
    assert (page.plots, "<i>$\\x$" in page.text, "i" in page.tags) == (5, True, False)
    assert {path.stem for path in (tmp_path / "out").glob("*.csv")} == set(TABLES)
