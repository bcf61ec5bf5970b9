"""What a study says, on predictions whose answer is known."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.metrics import roc_auc_score
from stand_ins import cohort_of, features_for, method_and_controls, run_stand_in

from gaze_core.data.cohort import Reading
from gaze_core.data.overlay import draw_gaze
from gaze_vit.recipes.recipe import Recipe
from gaze_vit.studies.conditions import build_conditions
from gaze_vit.studies.curves import FALSE_POSITIVE_RATES, OperatingPoint, mean_roc, operating_points
from gaze_vit.studies.latex import latex_table
from gaze_vit.studies.protocol import Candidate, Condition, Control, eligible, make_folds
from gaze_vit.studies.recipes import load_recipes, with_flags
from gaze_vit.studies.subgroups import subgroup_table
from gaze_vit.studies.verdict import answers, compare

LABELS = np.repeat([1, 0], [120, 80])
COHORT = cohort_of(LABELS)
FOLDS = make_folds(COHORT, 5, 2, "nested", 0)


def reading(reader="R1", **conclusion):
    return Reading(reader, np.random.default_rng(0).random((50, 2)), np.zeros(50), np.zeros(50), **conclusion)


def stand_in_study(signals, cohort=COHORT, **settings):
    """Recipes with the same signal have the same features."""
    conditions = [*method_and_controls(), Condition("rival", [Candidate(("rival", 0))])]
    conditions[0].controls = [*conditions[0].controls, Control("rival", "rival")]
    noise = features_for(conditions, LABELS, np.random.default_rng(0), lambda recipe: 0)["own", 0]
    features = {
        (condition.name, 0): noise + signals.get(condition.name, 0) * LABELS[:, None] for condition in conditions
    }
    return run_stand_in(cohort, conditions, features, folds=FOLDS, **settings)


@pytest.mark.parametrize("endpoint", ["auroc", "brier"])
@pytest.mark.parametrize(
    ("strong", "words"),
    [
        ("own", "gaze helped, and by more than the mean heatmap did"),
        ("own mean", "gaze helped, but with no detectable difference from the mean heatmap"),
        ("own rival", "no detectable difference between training with gaze and without"),
        ("own none", "no detectable difference between training with gaze and without"),
        ("rival", "the model with gaze did worse than one without"),
    ],
)
def test_the_verdict(strong, words, endpoint):
    results = stand_in_study(dict.fromkeys(strong.split(), 1.5), endpoint=endpoint)
    assert answers(results, compare(results))[0].headline == f"own: {words}."


@pytest.mark.parametrize(
    ("recipe", "flags", "method"),
    [("oga-fast", {}, "oga"), ("oga", {"patch_share": 0.5}, "oga"), (Recipe("mine", "foi"), {}, "vit")],
)
def test_a_recipe_that_drops_patches_must_beat_a_gaze_free_model_on_all(recipe, flags, method):
    cohort = cohort_of(LABELS, readings=lambda i: (reading(),))
    conditions = {
        condition.name: condition
        for condition in build_conditions(with_flags(load_recipes([recipe]), flags), cohort, None, True)
    }
    (name,) = (control.condition for control in next(iter(conditions.values())).controls if control.kind == "rival")
    (rival,) = (candidate.recipe for candidate in conditions[name].candidates)
    assert (rival.method, rival.declared.gaze, rival.resolved().get("patch_share", 1)) == (method, "none", 1)


def test_nested_folds_try_only_the_scanpaths_of_their_training_images():
    condition = Condition("foi", [Candidate(k, source=6 * k) for k in range(31)])
    for fold in FOLDS:
        assert {c.source for c in eligible(condition, fold, "nested")} == set(range(0, 186, 6)) & set(
            fold.hold_out().train
        )
        parts = [set(COHORT.groups[part]) for part in vars(fold.hold_out()).values()]
        assert sum(map(len, parts)) == len(set.union(*parts)) == 100


def test_subgroups_are_scored_fold_by_fold_and_one_class_by_its_accuracy():
    def columns(i):
        return {"site": "ABab"[i // 2 % 4], "stage": "mild" if i < 40 else "rare" if i < 48 else "", "note": f"n{i}"}

    results = stand_in_study({"own": 0.5}, cohort_of(LABELS, columns=columns))
    table = subgroup_table(results).query("recipe == 'own'").set_index("group")
    assert table["endpoint"].to_dict() == {"A": "auroc", "B": "auroc", "mild": "accuracy"}
    tested = results.tested("own").values()
    at_a, mild = [p.where(p.at // 2 % 2 == 0) for p in tested], [p.where(p.at < 40) for p in tested]
    auroc = np.mean([roc_auc_score(LABELS[p.at], p.probabilities[:, 1]) for p in at_a])
    found = np.mean([np.mean(p.probabilities[:, 1] > 0.5) for p in mild if len(p.at)])
    assert list(table.loc[["A", "mild"], "value"]) == pytest.approx([auroc, found])


def test_the_roc_curve_has_the_tables_area_and_latex_keeps_text():
    results = stand_in_study({"own": 0.5})
    area = np.trapezoid(mean_roc(results.tested("own").values(), LABELS, 1), FALSE_POSITIVE_RATES)
    assert area == pytest.approx(results.summary.at[0, "auroc"], abs=0.002)
    latex = latex_table(results, r"50% of a_b & \input{x}")
    assert r"\caption{50\% of a\_b \& \textbackslash{}input\{x\}}" in latex
    assert f" & {results.summary.at[0, 'auroc']:.3f} & " in latex


def test_a_readers_operating_point():
    scores = [90, 80, 70, 20, 10, 60, 50, 30, 0]  # 50 is never correct.
    cohort = cohort_of([1] * 4 + [0] * 5, readings=lambda i: (reading(score=scores[i]), reading(f"once {i}", score=0)))
    assert operating_points(cohort, 1) == [OperatingPoint(False, 3 / 4, 3 / 5)]


def test_the_overlay_is_a_gaussian_blur_at_up_to_half_opacity():
    xy, counts = np.array([[0.255, 0.505], [0.255, 0.505], [0.805, 0.205]]), np.zeros((100, 200))
    counts[50, 51], counts[20, 161] = 2, 1
    density = gaussian_filter(counts, 4, mode="constant", truncate=5)
    black, white = (draw_gaze(np.full((3, 100, 200), value, np.uint8), xy) for value in (0, 255))
    assert np.abs(1 - (white - black)[0] / 255 - 0.5 * density / density.max()).max() < 0.01
    assert black[:, 50, 51].tolist() == [128, 0, 0]
