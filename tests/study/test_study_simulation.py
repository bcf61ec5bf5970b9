"""What the protocol and the verdict conclude where the truth is known. Run this file for the figures in the docs."""

import numpy as np
import pytest
from scipy import stats
from stand_ins import cohort_of, features_for, method_and_controls, run_stand_in

from gaze_vit.studies.protocol import Candidate, Condition, make_folds
from gaze_vit.studies.statistics import mann_whitney
from gaze_vit.studies.verdict import compare

LABELS = np.repeat([1, 0], [120, 64])
COHORT = cohort_of(LABELS)


def detections(studies, gain=0.0):
    """The share of studies that find a difference: by the verdict, by a plain paired t-test, and by Mann-Whitney."""
    random, conditions, found = np.random.default_rng(0), method_and_controls(), []
    folds = make_folds(COHORT, 5, 5, "nested", 0)
    for _ in range(studies):
        features = features_for(conditions, LABELS, random, lambda recipe: 0.4 + gain * (recipe[0] == "own"))
        results = run_stand_in(COHORT, conditions, features, folds=folds)
        own, none = (results.by_fold(name, "auroc") for name in ("own", "none"))
        verdict = any(c.outcome != "undetected" for c in compare(results))
        found.append((verdict, stats.ttest_rel(own, none).pvalue < 0.05, mann_whitney(own, none)[1] < 0.05))
    return np.mean(found, axis=0)


def auroc_on_noise(studies, protocol):
    """The mean AUROC reported for labels that no feature predicts, with 31 scanpaths to choose from."""
    random, found = np.random.default_rng(0), []
    conditions = [Condition("foi", [Candidate(k, {"scanpath": k}, source=5 * k) for k in range(31)])]
    folds = make_folds(COHORT, 5, 1, protocol, 0)
    for _ in range(studies):
        features = features_for(conditions, LABELS, random, lambda recipe: 0)
        found.append(run_stand_in(COHORT, conditions, features, protocol, folds).by_fold("foi", "auroc").mean())
    return np.mean(found)


def test_false_positives_stay_near_the_level_where_uncorrected_tests_do_not():
    verdict, plain_t, by_rank = detections(100)
    assert verdict <= 0.11
    assert min(plain_t, by_rank) > 0.25


def test_a_real_gain_is_found():
    assert detections(10, gain=0.6)[0] >= 0.9


def test_noise_scores_chance_unless_the_papers_protocol_picks():
    assert auroc_on_noise(40, "nested") == pytest.approx(0.5, abs=0.03)
    assert auroc_on_noise(20, "paper") > 0.56


if __name__ == "__main__":
    print("False positives (verdict, plain paired t, Mann-Whitney):", detections(1000))
    print("AUROC on noise:", {protocol: round(auroc_on_noise(200, protocol), 3) for protocol in ("nested", "paper")})
