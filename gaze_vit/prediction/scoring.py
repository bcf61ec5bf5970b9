"""Held-out scores with their intervals, as results and as text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gaze_core.data.cohort import Cohort
from gaze_core.scores import GAZE_AGREEMENT, SCORES, estimates, scores

_EYES = ("OD", "OS")


def held_out_results(cohort: Cohort, probabilities: np.ndarray, positive: int | None) -> dict[str, Any]:
    """Each score as `test_<score>`, with `_low` and `_high`, and for each eye as `test_<score>_od` and `_os`."""
    found = estimates([(np.arange(len(cohort)), probabilities)], cohort, positive)
    results = {f"test_{name}": value for name, value in found.items()}
    results["test_majority_accuracy"] = float(np.bincount(cohort.labels).max() / len(cohort))
    for eye in _EYES:
        if (chosen := np.array([case.columns.get("eye") == eye for case in cohort.cases])).any():
            found = scores(cohort.labels[chosen], probabilities[chosen], positive) | {"images": int(chosen.sum())}
            results |= {f"test_{name}_{eye.lower()}": value for name, value in found.items()}
    return results


def prediction_table(images: Sequence[str], probabilities: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """`image`, `label` (the most probable class) and `p_<class>`."""
    table = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes])
    table.insert(0, "label", [classes[number] for number in probabilities.argmax(1)])
    table.insert(0, "image", list(images))
    return table


def summary(results: Mapping[str, Any]) -> str:
    """What `train` and `evaluate` print."""
    lines = ["Synthetic data: these scores say nothing about real images."] if results.get("synthetic_data") else []
    positive = results.get("positive_label")
    lines.append(f"Positive class: {positive}" if positive else "Scores are macro averages over the classes.")
    if not results.get("test_images"):
        return "\n".join([*lines, "There are no test images, so there are no test scores.", *results["notes"]])
    eyes = [eye.lower() for eye in _EYES if f"test_images_{eye.lower()}" in results]
    lines.append(f"Tested on {results['test_images']} images of {results['test_patients']} patients.\n")
    heads = "".join(f"{eye.upper()} (n={results[f'test_images_{eye}']})".rjust(13) for eye in eyes)
    lines.append(f"{'':30} score  95% interval  {heads}".rstrip())
    for name in dict.fromkeys(("accuracy", *SCORES, *GAZE_AGREEMENT, "majority_accuracy")):
        if (key := f"test_{name}") in results:
            span = f"{_number(results[f'{key}_low'])} to {_number(results[f'{key}_high'])}" if name in SCORES else ""
            by_eye = "".join(f"{_number(results[f'{key}_{eye}']):>13}" for eye in eyes if name in SCORES)
            lines.append(f"{name:30} {_number(results[key])}  {span:14}{by_eye}".rstrip())
    return "\n".join([*lines, *results["notes"]])


def _number(value: float) -> str:
    return "    -" if np.isnan(value) else f"{value:z.3f}"
