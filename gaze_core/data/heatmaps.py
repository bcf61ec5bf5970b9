"""Fixations counted on a grid of patches."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from gaze_core.errors import GazeError


def grid_cells(xy: ArrayLike, grid: tuple[int, int]) -> np.ndarray:
    """The (row, column) on `grid` = (rows, columns) of each of (n, 2) points. A coordinate of 1 is in the last cell."""
    points = np.asarray(xy, dtype=np.float64)
    if points.size == 0:
        return np.empty((0, 2), dtype=np.int64)
    if points.ndim != 2 or points.shape[1] != 2:
        raise GazeError(f"xy has the shape {points.shape}. Give (n, 2): a row of x and y for each fixation.")
    if not ((points >= 0) & (points <= 1)).all():
        raise GazeError("xy must run from 0 to 1. Divide pixels by the image's width and height, and drop NaN.")
    return np.minimum((points[:, ::-1] * grid).astype(np.int64), np.subtract(grid, 1))


def heatmap(xy: ArrayLike, grid: tuple[int, int] = (14, 14), weights: ArrayLike | None = None) -> np.ndarray:
    """The share of (n, 2) points in each cell of `grid` = (rows, columns). It sums to 1, or is all 0 without points.

    x and y run from 0 to 1, origin top left. `weights`, such as durations, has a number for each point.
    """
    cells = grid_cells(xy, grid)
    mass = np.ones(len(cells)) if weights is None else np.asarray(weights, dtype=np.float64)
    if mass.shape != (len(cells),) or not (np.isfinite(mass) & (mass >= 0)).all():
        raise GazeError(f"weights needs a number of 0 or more for each of the {len(cells)} points.")
    counts = np.bincount(cells[:, 0] * grid[1] + cells[:, 1], mass, minlength=grid[0] * grid[1]).reshape(grid)
    return counts / (counts.sum() or 1.0)


def mean_heatmap(images_xy: Iterable[np.ndarray], grid: tuple[int, int]) -> np.ndarray:
    """The mean of the heatmaps of the images that have gaze."""
    total = sum((heatmap(xy, grid) for xy in images_xy), np.zeros(grid))
    return total / (total.sum() or 1.0)
