"""The endpoint within the groups that the label sheet's other columns define."""

import numpy as np
import pandas as pd

from gaze_core.data.cohort import Cohort
from gaze_core.data.names import text_key
from gaze_core.data.tables import is_missing
from gaze_vit.studies.results import Results

MAX_GROUPS = 8
MIN_PATIENTS = 5
_RANGES = 3


def find_subgroups(cohort: Cohort) -> dict[tuple[str, str], np.ndarray]:
    """A mask for each (column, group). A column with many numbers is cut in three, and free text is passed over.

    A group of a few patients says nothing and could identify them, so it is left out.
    """
    sheet = pd.DataFrame([dict(case.columns) for case in cohort.cases]).drop(columns="split", errors="ignore")
    found = {}
    for column in sheet:
        cells = sheet[column].fillna("")
        groups = _groups(cells[~is_missing(cells)])
        if not 2 <= groups.nunique() <= MAX_GROUPS:
            continue
        for name, members in groups.groupby(groups, observed=True).groups.items():
            if len(set(cohort.groups[members])) >= MIN_PATIENTS:
                found[str(column), str(name)] = sheet.index.isin(members)
    return found


def _groups(cells: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(cells.str.replace(",", ".").str.replace("−", "-"), errors="coerce")
    if numbers.notna().all() and numbers.nunique() > MAX_GROUPS:
        ranges = pd.qcut(numbers, _RANGES, labels=False, duplicates="drop")
        names = [f"{values.min():g} to {values.max():g}" for _, values in numbers.groupby(ranges)]
        return ranges.astype("category").cat.rename_categories(names)
    return cells.groupby(cells.map(text_key)).transform(lambda spellings: spellings.mode()[0])


def subgroup_table(results: Results) -> pd.DataFrame:
    """A row for each group and recipe: the mean over the folds, as in the summary, where the score is defined.

    A group of one class, such as mild disease, has no AUROC. It shows the share that was classified correctly.
    """
    rows = []
    for (column, group), mask in find_subgroups(results.cohort).items():
        counts = int(mask.sum()), len(set(results.cohort.groups[mask]))
        endpoint = results.endpoint if len(set(results.cohort.labels[mask])) > 1 else "accuracy"
        for condition in results.models:
            parts = [
                part.where(mask[part.at]) for part in results.tested(condition.name).values() if mask[part.at].any()
            ]
            found = results.estimates(parts)
            values = [found[endpoint + end] for end in ("", "_low", "_high")]
            rows.append((column, group, *counts, condition.name, endpoint, *values))
    names = ["column", "group", "images", "patients", "recipe", "endpoint", "value", "low", "high"]
    return pd.DataFrame(rows, columns=names)
