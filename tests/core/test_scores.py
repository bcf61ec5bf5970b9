"""The scores against scikit-learn's."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from gaze_core.data.cohort import Case, Cohort
from gaze_core.scores import estimates, patient_weights, scores


def sample(seed, classes):
    random = np.random.default_rng(seed)
    counts = random.integers(1, 5, (40, classes))  # With many ties.
    return np.r_[np.arange(classes), random.integers(0, classes, 40 - classes)], counts / counts.sum(1, keepdims=True)


@given(st.integers(0, 10_000), st.sampled_from([0, 1]))
def test_two_classes(seed, positive):
    labels, probabilities = sample(seed, 2)
    truth, called, chance = labels == positive, probabilities.argmax(1) == positive, probabilities[:, positive]
    false, true, _ = metrics.roc_curve(truth, chance, drop_intermediate=False)
    assert scores(labels, probabilities, positive) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, called),
            "f1": metrics.f1_score(truth, called),
            "precision": metrics.precision_score(truth, called, zero_division=0),
            "recall": metrics.recall_score(truth, called),
            "specificity": metrics.recall_score(~truth, ~called),
            "auroc": metrics.roc_auc_score(truth, chance),
            "average_precision": metrics.average_precision_score(truth, chance),
            "sensitivity_at_95_specificity": true[false <= 0.05].max(),
            "brier": metrics.brier_score_loss(truth, chance),
        }
    )


def test_many_classes_are_macro_averaged():
    labels, probabilities = sample(0, 4)
    found = scores(labels, probabilities, None)
    assert found["f1"] == pytest.approx(metrics.f1_score(labels, probabilities.argmax(1), average="macro"))
    assert found["auroc"] == pytest.approx(metrics.roc_auc_score(labels, probabilities, multi_class="ovr"))


def test_the_bootstrap_draws_whole_patients(monkeypatch):
    (labels, probabilities), patients = sample(1, 2), np.arange(40) // 2
    weights = next(patient_weights(patients, 50, seed=0)).astype(int)
    assert (weights[:, ::2] == weights[:, 1::2]).all() and (weights.sum(1) == 40).all()
    expected = [metrics.roc_auc_score(labels.repeat(row), probabilities[:, 1].repeat(row)) for row in weights]
    monkeypatch.setattr("gaze_core.scores.DRAWS", 50)
    cases = tuple(Case(str(n), Path(), label, str(n // 2)) for n, label in enumerate(labels))
    found = estimates([(np.arange(40), probabilities)], Cohort(cases, ("a", "b")), 1)
    assert [found["auroc_low"], found["auroc_high"]] == pytest.approx(np.percentile(expected, [2.5, 97.5]))
