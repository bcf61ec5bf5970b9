"""The pictures on the page: scanpaths over a limited number of images, and each reader's gaze over her mean image."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from PIL import Image

from gaze_core.data.cache import Size, cached_pixels, facts_of
from gaze_core.data.cohort import Case, Cohort, Reading
from gaze_core.data.greys import kind_of
from gaze_core.work import attempt, on_all_cores
from gaze_vit.checking.alignment import Alignment
from gaze_vit.checking.thumbnails import CACHED_SIZE, cached_image
from gaze_vit.pages import image_uri

MAX_DRAWN_FIXATIONS = 300
_WITHOUT_GAZE = 12
_SIDE_PX, _IMAGE_BYTES = 720, 36_000
_MAX_DRAWN_READINGS = 20
_MAX_READER_CARDS, _MEAN_OF, _POOLED_FIXATIONS = 60, 20, 1000


def choose(cohort: Cohort, alignment: Alignment, limit: int) -> list[str]:
    """The ids of the images to show, taken in turn from the flagged readings and from each reader."""
    queues: dict[object, list[str]] = defaultdict(list)
    flagged = []
    for case in cohort.cases:
        flagged += [case.image_id for reading in case.readings if reading in alignment.readings]
        for reading in case.viewings:
            queues[reading.reader].append(case.image_id)
    if not queues:
        limit = min(limit, _WITHOUT_GAZE)
        for case in cohort.cases:
            queues[case.label].append(case.image_id)
    suspects_first = sorted(queues, key=lambda reader: reader not in alignment.readers)
    in_turn = chain.from_iterable(zip_longest(*(queues[reader] for reader in suspects_first)))
    ordered = dict.fromkeys(filter(None, chain(flagged[: limit // 2], in_turn)))
    return list(ordered)[:limit]


def prepare(cohort: Cohort, shown: Sequence[str]) -> None:
    """Put the shown images in the cache at the page's size and the usual one, so that each is decoded once."""
    wanted = set(shown)
    cases = [case for case in cohort.cases if case.image_id in wanted and not kind_of(case)]

    def decode(case: Case) -> None:
        facts_of(case, [CACHED_SIZE, _page_size(case.view.size(case.source))])

    list(on_all_cores(lambda case: attempt(decode, case), cases, "Preparing images"))


def cards(cohort: Cohort, shown: Sequence[str], alignment: Alignment) -> Iterator[dict[str, Any]]:
    """For each of the `shown` images that opens: its case, picture and drawn readings."""
    cases = {case.image_id: case for case in cohort.cases}

    def card(case: Case) -> dict[str, Any]:
        readings = sorted(case.viewings, key=lambda r: (r not in alignment.readings, r.reader not in alignment.readers))
        height = 1000 * case.size[1] / case.size[0]
        return {
            "case": case,
            "picture": image_uri(cached_image(case, _page_size(case.size)), _SIDE_PX, _IMAGE_BYTES),
            "height": height,
            "readings": [(r, _points(r.xy[:MAX_DRAWN_FIXATIONS], height)) for r in readings[:_MAX_DRAWN_READINGS]],
            "undrawn": max(0, len(readings) - _MAX_DRAWN_READINGS),
        }

    return on_all_cores(card, [cases[image_id] for image_id in shown if image_id in cases], "Drawing")


def reader_cards(cohort: Cohort, alignment: Alignment) -> Iterator[dict[str, Any]]:
    """For each reader, a sample of all her fixations, and the mean of a sample of her images."""
    read: dict[str, list[tuple[Case, Reading]]] = defaultdict(list)
    for case in cohort.cases:
        for reading in case.viewings:
            read[reading.reader].append((case, reading))
    for name in sorted(read, key=lambda name: (name not in alignment.readers, name))[:_MAX_READER_CARDS]:
        cases = [case for case, _ in read[name][:: -(-len(read[name]) // _MEAN_OF)]]
        mean = np.mean([cached_pixels(case, CACHED_SIZE) for case in cases], axis=0).astype(np.uint8)
        xy = np.concatenate([reading.xy for _, reading in read[name]])
        height = 1000 * float(np.median([case.size[1] / case.size[0] for case in cases]))
        yield {
            "name": name,
            "picture": image_uri(Image.fromarray(mean.transpose(1, 2, 0))),
            "height": height,
            "points": _points(xy[:: -(-len(xy) // _POOLED_FIXATIONS)], height),
        }


def small_picture(case: Case) -> str:
    """The case's image in its own shape, small enough to stand in a table."""
    image = cached_image(case, CACHED_SIZE)
    return image_uri(image.resize(_page_size(case.size)[::-1]), 160)


def _page_size(width_and_height: tuple[int, int]) -> Size:
    width, height = width_and_height
    scale = min(1, _SIDE_PX / max(width, height))
    return max(1, round(height * scale)), max(1, round(width * scale))


def _points(xy: np.ndarray, height: float) -> str:
    """For an SVG that is 1000 wide."""
    return " ".join(f"{x},{y}" for x, y in np.rint(xy * (1000, height)).astype(int).tolist())
