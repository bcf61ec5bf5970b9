"""Which images the arguments name, with their labels, gaze and part of training."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.folder import read_tables
from gaze_core.data.names import readable
from gaze_core.errors import GazeError, NoLabels
from gaze_core.training.examples import Examples
from gaze_vit.prediction.evaluating import in_models_classes
from gaze_vit.prediction.inputs import find_images
from gaze_vit.prediction.predicting import require_overlay_gaze
from gaze_vit.prediction.saved import SavedModel


@dataclass(frozen=True, eq=False)
class Source:
    """One image, whose `case.label` is the model's number for its class, or -1."""

    case: Case
    part: str
    examples: Examples
    index: int

    def pixels(self) -> np.ndarray:
        """uint8 (3, height, width), as the model receives it."""
        return self.examples.pixels(self.index)


def find_sources(inputs: Sequence[Any], saved: SavedModel) -> tuple[list[Source], list[Case]]:
    """The named images, each once, and the model's training images in their data folders."""
    sources, training, record = [], [], saved.run.seen()
    for found in find_images(inputs, saved.views, saved.classes, with_gaze=True):
        require_overlay_gaze(saved, found.cohort, found.where)
        known: dict[tuple[Path, str], Case] = {}
        for folder in (
            [found.folder.path] if found.folder else [one for one in inputs if isinstance(one, Path) and one.is_dir()]
        ):
            if labelled := _labelled(folder, saved, is_certain=found.folder is not None):
                known |= {(case.path.resolve(), case.view.half): case for case in labelled.cases}
                training += [
                    case for case, part in zip(labelled.cases, record.parts(labelled), strict=True) if part == "train"
                ]
        rows = [known.get((case.path.resolve(), case.view.half), case) for case in found.cohort.cases]
        cases = (
            replace(case, label=row.label, patient=row.patient)
            for case, row in zip(found.cohort.cases, rows, strict=True)
        )
        examples = Examples(replace(found.cohort, cases=tuple(cases)), saved.size, saved.config)
        for index, (case, part) in enumerate(zip(examples.cohort.cases, record.parts(examples.cohort), strict=True)):
            sources.append(
                (found.places[index], Source(case, part or ("new" if record else "unknown"), examples, index))
            )
    ids = Counter(source.case.image_id for _, source in sources)
    return [
        source
        if ids[source.case.image_id] == 1
        else replace(source, case=replace(source.case, image_id=_whole_name(source.case)))
        for _, source in sorted(sources, key=lambda pair: pair[0])
    ], training


def sample(sources: Sequence[Source], count: int | None) -> list[Source]:
    """At most `count`, drawn at random and in turn from each label, in their first order. The draw never changes."""
    taken: Counter[int] = Counter()
    turns = {}
    for index in np.random.default_rng(0).permutation(len(sources)):
        taken[sources[index].case.label] += 1
        turns[index] = taken[sources[index].case.label]
    return [sources[index] for index in sorted(sorted(turns, key=turns.__getitem__)[:count])]


def _labelled(folder: Path, saved: SavedModel, is_certain: bool) -> Cohort | None:
    """A folder's labelled images. Where it may be no data folder at all, labels that do not fit count as none."""
    with suppress(NoLabels if is_certain else GazeError):
        tables = read_tables(folder)
        in_models_classes(tables.cohort, saved)  # Before any image is decoded.
        return in_models_classes(tables.checked(folder, [saved.size], training=False), saved)
    return None


def _whole_name(case: Case) -> str:
    """Two data folders can share their ids."""
    return f"{readable(case.path)}{f'#{case.eye}' if case.view.half else ''}"
