"""The output of frozen layers, computed once an image and kept in the private cache."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor
from tqdm.auto import tqdm

from gaze_core.files import cache_folder, replacing
from gaze_core.training.examples import Examples
from oga_vit.attention import replaced_forward
from oga_vit.backbones import Backbone

_BATCH = 8
_UNRELATED_SETTINGS = ("id2label", "label2id", "positive_label", "_name_or_path", "problem_type", "architectures")


class StoredOutputs:
    """A column of `Examples` that reads each row from its file."""

    def __init__(self, paths: list[Path]) -> None:
        self._paths = paths

    def __getitem__(self, index: int) -> Tensor:
        return load_file(self._paths[index])["output"]


class FrozenLayers:
    """A backbone's lowest `count` layers, with its embeddings. They run as in evaluation, without dropout."""

    def __init__(self, backbone: Backbone, count: int) -> None:
        self._backbone, self._count = backbone, count

    def outputs(self, examples: Examples, run: Callable[[Tensor], Any], manner: str) -> StoredOutputs:
        """Compute what the cache lacks. `run` passes uint8 pixels through the model, in the way that `manner` names."""
        folder, paths = cache_folder("activations"), []
        for index in range(len(examples)):
            digest = hashlib.sha256(f"{self._digest} {manner} {examples.size}".encode())
            digest.update(examples.pixels(index).data)
            paths.append(folder / f"{digest.hexdigest()[:32]}.safetensors")
        absent = [index for index, path in enumerate(paths) if not _is_whole(path)]
        waiting = iter(tqdm(absent, "Frozen layers", unit="image", delay=2, leave=False))
        while indices := list(islice(waiting, _BATCH)):
            pixels = torch.from_numpy(np.stack([examples.pixels(index) for index in indices]))
            for index, output in zip(indices, self._compute(pixels, run), strict=True):
                with replacing(paths[index]) as partial:
                    partial.write_bytes(save({"output": output.cpu().contiguous()}))
        return StoredOutputs(paths)

    @contextmanager
    def skipped(self, output: Tensor) -> Iterator[None]:
        """Inside the block, the frozen layers do no work and hand on `output`."""
        *lower, last = self._backbone.layers[: self._count]
        with self._passing(lower), replaced_forward(last, lambda *_, **__: self._as_result(output)):
            yield

    def evaluate(self) -> None:
        """Turn dropout off in these layers, which `model.train()` turns on."""
        for module in (self._backbone.model.base_model.embeddings, *self._backbone.layers[: self._count]):
            module.eval()

    def _compute(self, pixels: Tensor, run: Callable[[Tensor], Any]) -> Tensor:
        layers, found = self._backbone.layers, []
        self.evaluate()
        hook = layers[self._count - 1].register_forward_hook(lambda _, __, output: found.append(output))
        with torch.no_grad(), hook, self._passing(layers[self._count :]):
            run(pixels)
        return found[0][0] if self._backbone.is_windowed else found[0]

    @contextmanager
    def _passing(self, layers: list[Any]) -> Iterator[None]:
        with ExitStack() as stack:
            for layer in layers:
                stack.enter_context(replaced_forward(layer, lambda tokens, *_, **__: self._as_result(tokens)))
            yield

    def _as_result(self, tokens: Tensor) -> Any:
        return (tokens, None) if self._backbone.is_windowed else tokens

    @cached_property
    def _digest(self) -> str:
        model = self._backbone.model
        settings = {key: value for key, value in model.config.to_dict().items() if key not in _UNRELATED_SETTINGS}
        digest = hashlib.sha256(repr([self._count, sorted(settings.items())]).encode())
        for parameter in model.parameters():
            if not parameter.requires_grad:
                digest.update(parameter.detach().cpu().contiguous().view(torch.uint8).numpy().data)
        return digest.hexdigest()


def _is_whole(path: Path) -> bool:
    try:
        with safe_open(path, "pt"):
            return True
    except (OSError, SafetensorError):
        return False
