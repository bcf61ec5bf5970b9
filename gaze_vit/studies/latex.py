"""The summary as a LaTeX table that needs only booktabs."""

import math

import pandas as pd

from gaze_vit.studies.results import Results

_COLUMNS = {"f1": "F1", "precision": "Precision", "recall": "Recall", "specificity": "Specificity", "auroc": "AUROC"}
_COLUMNS |= {"average_precision": "AP", "sensitivity_at_95_specificity": r"Sens.\ at 95\%", "brier": "Brier"}
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "×": r"$\times$", "α": r"$\alpha$"}
)


def escape(text: str) -> str:
    return text.translate(_ESCAPES)


def latex_table(results: Results, caption: str) -> str:
    """Two lines a recipe: its scores, then their intervals."""
    rows = []
    for row in results.summary.query("folds > 0").to_dict("records"):
        # Braces keep a name that starts with [ or * from being read as part of the line break before it.
        name = "{" + escape(row["recipe"]) + "}" + (r"$^\dagger$" if row["needs_gaze_to_predict"] else "")
        cost = [f"{row['parameters'] / 1e6:.1f}M", escape(row["resolution"]), f"{row['seconds_per_fit']:.0f}"]
        means = [_number(row[score]) for score in _COLUMNS]
        ranges = [rf"\tiny {_number(row[f'{score}_low'])}--{_number(row[f'{score}_high'])}" for score in _COLUMNS]
        rows += [[name, *(cost if row["parameters"] else [""] * 3), *means], ["", "", "", "", *ranges]]
    if results.summary["needs_gaze_to_predict"].any():
        caption += " †Needs a reader's gaze at prediction time."
    table = pd.DataFrame(rows, columns=["Model", "Parameters", "Input", "Fit (s)", *_COLUMNS.values()])
    body = table.to_latex(index=False, column_format="lrrr" + "c" * len(_COLUMNS))
    start = [r"% Needs \usepackage{booktabs}", r"\begin{table*}", r"\centering\scriptsize\setlength{\tabcolsep}{3pt}"]
    return "\n".join([*start, rf"\caption{{{escape(caption)}}}", body + r"\end{table*}", ""])


def _number(value: float) -> str:
    return "n/a" if math.isnan(value) else f"{value:.3f}"
