"""Fit a recipe and print its held-out scores: with a planted cue, with few labels, or with any flags changed.

python benchmarks/accuracy.py --data DIR [--recipe oga-fast] [--cues corner] [--per_class 5] [--seeds 0 1 2] [flags]
"""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cues import CUES, planted

from gaze_core.data.cohort import Cohort
from gaze_core.data.folder import read_folder
from gaze_core.data.splits import Split, split_cohort, stratified_folds
from gaze_vit.recipes.flags import parse_flags
from gaze_vit.recipes.recipe import Recipe
from gaze_vit.training.fitting import fit

SHOWN = ("accuracy", "f1", "auroc", "label_loss", "gaze_cc", "class_token_gaze_cc")


def measure(
    recipe: Recipe,
    cohort: Cohort,
    seed: int,
    cues: Sequence[str] = (),
    per_class: int = 0,
    explore: bool = False,
    with_gaze: int = 0,
) -> dict[str, float]:
    """One fit's scores. With `explore`, a third of the training part is scored, and the test part is never opened."""
    recipe = recipe.with_settings(seed=seed, **{"eval_strategy": "no"} if explore or per_class else {})
    split = split_cohort(cohort, validation=recipe.arguments().eval_strategy != "no")
    if explore:
        rest, held = stratified_folds(cohort.select(split.train), 3, seed=0)[0]
        split = Split(split.train[rest], split.validation, split.train[held])
    if per_class:
        order = np.random.default_rng(seed).permutation(split.train)
        few = [order[cohort.labels[order] == label][:per_class] for label in range(len(cohort.classes))]
        split = Split(np.concatenate(few), split.validation, split.test)
    if with_gaze:
        blind = set(np.random.default_rng(seed).permutation(split.train[cohort.has_gaze[split.train]])[with_gaze:])
        cases = (replace(case, readings=()) if n in blind else case for n, case in enumerate(cohort.cases))
        cohort = replace(cohort, cases=tuple(cases))
    with TemporaryDirectory() as folder:
        fitted = fit(recipe, planted(cohort, cues, set(split.test), Path(folder)) if cues else cohort, split)
    scores = {name: round(fitted.results[f"test_{name}"], 3) for name in SHOWN if f"test_{name}" in fitted.results}
    return scores | {"seconds": round(fitted.seconds)}


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--recipe", default="oga-fast")
    parser.add_argument("--cues", nargs="+", choices=CUES, default=[], help="true in training, lying at test")
    parser.add_argument("--per_class", type=int, default=0, help="train on this many images of each class")
    parser.add_argument("--with_gaze", type=int, default=0, help="keep the gaze of this many training images")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--explore", action="store_true", help="score a third of the training part, not the test part")
    args, flags = parser.parse_known_args(words)
    recipe = Recipe.load(args.recipe)
    recipe, cohort = recipe.with_settings(**parse_flags(flags, [recipe.method_class])), read_folder(args.data)
    for seed in args.seeds:
        scores = measure(recipe, cohort, seed, args.cues, args.per_class, args.explore, args.with_gaze)
        print(json.dumps({"seed": seed, **scores}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
