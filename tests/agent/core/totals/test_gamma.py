import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from herdgate.core.totals.gamma import GammaFit, GammaSums, levels
from herdgate.core.totals.gamma_functions import digamma_and_trigamma, gamma_cdf


@given(st.floats(0.1, 500), st.floats(0.001, 1e4), st.integers(0, 99))
def test_the_fit_is_scipys_however_the_values_came(shape, scale, seed):
    values = np.random.default_rng(seed).gamma(shape, scale, 300)
    fit = (GammaSums.of(values[:seed]) + GammaSums.of(values[seed:])).fit()
    their_shape, _, their_scale = stats.gamma.fit(values, floc=0)
    assert (fit.shape, fit.scale) == pytest.approx((their_shape, their_scale), rel=1e-6)
    assert fit.index(values) == pytest.approx(
        stats.gamma.cdf(values, their_shape, scale=their_scale), abs=1e-6
    )


@pytest.mark.parametrize("shape", [1e-3, 0.1, 0.9, 1, 2.5, 19.9, 300, 1e4, 1.1e4, 5e8])
def test_the_special_functions_are_scipys_out_to_the_tails(shape):
    near = shape + np.sqrt(shape) * np.linspace(-12, 12, 1001)
    values = np.concatenate([near, np.geomspace(1e-300, 1e300, 601), [0, -1, np.nan, np.inf]])
    tolerance = 1e-10 if shape <= 1e4 else 5e-6
    assert gamma_cdf(shape, values) == pytest.approx(
        special.gammainc(shape, values), abs=tolerance, nan_ok=True
    )
    assert digamma_and_trigamma(shape) == pytest.approx(special.polygamma([0, 1], shape), rel=1e-10)


def test_zeros_are_a_point_mass():
    assert GammaSums.of(np.array([0, 1, 2, 3, np.nan])).fit().zero_share == 0.25
    index = GammaFit(1, 1, zero_share=0.2).index(np.array([0, np.log(2), np.nan]))
    assert index == pytest.approx([0, 0.6, np.nan], nan_ok=True)


@pytest.mark.parametrize("values", [[], [5], [0, 0], [3, 3, 3]])
def test_values_that_do_not_vary_have_no_fit(values):
    assert GammaSums.of(np.array(values)).fit() is None


def test_levels():
    found = levels(np.array([0.249, 0.25, 0.899, 0.9, np.nan]), 0.25, 0.9)
    assert found.tolist() == ["idle", "normal", "normal", "active", None]
