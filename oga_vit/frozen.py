"""The output of frozen layers, computed once an image and kept in the private cache."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from gaze_core.files import cache_folder, write_file
from gaze_core.training.examples import Examples
from gaze_core.work import batches, progress
from oga_vit.modeling_oga_vit import OGAViT

_BATCH = 8
_UNRELATED_SETTINGS = (
    "id2label",
    "label2id",
    "positive_label",
    "trained_by",
    "views",
    "_name_or_path",
    "problem_type",
    "architectures",
)


class FrozenOutputs:
    """A column of `examples`. `run` computes what the cache lacks from uint8 pixels, in the way that `digest` names."""

    def __init__(self, examples: Examples, run: Callable[[Tensor], Tensor], digest: str) -> None:
        folder, self._paths = cache_folder("activations"), list[Path]()
        for index in range(len(examples)):
            name = hashlib.sha256(f"{digest} {examples.size}".encode())
            name.update(examples.pixels(index).data)
            self._paths.append(folder / f"{name.hexdigest()[:32]}.safetensors")
        absent = [index for index, path in enumerate(self._paths) if not _is_whole(path)]
        for indices in batches(progress(absent, "Frozen layers"), _BATCH):
            outputs = run(torch.from_numpy(np.stack([examples.pixels(index) for index in indices])))
            for index, output in zip(indices, outputs, strict=True):
                write_file(self._paths[index], save({"output": output.cpu().contiguous()}))

    def __getitem__(self, index: int) -> Tensor:
        return load_file(self._paths[index])["output"]


def frozen_digest(network: OGAViT) -> str:
    """Changes with the frozen layers' weights and settings."""
    settings = {key: value for key, value in network.stock.config.to_dict().items() if key not in _UNRELATED_SETTINGS}
    digest = hashlib.sha256(repr([network.frozen_layers, sorted(settings.items())]).encode())
    for parameter in network.parameters():
        if not parameter.requires_grad:
            digest.update(parameter.detach().cpu().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _is_whole(path: Path) -> bool:
    try:
        with safe_open(path, "pt"):
            return True
    except (OSError, SafetensorError):
        return False
