"""Agreement of maps with held-out gaze, between a floor and a reference."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from gaze_core.data.agreement import MEASURES, agreement, between_readers
from gaze_core.data.cohort import Case
from gaze_core.data.heatmaps import heatmap

POOLED, ONE_READER = "all readers", "one reader"
FLOOR, REFERENCE = "mean_heatmap", "other_readers"


def agreement_table(cases: Sequence[Case], maps: Mapping[str, np.ndarray], training_mean: np.ndarray) -> pd.DataFrame:
    """Mean agreement of each of the (n, rows, columns) `maps` with the gaze of `cases`, which all have some.

    The floor is `training_mean` or, where that is all 0, the mean heatmap of the other cases. A reader can be
    compared only with the others, so everything is scored again against one reader at a time, on the same images.
    """
    grid = training_mean.shape
    heatmaps = np.array([heatmap(case.xy, grid) for case in cases])
    floor = np.broadcast_to(training_mean, heatmaps.shape) if training_mean.any() else heatmaps.sum(0) - heatmaps
    candidates = {**maps, FLOOR: floor.clip(0)}

    def rows() -> Iterator[dict[str, object]]:
        for image, case in enumerate(cases):
            xy = _by_reader(case)
            others = between_readers(xy, grid)
            for name, values in candidates.items():
                yield {"against": POOLED, "map": name, "image": image, **agreement(values[image], heatmaps[image])}
            if others:
                alone = np.array([heatmap(xy[reader], grid) for reader in others])
                scores = {
                    name: {key: measure(values[image], alone).mean() for key, measure in MEASURES.items()}
                    for name, values in candidates.items()
                }
                scores[REFERENCE] = {key: np.mean([one[key] for one in others.values()]) for key in MEASURES}
                yield from ({"against": ONE_READER, "map": name, "image": image, **s} for name, s in scores.items())

    grouped = pd.DataFrame(rows()).groupby(["against", "map"], sort=False)
    return grouped[list(MEASURES)].mean().assign(images=grouped["cc"].count()).reset_index()


def _by_reader(case: Case) -> dict[str, np.ndarray]:
    """A reader's trials are pooled, so that she is never compared with herself."""
    trials: dict[str, list[np.ndarray]] = {}
    for reading in case.readings:
        trials.setdefault(reading.reader, []).append(reading.xy)
    return {reader: np.concatenate(xy) for reader, xy in trials.items()}
