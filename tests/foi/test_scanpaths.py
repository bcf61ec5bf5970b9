import random
import statistics
from pathlib import Path

import numpy as np
import pytest

from gaze_core.data.cohort import Case, Cohort, Reading
from gaze_core.data.scanpaths import ScanpathFilters, find_scanpaths, is_correct, spatial_variance
from gaze_core.errors import GazeError

CLASSES = ("healthy", "glaucoma")


def reading(count=50, spread=1.0, role="expert", score=90, diagnosis=None, seed=0):
    xy = np.random.default_rng(seed).random((count, 2)) * spread
    return Reading(f"reader {seed}", xy, np.zeros(count), np.zeros(count), "", role, score, diagnosis)


def cohort(*readings, classes=CLASSES):
    """An image of the second class for each reading."""
    return Cohort(tuple(Case(f"{n}.png", Path(), 1, str(n), (one,)) for n, one in enumerate(readings)), classes)


def mixed():
    draw = random.Random(0)
    roles, scores = ["expert", "expert", "resident"], [10, 50, 51, 90, 100, None]
    return [
        reading(draw.choice([0, 1, 40, 41, 60, 70]), draw.random(), draw.choice(roles), draw.choice(scores), seed=n)
        for n in range(200)
    ]


def by_hand(one):
    if len(one.xy) == 1:
        return 0
    x, y = one.xy.T.tolist()
    return statistics.variance(x) + statistics.variance(y) + statistics.covariance(x, y)


def test_the_funnel_equals_the_papers_rules_applied_by_hand():
    readings = mixed()
    seen = [one for one in readings if len(one.xy)]
    experts = [one for one in seen if one.role == "expert"]
    correct = [one for one in experts if (one.score or 0) > 50]
    long = [one for one in correct if len(one.xy) > 40]
    wide = [one for one in long if by_hand(one) >= statistics.median(map(by_hand, correct))]
    funnel = find_scanpaths(cohort(*readings))
    assert [stage.left for stage in funnel.stages] == [len(part) for part in (seen, experts, correct, long, wide)]
    assert [scanpath.reading for scanpath in funnel.scanpaths] == sorted(wide, key=by_hand, reverse=True)
    assert [row["image"] for row in funnel.listing()] == [f"{readings.index(s.reading)}.png" for s in funnel.scanpaths]
    assert 0 < len(wide) < len(long)
    assert funnel.problem is None


def test_spatial_variance_counts_the_covariance_once_and_with_its_sign():
    assert spatial_variance(np.array([[0, 0], [1, 1]])) == 1.5
    assert spatial_variance(np.array([[0, 1], [1, 0]])) == 0.5


def test_numbers_survive_renaming_reordering_and_a_looser_variance_filter():
    def numbered(readings, **filters):
        return [s.reading for s in find_scanpaths(cohort(*readings), ScanpathFilters(**filters)).scanpaths]

    readings = mixed()
    expected = numbered(readings)
    assert numbered(readings[::-1]) == expected
    assert numbered(readings, min_variance_quantile=0)[: len(expected)] == expected


@pytest.mark.parametrize(
    ("score", "diagnosis", "correct_for"),
    [(51, None, [1]), (49, None, [0]), (0, None, [0]), (50, None, []), (None, None, []), (90, "healthy", [0])],
)
def test_which_conclusions_are_correct(score, diagnosis, correct_for):
    one = reading(score=score, diagnosis=diagnosis)
    assert [label for label in (0, 1) if is_correct(one, label, CLASSES, 1)] == correct_for


def test_a_score_follows_the_positive_label():
    data = cohort(reading(score=10), classes=("left", "right"))
    assert len(find_scanpaths(data, positive_label="left").scanpaths) == 1
    assert not find_scanpaths(data, positive_label="right").scanpaths
    with pytest.raises(GazeError, match="--positive_label"):
        find_scanpaths(data)


def test_a_filter_without_its_table_is_skipped_and_says_so():
    funnel = find_scanpaths(cohort(reading(role=None, score=None)))
    assert len(funnel.scanpaths) == 1
    assert "skipped: there is no readers.csv" in funnel.lines()[1]
    assert "skipped: there is no readings.csv" in funnel.lines()[2]
    assert "diagnosis column" in find_scanpaths(cohort(reading(), classes=("a", "b", "c"))).lines()[2]


@pytest.mark.parametrize(
    ("readings", "message", "relaxed"),
    [
        ([reading(role="resident")], "by an expert.*--experts_only false", {"experts_only": False}),
        ([reading(score=50)], "correct diagnosis.*--correct_only false", {"correct_only": False}),
        ([reading(40), reading(7, 0.1)], "more than 40 fixations.*--min_fixations 40", {"min_fixations": 40}),
        ([reading(9), reading(50, 0.1)], "top 50%.*--min_variance_quantile 0", {"min_variance_quantile": 0}),
    ],
)
def test_an_empty_funnel_names_the_filter_and_a_flag_that_cures_it(readings, message, relaxed):
    with pytest.raises(GazeError, match=message):
        find_scanpaths(cohort(*readings)).choose(None, [0, 1])
    assert find_scanpaths(cohort(*readings), ScanpathFilters(**relaxed)).choose(None, [0, 1]) == 0


def test_data_without_gaze_is_told_how_to_add_it():
    assert "gaze-vit import" in find_scanpaths(cohort(reading(0))).problem


def test_the_default_is_the_first_scanpath_of_a_training_image():
    data = cohort(*(reading(spread=spread) for spread in (0.2, 1, 0.6)))
    funnel = find_scanpaths(data, ScanpathFilters(min_variance_quantile=0))
    assert [funnel.choose(None, train) for train in ([0, 1, 2], [0, 2], [0])] == [0, 1, 2]
    assert funnel.choose(1, [0]) == 1
    with pytest.raises(GazeError, match="training image"):
        funnel.choose(None, [])
    for number in (-1, 3):
        with pytest.raises(GazeError, match="numbered 0 to 2"):
            funnel.choose(number, [0])


@pytest.mark.parametrize("wrong", [{"min_fixations": 0}, {"min_variance_quantile": 50}])
def test_a_wrong_filter_is_named(wrong):
    with pytest.raises(GazeError, match=f"--{next(iter(wrong))}"):
        ScanpathFilters(**wrong)
