"""How well one property of an image, or one column of its row, predicts the label with no look at the anatomy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from gaze_core.data.cohort import Cohort
from gaze_core.data.names import text_key
from gaze_core.data.tables import is_missing

STRONG_AUROC = 0.7
_CHANCE = 0.05
_FOLDS, _BINS, _MAX_CLASSES = 5, 8, 50
_FORMATS = {".jpeg": ".jpg", ".jfif": ".jpg", ".tiff": ".tif", ".dicom": ".dcm"}


@dataclass(frozen=True)
class Shortcut:
    """`auroc` is for `label` against the other classes. `strong` means high, and beyond what chance would give."""

    name: str
    in_pixels: bool
    label: str
    auroc: float
    strong: bool


def find_shortcuts(cohort: Cohort) -> list[Shortcut]:
    """Every property and column that varies, the most predictive first."""
    counts = np.bincount(cohort.labels, minlength=len(cohort.classes))
    classes = np.argsort(-counts, kind="stable")[: min(_MAX_CLASSES, np.count_nonzero(counts))]
    if len(classes) < 2:
        return []
    classes = classes.max(keepdims=True) if len(classes) == 2 else classes
    patients = cohort.groups.max() + 1
    folds = np.random.default_rng(0).permutation(patients)[cohort.groups] % _FOLDS
    properties = _image_properties(cohort)
    varying = {name: values for name, values in (properties | _columns(cohort)).items() if values.nunique(False) > 1}
    # Each is tried in rising order, falling order and by category, for each class.
    limit = stats.norm.isf(_CHANCE / (3 * len(classes) * max(len(varying), 1))) / max(patients - 1, 1) ** 0.5
    found = []
    for name, values in varying.items():
        trials = [
            (*_separation(scores, cohort.labels == label), cohort.classes[label])
            for label in classes
            for scores in _predictions(values, cohort.labels == label, folds)
        ]
        convincing = [trial for trial in trials if trial[0] >= STRONG_AUROC and trial[1] >= limit]
        auroc, _, label = max(convincing or trials)
        found.append(Shortcut(name, name in properties, label, auroc, bool(convincing)))
    return sorted(found, key=lambda shortcut: -shortcut.auroc)


def _image_properties(cohort: Cohort) -> dict[str, pd.Series]:
    width, height = np.array([case.size for case in cohort.cases], dtype=float).T
    suffixes = [case.path.suffix.lower() for case in cohort.cases]
    return {
        "image width": pd.Series(width),
        "image height": pd.Series(height),
        "aspect ratio": pd.Series(width / height).round(2),
        "file format": pd.Series([_FORMATS.get(suffix, suffix) for suffix in suffixes]),
    }


def _columns(cohort: Cohort) -> dict[str, pd.Series]:
    """Whether an image has gaze, and the label sheet's other columns: as numbers or dates where all cells are."""
    found = {"having gaze": pd.Series(cohort.has_gaze.astype(float))}
    for name, cells in pd.DataFrame([case.columns for case in cohort.cases], dtype="str").items():
        cells = cells.mask(is_missing(cells))
        numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
        if numbers.count() < cells.count():
            numbers = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True).rank()
        is_ordered = numbers.count() == cells.count()
        found[f"column '{name}'"] = numbers.astype(float) if is_ordered else cells.map(text_key, na_action="ignore")
    return found


def _predictions(values: pd.Series, is_class: np.ndarray, folds: np.ndarray) -> list[np.ndarray]:
    """Scores for the class: a number itself, both ways up, and the class's share among others of that category.

    The share comes from other patients, or a column of ids would predict everything.
    """
    scores = []
    if values.dtype == float:
        ranks = values.fillna(values.median()).rank().to_numpy()
        scores += [ranks, -ranks]
        if values.nunique() > _BINS:
            values = np.ceil(values.rank(pct=True) * _BINS)
    codes, categories = pd.factorize(values, use_na_sentinel=False)
    shares = np.zeros(len(codes))
    for fold in range(_FOLDS):
        if (known := folds != fold).any():
            excess = np.bincount(codes[known], is_class[known] - is_class[known].mean(), len(categories))
            shares[~known] = (excess / (np.bincount(codes[known], minlength=len(categories)) + 1))[codes[~known]]
    return [*scores, shares]


def _separation(scores: np.ndarray, is_class: np.ndarray) -> tuple[float, float]:
    """The AUROC, and the correlation of the scores' ranks with the class, whose spread under chance is known."""
    ranks = stats.rankdata(scores)
    if np.ptp(ranks) == 0:
        return 0.5, 0.0
    auroc = (ranks[is_class].mean() - ranks[~is_class].mean()) / len(ranks) + 0.5
    return float(auroc), float(np.corrcoef(ranks, is_class)[0, 1])
