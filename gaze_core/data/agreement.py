"""How well a map agrees with gaze, by the five usual measures of saliency research.

Each measure takes a map and a heatmap of fixations, both (..., rows, columns) on the same grid, not negative and of
any scale, and gives one value for each pair. It is NaN where either is all zeros.
"""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special, stats

from gaze_core.data.heatmaps import heatmap

_KL_FLOOR = float(np.finfo(np.float64).eps)


def cc(saliency: ArrayLike, gaze: ArrayLike) -> np.ndarray:
    """Pearson's correlation over the cells. A flat map scores 0."""
    return (_standardized(_shares(saliency)) * _standardized(_shares(gaze))).mean(-1)


def sim(saliency: ArrayLike, gaze: ArrayLike) -> np.ndarray:
    """The overlap of the two distributions, from 0 to 1."""
    return np.minimum(_shares(saliency), _shares(gaze)).sum(-1)


def kl(saliency: ArrayLike, gaze: ArrayLike) -> np.ndarray:
    """KL(gaze ‖ map) in nats; lower is better. An empty cell of the map counts as 2e-16, to keep it finite."""
    return special.rel_entr(_shares(gaze), np.maximum(_shares(saliency), _KL_FLOOR)).sum(-1)


def nss(saliency: ArrayLike, gaze: ArrayLike) -> np.ndarray:
    """Normalized scanpath saliency: the map's mean at the fixations, in its standard deviations. Chance is 0."""
    return (_standardized(_shares(saliency)) * _shares(gaze)).sum(-1)


def auc(saliency: ArrayLike, gaze: ArrayLike) -> np.ndarray:
    """How often the map is higher at a fixation than at a cell drawn uniformly, ties counting half. Chance is 0.5."""
    ranks = stats.rankdata(_shares(saliency), axis=-1)
    return ((ranks - 0.5) * _shares(gaze)).sum(-1) / ranks.shape[-1]


MEASURES: dict[str, Callable[[ArrayLike, ArrayLike], np.ndarray]] = {
    "cc": cc,
    "sim": sim,
    "kl": kl,
    "nss": nss,
    "auc": auc,
}


def agreement(saliency: ArrayLike, gaze: ArrayLike) -> dict[str, float]:
    """Every measure for one map and one heatmap."""
    return {name: float(measure(saliency, gaze)) for name, measure in MEASURES.items()}


def between_readers(
    xy_by_reader: Mapping[str, np.ndarray], grid: tuple[int, int] = (14, 14), blur_cells: float = 0.5
) -> dict[str, dict[str, float]]:
    """For each reader of one image, `agreement` of the other readers' pooled fixations, blurred, with theirs.

    It is what a model's map can be held against. The result is empty with fewer than two readers.
    """
    counts = {reader: heatmap(xy, grid) * len(xy) for reader, xy in xy_by_reader.items() if len(xy)}
    if len(counts) < 2:
        return {}
    scores = {}
    for reader, own in counts.items():
        others = np.sum([cells for other, cells in counts.items() if other != reader], axis=0, dtype=float)
        # No truncation, or a fixation three cells from the others would decide the KL alone.
        scores[reader] = agreement(ndimage.gaussian_filter(others, blur_cells, radius=grid), own)
    return scores


def _shares(cells: ArrayLike) -> np.ndarray:
    """(..., rows, columns) -> (..., cells), summing to 1."""
    cells = np.asarray(cells, dtype=float)
    flat = cells.reshape(*cells.shape[:-2], cells.shape[-2] * cells.shape[-1])
    with np.errstate(invalid="ignore"):
        return flat / flat.sum(-1, keepdims=True)


def _standardized(shares: np.ndarray) -> np.ndarray:
    is_flat = np.ptp(shares, axis=-1, keepdims=True) == 0
    return (shares - shares.mean(-1, keepdims=True)) / np.where(is_flat, np.inf, shares.std(-1, keepdims=True))
