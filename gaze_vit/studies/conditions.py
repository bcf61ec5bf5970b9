"""From recipes to the rows of a study: what each may pick from, and which controls its verdict needs."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from gaze_core.data.cohort import Cohort
from gaze_core.data.guidance import GAZE_MODES
from gaze_core.errors import GazeError
from gaze_core.files import digest_of
from gaze_vit.recipes.recipe import Recipe
from gaze_vit.studies.identity import identity
from gaze_vit.studies.protocol import Candidate, Condition, Control, choice_text


def build_conditions(
    recipes: Sequence[Recipe], cohort: Cohort, modes: Sequence[str] | None, controls: bool
) -> list[Condition]:
    """A condition for each recipe, for each gaze method in each of `modes`, and for the majority class.

    With `controls`, a gaze method runs in every mode. Wherever it runs without gaze, its rivals do too.
    """
    named = {recipe.name: _condition(recipe, cohort) for recipe in recipes}
    conditions: list[Condition] = []

    def add(condition: Condition) -> None:
        if not (_find(condition, conditions) or _find(condition, list(named.values()))):
            conditions.append(condition)

    for recipe in recipes:
        own = named[recipe.name]
        if not _is_method(own):
            conditions.append(own)
            continue
        if (leader := named.get(recipe.study.get("follows", ""))) and "own" in (modes or ["own"]):
            conditions.append(_following(own, leader))
            continue
        for mode in modes or (GAZE_MODES if controls else ["own"]):
            if mode == "own":
                conditions.append(own)
                continue
            control = replace(_condition(_with_gaze(recipe, mode), cohort), origin=recipe.name)
            # The verdict's controls pick for themselves: a pick made for the method would favour the method.
            add(_following(control, own) if mode == "shuffled" and own in conditions else control)
            for rival in _rivals(recipe, own) if mode == "none" else []:
                add(_condition(rival, cohort))
    for recipe in recipes:
        if (condition := named[recipe.name]) in conditions and _is_method(condition) and not condition.follows:
            wanted = [("twin", _with_gaze(recipe, "none")), *(("rival", rival) for rival in _rivals(recipe, condition))]
            wanted.append(("mean", _with_gaze(recipe, "mean")))
            found = [Control(kind, _find(_condition(control, cohort), conditions)) for kind, control in wanted]
            # A rival that is the twin itself is compared once.
            condition.controls = [
                c for c in found if c.kind != "rival" or not c.condition or c.condition != found[0].condition
            ]
    return [
        *conditions,
        Condition("majority", [Candidate(None)], "always the most common training class", validates=False),
    ]


def share_validation(conditions: Sequence[Condition]) -> None:
    """Conditions that are compared train on the same images: all hold validation data out if one of them needs it."""
    named = {one.name: one for one in conditions}
    links = [
        (one, named[name])
        for one in conditions
        for name in (one.follows, one.origin, *(control.condition for control in one.controls))
        if name in named
    ]
    while uneven := [one for pair in links for one in pair if pair[0].validates != pair[1].validates]:
        for one in uneven:
            one.validates = True
    named["majority"].validates = any(one.validates for one in conditions)


def with_variants(conditions: Sequence[Condition], scanpaths: bool) -> list[Condition]:
    """After each gaze method, a row for each of its candidates; for scanpaths only with `scanpaths`."""
    rows = []
    for condition in conditions:
        rows.append(condition)
        if (
            condition.controls
            and len(condition.candidates) > 1
            and (scanpaths or condition.candidates[0].source is None)
        ):
            rows += [
                Condition(
                    f"{condition.name} {choice_text(c.choice)}",
                    [c],
                    variant=True,
                    needs_gaze=condition.needs_gaze,
                    origin=condition.name,
                )
                for c in condition.candidates
            ]
    return rows


def _condition(recipe: Recipe, cohort: Cohort) -> Condition:
    choose, candidates = recipe.study.get("choose", {}), dict[str, Candidate]()
    options = [recipe.declared.options(flag, listed, cohort) for flag, listed in choose.items()]
    for picked in itertools.product(*options):
        choice = {flag: value for flag, (value, _) in zip(choose, picked, strict=True)}
        chosen, source = recipe.with_settings(**choice), next((case for _, case in picked if case is not None), None)
        idle = chosen.declared.gaze_flags if chosen.declared.gaze == "none" else ()  # A wrong value is reported now.
        shown = {flag: value for flag, value in choice.items() if flag not in idle}
        candidates.setdefault(digest_of(identity(chosen)), Candidate(chosen, shown, source))
    methods = [candidate.recipe.declared for candidate in candidates.values()]
    if not cohort.has_gaze.any() and any(method.uses_gaze for method in methods):
        raise GazeError(
            f"The recipe {recipe.name} needs gaze, but the data has none. Add it with `gaze-vit import`, or compare "
            "gaze-free models: --recipes oga resnet --alpha 0."
        )
    condition = Condition(recipe.name, list(candidates.values()), recipe.study.get("about", ""))
    condition.needs_gaze = any(method.needs_gaze_to_predict for method in methods)
    condition.validates = len(methods) > 1 or methods[0].eval_strategy != "no"
    return condition


def _is_method(condition: Condition) -> bool:
    return any(c.recipe.declared.uses_gaze and c.recipe.declared.gaze == "own" for c in condition.candidates)


def _following(condition: Condition, leader: Condition) -> Condition:
    if [c.choice for c in condition.candidates] == [c.choice for c in leader.candidates] and not leader.follows:
        condition.follows = leader.name if leader is not condition else None
    return condition


def _with_gaze(recipe: Recipe, mode: str) -> Recipe:
    about = f"{recipe.name} {recipe.declared.controls[mode]}"
    study = {**recipe.study, "about": about}
    return replace(recipe.with_settings(gaze=mode), name=f"{recipe.name} gaze={mode}", study=study)


def _rivals(recipe: Recipe, own: Condition) -> list[Recipe]:
    """The recipe without gaze and with each rival's flags. One of another `method` keeps the settings they share."""
    of_method = {label: flags for one in own.candidates for label, flags in one.recipe.declared.rivals.items()}
    rivals = []
    for label, declared in (of_method | recipe.study.get("rivals", {})).items():
        flags = {**declared, "gaze": "none"}
        rival = Recipe(f"{recipe.name} {label}", flags.pop("method", recipe.method))
        settings = {flag: value for flag, value in recipe.settings.items() if rival.has(flag)} | flags
        choose = {f: values for f, values in recipe.study.get("choose", {}).items() if rival.has(f) and f not in flags}
        about = f"{recipe.name} without gaze, {str(label).replace('-', ' ')}"
        rivals.append(replace(rival.with_settings(**settings), study={"about": about, "choose": choose}))
    return rivals


def _find(wanted: Condition, conditions: Sequence[Condition]) -> str | None:
    """The name of the condition that makes the same fits."""
    fits = [identity(c.recipe) for c in wanted.candidates]
    return next(
        (condition.name for condition in conditions if [identity(c.recipe) for c in condition.candidates] == fits), None
    )
