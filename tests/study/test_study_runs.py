"""Whole studies with tiny models."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import open_page
from sklearn.metrics import f1_score, roc_auc_score
from tiny import tiny_model, write_folder
from transformers import ResNetConfig, ResNetForImageClassification, pipeline

import gaze_vit
from gaze_core.data import cache
from gaze_core.errors import GazeError
from gaze_vit.cli import main
from gaze_vit.recipes.recipe import NAMED, Recipe
from gaze_vit.studies import fitting, report
from gaze_vit.studies.recipes import load_recipes

SHAPE = {"patch_size": 8, "hidden_size": 16, "num_hidden_layers": 1, "head_dim": 4, "intermediate_size": 16}
QUICK = {"folds": 2, "repeats": 1, "num_train_epochs": 1, "per_device_train_batch_size": 16, "image_size": 32}
TWO_SCANPATHS = {"min_fixations": 8, "min_variance_quantile": 0.93}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("étude 1")
    write_folder(home / "data", 32)
    tiny_model().save_pretrained(home / "vit")
    config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    ResNetForImageClassification(config).save_pretrained(home / "resnet")
    return home


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    """They cost more than the fits. `everything` is set up before this, so it has them."""
    monkeypatch.setattr(report, "draw_figures", lambda *_: {})


@pytest.fixture
def made(monkeypatch):
    """The jobs of the models that get trained."""
    jobs, make_fit = [], fitting.make_fit

    def counted(job, *rest):
        jobs.extend([job] * bool(job.candidate.recipe))
        return make_fit(job, *rest)

    monkeypatch.setattr(fitting, "make_fit", counted)
    return jobs


def small_study(home, out, recipes="oga", data=None, **flags):
    flags = QUICK | {"alpha": 0.05, "model_name_or_path": home / "vit"} | flags
    return gaze_vit.study(data or home / "data", out, recipes, **flags)


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv")


@pytest.fixture(scope="module")
def everything(home):
    """Every named recipe with every control."""
    recipes = [
        recipe.with_settings(model_name_or_path=home / "resnet") if recipe.method == "resnet" else recipe
        for recipe in load_recipes(["paper", "oga-fast"])
    ]
    flags = SHAPE | TWO_SCANPATHS | {"alpha": None, "controls": True, "protocol": "paper"}
    return small_study(home, home / "everything", recipes, **flags)


def test_every_recipe_and_control_runs_on_the_same_folds(everything):
    overlays = [f"{name}-overlay{mode}" for name in ("vit", "resnet") for mode in ("", " gaze=mean", " gaze=shuffled")]
    assert set(everything.summary["recipe"]) == {
        *("foi", "foi scanpath=0", "foi scanpath=1", "foi gaze=none", "foi gaze=mean", "foi gaze=shuffled", "vit"),
        *("foi-no-jitter", "foi-no-receptive-field", "foi-no-augmentation"),
        *("oga", "oga alpha=0", "oga alpha=0.01", "oga alpha=0.05", "oga alpha=0.1", "oga gaze=mean"),
        *("oga gaze=shuffled", "oga-fast", "oga-fast all-patches"),
        *("oga-fast gaze=none", "oga-fast gaze=mean", "oga-fast gaze=shuffled"),
        *(*overlays, "resnet", "majority"),
    }
    assert {path.stem for path in NAMED.glob("*.yaml")} <= set(everything.summary["recipe"])
    assert not everything.failed and everything.summary["folds"].eq(2).all()
    marked = everything.summary.query("needs_gaze_to_predict")["recipe"]
    assert set(marked) == {name for name in overlays if "mean" not in name}
    predictions = table(everything.page.parent, "predictions")
    assert list(predictions) == ["recipe", "repeat", "fold", "image", "patient", "label", "p_healthy", "p_glaucoma"]
    assert predictions.groupby("patient")["fold"].nunique().eq(1).all()
    tested = predictions.groupby("recipe").size()
    assert all(count == (30 if name.startswith("foi") else 32) for name, count in tested.items())


def test_each_method_meets_its_own_controls(everything):
    assert everything.comparisons.groupby("recipe")["against"].agg(list).to_dict() == {
        "foi": ["foi gaze=none", "vit", "foi gaze=mean"],
        "oga": ["oga alpha=0", "oga gaze=mean"],
        "oga-fast": ["oga-fast gaze=none", "oga-fast all-patches", "oga-fast gaze=mean"],
        "vit-overlay": ["vit", "vit-overlay gaze=mean"],
        "resnet-overlay": ["resnet", "resnet-overlay gaze=mean"],  # Here both read one size, so resnet is the twin.
    }


def test_the_summary_follows_from_the_predictions(everything):
    summary = table(everything.page.parent, "summary").set_index("recipe")
    for name, rows in table(everything.page.parent, "predictions").groupby("recipe"):
        folds = [(fold["label"].eq("glaucoma"), fold["p_glaucoma"]) for _, fold in rows.groupby("fold")]
        assert summary.at[name, "auroc"] == pytest.approx(np.mean([roc_auc_score(*fold) for fold in folds]))
        assert summary.at[name, "f1"] == pytest.approx(np.mean([f1_score(truth, p > 0.5) for truth, p in folds]))


def test_the_page_opens_with_the_answer_and_names_no_patient(everything):
    folder = everything.page.parent
    with open_page(everything.page) as page:
        assert page.inner_text("main").startswith(everything.answers[0].headline)
        assert "optimistic" in page.inner_text("#answer")
        assert page.locator("#scores tbody tr").count() == len(everything.summary)
        assert page.locator("#scores").evaluate("table => table.offsetWidth <= table.parentElement.clientWidth")
        assert page.locator("figure img").count() == len(list(folder.glob("*.pdf")))
        assert "eye: OD" in page.inner_text("#subgroups")
    for name in ("report.html", "summary.tex", "summary.csv", "folds.csv"):
        assert not any(private in (folder / name).read_text() for private in ("eye 1", "P0-", str(folder.parent)))
    assert all((folder / f"{name}.pdf").read_bytes().startswith(b"%PDF") for name in ("violin", "roc", "calibration"))
    record = json.loads((folder / "study.json").read_text())
    assert record["versions"]["torch"] and record["data_digest"] and len(set(record["fold_seeds"])) == 2
    assert not list(folder.rglob("*.safetensors"))


def test_a_fit_is_repeated_only_when_its_data_or_recipe_changed(home, tmp_path, made):
    data, out = shutil.copytree(home / "data", tmp_path / "data"), tmp_path / "out"

    def fits_made(**flags):
        made.clear()
        small_study(home, out, data=data, **flags)
        return len(made)

    assert fits_made() == 2
    labels = table(data, "labels")
    labels.assign(site="A").to_csv(data / "labels.csv", index=False)
    next(path for path in (out / "fits").glob("*.json") if "oga" in path.read_text()).write_text('{"form')
    assert fits_made(gaze=["own", "none"], logging_steps=1) == 3  # The new recipe's two, and the damaged one.
    assert list(table(out / "earlier" / "1", "summary")["recipe"]) == ["oga", "majority"]
    assert fits_made(learning_rate=0.5) == 2
    assert fits_made(positive_label="healthy") == 2
    table(data, "fixations").iloc[1:].to_csv(data / "fixations.csv", index=False)
    assert fits_made() == 2


def test_nothing_of_a_test_fold_reaches_its_models(home, tmp_path, made):
    settings = {"recipes": ["oga"], "gaze": ["own", "mean", "shuffled"], "num_train_epochs": 2, "learning_rate": 0.01}
    small_study(home, tmp_path / "a", **settings)
    before = table(tmp_path / "a", "predictions").query("fold == 0")
    data = shutil.copytree(home / "data", tmp_path / "data")
    fixations, tested = table(data, "fixations"), sorted(set(before["image"]))
    fixations.loc[fixations["image"].isin(tested), ["x", "y"]] *= 0.3
    fixations.to_csv(data / "fixations.csv", index=False)
    small_study(home, tmp_path / "b", data=data, **settings)
    after = table(tmp_path / "b", "predictions")
    pd.testing.assert_frame_equal(after.query("fold == 0"), before, check_exact=True)
    assert not after.equals(table(tmp_path / "a", "predictions"))  # In the other fold, that gaze is trained on.


def test_a_failed_fit_is_reported_and_tried_again(home, tmp_path, made, capsys):
    broken = tmp_path / "<b>=broken.yaml"
    broken.write_text("base: oga\nalpha: 0.1\nlearning_rate: 1.0e+30\nwarmup_steps: 0\nnum_train_epochs: 3\n")
    command = ["study", "--data", str(home / "data"), "--output_dir", str(tmp_path / "out"), "--folds", "2"]
    resnet = tmp_path / "resnet.yaml"
    command += ["--repeats", "1", "--recipes", str(broken), str(resnet), "--image_size", "32x32", "--max_steps", "3"]
    resnet.write_text(json.dumps({"base": "resnet", "model_name_or_path": str(home / "resnet")}))
    command += ["--model_name_or_path", str(home / "vit")]
    assert main(command) == 1
    printed = capsys.readouterr()
    assert "4 fits, 4 still to make" in printed.err and "2 fits failed" in printed.out
    assert list(table(tmp_path / "out", "summary")["folds"]) == [0, 2, 2]
    assert table(tmp_path / "out", "folds")["error"].str.contains("learning_rate").sum() == 2
    page = (tmp_path / "out" / "report.html").read_text()
    assert "fits failed" in page and "<b>" not in page
    made.clear()
    main(command)
    assert [job.condition.name for job in made] == ["<b>=broken"] * 2


def test_kept_weights_give_the_studys_probabilities(home, tmp_path):
    small_study(home, tmp_path, keep_weights=True)
    weights = tmp_path / table(tmp_path, "folds").at[0, "weights"]
    row = table(tmp_path, "predictions").iloc[0]
    found = gaze_vit.predict(weights, home / "data" / "images" / row["image"])
    assert found["p_glaucoma"].item() == pytest.approx(row["p_glaucoma"], abs=1e-5)
    assert pipeline("image-classification", str(weights)).model.config.id2label == {0: "healthy", 1: "glaucoma"}


def test_images_are_decoded_once_for_all_recipes(home, tmp_path, monkeypatch):
    decoded, decode = [], cache._decode
    monkeypatch.setattr(cache, "_decode", lambda case, sizes: decoded.append(case.path) or decode(case, sizes))
    oga = Recipe.load("oga").with_settings(model_name_or_path=home / "vit")
    recipes = [replace(oga.with_settings(image_size=side), name=f"at {side}") for side in (16, 32)]
    data = shutil.copytree(home / "data", tmp_path / "data")
    gaze_vit.study(data, tmp_path / "out", recipes, folds=2, repeats=1, max_steps=1, alpha=0)
    assert len(decoded) == 32


def test_two_processes_resume_a_killed_study_with_the_results_of_one(home, tmp_path):
    flags = QUICK | {"folds": 3, "model_name_or_path": home / "vit", "alpha": 0.05}
    words = ["study", "--data", home / "data", "--output_dir", tmp_path / "two", "--recipes", "oga"]
    words += ["--gaze", "own", "none", *(f"--{name}={value}" for name, value in flags.items())]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen([sys.executable, "-m", "gaze_vit", *words], env=environment) as killed:
        small = small_study(home, tmp_path / "one", gaze=["own", "none"], dry_run=True, **flags)
        while killed.poll() is None and not (early := list((tmp_path / "two" / "fits").glob("[!.]*.json"))):
            time.sleep(0.01)
        killed.kill()
    assert small is None and not (tmp_path / "one").exists() and not (tmp_path / "two" / "report.html").exists()
    kept = early[0].read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
    launch += [f"--main_process_port={port}", "--mixed_precision=bf16"]  # The launcher's precision must change nothing.
    (tmp_path / "meeting").mkdir()
    launch += [Path(__file__).with_name("paired_process.py"), tmp_path / "meeting"]
    done = subprocess.run([*launch, *words], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote") == 1 and "on 2 processes" in done.stderr and early[0].read_bytes() == kept
    facts = [json.loads(path.read_text())["facts"] for path in (tmp_path / "two" / "fits").glob("[!.]*.json")]
    assert len({fit["process"] for fit in facts if "process" in fit}) == 3
    small_study(home, tmp_path / "one", gaze=["own", "none"], **flags)
    pd.testing.assert_frame_equal(table(tmp_path / "one", "predictions"), table(tmp_path / "two", "predictions"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"folds": 1}, "--folds is 1"),
        ({"folds": 9}, "8 patients"),
        ({"repeats": 10**9}, "limit"),
        ({"gaze": "mine"}, "--gaze is 'mine'"),
        ({"endpoint": "auc"}, "auroc"),
        ({"learning_rat": 1}, "Did you mean --learning_rate"),
        ({"alpha": [0.1, 2]}, "--alpha is 2"),
        ({"image_size": 36}, "patches are 8x8"),
        ({"push_to_hub": True}, "not for a study"),
        ({"recipes": ["oga", "foi"], "patch_size": 8}, "--min_fixations 8"),
        ({"recipes": ["oga", "foi"], "patch_size": 8, "scanpath": 2, **TWO_SCANPATHS}, "numbered 0 to 1"),
        ({"recipes": ["resnet"], "alpha": None}, "trains a ResNet"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(home, tmp_path, flags, message):
    with pytest.raises(GazeError, match=message):
        small_study(home, tmp_path / "out", **flags)
    assert not (tmp_path / "out").exists()


def test_another_folder_is_not_written_into(home, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(GazeError, match="not empty"):
        small_study(home, tmp_path)


def test_the_default_is_each_method_with_its_controls(home, tmp_path, capsys):
    def planned(**flags):
        small_study(home, tmp_path, None, dry_run=True, **SHAPE, **flags)
        text = capsys.readouterr().out
        return [line.split("  ")[1] for line in text.splitlines() if line.startswith("  ")], text

    oga, foi = ([name, *(f"{name} gaze={mode}" for mode in ("none", "mean", "shuffled"))] for name in ("oga", "foi"))
    assert planned(**TWO_SCANPATHS)[0] == [*oga, *foi, "vit"]
    names, text = planned()
    assert names == oga and "FOI-ViT was left out" in text


@pytest.mark.parametrize("recipe", ["resnet", "resnet-overlay"])
def test_the_resnets_train_and_predict(home, tmp_path, recipe):
    flags = {
        "model_name_or_path": home / "resnet",
        "image_size": [24, 32],
        "num_train_epochs": 1,
        "learning_rate": 0.01,
    }
    gaze_vit.train(recipe, home / "data", tmp_path / "model", **flags)
    moved = shutil.copytree(home / "data", tmp_path / "moved")
    table(moved, "fixations").assign(x=0.1).to_csv(moved / "fixations.csv", index=False)
    here, there = (gaze_vit.predict(tmp_path / "model", data)["p_glaucoma"] for data in (home / "data", moved))
    assert here.equals(there) == (recipe == "resnet")


def test_many_classes_without_patients_and_with_a_split_column(home, tmp_path):
    data = shutil.copytree(home / "data", tmp_path / "data")
    images = table(data, "labels")[["image"]]
    images.assign(label=list("abcd" * 8), split="train").to_csv(data / "labels.csv", index=False)
    found = small_study(home, tmp_path / "out", data=data)
    folds = table(tmp_path / "out", "predictions").query("recipe == 'oga'").groupby("fold")
    auroc = [roc_auc_score(rows["label"], rows.filter(like="p_"), multi_class="ovr") for _, rows in folds]
    assert found.summary.at[0, "auroc"] == pytest.approx(np.mean(auroc))
    page = found.page.read_text()
    assert all(words in page for words in ("split column was not used", "name no patients", "macro averages"))
    assert "no verdict" in found.answers[0].headline


def test_validation_data_is_held_out_only_where_a_method_or_its_controls_pick_on_it(home, tmp_path, made):
    picking = replace(Recipe.load("oga-fast"), name="picking", study={"choose": {"alpha": [0.1, 0.3]}})
    found = small_study(home, tmp_path, ["oga-fast", "oga", picking], alpha=None, gaze=["own", "none"], blur=0.5)
    sizes = {(job.condition.name, len(job.split.train), len(job.split.validation)) for job in made}
    assert sizes == {(name, 12, 4) for name in found.summary["recipe"][:-1]}  # They share their twin and rival.
    made.clear()
    found = small_study(home, tmp_path, ["oga-fast", "oga"], alpha=None, gaze=["own", "none"], blur=0.5)
    sizes = {(job.condition.name, len(job.split.train), len(job.split.validation)) for job in made}
    assert sizes == {(f"oga-fast{row}", 16, 0) for row in ("", " gaze=none", " all-patches")}
    assert "each training part of oga and oga gaze=none was held out" in found.page.read_text()
    assert "the other rows on four fifths" in found.page.read_text()


def test_the_rival_on_all_patches_refits_its_bias_as_the_method_does(home, tmp_path):
    small_study(home, tmp_path, "oga-fast", gaze=["own", "none"], keep_weights=True, bf16=False)
    fits = table(tmp_path, "folds").query("fold == 0 and recipe != 'majority'")
    tested = table(tmp_path, "predictions").query("fold == 0")["image"]
    assert "oga-fast all-patches" in set(fits["recipe"])
    for weights in fits["weights"]:  # At the best bias, each class is predicted as often as it occurs in training.
        predicted = gaze_vit.predict(tmp_path / weights, home / "data")
        assert predicted.loc[~predicted["image"].isin(tested), "p_glaucoma"].mean() == pytest.approx(0.5, abs=1e-3)


def test_a_study_goes_on_in_its_own_precision_on_another_machine(home, tmp_path, made, monkeypatch):
    for repeats, is_native in ((1, False), (2, True)):
        monkeypatch.setattr("torch.cpu.get_capabilities", lambda is_native=is_native: {"avx512_bf16": is_native})
        small_study(home, tmp_path, bf16="auto", use_cpu=True, repeats=repeats)
    assert [job.candidate.recipe.declared.bf16 for job in made] == [False] * 4


def test_an_edited_result_is_kept_when_the_study_runs_again(home, tmp_path):
    small_study(home, tmp_path)
    (tmp_path / "summary.csv").write_text("my notes")
    small_study(home, tmp_path)
    assert [path.read_text() for path in tmp_path.glob("earlier/*/*")] == ["my notes"]
