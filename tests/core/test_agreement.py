import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import spatial, stats
from sklearn.metrics import roc_auc_score

from gaze_core.data.agreement import MEASURES, agreement, between_readers


@given(st.integers(0, 10_000), st.sampled_from([3, 1000]))
def test_measures_match_their_references(seed, levels):
    random = np.random.default_rng(seed)
    saliency = random.integers(1, 1 + levels, (5, 9)).astype(float)  # Three levels make many ties.
    rows, columns = random.integers(0, 5, 20), random.integers(0, 9, 20)
    gaze = np.zeros((5, 9))
    np.add.at(gaze, (rows, columns), 1)
    p, q = saliency.ravel(), gaze.ravel()
    assert agreement(saliency, gaze) == pytest.approx(
        {
            "cc": stats.pearsonr(p, q).statistic,
            "sim": 1 - spatial.distance.cityblock(p / p.sum(), q / q.sum()) / 2,
            "kl": stats.entropy(q, p),
            "nss": stats.zscore(saliency, axis=None)[rows, columns].mean(),
            "auc": roc_auc_score([1] * 20 + [0] * 45, [*saliency[rows, columns], *p]),
        }
    )


def test_a_flat_map_scores_chance():
    gaze = np.zeros((14, 14))
    gaze[2, 3] = 1
    expected = {"cc": 0, "sim": 1 / 196, "kl": np.log(196), "nss": 0, "auc": 0.5}
    assert agreement(np.full((14, 14), 0.1), gaze) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("measure", MEASURES.values())
def test_a_batch_equals_its_pairs_and_no_gaze_is_nan(measure):
    maps, gaze = np.random.default_rng(0).random((2, 3, 4, 6))
    gaze[2] = 0
    np.testing.assert_allclose(measure(maps, gaze), [measure(maps[0], gaze[0]), measure(maps[1], gaze[1]), np.nan])
    assert np.isnan(measure(gaze[2], maps[0]))
    assert np.isfinite(measure(np.eye(4), 1 - np.eye(4)))


def test_each_reader_is_compared_with_the_others_alone():
    left, right = np.array([[0.1, 0.5]]), np.array([[0.9, 0.5]])
    scores = between_readers({"a": left, "b": left.repeat(3, axis=0), "c": right}, grid=(1, 2), blur_cells=0)
    assert {reader: score["sim"] for reader, score in scores.items()} == pytest.approx({"a": 3 / 4, "b": 1 / 2, "c": 0})
    assert between_readers({"a": left, "b": np.empty((0, 2))}) == {}
