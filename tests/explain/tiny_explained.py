"""Tiny models of every kind that can be explained, for 32×64 images, and images with a planted cue."""

import numpy as np
import torch
import transformers as tf

from foi_vit import FOIViTConfig, FOIViTForImageClassification

SIZE, CELL, GRID = (32, 64), 8, (4, 8)
SCANPATH = [[0, 0], [1, 2], [3, 1], [2, 3], [1, 2], [0, 3], [3, 3], [2, 0], [1, 1], [3, 0], [0, 2], [2, 2], [3, 2]]
CLASSES = ("plain", "red", "blue")
KINDS = ["vit", "deit", "beit", "beit-class", "dinov2", "registers", "swin", "foi", "control", "resnet"]


def tiny(kind, seed=0, **extra):
    torch.manual_seed(seed)
    extra.setdefault("id2label", dict(enumerate(CLASSES)))
    shared = {"image_size": SIZE, "patch_size": CELL, "hidden_size": 32, "num_hidden_layers": 2, **extra}
    vit = {**shared, "num_attention_heads": 2, "intermediate_size": 32}
    dino = {**shared, "num_attention_heads": 2, "mlp_ratio": 1, "image_size": 64}
    if kind in ("foi", "control"):
        plain = {"jitter": False, "receptive_field": False, "hidden_dropout_prob": 0.0, "embedding_dropout_prob": 0.0}
        config = FOIViTConfig(scanpath=SCANPATH if kind == "foi" else None, head_dim=16, **plain, **vit)
        return FOIViTForImageClassification(config).eval()
    config = {
        "vit": lambda: tf.ViTConfig(**vit),
        "deit": lambda: tf.DeiTConfig(**vit, architectures=["DeiTForImageClassification"]),
        "beit": lambda: tf.BeitConfig(**vit, drop_path_rate=0.0),
        "beit-class": lambda: tf.BeitConfig(**vit, drop_path_rate=0.0, use_mean_pooling=False),
        "dinov2": lambda: tf.Dinov2Config(**dino),
        "registers": lambda: tf.Dinov2WithRegistersConfig(**dino),
        "swin": lambda: tf.SwinConfig(
            patch_size=4, embed_dim=16, depths=[1, 1], num_heads=[1, 2], window_size=4, drop_path_rate=0.0, **extra
        ),
        "resnet": lambda: tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], **extra),
    }[kind]()
    return tf.AutoModelForImageClassification.from_config(config, attn_implementation="eager").eval()


def planted(labels, seed, cells=None):
    """uint8 grey noise with one red cell for label 1, one blue cell for 2 and neither for 0; and the (n, 2) cells."""
    rng = np.random.default_rng(seed)
    images = rng.integers(90, 166, (len(labels), 1, *SIZE), dtype=np.uint8).repeat(3, axis=1)
    places = rng.choice(np.argwhere(np.ones(GRID)) if cells is None else cells, len(labels))
    for image, label, (row, column) in zip(images, labels, places * CELL, strict=True):
        if label:
            image[:, row : row + CELL, column : column + CELL] = 30
            image[2 * (label - 1), row : row + CELL, column : column + CELL] = 230
    return images, places


def normalised(images):
    return torch.as_tensor(images) / 127.5 - 1


def learn_cue(model, cells=None, extra_loss=None, min_steps=50):
    """Train until the model has been sure of ten fresh batches in a row: a half-learnt cue is no ground truth."""
    optimizer = torch.optim.Adam(model.train().parameters(), 3e-3)
    labels, losses = np.arange(18) % 3, []
    wanted = {"output_attentions": True} if extra_loss else {}
    for step in range(2000):
        images, _ = planted(labels, 100 + step, cells)
        output = model(pixel_values=normalised(images), labels=torch.as_tensor(labels), **wanted)
        optimizer.zero_grad()
        (output.loss + (extra_loss(output) if extra_loss else 0)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        losses.append(output.loss.item())
        if step >= min_steps and max(losses[-10:]) < 0.02:
            return model.eval()
    raise AssertionError(f"The cue was not learnt: the loss is {losses[-1]}")
