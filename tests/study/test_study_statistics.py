import math

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC
from statsmodels.stats.meta_analysis import effectsize_smd
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestIndPower

from gaze_vit.studies.statistics import cohens_d, corrected_t_test, holm, mann_whitney, power, sample_size


def test_corrected_test_gives_the_figures_of_scikit_learns_worked_example():
    # "Statistical comparison of models using grid search" prints t = 0.750 and a one-sided p = 0.227.
    x, y = make_moons(noise=0.352, random_state=1, n_samples=100)
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    rbf, linear = (cross_val_score(SVC(kernel=k), x, y, cv=folds, scoring="roc_auc") for k in ("rbf", "linear"))
    result = corrected_t_test(rbf - linear, folds=10)
    assert result.p / 2 == pytest.approx(0.227, abs=5e-4)
    # The same page gives the 95% interval of that difference.
    assert (result.low, result.high) == pytest.approx((-0.016445, 0.036445), abs=1e-5)


def test_differences_that_never_vary_are_not_infinitely_significant():
    assert corrected_t_test([0.0] * 25, folds=5).p == 1
    assert corrected_t_test([0.25, 0.25], folds=2).p == 0.5
    assert corrected_t_test([0.1] * 25, folds=5).p == 0.0625


@pytest.mark.parametrize("p_values", [[0.03], [0.04, 0.01, 0.6, 0.011, 0.04, 1.0, 0.0, 0.3]])
def test_holm_matches_statsmodels(p_values):
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_mann_whitney_matches_a_count_of_every_arrangement():
    # 3 of the 20 pairs favour the second sample, and 7 of the 126 arrangements are as extreme on each side.
    assert mann_whitney([19, 22, 16, 29, 24], [20, 11, 17, 12]) == pytest.approx((17, 14 / 126))
    assert mann_whitney([1.0] * 25, [1.0] * 25)[1] == 1


def test_cohens_d_matches_statsmodels():
    a, b = np.random.default_rng(0).normal([[0.9], [0.88]], [[0.03], [0.05]], (2, 25))
    hedges_g, _ = effectsize_smd(a.mean(), a.std(ddof=1), 25, b[:20].mean(), b[:20].std(ddof=1), 20)
    assert cohens_d(a, b[:20]) == pytest.approx(hedges_g / (1 - 3 / (4 * 45 - 9)))
    assert math.isnan(cohens_d([1, 1], [0.5, 0.5]))


@pytest.mark.parametrize("d", [-1.2, 0.05, 0.499])
def test_power_matches_statsmodels(d):
    assert power(d, 25) == pytest.approx(TTestIndPower().power(d, 25, 0.05))
    assert sample_size(d) == math.ceil(TTestIndPower().solve_power(abs(d), alpha=0.05, power=0.8))


def test_sample_size_is_the_papers_for_the_papers_effect():
    assert sample_size(0.499) == 65
    assert sample_size(40) == 2
    assert math.isnan(sample_size(0)) and math.isnan(sample_size(math.nan))
