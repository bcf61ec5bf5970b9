"""One fit of a study, from its job to its outcome."""

import os
import shutil
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from transformers import TrainerCallback

from gaze_core.data.cohort import Cohort
from gaze_core.files import replacing
from gaze_core.scores import GAZE_AGREEMENT
from gaze_core.training.devices import device_name
from gaze_vit.studies.protocol import Job, Outcome, Scored
from gaze_vit.training.fitting import fit

_PACKAGES = ("gaze-vit", "torch", "transformers", "accelerate", "numpy", "scipy", "scikit-learn", "pillow")


class StepClock(TrainerCallback):
    """The `seconds` of each training step: forward, backward and the optimizer, without fetching the batch."""

    def __init__(self) -> None:
        self.seconds: list[float] = []

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._began = time.perf_counter()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.seconds.append(time.perf_counter() - self._began)


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def make_fit(job: Job, cohort: Cohort, weights: Path | None) -> Outcome:
    """Train and predict, and save the model in `weights` if that is given."""
    if job.candidate.recipe is None:
        return _majority(job, cohort)
    clock, began = StepClock(), time.perf_counter()
    fitted = fit(job.candidate.recipe.with_settings(seed=job.fold.seed), cohort, job.split, callbacks=[clock])
    fitted_at = time.perf_counter()
    validation = Scored(fitted.split.validation, fitted.validation_probabilities)
    predicting = time.perf_counter() - fitted_at + fitted.results.get("test_runtime", 0)
    predicting += sum(entry.get("eval_runtime", 0) for entry in fitted.trainer.state.log_history)
    facts = {
        "parameters": fitted.trainer.model.num_parameters(),
        "resolution": "×".join(map(str, fitted.method.size)),
        "epoch": float(fitted.results["chosen_epoch"]),
        "epoch_picked_by": fitted.method.metric_for_best_model,
        "seconds": time.perf_counter() - began,
        "step_seconds": sum(clock.seconds),
        "prediction_seconds": predicting,
        **{name: fitted.results.get(f"test_{name}") for name in GAZE_AGREEMENT},
        "device": device_name(fitted.method.device),
        "process": os.getpid(),
        "versions": versions(),
    }
    if weights:
        weights.parent.mkdir(exist_ok=True)
        shutil.rmtree(weights, ignore_errors=True)
        with replacing(weights) as partial:
            fitted.trainer.save_model(str(partial))
    return Outcome(validation, Scored(fitted.split.test, fitted.test_probabilities), facts)


def _majority(job: Job, cohort: Cohort) -> Outcome:
    split = job.split
    shares = np.bincount(cohort.labels[split.train], minlength=len(cohort.classes)) / len(split.train)
    validation, test = (Scored(at, np.tile(shares, (len(at), 1))) for at in (split.validation, split.test))
    return Outcome(validation, test, {"parameters": 0, "seconds": 0.0, "step_seconds": 0.0})
