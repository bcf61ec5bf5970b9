"""Going on with a study of format 1 (release 0.2.0), whose fits stay as they are, under the keys that they have.

Its keys left defaults out, every fit held validation data out, and `refit_bias` did nothing on whole images.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gaze_core.data.cohort import Cohort
from gaze_core.errors import GazeError
from gaze_core.runs.folder import Run
from gaze_core.runs.seen import SeenImages
from gaze_vit.recipes.recipe import CHANGE_NO_RESULT, Recipe
from gaze_vit.studies.conditions import share_validation
from gaze_vit.studies.identity import Keys, first_settings, identity
from gaze_vit.studies.protocol import Condition, Fold, Job
from gaze_vit.studies.store import Store

_UNSAID = {"eval_strategy": "no", "bf16": False, "load_best_model_at_end": False, "metric_for_best_model": None}


def adopt_fits(conditions: Sequence[Condition], folds: Sequence[Fold], keys: Keys, store: Store) -> list[str]:
    """Make each condition that has stored fits train as those did, and lead `keys` to them. Returns the cautions."""
    cautions, unused = [], []
    for condition in conditions:
        found = _stored_fits(replace(condition, validates=True), folds, keys, store)
        if not found:
            continue
        if not condition.validates:
            unused.append(condition.name)
        condition.validates = True
        if any(_was_not_refitted(one.recipe) for one in condition.candidates):
            cautions.append(
                f"{condition.name} trains without refit_bias on whole images, as its stored fits did. That may favour "
                "the method that it rivals. For a fair verdict, run the study in a new folder."
            )
            condition.candidates = [
                replace(one, recipe=one.recipe.with_settings(refit_bias=False))
                if _was_not_refitted(one.recipe)
                else one
                for one in condition.candidates
            ]
        keys.aliases |= {keys[Job(condition, condition.candidates[k], fold)]: key for (k, fold), key in found.items()}
    share_validation(conditions)
    held_out = f"As in the stored fits, validation data is held out of {', '.join(unused)}, which pick nothing on it."
    return cautions + [held_out] * bool(unused)


def record_seen_images(jobs: Sequence[Job], cohort: Cohort, keys: Keys, store: Store) -> None:
    """Give kept weights the record of their images, which format 1 lacks."""
    for job in jobs:
        run = Run(store.weights(keys[job]))
        if run.path.is_dir() and not run.seen() and (fit := store.read(keys[job])):
            seen = SeenImages.of(cohort, train=job.split.train, validation=fit.validation.at, test=fit.test.at)
            run.write_seen(seen.without_names())


def _stored_fits(condition: Condition, folds: Sequence[Fold], keys: Keys, store: Store) -> dict[tuple[int, Fold], str]:
    """The key of each finished fit, by the candidate's number and the fold."""
    found = {}
    with suppress(GazeError):  # Where no validation data can be held out, format 1 made no fits.
        for number, candidate in enumerate(one for one in condition.candidates if one.recipe):
            settings, picked_by = (
                _identity_in_format_1(candidate.recipe),
                candidate.recipe.declared.metric_for_best_model,
            )
            for fold in folds:
                fit = store.read(key := keys.digest(Job(condition, candidate, fold), settings))
                # One key stood for a recipe with and without `--eval_strategy no`.
                if fit and fit.facts.get("epoch_picked_by", "") == picked_by:
                    found[number, fold] = key
    return found


def _was_not_refitted(recipe: Recipe) -> bool:
    return recipe.resolved().get("refit_bias", False) and recipe.resolved()["patch_share"] == 1


def _identity_in_format_1(recipe: Recipe) -> dict[str, Any]:
    """The given settings that were no defaults. A default that has changed since is added, so that no key matches."""
    first = first_settings(recipe) | _UNSAID
    idle = ("seed", "positive_label", *(() if recipe.declared.uses_gaze else ("gaze", *recipe.declared.gaze_flags)))
    given = {
        name: value
        for name, value in recipe.settings.items()
        if name in recipe.resolved() and name not in idle and not name.startswith(CHANGE_NO_RESULT)
        if value != first[name] or (isinstance(value, list) and value)
    }
    implied = {"bf16", "eval_strategy", "eval_steps", *recipe.settings} - {"gaze"}
    return {name: value for name, value in identity(recipe).items() if name not in implied} | given
