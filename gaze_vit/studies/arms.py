"""From recipes to the rows of a study: what each may pick from, and which controls its verdict needs."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gaze_core.data.cohort import Cohort
from gaze_core.data.controls import GAZE_MODES
from gaze_core.errors import GazeError
from gaze_vit.recipe import Recipe
from gaze_vit.studies.identity import identity, setting, uses_gaze
from gaze_vit.studies.protocol import Arm, Candidate, Control, choice_text

_ABOUT = {"none": "without gaze", "mean": "with the mean training heatmap", "shuffled": "with another image's gaze"}
_ABOUT_SCANPATH = {
    "none": "on random patches",
    "mean": "on patches drawn from the mean training heatmap",
    "shuffled": "on the scanpath reordered",
}


def build_arms(recipes: Sequence[Recipe], cohort: Cohort, modes: Sequence[str] | None, controls: bool) -> list[Arm]:
    """An arm for each recipe, for each gaze method in each of `modes`, and for the majority class.

    With `controls`, a gaze method runs in every mode. Wherever it runs without gaze, its rivals do too.
    """
    named = {recipe.name: _arm(recipe, cohort) for recipe in recipes}
    arms: list[Arm] = []

    def add(arm: Arm) -> None:
        if not (_find(arm, arms) or _find(arm, list(named.values()))):
            arms.append(arm)

    for recipe in recipes:
        own = named[recipe.name]
        if not _is_method(own):
            arms.append(own)
            continue
        if (leader := named.get(recipe.study.get("follows", ""))) and "own" in (modes or ["own"]):
            arms.append(_following(own, leader))
            continue
        for mode in modes or (GAZE_MODES if controls else ["own"]):
            if mode == "own":
                arms.append(own)
                continue
            control = _arm(_with_gaze(recipe, mode), cohort)
            # The verdict's controls pick for themselves: a pick made for the method would favour the method.
            add(_following(control, own) if mode == "shuffled" and own in arms else control)
            for rival in _rivals(recipe) if mode == "none" else []:
                add(_arm(rival, cohort))
    for recipe in recipes:
        if (arm := named[recipe.name]) in arms and _is_method(arm) and not arm.follows:
            wanted = [("twin", _with_gaze(recipe, "none")), *(("rival", rival) for rival in _rivals(recipe))]
            wanted.append(("mean", _with_gaze(recipe, "mean")))
            found = [Control(kind, _find(_arm(control, cohort), arms)) for kind, control in wanted]
            # A rival that is the twin itself is compared once.
            arm.controls = [c for c in found if c.kind != "rival" or not c.arm or c.arm != found[0].arm]
    return [*arms, Arm("majority", [Candidate(None)], "always the most common training class")]


def with_variants(arms: Sequence[Arm], scanpaths: bool) -> list[Arm]:
    """After each gaze method, a row for each of its candidates; for scanpaths only with `scanpaths`."""
    rows = []
    for arm in arms:
        rows.append(arm)
        if arm.controls and len(arm.candidates) > 1 and (scanpaths or arm.candidates[0].source is None):
            rows += [
                Arm(f"{arm.name} {choice_text(c.choice)}", [c], variant=True, needs_gaze=arm.needs_gaze)
                for c in arm.candidates
            ]
    return rows


def _arm(recipe: Recipe, cohort: Cohort) -> Arm:
    choose: dict[str, Any] = dict(recipe.study.get("choose", {}))
    listed, sources = choose.pop("scanpath", None), {}
    if listed and recipe.has("scanpath"):
        funnel = recipe.method_class(recipe.arguments()).funnel(cohort)  # type: ignore[attr-defined]
        asked = range(len(funnel.scanpaths) or 1) if listed == "all" else listed
        choose["scanpath"] = [funnel.choose(recipe.with_settings(scanpath=n).settings["scanpath"], ()) for n in asked]
        sources = {number: funnel.scanpaths[number].case for number in choose["scanpath"]}
    candidates: dict[str, Candidate] = {}
    for values in itertools.product(*choose.values()):
        choice = dict(zip(choose, values, strict=True))
        chosen = recipe.with_settings(**choice)
        chosen.arguments()  # A wrong value is reported now, not hours later.
        if setting(chosen, "gaze") == "none":
            choice.pop("alpha", None)
        candidates.setdefault(
            repr(identity(chosen)), Candidate(chosen, choice, sources.get(choice.get("scanpath", -1)))
        )
    if not cohort.has_gaze.any() and any(uses_gaze(c.recipe) for c in candidates.values()):
        raise GazeError(
            f"The recipe {recipe.name} needs gaze, but the data has none. Add it with `gaze-vit import`, or compare "
            "gaze-free models: --recipes oga resnet --alpha 0."
        )
    needs_gaze = bool(setting(recipe, "gaze_overlay")) and setting(recipe, "gaze") in ("own", "shuffled")
    return Arm(recipe.name, list(candidates.values()), recipe.study.get("about", ""), needs_gaze=needs_gaze)


def _is_method(arm: Arm) -> bool:
    return any(uses_gaze(c.recipe) and setting(c.recipe, "gaze") == "own" for c in arm.candidates)


def _following(arm: Arm, leader: Arm) -> Arm:
    if [c.choice for c in arm.candidates] == [c.choice for c in leader.candidates] and not leader.follows:
        arm.follows = leader.name if leader is not arm else None
    return arm


def _with_gaze(recipe: Recipe, mode: str) -> Recipe:
    about = f"{recipe.name} {(_ABOUT_SCANPATH if recipe.has('scanpath') else _ABOUT)[mode]}"
    study = {**recipe.study, "about": about}
    return replace(recipe.with_settings(gaze=mode), name=f"{recipe.name} gaze={mode}", study=study)


def _rivals(recipe: Recipe) -> list[Recipe]:
    """The recipe without gaze and with each rival's flags. One of another `method` keeps the settings they share."""
    rivals = []
    for label, declared in (_on_all_patches(recipe) | recipe.study.get("rivals", {})).items():
        flags = {**declared, "gaze": "none"}
        rival = Recipe(f"{recipe.name} {label}", flags.pop("method", recipe.method))
        settings = {flag: value for flag, value in recipe.settings.items() if rival.has(flag)} | flags
        choose = {f: values for f, values in recipe.study.get("choose", {}).items() if rival.has(f) and f not in flags}
        about = f"{recipe.name} without gaze, {str(label).replace('-', ' ')}"
        rivals.append(replace(rival.with_settings(**settings), study={"about": about, "choose": choose}))
    return rivals


def _on_all_patches(recipe: Recipe) -> dict[str, Any]:
    """The rival of any recipe that drops patches. Its twin keeps random ones, and is too easy to beat."""
    if recipe.has("scanpath"):
        return {"all-patches": {"method": "vit"}}
    if "patch_share" in recipe.study.get("choose", {}) or setting(recipe, "patch_share", 1) < 1:
        return {"all-patches": {"patch_share": 1}}
    return {}


def _find(wanted: Arm, arms: Sequence[Arm]) -> str | None:
    """The name of the arm that makes the same fits."""
    fits = [identity(c.recipe) for c in wanted.candidates]
    return next((arm.name for arm in arms if [identity(c.recipe) for c in arm.candidates] == fits), None)
