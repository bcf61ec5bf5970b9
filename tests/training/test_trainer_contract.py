"""The trainers do what `Trainer` promises, on its public methods, and leave the process as they found it."""

import inspect
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import torch
from oga_references import PLAIN, assert_same
from tiny import tiny_model, tiny_rows, write_folder
from torch.nn import functional as F
from transformers import PreTrainedModel, Trainer, TrainingArguments

import gaze_vit
from gaze_core import GazeError, GazeTrainer, load_data
from gaze_core.data.heatmaps import heatmap
from gaze_core.training.pretrained import pretrained_classifier
from gaze_vit.methods.vit import AdamTrainer
from oga_vit import OGATrainer, OGATrainingArguments

ROWS = tiny_rows(14)
both_trainers = pytest.mark.parametrize("kind", [GazeTrainer, OGATrainer])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("data"), count=20)


def trained(kind, folder, rows=ROWS, model=None, settings=None, **more):
    args = (TrainingArguments if kind is Trainer else kind.Arguments)(str(folder), **PLAIN | (settings or {}))
    trainer = kind(None if "model_init" in more else model or tiny_model(), args, train_dataset=rows, **more)
    trainer.train()
    return trainer


def weights(trainer):
    return trainer.model.state_dict()


def weighted(outputs, labels, num_items_in_batch):
    return F.cross_entropy(outputs["logits"], labels, torch.tensor([1.0, 3.0]), reduction="sum") / num_items_in_batch


@pytest.mark.parametrize("kind", [GazeTrainer, OGATrainer, AdamTrainer])
def test_only_public_methods_are_overridden_and_each_takes_what_trainer_passes(kind):
    assert kind.__bases__ == ((Trainer,) if kind is GazeTrainer else (GazeTrainer,))
    overridden = [name for name in vars(kind) if hasattr(Trainer, name) and not name.startswith("__")]
    assert overridden and {name for name in overridden if name.startswith("_")} <= {"_get_grad_norm"}
    for name in filter(lambda name: callable(getattr(Trainer, name)), overridden):
        theirs = inspect.signature(getattr(Trainer, name)).parameters.values()
        inspect.signature(getattr(kind, name)).bind(**{one.name: None for one in theirs if one.kind != one.VAR_KEYWORD})


@pytest.mark.parametrize("max_grad_norm", [0, 1])
def test_the_one_private_hook_is_still_called(max_grad_norm, tmp_path):
    logged = trained(GazeTrainer, tmp_path, settings={"logging_steps": 1, "max_grad_norm": max_grad_norm})
    assert ("grad_norm" in logged.state.log_history[0]) == bool(max_grad_norm)


@both_trainers
def test_model_init_gives_each_training_a_new_model(kind, data, tmp_path):
    rows, settings = load_data(data), {"data_seed": 0} | ({"trainable_layers": 1} if kind is OGATrainer else {})
    anew = trained(kind, tmp_path, rows, settings=settings, model_init=lambda: tiny_model())
    first = anew.model
    anew.train()
    assert anew.model is not first and anew.model.config.hidden_regions and anew.model.config.id2label[1] == "glaucoma"
    assert_same(weights(anew), first.state_dict())
    assert_same(weights(anew), weights(trained(kind, tmp_path, rows, settings=settings)))


@pytest.mark.parametrize(("kind", "settings"), [(GazeTrainer, {}), (OGATrainer, {"alpha": 0})])
def test_compute_loss_func_trains_as_in_trainer(kind, settings, tmp_path):
    steps = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 3}
    ours = trained(kind, tmp_path, settings=steps | settings, compute_loss_func=weighted)
    assert_same(weights(ours), weights(trained(Trainer, tmp_path, settings=steps, compute_loss_func=weighted)))


@pytest.mark.parametrize("bf16", [False, True])
def test_compute_loss_func_replaces_the_label_term_alone(bf16, tmp_path):
    settings = {"alpha": 0.3, "learning_rate": 0, "bf16": bf16}
    plain = trained(OGATrainer, tmp_path, settings=settings).evaluate(ROWS)
    trainer = trained(OGATrainer, tmp_path, settings=settings, compute_loss_func=weighted)
    found, output = trainer.evaluate(ROWS), trainer.predict(ROWS)
    label_loss = weighted(
        {"logits": torch.tensor(output.predictions)}, torch.tensor(output.label_ids), len(ROWS)
    ).item()
    assert found["eval_loss"] == pytest.approx(0.7 * label_loss + 0.3 * plain["eval_alignment_loss"], abs=1e-5)


def test_an_added_heatmap_takes_the_place_of_the_fixations(data, tmp_path):
    rows = load_data(data)

    def own(readings):
        return heatmap([xy for one in readings for xy in zip(one["x"], one["y"], strict=True)], (4, 4))

    def with_heatmaps(make, rows=rows, **settings):
        added = rows.map(lambda readings: {"heatmap": make(readings)}, input_columns="readings")
        return trained(OGATrainer, tmp_path, added, settings={"alpha": 0.5} | settings)

    expected = weights(trained(OGATrainer, tmp_path, rows, settings={"alpha": 0.5}))
    assert_same(weights(with_heatmaps(lambda readings: 7 * own(readings))), expected)
    corner = with_heatmaps(lambda _: np.eye(1, 16).reshape(4, 4), num_train_epochs=6)
    assert corner.attention_maps(corner.examples(corner.training_cases, "test").pixels(0))[0].argmax() == 0
    with pytest.raises(GazeError, match=r"is \(2, 2\), but the model's grid is \(4, 4\)"):
        with_heatmaps(lambda _: np.ones((2, 2)))
    with pytest.raises(GazeError, match="work on fixations"):
        with_heatmaps(own, experts_only=True)


@both_trainers
@pytest.mark.parametrize("labels", [[1, 0], [1.0, 1.0], 0.5])
def test_anything_but_one_class_an_image_is_refused(kind, labels, data, tmp_path):
    for rows in ([row | {"labels": labels} for row in ROWS], load_data(data).add_column("labels", [labels] * 20)):
        with pytest.raises(GazeError, match="one class"):
            trained(kind, tmp_path, rows)


@pytest.mark.parametrize("settings", [{"num_labels": 1}, {"problem_type": "multi_label_classification"}])
def test_a_model_that_picks_no_class_is_refused(settings, tmp_path):
    with pytest.raises(GazeError, match="one of two or more classes"):
        trained(GazeTrainer, tmp_path, model=tiny_model(**settings))


@both_trainers
def test_named_validation_sets_and_rows_without_labels(kind, data, tmp_path):
    rows = load_data(data)
    trainer = trained(
        kind, tmp_path, rows, eval_dataset={"near": rows.select(range(8)), "far": rows.select(range(8, 20))}
    )
    assert trainer.evaluate()["eval_far_loss"] == trainer.evaluate(rows.select(range(8, 20)))["eval_loss"]
    unlabelled = trainer.predict([{"pixel_values": row["pixel_values"]} for row in ROWS])
    assert_same(unlabelled.predictions, trainer.predict(ROWS).predictions)


def test_no_kernel_is_fetched_from_the_hub(data, tmp_path, monkeypatch):
    """`from_pretrained` asks for kernels by default, and on CUDA that downloads and runs them."""
    tiny_model().save_pretrained(tmp_path / "tiny")
    asked = []
    monkeypatch.setattr(PreTrainedModel, "set_use_kernels", lambda self, use, *_, **__: asked.append(use))
    pretrained_classifier(str(tmp_path / "tiny"), ["healthy", "glaucoma"])
    gaze_vit.train("oga", data, tmp_path / "run", model_name_or_path=tmp_path / "tiny", num_train_epochs=1)
    gaze_vit.predict(tmp_path / "run", data)
    gaze_vit.explain(tmp_path / "run", data, limit=1)
    assert set(asked) == {False}
    asked.clear()
    OGATrainer(tiny_model(), OGATrainingArguments(str(tmp_path)))
    assert asked == [False]


def test_a_full_disk_at_a_checkpoint_is_named(tmp_path):
    if not os.path.exists("/dev/full"):  # noqa: PTH110
        pytest.skip("This system has no device that is always full")
    (tmp_path / "checkpoint-4").mkdir()
    (tmp_path / "checkpoint-4/optimizer.pt").symlink_to("/dev/full")
    with pytest.raises(OSError, match="Is the disk full"):
        trained(GazeTrainer, tmp_path, settings={"save_strategy": "epoch"})


NOTEBOOK = """
import os, sys
import huggingface_hub, psutil, torch
import gaze_vit, gaze_vit.studies.running, gaze_vit.training.running

os.environ["LOCAL_RANK"] = "0"
before, timeout = dict(os.environ), huggingface_hub.get_session().timeout
flags = {"image_size": 40, "hidden_size": 128, "intermediate_size": 128, "num_train_epochs": 1, "num_hidden_layers": 1}
gaze_vit.study(sys.argv[1], sys.argv[2], "vit", folds=2, repeats=1, dry_run=True, **flags)
assert dict(os.environ) == before, dict(os.environ).items() ^ before.items()
del os.environ["LOCAL_RANK"], before["LOCAL_RANK"]
gaze_vit.train("vit", sys.argv[1], sys.argv[2], **flags)
gaze_vit.predict(sys.argv[2], sys.argv[1])
assert dict(os.environ) == before, dict(os.environ).items() ^ before.items()
assert huggingface_hub.get_session().timeout == timeout
resident = psutil.Process().memory_info().rss
torch.ones(100_000_000)
print(psutil.Process().memory_info().rss - resident)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc's allocator is tuned")
def test_a_notebook_keeps_its_environment_and_gets_its_memory_back(data, tmp_path):
    done = subprocess.run([sys.executable, "-c", NOTEBOOK, data, tmp_path / "run"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.split()[-1]) < 50_000_000
