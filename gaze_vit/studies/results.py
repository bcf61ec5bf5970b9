"""A finished study, and its tables: a row a recipe, a row a fit, and a row a prediction."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gaze_core.data.cohort import Cohort
from gaze_core.scores import GAZE_AGREEMENT, SCORES, estimates
from gaze_vit.studies.protocol import Condition, Fits, Fold, Job, Scored, choice_text


@dataclass(frozen=True)
class Results:
    """What a study found. `endpoint` is the one score that its verdict rests on."""

    cohort: Cohort
    positive: int | None
    conditions: Sequence[Condition]
    folds: Sequence[Fold]
    fits: Fits
    protocol: str = "nested"
    endpoint: str = "auroc"
    seed: int = 0

    @property
    def folds_a_repeat(self) -> int:
        return self.folds[-1].number + 1

    @property
    def repeats(self) -> int:
        return self.folds[-1].repeat + 1

    @property
    def models(self) -> list[Condition]:
        """The conditions that have scores, without the majority class and the rows for single candidates."""
        return [
            condition
            for condition in self.conditions
            if condition.candidates[0].recipe and not condition.variant and self.fits.chosen[condition.name]
        ]

    @property
    def failures(self) -> list[tuple[Job, str]]:
        return [(job, outcome.error) for job, outcome in self.fits.outcomes.items() if outcome.error]

    def tested(self, name: str) -> dict[Fold, Scored]:
        """A condition's test predictions in each fold that it finished."""
        return {fold: self.fits.outcomes[job].test for fold, job in self.fits.chosen[name].items()}

    @cached_property
    def _job_scores(self) -> dict[Job, dict[str, float]]:
        return {
            job: self.fits.outcomes[job].test.scores(self.cohort.labels, self.positive)
            for chosen in self.fits.chosen.values()
            for job in chosen.values()
        }

    def by_fold(self, name: str, score: str) -> np.ndarray:
        """One score of a condition in each fold where it is defined."""
        values = np.array([self._job_scores[job][score] for job in self.fits.chosen[name].values()])
        return values[~np.isnan(values)]

    def estimates(self, parts: Collection[Scored]) -> dict[str, float]:
        return estimates([(part.at, part.probabilities) for part in parts], self.cohort, self.positive, self.seed)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row a recipe."""
        rows = []
        for condition in self.conditions:
            jobs = list(self.fits.chosen[condition.name].values())
            facts = pd.DataFrame([self.fits.outcomes[job].facts for job in jobs])
            facts = facts.reindex(columns=["parameters", "resolution", "seconds", *GAZE_AGREEMENT])
            picks = Counter(choice_text(job.candidate.choice) for job in jobs if len(condition.candidates) > 1)
            rows.append(
                {
                    "recipe": condition.name,
                    **self.estimates(self.tested(condition.name).values()),
                    **{name: facts[name].astype(float).mean() for name in GAZE_AGREEMENT},
                    "parameters": facts["parameters"].max(),
                    "resolution": next(iter(facts["resolution"].dropna()), ""),
                    "seconds_per_fit": facts["seconds"].mean(),
                    "folds": len(jobs),
                    "chosen": "; ".join(f"{text} ({count})" for text, count in picks.most_common()),
                    "needs_gaze_to_predict": condition.needs_gaze,
                    "positive_label": "" if self.positive is None else self.cohort.classes[self.positive],
                    "protocol": self.protocol,
                    "synthetic": self.cohort.synthetic,
                }
            )
        return pd.DataFrame(rows).astype({"parameters": "Int64"})

    def fit_table(self) -> pd.DataFrame:
        """A row a fit. Only a chosen fit shows test scores, so that the others cannot be picked from afterwards."""
        order = {condition: i for i, condition in enumerate(self.conditions)}
        rows = [
            {
                "recipe": job.condition.name,
                "repeat": job.fold.repeat,
                "fold": job.fold.number,
                "candidate": choice_text(job.candidate.choice),
                "chosen": job in self._job_scores,
                **{name: self._job_scores.get(job, {}).get(name) for name in SCORES},
                "validation_loss": None if outcome.error else outcome.validation.loss(self.cohort.labels),
                "test_images": len(outcome.test.at),
                **{
                    name: outcome.facts.get(name) for name in ("epoch", "seconds", "step_seconds", "prediction_seconds")
                },
                "seed": job.fold.seed,
                **{name: outcome.facts.get(name) for name in ("key", "weights")},
                "error": outcome.error,
            }
            for job, outcome in sorted(self.fits.outcomes.items(), key=lambda item: order[item[0].condition])
        ]
        return pd.DataFrame(rows)

    def predictions(self) -> pd.DataFrame:
        """A row for each image each time that it was tested."""
        cases, classes = self.cohort.cases, self.cohort.classes
        rows = [
            (condition.name, fold.repeat, fold.number, cases[i].image_id, cases[i].patient, classes[cases[i].label], *p)
            for condition in self.conditions
            for fold, part in self.tested(condition.name).items()
            for i, p in zip(part.at, part.probabilities.tolist(), strict=True)
        ]
        names = ["recipe", "repeat", "fold", "image", "patient", "label", *(f"p_{name}" for name in classes)]
        return pd.DataFrame(rows, columns=names)
