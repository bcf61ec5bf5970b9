"""The recipes that a study was asked for, with its flags applied."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gaze_core.errors import GazeError
from gaze_core.training.pretrained import pretrained_config
from gaze_vit.methods import method_names
from gaze_vit.recipes.flags import flags_of, unknown_flag
from gaze_vit.recipes.recipe import Recipe

DEFAULT = ("oga", "foi", "vit")
_ABLATIONS = ("foi-no-jitter", "foi-no-receptive-field", "foi-no-augmentation")
_PAPER = ("foi", *_ABLATIONS, "vit", "vit-overlay", "resnet-overlay", "resnet", "oga")
_STUDY_KEYS = {"about": str, "choose": Mapping, "follows": str, "rivals": Mapping}
_REFUSED = {
    "push_to_hub": "Train the recipe that you settle on with `gaze-vit train`, and push that model.",
    "resume_from_checkpoint": "A study resumes by itself: run the same command again.",
}


def load_recipes(sources: Sequence[str | Path | Recipe] | None) -> list[Recipe]:
    """Each recipe once, with `paper` spelled out. The majority class is in every study, so it is passed over."""
    found: dict[str, Recipe] = {}
    for source in sources or DEFAULT:
        recipes = _papers() if source == "paper" else [] if source == "majority" else [Recipe.load(source)]
        for recipe in recipes:
            if found.setdefault(recipe.name, recipe) != recipe or recipe.name == "majority":
                raise GazeError(f"--recipes has two different recipes called {recipe.name}. Rename the file.")
            _check(recipe)
    return list(found.values())


def _papers() -> list[Recipe]:
    recipes = [Recipe.load(name) for name in _PAPER]
    without = recipes[-1].with_settings(gaze="none")
    return [*recipes, replace(without, name="oga alpha=0", study={"about": "the same ViT without gaze"})]


def _check(recipe: Recipe) -> None:
    def refuse(what: str) -> GazeError:
        return GazeError(f"The recipe {recipe.name}: under `study:`, {what}.")

    for key, value in recipe.study.items():
        if key not in _STUDY_KEYS:
            raise refuse(f"'{key}' means nothing. Write {', '.join(_STUDY_KEYS)}")
        if not isinstance(value, _STUDY_KEYS[key]):
            raise refuse(f"'{key}' must be {'text' if _STUDY_KEYS[key] is str else 'a mapping'}")
    for label, flags in recipe.study.get("rivals", {}).items():
        if not isinstance(flags, Mapping) or flags.get("method", recipe.method) not in method_names():
            raise refuse(f"rivals.{label} must hold flags, such as {{patch_share: 1}} or {{method: vit}}")


def with_flags(recipes: Sequence[Recipe], flags: Mapping[str, Any]) -> list[Recipe]:
    """Give each flag to the recipes that have it. `alpha` and `scanpath` may be lists to pick from."""
    for flag, cure in _REFUSED.items():
        if flags.get(flag):
            raise GazeError(f"--{flag} is not for a study. {cure}")
    known = {flag for recipe in recipes for flag in flags_of(recipe.method_class).options}
    for flag in flags.keys() - known - {"positive_label"}:
        raise unknown_flag(flag, known)
    applied = []
    for recipe in recipes:
        own = {flag: value for flag, value in flags.items() if recipe.has(flag)}
        if "model_name_or_path" in own and not _is_meant(recipe, recipes, str(own["model_name_or_path"])):
            del own["model_name_or_path"]
        choose = {flag: values for flag, values in recipe.study.get("choose", {}).items() if flag not in own}
        for flag in sorted(own.keys() & {"alpha", "scanpath"}):
            values = own.pop(flag)
            choose[flag] = list(values) if isinstance(values, list | tuple | range) else [values]
            for value in choose[flag]:
                recipe.with_settings(**{flag: value})
        applied.append(replace(recipe.with_settings(**own), study={**recipe.study, "choose": choose}))
    return applied


def _is_meant(recipe: Recipe, recipes: Sequence[Recipe], model: str) -> bool:
    """In a study of ViTs and ResNets, one --model_name_or_path can only be meant for one of the two."""
    meant = [other for other in recipes if other.has("model_name_or_path")]
    if len({other.method_class.model_types for other in meant}) == 1 or not recipe.method_class.model_types:
        return True
    kind = pretrained_config(model).model_type
    return kind in recipe.method_class.model_types or not any(kind in other.method_class.model_types for other in meant)
