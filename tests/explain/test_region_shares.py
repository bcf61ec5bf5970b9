from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaze_core.data.cohort import Case, Reading
from gaze_core.data.heatmaps import heatmap
from gaze_core.data.regions import Region
from gaze_vit.explanation.gaze_agreement import agreement_table
from gaze_vit.explanation.regions import coverage, gaze_shares, never_reached, region_shares, used_and_skipped

SPAN = st.lists(st.integers(0, 60), min_size=2, max_size=2, unique=True).map(sorted)
SIDE = st.sampled_from([1, 2, 3, 4, 5, 6, 10])
LEFT, RIGHT = Region("left", 0, 0, 0.5, 1), Region("top right", 0.5, 0, 1, 0.5)


@given(st.lists(st.tuples(SPAN, SPAN), min_size=1, max_size=4), SIDE, SIDE)
def test_coverage_equals_counting_pixels(spans, rows, columns):
    masks = np.zeros((len(spans), 60, 60), dtype=bool)
    for mask, ((left, right), (top, bottom)) in zip(masks, spans, strict=True):
        mask[top:bottom, left:right] = True
    masks = np.concatenate([masks, ~masks.any(0, keepdims=True)])
    regions = [Region("", x[0] / 60, y[0] / 60, x[1] / 60, y[1] / 60) for x, y in spans]
    counted = masks.reshape(-1, rows, 60 // rows, columns, 60 // columns).mean((2, 4))
    np.testing.assert_allclose(coverage(regions, (rows, columns)), counted, atol=1e-8)


def test_a_fixation_on_an_edge_counts_once():
    xy = np.array([[0.5, 0.2], [1, 0], [0, 1], [0.9, 0.9]])
    assert gaze_shares([LEFT, RIGHT], xy).tolist() == [0.25, 0.5, 0.25]


def test_shares_by_group_and_what_readers_skip():
    maps = np.array([[[0.1, 0.9], [0, 0]], [[0.3, 0.5], [0, 0.2]], [[0, 0], [0, 0]]])
    fixations = [np.array([[0.1, 0.1]]), np.empty((0, 2)), np.array([[0.1, 0.9], [0.9, 0.1]])]
    groups = {"all": np.ones(3, bool), "none": np.zeros(3, bool), "first": np.arange(3) == 0}
    table = region_shares([LEFT, RIGHT], maps, fixations, groups)
    assert table["group"].tolist() == ["all"] * 3 + ["first"] * 3
    assert table["model"].tolist() == pytest.approx([0.2, 0.7, 0.1, 0.1, 0.9, 0])
    assert table["gaze"].tolist() == pytest.approx([0.75, 0.25, 0, 1, 0, 0])
    assert used_and_skipped(table[:3], [LEFT, RIGHT]) == ["top right"]
    assert used_and_skipped(table[:3], [LEFT, Region("top right", 0.5, 0, 1, 0.5, hide=True)]) == []


def test_a_region_that_only_borders_the_scanpath_is_never_reached():
    visible = np.zeros((10, 10), dtype=bool)
    visible[0, 2] = True
    regions = [Region("on", 0, 0, 0.21, 0.1), Region("beside", 0.3, 0, 1, 1), Region("name", 0, 0.9, 1, 1, hide=True)]
    assert never_reached(regions, visible) == ["beside"]


def case(*readings):
    made = tuple(Reading(reader, np.array(xy), np.zeros(len(xy)), np.zeros(len(xy))) for reader, xy in readings)
    return Case("a", Path("a"), 0, "a", made)


def test_agreement_stands_between_a_floor_and_the_readers():
    near, far = [[0.1, 0.1]], [[0.9, 0.9]]
    cases = [case(("ann", near), ("bo", near)), case(("ann", far), ("ann", far))]
    exact = {"exact": np.array([heatmap(one.xy, (4, 4)) for one in cases])}
    table = agreement_table(cases, exact, np.zeros((4, 4))).set_index(["against", "map"])
    assert table.loc[("all readers", "exact"), ["cc", "sim", "kl", "images"]].tolist() == pytest.approx([1, 1, 0, 2])
    assert table.loc[("all readers", "mean_heatmap"), "sim"] == 0, "the floor must not hold the image's own gaze"
    assert table.loc[("one reader", "other_readers"), "images"] == 1, "two trials of one reader are not two readers"
    assert table.loc[("one reader", "other_readers"), "cc"] > 0.9
    trained = agreement_table(cases, exact, heatmap(near, (4, 4))).set_index(["against", "map"])
    assert trained.loc[("all readers", "mean_heatmap"), "sim"] == 0.5
