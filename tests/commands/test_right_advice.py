"""Nothing of the user's is lost, and a failure is called what it is."""

import json
import logging
import os
import shutil
import stat

import numpy as np
import pytest
import torch
from PIL import Image
from tiny import tiny_model, write_folder
from transformers import ResNetConfig, ResNetForImageClassification, Trainer, ViTImageProcessorPil, pipeline

import gaze_vit
from gaze_core import GazeError
from gaze_core.training import devices
from gaze_core.training.processing import plain_processor
from gaze_vit.cli import main
from gaze_vit.studies.processes import take_own_gpu


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("advice")
    write_folder(home / "data", 24)
    tiny_model().save_pretrained(home / "tiny")
    umask = os.umask(0o002)
    try:
        train(home, home / "run")
        gaze_vit.explain(home / "run", home / "data", output_dir=home / "explained", limit=1, figures="png")
    finally:
        os.umask(umask)
    return home


def train(home, folder, recipe="oga", **flags):
    quick = {"model_name_or_path": home / "tiny", "num_train_epochs": 1}
    return gaze_vit.train(recipe, home / "data", folder, **quick | flags)


def command(home, folder):
    return f"train --recipe oga --data {home}/data --model_name_or_path {home}/tiny --output_dir {folder}".split()


def test_weights_follow_the_umask_and_names_are_closed_to_the_world(home):
    files = [path for folder in ("run", "explained") for path in (home / folder).rglob("[!.]*") if path.is_file()]
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in files}
    assert {mode for path, mode in modes.items() if path.suffix in (".safetensors", ".json")} == {0o664}
    assert {mode for path, mode in modes.items() if b"eye 1" in path.read_bytes() or path.suffix == ".png"} == {0o660}


@pytest.mark.parametrize("name", ["explained.csv", "faithfulness.csv", "figures/explain-0001.png"])
def test_explain_removes_nothing_that_it_did_not_write(name, home, tmp_path):
    folder = shutil.copytree(home / "explained", tmp_path / "out")
    with (folder / name).open("ab") as file:
        file.write(b"map,deletion,my notes\n")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    with pytest.raises(GazeError, match="did not write"):
        gaze_vit.explain(home / "run", home / "data", output_dir=folder, limit=1)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("DefaultCPUAllocator: can't allocate memory")]
)
def test_memory_that_runs_out_on_resume_is_no_damaged_checkpoint(error, home, tmp_path, monkeypatch, capsys):
    def fail(*_):
        raise error

    monkeypatch.setattr(Trainer, "_load_optimizer_and_scheduler", fail)
    folder = shutil.copytree(home / "run", tmp_path / "run")
    assert main([*command(home, folder), "--num_train_epochs", "2", "--resume_from_checkpoint"]) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith("gaze-vit: out of memory.")


def backbone(home, folder, **entries):
    shutil.copytree(home / "tiny", folder)
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | entries))
    return folder


@pytest.mark.parametrize(
    "entries",
    [
        {"problem_type": "multi_label_classification"},
        {"problem_type": "regression"},
        {"return_dict": False, "output_hidden_states": True, "output_attentions": True},
        {"attn_implementation": "kernels-community/flash-attn", "dtype": "float16"},
    ],
)
def test_a_backbones_settings_for_other_work_do_not_stay(entries, home, tmp_path):
    train(home, tmp_path / "run", model_name_or_path=backbone(home, tmp_path / "start", **entries))
    assert (tmp_path / "run/test_predictions.csv").read_text() == (home / "run/test_predictions.csv").read_text()
    scores = pipeline("image-classification", str(tmp_path / "run"))(Image.new("RGB", (32, 32)))
    assert sum(one["score"] for one in scores) == pytest.approx(1)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"num_channels": 1}, "1 channels"),
        ({"quantization_config": {"a": 1}}, "quantized"),
        ({"patch_size": "x"}, "be loaded"),
    ],
)
def test_a_backbone_that_cannot_serve_is_refused(entries, message, home, tmp_path):
    with pytest.raises(GazeError, match=message):
        train(home, tmp_path / "run", model_name_or_path=backbone(home, tmp_path / "start", **entries))


def test_a_strangers_model_of_several_findings_does_not_predict(home, tmp_path):
    with pytest.raises(GazeError, match="does not pick one"):
        gaze_vit.predict(backbone(home, tmp_path / "m", problem_type="multi_label_classification"), home / "data")


@pytest.mark.parametrize(
    "settings",
    [
        {"do_rescale": False, "image_mean": [100] * 3, "image_std": [50] * 3},
        {"rescale_factor": 1 / 127.5},
        {"image_mean": 0.4},
    ],
)
def test_any_normalisation_of_a_backbone_is_kept(settings):
    theirs, image = ViTImageProcessorPil(**settings), Image.new("RGB", (224, 224), (10, 100, 250))
    ours = plain_processor(tiny_model().config, theirs)
    np.testing.assert_allclose(ours(image)["pixel_values"], theirs(image)["pixel_values"], atol=1e-5)


def test_half_precision_for_evaluation_leaves_a_resnet_whole(home, tmp_path):
    ResNetForImageClassification(ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])).save_pretrained(tmp_path)
    flags = {"model_name_or_path": tmp_path, "image_size": 32}
    found = [train(home, tmp_path / str(half), "resnet", bf16_full_eval=half, **flags) for half in (True, False)]
    assert found[0]["test_brier"] == found[1]["test_brier"]


@pytest.mark.parametrize(
    "flag",
    [
        *("--seed -1", "--data_seed 99999999999", "--adam_beta1 1.5", "--adam_epsilon -1", "--max_grad_norm nan"),
        *("--label_smoothing_factor 2", "--warmup_steps -3", "--num_train_epochs inf", "--dataloader_num_workers -1"),
        *("--save_steps 0", "--eval_steps -2", "--logging_steps -1", "--save_total_limit -1", "--blur inf"),
        *("--image_size 99992x99992", "--trainable_layers -1", "--eval_accumulation_steps 0"),
        "--lr_scheduler_type cosine_with_min_lr",
    ],
)
def test_a_value_out_of_range_is_named(flag, home, tmp_path, capsys):
    assert main([*command(home, tmp_path / "run"), *flag.split()]) == 1
    assert flag.split()[0][2:] in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    "words",
    [
        "predict {0}/run {0}/data",
        "evaluate {0}/run --data {0}/data",
        "explain {0}/run {0}/data --limit 1 --output_dir {1}",
    ],
)
def test_use_cpu_leaves_a_gpu_alone_and_the_device_is_named(words, home, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(devices.torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    assert main([*words.format(home, tmp_path).split(), "--use_cpu"]) == 0
    assert "Device: cpu" in capsys.readouterr().err


def test_a_gpu_that_is_too_old_is_named(monkeypatch, caplog):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch, "ones", fail)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla K80")
    with caplog.at_level(logging.INFO), pytest.raises(GazeError, match=r"no code for the Tesla K80.*--use_cpu"):
        devices.announced(torch.device("cuda"))


@pytest.mark.parametrize(("visible", "taken"), [(None, "0101"), ("5,7", "5757")])
def test_spare_processes_share_the_gpus(visible, taken, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for rank, expected in enumerate(taken):
        monkeypatch.setattr(
            os, "environ", {"LOCAL_RANK": str(rank)} | ({"CUDA_VISIBLE_DEVICES": visible} if visible else {})
        )
        take_own_gpu()
        assert os.environ["CUDA_VISIBLE_DEVICES"] == expected
