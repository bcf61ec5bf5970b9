"""Wherever weights are saved, they know which images they have seen and which regions they must not see."""

import json
import shutil

import pandas as pd
import pytest
from oga_references import PLAIN
from PIL import Image
from tiny import tiny_model, write_folder
from transformers import AutoImageProcessor, AutoModelForImageClassification

import gaze_vit
from gaze_core import GazeError, GazeTrainer, GazeTrainingArguments, load_data
from gaze_vit.studies import report
from oga_vit import OGATrainer, OGATrainingArguments

QUICK = {"num_train_epochs": 1, "gaze": "none"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A run on `data`, a copy of its checkpoint, and the same run trained on at a `second` site that hides nothing."""
    home = tmp_path_factory.mktemp("seen")
    write_folder(home / "data", 40)
    (write_folder(home / "second", 40, seed=1) / "regions.csv").unlink()
    tiny_model().save_pretrained(home / "tiny")
    gaze_vit.train("oga", home / "data", home / "run", model_name_or_path=home / "tiny", **QUICK)
    shutil.copytree(next(home.glob("run/checkpoint-*")), home / "moved")
    gaze_vit.train("oga", home / "second", home / "further", model_name_or_path=home / "moved", **QUICK)
    return home


def saved(home, name):
    return next(home.glob(name))


@pytest.mark.parametrize("name", ["run/checkpoint-*", "moved", "further", "further/checkpoint-*"])
def test_they_are_neither_scored_nor_trained_on_towards_what_they_saw(name, home, tmp_path):
    assert gaze_vit.evaluate(saved(home, name), home / "data")["test_images"] == 8
    with pytest.raises(GazeError, match=r"saw \d+ of the test images"):
        gaze_vit.train("oga", home / "data", tmp_path, model_name_or_path=saved(home, name), seed=1, **QUICK)


def test_images_are_known_by_their_pixels_under_other_names_and_regions(home, tmp_path):
    data = shutil.copytree(home / "data", tmp_path / "data")
    (data / "regions.csv").unlink()
    pd.read_csv(data / "labels.csv").drop(columns="patient").to_csv(data / "labels.csv", index=False)
    assert gaze_vit.evaluate(home / "further", data)["test_images"] == 8


def test_only_a_runs_own_list_names_anybody(home):
    assert "P0-" in (home / "run/split.csv").read_text() and "P1-" in (home / "further/split.csv").read_text()
    assert "P0-" not in (home / "further/split.csv").read_text()
    assert not any(name in (home / "moved/split.csv").read_text() for name in ("P0-", "eye "))


def test_a_model_trained_on_keeps_hiding_what_its_start_hid(home, tmp_path):
    assert [one["name"] for one in json.loads((home / "further/config.json").read_text())["hidden_regions"]] == [
        "header"
    ]
    second = shutil.copytree(home / "second", tmp_path / "second")
    for path in second.glob("images/*"):
        with Image.open(path) as image:
            image.paste("white", (0, 0, 64, 9))
            image.save(path)
    gaze_vit.train("oga", second, tmp_path / "again", model_name_or_path=home / "moved", **QUICK)
    assert (tmp_path / "again/model.safetensors").read_bytes() == (home / "further/model.safetensors").read_bytes()


def test_a_studys_kept_weights_know_their_fold(home, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "draw_figures", lambda *_: {})
    flags = {"folds": 2, "repeats": 1, "num_train_epochs": 1, "alpha": 0, "model_name_or_path": home / "tiny"}
    gaze_vit.study(home / "data", tmp_path / "study", "oga", keep_weights=True, **flags)
    fit = pd.read_csv(tmp_path / "study/folds.csv").iloc[0]
    weights = shutil.copytree(tmp_path / "study" / fit["weights"], tmp_path / "kept")
    found = gaze_vit.evaluate(weights, home / "data")
    assert (found["test_images"], found["test_brier"]) == (fit["test_images"], pytest.approx(fit["brier"], abs=1e-5))
    with pytest.raises(GazeError, match="of the test images"):
        gaze_vit.train("oga", home / "data", tmp_path / "on", model_name_or_path=weights, **QUICK)


def test_a_script_that_trains_twice_and_saves_elsewhere_loses_nothing(home, tmp_path):
    rows, model = load_data(home / "data"), tiny_model()
    for part in (range(8), range(8, 12)):
        trainer = GazeTrainer(model, GazeTrainingArguments(tmp_path / "out", **PLAIN), train_dataset=rows.select(part))
        trainer.train()
    trainer.save_model(tmp_path / "first")
    loaded = AutoModelForImageClassification.from_pretrained(tmp_path / "first")
    idle = GazeTrainer(loaded, GazeTrainingArguments(tmp_path / "copy"), processing_class=trainer.processing_class)
    idle.save_model()
    assert [gaze_vit.evaluate(tmp_path / name, home / "data")["test_images"] for name in ("first", "copy")] == [28, 28]


def test_a_copied_checkpoint_is_not_resumed_towards_what_it_saw(home, tmp_path):
    flags = QUICK | {"model_name_or_path": home / "tiny", "num_train_epochs": 2, "seed": 7}
    with pytest.raises(GazeError, match="of the test images"):
        gaze_vit.train("oga", home / "data", tmp_path, resume_from_checkpoint=home / "moved", **flags)


def loaded_trainer(start, folder, rows=None):
    model = AutoModelForImageClassification.from_pretrained(start)
    processor = AutoImageProcessor.from_pretrained(start)
    return GazeTrainer(model, GazeTrainingArguments(folder, **PLAIN), train_dataset=rows, processing_class=processor)


def test_saved_weights_never_stand_beside_another_models_record(home, tmp_path):
    best = shutil.copytree(home / "moved", tmp_path / "best")
    loaded_trainer(home / "further", tmp_path).save_model(best)
    assert gaze_vit.evaluate(best, home / "second")["test_images"] == 8
    GazeTrainer(tiny_model(), GazeTrainingArguments(best)).save_model()
    assert not (best / "split.csv").exists()


def test_the_record_outlives_the_folder_that_it_came_from(home, tmp_path):
    start = shutil.copytree(home / "moved", tmp_path / "start")
    trainer = loaded_trainer(start, tmp_path / "out", load_data(home / "second"))
    shutil.rmtree(start)
    trainer.train()
    trainer.save_model()
    assert gaze_vit.evaluate(tmp_path / "out", home / "data")["test_images"] == 8


def test_a_start_without_its_record_is_named(home, tmp_path, caplog):
    (shutil.copytree(home / "moved", tmp_path / "start") / "split.csv").unlink()
    loaded_trainer(tmp_path / "start", tmp_path)
    assert "has no split.csv" in caplog.text


def test_a_scripts_own_split_csv_is_not_overwritten(home, tmp_path):
    (tmp_path / "split.csv").write_text("file,fold\na.png,1\n")
    with pytest.raises(GazeError, match="did not write"):
        loaded_trainer(home / "moved", tmp_path, load_data(home / "second")).train()
    assert (tmp_path / "split.csv").read_text() == "file,fold\na.png,1\n"


def test_rows_with_gaze_and_no_label_count_as_seen(home, tmp_path):
    rows = load_data(home / "data").select(range(12))
    rows = rows.add_column("labels", [label if n % 3 else -100 for n, label in enumerate(rows["label"])])
    trainer = OGATrainer(tiny_model(), OGATrainingArguments(tmp_path, **PLAIN), train_dataset=rows)
    trainer.train()
    trainer.save_model()
    assert gaze_vit.evaluate(tmp_path, home / "data")["test_images"] == 28
