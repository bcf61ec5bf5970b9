"""Classification scores, and their intervals from a bootstrap over patients."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from gaze_core.data.cohort import Cohort
from gaze_core.data.labels import positive_index

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

SCORES = {
    "f1": "F1",
    "precision": "precision",
    "recall": "recall",
    "specificity": "specificity",
    "auroc": "AUROC",
    "average_precision": "average precision",
    "sensitivity_at_95_specificity": "sensitivity at 95% specificity",
    "brier": "Brier score",
    "accuracy": "accuracy",
}
GAZE_AGREEMENT = ("gaze_cc", "class_token_gaze_cc")
"""How gaze correlates with the marginal map and with the class token's row, where a method measures that."""
LOWER_IS_BETTER = ("brier",)
DRAWS = 2000
_CELLS_AT_ONCE = 2_000_000


def classes_of(config: "PreTrainedConfig") -> tuple[str, ...]:
    return tuple(name for _, name in sorted((config.id2label or {}).items()))


def positive_class(config: "PreTrainedConfig", positive_label: str | None = None) -> int | None:
    """The index of a model's positive class, or None if it has more than two."""
    classes = classes_of(config)
    named = positive_label or getattr(config, "positive_label", None)
    return 1 if named is None and classes == ("LABEL_0", "LABEL_1") else positive_index(classes, named)


def scores(labels: ArrayLike, probabilities: np.ndarray, positive: int | None) -> dict[str, float]:
    """`SCORES` for (n,) labels and (n, classes) probabilities; NaN where the labels leave one undefined.

    The predicted label is the most probable class. Scores are those of the class `positive`, or with None the macro
    average over the classes that occur in `labels`.
    """
    found = weighted_scores(np.asarray(labels), probabilities, positive, np.ones((1, len(probabilities))))
    return {name: float(values[0]) for name, values in found.items()}


def estimates(
    parts: Sequence[tuple[np.ndarray, np.ndarray]], cohort: Cohort, positive: int | None, seed: int = 0
) -> dict[str, float]:
    """Each score's mean over `parts`, with its 95% interval from a bootstrap over patients as `_low` and `_high`.

    A part is some positions in the cohort, and their probabilities. One resample weighs every part, so that repeated
    tests of an image do not pass for more patients.
    """
    if not parts:
        return {f"{name}{end}": np.nan for name in SCORES for end in ("", "_low", "_high")}
    found, chunks = dict[str, float](), []
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for weights in chain([np.ones((1, len(cohort)))], patient_weights(cohort.groups, DRAWS, seed)):
            each = [weighted_scores(cohort.labels[at], one, positive, weights[:, at]) for at, one in parts]
            chunks.append([np.nanmean([part[name] for part in each], axis=0) for name in SCORES])
        for name, means in zip(SCORES, np.hstack(chunks), strict=True):
            low, high = np.nanpercentile(means[1:], [2.5, 97.5]).tolist()
            found |= {name: float(means[0]), f"{name}_low": low, f"{name}_high": high}
    return found


def patient_weights(groups: np.ndarray, draws: int, seed: int) -> Iterator[np.ndarray]:
    """How often each image stands in each of `draws` resamples of the patients, in chunks of (some draws, n)."""
    patients = np.unique(groups, return_inverse=True)[1]
    count = patients.max() + 1
    random = np.random.default_rng(seed)
    step = max(1, _CELLS_AT_ONCE // len(groups))
    for start in range(0, draws, step):
        times_drawn = random.multinomial(count, np.full(count, 1 / count), size=min(step, draws - start))
        yield times_drawn[:, patients].astype(float)


def weighted_scores(
    labels: np.ndarray, probabilities: np.ndarray, positive: int | None, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """`scores` for each row of (draws, n) `weights`, which say how often each image counts."""
    labels, probabilities = np.asarray(labels), np.asarray(probabilities, dtype=np.float64)
    predicted = probabilities.argmax(1)
    errors = (probabilities - np.eye(probabilities.shape[1])[labels]) ** 2
    total = weights.sum(1)
    found = {
        "accuracy": weights @ (predicted == labels) / total,
        "brier": weights @ (errors.sum(1) if positive is None else errors[:, positive]) / total,
    }
    classes = np.unique(labels) if positive is None else [positive]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        each = [_one_against_rest(labels == k, predicted == k, probabilities[:, k], weights) for k in classes]
        found |= {name: np.nanmean([one[name] for one in each], axis=0) for name in each[0]}
    return {name: found[name] for name in SCORES}


def _one_against_rest(
    truth: np.ndarray, called: np.ndarray, probability: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    hits, alarms = weights @ (truth & called), weights @ (~truth & called)
    positives, negatives = weights @ truth, weights @ ~truth
    # Weights of the true and false positives that each distinct threshold adds, from the strictest down.
    order = np.argsort(-probability, kind="stable")
    thresholds = np.flatnonzero(np.diff(probability[order], prepend=np.inf))
    new_true, new_false = (np.add.reduceat((weights * side)[:, order], thresholds, axis=1) for side in (truth, ~truth))
    true, false = new_true.cumsum(1), new_false.cumsum(1)
    if_positives, if_both = np.where(positives > 0, 1, np.nan), np.where(positives * negatives > 0, 1, np.nan)
    return {
        "f1": if_positives * 2 * hits / (positives + hits + alarms),
        "precision": if_positives * np.nan_to_num(hits / (hits + alarms)),
        "recall": hits / positives,
        "specificity": 1 - alarms / negatives,
        "auroc": (new_false * (true - new_true / 2)).sum(1) / (positives * negatives),
        "average_precision": np.nansum(new_true * true / (true + false), axis=1) / positives,
        "sensitivity_at_95_specificity": if_both * (true * (20 * false <= negatives[:, None])).max(1) / positives,
    }
