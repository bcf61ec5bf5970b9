import json
import subprocess
import sys

import pytest
import torch
import yaml
from hub_planted import found_secrets, push, run_snippet
from hub_stand_in import TOKEN, Repo
from huggingface_hub import ModelCard, constants, hf_hub_download
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import AutoModelForImageClassification, ViTConfig, ViTForImageClassification, ViTImageProcessorPil

from gaze_core.hub.model_card import write_model_card
from gaze_core.runs.folder import Record, Run
from gaze_core.runs.seen import SeenImages

FILES = {"README.md", "config.json", "preprocessor_config.json", "recipe.yaml", "model.safetensors"}


@pytest.fixture
def model(tmp_path, data):
    """A model folder with all that a run and its user may leave there."""
    folder = tmp_path / "run wardseven é"
    config = ViTConfig(image_size=16, patch_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2)
    config.update({"intermediate_size": 8, "id2label": {0: "healthy", 1: "glaucoma"}, "positive_label": "glaucoma"})
    config.update({"hidden_regions": [{"name": "name", "left": 0, "top": 0, "right": 0.5, "bottom": 0.25}]})
    config.update({"source": str(data), "nested": {"cache_dir": "wardseven", "key": TOKEN}})
    ViTForImageClassification(config).save_pretrained(folder)
    ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)
    recipe = {"method": "oga", "alpha": 0.05, "data": str(data), "hub_token": TOKEN, "run_name": "wardseven"}
    results = {"test_auroc": 0.91234, "test_auroc_low": 0.8, "test_auroc_high": 0.97, "test_images": 4}
    texts = {
        "recipe.yaml": yaml.safe_dump(recipe | {"model_name_or_path": "wardseven/first", "output_dir": str(folder)}),
        "all_results.json": json.dumps(results | {"train_images": 20, "train_patients": 10, "worst": "scanfile1"}),
        "split.csv": "image,patient,split\nsubfolderx/scanfile1.png,MRN90000,test\n",
        **dict.fromkeys(["test_predictions.csv", "training_args.bin", "notes.py", "trainer_state.json"], "scanfile1"),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    Run(folder).describe_weights(Record(card_lines=["OGA-ViT"]), SeenImages(), [("a reader's name", "Dr Readerone")])
    write_model_card(folder)
    return folder


def assert_same_weights(repo_id, folder):
    there, here = (AutoModelForImageClassification.from_pretrained(one).state_dict() for one in (repo_id, folder))
    torch.testing.assert_close(there, here, rtol=0, atol=0)


def append(path, text):
    path.write_text(path.read_text() + text)


def test_only_the_fixed_files_go_and_they_load(hub, model, monkeypatch):
    save_file(load_file(model / "model.safetensors"), model / "noted", {"format": "pt", "note": "MRN90000"})
    (model / "noted").replace(model / "model.safetensors")
    assert push(model, "eyes") == 0
    repo = hub.repo("lab/eyes")
    assert repo.private and set(repo.files) == FILES
    assert found_secrets(hub) == []
    assert yaml.safe_load(repo.files["recipe.yaml"]) == {"method": "oga", "alpha": 0.05}
    assert b'model = "lab/eyes"' in repo.files["README.md"]
    assert_same_weights("lab/eyes", model)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_same_weights("lab/eyes", model)


def test_the_card_has_valid_metadata_and_its_snippet_blanks_the_hidden_region(hub, model, tmp_path, monkeypatch):
    hub.repos["model", "maker/base"] = Repo(private=False)
    hub.repo("maker/base").commit({"config.json": b"{}"})
    hf_hub_download("maker/base", "config.json")
    append(model / "recipe.yaml", "model_name_or_path: maker/base\n")
    push(model, "lab/eyes")
    text = hub.repo("lab/eyes").files["README.md"]
    card = ModelCard(text.decode())
    assert (card.data.pipeline_tag, card.data.base_model) == ("image-classification", "maker/base")
    assert [(one.metric_type, one.metric_value) for one in card.data.eval_results] == [("auroc", 0.9123)]
    for fact in ("| AUROC | 0.912 | 0.800 to 0.970 |", "| train | 20 | 10 |", "class: **glaucoma**", "OGA-ViT"):
        assert fact in card.text
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (80, 40), "white").save("report.png")
    ran = run_snippet(text)
    assert {one["label"] for one in ran["predictions"]} == {"healthy", "glaucoma"}
    assert [ran["image"].getpixel(at) for at in ((39, 9), (40, 9))] == [(0, 0, 0), (255, 255, 255)]


def test_shards_replace_the_single_file_of_an_earlier_upload(hub, model):
    push(model, "lab/eyes")
    changed = AutoModelForImageClassification.from_pretrained(model)
    torch.nn.init.ones_(changed.classifier.weight)
    (model / "model.safetensors").unlink()
    changed.save_pretrained(model, max_shard_size="4KB")
    push(model, "lab/eyes")
    assert "model.safetensors" not in hub.repo("lab/eyes").files
    assert_same_weights("lab/eyes", model)


def test_an_edited_card_is_kept_here_and_on_the_hub(hub, model):
    push(model, "lab/eyes")
    repo = hub.repo("lab/eyes")
    repo.commit(repo.files | {"README.md": b"Edited on the Hub."})
    push(model, "lab/eyes")
    assert repo.files["README.md"] == b"Edited on the Hub."
    append(model / "README.md", "Edited here.\n")
    write_model_card(model)
    push(model, "lab/eyes")
    assert repo.files["README.md"].endswith(b"Edited here.\n") and b'"lab/eyes"' in repo.files["README.md"]


@pytest.mark.parametrize(
    "leak", ["Patient mrn90000.", "![](ScanFile1.png)", "Thanks, Dr. Readerone", "See /home/ann/runs", TOKEN]
)
def test_an_edited_card_with_something_private_is_refused(hub, model, capsys, leak):
    append(model / "README.md", leak)
    assert push(model, "lab/eyes") == 1
    message = capsys.readouterr().err
    assert "README.md, line" in message and TOKEN not in message and not hub.requests


def test_predictions_inside_the_config_are_refused(hub, model, capsys):
    config = json.loads((model / "config.json").read_text()) | {"scores": {"scanfile1.png": 0.9}}
    (model / "config.json").write_text(json.dumps(config))
    assert push(model, "lab/eyes") == 1
    assert "config.json, line" in capsys.readouterr().err and not hub.requests


def test_images_and_patients_with_ordinary_names_do_not_block_an_upload(model):
    words = ["left", "test", "image", "report", "glaucoma", "vit", "gelu", "size", "mean", "lab", "00001"]
    append(model / "split.csv", "".join(f"p/{word}.png,{word},train\n" for word in words))
    assert push(model, "lab/eyes") == 0


@pytest.mark.parametrize("kind", ["model", "dataset"])
def test_a_public_repository_needs_the_flag(hub, model, data, capsys, kind):
    folder = model if kind == "model" else data
    assert push(folder, "lab/eyes", "--public") == 0
    assert not hub.repo("lab/eyes", kind).private and f"public {kind}" in capsys.readouterr().out
    hub.requests.clear()
    assert push(folder, "lab/eyes") == 1
    assert "is public, so nothing was sent" in capsys.readouterr().err
    assert not [request for request in hub.requests if "preupload" in request or "commit" in request]


def test_the_flag_does_not_publish_the_history_of_a_private_repository(hub, model, capsys):
    push(model, "lab/eyes")
    push(model, "lab/eyes", "--public")
    assert hub.repo("lab/eyes").private and "already private" in capsys.readouterr().out


@pytest.mark.parametrize("step", ["repos/create", "GET /api/models", "preupload", "lfs/objects", "PUT", "/commit/"])
@pytest.mark.parametrize(
    ("fault", "cure"), [(403, "hf auth login"), (429, "rate limit"), (503, "error 503"), ("drop", "connection")]
)
def test_a_failure_at_any_step_is_explained_and_commits_nothing(hub, model, capsys, step, fault, cure):
    hub.faults[step] = fault
    assert push(model, "lab/eyes") == 1
    assert cure in capsys.readouterr().err.splitlines()[-1]
    assert not any(repo.files for repo in hub.repos.values())


@pytest.mark.parametrize(("token", "message"), [("", "There is no token"), ("hf_Wrong", "refused access")])
def test_a_missing_or_wrong_token_is_explained(model, capsys, monkeypatch, token, message):
    monkeypatch.setenv("HF_TOKEN", token)
    assert push(model, "lab/eyes") == 1
    assert message in capsys.readouterr().err


def test_mistakes_are_reported_before_any_request(hub, model, tmp_path, capsys):
    def message(*arguments):
        assert push(*arguments) == 1
        return capsys.readouterr().err

    assert "no folder" in message(tmp_path / "absent", "lab/eyes")
    assert "has no labels.csv" in message(tmp_path, "lab/eyes")
    assert "OWNER/NAME" in message(model, "my eyes")
    assert "is a model" in message(model, "lab/eyes", "--deidentified")
    assert "Add --dry_run" in message(model, "lab/eyes", "--output_dir", tmp_path / "new")
    assert "is not empty" in message(model, "lab/eyes", "--dry_run", "--output_dir", model)
    (model / "model.safetensors").write_bytes((model / "model.safetensors").read_bytes()[:-9])
    assert "damaged or incomplete" in message(model, "lab/eyes")
    (model / "model.safetensors").rename(model / "pytorch_model.bin")
    assert "pickled weights are not sent" in message(model, "lab/eyes")
    (model / "all_results.json").unlink()
    assert "did not finish" in message(model, "lab/eyes")
    assert not hub.requests


def test_a_dry_run_loads_no_torch_and_hf_endpoint_leads_a_real_run(hub, model, data, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    script = """
import sys
from gaze_vit.cli import main
for folder in sys.argv[1:]:
    main(["push", folder, "lab/dry", "--dry_run"])
    main(["push", folder, "lab/eyes"])
assert not {"torch", "transformers", "datasets"} & set(sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", script, model, data], check=True, capture_output=True, text=True)
    assert printed.stdout.startswith("Would send 5 files to the private model repository lab/dry")
    assert {line.strip() for line in printed.stdout.splitlines()[1:6]} == FILES
    assert set(hub.repos) == {("model", "lab/eyes"), ("dataset", "lab/eyes")}
    assert not any("lab/dry" in request for request in hub.requests)
