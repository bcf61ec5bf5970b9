"""A study from start to end: the recipes, the data, the plan, the fits and the report."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gaze_core.data.cohort import Cohort
from gaze_core.data.folder import read_folder
from gaze_core.data.guidance import GAZE_MODES
from gaze_core.data.labels import positive_index
from gaze_core.errors import GazeError, require_one_of
from gaze_core.files import cache_folder, digest_of, locked
from gaze_core.locating import locate
from gaze_core.scores import SCORES
from gaze_core.training.devices import announced
from gaze_vit.recipes.recipe import Recipe
from gaze_vit.studies import prose
from gaze_vit.studies.conditions import build_conditions, share_validation, with_variants
from gaze_vit.studies.estimate import plan_text
from gaze_vit.studies.fitting import Runner, keep_precision, quick_collections
from gaze_vit.studies.folder import StudyFolder
from gaze_vit.studies.identity import Keys
from gaze_vit.studies.migration import adopt_fits, record_seen_images
from gaze_vit.studies.processes import alone
from gaze_vit.studies.protocol import PROTOCOLS, free_jobs, make_folds, run_protocol
from gaze_vit.studies.recipes import load_recipes, with_flags
from gaze_vit.studies.report import Study, write_report
from gaze_vit.studies.results import Results
from gaze_vit.studies.store import Store

MAX_FOLDS_IN_ALL = 1000


def study(
    data: str | Path,
    output_dir: str | Path,
    recipes: str | Path | Recipe | Sequence[str | Path | Recipe] | None = None,
    *,
    controls: bool = False,
    gaze: str | Sequence[str] | None = None,
    folds: int = 5,
    repeats: int = 5,
    protocol: str = "nested",
    endpoint: str = "auroc",
    seed: int = 0,
    keep_weights: bool = False,
    dry_run: bool = False,
    **flags: Any,
) -> Study | None:
    """Cross-validate `recipes` on the same folds, write the page and tables into `output_dir`, and return the verdict.

    Training `flags` apply to every recipe that has them. A call with the same arguments resumes. Under a launcher all
    processes make the call, and all but the first get None, as a `dry_run` does.
    """
    sources = [recipes] if isinstance(recipes, str | Path | Recipe) else recipes
    modes = [gaze] if isinstance(gaze, str) else gaze and list(dict.fromkeys(gaze))
    folder = StudyFolder(output_dir)
    _check_options(modes or [], folds, repeats, protocol, endpoint, seed)
    folder.require_own()
    source = locate(data)
    with alone() as (is_first, processes), quick_collections():
        recipes = with_flags(load_recipes(sources), {k: v for k, v in flags.items() if v is not None})
        for device in {recipe.declared.device for recipe in recipes}:
            announced(device)
        cohort = _read(source, recipes)
        positive, recipes = _agree_on_positive(cohort, recipes, flags.get("positive_label"))
        cautions = prose.cautions(cohort, protocol)
        if not sources and cohort.has_gaze.any():
            obstacles = [found for recipe in recipes if (found := recipe.declared.why_untrainable(cohort))]
            recipes, cautions = recipes[:1] if obstacles else recipes, cautions + obstacles
        conditions = build_conditions(recipes, cohort, modes or None, controls or not sources)
        if protocol == "paper" or "paper" in (sources or ()):
            conditions = with_variants(conditions, scanpaths=protocol == "paper")
        share_validation(conditions)
        made = make_folds(cohort, folds, repeats, protocol, seed)
        store, keys = Store(folder.path), Keys(cohort)
        if store.folder.is_dir():
            cautions += adopt_fits(conditions, made, keys, store)
            keep_precision(conditions, made, keys, store)
        cautions += prose.unequal_training(conditions, protocol)
        runner = Runner(cohort, store, keys, keep_weights, is_first)
        if is_first:
            plan = plan_text(conditions, made, protocol, cohort, runner, processes)
            print(
                plan,
                *cautions,
                *prose.gaps(conditions),
                sep="\n",
                file=sys.stdout if dry_run else sys.stderr,
                flush=True,
            )
        if dry_run:
            return None
        fits = [(job.condition.name, keys[job]) for job in free_jobs(conditions, made, protocol)]
        digest = digest_of(
            [cohort.digest, positive, protocol, endpoint, [condition.name for condition in conditions], fits]
        )[:32]
        with folder.held(digest):
            folder.require_own()
            if is_first:
                folder.set_aside_other_results(digest)
            fitted = run_protocol(conditions, made, protocol, cohort.labels, positive, runner)
            if not is_first:
                return None
            record_seen_images([*fitted.outcomes], cohort, keys, store)
            results = Results(cohort, positive, conditions, made, fitted, protocol, endpoint, seed)
            with folder.writing_results():
                return write_report(results, cautions, digest, folder.path)


def _check_options(modes: Sequence[str], folds: int, repeats: int, protocol: str, endpoint: str, seed: int) -> None:
    require_one_of(PROTOCOLS, protocol=protocol)
    require_one_of(SCORES, endpoint=endpoint)
    for mode in modes:
        require_one_of(GAZE_MODES, gaze=mode)
    for flag, number, least in (("folds", folds, 2), ("repeats", repeats, 1), ("seed", seed, 0)):
        if number < least:
            raise GazeError(f"--{flag} is {number}. Give {least} or more.")
    if folds * repeats > MAX_FOLDS_IN_ALL:
        raise GazeError(f"--folds times --repeats is {folds * repeats:,}. The limit is {MAX_FOLDS_IN_ALL:,}.")


def _read(source: Path, recipes: Sequence[Recipe]) -> Cohort:
    """The cohort, with each image decoded once for all recipes and all processes that share a cache."""
    sizes = sorted({recipe.declared.size for recipe in recipes})
    with locked(cache_folder("locks") / digest_of(str(source.resolve()))):
        cohort = read_folder(source, sizes, training=False)  # The split column is not used, so it may be wrong.
    if len(cohort.classes) < 2:
        raise GazeError(f"Every label in {source} is '{cohort.classes[0]}'. A study needs two or more classes.")
    return cohort


def _agree_on_positive(cohort: Cohort, recipes: Sequence[Recipe], given: Any) -> tuple[int | None, list[Recipe]]:
    named = {given, *(recipe.settings.get("positive_label") for recipe in recipes)} - {None}
    found = {positive_index(cohort.classes, name) for name in named or [None]}
    if len(found) > 1:
        raise GazeError("The recipes name different positive classes. Give one for all with --positive_label.")
    positive = found.pop()
    name = None if positive is None else cohort.classes[positive]
    return positive, [recipe.with_settings(positive_label=name) for recipe in recipes]
