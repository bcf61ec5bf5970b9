"""The classification scores as an `evaluate` metric. It needs no network."""

from typing import Any

import datasets
import evaluate
import numpy as np

from gaze_core.training.scores import scores


class ClassificationScores(evaluate.Metric):
    """`compute(predictions=probabilities, references=labels, positive=1)` gives every one of `scores.SCORES`."""

    def _info(self) -> evaluate.MetricInfo:
        features = {"predictions": datasets.List(datasets.Value("float64")), "references": datasets.Value("int64")}
        return evaluate.MetricInfo(
            description="Accuracy, F1, precision, recall, AUROC and more, from class probabilities.",
            citation="",
            inputs_description="`positive` is the positive class's index, or None for macro averages.",
            features=datasets.Features(features),
        )

    def _compute(self, predictions: Any, references: Any, positive: int | None = None) -> dict[str, float]:
        return scores(np.array(list(references)), np.array(list(predictions)), positive)
