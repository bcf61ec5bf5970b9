"""Settings that must not change what training computes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import oga_process
import pytest
import torch
from oga_references import PLAIN, assert_same, make_trainer
from scipy.special import softmax
from tiny import BACKBONES, tiny_model, tiny_rows, write_folder
from transformers import AutoModelForImageClassification, Trainer, TrainingArguments

from gaze_core import GazeError, GazeTrainer, load_data
from gaze_core.dataset_cases import cases_of
from gaze_core.training.checkpoints import KeepBest
from oga_vit import OGATrainer
from oga_vit.backbones import backbone_of
from oga_vit.bias import best_shift

ROWS = tiny_rows(14)
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "OMP_NUM_THREADS": "1"}


def trained(folder, model=None, rows=ROWS, **settings):
    trainer = make_trainer(model or tiny_model(), rows, folder, rows, **settings)
    trainer.train()
    return trainer


def weights(source):
    return (
        source.model if isinstance(source, Trainer) else AutoModelForImageClassification.from_pretrained(source)
    ).state_dict()


def logged(history, *names):
    return [entry[name] for entry in history for name in names if name in entry]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return load_data(write_folder(tmp_path_factory.mktemp("data"), count=12))


@pytest.mark.parametrize("settings", [{"alpha": 0}, {"gaze": "none"}])
def test_without_gaze_it_equals_the_stock_trainer(settings, tmp_path):
    stock = Trainer(tiny_model(), TrainingArguments(str(tmp_path), **PLAIN), train_dataset=ROWS)
    stock.train()
    assert_same(weights(trained(tmp_path, **settings)), weights(stock))


def test_the_base_trainer_equals_the_stock_one_and_takes_its_arguments(tmp_path):
    both = [
        kind(tiny_model(), TrainingArguments(str(tmp_path), **PLAIN), train_dataset=ROWS)
        for kind in (Trainer, GazeTrainer)
    ]
    for trainer in both:
        trainer.train()
    assert_same(*map(weights, both))


def test_accumulation_equals_one_large_batch(tmp_path):
    large = trained(tmp_path, alpha=0.3, per_device_train_batch_size=6, logging_steps=1)
    small = trained(tmp_path, alpha=0.3, per_device_train_batch_size=2, gradient_accumulation_steps=3, logging_steps=1)
    assert_same(weights(small), weights(large))
    found, expected = (logged(one.state.log_history, "loss", "label_loss", "alignment_loss") for one in (small, large))
    assert found == pytest.approx(expected, abs=1e-5)
    assert found[0] == pytest.approx(0.7 * found[1] + 0.3 * found[2], abs=1e-5)


def test_two_processes_equal_one(tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local_addr=127.0.0.1",
        "--nproc_per_node=2",
    ]
    subprocess.run([*launch, oga_process.__file__, tmp_path / "two"], env=ENVIRONMENT, check=True, timeout=600)
    one = oga_process.shared_out(tmp_path / "one", batch_size=4)
    processes, history = json.loads((tmp_path / "two" / "log.json").read_text())
    assert processes == 2
    assert_same(weights(tmp_path / "two"), weights(one))
    names = "loss", "alignment_loss", "eval_loss", "eval_gaze_cc", "eval_auroc"
    assert logged(history, *names) == pytest.approx(logged(one.state.log_history, *names), abs=1e-4)


def test_a_killed_and_resumed_run_equals_an_unbroken_one(tmp_path):
    killed = subprocess.run([sys.executable, oga_process.__file__, tmp_path / "killed", "8"], env=ENVIRONMENT)
    assert killed.returncode == -9
    (tmp_path / "killed" / "checkpoint-9").mkdir()  # As a kill during the next checkpoint leaves it.
    (tmp_path / "killed" / "checkpoint-9" / "model.safetensors").write_bytes(b"half")
    resumed = oga_process.resumable(tmp_path / "killed")
    resumed.train(resume_from_checkpoint=True)
    unbroken = oga_process.resumable(tmp_path / "unbroken")
    unbroken.train()
    torch.testing.assert_close(weights(resumed), weights(unbroken), atol=1e-4, rtol=0)


@pytest.mark.parametrize("file", ["model.safetensors", "optimizer.pt", "rng_state.pth"])
def test_a_truncated_checkpoint_is_named(file, tmp_path):
    trained(tmp_path, save_strategy="epoch", num_train_epochs=1)
    path = tmp_path / "checkpoint-4" / file
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(GazeError, match="checkpoint-4 is damaged"):
        make_trainer(tiny_model(), ROWS, tmp_path, num_train_epochs=2).train(resume_from_checkpoint=True)


def test_the_best_model_equals_its_checkpoint_also_when_kept_in_memory(tmp_path):
    settings = {"eval_strategy": "epoch", "num_train_epochs": 3, "learning_rate": 0.02}
    worst = {"metric_for_best_model": "loss", "greater_is_better": True}
    best = trained(tmp_path, save_strategy="epoch", load_best_model_at_end=True, **settings, **worst)
    assert best.state.best_global_step < best.state.global_step
    torch.testing.assert_close(weights(best), weights(best.state.best_model_checkpoint), atol=0, rtol=0)
    assert not list(tmp_path.rglob("training_args.bin"))
    in_memory = make_trainer(tiny_model(), ROWS, tmp_path, ROWS, **settings)
    in_memory.add_callback(KeepBest("loss", greater_is_better=True))
    in_memory.train()
    assert_same(weights(in_memory), weights(best))


@pytest.mark.parametrize(("kind", "patch_share"), [("vit", 1), *((kind, 0.5) for kind in BACKBONES)])
def test_activation_checkpointing_repeats_layers_and_changes_nothing(kind, patch_share, tmp_path):
    settings = {"alpha": 0.3, "patch_share": patch_share, "aligned_layers": 2}
    reentrant = {"activation_checkpointing": True, "activation_checkpointing_kwargs": {"use_reentrant": True}}
    model, calls = tiny_model(kind), []
    backbone_of(model).layers[0].attention.q_proj.register_forward_hook(lambda *_: calls.append(1))
    repeating = trained(tmp_path, model, **settings, **reentrant)
    assert len(calls) == 2 * repeating.state.global_step
    assert_same(weights(repeating), weights(trained(tmp_path, tiny_model(kind), **settings)))


def test_mixed_precision_stays_close(tmp_path):
    found, expected = (
        trained(tmp_path, bf16=bf16, learning_rate=0.01).evaluate()["eval_loss"] for bf16 in (True, False)
    )
    assert found != expected and found == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("kind", BACKBONES)
def test_frozen_layers_run_once_and_change_nothing(kind, dataset, tmp_path, monkeypatch):
    monkeypatch.setenv("GAZE_VIT_CACHE", str(tmp_path / "cache"))
    model, calls = tiny_model(kind), []
    trainer = make_trainer(model, dataset, tmp_path, trainable_layers=1, alpha=0.3, num_train_epochs=3)
    trainer.backbone.layers[0].mlp.register_forward_hook(lambda _, args, __: calls.append(len(args[0])))
    rows = trainer.examples(cases_of(dataset), "test")
    plain = [{name: rows[k][name] for name in ("pixel_values", "labels", "heatmap")} for k in range(len(rows))]
    trainer.train()
    assert sum(calls) == len(dataset)
    assert_same(
        weights(trainer),
        weights(trained(tmp_path, tiny_model(kind), plain, trainable_layers=1, alpha=0.3, num_train_epochs=3)),
    )
    changed = {name for name, value in tiny_model(kind).state_dict().items() if not value.equal(weights(trainer)[name])}
    assert changed and not any("embeddings" in name or ".0." in name for name in changed)


def test_the_head_has_its_own_learning_rate(tmp_path):
    after = weights(trained(tmp_path, learning_rate=0, head_learning_rate=0.1))
    changed = {name for name, value in tiny_model().state_dict().items() if not value.equal(after[name])}
    assert changed == {"classifier.weight", "classifier.bias"}


def test_a_loss_that_is_not_a_number_stops_training_before_a_checkpoint(tmp_path):
    with pytest.raises(GazeError, match="Lower --learning_rate"):
        trained(tmp_path, learning_rate=1e30, save_strategy="epoch")
    assert not list(tmp_path.iterdir())


def test_a_stock_model_learns_the_data_sets_classes_and_hidden_regions(dataset, tmp_path):
    trainer = OGATrainer(tiny_model(), TrainingArguments(str(tmp_path), **PLAIN), train_dataset=dataset)
    trainer.train()
    trainer.save_model()
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["id2label"], config["positive_label"]) == ({"0": "healthy", "1": "glaucoma"}, "glaucoma")
    assert config["hidden_regions"][0]["name"] == "header"
    with pytest.raises(GazeError, match="The model's classes"):
        make_trainer(tiny_model(id2label={0: "glaucoma", 1: "healthy"}), dataset, tmp_path)


@pytest.mark.parametrize("kind", BACKBONES)
def test_each_layer_steps_by_a_share_of_the_next_ones_rate(kind, tmp_path):
    start, settings = tiny_model(kind), {"max_steps": 1, "head_learning_rate": 0.3}
    plain, decayed = (weights(trained(tmp_path, tiny_model(kind), layer_decay=one, **settings)) for one in (1, 0.5))
    layers = backbone_of(start).layers
    first, second, _ = (next(name for name, one in start.named_modules() if one is layer) for layer in layers)
    for name, before in start.named_parameters():
        share = 0.125 if "embeddings" in name else 0.25 if first in name or "downsample" in name else 1
        share = 0.5 if second in name else share
        assert_same(decayed[name] - before, share * (plain[name] - before))


@pytest.mark.parametrize("kind", BACKBONES)
def test_the_refitted_bias_is_the_best_one_on_whole_images(kind, dataset, tmp_path):
    settings = {"patch_share": 0.25, "decoy_share": 0.25, "num_train_epochs": 1, "dataloader_drop_last": True}
    kept, refitted = (trained(tmp_path, tiny_model(kind), dataset, refit_bias=one, **settings) for one in (False, True))
    assert [name for name, one in weights(kept).items() if not one.equal(weights(refitted)[name])] == [
        "classifier.bias"
    ]
    output = refitted.predict(dataset)  # At the best bias, each class is predicted as often as it occurs.
    assert len(output.predictions) == len(dataset)
    assert softmax(output.predictions, axis=1)[:, 1].mean() == pytest.approx(output.label_ids.mean(), abs=1e-4)


@pytest.mark.parametrize("margin", [2, 10, 20])
def test_a_tilt_is_undone_however_sure_the_model_is(margin):
    labels, tilt = np.arange(9) % 3, np.array([3.0, -1, -2])
    assert best_shift(margin * np.eye(3)[labels] + tilt, labels) == pytest.approx(-tilt, abs=0.01)


def test_a_class_without_training_images_leaves_the_bias_finite():
    assert np.isfinite(best_shift(np.array([[2.0, 0, 1], [0, 2, 1]]), np.array([0, 1]))).all()


@pytest.mark.parametrize("kind", BACKBONES)
def test_mixed_precision_on_drawn_patches_stays_close(kind, tmp_path):
    settings = {"learning_rate": 0.01, "patch_share": 0.5, "decoy_share": 0.25, "max_steps": 2}
    mixed, plain = (trained(tmp_path, tiny_model(kind), bf16=bf16, **settings) for bf16 in (True, False))
    assert mixed.evaluate()["eval_loss"] == pytest.approx(plain.evaluate()["eval_loss"], abs=0.02)


def test_a_bias_that_cannot_be_refitted_is_refused_before_training(tmp_path):
    model = tiny_model()
    model.classifier = torch.nn.Sequential(model.classifier)
    trainer = make_trainer(model, ROWS, tmp_path, patch_share=0.5, refit_bias=True)
    with pytest.raises(GazeError, match="linear classifier"):
        trainer.train()
    assert trainer.state.global_step == 0


@pytest.mark.parametrize("settings", [{}, {"patch_share": 0.5, "patch_by_mean": True}, {"flip": True}])
def test_a_heatmap_on_another_grid_is_named(settings, tmp_path):
    with pytest.raises(GazeError, match=r"A heatmap is \(3, 3\)"):
        trained(tmp_path, rows=[row | {"heatmap": torch.ones(3, 3) / 9} for row in ROWS], **settings)
