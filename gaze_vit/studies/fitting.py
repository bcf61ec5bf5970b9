"""Making the fits that the store lacks. Any number of processes may do so at once: each takes the next free one."""

import gc
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from filelock import Timeout
from tqdm.auto import tqdm

from gaze_core.data.cohort import Cohort
from gaze_core.errors import GazeError
from gaze_vit.studies.identity import Keys
from gaze_vit.studies.one_fit import make_fit
from gaze_vit.studies.protocol import Condition, Fold, Job, Outcome, choice_text
from gaze_vit.studies.store import Store

log = logging.getLogger(__name__)


@contextmanager
def quick_collections() -> Iterator[None]:
    """Spare what exists now from garbage collection. Every fit starts one, which would walk all of the libraries."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def keep_precision(conditions: Sequence[Condition], folds: Sequence[Fold], keys: Keys, store: Store) -> None:
    """Where `bf16` is left to the machine, a condition goes on in the precision of the fits that it has."""

    def has_fits(condition: Condition) -> bool:
        return any(store.read(keys[Job(condition, one, fold)]) for fold in folds for one in condition.candidates)

    for condition in conditions:
        recipe = condition.candidates[0].recipe
        if recipe and recipe.resolved()["bf16"] in (None, "auto") and not has_fits(condition):
            bf16 = not recipe.declared.bf16
            other = [replace(one, recipe=one.recipe.with_settings(bf16=bf16)) for one in condition.candidates]
            if has_fits(replace(condition, candidates=other)):
                condition.candidates = other


class Runner:
    """The `run` of the protocol."""

    def __init__(self, cohort: Cohort, store: Store, keys: Keys, keep_weights: bool, show_progress: bool) -> None:
        self._cohort, self._store, self._keys = cohort, store, keys
        self._keep_weights, self._show, self._began = keep_weights, show_progress, time.time()

    def stored(self, job: Job) -> Outcome | None:
        """The outcome, unless the fit is still to be made. One that failed in an earlier run is tried again."""
        key = self._keys[job]
        outcome = self._store.read(key)
        if outcome is None or outcome.error:
            return outcome if outcome and outcome.facts["ended"] > self._began else None
        if self._store.weights(key).is_dir():
            return replace(outcome, facts={**outcome.facts, "weights": f"weights/{key}"})
        return None if self._keep_weights and job.candidate.recipe else outcome

    def __call__(self, jobs: Sequence[Job]) -> dict[Job, Outcome]:
        outcomes = {job: outcome for job in jobs if (outcome := self.stored(job))}
        waiting = {self._keys[job]: job for job in jobs if job not in outcomes}
        trained = {key: job for key, job in waiting.items() if job.candidate.recipe}
        seconds = 0.2 if sys.stderr.isatty() else 20
        hidden = not (self._show and trained)
        with tqdm(trained.values(), "Fits", unit="fit", disable=hidden, smoothing=0, mininterval=seconds) as bar:
            for job in bar:
                bar.set_postfix_str(describe(job), refresh=sys.stderr.isatty())
                with suppress(Timeout):
                    self._make(job, wait=False)
        # The rest are in other processes' hands. Should one of those die, its lock is freed and the fit is made here.
        return outcomes | {job: self._make(job, wait=True) for job in jobs if job not in outcomes}

    def _make(self, job: Job, wait: bool) -> Outcome:
        key = self._keys[job]
        with self._store.lock(key, wait):
            if outcome := self.stored(job):
                return outcome
            weights = self._store.weights(key) if self._keep_weights else None
            try:
                outcome = make_fit(job, self._cohort, weights)
            except Exception as error:  # Whatever ends one fit, running out of memory included, spares the others.
                reason = str(error) if isinstance(error, GazeError) else f"{type(error).__name__}: {error}"
                log.error("The fit of %s failed: %s", describe(job), reason)
                outcome = Outcome(error=reason)
            gc.collect()  # A Trainer refers to itself, so its model would outlive the fit.
            outcome = replace(outcome, facts={**outcome.facts, "key": key, "ended": time.time()})
            self._store.write(key, describe(job), outcome)
            return self.stored(job) or outcome


def describe(job: Job) -> str:
    name = f"{job.condition.name} {'' if job.condition.variant else choice_text(job.candidate.choice)}".strip()
    return f"{name}, repeat {job.fold.repeat}, fold {job.fold.number}"
