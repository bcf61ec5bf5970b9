"""The study's figures. Build and save them inside `figure_style()`."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gaze_core.scores import SCORES
from gaze_vit.pages import PALETTE
from gaze_vit.studies.curves import FALSE_POSITIVE_RATES, calibration, mean_roc, operating_points
from gaze_vit.studies.protocol import Condition
from gaze_vit.studies.results import Results
from gaze_vit.studies.statistics import POWER, cohens_d, power, sample_size
from gaze_vit.studies.verdict import Comparison

_GREY = "#8a939e"


def draw_figures(results: Results, comparisons: list[Comparison]) -> dict[str, Figure]:
    """Each figure that the results support, by its file's stem."""
    if not results.models:
        return {}
    drawn = {"violin": violin(results), "roc": roc(results), "calibration": reliability(results)}
    if effects := _effects(results, comparisons):
        drawn["power"] = power_curves(effects, len(results.folds))
    if results.cohort.synthetic:
        for figure in drawn.values():
            figure.suptitle("Synthetic data", color=_GREY, fontsize="small", x=0.01, ha="left")
    return drawn


def _styles() -> Iterator[dict[str, Any]]:
    dashes = itertools.cycle(("-", "--", ":", "-."))
    return ({"color": colour, "linestyle": dash} for dash in dashes for colour in PALETTE[:-1])


def _styled(results: Results) -> Iterator[tuple[Condition, dict[str, Any]]]:
    return zip(results.models, _styles(), strict=False)


def violin(results: Results) -> Figure:
    """The paper's Figure 3, the folds' F1, beside the endpoint. A recipe keeps its colour in every figure."""
    colours = {condition: style["color"] for condition, style in _styled(results)}
    finished = [
        condition for condition in results.conditions if results.fits.chosen[condition.name] and not condition.variant
    ]
    conditions = [
        condition for condition in finished if condition in colours
    ] or finished  # The majority class would squeeze the others.
    shown = list(dict.fromkeys(["f1", results.endpoint]))
    figure = Figure(figsize=(9, 1 + 0.42 * len(conditions)))
    panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    for axes, score in zip(panels, shown, strict=True):
        for row, condition in enumerate(conditions):
            values, colour = results.by_fold(condition.name, score), colours.get(condition, _GREY)
            if len(set(values.round(9))) > 1:
                body = axes.violinplot([values], [row], orientation="horizontal", widths=0.8, showextrema=False)
                body["bodies"][0].set(facecolor=colour, alpha=0.3)
            if len(values):
                axes.scatter(values, row + np.linspace(-0.15, 0.15, len(values)), s=9, color=colour)
                axes.vlines(np.median(values), row - 0.3, row + 0.3, color="black", linewidth=1.2)
        axes.set_xlabel(f"{SCORES[score]} in each test fold")
        axes.grid(axis="x", alpha=0.3)
    panels[0].set_yticks(range(len(conditions)), [condition.name for condition in conditions])
    panels[0].set_ylim(len(conditions) - 0.4, -0.6)
    return figure


def _square(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7.5, 4.6))
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=_GREY, linewidth=0.8)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x_label, ylabel=y_label)
    return figure, axes


def _legend(figure: Figure) -> Figure:
    figure.legend(loc="outside right center", fontsize="small")
    return figure


def roc(results: Results) -> Figure:
    figure, axes = _square("1 − specificity", "Sensitivity")
    for condition, style in _styled(results):
        curve = mean_roc(results.tested(condition.name).values(), results.cohort.labels, results.positive)
        axes.plot([0, *FALSE_POSITIVE_RATES], [0, *curve], label=condition.name, linewidth=1.3, **style)
    points = operating_points(results.cohort, results.positive)
    others = "other readers" if any(point.expert for point in points) else "readers"
    for expert, label, face in ((True, "experts", "black"), (False, others, "white")):
        if own := [(1 - point.specificity, point.sensitivity) for point in points if point.expert == expert]:
            x, y = np.transpose(own)
            axes.scatter(x, y, label=label, facecolor=face, edgecolor="black", s=28, zorder=3)
    return _legend(figure)


def reliability(results: Results) -> Figure:
    if results.positive is None:
        figure, axes = _square("Probability given to the predicted class", "Share that were right")
    else:
        name = results.cohort.classes[results.positive]
        figure, axes = _square(f"Predicted probability of {name}", f"Share that were {name}")
    for condition, style in _styled(results):
        bins = calibration(results.tested(condition.name).values(), results.cohort.labels, results.positive)
        axes.plot(*bins.T, marker="o", markersize=4, label=condition.name, linewidth=1.3, **style)
    return _legend(figure)


def _effects(results: Results, comparisons: list[Comparison]) -> dict[str, float]:
    """Cohen's d on F1 for each planned comparison."""
    pairs = [(c.method, str(c.control.condition)) for c in comparisons]
    found = {f"{a} against {b}": cohens_d(results.by_fold(a, "f1"), results.by_fold(b, "f1")) for a, b in pairs}
    return {name: d for name, d in found.items() if not np.isnan(d)}


def power_curves(effects: dict[str, float], evaluations: int) -> Figure:
    figure = Figure(figsize=(9, 3.8))
    axes = figure.subplots()
    needed = np.nan_to_num([sample_size(d) for d in effects.values()], nan=200).max()
    sizes = np.linspace(2, max(2 * evaluations, min(1.3 * needed, 200), 20), 100)
    for (name, d), style in zip(effects.items(), _styles(), strict=False):
        axes.plot(sizes, power(d, sizes), label=f"{name} (d = {d:z.2f})", **style)
    axes.axhline(POWER, color=_GREY, linewidth=0.8)
    axes.axvline(evaluations, color=_GREY, linewidth=0.8, linestyle=":", label="this study")
    axes.set(ylim=(0, 1.02), xlabel="Independent evaluations of each model", ylabel="Power")
    return _legend(figure)
