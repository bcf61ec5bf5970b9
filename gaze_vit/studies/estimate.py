"""The plan that a study prints first, timed from finished fits or from two trial steps of each kind of model."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from gaze_core.data.cohort import Cohort
from gaze_core.data.splits import Split
from gaze_core.files import digest_of
from gaze_vit.studies.fitting import Runner
from gaze_vit.studies.identity import identity
from gaze_vit.studies.one_fit import StepClock
from gaze_vit.studies.protocol import Condition, Fold, Job, choice_text, eligible
from gaze_vit.training.fitting import fit

_COST_LITTLE = {"gaze", "alpha", "scanpath", "jitter", "receptive_field"}


def plan_text(
    conditions: Sequence[Condition],
    folds: Sequence[Fold],
    protocol: str,
    cohort: Cohort,
    runner: Runner,
    processes: int,
) -> str:
    """A line for each condition that trains, and the total."""
    counts: dict = {}
    timed: dict = {}
    first: dict = {}
    for condition in conditions:
        if condition.variant or condition.candidates[0].recipe is None:
            continue
        # Which candidate a follower gets is not known yet, but it is one a fold.
        groups = [[Job(condition, c, fold) for c in eligible(condition, fold, protocol)] for fold in folds]
        groups = groups if condition.follows else [[job] for group in groups for job in group]
        done = [next(filter(None, map(runner.stored, group)), None) for group in groups]
        counts[condition] = len(groups), done.count(None)
        first.setdefault(_kind(condition), groups[0][0])
        timed.setdefault(_kind(condition), []).extend(o.facts["seconds"] for o in done if o and not o.error)
    needed = {_kind(condition) for condition, (_, left) in counts.items() if left}
    each = {kind: statistics.mean(timed[kind]) if timed[kind] else _time_trial(first[kind], cohort) for kind in needed}
    seconds = {condition: left * each[_kind(condition)] if left else 0.0 for condition, (_, left) in counts.items()}
    width = max((len(condition.name) for condition in counts), default=0)
    lines = []
    for condition, (total, left) in counts.items():
        cost = duration(seconds[condition]) if left else "done"
        lines.append(f"  {condition.name:<{width}} {total:>5} fits  {cost:>9}  {_picks(condition)}".rstrip())
    total, left = (sum(pair[side] for pair in counts.values()) for side in (0, 1))
    spread = f" on {processes} processes" if processes > 1 else ""
    time = f", about {duration(np.nansum([*seconds.values()]) / min(processes, left))}{spread}" if left else ""
    repeats = folds[-1].repeat + 1
    heading = f"Plan: {len(cohort)} images, {repeats} × {len(folds) // repeats} folds, protocol {protocol}."
    return "\n".join([heading, *lines, f"{total} fits, {left} still to make{time}."])


def _kind(condition: Condition) -> str:
    return digest_of(
        [
            condition.validates,
            {k: v for k, v in identity(condition.candidates[0].recipe).items() if k not in _COST_LITTLE},
        ]
    )


def _picks(condition: Condition) -> str:
    if len(condition.candidates) == 1:
        return choice_text(condition.candidates[0].choice)
    flags = " and ".join(condition.candidates[0].choice)
    return (
        f"takes the {flags} that {condition.follows} picks"
        if condition.follows
        else f"picks {flags} from {len(condition.candidates)}"
    )


def _time_trial(job: Job, cohort: Cohort) -> float:
    """A whole fit's seconds, from two steps and one predicted batch. NaN where those fail: the fits will say why."""
    recipe, split, clock = job.candidate.recipe, job.split, StepClock()
    args = recipe.declared
    batch = args.per_device_train_batch_size * args.gradient_accumulation_steps
    train = split.train[np.argsort(~cohort.has_gaze[split.train], kind="stable")][:batch]
    few = Split(train, split.test[:0], train[: args.per_device_eval_batch_size])
    try:
        fitted = fit(recipe.with_settings(max_steps=2, eval_strategy="no"), cohort, few, callbacks=[clock])
    except Exception:
        return math.nan
    predicting = fitted.results.get("test_runtime", 0.0)
    steps = math.ceil(len(split.train) / batch)
    epochs = args.max_steps / steps if args.max_steps > 0 else args.num_train_epochs
    predicted = len(split.test) + len(split.validation) * (1 + epochs * (args.eval_strategy != "no"))
    predicted += (len(split.train) - len(train)) * recipe.resolved().get("refit_bias", False)
    return (
        (fitted.seconds - sum(clock.seconds) - predicting)
        + clock.seconds[-1] * epochs * len(split.train) / len(train)
        + predicting * predicted / max(1, len(fitted.split.test))
    )


def duration(seconds: float) -> str:
    if math.isnan(seconds):
        return "unknown"
    unit, size = next(
        (pair for pair in (("days", 86400), ("h", 3600), ("min", 60)) if seconds >= 2 * pair[1]), ("s", 1)
    )
    return f"{seconds / size:.{int(size > 60)}f} {unit}"
