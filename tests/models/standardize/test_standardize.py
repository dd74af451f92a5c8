import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from herdgate import cli
from herdgate.core.totals.gamma import GammaFit, levels
from herdgate.playback import Playback
from herdgate_models.standardize import checks
from herdgate_models.standardize.scales import read_activity, standardize, value_at
from support.browser import open_page
from support.command import herdgate, payloads, replay

START_S = 1_780_272_000


def totals(values, step_s=900, animal="daisy", **columns):
    return pd.DataFrame(
        {"time": START_S + step_s * np.arange(len(values)), "animal": animal, "activity": values} | columns
    )


def saved(table, folder, name="activity.csv"):
    table.to_csv(folder / name, index=False)
    return folder / name


def printed(*arguments):
    return pd.read_csv(io.StringIO(run(*arguments).stdout))


def run(*arguments, status=0):
    done = CliRunner().invoke(cli.herdgate, ["standardize", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.stderr
    return done


def scipy_index(values):
    shape, _, scale = stats.gamma.fit(values[values > 0], floc=0)
    zeros = (values == 0).sum() / (values >= 0).sum()
    return np.where(values == 0, 0, zeros + (1 - zeros) * stats.gamma.cdf(values, shape, scale=scale))


@pytest.fixture
def values():
    random = np.random.default_rng(0)
    return (random.gamma(1.5, 30, 960) * (random.random(960) > 0.1)).round(1)


def test_each_row_read_is_printed_in_its_place_with_scipys_index(tmp_path, values):
    values[3] = np.nan
    table = pd.concat([totals(values[:480]), totals(values[480:], animal="bella")]).sample(
        frac=1, random_state=0
    )
    table = pd.concat([table, table[:1]])
    out = pd.read_csv(io.StringIO(herdgate("standardize", saved(table, tmp_path)).stdout))
    assert list(out) == ["time", "animal", "value", "activity_index", "level"]
    assert out["animal"].tolist() == table["animal"].tolist()
    assert (pd.to_datetime(out["time"]) == pd.to_datetime(table["time"].to_numpy(), unit="s", utc=True)).all()
    assert out["value"].to_numpy() == pytest.approx(table["activity"].to_numpy(), nan_ok=True)
    assert out["activity_index"].to_numpy() == pytest.approx(
        scipy_index(out["value"].to_numpy()), abs=6e-5, nan_ok=True
    )
    expected = pd.cut(
        out["activity_index"], [0, 0.25, 0.9, 2], right=False, labels=["idle", "normal", "active"]
    )
    assert out["level"].fillna("").tolist() == expected.astype(object).fillna("").tolist()


def test_sensors_intervals_animals_and_files_can_each_have_their_own_fit(tmp_path, values):
    plain = saved(totals(values), tmp_path, "plain.csv")
    others = {
        (): totals(7 * values, 3600),
        ("--per", "sensor"): totals(7 * values, sensor="bolus"),
        ("--per", "animal"): totals(7 * values, animal="bella"),
        ("--per", "file"): totals(7 * values),
    }
    for options, other in others.items():
        index = printed(plain, saved(other, tmp_path), *options)["activity_index"].to_numpy()
        assert index == pytest.approx(np.tile(scipy_index(values), 2), abs=6e-5)
    pooled = printed(plain, saved(totals(7 * values, animal="bella"), tmp_path))["activity_index"].to_numpy()
    assert pooled == pytest.approx(scipy_index(np.append(values, 7 * values)), abs=6e-5)


def test_rows_of_alternating_sensors_keep_their_places(tmp_path, values):
    table = pd.concat([totals(values, sensor="ear"), totals(7 * values, sensor="neck")]).sort_index(
        kind="stable"
    )
    out = printed(saved(table, tmp_path))
    assert out["value"].to_numpy() == pytest.approx(table["activity"].to_numpy())
    assert out["activity_index"].to_numpy() == pytest.approx(np.repeat(scipy_index(values), 2), abs=6e-5)


def test_an_interval_under_half_observed_is_indexed_but_not_learned_from(tmp_path, values):
    table = totals(np.append(values, 1e6), coverage=[1] * 960 + [0.1])
    index = printed(saved(table, tmp_path))["activity_index"].to_numpy()
    assert index == pytest.approx([*scipy_index(values), 1], abs=6e-5)


def test_a_value_is_converted_to_a_saved_sensors_scale(tmp_path, values):
    run(saved(totals(7 * values, sensor="bolus"), tmp_path), "--save", tmp_path / "fits.json")
    out = printed(saved(totals(values), tmp_path), "--fit", tmp_path / "fits.json", "--convert-to", "Bolus")
    assert out["converted"].to_numpy() == pytest.approx(7 * values, rel=1e-5)


@given(st.floats(0.2, 20), st.floats(0, 0.9), st.floats(0.01, 0.99))
def test_conversion_undoes_the_index(shape, zero_share, share):
    fit, index = GammaFit(shape, 12.0, zero_share), np.array([zero_share + share * (1 - zero_share)])
    assert fit.index(value_at(fit, index)) == pytest.approx(index)
    assert value_at(fit, np.array([zero_share / 2])) == 0


def test_a_gateway_with_a_saved_fit_indexes_its_first_interval(tmp_path, values):
    expected = printed(saved(totals(values), tmp_path), "--save", tmp_path / "fits.json")["activity_index"]
    (tmp_path / "farm.toml").write_text('[activity]\nfit = "fits.json"')
    messages = replay(saved(totals(values[:3]), tmp_path), "--config", tmp_path / "farm.toml")
    assert payloads(messages, "activity")[0]["activity_index"] == expected[0] > 0


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            totals([1, 2, 3], Motion=[1, -2, 3]),
            ["--column", "Motion"],
            "line 3: the column Motion is negative in 1 of 3 rows, first -2",
        ),
        (totals([1, 2, 3]), ["--column", "steps"], "no column 'steps'"),
        (totals([4] * 9), [], "not all alike"),
        (totals([0] * 9), [], "values above zero"),
        (totals([None] * 9, lying_min=3), [], "--column"),
        (totals(range(9)), ["--convert-to", "bolus"], "which are: table, 15 min"),
        (totals(range(9)), ["--compare", "activity"], "add --report"),
    ],
)
def test_bad_input_gets_a_cure_and_no_rows(tmp_path, table, options, message):
    done = run(saved(table, tmp_path), *options, status=2)
    assert (message in done.stderr, done.stdout) == (True, "")


def test_misfit_is_the_kolmogorov_smirnov_distance_and_folds_are_stable():
    values = np.random.default_rng(0).gamma(2, 10, 5000)
    assert checks.misfit(GammaFit(2.2, 9), values) == pytest.approx(
        stats.kstest(values, stats.gamma(2.2, scale=9).cdf).statistic
    )
    assert checks.misfit(GammaFit(2, 10, 0.5), np.append(values, 0 * values)) < 0.01
    folds = checks.cross_validate(values)
    assert folds[:, :2] == pytest.approx(np.tile([2, 10], (10, 1)), rel=0.06)
    assert len(set(folds[:, 0])) == 10


def test_sensors_are_compared_on_their_common_interval(tmp_path, values):
    hourly = values.reshape(-1, 4).sum(axis=1)
    noisy = hourly * np.random.default_rng(1).lognormal(0, 0.3, 240)
    files = [saved(totals(values), tmp_path, "ear.csv"), saved(totals(noisy, 3600), tmp_path, "neck.csv")]
    ear, neck = checks.sensors(standardize(read_activity(files), per="file"))
    pair = checks.agreement(ear, neck, checks.common_interval_s([ear, neck]))
    index = np.array([scipy_index(hourly), scipy_index(noisy)])
    assert pair.correlations == pytest.approx([np.corrcoef(hourly, noisy)[0, 1], np.corrcoef(index)[0, 1]])
    assert pair.same_level(0.25, 0.9)[1] == pytest.approx(cohen_kappa_score(*levels(index, 0.25, 0.9)))
    hours, _, curve = checks.daily_curve(neck, "Asia/Tokyo")
    assert (hours[9], curve[9]) == (9.5, pytest.approx(index[1, ::24].mean()))


def test_a_heat_takes_the_index_of_its_interval_or_the_highest_of_its_day(tmp_path, values):
    [sensor] = checks.sensors(standardize(read_activity([saved(totals(values), tmp_path)])))
    index = scipy_index(values)
    for text, expected in {
        "animal,time\ndaisy,2026-06-01T00:15Z\ndaisy,2026-06-01T00:44Z\ndaisy,2027-01-01T00:00Z\n"
        "x,2026-06-01T00:15Z": [
            index[1],
            index[2],
            np.nan,
            np.nan,
        ],
        "animal,date,event\ndaisy,2026-06-02,Heat\ndaisy,2026-06-03,calving": [index[96:192].max()],
    }.items():
        (tmp_path / "events.csv").write_text(text)
        heats = checks.read_heats(tmp_path / "events.csv", Playback())
        assert heats.index_at(sensor) == pytest.approx(expected, nan_ok=True)


def test_the_report_of_a_real_herd(data, tmp_path):
    herd, events = data / "inrae/herd3_hourly.csv", data / "inrae/herd3_events.csv"
    out = printed(
        herd, "--column", "in_alleys", "--compare", "eat", "--events", events, "--report", tmp_path / "r.html"
    )
    assert out["activity_index"].to_numpy() == pytest.approx(
        scipy_index(pd.read_csv(herd)["in_alleys"].to_numpy()), abs=6e-5
    )
    page = open_page(tmp_path / "r.html")
    assert (len(page.headings), page.plots, "15 of 15 heats" in page.text) == (6, 3, True)
    assert "activity_level is negative" in run(herd, "--column", "activity_level", status=2).stderr
