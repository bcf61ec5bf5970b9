"""What it takes to repeat a study: its settings, seeds, versions and a digest of its data."""

from typing import Any

from gaze_vit.studies.identity import deciding_settings
from gaze_vit.studies.one_fit import versions
from gaze_vit.studies.results import Results
from gaze_vit.studies.store import FORMAT


def study_record(results: Results, digest: str) -> dict[str, Any]:
    """The contents of study.json. Versions and devices are those that made the fits, which a resumed study may mix."""
    facts = [outcome.facts for outcome in results.fits.outcomes.values() if "versions" in outcome.facts]
    used = [fit["versions"] for fit in facts] or [versions()]
    return {
        "format": FORMAT,
        "digest": digest,
        "data_digest": results.cohort.digest,
        "protocol": results.protocol,
        "endpoint": results.endpoint,
        "folds": results.folds_a_repeat,
        "repeats": results.repeats,
        "seed": results.seed,
        "fold_seeds": [fold.seed for fold in results.folds],
        "versions": {name: " and ".join(sorted({fit[name] for fit in used if name in fit})) for name in used[0]},
        "devices": sorted({fit["device"] for fit in facts}),
        "recipes": {
            condition.name: {
                "settings": {k: v for k, v in deciding_settings(first.recipe).items() if k not in first.choice},
                "candidates": [candidate.choice for candidate in condition.candidates],
                "follows": condition.follows,
                "validates": condition.validates,
            }
            for condition in results.conditions
            if (first := condition.candidates[0]).recipe and not condition.variant
        },
    }
