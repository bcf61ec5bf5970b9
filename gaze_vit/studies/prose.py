"""Sentences about a study: the methods paragraph, the table's caption, and what a reader must be told."""

from collections import Counter
from collections.abc import Mapping

from gaze_core.data.cohort import Cohort
from gaze_vit.studies.results import DRAWS, SCORE_NAMES, Results
from gaze_vit.studies.statistics import LEVEL
from gaze_vit.studies.verdict import Comparison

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
    if not _names_patients(cohort):
        found.append("The labels name no patients, so each image counts as its own. If not, add a patient column.")
    return found


def _names_patients(cohort: Cohort) -> bool:
    return any(case.patient != case.image_id for case in cohort.cases)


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
    unit = "patient" if _names_patients(cohort) else "image"
    patients = f" of {len(set(cohort.groups))} patients" if unit == "patient" else ""
    classes = ", ".join(f"{counts[k]} {name}" for k, name in enumerate(cohort.classes))
    times = {1: "once", 2: "twice"}.get(results.repeats, f"{results.repeats} times")
    models = [f"{arm.name} ({arm.about})" if arm.about else arm.name for arm in results.models]
    sentences = [
        f"We analysed {len(cohort)} {'synthetic ' * cohort.synthetic}images{patients} ({classes}), of which "
        f"{cohort.has_gaze.sum()} had eye tracking.",
        f"We evaluated {_listed(models) or 'no model'} by stratified {results.folds_a_repeat}-fold cross-validation "
        f"by {unit}, run {times}, with the same folds for every model (seed {results.seed}).",
        _selection(results),
        f"We report each score's mean over the test folds, with a 95% percentile interval from {DRAWS:,} bootstrap "
        f"resamples of the {unit}s. {scoring(results)} The predicted label was the most probable class.",
    ]
    if comparisons:
        pairs = _listed([f"{arm.name} with {c.arm}" for arm in results.arms for c in arm.controls if c.arm])
        sentences.append(
            f"The endpoint was {SCORE_NAMES[results.endpoint]}. We compared {pairs} by a two-sided paired t-test over "
            "folds, corrected for overlapping training sets (Nadeau and Bengio, 2003), with Holm's adjustment over "
            f"these comparisons, at the level {LEVEL}."
        )
    if results.failures:
        sentences.append(f"Of {len(results.fits.outcomes)} fits, {len(results.failures)} failed and were left out.")
    software = [f"{name} {versions[name]}" for name in ("gaze-vit", "torch", "transformers")]
    return " ".join([*sentences, f"We used {_listed(software)}."])


def _selection(results: Results) -> str:
    arms = results.models
    choices = dict.fromkeys(name for arm in arms if len(arm.candidates) > 1 for name in arm.candidates[0].choice)
    named = [_CHOICES.get(name, name) for name in choices]
    by_epoch = [
        results.fits.outcomes[j].facts["picks_epoch"] for a in arms for j in results.fits.chosen[a.name].values()
    ]
    epoch = ["the epoch" if all(by_epoch) else "some models' epoch"] * any(by_epoch)
    if results.protocol == "paper":
        ways = [f"{what} by the loss on the test fold" for what in epoch]
        ways += [f"{_listed(named)} by the mean F1 on the test folds"] * bool(named)
        return f"We picked {_listed(ways)}, so the scores are optimistic." if ways else "We kept each last epoch."
    held_out = "About a fifth of each training part was held out for validation"
    if not epoch + named:
        return f"{held_out}, and we kept each last epoch."
    return f"{held_out}, and we picked {_listed(epoch + named)} by the loss there, never on the test fold."


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
