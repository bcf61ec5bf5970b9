"""What each release stored opens whole. The archives were written by freeze.py, and never change."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import yaml
from huggingface_hub import ModelCard

import gaze_vit
from gaze_core import GazeError, load_data
from gaze_core.data.folder import read_folder
from gaze_core.hub import data as hub_data
from gaze_core.hub.pushing import push
from gaze_vit.methods.oga import OGA
from gaze_vit.recipes.recipe import Recipe
from gaze_vit.studies import fitting, report

MODELS = ["oga", "oga-fast", "foi", "vit", "vit-overlay", "resnet", "resnet-overlay"]


@pytest.fixture(scope="module", params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name[:-7])
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(request.param) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder


@pytest.fixture(autouse=True)
def flags(release, tmp_path, monkeypatch):
    """Each test works in a copy of the archive, and gets the flags that wrote it."""
    monkeypatch.chdir(shutil.copytree(release, tmp_path / "copy"))
    monkeypatch.setattr(report, "draw_figures", lambda *_: {})
    return json.loads(Path("expected/flags.json").read_text())


@pytest.fixture
def trained(monkeypatch):
    jobs, make_fit = [], fitting.make_fit
    monkeypatch.setattr(fitting, "make_fit", lambda job, *rest: jobs.append(job) or make_fit(job, *rest))
    return jobs


def test_the_data_has_the_digest_that_runs_and_studies_know_it_by():
    assert read_folder(Path("data")).digest == json.loads(Path("study/study.json").read_text())["data_digest"]
    rows = load_data("data")
    assert (len(rows), rows[1]["site"], len(rows[1]["readings"][0]["x"])) == (32, "1", 8)


@pytest.mark.parametrize("name", [*MODELS, "own-script"])
def test_a_model_predicts_and_is_described_as_before(name):
    found, expected = gaze_vit.predict(f"models/{name}", "data"), pd.read_csv(f"expected/{name}.csv")
    pd.testing.assert_frame_equal(found, expected, atol=1e-5, check_dtype=False)
    assert len(gaze_vit.explain(f"models/{name}", "data", limit=2)) == 2
    push(f"models/{name}", "lab/model", dry_run=True, output_dir="sent")
    card, before = (ModelCard.load(path) for path in ("sent/README.md", f"expected/{name}.md"))
    assert card.data.to_dict() == before.data.to_dict()
    sections, earlier = (dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", one.text, re.M)) for one in (card, before))
    assert sections.keys() == earlier.keys() and sections["Results"] == earlier["Results"]
    assert sections["Method"] == earlier["Method"] or name == "own-script"  # That one had no card to keep it in.


@pytest.mark.parametrize("name", MODELS)
def test_a_model_knows_its_images_and_its_recipe_trains_it_again(name):
    results = json.loads(Path(f"models/{name}/all_results.json").read_text())
    for found in (
        gaze_vit.evaluate(f"models/{name}", "data"),
        gaze_vit.train(f"models/{name}/recipe.yaml", "data", "again"),
    ):
        assert found["test_images"] == results["test_images"]
        assert found["test_brier"] == pytest.approx(results["test_brier"], abs=1e-3)


def test_an_unfinished_run_ends_as_it_would_have(flags):
    assert gaze_vit.evaluate("unfinished/checkpoint-3", "data")["test_images"] < 32
    gaze_vit.train("oga", "data", "unfinished", resume_from_checkpoint=True, **flags["unfinished"])
    found, expected = (pd.read_csv(path) for path in ("unfinished/test_predictions.csv", "expected/resumed.csv"))
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)


def test_an_unfinished_run_is_not_resumed_under_a_changed_default(flags, monkeypatch):
    monkeypatch.setattr(OGA.__dataclass_fields__["blur"], "default", 1.0)
    with pytest.raises(GazeError, match=r"--blur was 0\.0"):
        gaze_vit.train("oga", "data", "unfinished", resume_from_checkpoint=True, **flags["unfinished"])


@pytest.mark.parametrize("name", ["study", "study-with-weights"])
def test_a_study_trains_nothing_anew_and_finds_the_same(name, flags, trained):
    names = ("summary", "folds", "predictions", "comparisons")
    before = [pd.read_csv(f"{name}/{table}.csv") for table in names]
    gaze_vit.study("data", name, **flags[name])
    assert not trained and not Path(name, "earlier").exists()
    for table, expected in zip(names, before, strict=True):
        pd.testing.assert_frame_equal(pd.read_csv(f"{name}/{table}.csv"), expected)


def test_a_study_grows_as_it_began_and_says_what_a_new_one_would_do_better(flags, trained):
    more = {"recipes": ["oga-fast"], "controls": True, "repeats": 2, "model_name_or_path": "backbones/vit"}
    shared = {name: flags["study"][name] for name in ("folds", "num_train_epochs", "image_size")}
    page = gaze_vit.study("data", "study", **shared | more).page.read_text()
    assert {job.fold.repeat for job in trained} == {1} and all(len(job.split.validation) for job in trained)
    rivals = [job.candidate.recipe for job in trained if job.condition.name == "oga-fast all-patches"]
    assert [recipe.declared.refit_bias for recipe in rivals] == [False, False]
    assert "all-patches trains without refit_bias" in page


def test_no_stored_fit_stands_for_other_settings(flags, trained, monkeypatch):
    same = {name: flags["study"][name] for name in ("folds", "repeats", "num_train_epochs", "image_size")}
    same |= {"model_name_or_path": "backbones/vit", "alpha": 0.05}

    def fits_made(**changed):
        trained.clear()
        gaze_vit.study("data", "study", "oga", **same | changed)
        return sum(job.candidate.recipe is not None for job in trained)

    assert (fits_made(), fits_made(eval_strategy="no")) == (0, 2)
    monkeypatch.setattr(OGA.__dataclass_fields__["blur"], "default", 1.0)
    assert (fits_made(), fits_made(blur=0)) == (2, 0)


def test_kept_weights_learn_which_images_they_saw(flags):
    gaze_vit.study("data", "study-with-weights", **flags["study-with-weights"])
    fit = pd.read_csv("study-with-weights/folds.csv").iloc[0]
    assert gaze_vit.evaluate(f"study-with-weights/{fit['weights']}", "data")["test_images"] == fit["test_images"]


def test_a_data_set_from_the_hub_unpacks_and_is_packed_the_same(monkeypatch):
    monkeypatch.setattr(hub_data, "_download", lambda repo_id, name, commit=None: Path("hub-data", name).absolute())
    there, here = read_folder(hub_data.fetch_folder("lab/stored")), read_folder(Path("data"))
    assert [(one.digest, one.label, one.xy.tolist()) for one in there.cases] == [
        (one.digest, one.label, one.xy.tolist()) for one in here.cases
    ]
    push("data", "lab/data", dry_run=True, output_dir="sent", columns=["site"])
    for stored in Path("hub-data").glob("data/*.parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(f"sent/data/{stored.name}"), pd.read_parquet(stored))
    assert Path("sent/gaze_vit.json").read_text() == Path("hub-data/gaze_vit.json").read_text()


def test_a_stored_recipe_means_what_it_meant():
    for name in MODELS:
        stored = yaml.safe_load(Path(f"models/{name}/recipe.yaml").read_text())
        Recipe.load(f"models/{name}/recipe.yaml").require_same(stored, Path(name))
        assert stored.items() <= Recipe.load(f"models/{name}/recipe.yaml").resolved().items()
