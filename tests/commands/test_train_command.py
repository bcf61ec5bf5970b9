"""train, predict and evaluate, as a user runs them."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image
from sklearn import metrics
from tiny import BACKBONES, tiny_model, write_folder
from transformers import ViTImageProcessorPil, pipeline

import gaze_vit
from gaze_core import GazeError
from gaze_vit.cli import main
from gaze_vit.recipes.flags import parse_flags
from gaze_vit.recipes.recipe import Recipe

QUICK = {"num_train_epochs": 2, "learning_rate": 3e-3}
STOCK_PIPELINE = """
import json, sys
from PIL import Image
from transformers import pipeline

image = Image.open(sys.argv[2])
image.paste("black", (0, 0, 64, 10))
classify = pipeline("image-classification", sys.argv[1])
assert not {"gaze_core", "gaze_vit", "oga_vit"} & set(sys.modules)
print(json.dumps([type(classify.model).__name__, {one["label"]: one["score"] for one in classify(image)}]))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("études du labo")
    write_folder(folder / "data", count=40)
    tiny_model().save_pretrained(folder / "tiny")
    return folder


@pytest.fixture(scope="module")
def model(home):
    flags = ["--model_name_or_path", home / "tiny", "--num_train_epochs", 8, "--learning_rate", 3e-3, "--alpha", 0.3]
    script = [sys.executable, Path(__file__).parents[2] / "train_oga.py", "--data", home / "data"]
    done = subprocess.run(
        list(map(str, [*script, "--output_dir", home / "out", *flags])), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("Positive class: glaucoma\nTested on 8 images of 4 patients.")
    return home / "out"


def train(home, folder, recipe="oga", data="data", **flags):
    return gaze_vit.train(recipe, home / data, folder, **{"model_name_or_path": home / "tiny"} | QUICK | flags)


def test_it_learns_the_label_and_the_gaze_and_reports_what_scikit_learn_does(model):
    results, tested = json.loads((model / "all_results.json").read_text()), pd.read_csv(model / "test_predictions.csv")
    truth, called = tested["true_label"] == "glaucoma", tested["label"] == "glaucoma"
    assert results["test_auroc"] == metrics.roc_auc_score(truth, tested["p_glaucoma"]) == 1
    assert results["test_f1"] == pytest.approx(metrics.f1_score(truth, called))
    assert results["test_gaze_cc"] > 0.5
    split = pd.read_csv(model / "split.csv")
    assert len(split) == 40 and split.groupby("patient")["split"].nunique().max() == 1
    history = json.loads((model / "trainer_state.json").read_text())["log_history"]
    assert results["eval_loss"] == min(entry["eval_loss"] for entry in history if "eval_loss" in entry)


def test_the_stock_pipeline_agrees_without_this_package(model, home):
    tested = pd.read_csv(model / "test_predictions.csv").iloc[0]
    command = [sys.executable, "-c", STOCK_PIPELINE, model, home / "data" / "images" / tested["image"]]
    name, found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert name == "ViTForImageClassification"
    assert found == pytest.approx({"healthy": tested["p_healthy"], "glaucoma": tested["p_glaucoma"]}, abs=1e-5)


@pytest.mark.parametrize("kind", BACKBONES)
def test_every_backbone_trains_on_wide_images_and_loads_in_the_pipeline(kind, home, tmp_path):
    tiny_model(kind).save_pretrained(tmp_path / "start")
    crop = {"do_center_crop": True, "crop_size": {"height": 32, "width": 32}, "size": {"shortest_edge": 40}}
    ViTImageProcessorPil(image_mean=[0.4, 0.5, 0.6], **crop).save_pretrained(tmp_path / "start")
    train(home, tmp_path / "out", "oga-fast", model_name_or_path=tmp_path / "start", image_size="32x64", bf16=True)
    tested = pd.read_csv(tmp_path / "out" / "test_predictions.csv").iloc[0]
    image = Image.open(home / "data" / "images" / tested["image"])
    image.paste("black", (0, 0, 64, 10))
    found = {one["label"]: one["score"] for one in pipeline("image-classification", str(tmp_path / "out"))(image)}
    ours = gaze_vit.predict(tmp_path / "out", home / "data" / "images" / tested["image"])["p_glaucoma"][0]
    assert [found["glaucoma"], ours] == pytest.approx([tested["p_glaucoma"]] * 2, abs=1e-5)


def test_the_test_part_chooses_nothing(home, tmp_path):
    train(home, tmp_path / "first")
    split = pd.read_csv(tmp_path / "first" / "split.csv")
    shutil.copytree(home / "data", tmp_path / "data")
    for name in split.loc[split["split"] == "test", "image"]:
        Image.open(tmp_path / "data" / "images" / name).rotate(180).save(tmp_path / "data" / "images" / name)
    train(home, tmp_path / "second", data=tmp_path / "data")
    first, second = ((tmp_path / run / "model.safetensors").read_bytes() for run in ("first", "second"))
    assert first == second


def test_a_stored_recipe_trains_the_same_model_and_holds_no_token(home, tmp_path):
    first = train(home, tmp_path / "first", hub_token="hf_planted", eval_strategy="no", min_crop=0.8)
    assert "hf_planted" not in (tmp_path / "first" / "recipe.yaml").read_text() and first["validation_images"] == 0
    again = gaze_vit.train(tmp_path / "first" / "recipe.yaml", home / "data", tmp_path / "again")
    assert again["test_loss"] == first["test_loss"]


def test_a_used_folder_is_refused_and_only_its_own_run_resumes(model, home, tmp_path):
    before = (model / "model.safetensors").read_bytes()
    with pytest.raises(GazeError, match="is not empty"):
        train(home, model)
    with pytest.raises(GazeError, match=r"--alpha was 0\.3"):
        train(home, model, resume_from_checkpoint=True)
    write_folder(tmp_path / "other", count=40, seed=1)
    with pytest.raises(GazeError, match="data has changed"):
        train(home, model, data=tmp_path / "other", alpha=0.3, resume_from_checkpoint=True)
    assert (model / "model.safetensors").read_bytes() == before and (model / "all_results.json").exists()


def test_no_run_is_tested_on_what_its_starting_point_was_trained_on(model, home, tmp_path):
    with pytest.raises(GazeError, match=r"saw \d+ of the test images"):
        train(home, tmp_path / "out", model_name_or_path=model, seed=1)
    checkpoint = next(model.glob("checkpoint-*"))
    with pytest.raises(GazeError, match="--seed was 42"):
        train(home, tmp_path / "out", resume_from_checkpoint=checkpoint, alpha=0.3, seed=1)
    assert train(home, tmp_path / "out", model_name_or_path=model)["test_images"] == 8


def test_a_finished_run_goes_on_only_with_more_epochs_and_survives_a_failed_attempt(home, tmp_path):
    first = train(home, tmp_path, eval_strategy="no")
    resume = {"eval_strategy": "no", "resume_from_checkpoint": True}
    for epochs in (1, 2):
        with pytest.raises(GazeError, match="has had 2 epochs"):
            train(home, tmp_path, num_train_epochs=epochs, **resume)
    optimizer = next(tmp_path.glob("checkpoint-*/optimizer.pt"))
    optimizer.rename(tmp_path / "aside")
    with pytest.raises(GazeError, match="is damaged"):
        train(home, tmp_path, num_train_epochs=3, **resume)
    assert json.loads((tmp_path / "all_results.json").read_text())["train_loss"] == first["train_loss"]
    (tmp_path / "aside").rename(optimizer)
    assert train(home, tmp_path, num_train_epochs=3, **resume)["epoch"] == 3


def test_the_lowest_brier_score_is_the_best(home, tmp_path):
    chosen = train(home, tmp_path, metric_for_best_model="brier", num_train_epochs=3)["eval_brier"]
    history = json.loads((tmp_path / "trainer_state.json").read_text())["log_history"]
    each = [entry["eval_brier"] for entry in history if "eval_brier" in entry]
    assert chosen == min(each) < max(each)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text('{"image_mean": [0.4')])
def test_a_model_without_its_normalisation_does_not_predict(damage, model, home, tmp_path):
    damage(shutil.copytree(model, tmp_path / "copy") / "preprocessor_config.json")
    with pytest.raises(GazeError, match="missing or damaged"):
        gaze_vit.predict(tmp_path / "copy", home / "data")


def test_two_data_folders_keep_their_images_apart(model, home, tmp_path):
    table = gaze_vit.predict(model, home / "data", write_folder(tmp_path / "other", count=6))
    assert table["image"].nunique() == 46


def test_an_interrupted_run_is_no_model_until_it_is_resumed(home, tmp_path, monkeypatch):
    whole = train(home, tmp_path / "whole", save_steps=3)

    def interrupt(self, args, state, control, **_):
        if state.global_step == 5:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("gaze_vit.training.progress.Progress.on_step_end", interrupt)
        train(home, tmp_path / "cut", save_steps=3)
    with pytest.raises(GazeError, match="did not finish"):
        gaze_vit.predict(tmp_path / "cut", home / "data")
    resumed = train(home, tmp_path / "cut", save_steps=3, resume_from_checkpoint=True)
    assert resumed["test_loss"] == pytest.approx(whole["test_loss"], abs=1e-6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--alpah 0.1", "Did you mean --alpha?"),
        ("--alpha 2", "--alpha is 2.0"),
        ("--alpha much", "--alpha is 'much'. Give a number"),
        ("--gaze other", "--gaze is 'other'. Give one of own"),
        ("--image_size 30x30", "a multiple of that"),
        ("--recipe best", "no recipe 'best'"),
        ("--model_name_or_path nobody/nothing", "nobody/nothing cannot be loaded"),
        ("--positive_label cataract", "--positive_label is 'cataract'"),
        ("--metric_for_best_model auc", "--metric_for_best_model is 'auc'"),
        ("--gaze none --metric_for_best_model gaze_cc", "This run measures"),
        ("--recipe oga-fast --metric_for_best_model auroc", "needs validation"),
        ("--data /nowhere", "no folder /nowhere"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_folder(flags, message, home, tmp_path, capsys):
    words = ["train", "--recipe", "oga", "--data", home / "data", "--output_dir", tmp_path / "out"]
    assert main([*map(str, words), "--model_name_or_path", str(home / "tiny"), *flags.split()]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_data_without_gaze_needs_alpha_0(home, tmp_path):
    write_folder(tmp_path / "data", gaze=False)
    with pytest.raises(GazeError, match="no training image has gaze"):
        train(home, tmp_path / "out", data=tmp_path / "data")
    assert "test_gaze_cc" not in train(home, tmp_path / "out", data=tmp_path / "data", alpha=0)


def test_a_recipe_file_is_read_as_people_write_it(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "base: oga\nlearning_rate: 3e-5\neval_strategy: no\nimage_size: 224x448\nalpha: 0.1"
    )
    recipe = Recipe.load(tmp_path / "mine.yaml")
    args = recipe.with_settings(**parse_flags(["--flip", "--alpha=0.2"], [recipe.method_class])).arguments()
    assert (args.learning_rate, args.eval_strategy, args.image_size) == (3e-5, "no", [224, 448])
    assert (args.flip, args.alpha, args.num_train_epochs, recipe.study["choose"]) == (True, 0.2, 30, {})
    assert yaml.safe_load(yaml.safe_dump(recipe.as_saved()))["method"] == "oga"


def test_predict_keeps_the_readable_files_and_names_the_other(model, home, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    original = home / "data" / "images" / "eye 2.png"
    image = Image.open(original)
    image.paste("white", (0, 0, 64, 9))  # Inside the hidden region.
    image.save("=1+1.png")
    Path("cut.png").write_bytes(original.read_bytes()[:300])
    assert main(["predict", str(model), str(original), "."]) == 1
    printed = capsys.readouterr()
    table = pd.read_csv(io.StringIO(printed.out))
    assert list(table) == ["image", "label", "p_healthy", "p_glaucoma"] and table["image"][1] == "'=1+1.png"
    assert len(table) == 2 and np.ptp(table["p_glaucoma"]) < 1e-6 and "cut.png" in printed.err


def test_evaluate_scores_only_what_training_did_not_see(model, home, tmp_path):
    trained, again = json.loads((model / "all_results.json").read_text()), gaze_vit.evaluate(model, home / "data")
    assert (again["test_images"], again["test_brier"]) == (8, pytest.approx(trained["test_brier"], abs=1e-6))
    assert gaze_vit.evaluate(model, home / "data", include_seen=True)["test_images"] == 40
    labels = write_folder(tmp_path, count=12, seed=1) / "labels.csv"
    table = pd.read_csv(labels)
    table[table["label"] == "glaucoma"].assign(label="Glaucoma ").to_csv(labels, index=False)
    other = gaze_vit.evaluate(model, tmp_path)
    assert (other["test_images"], other["test_recall"]) == (6, 1) and np.isnan(other["test_auroc"])
    table.replace("healthy", "cataract").to_csv(labels, index=False)
    with pytest.raises(GazeError, match="'cataract'"):
        gaze_vit.evaluate(model, tmp_path)


def test_help_loads_no_heavy_library():
    code = "import sys, gaze_vit.cli as c; c.build_parser(); print({'torch', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
