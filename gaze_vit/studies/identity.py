"""When two recipes are the same fit, however they were written."""

from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from gaze_core.files import file_digest
from gaze_vit.recipe import Recipe

_CHANGE_NO_RESULT = ("logging_", "log_", "report_to", "run_name", "disable_tqdm", "use_cpu", "dataloader_num_")


@cache
def _defaults(arguments: type) -> dict[str, Any]:
    return {field.name: field.default for field in fields(arguments)}


def setting(recipe: Recipe, flag: str, absent: Any = None) -> Any:
    """A flag's value in a recipe, given or by default; `absent` where its method lacks the flag."""
    return recipe.settings.get(flag, _defaults(recipe.method_class.Arguments).get(flag, absent))


def uses_gaze(recipe: Recipe) -> bool:
    """Whether any gaze reaches the model: through its loss, its choice of patches, or an overlay."""
    ways = (
        setting(recipe, "alpha", 0) > 0,
        setting(recipe, "patch_share", 1) < 1,
        recipe.has("scanpath"),
        setting(recipe, "gaze_overlay"),
    )
    return setting(recipe, "gaze") != "none" and any(ways)


def identity(recipe: Recipe) -> dict[str, Any]:
    """The settings that decide a fit. Those at their default are left out, so a new flag changes no stored key."""
    settings, idle = recipe.stored(), ["seed", "positive_label"]
    if not uses_gaze(recipe):
        settings["gaze"] = "none"
        idle += ["alpha", "gaze_overlay"]
    defaults = _defaults(recipe.method_class.Arguments)
    return {
        name: value
        for name, value in settings.items()
        if value != defaults.get(name) and name not in idle and not name.startswith(_CHANGE_NO_RESULT)
    }


def model_digests(name: str) -> list[str] | str:
    """What a model's folder holds, or a Hub id as it is."""
    if not Path(name).is_dir():
        return name
    return [
        file_digest(path) for path in sorted(Path(name).iterdir()) if path.suffix in (".json", ".safetensors", ".bin")
    ]
