from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaze_core import GazeError, heatmap
from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.heatmaps import mean_heatmap
from gaze_core.data.splits import split_cohort, stratified_folds


def cohort(labels, patients=None, splits=None, digests=None):
    numbers = range(len(labels))
    rows = zip(numbers, labels, patients or numbers, splits or [""] * len(labels), digests or numbers, strict=True)
    cases = [Case(f"{n}.png", Path(), y, f"p{p}", (), {"split": s}, f"d{d}") for n, y, p, s, d in rows]
    return Cohort(tuple(cases), tuple("abcd"[: max(labels) + 1]))


@st.composite
def cohorts(draw):
    """Each class has five patients or more. A patient has up to three images, and some images are copies."""
    sizes = draw(st.lists(st.integers(5, 14), min_size=2, max_size=4))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    of_patient = np.repeat(range(len(sizes)), sizes)
    patients = np.repeat(range(sum(sizes)), random.integers(1, 4, sum(sizes)))
    digests = [*range(len(patients) - 1), 0]
    return cohort(of_patient[patients].tolist(), patients.tolist(), digests=digests)


def assert_apart(data, parts):
    assert sorted(np.concatenate(parts)) == list(range(len(data)))
    for what in ("patient", "digest"):
        sides = [{getattr(data.cases[i], what) for i in part} for part in parts]
        assert sum(map(len, sides)) == len(set().union(*sides))
    assert all(len(set(data.labels[part])) == len(data.classes) for part in parts)


@given(cohorts(), st.integers(0, 99))
def test_no_split_parts_a_patient_or_copies_and_each_part_has_every_class(data, seed):
    split = split_cohort(data, seed)
    assert_apart(data, [split.train, split.validation, split.test])
    folds = stratified_folds(data, 3, seed)
    assert_apart(data, [test for _, test in folds])
    for fold in folds:
        assert_apart(data, fold)


def test_a_split_is_stratified_and_seeded():
    data = cohort([0] * 25 + [1] * 100)
    split = split_cohort(data, seed=1)
    counts = [np.bincount(data.labels[part]).tolist() for part in (split.train, split.validation, split.test)]
    assert counts == [[16, 64], [4, 16], [5, 20]]
    assert split.test.tolist() == split_cohort(data, seed=1).test.tolist() != split_cohort(data, seed=2).test.tolist()


def test_three_patients_a_class_are_enough():
    data = cohort([0, 0, 0, 1, 1, 1])
    for seed in range(10):
        split = split_cohort(data, seed)
        assert_apart(data, [split.train, split.validation, split.test])


def test_a_split_column_is_followed_and_validation_is_carved_from_train():
    data = cohort([0, 1] * 12, splits=["train"] * 20 + ["test"] * 4)
    split = split_cohort(data)
    assert (len(split.train), len(split.validation), split.test.tolist()) == (16, 4, [20, 21, 22, 23])
    assert split_cohort(data, validation=False).train.tolist() == list(range(20))
    given = split_cohort(cohort([0, 1] * 2, splits=["train", "train", "validation", "validation"]))
    assert (given.train.tolist(), given.validation.tolist(), given.test.tolist()) == ([0, 1], [2, 3], [])


def test_a_split_that_cannot_be_made_names_the_class():
    with pytest.raises(GazeError, match="Too few patients have the label 'b'"):
        split_cohort(cohort([0] * 9 + [1] * 3, patients=[*range(9), 9, 9, 9]))
    with pytest.raises(GazeError, match="No training image has the label 'b'"):
        split_cohort(cohort([0, 1], splits=["train", "test"]))
    with pytest.raises(GazeError, match="3 patients have the label 'b'"):
        stratified_folds(cohort([0] * 9 + [1] * 3), 5, 0)


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 99))
def test_a_heatmap_is_numpys_histogram_on_any_grid(rows, columns, seed):
    random = np.random.default_rng(seed)
    xy, weights = np.vstack([random.random((40, 2)), [[1, 1], [0, 1], [0, 0]]]), random.random(43)
    expected = np.histogram2d(xy[:, 1], xy[:, 0], (rows, columns), [(0, 1), (0, 1)], weights=weights)[0]
    np.testing.assert_allclose(heatmap(xy, (rows, columns), weights), expected / expected.sum())


def test_an_image_without_gaze_has_zeros_and_no_part_in_the_mean():
    assert heatmap([]).tolist() == np.zeros((14, 14)).tolist()
    images = [np.array([[0.9, 0.1]] * 5), np.empty((0, 2)), np.array([[0.1, 0.9]])]
    assert mean_heatmap(images, (2, 2)).tolist() == [[0, 0.5], [0.5, 0]]


@pytest.mark.parametrize(
    ("xy", "weights"),
    [([[640, 480]], None), ([[np.nan, 0]], None), ([0.5, 0.5], None), ([[0, 0]], [-1]), ([[0, 0]], [1, 1])],
)
def test_bad_points_are_refused(xy, weights):
    with pytest.raises(GazeError):
        heatmap(xy, weights=weights)
