"""A recipe is stored whole, and a new method takes one module and one recipe."""

import re
import sys
from importlib import invalidate_caches
from pathlib import Path

import pandas as pd
import pytest
import yaml
from tiny import tiny_model, write_folder
from transformers import AutoConfig

import gaze_vit
from gaze_core import GazeError
from gaze_vit import methods
from gaze_vit.cli import main
from gaze_vit.recipes.defaults import defaults, first_defaults
from gaze_vit.recipes.recipe import NAMED, Recipe
from gaze_vit.studies import report
from gaze_vit.studies.identity import identity


@pytest.mark.parametrize("name", ["oga", "foi", "vit", "resnet"])
def test_every_flag_that_decides_a_fit_has_its_first_default(name):
    assert defaults(methods.find_method(name)).keys() - {"public"} == first_defaults(name).keys()


@pytest.mark.parametrize("name", sorted(path.stem for path in NAMED.glob("*.yaml")))
def test_a_stored_recipe_gives_the_same_settings_whatever_the_defaults_become(name, tmp_path, monkeypatch):
    recipe = Recipe.load(name)
    before, key = recipe.arguments().to_dict(), identity(recipe)
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe.as_saved()))
    for flag, value in (("adam_beta2", 0.9), ("seed", 1), ("label_smoothing_factor", 0.1)):
        monkeypatch.setattr(recipe.method_class.__dataclass_fields__[flag], "default", value)
    assert Recipe.load(tmp_path / "recipe.yaml").arguments().to_dict() == before != recipe.arguments().to_dict()
    assert identity(recipe) == key | {"adam_beta2": 0.9, "label_smoothing_factor": 0.1}


def test_a_stored_recipe_takes_other_flags(tmp_path):
    for name, strategy, metric in (("oga", "no", None), ("oga-fast", "epoch", "loss")):
        (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(Recipe.load(name).as_saved()))
        changed = Recipe.load(tmp_path / "recipe.yaml").with_settings(eval_strategy=strategy)
        assert changed.arguments().metric_for_best_model == metric


def test_saying_a_default_makes_no_other_fit_and_leaving_validation_out_does():
    oga = Recipe.load("oga")
    said = oga.with_settings(blur=0, eval_strategy="epoch", optim="adamw_torch_fused", save_total_limit=3)
    said = said.with_settings(bf16=oga.declared.bf16, per_device_eval_batch_size=8)
    assert identity(said) == identity(oga) != identity(oga.with_settings(eval_strategy="no"))


@pytest.mark.parametrize("size", ["32x64", "32 × 64", [32, 64], ("32", "64")])
def test_an_image_size_is_read_as_people_write_it(size):
    assert Recipe.load("oga").with_settings(image_size=size).settings["image_size"] == [32, 64]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"image_size": "1x2x3"}, "HEIGHTxWIDTH"),
        ({"image_size": 0}, "HEIGHTxWIDTH"),
        ({"alpha": [0.1, 0.2]}, "takes one value"),
        ({"flip": "often"}, "true or false"),
        ({"aligned_layers": 1.5}, "a whole number"),
        ({"output_dir": "here"}, "not a flag"),
    ],
)
def test_a_wrong_value_is_named(flags, message):
    with pytest.raises(GazeError, match=message):
        Recipe.load("oga").with_settings(**flags)


def test_the_manuals_method_trains_and_meets_its_controls(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    for name, language in (("sharp.py", "python"), ("sharp.yaml", "yaml")):
        (tmp_path / name).write_text(re.search(f"```{language}\n(.*?)```", page, re.S)[1])
    monkeypatch.setattr(methods, "__path__", [*methods.__path__, str(tmp_path)])
    monkeypatch.setattr(report, "draw_figures", lambda *_: {})
    monkeypatch.chdir(tmp_path)
    tiny_model().save_pretrained("facebook/dinov2-small")
    write_folder(tmp_path / "data", 32)
    words = "train --recipe sharp.yaml --data data --output_dir run --sharpness 0.3 --num_train_epochs 1"
    assert main(words.split()) == 0
    results = yaml.safe_load(Path("run/all_results.json").read_text())
    parts = 0.95 * results["test_label_loss"], 0.05 * results["test_alignment_loss"], 0.3 * results["test_entropy"]
    assert results["test_loss"] == pytest.approx(sum(parts))
    assert (
        "Unsure predictions" in Path("run/README.md").read_text() and len(gaze_vit.explain("run", "data", limit=1)) == 1
    )
    found = gaze_vit.study("data", "study", "sharp.yaml", gaze=["own", "none"], folds=2, repeats=1, num_train_epochs=1)
    assert pd.read_csv("study/comparisons.csv")["against"].tolist() == ["sharp gaze=none"] and not found.failed
    (tmp_path / "a_copy.py").write_text((tmp_path / "sharp.py").read_text())
    invalidate_caches()
    speakers = [methods.method_of(AutoConfig.from_pretrained(name)) for name in ("run", "facebook/dinov2-small")]
    assert [one.method for one in speakers] == ["sharp", "oga"]
    del sys.modules["gaze_vit.methods.sharp"], sys.modules["gaze_vit.methods.a_copy"]
