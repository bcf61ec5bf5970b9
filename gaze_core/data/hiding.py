"""Finding images on which a hidden region misses, as where a left eye's report is the mirror image of a right eye's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.views import Box, box_px

_SAMPLE = (128, 64)
_BLANK_SPREAD, _INK_SPREAD = 1.5, 8
_MIN_IMAGES, _MIN_CONTRAST, _MIN_ALIKE = 4, 3, 0.95


def looks_under(image: Image.Image, boxes: Sequence[Box]) -> list:
    """(boxes, 2, 4): the mean colour and the spread in each box, and in its mirror image. They identify nobody."""

    def look(box: Box) -> list[float]:
        sample = np.asarray(image.resize(_SAMPLE, Image.Resampling.NEAREST, box_px(box, image.size))).reshape(-1, 3)
        return np.round([*sample.mean(0), sample.std(0).mean()], 1).tolist()

    return [[look(box), look(_mirrored(box))] for box in boxes]


def misses(cohort: Cohort, looks: Sequence[list]) -> Iterator[str]:
    """A message for each hidden region that is evidently elsewhere on some images. `looks` has one a case."""
    alike: dict[tuple[Box, ...], list[int]] = defaultdict(list)
    for position, case in enumerate(cohort.cases):
        alike[case.view.hidden].append(position)
    names = {region.box: region.name for region in cohort.regions}
    for boxes, positions in alike.items():
        cases, found = cohort.select(positions).cases, np.array([looks[position] for position in positions])
        for number, box in enumerate(boxes):
            if any(other != box and _covers(other, _mirrored(box)) for other in boxes):
                continue
            own, opposite = found[:, number].swapaxes(0, 1)
            if (side := _sides(own - opposite)) is not None:
                yield (
                    f"The region '{names[box]}' and its mirror image trade places between {_one(cases, side)} and "
                    f"{_one(cases, ~side)}. Give regions.csv a row for the mirrored box too. With an `eye` column "
                    "there, each row is for that eye alone."
                )
            elif (is_blank := own[:, 3] <= _BLANK_SPREAD).any() and (has_ink := own[:, 3] >= _INK_SPREAD).any():
                yield (
                    f"The region '{names[box]}' covers something on {_one(cases, has_ink)}, but is blank on "
                    f"{is_blank.sum()} images, such as {_one(cases, is_blank)}. If those have another layout, give "
                    "regions.csv and the labels a `layout` column."
                )


def _sides(differences: np.ndarray) -> np.ndarray | None:
    """Which images are the mirrored ones, if the differences between a box and its mirror are one value, + or −."""
    if len(differences) < _MIN_IMAGES:
        return None
    along = differences @ np.linalg.svd(differences, full_matrices=False)[2][0]
    usual = np.median(abs(along))
    is_clear = abs(along) > 0.3 * usual
    is_one_value = usual > _MIN_CONTRAST and along @ along >= _MIN_ALIKE * (differences**2).sum()
    has_both = len(set(along[is_clear] > 0)) == 2
    return along > 0 if is_one_value and is_clear.mean() >= 0.9 and has_both else None


def _mirrored(box: Box) -> Box:
    return 1 - box[2], box[1], 1 - box[0], box[3]


def _covers(box: Box, other: Box) -> bool:
    width, height = (min(box[n + 2], other[n + 2]) - max(box[n], other[n]) for n in (0, 1))
    return min(width, height) > 0 and width * height > 0.5 * (other[2] - other[0]) * (other[3] - other[1])


def _one(cases: Sequence[Case], chosen: np.ndarray) -> str:
    return cases[int(chosen.argmax())].image_id
