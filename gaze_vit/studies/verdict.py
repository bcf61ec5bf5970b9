"""Did gaze help? The planned comparisons, their answer in words, and the paper's own tests beside them."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gaze_core.scores import LOWER_IS_BETTER, SCORES
from gaze_vit.studies.protocol import Condition, Control
from gaze_vit.studies.results import Results
from gaze_vit.studies.statistics import LEVEL, PairedTest, cohens_d, corrected_t_test, holm, mann_whitney, sample_size

KINDS = {"twin": "gaze-free twin", "rival": "gaze-free rival", "mean": "mean-heatmap control"}


@dataclass(frozen=True)
class Comparison:
    """A method's endpoint minus its control's, over the `folds` that both finished.

    `outcome` is "better", "worse" or "undetected", by the Holm-adjusted p.
    """

    method: str
    control: Control
    folds: int
    test: PairedTest
    p_holm: float
    outcome: str


@dataclass(frozen=True)
class Answer:
    """One method's verdict: a sentence, and the figures behind it. `tone` is "good", "warning" or empty."""

    headline: str
    detail: str = ""
    tone: str = ""


def compare(results: Results) -> list[Comparison]:
    """Each gaze method against each of its controls, adjusted as one family."""
    planned = [
        (condition.name, control)
        for condition in results.conditions
        for control in condition.controls
        if control.condition
    ]
    differences = [_differences(results, method, str(control.condition)) for method, control in planned]
    ratios = {one.name: _test_to_train(results, one) for one in results.conditions}
    tests = [
        corrected_t_test(d, results.folds_a_repeat, ratios[method]) if len(d) > 1 else None
        for (method, _), d in zip(planned, differences, strict=True)
    ]
    # A comparison lost to failed fits still counts in the family.
    adjusted = holm([test.p if test else 1.0 for test in tests]).tolist()
    gain = -1 if results.endpoint in LOWER_IS_BETTER else 1
    return [
        Comparison(
            *pair, len(d), test, p, "undetected" if p >= LEVEL else "better" if gain * test.difference > 0 else "worse"
        )
        for pair, d, test, p in zip(planned, differences, tests, adjusted, strict=True)
        if test
    ]


def _test_to_train(results: Results, condition: Condition) -> float:
    splits = [fold.split(condition) for fold in results.folds]
    return sum(len(split.test) for split in splits) / sum(len(split.train) for split in splits)


def _differences(results: Results, method: str, control: str) -> list[float]:
    """The endpoint's difference in each fold, on the images that both scored."""
    ours, theirs = results.tested(method), results.tested(control)
    found = []
    for pair in ((ours[fold], theirs[fold]) for fold in ours if fold in theirs):
        first, second = (
            one.where(np.isin(one.at, other.at)).scores(results.cohort.labels, results.positive)[results.endpoint]
            for one, other in (pair, pair[::-1])
        )
        found.append(first - second)
    return [difference for difference in found if not math.isnan(difference)]


def comparison_table(comparisons: list[Comparison], endpoint: str) -> pd.DataFrame:
    rows = [
        (
            c.method,
            c.control.condition,
            KINDS[c.control.kind],
            endpoint,
            c.folds,
            *vars(c.test).values(),
            c.p_holm,
            c.outcome,
        )
        for c in comparisons
    ]
    names = ["recipe", "against", "kind", "endpoint", "folds", "difference", "low", "high", "p", "p_holm", "outcome"]
    return pd.DataFrame(rows, columns=names)


def answers(results: Results, comparisons: list[Comparison]) -> list[Answer]:
    """The verdict on each gaze method."""
    methods = [condition for condition in results.conditions if condition.controls]
    if not methods:
        return [Answer("No recipe here trained on the images' own gaze, so this study cannot say whether gaze helps.")]
    return [
        _answer(results, condition, {c.control: c for c in comparisons if c.method == condition.name})
        for condition in methods
    ]


def _answer(results: Results, condition: Condition, made: dict[Control, Comparison]) -> Answer:
    twin, rivals, mean = (
        {
            made[control].outcome if control in made else "absent"
            for control in condition.controls
            if control.kind == kind
        }
        for kind in KINDS
    )
    tone = ""
    if "worse" in twin | rivals:
        headline, tone = "the model with gaze did worse than one without", "warning"
    elif "undetected" in twin | rivals:
        headline = "no detectable difference between training with gaze and without"
    elif "absent" in (rivals or twin):
        headline = "no verdict, for want of a gaze-free model to compare with"
    else:
        headline = {
            "better": "gaze helped, and by more than the mean heatmap did",
            "undetected": "gaze helped, but with no detectable difference from the mean heatmap",
            "worse": "gaze helped, but the mean heatmap helped more",
            "absent": "gaze helped; whether the mean heatmap would do as well was not tested",
        }[mean.pop()]
        tone = "good"
        if results.protocol == "paper":
            headline, tone = f"by the paper's optimistic protocol, {headline}", "warning"
    details = [
        _figures(results, made[control]) if control in made else _absent(control) for control in condition.controls
    ]
    if condition.needs_gaze:
        details.append("This model needs a reader's gaze on each new image, and that gaze may carry her diagnosis.")
    return Answer(f"{condition.name}: {headline}.", " ".join(details), tone)


def _figures(results: Results, c: Comparison) -> str:
    test = c.test
    spread = "the same in every fold" if math.isnan(test.low) else f"95% interval {test.low:+z.3f} to {test.high:+z.3f}"
    partial = f"; only {c.folds} of {len(results.folds)} folds" if c.folds < len(results.folds) else ""
    return (
        f"Against its {KINDS[c.control.kind]} ({c.control.condition}), the difference in "
        f"{SCORES[results.endpoint]} is {test.difference:+z.3f} ({spread}; adjusted {p_text(c.p_holm)}{partial})."
    )


def _absent(control: Control) -> str:
    if control.condition:
        return f"Too few folds finished to compare it with its {KINDS[control.kind]} ({control.condition})."
    return f"Its {KINDS[control.kind]} was not run: add --controls."


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def papers_tests(results: Results, pairs: Iterable[tuple[str, str]] | None = None) -> pd.DataFrame:
    """Mann-Whitney's U, Cohen's d and the sample size for 80% power, on the folds' F1; by default for all pairs."""
    f1 = {condition.name: results.by_fold(condition.name, "f1") for condition in results.conditions}
    rows = []
    for first, second in itertools.combinations(f1, 2) if pairs is None else pairs:
        if min(len(f1[first]), len(f1[second])) > 1:
            d = cohens_d(f1[first], f1[second])
            rows.append((first, second, *mann_whitney(f1[first], f1[second]), d, sample_size(d)))
    return pd.DataFrame(rows, columns=["recipe", "against", "u", "p", "cohens_d", "per_group_for_80_power"])
