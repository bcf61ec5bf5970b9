"""Two commands in one folder never overwrite each other, and an edited image spoils no study."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image
from tiny import tiny_model, write_folder

import gaze_vit
from gaze_core import GazeError
from gaze_core.outputs import OutputFolder
from gaze_vit.studies import fitting, report
from gaze_vit.training import running


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "draw_figures", lambda *_: {})
    monkeypatch.setenv("GAZE_VIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "data", 32)
    tiny_model().save_pretrained("tiny")


def train(folder="out", **flags):
    return gaze_vit.train("oga", "data", folder, model_name_or_path="tiny", num_train_epochs=1, **flags)


def study(folder="out", **flags):
    quick = {"model_name_or_path": "tiny", "num_train_epochs": 1, "alpha": 0.05, "folds": 2, "repeats": 1}
    return gaze_vit.study("data", folder, "oga", **quick | flags)


def refusal(action):
    with pytest.raises(GazeError) as caught:
        action()
    return str(caught.value)


def once_before(monkeypatch, module, name, action):
    function = getattr(module, name)

    def interrupted(*arguments):
        monkeypatch.setattr(module, name, function)
        action()
        return function(*arguments)

    monkeypatch.setattr(module, name, interrupted)


@pytest.mark.parametrize("second", [lambda: train(seed=1), lambda: train(resume_from_checkpoint=True), study])
def test_a_folder_is_a_trainings_own_before_anything_is_written_there(second, monkeypatch):
    refusals = []
    once_before(monkeypatch, running, "read_data", lambda: refusals.append(refusal(second)))
    assert train()["test_images"] and "in use by another" in refusals[0]


@pytest.mark.parametrize(
    "second", [lambda: study(seed=1), lambda: study(learning_rate=0.1), train, lambda: gaze_vit.check("data", "out")]
)
def test_a_folder_is_a_studys_own(second, monkeypatch):
    refusals = []
    once_before(monkeypatch, fitting, "make_fit", lambda: refusals.append(refusal(second)))
    assert not study().failed and "in use by another" in refusals[0]


def test_a_killed_process_leaves_its_folder_free(tmp_path):
    code = "from gaze_core.outputs import OutputFolder\nwith OutputFolder('out').held(): print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(GazeError, match="in use"), OutputFolder("out").held():
            pass
        other.kill()
    assert train()["test_images"] and not list(tmp_path.glob("out/.*"))


@pytest.mark.parametrize("cache_is_cleared", [False, True])
def test_an_image_edited_during_a_study_reaches_no_stored_fit(cache_is_cleared, tmp_path, monkeypatch):
    path = tmp_path / "data/images/eye 3.png"
    original = path.read_bytes()

    def edit():
        Image.new("RGB", (64, 48), "white").save(path)
        if cache_is_cleared:
            shutil.rmtree(tmp_path / "cache/images")

    once_before(monkeypatch, fitting, "make_fit", edit)
    assert study().failed == 2 * cache_is_cleared
    path.write_bytes(original)
    for folder in ("out", "untouched"):
        study(folder)
    pd.testing.assert_frame_equal(pd.read_csv("out/predictions.csv"), pd.read_csv("untouched/predictions.csv"))
