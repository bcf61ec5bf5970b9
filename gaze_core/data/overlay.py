"""Gaze drawn over an image, as the overlay baselines see it. Saved models depend on every number here."""

import numpy as np

from gaze_core.data.heatmaps import grid_cells

BLUR_SHARE_OF_WIDTH = 0.02
MAX_OPACITY = 0.5
# From little gaze to most: blue, cyan, yellow, red.
_RAMP = np.array([[0, 0, 255], [0, 255, 255], [255, 255, 0], [255, 0, 0]], dtype=np.float32)
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
_OPACITY = MAX_OPACITY * _LEVELS
_PAINT = np.array([_OPACITY * np.interp(_LEVELS, np.linspace(0, 1, len(_RAMP)), c) for c in _RAMP.T], dtype=np.float32)


def draw_gaze(pixels: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """uint8 (3, height, width) `pixels` under the blurred (n, 2) fixations `xy`. The input is left as it is.

    Colour and opacity follow the density of fixations, relative to its peak on this image.
    """
    if not len(xy):
        return pixels
    density = _density(xy, *pixels.shape[1:])
    level = np.rint(density * (255 / density.max())).astype(np.intp)
    return np.rint(pixels * (1 - _OPACITY).take(level) + _PAINT.take(level, axis=1)).astype(np.uint8)


def _density(xy: np.ndarray, height: int, width: int) -> np.ndarray:
    """A Gaussian at each fixation's pixel. It is separable, so the sum is one product over the occupied rows."""
    cells = grid_cells(xy, (height, width))
    (rows, row_of), (columns, column_of) = (np.unique(axis, return_inverse=True) for axis in cells.T)
    counts = np.zeros((len(rows), len(columns)), dtype=np.float32)
    np.add.at(counts, (row_of, column_of), 1)
    sigma_px = BLUR_SHARE_OF_WIDTH * width

    def bells(side: int, centres: np.ndarray) -> np.ndarray:
        distance = np.abs(np.arange(side)[:, None] - centres) / sigma_px
        # Cut at 5σ: the far tail would be denormal numbers, which are slow.
        return np.where(distance < 5, np.exp(-0.5 * distance**2), 0).astype(np.float32)

    return bells(height, rows) @ counts @ bells(width, columns).T
