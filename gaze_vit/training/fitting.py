"""From a recipe and a split to a trained model. `train`, `study` and `demo` all come through here."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax
from transformers import (
    PrinterCallback,
    ProgressCallback,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
    set_seed,
)

from gaze_core.data.cohort import Cohort
from gaze_core.data.labels import positive_index
from gaze_core.data.splits import Split
from gaze_core.errors import GazeError
from gaze_core.runs.folder import SPLIT, Run
from gaze_core.runs.seen import SEEN, SeenImages
from gaze_core.scores import SCORES
from gaze_core.training.checkpoints import KeepBest
from gaze_core.training.records import seen_by
from gaze_core.training.trainer import GazeTrainer
from gaze_vit.methods import Method
from gaze_vit.recipes.recipe import Recipe
from gaze_vit.training.progress import Progress


@dataclass(eq=False)
class Fit:
    """A trained model, in `trainer`. `split` lacks the cases that the model must not be scored on."""

    method: Method
    trainer: GazeTrainer
    cohort: Cohort
    split: Split
    seconds: float
    results: dict[str, Any]
    test_probabilities: np.ndarray

    @cached_property
    def validation_probabilities(self) -> np.ndarray:
        if np.array_equal(self.split.validation, self.split.test):
            return self.test_probabilities
        return _predict(self.trainer, self.cohort.select(self.split.validation))[0]


@dataclass(eq=False)
class _Beginning(TrainerCallback):
    """Writes into the output folder only once a checkpoint has loaded, so a failed resume leaves a model as it was."""

    run: Run
    write: Callable[[], None]

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        left = state.max_steps - state.global_step
        if left < 0 or (left == 0 and self.run.is_finished):
            raise GazeError(f"The run has had {state.epoch:g} epochs already. To go on, raise --num_train_epochs.")
        if state.is_world_process_zero:
            self.write()


def fit(
    recipe: Recipe,
    cohort: Cohort,
    split: Split,
    output_dir: Path | None = None,
    callbacks: Sequence[TrainerCallback] = (),
) -> Fit:
    """Train on `split.train`, choose the epoch on `split.validation`, and predict `split.test`.

    `output_dir` gets the recipe, the split and the checkpoints. Without it, nothing is written or printed.
    """
    started = time.perf_counter()
    method = recipe.arguments(output_dir)
    positive_index(cohort.classes, method.positive_label)
    set_seed(method.seed)
    model, processor = method.build(cohort, split)
    barred = method.unscorable(model.config, cohort)
    split = Split(split.train, *(part[~barred[part]] for part in (split.validation, split.test)))
    training, validation, test = (cohort.select(part) for part in (split.train, split.validation, split.test))
    _require_choosable(method, validation)
    earlier, parts = seen_by(model), SeenImages.of(cohort, **vars(split))
    _require_unseen(earlier, test, model.config.name_or_path)
    trainer = method.Trainer(model, method, None, training, validation, processor, callbacks=[*callbacks], split=parts)
    for noisy in (PrinterCallback, ProgressCallback):
        trainer.remove_callback(noisy)
    if method.metric_for_best_model and not method.load_best_model_at_end:
        trainer.add_callback(KeepBest(method.metric_for_best_model, method.greater_is_better))
    checkpoint = None
    if output_dir is not None:
        run = Run(output_dir)
        checkpoint = run.checkpoint(method.resume_from_checkpoint)
        resumed = Run(checkpoint).root if checkpoint else run
        if begun := resumed.begun_recipe(cohort.digest):
            recipe.require_same(begun, resumed.path)
        if checkpoint:
            _require_unseen(Run(checkpoint).seen(), test, str(checkpoint))
        trainer.add_callback(
            _Beginning(run, partial(run.begin, recipe.as_saved(), cohort.digest, parts.after(earlier)))
        )
        trainer.add_callback(Progress())
        method.begin_run(trainer, cohort, split)
    results = trainer.train(checkpoint).metrics | _chosen(trainer.state)
    if output_dir is not None:
        trainer.leave_mixed_precision()  # The scores are those of the saved model, as `pipeline` runs it.
    probabilities, tested = _predict(trainer, test)
    return Fit(method, trainer, cohort, split, time.perf_counter() - started, results | tested, probabilities)


def _require_choosable(method: Method, validation: Cohort) -> None:
    if method.eval_strategy != "no" and not len(validation):
        raise GazeError("No validation image is left to choose the epoch. Add some, or pass --eval_strategy no.")
    measures = (*SCORES, *method.measures(validation))
    if (metric := method.metric_for_best_model) and metric.removeprefix("eval_") not in measures:
        raise GazeError(f"--metric_for_best_model is '{metric}'. This run measures {', '.join(measures)}.")


def _require_unseen(earlier: SeenImages, test: Cohort, start: str | None) -> None:
    """Refuse to start from a model that was trained on this run's test images."""
    if earlier and (seen := sum(part in SEEN for part in earlier.parts(test))):
        raise GazeError(
            f"The model {start} saw {seen} of the test images, or their patients' ids, so the scores would be too "
            "high. Start from another model, or keep its split. If these are other patients with the same ids, start "
            f"from a copy without its {SPLIT}."
        )


def _chosen(state: TrainerState) -> dict[str, float]:
    """The epoch that was kept, and its validation scores."""
    step = state.best_global_step or state.global_step
    entry: dict = next((entry for entry in state.log_history if entry["step"] == step and "eval_loss" in entry), {})
    scores = {name: value for name, value in entry.items() if name.startswith("eval_")}
    return scores | {"chosen_epoch": entry.get("epoch", state.epoch)}


def _predict(trainer: GazeTrainer, part: Cohort) -> tuple[np.ndarray, dict[str, float]]:
    if not len(part):
        return np.empty((0, len(part.classes))), {}
    trainer.args.prediction_loss_only = trainer.args.bf16_full_eval = trainer.args.fp16_full_eval = False
    logits, _, metrics = trainer.predict(part)  # type: ignore[arg-type]
    if not np.isfinite(logits).all():
        raise GazeError("The trained model predicts NaN. Lower --learning_rate, or train without --fp16.")
    return softmax(np.asarray(logits, float), axis=1), metrics or {}
