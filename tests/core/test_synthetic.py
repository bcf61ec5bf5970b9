import argparse
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from gaze_core.data.images import image_size
from gaze_core.errors import GazeError
from gaze_core.synthetic import anatomy, synthesize
from gaze_core.synthetic.cohort import MAX_SHIFT, Defect, draw_cohort
from gaze_core.synthetic.layout import PANELS, regions
from gaze_core.synthetic.readers import simulate_readers
from gaze_core.synthetic.report import WARNING, draw_report
from gaze_vit.commands import synth

TINY = {"reports": 12, "size": (200, 100)}
NORMAL = replace(
    draw_cohort(6, np.random.default_rng(0))[0],
    severity="none",
    defects=(),
    thickness=1.0,
    bundle_shift_deg=0.0,
    shadow=None,
    shift=(0, 0),
)
INFERIOR = replace(NORMAL, severity="severe", defects=(Defect(-65, 25, 0.7),))


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return synthesize(tmp_path_factory.mktemp("cohort"), size=(200, 100))


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def blanked(image):
    pixels = np.array(image)
    for box in regions():
        if box["hide"] == "yes":
            rows = slice(int(box["top"] * image.height), int(box["bottom"] * image.height))
            pixels[rows, int(box["left"] * image.width) : int(box["right"] * image.width)] = 0
    return pixels


def panel(eye, name):
    return np.array(draw_report(eye, (1000, 500)).crop(tuple(np.multiply(PANELS[name], (1000, 500) * 2))), dtype=float)


def test_default_cohort_is_the_papers(cohort):
    labels, readings = table(cohort, "labels"), table(cohort, "readings")
    assert list(labels) == ["image", "label", "patient", "eye", "severity"]
    assert labels.label.value_counts().to_dict() == {"glaucoma": 121, "healthy": 64}
    assert set(labels.image) == {path.name for path in (cohort / "images").iterdir()}
    assert labels.groupby("patient").eye.nunique().value_counts().to_dict() == {2: 92, 1: 1}
    assert table(cohort, "readers").role.value_counts().to_dict() == {"resident": 9, "expert": 5}
    assert readings.groupby("reader").image.nunique().tolist() == [40] * 14
    assert (readings.groupby("image").size() == 14).sum() == 20
    assert set(readings.image) < set(labels.image)
    assert readings.score.between(0, 100).all()
    assert json.loads((cohort / "synthetic.json").read_text()) == {"reports": 185, "size": [200, 100], "seed": 0}


def test_readers_give_a_funnel_like_the_papers(cohort):
    fixations = table(cohort, "fixations")
    assert fixations[["x", "y"]].stack().between(0, 1).all()
    groups = fixations.groupby(["image", "reader", "trial"])
    assert not (groups.start_ms.shift(-1) < fixations.start_ms + fixations.duration_ms).any()
    paths = groups.apply(lambda t: pd.Series({"n": len(t), "spread": t.x.var() + t.y.var() + t.x.cov(t.y)}))
    paths = paths.reset_index().merge(table(cohort, "readings")).merge(table(cohort, "readers"))
    paths = paths.merge(table(cohort, "labels"))
    paths["correct"] = np.where(paths.label == "glaucoma", paths.score > 50, paths.score < 50)
    assert len(paths) == 560
    lengths, right = paths.groupby("role").n.median(), paths.groupby("severity").correct.mean()
    assert 0.4 < lengths["expert"] / lengths["resident"] < 0.6
    assert right["mild"] < right["severe"] - 0.2
    noisy = paths[paths.n < 10]
    assert 10 < len(noisy) < 60 and noisy.spread.max() < 0.01
    correct = paths[(paths.role == "expert") & paths.correct]
    assert 150 < len(correct) < 190
    assert 24 < ((correct.n > 40) & (correct.spread >= correct.spread.median())).sum() < 72


def test_a_linear_model_does_well_but_not_perfectly(cohort):
    labels = table(cohort, "labels")
    pixels = np.stack([blanked(Image.open(cohort / "images" / name).reduce(4)).ravel() for name in labels.image]) / 255
    ill = labels.label == "glaucoma"
    scores = cross_val_predict(
        LogisticRegression(C=0.1),
        pixels - pixels.mean(0),
        ill,
        groups=labels.patient,
        cv=GroupKFold(5),
        method="decision_function",
    )
    assert 0.87 < roc_auc_score(ill, scores) < 0.98


def test_only_anatomy_predicts_the_label():
    eyes = draw_cohort(4000, np.random.default_rng(0))
    ill = [eye.label == "glaucoma" for eye in eyes]
    for cue in np.array([(int(eye.patient[3:]), eye.side == "OD", eye.quality, *eye.shift) for eye in eyes]).T:
        assert roc_auc_score(ill, cue) == pytest.approx(0.5, abs=0.04)


@given(st.integers(6, 40), st.integers(0, 2**32))
def test_small_cohorts_can_be_split_by_patient(reports, seed):
    eyes = draw_cohort(reports, np.random.default_rng(seed))
    assert len({eye.image for eye in eyes}) == reports
    for label in ("glaucoma", "healthy"):
        assert len({eye.patient for eye in eyes if eye.label == label}) >= (4 if reports >= 12 else 2)


def test_the_seed_decides_everything_and_the_size_only_the_pixels(tmp_path):
    first = contents(synthesize(tmp_path / "a", **TINY))
    assert first == contents(synthesize(str(tmp_path / "b"), **TINY))
    assert first["fixations.csv"] != contents(synthesize(tmp_path / "c", **TINY, seed=1))["fixations.csv"]
    smallest = contents(synthesize(tmp_path / "d", 12, (32, 32)))
    assert all((smallest[name] == data) == name.endswith(".csv") for name, data in first.items())


@pytest.mark.parametrize("size", [(32, 32), (200, 100), (333, 517), (1000, 500)])
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("side", ["OD", "OS"])
def test_hidden_regions_cover_the_patient_and_the_verdict(monkeypatch, size, sign, side):
    eye = replace(INFERIOR, side=side, shift=(sign * MAX_SHIFT, sign * MAX_SHIFT))
    page = draw_report(eye, size)
    monkeypatch.setattr("gaze_core.synthetic.report._draw_header", lambda page, eye: None)
    bare = draw_report(eye, size)
    assert page != bare
    np.testing.assert_array_equal(blanked(page), blanked(bare))


def test_the_synthetic_mark_survives_blanking():
    assert (np.abs(blanked(draw_report(NORMAL, (1000, 500)))[478:] - np.array(WARNING)).sum(2) < 60).sum() > 100


@pytest.mark.parametrize("name", ["b_scan", "rnfl_profile", "rnfl_probability", "en_face", "gcl_probability"])
def test_a_left_eye_mirrors_a_right_eye(name):
    right, left = panel(INFERIOR, name), panel(replace(INFERIOR, side="OS"), name)
    assert np.abs(left[:, ::-1] - right).mean() < 0.3 * np.abs(left - right).mean()


@pytest.mark.parametrize(
    ("name", "half"),
    {
        "b_scan": "right",
        "rnfl_profile": "right",
        "en_face": "bottom",
        "rnfl_thickness": "bottom",
        "clock_hours": "bottom",
        "gcl_thickness": "bottom",
        "rnfl_probability": "top",
        "gcl_probability": "top",
    }.items(),
)
def test_an_inferior_defect_shows_in_the_inferior_half_of_every_panel(name, half):
    change = np.abs(panel(INFERIOR, name) - panel(NORMAL, name))
    rows, columns = change.shape[0] // 2, change.shape[1] // 2
    halves = {"top": change[:rows], "bottom": change[rows:], "right": change[:, columns:]}
    assert halves[half].sum() > 0.9 * change.sum() > 0


def test_normal_thickness_is_anatomical():
    ring = anatomy.rnfl(NORMAL, anatomy.circle_scan(360)).norm_um
    nasal, superior, temporal, inferior = np.roll(ring, 45).reshape(4, 90).mean(1)
    assert 90 < ring.mean() < 105
    assert inferior > superior > 1.4 * max(nasal, temporal)


@pytest.mark.parametrize("angle", [-65, 65])
def test_gaze_dwells_on_the_images_own_defect(angle):
    eyes = [replace(NORMAL, patient=str(i), defects=(Defect(angle, 25, 0.7),)) for i in range(6)]
    gaze = simulate_readers(eyes, np.random.default_rng(0))["fixations"]
    left, top, right, bottom = PANELS["rnfl_probability"]
    on_map = gaze[gaze.x.between(left, right) & gaze.y.between(top, bottom)]
    on_defect = (on_map.y < (top + bottom) / 2) == (angle < 0)
    assert binomtest(on_defect.sum(), len(on_map), 0.7, "greater").pvalue < 0.001


def test_a_used_folder_or_a_file_is_left_alone(tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    for target in (tmp_path, tmp_path / "labels.csv", tmp_path / "labels.csv" / "below"):
        with pytest.raises(GazeError, match=r"Name (another|a new or empty) folder"):
            synthesize(target, **TINY)
    assert contents(tmp_path) == {"labels.csv": b"mine"}


@pytest.mark.parametrize("step", ["draw_report", "write_file"])
@pytest.mark.parametrize(("error", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError("full"), GazeError)])
def test_a_failure_leaves_nothing_behind(tmp_path, monkeypatch, step, error, raised):
    def fail(*_):
        assert not (tmp_path / "new" / "labels.csv").exists()
        raise error

    monkeypatch.setattr(f"gaze_core.synthetic.folder.{step}", fail)
    with pytest.raises(raised):
        synthesize(tmp_path / "new", 6, (32, 32))
    assert not list(tmp_path.iterdir())


def run_command(*words):
    parser = argparse.ArgumentParser()
    synth.add_arguments(parser)
    synth.run(parser.parse_args(map(str, words)))


def test_the_command_takes_width_then_height(tmp_path, capsys):
    run_command(tmp_path, "--reports", 7, "--size", "120X64", "--seed", 3)
    assert [image_size(path) for path in (tmp_path / "images").iterdir()] == [(120, 64)] * 7
    assert "7 synthetic reports" in capsys.readouterr().out


@pytest.mark.parametrize(
    "flag", ["--reports=5", "--reports=10001", "--size=31x100", "--size=100x8193", "--size=500", "--seed=-1"]
)
def test_silly_settings_are_refused_by_name(tmp_path, flag):
    with pytest.raises(GazeError, match=flag.split("=")[0]):
        run_command(tmp_path / "new", flag)
    assert not list(tmp_path.iterdir())


def test_torch_is_not_imported():
    code = "import sys, gaze_core.synthetic; assert not {'torch', 'transformers'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
