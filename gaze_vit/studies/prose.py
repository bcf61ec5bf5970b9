"""Sentences about a study: the methods paragraph, the table's caption, and what a reader must be told."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from gaze_core.data.cohort import Cohort
from gaze_core.scores import DRAWS, SCORES
from gaze_vit.studies.protocol import Condition
from gaze_vit.studies.results import Results
from gaze_vit.studies.statistics import LEVEL
from gaze_vit.studies.verdict import KINDS, Comparison

OPTIMISTIC = (
    "These scores are optimistic. As in the paper, the epoch, α and scanpath were picked on the folds that are "
    "reported. For scores to publish, use --protocol nested."
)
_CHOICES = {"alpha": "α", "scanpath": "the scanpath"}


def cautions(cohort: Cohort, protocol: str) -> list[str]:
    """What changes how the scores should be read, known before any fit."""
    found = [OPTIMISTIC] if protocol == "paper" else []
    if any(case.columns.get("split") for case in cohort.cases):
        found.append("The labels' split column was not used: a study makes its own folds from all the images.")
    if not cohort.names_patients:
        found.append("The labels name no patients, so each image counts as its own. If not, add a patient column.")
    return found


def unequal_training(conditions: Sequence[Condition], protocol: str) -> list[str]:
    """A caution where some rows train on more images than others."""
    models = [one for one in conditions if one.candidates[0].recipe and not one.variant]
    whole = [one.name for one in models if not one.validates]
    if protocol == "paper" or len(whole) in (0, len(models)):
        return []
    return [
        f"With nothing to pick, {_listed(whole)} train on the whole training part, and the other rows on four fifths "
        "of it. Each verdict compares like with like. For the other comparisons too, add --eval_strategy epoch."
    ]


def gaps(conditions: Sequence[Condition]) -> list[str]:
    """The controls that a verdict will lack, to be said before the hours are spent."""
    absent = {
        condition.name: [KINDS[control.kind] for control in condition.controls if not control.condition]
        for condition in conditions
    }
    return [
        f"{name} lacks its {_listed(kinds)}. For a whole verdict, add --controls."
        for name, kinds in absent.items()
        if kinds
    ]


def scoring(results: Results) -> str:
    """Whose scores these are."""
    if results.positive is None:
        return f"Scores are macro averages over the {len(results.cohort.classes)} classes."
    return f"The positive class is {results.cohort.classes[results.positive]}."


def caption(results: Results) -> str:
    return " ".join(
        [
            *["Synthetic data."] * results.cohort.synthetic,
            f"Means over {len(results.folds)} test folds, with 95% intervals from a bootstrap over patients.",
            scoring(results),
            *["Models were selected on these folds, so the scores are optimistic."] * (results.protocol == "paper"),
        ]
    )


def methods_paragraph(results: Results, comparisons: list[Comparison], versions: Mapping[str, str]) -> str:
    """What was done, to paste into a paper."""
    cohort, counts = results.cohort, Counter(results.cohort.labels.tolist())
    unit = "patient" if cohort.names_patients else "image"
    patients = f" of {len(set(cohort.groups))} patients" if unit == "patient" else ""
    classes = ", ".join(f"{counts[k]} {name}" for k, name in enumerate(cohort.classes))
    times = {1: "once", 2: "twice"}.get(results.repeats, f"{results.repeats} times")
    models = [
        f"{condition.name} ({condition.about})" if condition.about else condition.name for condition in results.models
    ]
    sentences = [
        f"We analysed {len(cohort)} {'synthetic ' * cohort.synthetic}images{patients} ({classes}), of which "
        f"{cohort.has_gaze.sum()} had eye tracking.",
        f"We evaluated {_listed(models) or 'no model'} by stratified {results.folds_a_repeat}-fold cross-validation "
        f"by {unit}, run {times}, with the same folds for every model (seed {results.seed}).",
        *_training(results),
        _selection(results),
        f"We report each score's mean over the test folds, with a 95% percentile interval from {DRAWS:,} bootstrap "
        f"resamples of the {unit}s. {scoring(results)} The predicted label was the most probable class.",
    ]
    if comparisons:
        pairs = _listed(
            [
                f"{condition.name} with {c.condition}"
                for condition in results.conditions
                for c in condition.controls
                if c.condition
            ]
        )
        sentences.append(
            f"The endpoint was {SCORES[results.endpoint]}. We compared {pairs} by a two-sided paired t-test over "
            "folds, corrected for overlapping training sets (Nadeau and Bengio, 2003), with Holm's adjustment over "
            f"these comparisons, at the level {LEVEL}."
        )
    if results.failures:
        sentences.append(f"Of {len(results.fits.outcomes)} fits, {len(results.failures)} failed and were left out.")
    software = [f"{name} {versions[name]}" for name in ("gaze-vit", "torch", "transformers")]
    return " ".join([*sentences, f"We used {_listed(software)}."])


def _training(results: Results) -> list[str]:
    """A sentence for each set of models that were trained alike."""
    alike: dict[str, list[str]] = {}
    for condition in results.models:
        value = condition.candidates[0].recipe.resolved().get
        start, layers = value("model_name_or_path"), value("trainable_layers")
        start = Path(start).name if start and Path(start).is_dir() else start
        count, unit = (value("max_steps"), "step") if value("max_steps") > 0 else (value("num_train_epochs"), "epoch")
        length = f"{count:g} {unit}{'s' * (count != 1)}"
        batch = value("per_device_train_batch_size") * value("gradient_accumulation_steps")
        frozen = "" if layers is None else f", with all but the top {layers} layers frozen"
        how = (
            f"from {start or 'scratch'} for {length} (batch {batch}, learning rate {value('learning_rate'):g}){frozen}"
        )
        alike.setdefault(how, []).append(condition.name)
    return [f"We trained {_listed(names) if len(alike) > 1 else 'each'} {how}." for how, names in alike.items()]


def _selection(results: Results) -> str:
    choices = (
        name for condition in results.models if len(condition.candidates) > 1 for name in condition.candidates[0].choice
    )
    named = _listed([_CHOICES.get(name, name) for name in dict.fromkeys(choices)])
    by = {
        job.condition: fit.facts.get("epoch_picked_by") for job, fit in results.fits.outcomes.items() if not fit.error
    }
    measures = sorted(set(filter(None, by.values())))
    last = _listed([condition.name for condition in results.models if not by[condition]])
    ways = [f"the epoch by {' or '.join(measures)}" + f" ({last} kept the last)" * bool(last)] * bool(measures)
    if results.protocol == "paper":
        ways += [f"{named} by mean F1"] * bool(named)
        picked = f"On the test folds themselves we picked {_listed(ways)}, so the scores are optimistic."
        return picked if ways else "We kept each last epoch."
    ways += [f"{named} by the labels' cross-entropy"] * bool(named)
    validating = [condition.name for condition in results.models if condition.validates]
    if not validating:
        return "Each model trained on the whole training part, and we kept its last epoch."
    whose = "" if len(validating) == len(results.models) else f" of {_listed(validating)}"
    picked = f"there, never on the test fold, we picked {_listed(ways)}" if ways else "we kept each last epoch"
    return f"About a fifth of each training part{whose} was held out for validation, and {picked}."


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
