"""Gaze that lies on blank background. Readers who are all flipped agree with each other, but not with the images."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gaze_core.data.cohort import Cohort
from gaze_core.data.heatmaps import heatmap
from gaze_vit.checking.alignment import FLIPS

_BLANK_GREY_LEVELS = 6
_MIN_FIXATIONS, _MIN_SHARE, _MIN_RATIO = 100, 0.05, 2.0


@dataclass(frozen=True)
class BlankGaze:
    """The share of fixations on blank background, `before` and `after` the flip `change`."""

    change: str
    before: float
    after: float


def find_blank_gaze(cohort: Cohort, thumbnails: np.ndarray) -> BlankGaze | None:
    """The flip that would take most of the gaze off the background, if there is one."""
    counts, total = np.zeros(1 + len(FLIPS)), 0
    for case, thumbnail in zip(cohort.cases, thumbnails, strict=True):
        if len(case.xy):
            blank = ndimage.morphological_gradient(thumbnail, 3) <= _BLANK_GREY_LEVELS
            fixations = heatmap(case.xy, blank.shape) * len(case.xy)
            counts += [cells[blank].sum() for cells in (fixations, *(flip(fixations) for flip in FLIPS.values()))]
            total += len(case.xy)
    before, *after = counts / max(total, 1)
    if total < _MIN_FIXATIONS or before < max(_MIN_SHARE, _MIN_RATIO * min(after)):
        return None
    return BlankGaze(list(FLIPS)[np.argmin(after)], float(before), float(min(after)))
