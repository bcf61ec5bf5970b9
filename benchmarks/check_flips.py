"""How many planted mistakes `gaze-vit check` finds in a sound data folder: python benchmarks/check_flips.py DIR."""

import sys
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from gaze_core.data.cohort import Cohort, Reading
from gaze_core.data.folder import read_folder
from gaze_core.locating import locate
from gaze_vit.checking.alignment import align
from gaze_vit.checking.background import find_blank_gaze
from gaze_vit.checking.thumbnails import CACHED_SIZE, thumbnails

Mistake = Callable[[np.ndarray], np.ndarray]
FLIPS: dict[str, Mistake] = {
    "top to bottom": lambda xy: np.abs(xy - (0, 1)),
    "left to right": lambda xy: np.abs(xy - (1, 0)),
}
SHIFTS: dict[str, Mistake] = {"8% to the right": lambda xy: np.add(xy, (0.08, 0)).clip(0, 1)}


def readings_of(cohort: Cohort) -> list[Reading]:
    return [reading for case in cohort.cases for reading in case.readings if len(reading.xy)]


def spoil(cohort: Cohort, mistake: Mistake, chosen: Collection[Reading]) -> Cohort:
    cases = [
        replace(case, readings=tuple(replace(r, xy=mistake(r.xy)) if r in chosen else r for r in case.readings))
        for case in cohort.cases
    ]
    return replace(cohort, cases=tuple(cases))


def main() -> None:
    cohort = read_folder(locate(sys.argv[1]), [CACHED_SIZE])
    readings, found, pictures = readings_of(cohort), align(cohort), thumbnails(cohort)
    readers = {reading.reader for reading in readings}
    print(
        f"As it is: {len(found.readers)} of {len(readers)} readers, {len(found.readings)} of {len(readings)} readings"
    )
    for name, mistake in (FLIPS | SHIFTS).items():
        spoilt = {reader: spoil(cohort, mistake, {r for r in readings if r.reader == reader}) for reader in readers}
        named = sum(list(align(data).readers) == [reader] for reader, data in spoilt.items())
        print(f"One reader, {name}: she alone is named in {named} of {len(readers)}")
    for name, mistake in FLIPS.items():
        planted = np.random.default_rng(0).random(len(readings)) < 0.05
        data = spoil(cohort, mistake, {readings[n] for n in np.flatnonzero(planted)})
        flagged = align(data).readings
        hits = np.array([reading in flagged for reading in readings_of(data)])
        print(f"Single readings, {name}: {sum(hits & planted)} of {sum(planted)}, and {sum(hits & ~planted)} others")
        print(f"Everyone, {name}: {find_blank_gaze(spoil(cohort, mistake, set(readings)), pictures) or 'not found'}")


if __name__ == "__main__":
    main()
