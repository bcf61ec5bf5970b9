"""Stratified splits that keep each patient, and each set of copies, on one side."""

import logging
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from gaze_core.data.cohort import Cohort
from gaze_core.data.names import text_key
from gaze_core.errors import GazeError

PARTS = ("train", "validation", "test")
_HELD_OUT_ONE_IN = 5
_ATTEMPTS = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Split:
    """Positions in a cohort. `validation` and `test` may be empty."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def split_cohort(cohort: Cohort, seed: int = 0, validation: bool = True) -> Split:
    """Follow the `split` column, or else hold out a fifth for testing.

    An image whose patient or near copy the column holds out is in no part.
    Where the column names no validation images and `validation` is set, a fifth of the training part takes that role.
    """
    given = np.array([case.columns.get("split", "") for case in cohort.cases])
    train, chosen, test = (np.flatnonzero(given == part) for part in PARTS)
    if not given.any():
        train, test = hold_out(cohort, np.arange(len(cohort)), seed)
    given_count = len(train) + len(chosen)
    chosen = chosen[~np.isin(cohort.groups[chosen], cohort.groups[test])]
    train = train[~np.isin(cohort.groups[train], cohort.groups[[*chosen, *test]])]
    if left_out := given_count - len(train) - len(chosen):
        log.warning("Images left out, since the split holds out their patient or a near copy: %d.", left_out)
    if absent := set(range(len(cohort.classes))) - set(cohort.labels[train]):
        raise GazeError(
            f"No training image has the label '{cohort.classes[min(absent)]}'. Change the split, or remove that class."
        )
    if validation and not len(chosen):
        train, chosen = hold_out(cohort, train, seed)
    return Split(train, chosen, test)


def hold_out(cohort: Cohort, indices: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Part `indices` into the rest and about a fifth, with every class in both."""
    part = cohort.select(indices)
    patients = _patients_per_class(part)
    if patients.min() < 2:
        raise GazeError(
            f"Too few patients have the label '{cohort.classes[patients.argmin()]}'. Training, validation and test "
            "each need one, so a class needs at least 3. Near copies count as one. Add images, or merge or "
            "remove the class."
        )
    rest, held = _partition(part, min(_HELD_OUT_ONE_IN, len(set(part.groups))), seed, needed=1)[0]
    return indices[rest], indices[held]


def stratified_folds(cohort: Cohort, folds: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """(train, test) positions for each fold of a cross-validation, with every class on both sides of each."""
    patients = _patients_per_class(cohort)
    if not 2 <= folds <= patients.min():
        raise GazeError(
            f"--folds is {folds}, and {patients.min()} patients have the label '{cohort.classes[patients.argmin()]}'. "
            "Give at least 2 folds, and no more than the smallest class has patients."
        )
    return _partition(cohort, folds, seed, needed=folds)


def _patients_per_class(cohort: Cohort) -> np.ndarray:
    return np.array([len(set(cohort.groups[cohort.labels == k])) for k in range(len(cohort.classes))])


def _partition(cohort: Cohort, folds: int, seed: int, needed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Folds with every class on both sides, at least `needed` of them. scikit-learn does not promise that."""
    labels, classes = cohort.labels, len(cohort.classes)
    folds = min(folds, np.bincount(labels).max())
    random = np.random.RandomState(seed)
    for attempt in range(_ATTEMPTS):
        # A rare class may miss every fifth that also holds the others; larger parts have room for both.
        count = max(folds - attempt // 5, needed, 2)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            found = StratifiedGroupKFold(count, shuffle=True, random_state=random).split(labels, labels, cohort.groups)
            whole = [pair for pair in found if all(len(set(labels[side])) == classes for side in pair)]
        if len(whole) >= needed:
            return whole
    raise GazeError(
        "The patients cannot be split so that every part has every class. Add patients, or use fewer folds."
    )


def part_counts(name: str, part: Cohort) -> dict[str, int]:
    return {f"{name}_images": len(part), f"{name}_patients": len({text_key(case.patient) for case in part.cases})}
