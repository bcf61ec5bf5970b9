"""The classifier's bias, fitted again on whole images.

Features move when a model that trained on a few patches sees them all, and that tilts it towards one class. A bias
undoes the tilt, and cannot learn a cue from the patches that training left out.
"""

from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from gaze_core.errors import GazeError
from gaze_core.training.terms import IGNORED


def refittable_bias(trainer: Any) -> Tensor:
    """The classifier's bias. What would fail after the training is refused before it."""
    bias = getattr(getattr(trainer.model, "classifier", None), "bias", None)
    if bias is None or not bias.requires_grad or not hasattr(trainer.train_dataset, "__len__"):
        raise GazeError("refit_bias needs a linear classifier that trains, and a data set with a length. Turn it off.")
    return bias


def refit_bias(trainer: Any, bias: Tensor) -> None:
    """Shift the `bias` of `trainer`'s classifier, to minimise the cross-entropy on its training set."""
    trainer.model.eval()
    found = []
    for batch in trainer.get_test_dataloader(trainer.train_dataset):
        inputs = {name: batch[name] for name in batch.keys() & {"pixel_values", "frozen_output"}}
        logits = trainer.prediction_step(trainer.model, inputs, False)[1]
        found.append(trainer.accelerator.gather_for_metrics((logits.float(), batch["labels"])))
    logits, labels = (torch.cat(column).cpu().numpy() for column in zip(*found, strict=True))
    bias.data += bias.new_tensor(best_shift(logits[labels != IGNORED], labels[labels != IGNORED]))


def best_shift(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """What to add to each row of (images, classes) `logits` for the least cross-entropy. It sums to 0."""
    targets = np.eye(logits.shape[1])[labels]

    def log_loss(shift: np.ndarray) -> tuple[float, np.ndarray]:
        """Where all images are right by far, the loss is too flat to follow, but its logarithm is not."""
        logs = log_softmax(logits + shift, axis=1)
        loss = 1e-12 - (logs * targets).sum(1).mean()
        return np.log(loss), (np.exp(logs) - targets).mean(0) / loss

    return minimize(log_loss, np.zeros(logits.shape[1]), jac=True).x
