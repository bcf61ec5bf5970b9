"""`gaze-vit train`: from a data folder to a model folder."""

import logging
import shutil
from pathlib import Path
from typing import Any

from filelock import FileLock

from gaze_core.data.folder import locate, read_folder
from gaze_core.data.splits import PARTS, part_counts, split_cohort
from gaze_core.data.tables import write_table
from gaze_core.files import cache_folder
from gaze_core.training.scores import positive_class
from gaze_vit.fitting import Fit, fit
from gaze_vit.recipe import Recipe
from gaze_vit.run_folder import PREDICTIONS, require_unused, write_results
from gaze_vit.scoring import held_out_results, prediction_table

log = logging.getLogger(__name__)


def train(
    recipe: str | Path | Recipe = "oga", data: str | Path | None = None, output_dir: str | Path = "", **flags: Any
) -> dict[str, Any]:
    """Train a recipe on a data folder or Hub data set, save the model, and return what all_results.json holds.

    `flags` override the recipe's settings. With no `data`, it trains on the synthetic set.
    """
    recipe, folder = Recipe.load(recipe).with_settings(**flags), Path(output_dir).expanduser()
    args = recipe.arguments(folder)
    require_unused(folder, args.resume_from_checkpoint)
    args.distributed_state.wait_for_everyone()  # No process writes before all have seen the folder empty.
    if data is None:
        log.warning("No --data was given, so this trains on synthetic reports. Its scores say nothing of real ones.")
    source = synthetic_set() if data is None else locate(data)
    size = recipe.method_class(args).size
    with args.main_process_first():
        cohort = read_folder(source, [size])
    seed = args.seed if args.data_seed is None else args.data_seed
    split = split_cohort(cohort, seed, validation=args.eval_strategy != "no")
    log.info("%d training, %d validation and %d test images.", *(len(getattr(split, part)) for part in PARTS))
    fitted = fit(recipe, cohort, split, folder)
    results = _results(recipe, fitted)
    _save(fitted, results, folder)
    return results


def synthetic_set() -> Path:
    """The default synthetic cohort, drawn at the largest size that a recipe reads, and kept in the cache."""
    from gaze_core.synthetic import synthesize

    folder = cache_folder("synthetic") / "reports"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "labels.csv").exists():
            shutil.rmtree(folder, ignore_errors=True)  # What a killed run left.
            synthesize(folder, size=(1000, 500))
    return folder


def _results(recipe: Recipe, fitted: Fit) -> dict[str, Any]:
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
        "notes": recipe.method_class.notes(config),
    }


def _save(fitted: Fit, results: dict[str, Any], folder: Path) -> None:
    trainer, test = fitted.trainer, fitted.cohort.select(fitted.split.test)
    trainer.save_model(_internal_call=True)
    if trainer.is_world_process_zero():
        trainer.save_state()
        table = prediction_table([case.image_id for case in test.cases], fitted.test_probabilities, test.classes)
        table.insert(1, "true_label", [test.classes[number] for number in test.labels])
        write_table(table, folder / PREDICTIONS)
        write_results(folder, results)
        trainer.create_model_card()
        log.info("Saved the model in %s", folder)
    if trainer.args.push_to_hub:
        trainer.push_to_hub()
    trainer.accelerator.wait_for_everyone()
