import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from herdgate_models.evaluation.scores import confusion, measures, score, t_tests


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=30))
def test_measures_are_scikit_learn_s(pairs):
    both = truth, predicted = np.array(pairs).T
    expected = {
        "accuracy": metrics.accuracy_score(*both),
        "balanced_accuracy": metrics.balanced_accuracy_score(*both),
        "kappa": metrics.cohen_kappa_score(*both),
        "phi": metrics.matthews_corrcoef(*both),
    }
    for prefix, average in (("", "weighted"), ("macro_", "macro")):
        values = metrics.precision_recall_fscore_support(*both, average=average)
        expected |= {
            prefix + name: value for name, value in zip(("precision", "recall", "f1"), values, strict=False)
        }
    assert measures(confusion(truth, predicted, 4)) == pytest.approx(expected, nan_ok=True, abs=1e-9)


def test_means_errors_and_t_tests_are_over_groups():
    random = np.random.default_rng(0)
    truth, group = random.integers(0, 2, 300), random.integers(0, 6, 300)
    guesses = [np.where(random.random(300) < right, truth, 1 - truth) for right in (0.9, 0.7)]
    models = [
        {"name": n, "scores": score(truth, each, group, "ab", "uvwxyz")} for n, each in enumerate(guesses)
    ]
    first, second = ([np.mean((each == truth)[group == n]) for n in range(6)] for each in guesses)
    assert models[0]["scores"]["mean"]["accuracy"] == pytest.approx(np.mean(first))
    assert models[0]["scores"]["error"]["accuracy"] == pytest.approx(stats.sem(first))
    assert t_tests(models)[0]["p"] == pytest.approx(stats.ttest_rel(first, second).pvalue)
