"""Write what a release stores into an archive: python freeze.py 0.2.0.tar.xz, with that release installed.

It uses only the names in the manual. An archive is written once, and every later release must open it.
"""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
import transformers as tf
from PIL import Image

import gaze_vit
from gaze_core import load_data
from gaze_core.hub.pushing import push
from oga_vit import OGATrainer, OGATrainingArguments

SHAPE = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 8, "image_size": 32}
QUICK = {"num_train_epochs": 2, "learning_rate": 0.01}
SCRATCH = SHAPE | {"head_dim": 4, "intermediate_size": 8}
MODELS = {
    "oga": {"model_name_or_path": "backbones/vit"},
    "oga-fast": {"model_name_or_path": "backbones/dinov2", "bf16": False},
    "foi": SCRATCH | {"min_fixations": 6},
    "vit": SCRATCH,
    "vit-overlay": SCRATCH | {"gaze": "mean"},
    "resnet": {"model_name_or_path": "backbones/resnet", "image_size": 32},
    "resnet-overlay": {"model_name_or_path": "backbones/resnet", "image_size": 32},
}
UNFINISHED = MODELS["oga"] | QUICK | {"num_train_epochs": 3}
STUDIES = {
    "study": {"recipes": ["oga", "oga-fast", "foi", "vit-overlay"], "controls": True, "scanpath": [0, 1]}
    | MODELS["oga"]
    | MODELS["foi"],
    "study-with-weights": {"recipes": ["oga-fast"], "keep_weights": True} | MODELS["oga"],
}
FOLDS = {"folds": 2, "repeats": 1, "num_train_epochs": 1}


def write_data(folder):
    random, labels, fixations, readings = np.random.default_rng(0), [], [], []
    (folder / "images").mkdir(parents=True)
    for number in range(32):
        name, is_ill, reader = f"scan {number}.png", number // 2 % 2, f"reader {number % 3}"
        pixels = random.integers(0, 120, (6, 8, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
        pixels[14:, 18:] += np.uint8(120 * is_ill)
        Image.fromarray(pixels).save(folder / "images" / name)
        labels.append((name, ["healthy", "glaucoma"][is_ill], f"P{number // 2}", ["OD", "OS"][number % 2], number % 3))
        if number % 5:
            points = random.uniform(0.5, 1, (8, 2)).round(3)
            fixations += [(name, reader, 1, x, y, 300 * k, 250) for k, (x, y) in enumerate(points)]
            readings.append((name, reader, 10 + 80 * is_ill))
    tables = {
        "labels": (labels, "image label patient eye site"),
        "fixations": (fixations, "image reader trial x y start_ms duration_ms"),
        "readings": (readings, "image reader score"),
        "readers": ([(f"reader {k}", "expert" if k else "resident") for k in range(3)], "reader role"),
        "regions": (
            [("header", 0, 0, 1, 0.2, "yes"), ("map", 0.5, 0.5, 1, 1, "no")],
            "name left top right bottom hide",
        ),
    }
    for name, (rows, columns) in tables.items():
        pd.DataFrame(rows, columns=columns.split()).to_csv(folder / f"{name}.csv", index=False)


def write_backbones():
    configs = {
        "vit": tf.ViTConfig(**SHAPE, intermediate_size=8),
        "dinov2": tf.Dinov2Config(**SHAPE, mlp_ratio=1),
        "resnet": tf.ResNetConfig(embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1]),
    }
    torch.manual_seed(0)
    for name, config in configs.items():
        tf.AutoModelForImageClassification.from_config(config).save_pretrained(f"backbones/{name}")


def write_models():
    for recipe, flags in MODELS.items():
        gaze_vit.train(recipe, "data", f"models/{recipe}", save_strategy="no", **QUICK | flags)
    model = tf.AutoModelForImageClassification.from_pretrained("backbones/vit")
    trainer = OGATrainer(model, OGATrainingArguments("models/own-script", **QUICK), train_dataset=load_data("data"))
    trainer.train()
    trainer.save_model()
    for checkpoint in Path("models/own-script").glob("checkpoint-*"):
        shutil.rmtree(checkpoint)
    for model in Path("models").iterdir():
        gaze_vit.predict(model, "data").to_csv(f"expected/{model.name}.csv", index=False)
        push(model, "lab/model", dry_run=True, output_dir=f"sent/{model.name}")
        shutil.copy(f"sent/{model.name}/README.md", f"expected/{model.name}.md")
    shutil.rmtree("sent")


def write_unfinished_run():
    """Stopped as its second epoch begins. `expected` has the end of the same run, unbroken."""
    gaze_vit.train("oga", "data", "whole", **UNFINISHED)
    shutil.copy("whole/test_predictions.csv", "expected/resumed.csv")
    shutil.rmtree("whole")

    def interrupt(self, args, state, *_, **__):
        if state.epoch:
            raise KeyboardInterrupt

    tf.DefaultFlowCallback.on_epoch_begin = interrupt
    try:
        gaze_vit.train("oga", "data", "unfinished", **UNFINISHED)
    except KeyboardInterrupt:
        del tf.DefaultFlowCallback.on_epoch_begin


def freeze():
    Path("expected").mkdir()
    write_data(Path("data"))
    write_backbones()
    write_models()
    write_unfinished_run()
    for name, flags in STUDIES.items():
        gaze_vit.study("data", name, **FOLDS | flags)
        for picture in (*Path(name).glob("*.pdf"), Path(name, "report.html")):  # They are large, and drawn anew.
            picture.unlink()
    push("data", "lab/data", dry_run=True, output_dir="hub-data", columns=["site"])
    commands = {"models": {recipe: QUICK | flags for recipe, flags in MODELS.items()}, "unfinished": UNFINISHED}
    Path("expected/flags.json").write_text(json.dumps(commands | {k: FOLDS | v for k, v in STUDIES.items()}))


if __name__ == "__main__":
    with tarfile.open(Path(sys.argv[1]).absolute(), "x:xz") as archive, TemporaryDirectory() as scratch:
        os.chdir(scratch)
        freeze()
        for path in sorted(Path().iterdir()):
            archive.add(path)
