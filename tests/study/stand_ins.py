"""Cohorts without pixels and classifiers without training, so that thousands of fits take seconds."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from gaze_core.data.cohort import Case, Cohort
from gaze_vit.studies.protocol import Candidate, Condition, Control, Outcome, Scored, make_folds, run_protocol
from gaze_vit.studies.results import Results

FACTS = {"parameters": 1000, "resolution": "8×8", "seconds": 1.0, "epoch": 1, "epoch_picked_by": "loss"}


def cohort_of(labels, eyes=2, classes=("healthy", "glaucoma"), columns=lambda i: {}, readings=lambda i: ()):
    cases = [
        Case(f"{i}.png", Path(f"{i}.png"), int(label), f"P{i // eyes}", readings(i), columns(i))
        for i, label in enumerate(labels)
    ]
    return Cohort(tuple(cases), classes)


def nearest_mean(features, labels):
    """A `run` for the protocol. A candidate's recipe is a key of `features`, which holds (images, n) arrays."""

    def fit(job):
        x, split = features[job.candidate.recipe], job.split
        healthy, ill = (x[split.train][labels[split.train] == k].mean(0) for k in (0, 1))
        p = expit((x - (healthy + ill) / 2) @ (ill - healthy))
        validation, test = (Scored(at, np.column_stack([1 - p[at], p[at]])) for at in (split.validation, split.test))
        return Outcome(validation, test, FACTS)

    return lambda jobs: {job: fit(job) for job in jobs}


def method_and_controls(choices=1):
    """Conditions whose features have the keys ("own", k), ("none", 0) and ("mean", k)."""

    def candidates(name, count):
        return [Candidate((name, k), {"alpha": k}) for k in range(count)]

    controls = [Control("twin", "none"), Control("mean", "mean")]
    return [
        Condition("own", candidates("own", choices), controls=controls),
        Condition("none", candidates("none", 1)),
        Condition("mean", candidates("mean", choices)),
    ]


def features_for(conditions, labels, random, signal=lambda recipe: 0.4):
    """Five features a candidate, which the classes shift by `signal`. A patient's two eyes share most of the noise."""

    def noise():
        return 0.8 * random.normal(size=(len(labels) // 2, 5)).repeat(2, 0) + 0.6 * random.normal(size=(len(labels), 5))

    return {
        c.recipe: signal(c.recipe) * labels[:, None] + noise() for condition in conditions for c in condition.candidates
    }


def run_stand_in(cohort, conditions, features, protocol="nested", folds=None, **settings):
    folds = folds or make_folds(cohort, 5, 2, protocol, 0)
    fits = run_protocol(conditions, folds, protocol, cohort.labels, 1, nearest_mean(features, cohort.labels))
    return Results(cohort, 1, conditions, folds, fits, protocol, **settings)
