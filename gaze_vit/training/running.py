"""`gaze-vit train`: from a data folder to a model folder."""

import logging
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from accelerate import PartialState

from gaze_core.data.splits import PARTS, part_counts, split_cohort
from gaze_core.files import cache_folder, locked
from gaze_core.reading import read_data
from gaze_core.runs.folder import Run
from gaze_core.scores import positive_class
from gaze_core.training.devices import announced
from gaze_core.training.scoped import environment
from gaze_vit.prediction.scoring import held_out_results, prediction_table
from gaze_vit.recipes.recipe import Recipe
from gaze_vit.training.fitting import Fit, fit

log = logging.getLogger(__name__)


def train(
    recipe: str | Path | Recipe = "oga", data: Any = None, output_dir: str | Path = "", **flags: Any
) -> dict[str, Any]:
    """Train a recipe on a data folder, Hub data set or `Dataset`. Save the model, and return its all_results.json.

    `flags` override the recipe's settings. With no `data`, it trains on the synthetic set.
    """
    recipe, run = Recipe.load(recipe).with_settings(**flags), Run(output_dir)
    with environment():
        method = recipe.arguments(run.path)
        with run.held() if method.process_index == 0 else nullcontext():
            run.require_free(method.resume_from_checkpoint)
            PartialState().wait_for_everyone()  # No process writes before all have seen the folder empty.
            announced(method.device)
            source, size = synthetic_set() if data is None else data, method.size
            with method.main_process_first():
                cohort = read_data(source, [size])
            seed = method.seed if method.data_seed is None else method.data_seed
            split = run.begun_split(cohort) or split_cohort(cohort, seed, validation=method.eval_strategy != "no")
            log.info("%d training, %d validation and %d test images.", *(len(getattr(split, part)) for part in PARTS))
            fitted = fit(recipe, cohort, split, run.path)
            results = _results(fitted)
            _save(fitted, results, run)
    return results


def synthetic_set() -> Path:
    """The default synthetic cohort, drawn at the largest size that a recipe reads, and kept in the cache."""
    from gaze_core.synthetic import synthesize

    log.warning("No --data was given, so this trains on synthetic reports. Its scores say nothing of real ones.")
    folder = cache_folder("synthetic") / "reports"
    with locked(folder.with_suffix(".lock")):
        if not (folder / "labels.csv").exists():
            shutil.rmtree(folder, ignore_errors=True)  # What a killed run left.
            synthesize(folder, size=(1000, 500))
    return folder


def _results(fitted: Fit) -> dict[str, Any]:
    config, results = fitted.trainer.model.config, dict(fitted.results)
    parts = {name: fitted.cohort.select(getattr(fitted.split, name)) for name in PARTS}
    for name, part in parts.items():
        results |= part_counts(name, part)
    if len(parts["test"]):
        results |= held_out_results(parts["test"], fitted.test_probabilities, positive_class(config))
    return results | {
        "train_images_with_gaze": int(parts["train"].has_gaze.sum()),
        "positive_label": config.positive_label,
        "synthetic_data": config.synthetic_data,
        "notes": fitted.method.notes(config),
    }


def _save(fitted: Fit, results: dict[str, Any], run: Run) -> None:
    trainer, test = fitted.trainer, fitted.cohort.select(fitted.split.test)
    trainer.save_model(_internal_call=True)
    if trainer.is_world_process_zero():
        trainer.save_state()
        table = prediction_table([case.image_id for case in test.cases], fitted.test_probabilities, test.classes)
        table.insert(1, "true_label", [test.classes[number] for number in test.labels])
        run.finish(results, table)
        trainer.create_model_card()
        log.info("Saved the model in %s", run.path)
    if trainer.args.push_to_hub:
        trainer.push_to_hub()
    trainer.accelerator.wait_for_everyone()
