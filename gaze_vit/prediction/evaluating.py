"""`gaze-vit evaluate`: a saved model on other labelled data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gaze_core.data.cohort import Cohort
from gaze_core.data.description import FILE, example
from gaze_core.data.labels import label_key
from gaze_core.data.splits import part_counts
from gaze_core.errors import GazeError
from gaze_core.locating import locate
from gaze_core.reading import read_data
from gaze_core.runs.seen import SEEN
from gaze_core.training.examples import Examples
from gaze_core.work import progress
from gaze_vit.prediction.predicting import require_overlay_gaze
from gaze_vit.prediction.saved import SavedModel
from gaze_vit.prediction.scoring import held_out_results


def evaluate(model: str | Path, data: Any, include_seen: bool = False, use_cpu: bool = False) -> dict[str, Any]:
    """The scores that `train` reports, on a data folder, a Hub data set or a `Dataset`.

    Images and patients that the model was trained or validated on are left out, unless `include_seen`.
    """
    source, data = (locate(data), data) if isinstance(data, str | Path) else (data, "the data set")
    saved = SavedModel(model, use_cpu)
    cohort = in_models_classes(read_data(source, [saved.size], training=False), saved)
    require_overlay_gaze(saved, cohort, data)
    if len(saved.views.split(cohort)) != len(cohort):
        line = example("halves", dict(saved.views.halves))
        raise GazeError(
            f"This model reads one eye's half of a report. Give each eye a row, and write {line} into {FILE}."
        )
    record = saved.run.seen()
    seen = np.isin(np.array(record.parts(cohort), dtype=str), SEEN) | saved.method.unscorable(saved.config, cohort)
    notes = []
    if seen.any() and include_seen:
        notes.append(
            f"Training saw {seen.sum()} of these images, or their patients' ids. If so, the scores are too high."
        )
    elif seen.any():
        cure = "If these are other patients with the same ids, pass --include_seen."
        if seen.all():
            raise GazeError(f"Training saw every image of {data}, or its patient's id. Name other data. {cure}")
        notes.append(f"Left out {seen.sum()} images: training saw them, or their patients' ids. {cure}")
        cohort = cohort.select(np.flatnonzero(~seen))
    elif not record:
        notes.append("This model has no split.csv, so images that it was trained on cannot be recognised.")
    examples = Examples(cohort, saved.size, saved.config)
    probabilities = saved.probabilities_of(map(examples.pixels, progress(range(len(cohort)), "Predicting")))
    return {
        **held_out_results(cohort, probabilities, saved.positive),
        **part_counts("test", cohort),
        "positive_label": None if saved.positive is None else saved.classes[saved.positive],
        "synthetic_data": cohort.synthetic,
        "notes": notes,
    }


def in_models_classes(cohort: Cohort, saved: SavedModel) -> Cohort:
    """The cohort with its labels numbered as the model numbers them."""
    numbers = {label_key(name): number for number, name in enumerate(saved.classes)}
    if unknown := [name for name in cohort.classes if label_key(name) not in numbers]:
        raise GazeError(
            f"The data has the label '{unknown[0]}', but the model knows {', '.join(saved.classes)}. "
            "Spell the labels as the model does."
        )
    cases = tuple(replace(case, label=numbers[label_key(cohort.classes[case.label])]) for case in cohort.cases)
    return replace(cohort, cases=cases, classes=saved.classes)
