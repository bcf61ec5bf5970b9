"""One eye's half of a report that shows both."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from gaze_core.data.cohort import Case, Reading
from gaze_core.data.regions import Region
from gaze_core.data.views import HALVES


def halved(case: Case, eye: str, half: str) -> Case:
    """That eye as a case of its own, with the fixations that fall on it."""
    start, end = np.reshape(HALVES[half], (2, 2))

    def inside(reading: Reading) -> Reading:
        kept = ((start <= reading.xy) & ((reading.xy < end) | (end == 1))).all(1)
        xy = (reading.xy[kept] - start) / (end - start)
        return replace(reading, xy=xy, start_ms=reading.start_ms[kept], duration_ms=reading.duration_ms[kept])

    return replace(
        case,
        image_id=f"{case.image_id}#{eye}",
        readings=tuple(map(inside, case.readings)),
        columns={**case.columns, "eye": eye},
        view=replace(case.view, half=half),
        digest="",
    )


def in_halves(regions: Iterable[Region], halves: Mapping[str, str]) -> tuple[Region, ...]:
    """Regions of the whole report, as those of each eye's half."""
    parts = (
        replace(region, eye=eye).inside(HALVES[half])
        for region in regions
        for eye, half in halves.items()
        if region.eye in ("", eye)
    )
    return tuple(filter(None, parts))
