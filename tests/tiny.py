"""Tiny random models and small data folders, for the tests of training."""

import numpy as np
import pandas as pd
import torch
from PIL import Image
from transformers import AutoConfig, AutoModelForImageClassification

SIDE = 32
SHAPE = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "patch_size": 8, "image_size": SIDE}
BACKBONES = {
    "vit": {**SHAPE, "intermediate_size": 32},
    "deit": {**SHAPE, "intermediate_size": 32},
    "beit": {**SHAPE, "intermediate_size": 32, "use_relative_position_bias": True, "drop_path_rate": 0.0},
    "dinov2": SHAPE,
    "dinov2_with_registers": {**SHAPE, "num_register_tokens": 2},
    "swin": {
        "image_size": SIDE,
        "patch_size": 4,
        "embed_dim": 8,
        "depths": [1, 2],
        "num_heads": [1, 2],
        "window_size": 4,
        "drop_path_rate": 0.0,
    },
}


def tiny_model(kind="vit", seed=0, attention=None, **settings):
    """Weights large enough that attention is far from uniform."""
    torch.manual_seed(seed)
    config = AutoConfig.for_model(kind, architectures=[], **BACKBONES[kind] | settings)
    model = AutoModelForImageClassification.from_config(config, attn_implementation=attention)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.15)
    return model


def tiny_rows(count=12, seed=0, without_gaze=(1, 2, 3, 7), size=(SIDE, SIDE)):
    random = torch.Generator().manual_seed(seed)
    rows = []
    for number in range(count):
        cells = torch.rand(size[0] // 8, size[1] // 8, generator=random) ** 4
        gaze = cells / cells.sum() * (number not in without_gaze)
        rows.append({"pixel_values": torch.randn(3, *size, generator=random), "labels": number % 2, "heatmap": gaze})
    return rows


def write_folder(folder, count=30, gaze=True, seed=0):
    """Glaucoma has a bright block at the bottom right, where readers look. The top strip is hidden."""
    random = np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True)
    labels, fixations = [], []
    for number in range(count):
        name, is_ill = f"eye {number}.png", number // 2 % 2
        pixels = random.integers(0, 120, (48, 64, 3), dtype=np.uint8)
        pixels[28:, 36:] += np.uint8(120 * is_ill)
        Image.fromarray(pixels).save(folder / "images" / name)
        labels.append((name, ["healthy", "glaucoma"][is_ill], f"P{seed}-{number // 2}", ["OD", "OS"][number % 2]))
        if number % 5:
            fixations += [(name, "R1", x, y) for x, y in random.uniform(0.55, 1, (8, 2))]
    pd.DataFrame(labels, columns=["image", "label", "patient", "eye"]).to_csv(folder / "labels.csv", index=False)
    if gaze:
        pd.DataFrame(fixations, columns=["image", "reader", "x", "y"]).to_csv(folder / "fixations.csv", index=False)
    (folder / "regions.csv").write_text("name,left,top,right,bottom,hide\nheader,0,0,1,0.2,yes\n")
    return folder
