"""The classifier's bias, fitted again on whole images.

Features move when a model that trained on a few patches sees them all, and that tilts it towards one class. A bias
undoes the tilt, and cannot learn a cue from the patches that training left out.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax


def best_shift(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """What to add to each row of (images, classes) `logits` for the least cross-entropy. It sums to 0."""
    targets = np.eye(logits.shape[1])[labels]

    def log_loss(shift: np.ndarray) -> tuple[float, np.ndarray]:
        """Where all images are right by far, the loss is too flat to follow, but its logarithm is not."""
        logs = log_softmax(logits + shift, axis=1)
        loss = 1e-12 - (logs * targets).sum(1).mean()
        return np.log(loss), (np.exp(logs) - targets).mean(0) / loss

    return minimize(log_loss, np.zeros(logits.shape[1]), jac=True).x
