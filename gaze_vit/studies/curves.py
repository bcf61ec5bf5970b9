"""What the ROC and calibration figures show: the models' curves, and the readers' own operating points."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_curve

from gaze_core.data.cohort import Cohort
from gaze_core.data.scanpaths import is_correct
from gaze_vit.studies.protocol import Scored

FALSE_POSITIVE_RATES = np.linspace(0, 1, 401)
CALIBRATION_BINS = 5
MIN_READINGS_A_CLASS = 3


def mean_roc(parts: Iterable[Scored], labels: np.ndarray, positive: int | None) -> np.ndarray:
    """The mean sensitivity at `FALSE_POSITIVE_RATES`, over folds and, without a `positive`, over classes.

    The area under it is the table's AUROC.
    """
    curves = []
    for part in parts:
        for k in range(part.probabilities.shape[1]) if positive is None else [positive]:
            truth = labels[part.at] == k
            if 0 < truth.sum() < len(truth):
                curves.append(np.interp(FALSE_POSITIVE_RATES, *roc_curve(truth, part.probabilities[:, k])[:2]))
    return np.mean(curves or [FALSE_POSITIVE_RATES * np.nan], axis=0)


def calibration(parts: Iterable[Scored], labels: np.ndarray, positive: int | None) -> np.ndarray:
    """(bins, 2): the mean probability and how often it came true, in bins of about equal count.

    The probability is that of the class `positive`, or without one that of the predicted class.
    """
    at, probabilities = (np.concatenate(side) for side in zip(*((p.at, p.probabilities) for p in parts), strict=True))
    claimed = probabilities.argmax(1) if positive is None else positive
    pairs = np.column_stack([probabilities[np.arange(len(at)), claimed], labels[at] == claimed])
    edges = np.quantile(pairs[:, 0], np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1])
    bins = np.searchsorted(edges, pairs[:, 0])
    return np.array([pairs[bins == number].mean(0) for number in np.unique(bins)])


@dataclass(frozen=True)
class OperatingPoint:
    """One reader's scores on the images that she read. It carries no name."""

    expert: bool
    sensitivity: float
    specificity: float


def operating_points(cohort: Cohort, positive: int | None) -> list[OperatingPoint]:
    """A point for each reader who gave a conclusion on enough images of every class; macro averages for many."""
    classes = range(len(cohort.classes))
    rows = defaultdict(list)
    for case in cohort.cases:
        for reading in case.readings:
            if reading.diagnosis is not None or (reading.score is not None and positive is not None):
                calls = [is_correct(reading, k, cohort.classes, positive) for k in classes]
                rows[reading.reader, reading.role == "expert"].append((case.label, *calls))
    points = []
    for (_, expert), own in rows.items():
        table = np.array(own, dtype=int)
        truth, called = table[:, 0], table[:, 1:]
        if np.bincount(truth, minlength=len(classes)).min() < MIN_READINGS_A_CLASS:
            continue
        recall = [called[truth == k, k].mean() for k in classes]
        if positive is None:
            pair = np.mean(recall), np.mean([1 - called[truth != k, k].mean() for k in classes])
        else:
            pair = recall[positive], recall[1 - positive]
        points.append(OperatingPoint(expert, float(pair[0]), float(pair[1])))
    return points
