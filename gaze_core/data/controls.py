"""`--gaze`: whose gaze each image receives."""

from collections.abc import Callable, Sequence

import numpy as np

from gaze_core.data.cohort import Case, Cohort

GAZE_MODES = ("own", "none", "mean", "shuffled")


def gaze_sources(mode: str, part: Cohort, training: Cohort, seed: int) -> list[tuple[Case, ...]]:
    """For each case of `part`, the cases whose gaze it receives, averaged where there are several.

    A control changes whose gaze an image gets, never whether it gets any: an image without gaze stays without.
    """
    viewed = np.flatnonzero(part.has_gaze)
    sources: list[tuple[Case, ...]] = [()] * len(part)
    everyone = tuple(case for case in training.cases if len(case.xy))
    ring = np.random.default_rng(seed).permutation(viewed)
    for index, following in zip(ring, np.roll(ring, 1), strict=True):
        # An image that is alone in its part has no other to trade with.
        other = (part.cases[following],) if following != index else everyone[:1]
        sources[index] = {"own": (part.cases[index],), "none": (), "mean": everyone, "shuffled": other}[mode]
    return sources


class Averaged:
    """For each of `gaze_sources`, the float32 mean of those of its cases' `distribution`s that are not all zeros."""

    def __init__(
        self, sources: Sequence[tuple[Case, ...]], distribution: Callable[[Case], np.ndarray], shape: tuple[int, ...]
    ) -> None:
        self._sources, self._distribution, self._shape = sources, distribution, shape
        self._shared: dict[int, np.ndarray] = {}

    def __getitem__(self, index: int) -> np.ndarray:
        cases = self._sources[index]
        if id(cases) in self._shared:
            return self._shared[id(cases)]
        total = sum(map(self._distribution, cases), np.zeros(self._shape))
        mean = (total / (total.sum() or 1)).astype(np.float32)
        if len(cases) > 1:
            self._shared[id(cases)] = mean
        return mean
