"""Which fits a study needs, and which of them stands for a recipe in each fold. Nothing here trains a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from gaze_core.data.cohort import Cohort
from gaze_core.data.splits import Split, hold_out, stratified_folds
from gaze_core.scores import scores

PROTOCOLS = ("nested", "paper")


@dataclass(frozen=True, eq=False)
class Fold:
    """One fold of one repeat, both counted from 0. Every recipe trains on it with `seed`."""

    repeat: int
    number: int
    seed: int
    whole: Split
    """Without validation data."""
    hold_out: Callable[[], Split]
    """The same test part, with validation data."""

    def split(self, condition: "Condition") -> Split:
        return self.hold_out() if condition.validates else self.whole


@dataclass(frozen=True, eq=False)
class Candidate:
    """A recipe with the `choice`, such as {"alpha": 0.05}, that sets it apart from the others of its condition.

    The recipe None is the majority class. `source` is the position of the image whose gaze is built into the model,
    as a scanpath is.
    """

    recipe: Any
    choice: Mapping[str, Any] = field(default_factory=dict)
    source: int | None = None


@dataclass(frozen=True)
class Control:
    """What a method must beat: its "twin" without gaze, a stronger gaze-free "rival", or its "mean" heatmap control.

    `condition` names the row that plays the part, and is None where the study lacks one.
    """

    kind: str
    condition: str | None


@dataclass(eq=False)
class Condition:
    """A row of the study's table. The protocol picks one of its `candidates`, unless it `follows` another row's pick.

    A row with `controls` is a gaze method, and gets a verdict. A `variant` shows one candidate of another row, and
    `origin` names the row that it was derived from. One that `validates` holds validation data out.
    """

    name: str
    candidates: Sequence[Candidate]
    about: str = ""
    controls: Sequence[Control] = ()
    follows: str | None = None
    variant: bool = False
    needs_gaze: bool = False
    origin: str | None = None
    validates: bool = True


@dataclass(frozen=True, eq=False)
class Job:
    """One fit to be made."""

    condition: Condition
    candidate: Candidate
    fold: Fold

    @property
    def split(self) -> Split:
        return self.fold.split(self.condition)


@dataclass(frozen=True, eq=False)
class Scored:
    """The (images, classes) `probabilities` of the images `at` those positions in the cohort."""

    at: np.ndarray = field(default_factory=partial(np.empty, 0, int))
    probabilities: np.ndarray = field(default_factory=partial(np.empty, (0, 0)))

    def where(self, keep: np.ndarray) -> "Scored":
        return Scored(self.at[keep], self.probabilities[keep])

    def scores(self, labels: np.ndarray, positive: int | None) -> dict[str, float]:
        return scores(labels[self.at], self.probabilities, positive)

    def loss(self, labels: np.ndarray) -> float:
        """The labels' cross-entropy alone, which means the same at every α."""
        if not len(self.at):
            return np.nan
        return float(-np.log(self.probabilities[np.arange(len(self.at)), labels[self.at]].clip(1e-12)).mean())


@dataclass(frozen=True, eq=False)
class Outcome:
    """A fit's predictions and `facts` about it, or the `error` that ended it."""

    validation: Scored = field(default_factory=Scored)
    test: Scored = field(default_factory=Scored)
    facts: Mapping[str, Any] = field(default_factory=dict)
    error: str = ""


@dataclass(frozen=True)
class Fits:
    """Every fit's outcome, and for each condition's name the fit that stands for it in each fold that has one."""

    outcomes: dict[Job, Outcome]
    chosen: dict[str, dict[Fold, Job]]


def make_folds(cohort: Cohort, folds: int, repeats: int, protocol: str, seed: int) -> list[Fold]:
    """Repeated stratified folds by patient. More repeats leave the earlier ones as they were.

    `nested` takes validation data out of the training part. `paper` validates on the test part.
    """

    def with_validation(train: np.ndarray, test: np.ndarray, seed: int) -> Split:
        return Split(*hold_out(cohort, train, seed), test) if protocol == "nested" else Split(train, test, test)

    made = []
    for repeat in range(repeats):
        for number, (train, test) in enumerate(stratified_folds(cohort, folds, _seed(seed, repeat))):
            own = _seed(seed, repeat, number + 1)
            made.append(
                Fold(
                    repeat, number, own, Split(train, test[:0], test), cache(partial(with_validation, train, test, own))
                )
            )
    return made


def _seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0] >> 1)


def eligible(condition: Condition, fold: Fold, protocol: str) -> Sequence[Candidate]:
    """The candidates to train in a fold. Under `nested`, their gaze comes from its training images.

    Where none does, as with one `--scanpath`, one is taken all the same, and its patient is not scored.
    """
    if protocol == "paper":
        return condition.candidates
    split = fold.split(condition)
    trained_on = [c for c in condition.candidates if c.source is None or c.source in split.train]
    return trained_on or [min(condition.candidates, key=lambda c: c.source in split.test)]


def free_jobs(conditions: Sequence[Condition], folds: Sequence[Fold], protocol: str) -> list[Job]:
    """The fits that wait for no other, a fold at a time."""
    return [
        Job(condition, c, fold)
        for fold in folds
        for condition in conditions
        if not condition.follows
        for c in eligible(condition, fold, protocol)
    ]


def run_protocol(
    conditions: Sequence[Condition],
    folds: Sequence[Fold],
    protocol: str,
    labels: np.ndarray,
    positive: int | None,
    run: Callable[[list[Job]], Mapping[Job, Outcome]],
) -> Fits:
    """Have `run` make the fits, first of the conditions that choose and then of those that follow them."""
    fits = Fits({}, {condition.name: {} for condition in conditions})

    def make_and_choose(jobs: list[Job]) -> None:
        fits.outcomes.update(run(jobs))
        for condition in {job.condition for job in jobs}:
            finished = {
                job: fits.outcomes[job] for job in jobs if job.condition is condition and not fits.outcomes[job].error
            }
            fits.chosen[condition.name] = (
                _best_on_validation(finished, labels)
                if protocol == "nested"
                else _best_on_test(finished, labels, positive)
            )

    make_and_choose(free_jobs(conditions, folds, protocol))
    make_and_choose(
        [
            Job(condition, candidate, fold)
            for condition in conditions
            if condition.follows
            for fold, pick in fits.chosen[condition.follows].items()
            for candidate in condition.candidates
            if candidate.choice == pick.candidate.choice
        ]
    )
    return fits


def _best_on_validation(finished: Mapping[Job, Outcome], labels: np.ndarray) -> dict[Fold, Job]:
    by_fold: dict[Fold, list[Job]] = {}
    for job in finished:
        by_fold.setdefault(job.fold, []).append(job)
    return {fold: min(jobs, key=lambda job: finished[job].validation.loss(labels)) for fold, jobs in by_fold.items()}


def _best_on_test(finished: Mapping[Job, Outcome], labels: np.ndarray, positive: int | None) -> dict[Fold, Job]:
    """The paper's choice: the one candidate with the highest mean F1 on the folds that are then reported."""
    by_candidate: dict[Candidate, dict[Fold, Job]] = {}
    for job in finished:
        by_candidate.setdefault(job.candidate, {})[job.fold] = job

    def merit(jobs: dict[Fold, Job]) -> tuple[int, float]:
        f1 = [finished[job].test.scores(labels, positive)["f1"] for job in jobs.values()]
        return len(f1), float(np.nan_to_num(f1).mean())

    return max(by_candidate.values(), key=merit, default={})


def choice_text(choice: Mapping[str, Any]) -> str:
    """{"alpha": 0.05} as `alpha=0.05`."""
    return " ".join(f"{name}={value}" for name, value in choice.items())
