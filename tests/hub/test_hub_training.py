import json
import shlex

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from hub_planted import found_secrets, push, run_snippet
from hub_stand_in import TOKEN, Repo
from huggingface_hub import ModelCard, constants
from PIL import Image
from safetensors.torch import load, load_file
from tiny import tiny_model, tiny_rows
from transformers import AutoModelForImageClassification

import gaze_vit
from gaze_core import GazeTrainer, load_data
from gaze_core.errors import GazeError
from gaze_core.training.arguments import GazeTrainingArguments
from gaze_vit.cli import main
from gaze_vit.recipes.recipe import Recipe
from oga_vit import OGATrainer, OGATrainingArguments

FILES = {"README.md", "config.json", "preprocessor_config.json", "recipe.yaml", "model.safetensors"}
SMALL = "--image_size 40x80 --hidden_size 16 --num_hidden_layers 1 --head_dim 4 --intermediate_size 16"
RECIPES = {
    "oga": ("--model_name_or_path maker/base", "OGA-ViT:"),
    "oga-fast": ("--model_name_or_path maker/base --alpha 0 --heads_for reader", "drawn by gaze"),
    "foi": (f"{SMALL} --min_fixations 2", "FOI-ViT:"),
    "vit": (SMALL, "no guidance from gaze"),
    "vit-overlay": (SMALL, "It needs gaze at prediction time"),
}


@pytest.fixture
def base(hub, tmp_path):
    """A backbone on the stand-in."""
    tiny_model().save_pretrained(tmp_path / "base")
    hub.repos["model", "maker/base"] = Repo(private=False)
    hub.repo("maker/base").commit({path.name: path.read_bytes() for path in (tmp_path / "base").iterdir()})
    return "maker/base"


def train(recipe, data, folder, *flags):
    words = ["--recipe", recipe, "--data", data, "--output_dir", folder, "--num_train_epochs", 2, *flags]
    return main(["train", *map(str, words), *RECIPES[recipe][0].split()])


def trainer_for(folder, **settings):
    settings = {"max_steps": 2, "save_steps": 1, "hub_model_id": "lab/eyes", "disable_tqdm": True} | settings
    rows = [{"pixel_values": row["pixel_values"], "labels": row["labels"]} for row in tiny_rows()]
    return GazeTrainer(tiny_model(), GazeTrainingArguments(output_dir=str(folder), **settings), train_dataset=rows)


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_kind_of_model_comes_back_the_same(hub, base, data, tmp_path, monkeypatch, recipe):
    folder = tmp_path / "run wardseven"
    assert train(recipe, data, folder, "--push_to_hub", "--hub_model_id", "eyes", "--hub_token", TOKEN) == 0
    repo = hub.repo("lab/eyes")
    assert repo.private and repo.messages[0].startswith("Training in progress")
    assert {name for files in repo.commits.values() for name in files if not name.endswith(".py")} == FILES
    assert found_secrets(hub) == []
    here = gaze_vit.predict(folder, data)
    pd.testing.assert_frame_equal(gaze_vit.predict("lab/eyes", data), here)
    (tmp_path / "sent.yaml").write_bytes(repo.files["recipe.yaml"])
    assert Recipe.load(tmp_path / "sent.yaml").as_saved() == Recipe.load(folder / "recipe.yaml").as_saved()

    card, results = ModelCard(repo.files["README.md"].decode()), json.loads((folder / "all_results.json").read_text())
    assert RECIPES[recipe][1] in card.text and card.data.base_model == (base if recipe.startswith("oga") else None)
    assert {one.metric_type: one.metric_value for one in card.data.eval_results}["brier"] == round(
        results["test_brier"], 4
    )
    if recipe == "foi":
        assert ("from a right eye" in card.text, "from a left eye" in card.text) == tuple(
            f"({eye})" in results["notes"][0] for eye in ("OD", "OS")
        )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(data)
    Image.open(data / "images/subfolderx/scanfile1.png").save("report.png")
    shown = run_snippet(repo.files["README.md"])["predictions"]
    if recipe == "vit-overlay":
        np.testing.assert_array_equal(shown["p_glaucoma"], here["p_glaucoma"])
    else:
        expected = here.loc[here["image"].str.endswith("scanfile1.png"), "p_glaucoma"].item()
        assert {one["label"]: one["score"] for one in shown}["glaucoma"] == pytest.approx(expected, abs=1e-5)

    assert push(folder, "other/eyes") == 0
    assert hub.repo("other/eyes").files.keys() == repo.files.keys()
    (folder / "README.md").write_text("With thanks to Dr. Readerone.")
    assert push(folder, "other/eyes") == 1


@pytest.mark.parametrize("recipe", ["oga", "foi"])
def test_training_on_the_hubs_copy_gives_the_same_weights_offline_too(hub, base, data, tmp_path, monkeypatch, recipe):
    push(data, "lab/eyes")
    assert train(recipe, "lab/eyes", tmp_path / "there") == 0
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert train(recipe, data, tmp_path / "here") == 0
    assert train(recipe, "lab/eyes", tmp_path / "offline") == 0
    assert not hub.requests
    here, there, offline = (load_file(tmp_path / run / "model.safetensors") for run in ("here", "there", "offline"))
    torch.testing.assert_close([there, offline], [here, here], rtol=0, atol=0)


def test_local_work_makes_no_request_even_when_online(hub, data, tmp_path):
    tiny_model().save_pretrained(tmp_path / "base")
    gaze_vit.train("oga", data, tmp_path / "run", model_name_or_path=str(tmp_path / "base"), num_train_epochs=1)
    gaze_vit.predict(tmp_path / "run", data)
    gaze_vit.evaluate(tmp_path / "run", data)
    load_data(data)
    assert not hub.requests
    assert "Fine-tuned from a local model" in (tmp_path / "run/README.md").read_text()


@pytest.mark.parametrize("fault", [403, 429, "drop"])
def test_a_failed_upload_costs_no_training_and_the_printed_command_sends_it(hub, data, tmp_path, capsys, fault):
    hub.faults["PUT"] = fault
    assert train("foi", data, tmp_path / "my run", "--push_to_hub", "--hub_model_id", "lab/eyes") == 1
    command = shlex.split(capsys.readouterr().err.rpartition("Send it with: ")[2])
    hub.faults.clear()
    assert main(command[1:]) == 0
    assert hub.repo("lab/eyes").files["model.safetensors"] == (tmp_path / "my run/model.safetensors").read_bytes()


def test_no_token_or_a_public_repository_stops_the_run_before_it_trains(hub, data, tmp_path, capsys, monkeypatch):
    hub.repos["model", "lab/eyes"] = Repo(private=False)
    flags = ("foi", data, tmp_path / "run", "--push_to_hub", "--hub_model_id", "lab/eyes")
    assert train(*flags) == 1 and "--public" in capsys.readouterr().err
    with monkeypatch.context() as without:
        without.delenv("HF_TOKEN")
        assert train(*flags) == 1 and "no token" in capsys.readouterr().err
    assert not hub.repo("lab/eyes").files
    assert train(*flags, "--public") == 0 and hub.repo("lab/eyes").files


def test_a_hub_that_is_down_at_the_start_is_tried_again(hub, tmp_path):
    hub.faults["."] = "drop"
    trainer = trainer_for(tmp_path / "run", push_to_hub=True)
    trainer.train()
    trainer.save_model()
    hub.faults.clear()
    trainer.push_to_hub(blocking=False, revision="second").result()
    repo = hub.repo("lab/eyes")
    assert repo.private and not repo.files and "model.safetensors" in repo.commits[repo.branches["second"]]


def test_a_repository_that_turns_public_during_training_gets_nothing(hub, tmp_path):
    trainer = trainer_for(tmp_path / "run", push_to_hub=True)
    hub.repo("lab/eyes").private = False
    trainer.train()
    with pytest.raises(GazeError, match="is public"):
        trainer.push_to_hub()
    assert not hub.objects


@pytest.mark.parametrize(
    ("strategy", "folders"),
    [("end", set()), ("checkpoint", {"last-checkpoint"}), ("all_checkpoints", {"checkpoint-1", "checkpoint-2"})],
)
def test_checkpoints_go_without_the_optimizer_or_any_pickle(hub, tmp_path, strategy, folders):
    trainer = trainer_for(tmp_path / "run", push_to_hub=True, hub_strategy=strategy, hub_always_push=True)
    trainer.train()
    files = hub.repo("lab/eyes").files
    assert {name.rpartition("/")[0] for name in files} - {""} == folders
    assert {name.rpartition("/")[2] for name in files} <= FILES and bool(files) == bool(folders)
    if folders:
        sent = AutoModelForImageClassification.from_pretrained("lab/eyes")
        torch.testing.assert_close(sent.state_dict(), trainer.model.state_dict(), rtol=0, atol=0)
    assert not list((tmp_path / "run").glob(".upload-*"))


def test_a_users_own_script_gets_a_true_card_and_leaks_nothing(hub, base, data, tmp_path):
    folder, rows = tmp_path / "eyes", load_data(data)
    folder.mkdir()
    for name in ("all_results.json", "test_results.json"):
        (folder / name).write_text('{"test_auroc": 0.987, "test_images": 5}')
    (folder / "recipe.yaml").write_text("method: foi\n")
    (folder / "predictions.csv").write_text("scanfile1,0.9\n")
    args = OGATrainingArguments(output_dir=str(folder), alpha=0.2, max_steps=2, hub_token=TOKEN, disable_tqdm=True)
    model = AutoModelForImageClassification.from_pretrained(base)
    trainer = OGATrainer(model, args, train_dataset=rows.select(range(16)))
    trainer.train()
    trainer.push_to_hub(license="mit")
    files = hub.repo("lab/eyes").files
    card = ModelCard(files["README.md"].decode())
    assert hub.repo("lab/eyes").private and set(files) == FILES and found_secrets(hub) == []
    assert (card.data.license, card.data.base_model) == ("mit", base)
    assert "OGA-ViT:" in card.text and "| train | 16 | 8 |" in card.text and "No test results" in card.text
    (tmp_path / "sent.yaml").write_bytes(files["recipe.yaml"])
    assert Recipe.load(tmp_path / "sent.yaml").settings["alpha"] == yaml.safe_load(files["recipe.yaml"])["alpha"] == 0.2
    assert load(files["model.safetensors"]).keys() == load_file(folder / "model.safetensors").keys()

    trainer.save_metrics("train", {"train_loss": 1.0})
    push(folder, "lab/eyes")
    assert b"No test results" in hub.repo("lab/eyes").files["README.md"]
    metrics = trainer.predict(rows.select(range(16, 24))).metrics
    trainer.save_metrics("test", metrics)
    push(folder, "lab/eyes")
    card = ModelCard(hub.repo("lab/eyes").files["README.md"].decode())
    assert "does not record how these test images were chosen" in card.text and "OGA-ViT:" in card.text
    assert f"| AUROC | {metrics['test_auroc']:.3f} |" in card.text
