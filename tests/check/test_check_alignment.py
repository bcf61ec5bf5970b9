from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from gaze_core.data.cohort import Case, Cohort, Reading
from gaze_core.data.folder import read_folder
from gaze_vit.checking.alignment import align
from gaze_vit.checking.background import find_blank_gaze
from gaze_vit.checking.thumbnails import thumbnails

PANELS = np.array([[0.2, 0.15], [0.6, 0.25], [0.35, 0.4]])
MISTAKES = {
    "flipped top to bottom": lambda xy: xy * (1, -1) + (0, 1),
    "flipped left to right": lambda xy: xy * (-1, 1) + (1, 0),
    "flipped both ways": lambda xy: 1 - xy,
    "x and y are swapped": lambda xy: xy[:, ::-1],
    "moved left by 8% of the width": lambda xy: xy + np.array([0.08, 0]),
    "moved right by 4% of the width and up by 17% of the height": lambda xy: xy + np.array([-0.04, 0.17]),
}


def study(readers="abcd", images=8, each=None):
    """Readers who look at three panels. With `each`, that many take turns on an image."""
    random, cases = np.random.default_rng(0), []
    for n in range(images):
        names = [readers[(n + k) % len(readers)] for k in range(each)] if each else readers
        points = [random.normal(random.choice(PANELS, 40), 0.03) for _ in names]
        readings = [Reading(name, xy, xy[:, 0], xy[:, 0]) for name, xy in zip(names, points, strict=True)]
        cases.append(Case(str(n), Path(), n % 2, str(n), tuple(readings)))
    return Cohort(tuple(cases), ("0", "1"))


def spoil(cohort, mistake, reader=None, image=None):
    def changed(case, reading):
        hit = reader in (None, reading.reader) and image in (None, case.image_id)
        return replace(reading, xy=MISTAKES[mistake](reading.xy).clip(0, 1)) if hit else reading

    return replace(cohort, cases=[replace(c, readings=[changed(c, r) for r in c.readings]) for c in cohort.cases])


def test_agreement_is_the_correlation_with_the_other_readers_of_the_image():
    cohort = study("abc", 2)
    first, *others = cohort.cases[1].readings

    def blurred(reading):
        return ndimage.gaussian_filter(np.histogram2d(*reading.xy.T, 24, [(0, 1)] * 2)[0], 1).ravel()

    found = align(cohort)
    assert found.cc[first] == pytest.approx(np.corrcoef(blurred(first), sum(map(blurred, others)))[0, 1], abs=1e-5)
    assert (found.readers, found.readings) == ({}, {})


@pytest.mark.parametrize("each", [None, 2, 1])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_misplaced_reader_is_named_with_the_cure_and_nobody_else_is(mistake, each):
    found = align(spoil(study(images=16, each=each), mistake, "b"))
    assert {name: misfit.change for name, misfit in found.readers.items()} == {"b": mistake}
    assert not found.readings
    assert bool(found.cc) == (each != 1)


@pytest.mark.parametrize("readers", ["abcd", "ab"])
@pytest.mark.parametrize("mistake", list(MISTAKES)[:4])
def test_one_flipped_reading_is_found(mistake, readers):
    cohort = spoil(study(readers), mistake, "b", "3")
    found = align(cohort)
    assert {reading: m.change for reading, m in found.readings.items()} == {cohort.cases[3].readings[1]: mistake}
    assert not found.readers


def test_a_left_eye_that_mirrors_the_right_ones_is_no_mistake():
    cohort = spoil(study(images=16, each=1), "flipped left to right", image="3")
    assert len(align(cohort).readings) == 1
    cases = [replace(case, columns={"eye": "OS" if case.image_id == "3" else "OD"}) for case in cohort.cases]
    found = align(replace(cohort, cases=cases))
    assert (found.readers, found.readings) == ({}, {})


def test_two_misplaced_readers_are_both_found():
    cohort = spoil(spoil(study("abcde"), "flipped top to bottom", "a"), "flipped top to bottom", "e")
    assert set(align(cohort).readers) == {"a", "e"}


def test_of_two_readers_neither_is_taken_to_be_right():
    assert set(align(spoil(study("ab"), "flipped top to bottom", "b")).readers) == {"a", "b"}


@pytest.mark.parametrize("readers", ["", "a"])
def test_fewer_than_two_readers_give_nothing(readers):
    found = align(study(readers))
    assert (found.cc, found.readers, found.readings) == ({}, {}, {})


def test_gaze_that_is_flipped_as_a_whole_is_found_by_the_blank_background():
    pictures = np.full((8, 56, 56), 255, dtype=np.uint8)
    pictures[:, :27, 5:40] = np.random.default_rng(0).integers(0, 256, (8, 27, 35))
    assert find_blank_gaze(study(), pictures) is None
    flipped = spoil(study(), "flipped top to bottom")
    assert not align(flipped).readers
    assert find_blank_gaze(flipped, pictures).change == "flipped top to bottom"
    assert find_blank_gaze(flipped, np.zeros_like(pictures)) is None


def test_real_gaze_passes_and_real_mistakes_do_not(shared):
    birds = read_folder(shared / "data" / "birds")
    found, pictures = align(birds), thumbnails(birds)
    assert not found.readers
    assert len(found.readings) < 0.005 * len(found.cc)
    assert find_blank_gaze(birds, pictures) is None
    for mistake in list(MISTAKES)[:5]:
        readers = align(spoil(birds, mistake, "run2")).readers
        assert list(readers) == ["run2"]
        assert readers["run2"].change.startswith(mistake)
    assert find_blank_gaze(spoil(birds, "flipped top to bottom"), pictures).change == "flipped top to bottom"
