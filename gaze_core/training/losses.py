"""Losses that are means over images, and stay exact over accumulated batches and processes."""

import math

import torch
from accelerate import Accelerator
from torch import Tensor

from gaze_core.errors import GazeError

Batch = dict[str, Tensor]
Losses = dict[str, Tensor]
"""A scalar for each name that is logged, such as `label_loss`."""
IGNORED = -100


def mean_of(total: Tensor, count: Tensor) -> Tensor:
    """`total / count`, or the total itself, which is 0, where nothing was counted."""
    return total / torch.where(count > 0, count, 1)


class RunningMeans:
    """Sums that stay on the device until they are logged, so that no step waits for them."""

    def __init__(self, accelerator: Accelerator) -> None:
        self._accelerator = accelerator
        self._sums: dict[str, Tensor] = {}

    def add(self, name: str, total: Tensor, count: Tensor) -> None:
        self._sums[name] = torch.stack([total.detach(), count.to(total)]) + self._sums.get(name, 0)

    def means(self) -> Losses:
        """Over all processes, without the names that no image counted for."""
        sums = {name: self._accelerator.reduce(pair, "sum") for name, pair in self._sums.items()}
        return {name: total / count for name, (total, count) in sums.items() if count > 0}


def require_finite(loss: float, step: int) -> None:
    if not math.isfinite(loss):
        raise GazeError(
            f"The loss is {loss} by step {step}, so training has stopped. "
            "Lower --learning_rate, or train without --fp16."
        )


def require_one_class(labels: Tensor) -> Tensor:
    if labels.ndim != 1 or labels.is_floating_point():
        raise GazeError(
            f"A batch's labels are {labels.dtype} of the shape {tuple(labels.shape)}. Give each image one class, as "
            "its number: several labels an image, shares and regression are not supported."
        )
    return labels


def without_padding(batch: Batch, accelerator: Accelerator) -> Batch:
    """Processes get batches of one size, so the last one repeats some images. They must count for nothing."""
    state = accelerator.gradient_state
    if accelerator.num_processes == 1 or not state.end_of_dataloader or state.remainder <= 0:
        return batch
    real = max(0, state.remainder - accelerator.process_index * len(batch["labels"]))
    batch = {name: value if name == "pixel_values" else value.clone() for name, value in batch.items()}
    for name in batch.keys() - {"pixel_values"}:
        batch[name][real:] = IGNORED if name == "labels" else 0
    return batch
