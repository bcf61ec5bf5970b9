"""When two recipes are the same fit, however they were written."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from gaze_core.data.cohort import Cohort
from gaze_core.files import digest_of, file_digest
from gaze_vit.recipes.defaults import first_defaults
from gaze_vit.recipes.recipe import CHANGE_NO_RESULT, Recipe
from gaze_vit.studies.protocol import Job
from gaze_vit.studies.store import FORMAT


def deciding_settings(recipe: Recipe) -> dict[str, Any]:
    """Every setting that decides a fit of a study, given or by default. The study chooses the seed and the split."""
    settings, idle = recipe.as_saved(), ["seed", "data_seed", "positive_label"]
    if not recipe.declared.uses_gaze:
        settings["gaze"] = "none"
        idle += recipe.declared.gaze_flags
    return {k: v for k, v in settings.items() if k not in idle and not k.startswith((*CHANGE_NO_RESULT, "save_"))}


def first_settings(recipe: Recipe) -> dict[str, Any]:
    """The first default of each flag of the recipe's method."""
    return {one.name: one.default for one in fields(recipe.declared)} | first_defaults(recipe.method)


def identity(recipe: Recipe) -> dict[str, Any]:
    """`deciding_settings` without the flags at their first default, so that a new flag changes no stored key."""
    first = first_settings(recipe)
    return {
        name: value for name, value in deciding_settings(recipe).items() if name not in first or value != first[name]
    }


class Keys:
    """Each fit's name in the store. `aliases` leads from a key to the one that an earlier format gave that fit."""

    def __init__(self, cohort: Cohort) -> None:
        self.aliases: dict[str, str] = {}
        # No model sees the label sheet's other columns, so adding one for the subgroups repeats no fit.
        self._data = replace(cohort, cases=tuple(replace(case, columns={}) for case in cohort.cases)).digest
        self._contents = cache(_contents)

    def __getitem__(self, job: Job) -> str:
        recipe = job.candidate.recipe
        key = self.digest(job, identity(recipe) | {"format": FORMAT} if recipe else {})
        return self.aliases.get(key, key)

    def digest(self, job: Job, settings: Mapping[str, Any]) -> str:
        """Of all that decides the fit: the data, the settings, the starting weights, the split and the seed."""
        settings = dict(settings)
        if recipe := job.candidate.recipe:
            # The positive class says which readings were correct, and so which scanpath a number stands for.
            settings["positive_label"] = recipe.settings.get("positive_label")
        if "model_name_or_path" in settings:
            settings["model_name_or_path"] = self._contents(settings["model_name_or_path"])
        return digest_of([self._data, settings, vars(job.split), job.fold.seed])[:24]


def _contents(name: str) -> list[str] | str:
    """What a model's folder holds, or a Hub id as it is."""
    if not Path(name).is_dir():
        return name
    return [
        file_digest(path) for path in sorted(Path(name).iterdir()) if path.suffix in (".json", ".safetensors", ".bin")
    ]
