"""From a recipe and a split to a trained model. `train`, `study` and `demo` all come through here."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax
from transformers import PrinterCallback, ProgressCallback, set_seed

from gaze_core.data.cache import Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.labels import positive_index
from gaze_core.data.splits import Split
from gaze_core.errors import GazeError
from gaze_core.training.checkpoints import KeepBest, last_checkpoint
from gaze_core.training.scores import SCORES
from gaze_vit.progress import Progress
from gaze_vit.recipe import Recipe
from gaze_vit.run_folder import LAST, begin_run

_MEASURES = (*SCORES, "loss", "label_loss", "alignment_loss", "gaze_cc", "class_token_gaze_cc")


@dataclass(eq=False)
class Fit:
    """A trained model, in `trainer`. `split` lacks the cases that the model must not be scored on."""

    trainer: Any
    cohort: Cohort
    split: Split
    size: Size
    seconds: float
    results: dict[str, Any]
    test_probabilities: np.ndarray

    @cached_property
    def validation_probabilities(self) -> np.ndarray:
        if np.array_equal(self.split.validation, self.split.test):
            return self.test_probabilities
        return _predict(self.trainer, self.cohort.select(self.split.validation))[0]

    @property
    def epoch(self) -> float:
        """The epoch whose weights the model has."""
        return float(self.results["chosen_epoch"])

    @property
    def parameters(self) -> int:
        return int(self.trainer.model.num_parameters())


def fit(
    recipe: Recipe, cohort: Cohort, split: Split, output_dir: Path | None = None, callbacks: Sequence[Any] = ()
) -> Fit:
    """Train on `split.train`, choose the epoch on `split.validation`, and predict `split.test`.

    `output_dir` gets the recipe, the split and the checkpoints. Without it, nothing is written or printed.
    """
    started = time.perf_counter()
    args = recipe.arguments(output_dir)
    positive_index(cohort.classes, args.positive_label)
    method = recipe.method_class(args)
    set_seed(args.seed)
    model, processor = method.build(cohort, split)
    barred = method.unscorable(model.config, cohort)
    split = Split(split.train, *(part[~barred[part]] for part in (split.validation, split.test)))
    training, validation, test = (cohort.select(part) for part in (split.train, split.validation, split.test))
    if args.eval_strategy != "no" and not len(validation):
        raise GazeError("No validation image is left to choose the epoch. Add some, or pass --eval_strategy no.")
    if (args.metric_for_best_model or "loss").removeprefix("eval_") not in _MEASURES:
        raise GazeError(
            f"--metric_for_best_model is '{args.metric_for_best_model}'. Name one of {', '.join(_MEASURES)}."
        )
    trainer = method.Trainer(
        model, args, train_dataset=training, eval_dataset=validation, processing_class=processor, callbacks=[*callbacks]
    )
    for noisy in (PrinterCallback, ProgressCallback):
        trainer.remove_callback(noisy)
    if args.metric_for_best_model and not args.load_best_model_at_end:
        trainer.add_callback(KeepBest(args.metric_for_best_model, args.greater_is_better))
    checkpoint = args.resume_from_checkpoint
    if output_dir is not None:
        if checkpoint in LAST:
            checkpoint = last_checkpoint(output_dir)
        if trainer.is_world_process_zero():
            begin_run(output_dir, recipe, cohort, split)
        for callback in (Progress(), *method.callbacks(trainer, validation)):
            trainer.add_callback(callback)
    results = trainer.train(checkpoint).metrics | _chosen(trainer.state)
    if output_dir is not None:
        trainer.leave_mixed_precision()  # The scores are those of the saved model, as `pipeline` runs it.
    probabilities, tested = _predict(trainer, test)
    results |= tested | (method.extra_results(trainer, test) if len(test) else {})
    return Fit(trainer, cohort, split, method.size, time.perf_counter() - started, results, probabilities)


def _chosen(state: Any) -> dict[str, float]:
    """The epoch that was kept, and its validation scores."""
    step = state.best_global_step or state.global_step
    entry: dict = next((entry for entry in state.log_history if entry["step"] == step and "eval_loss" in entry), {})
    scores = {name: value for name, value in entry.items() if name.startswith("eval_")}
    return scores | {"chosen_epoch": entry.get("epoch", state.epoch)}


def _predict(trainer: Any, part: Cohort) -> tuple[np.ndarray, dict[str, float]]:
    if not len(part):
        return np.empty((0, len(part.classes))), {}
    trainer.args.prediction_loss_only = False
    output = trainer.predict(part)
    if not np.isfinite(output.predictions).all():
        raise GazeError("The trained model predicts NaN. Lower --learning_rate, or train without --fp16.")
    return softmax(output.predictions.astype(float), axis=1), output.metrics
