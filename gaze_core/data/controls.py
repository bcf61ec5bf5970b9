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


def averaged(
    sources: Sequence[tuple[Case, ...]], distribution: Callable[[Case], np.ndarray], shape: tuple[int, ...]
) -> list[np.ndarray]:
    """For each of `gaze_sources`, the mean of its cases' float32 `distribution`s that are not all zeros."""
    means: dict[int, np.ndarray] = {}
    for cases in sources:
        if id(cases) not in means:
            found = [one for one in map(distribution, cases) if one.any()]
            means[id(cases)] = (np.mean(found, axis=0) if found else np.zeros(shape)).astype(np.float32)
    return [means[id(cases)] for cases in sources]
