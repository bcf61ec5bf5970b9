"""From a recipe and a split to a trained model. `train`, `study` and `demo` all come through here."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax
from transformers import PrinterCallback, ProgressCallback, TrainerCallback, set_seed

from gaze_core.data.cache import Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.labels import positive_index
from gaze_core.data.regions import from_config
from gaze_core.data.splits import Split
from gaze_core.errors import GazeError
from gaze_core.training.checkpoints import KeepBest, last_checkpoint
from gaze_core.training.scores import SCORES
from gaze_vit.progress import Progress
from gaze_vit.recipe import Recipe
from gaze_vit.run_folder import LAST, RESULTS, SEEN, SPLIT, begin_run, parts_in_run, require_same_run

_OF_GAZE = ("alignment_loss", "gaze_cc", "class_token_gaze_cc")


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


@dataclass(eq=False)
class _Beginning(TrainerCallback):
    """Writes into the output folder only once a checkpoint has loaded, so a failed resume leaves a model as it was."""

    folder: Path
    write: Callable[[], None]

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        left = state.max_steps - state.global_step
        if left < 0 or (left == 0 and (self.folder / RESULTS).exists()):
            raise GazeError(f"The run has had {state.epoch:g} epochs already. To go on, raise --num_train_epochs.")
        if state.is_world_process_zero:
            self.write()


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
    _require_choosable(args, validation)
    _require_unseen(model.config, test)
    trainer = method.Trainer(
        model, args, train_dataset=training, eval_dataset=validation, processing_class=processor, callbacks=[*callbacks]
    )
    for noisy in (PrinterCallback, ProgressCallback):
        trainer.remove_callback(noisy)
    if args.metric_for_best_model and not args.load_best_model_at_end:
        trainer.add_callback(KeepBest(args.metric_for_best_model, args.greater_is_better))
    checkpoint = args.resume_from_checkpoint
    if output_dir is not None:
        checkpoint = last_checkpoint(output_dir) if checkpoint in LAST else checkpoint
        require_same_run(Path(checkpoint).parent if checkpoint else output_dir, recipe, cohort)
        beginning = _Beginning(output_dir, partial(begin_run, output_dir, recipe, cohort, split))
        for callback in (beginning, Progress(), *method.callbacks(trainer, validation)):
            trainer.add_callback(callback)
    results = trainer.train(checkpoint).metrics | _chosen(trainer.state)
    if output_dir is not None:
        trainer.leave_mixed_precision()  # The scores are those of the saved model, as `pipeline` runs it.
    probabilities, tested = _predict(trainer, test)
    results |= tested | (method.extra_results(trainer, test) if len(test) else {})
    return Fit(trainer, cohort, split, method.size, time.perf_counter() - started, results, probabilities)


def _require_choosable(args: Any, validation: Cohort) -> None:
    if args.eval_strategy != "no" and not len(validation):
        raise GazeError("No validation image is left to choose the epoch. Add some, or pass --eval_strategy no.")
    is_aligned = hasattr(args, "alpha") and args.gaze != "none" and validation.has_gaze.any()
    measures = (*SCORES, "loss", "label_loss", *(_OF_GAZE if is_aligned else ()))
    if (metric := args.metric_for_best_model) and metric.removeprefix("eval_") not in measures:
        raise GazeError(f"--metric_for_best_model is '{metric}'. This run measures {', '.join(measures)}.")


def _require_unseen(config: Any, test: Cohort) -> None:
    """Refuse to start from an earlier run's model that was trained on this one's test images."""
    regions = from_config(getattr(config, "hidden_regions", None))
    parts = parts_in_run(Path(config.name_or_path), test, regions) if config.name_or_path else []
    if seen := sum(part in SEEN for part in parts):
        raise GazeError(
            f"The model {config.name_or_path} saw {seen} of the test images, or their patients' ids, so the scores "
            "would be too high. Start from another model, or keep its split. If these are other patients with the "
            f"same ids, start from a copy without its {SPLIT}."
        )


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
