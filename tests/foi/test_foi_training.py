import json
import logging
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from tiny import write_folder
from transformers import pipeline

import gaze_vit
from gaze_core.data.folder import read_folder
from gaze_core.data.splits import split_cohort
from gaze_core.errors import GazeError
from gaze_vit.figures.scanpath import scanpath_figure
from gaze_vit.recipes.recipe import Recipe
from gaze_vit.training.fitting import fit

SHAPE = {"image_size": "40x64", "patch_size": 8, "hidden_size": 16, "intermediate_size": 16, "head_dim": 4}
FOI = SHAPE | {"min_fixations": 8}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("data"), count=40)


@pytest.fixture(scope="module")
def cohort(folder):
    return read_folder(folder)


@pytest.fixture(scope="module")
def split(cohort):
    return split_cohort(cohort)


@pytest.fixture(scope="module")
def trained(folder, tmp_path_factory):
    output = tmp_path_factory.mktemp("model")
    return output, gaze_vit.train("foi", folder, output, num_train_epochs=8, learning_rate=3e-3, **FOI)


def method(**flags):
    return Recipe.load("foi").with_settings(**FOI | flags).arguments()


def built(cohort, split, **flags):
    return method(**flags).build(cohort, split)[0].config


def test_it_learns_and_reports_each_eye(trained):
    _, results = trained
    assert results["test_accuracy"] == results["test_accuracy_od"] == results["test_accuracy_os"] == 1
    assert results["test_majority_accuracy"] < 0.7


def test_the_saved_scanpath_is_the_first_listed_from_a_training_image(trained, folder):
    output, results = trained
    listed = pd.read_csv(output / "scanpaths.csv").merge(pd.read_csv(output / "split.csv"), on="image")
    first = listed.query("split == 'train'").iloc[0]
    fixations = pd.read_csv(folder / "fixations.csv").query("image == @first.image")
    text = (output / "config.json").read_text()
    assert json.loads(text)["scanpath"] == [[int(row.y * 5), int(row.x * 8)] for row in fixations.itertuples()]
    assert f"Scanpath {first.scanpath} " in results["notes"][0] and f"({first.eye})" in results["notes"][0]
    assert not [name for name in (first.image, first.patient, first.reader) if name in text]


def test_training_predict_and_the_pipeline_agree(trained, folder):
    output, _ = trained
    tested = pd.read_csv(output / "test_predictions.csv")
    paths = [folder / "images" / name for name in tested["image"]]
    assert gaze_vit.predict(output, *paths)["p_glaucoma"].tolist() == pytest.approx(tested["p_glaucoma"], abs=1e-5)
    answer = {row["label"]: row["score"] for row in pipeline("image-classification", str(output))(str(paths[0]))}
    assert answer["glaucoma"] == pytest.approx(tested["p_glaucoma"][0], abs=1e-5)


@pytest.mark.parametrize("part", ["validation", "test"])
def test_the_scanpaths_patient_is_never_scored(cohort, split, part):
    scanpaths = method().funnel(cohort).scanpaths
    number = next(n for n, scanpath in enumerate(scanpaths) if scanpath.case in getattr(split, part))
    patient = cohort.cases[scanpaths[number].case].patient
    fitted = fit(Recipe.load("foi").with_settings(scanpath=number, max_steps=1, **FOI), cohort, split)
    others = [n for n in getattr(split, part) if cohort.cases[n].patient != patient]
    assert getattr(fitted.split, part).tolist() == others
    assert len(getattr(fitted, f"{part}_probabilities")) == len(getattr(split, part)) - 2


def test_evaluate_leaves_that_patient_out_without_the_runs_own_files(trained, folder, tmp_path):
    shutil.copytree(trained[0], tmp_path / "model", ignore=shutil.ignore_patterns("*.csv", "checkpoint-*"))
    assert gaze_vit.evaluate(tmp_path / "model", folder)["test_images"] == 38


def test_a_run_prints_the_funnel(folder, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "gaze_vit"):
        gaze_vit.train("foi", folder, tmp_path, max_steps=1, save_strategy="no", **FOI)
    assert "32  by an expert (skipped: there is no readers.csv)" in caplog.text
    assert "16  with spatial variance in the top 50%" in caplog.text


def test_each_control_keeps_the_length_and_the_barred_patient_and_follows_the_seed(cohort, split):
    own = built(cohort, split)
    for gaze in ("none", "mean", "shuffled"):
        control = built(cohort, split, gaze=gaze)
        assert len(control.scanpath) == len(own.scanpath) and control.scanpath != own.scanpath
        assert (sorted(control.scanpath) == sorted(own.scanpath)) == (gaze == "shuffled")
        assert control.scanpath == built(cohort, split, gaze=gaze).scanpath
        assert control.scanpath != built(cohort, split, gaze=gaze, seed=1).scanpath
        assert np.array_equal(method().unscorable(control, cohort), method().unscorable(own, cohort))
        assert f"--gaze {gaze}" in method(gaze=gaze).notes(control)[1]


def test_the_mean_control_draws_from_training_gaze_and_the_random_one_from_every_visible_cell(cohort, split):
    def looking_at(case, xy):
        return replace(case, readings=tuple(replace(one, xy=np.tile(xy, (900, 1))) for one in case.readings))

    cases = [looking_at(case, (0.9, 0.5) if n in split.train else (0.1, 0.9)) for n, case in enumerate(cohort.cases)]
    moved = replace(cohort, cases=tuple(cases))
    assert set(map(tuple, built(moved, split, gaze="mean").scanpath)) == {(2, 7)}
    below_the_header = {(row, column) for row in range(1, 5) for column in range(8)}
    assert set(map(tuple, built(moved, split, gaze="none").scanpath)) == below_the_header


def test_only_the_random_control_trains_without_gaze(cohort, split):
    blind = replace(cohort, cases=tuple(replace(case, readings=()) for case in cohort.cases))
    config = built(blind, split, gaze="none")
    assert "70 random cells" in method().notes(config)[0]
    assert not method().unscorable(config, blind).any()
    with pytest.raises(GazeError, match="no fixations"):
        built(blind, split)


def test_the_control_sees_every_patch_and_only_the_overlay_sees_gaze(cohort, split):
    def control(name, **flags):
        return fit(Recipe.load(name).with_settings(max_steps=2, **SHAPE, **flags), cohort, split)

    plain = control("vit")
    assert plain.trainer.model.embeddings.position_embeddings.shape == (41, 16)
    assert np.array_equal(control("vit-overlay", gaze="none").test_probabilities, plain.test_probabilities)
    assert not np.allclose(control("vit-overlay").test_probabilities, plain.test_probabilities)


def test_the_recipe_steps_like_plain_adam_with_table_ones_settings(cohort, split):
    still = {"jitter": False, "receptive_field": False, "hidden_dropout_prob": 0, "embedding_dropout_prob": 0}
    flags = FOI | still | {"per_device_train_batch_size": 40, "num_train_epochs": 3, "eval_strategy": "no"}
    trainer = fit(Recipe.load("foi").with_settings(**flags), cohort, split).trainer
    torch.manual_seed(trainer.args.seed)
    model = method(**flags).build(cohort, split)[0]
    batch = torch.utils.data.default_collate(list(trainer.examples(cohort.select(split.train), "train")))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4, weight_decay=1e-4)
    for _ in range(3):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    torch.testing.assert_close(trainer.model.state_dict(), model.state_dict(), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("recipe", "flags", "message"),
    [
        ("foi", {"image_size": 224}, "multiples of patch_size"),
        ("foi", {"image_size": [20, 20, 20]}, "HEIGHTxWIDTH"),
        ("foi", {"receptive_field_probs": [0.5]}, "sum to 1"),
        ("foi", {"min_fixations": 0}, "--min_fixations"),
        ("vit", {"patch_size": 2}, "larger patch_size"),
        ("vit", {"scanpath": 0}, "not a flag"),
    ],
)
def test_a_wrong_flag_is_refused_before_any_data_is_read(recipe, flags, message):
    with pytest.raises(GazeError, match=message):
        Recipe.load(recipe).with_settings(**flags).arguments()


def test_figure_one_shows_the_blanked_report_its_viewed_patches_and_their_strip(trained, folder, tmp_path):
    shutil.copytree(trained[0], tmp_path / "model")
    cells = [[1, 0], [4, 7], [2, 3]] * 3 + [[3, 3]]
    config = json.loads((trained[0] / "config.json").read_text()) | {"scanpath": cells}
    (tmp_path / "model" / "config.json").write_text(json.dumps(config))
    figure = scanpath_figure(tmp_path / "model", folder / "images" / "eye 2.png")
    report, viewed, strip = (np.asarray(axes.images[0].get_array()) for axes in figure.axes)
    assert not report[:7].any() and report[9:].any(2).all()
    in_place, stacked = np.zeros_like(report), np.zeros((16, 64, 3))
    for order, (row, column) in enumerate(cells):
        cell, (top, left) = np.s_[8 * row : 8 * row + 8, 8 * column : 8 * column + 8], divmod(order, 8)
        in_place[cell] = stacked[8 * top : 8 * top + 8, 8 * left : 8 * left + 8] = report[cell]
    assert np.array_equal(viewed, in_place) and np.array_equal(strip, stacked)
