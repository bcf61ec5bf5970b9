"""Whether a map is true: deletion and insertion (Petsiuk, Das and Saenko, 2018), against a random map."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy import stats

SHARES = (0.1, 0.25, 0.5)
"""How much of what the model sees is deleted, or inserted, at each step."""
RANDOM = "random"


def deletion_and_insertion(
    probabilities: Callable[[np.ndarray], np.ndarray],
    pixels: np.ndarray,
    predicted: int,
    maps: Mapping[str, np.ndarray],
    visible: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, tuple[float, float]]:
    """For each (rows, columns) map of one uint8 (3, height, width) image, and a random one: (deletion, insertion).

    Each is the predicted class's mean probability over `SHARES`, when the map's highest cells are painted over with
    the image's median grey, or are all that is not. Only `visible` cells are ranked: otherwise any map of a FOI
    model would beat a random one, which mostly deletes what the model never receives.
    """
    # Not the median colour: a cue tints it by a level or two, which a patch's LayerNorm turns back into the cue.
    fill = np.uint8(np.median(pixels))
    difference = pixels ^ fill  # A masked XOR swaps one for the other, many times faster than `np.where`.
    rows, columns = (np.arange(side) * n // side for side, n in zip(pixels.shape[1:], visible.shape, strict=True))
    counts = np.maximum(1, np.rint(np.multiply(SHARES, visible.sum())))
    noise = rng.random(visible.shape)
    scores = {}
    for name, values in {**maps, RANDOM: noise}.items():
        order = np.lexsort((noise.ravel(), -values.ravel(), ~visible.ravel()))  # Ties fall at random.
        top = order.argsort().reshape(visible.shape) < counts[:, None, None, None]
        swapped = top.take(columns, axis=3).take(rows, axis=2) * difference
        batch = np.concatenate([pixels ^ swapped, fill ^ swapped])
        deletion, insertion = np.asarray(probabilities(batch))[:, predicted].reshape(2, -1).mean(1)
        scores[name] = (float(deletion), float(insertion))
    return scores


def summarize(scores: pd.DataFrame) -> pd.DataFrame:
    """A row a map, best first, from a row for each `image` and `map` with its `group`, `deletion` and `insertion`.

    `gain` is insertion minus deletion, less the random map's on the same image. `low` and `high` bound its 95%
    t interval, in which the images of one group (a patient) count as one.
    """
    margin = scores["insertion"] - scores["deletion"]
    chance = margin.where(scores["map"] == RANDOM).groupby(scores["image"]).transform("max")
    measured = scores.assign(gain=margin - chance).groupby(["map", "group"])[["deletion", "insertion", "gain"]].mean()
    by_map = measured.groupby("map")
    table = by_map.mean()
    half = by_map["gain"].sem() * stats.t.ppf(0.975, by_map.size() - 1)
    table = table.assign(low=table["gain"] - half, high=table["gain"] + half, images=scores["image"].nunique())
    return table.sort_values("gain", ascending=False, kind="stable")
