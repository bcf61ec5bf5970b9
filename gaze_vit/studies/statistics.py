"""Tests and effect sizes for scores that two recipes earned on the same folds."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, stats

LEVEL = 0.05
POWER = 0.8
_ROUNDING = 1e-12
_LARGEST_SAMPLE = 1e7


@dataclass(frozen=True)
class PairedTest:
    """A mean difference, its interval at `LEVEL`, and a two-sided p."""

    difference: float
    low: float
    high: float
    p: float


def corrected_t_test(differences: ArrayLike, folds: int, test_to_train: float | None = None) -> PairedTest:
    """The paired t-test of Nadeau and Bengio (2003) on the differences of a repeated `folds`-fold cross-validation.

    Folds share training data, so the variance of the mean gains the ratio of test to training size. That is
    1 / (folds − 1), or more where validation data is held out of training.
    """
    values = np.asarray(differences, dtype=float)
    mean = float(values.mean())
    error = math.sqrt((1 / len(values) + (test_to_train or 1 / (folds - 1))) * values.var(ddof=1))
    if error < _ROUNDING:
        # Scores on small folds tie easily, and t would be infinite. A sign test on one repeat is all that they support.
        p = 1.0 if abs(mean) < _ROUNDING else 2.0 ** (1 - min(folds, len(values)))
        return PairedTest(mean, math.nan, math.nan, p)
    degrees = len(values) - 1
    margin = float(stats.t.isf(LEVEL / 2, degrees)) * error
    return PairedTest(mean, mean - margin, mean + margin, float(2 * stats.t.sf(abs(mean) / error, degrees)))


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's (1979) step-down adjustment, in the order given."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def mann_whitney(first: ArrayLike, second: ArrayLike) -> tuple[float, float]:
    """U of the first sample and the two-sided p. It treats folds as independent, which they are not."""
    u, p = stats.mannwhitneyu(first, second)
    return float(u), float(np.nan_to_num(p, nan=1.0))


def cohens_d(first: ArrayLike, second: ArrayLike) -> float:
    """The difference of means in pooled standard deviations; NaN where neither sample varies."""
    a, b = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    spread = math.sqrt((len(a) * a.var() + len(b) * b.var()) / (len(a) + len(b) - 2))
    return float(a.mean() - b.mean()) / spread if spread > _ROUNDING else math.nan


def power(d: float, per_group: ArrayLike) -> np.ndarray:
    """The chance that a two-sided, two-sample t-test at `LEVEL` detects an effect `d`."""
    n = np.asarray(per_group, dtype=float)
    degrees, shift = 2 * n - 2, d * np.sqrt(n / 2)
    critical = stats.t.isf(LEVEL / 2, degrees)
    return stats.nct.sf(critical, degrees, shift) + stats.nct.sf(critical, degrees, -shift)


def sample_size(d: float) -> float:
    """The smallest group that detects `d` with `POWER`; NaN where the effect is too small for any."""
    if not power(d, _LARGEST_SAMPLE) > POWER:
        return math.nan
    if power(d, 2) >= POWER:
        return 2
    return math.ceil(optimize.brentq(lambda n: power(d, n) - POWER, 2, _LARGEST_SAMPLE))
