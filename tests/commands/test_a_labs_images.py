"""A model sees a later image as it saw its training images, however that image is handed over."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from folders import noise, sheet_folder
from PIL import Image
from tiny import tiny_model, write_folder

import gaze_vit
from gaze_core import GazeError, load_data

EDGES = "name,left,top,right,bottom,hide"
NAMES = [f"{n}.png" for n in range(20)]
LABELS = ["healthy", "glaucoma"] * 10


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A `model` that was trained on `data` while that hid nothing."""
    home = tmp_path_factory.mktemp("lab")
    tiny_model().save_pretrained(home / "tiny")
    regions = write_folder(home / "data", 20) / "regions.csv"
    aside = regions.rename(home / "aside")
    train(home, home / "data", home / "model")
    aside.rename(regions)
    return home


def train(home, data, folder):
    quick = {"num_train_epochs": 1, "gaze": "none", "eval_strategy": "no", "save_strategy": "no"}
    return gaze_vit.train("oga", data, folder, model_name_or_path=home / "tiny", **quick)


def chances(model, *images):
    return gaze_vit.predict(model, *images)["p_glaucoma"].tolist()


def test_a_folders_regions_apply_however_the_path_is_typed(home, tmp_path, monkeypatch):
    file = home / "data/images/eye 0.png"
    (tmp_path / "link").symlink_to(home / "data/images")
    (tmp_path / "one.png").symlink_to(file)
    expected = chances(home / "model", home / "data")[0]
    monkeypatch.chdir(home / "data/images")
    ways = [file, file.name, ".", "..", "../images/", home, tmp_path / "link", tmp_path / "one.png"]
    assert [chances(home / "model", way)[0] for way in ways] == pytest.approx([expected] * len(ways), abs=1e-6)
    assert gaze_vit.explain(home / "model", file.name)[0].probabilities["glaucoma"] == pytest.approx(expected, abs=1e-5)
    assert chances(home / "model", shutil.copy(file, tmp_path / "copy.png")) != pytest.approx([expected], abs=1e-5)


def test_regions_reach_images_at_any_depth_and_behind_a_link(home, tmp_path, monkeypatch):
    expected = pytest.approx(chances(home / "model", home / "data/images/eye 0.png"), abs=1e-6)
    for folder in ("deep/test/ill/p/visit", "store", "linked"):
        (tmp_path / folder).mkdir(parents=True)
    deep, _ = (shutil.copy(home / "data/images/eye 0.png", tmp_path / to) for to in ("deep/test/ill/p/visit", "store"))
    for folder in ("deep", "linked"):
        shutil.copy(home / "data/regions.csv", tmp_path / folder)
    (tmp_path / "linked/images").symlink_to(tmp_path / "store")
    monkeypatch.chdir(tmp_path / "linked/images")
    monkeypatch.setenv("PWD", str(tmp_path / "linked/images"))
    assert [chances(home / "model", way) for way in (deep, tmp_path / "deep", "eye 0.png")] == [expected] * 3


def test_images_arrays_and_data_sets_predict_as_their_files(home, tmp_path):
    files = [str(shutil.copy(home / f"data/images/eye {n}.png", tmp_path)) for n in range(3)]
    pixels = np.stack([np.asarray(Image.open(file)) for file in files])
    expected = pytest.approx(chances(home / "model", files), abs=1e-6)
    images = list(map(Image.fromarray, pixels))
    by_path = datasets.Dataset.from_dict({"scan": files}).cast_column("scan", datasets.Image())
    ways = [
        images,
        pixels,
        list(pixels / 255),
        torch.from_numpy(pixels).permute(0, 3, 1, 2),
        pd.Series(files),
        by_path,
        by_path["scan"],
    ]
    for way in (*ways, datasets.Dataset.from_dict({"image": images})):
        assert chances(home / "model", way) == expected
    assert chances(home / "model", load_data(home / "data").select([0])) == pytest.approx(
        chances(home / "model", home / "data")[:1]
    )
    with pytest.raises(GazeError, match="normalises them itself"):
        chances(home / "model", pixels / 128 - 1)


def test_a_data_set_trains_as_its_folder(home, tmp_path):
    expected = train(home, home / "data", tmp_path / "folder")
    assert train(home, load_data(home / "data"), tmp_path / "rows")["test_brier"] == expected["test_brier"]
    columns = {"photo": [noise(n) for n in range(20)], "diagnosis": LABELS, "subj": [f"s{n // 2}" for n in range(20)]}
    rows = datasets.Dataset.from_dict(columns).class_encode_column("diagnosis")
    parts = datasets.DatasetDict(train=rows.select(range(14)), test=rows.select(range(14, 20)))
    found = train(home, parts, tmp_path / "parts")
    assert (found["test_images"], found["test_patients"], found["positive_label"]) == (6, 3, "glaucoma")
    assert gaze_vit.evaluate(tmp_path / "parts", rows)["test_images"] == 6


def test_files_without_a_suffix_are_read_and_others_are_counted(home, tmp_path, caplog):
    noise(0).save(tmp_path / "IM0001", "PNG")
    (tmp_path / "notes.txt").write_text("BM")
    assert gaze_vit.predict(home / "model", tmp_path)["image"].tolist() == [str(tmp_path / "IM0001")]
    assert "passed over: 1," in caplog.text and "notes.txt" in caplog.text


def as_tested(folder):
    """Each test image's name, and the probability that the run gave it."""
    table = pd.read_csv(folder / "test_predictions.csv")
    return table["image"].tolist(), pytest.approx(table["p_glaucoma"].tolist(), abs=1e-5)


def loose(data, names, folder):
    folder.mkdir(exist_ok=True)
    return [shutil.copy(data / "images" / name, folder) for name in names]


def deep(path, seed, white):
    Image.fromarray(np.random.default_rng(seed).integers(0, white, (24, 24)).astype(np.uint16)).save(path)


def test_a_model_keeps_its_scale_of_grey_and_refuses_another(home, tmp_path):
    data = sheet_folder(tmp_path / "data", image=NAMES, label=LABELS)
    for number, name in enumerate(NAMES):
        deep(data / "images" / name, number, [900, 4000][number % 2])
    train(home, data, tmp_path / "model")
    names, expected = as_tested(tmp_path / "model")
    assert [chances(tmp_path / "model", file)[0] for file in loose(data, names, tmp_path / "new")] == expected
    dark = np.asarray(Image.open(data / "images/0.png"))
    assert np.ptp(chances(tmp_path / "model", [dark, dark.astype(int), dark.astype(np.float32)])) < 1e-6
    deep(tmp_path / "new/other.png", 0, 60_000)
    with pytest.raises(GazeError, match="`bits: 16`"):
        chances(tmp_path / "model", tmp_path / "new/other.png")
    (tmp_path / "new/dataset.yaml").write_text("bits: 16")
    assert len(chances(tmp_path / "model", tmp_path / "new/other.png")) == 1


def test_a_model_of_0_2_scales_each_image_by_its_own_peak(home, tmp_path):
    model = shutil.copytree(home / "model", tmp_path / "model")
    config = json.loads((model / "config.json").read_text())
    config["hidden_regions"] = [{"name": "n", "left": 0, "top": 0, "right": 1, "bottom": 0.25}]
    (model / "config.json").write_text(json.dumps({key: one for key, one in config.items() if key != "views"}))
    values = np.random.default_rng(0).integers(0, 1000, (2, 24, 24)).astype(np.uint16)
    values[1, 0, 0] = 4000
    shown = np.rint(values * 255.0 / [[[1023]], [[4095]]]).astype(np.uint8)
    assert chances(model, list(values)) == pytest.approx(chances(model, list(shown)), abs=1e-5)


@pytest.mark.parametrize("width", [16, 24])
def test_a_loose_image_is_given_its_layout_by_its_shape_or_by_a_table(width, home, tmp_path):
    layouts = dict(zip(NAMES, ["a", "a", "b", "b"] * 5, strict=True))
    data = sheet_folder(tmp_path / "data", image=NAMES, label=LABELS, device=list(layouts.values()))
    for number, name in enumerate(NAMES):
        noise(number, (width if layouts[name] == "b" else 16, 12)).save(data / "images" / name)
    (data / "regions.csv").write_text(f"{EDGES},layout\nn,0,0,1,0.5,yes,a\nn,0,0,0.5,1,yes,b\n")
    train(home, data, tmp_path / "model")
    names, expected = as_tested(tmp_path / "model")
    files = loose(data, names, tmp_path / "new")
    if width == 16:
        with pytest.raises(GazeError, match=r"by its layout \(a, b\)"):
            chances(tmp_path / "model", files)
        pd.DataFrame({"image": names, "layout": map(layouts.get, names)}).to_csv(tmp_path / "new/labels.csv")
    assert chances(tmp_path / "model", files) == expected
    assert len(gaze_vit.explain(tmp_path / "model", files)) == len(files)


def test_a_model_reads_the_page_and_the_halves_that_it_learned(home, tmp_path):
    names = [f"{n // 2}.pdf" for n in range(20)]
    data = sheet_folder(
        tmp_path / "data", "page: 2\nhalves: {OD: left, OS: right}", image=names, label=LABELS, eye=["OD", "OS"] * 10
    )
    for number in range(10):
        noise(99).save(data / f"images/{number}.pdf", save_all=True, append_images=[noise(number, (40, 16))])
    (data / "regions.csv").write_text(f"{EDGES}\nname,0,0,0.3,0.5,yes\n")
    assert train(home, data, tmp_path / "model")["test_patients"] == 2
    names, expected = as_tested(tmp_path / "model")
    found = gaze_vit.predict(tmp_path / "model", loose(data, [name[:-3] for name in names[::2]], tmp_path / "new"))
    assert [Path(name).name for name in found["image"]] == names and found["p_glaucoma"].tolist() == expected
    assert gaze_vit.evaluate(tmp_path / "model", data)["test_images"] == 4
    assert {one.part for one in gaze_vit.explain(tmp_path / "model", data)} == {"train", "test"}


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse a name that is not UTF-8")
def test_any_file_name_reaches_any_console(home, tmp_path):
    data = sheet_folder(tmp_path, image=["Łukasz.png", "Müller.png"], label=LABELS[:2])
    (data / "images/Müller.png").rename(data / os.fsdecode(b"images/M\xfcller.png"))
    assert [row["image"].size for row in load_data(data)] == [(16, 12)] * 2
    assert gaze_vit.check(data).ok and len(gaze_vit.explain(home / "model", data, output_dir=tmp_path / "out")) == 2
    for words, printed in ((["study", "--help"], "α"), (["predict", home / "model", data], "Müller.png,")):
        narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
        ran = subprocess.run([sys.executable, "-m", "gaze_vit", *words], env=narrow, capture_output=True, check=True)
        assert printed in ran.stdout.decode()
