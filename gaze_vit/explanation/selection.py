"""Which images the arguments name, with their labels, gaze and part of training."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.folder import is_data_folder, read_folder
from gaze_core.data.regions import Region
from gaze_core.errors import GazeError
from gaze_core.training.examples import Examples
from gaze_vit.prediction.evaluating import in_models_classes
from gaze_vit.prediction.inputs import find_images
from gaze_vit.prediction.predicting import require_overlay_gaze
from gaze_vit.prediction.saved import SavedModel


@dataclass(frozen=True, eq=False)
class Source:
    """One image, whose `case.label` is the model's number for its class, or -1. `is_named` if an argument names it."""

    case: Case
    part: str
    is_named: bool
    cohort: Cohort
    hidden: tuple[Region, ...]
    examples: Examples
    index: int

    def pixels(self) -> np.ndarray:
        """uint8 (3, height, width), as the model receives it."""
        return self.examples.pixels(self.index)


def find_sources(paths: Sequence[Path], saved: SavedModel) -> list[Source]:
    """The named images, each once, and the rest of their data folders.

    An image below a data folder's images/ keeps that folder's label, gaze and hidden regions.
    """
    named: dict[Path, list[Path]] = {}
    for path in paths:
        above = (folder.parent for folder in (_plain(path), *_plain(path).parents) if folder.name.lower() == "images")
        named.setdefault(next(filter(is_data_folder, above), path), []).append(path)
    sources: dict[Path, Source] = {}
    record = saved.run.seen()
    unseen = "new" if record else "unknown"
    for root, inside in named.items():
        cohort = _read(root, saved)
        require_overlay_gaze(saved, cohort, root)
        hidden = tuple(region for region in (*cohort.regions, *saved.regions) if region.hide)
        examples = Examples(cohort, saved.size, saved.config)
        wanted, matched = {_plain(path) for path in inside}, set()
        for index, (case, part) in enumerate(zip(cohort.cases, record.parts(cohort), strict=True)):
            file = _plain(case.path)
            hits = wanted.intersection((file, *file.parents))
            matched |= hits
            if file not in sources or (hits and not sources[file].is_named):
                sources[file] = Source(case, part or unseen, bool(hits), cohort, hidden, examples, index)
        if empty := wanted - matched:
            raise GazeError(f"{min(empty)} is no image and holds none. PNG, JPEG, TIFF, PDF and DICOM files are read.")
    names = Counter(source.case.image_id for source in sources.values())
    return [
        source if names[source.case.image_id] == 1 else replace(source, case=replace(source.case, image_id=str(file)))
        for file, source in sources.items()
    ]


def sample(sources: Sequence[Source], count: int | None) -> list[Source]:
    """At most `count`, drawn at random and in turn from each label, in their first order. The draw never changes."""
    taken: Counter[int] = Counter()
    turns = {}
    for index in np.random.default_rng(0).permutation(len(sources)):
        taken[sources[index].case.label] += 1
        turns[index] = taken[sources[index].case.label]
    return [sources[index] for index in sorted(sorted(turns, key=turns.__getitem__)[:count])]


def _read(root: Path, saved: SavedModel) -> Cohort:
    """Every image of a file or folder, labelled where a table says so."""
    cohort = find_images(root, saved.classes, with_gaze=True)
    if is_data_folder(root):
        labelled = in_models_classes(read_folder(root, [saved.size], training=False), saved)
        by_name = {case.image_id: case for case in labelled.cases}
        cohort = replace(cohort, cases=tuple(by_name.get(case.image_id, case) for case in cohort.cases))
    return cohort


def _plain(path: Path) -> Path:
    """Absolute and without `..`. Links stay, since a data folder's images may be links to elsewhere."""
    return Path(os.path.normpath(path.absolute()))
