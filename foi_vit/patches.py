"""Cutting patches along a scanpath, with the paper's two augmentations. This file is saved with each model.

Images are (batch, channels, height, width), cells are `[row, column]`, and patches are
(batch, patches, channels, size, size).
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def cut_patches(images: Tensor, cells: Tensor | None, size: int) -> Tensor:
    """The patches at `cells`: (patches, 2) for all images, (batch, patches, 2) for each, or `None` for every cell."""
    grid = images.unflatten(3, (-1, size)).unflatten(2, (-1, size)).permute(0, 2, 4, 1, 3, 5)
    if cells is None:
        return grid.flatten(1, 2)
    samples = torch.arange(len(images), device=images.device)[:, None]
    return grid[samples, cells[..., 0], cells[..., 1]]


def jitter_cells(cells: Tensor, grid: tuple[int, int], probability: float) -> Tensor:
    """Move each coordinate up by one with `probability` and down by one with the same, but never off the grid."""
    draws = torch.rand(cells.shape, device=cells.device)
    steps = (draws < probability).long() - (draws >= 1 - probability).long()
    return torch.minimum((cells + steps).clamp(min=0), cells.new_tensor(grid) - 1)


def draw_sides(cells: Tensor, probabilities: Sequence[float]) -> Tensor:
    """The side of each cell's receptive field, in cells: 1 with the first probability, 2 with the second, and so on."""
    edges = torch.tensor(probabilities, device=cells.device).cumsum(0)[:-1]
    return 1 + torch.bucketize(torch.rand(cells.shape[:-1], device=cells.device), edges, right=True)


def cut_fields(images: Tensor, cells: Tensor, sides: Tensor, size: int) -> Tensor:
    """Squares of `sides` (batch, patches) cells, each averaged down to one patch of floats.

    A square is centred on its cell, shifted inward at the border, and never larger than the image.
    """
    patches = cut_patches(images, cells, size)
    patches = patches if patches.is_floating_point() else patches.float()
    extent = cells.new_tensor(images.shape[2:])
    sides = sides.clamp(max=min(images.shape[2:]) // size)
    for side in range(2, int(sides.max()) + 1):
        samples, places = torch.nonzero(sides == side, as_tuple=True)
        corners = cells[samples, places] * size - (side - 1) * size // 2
        corners = torch.minimum(corners.clamp(min=0), extent - side * size)
        rows, columns = (corners[..., None] + torch.arange(side * size, device=cells.device)).unbind(1)
        squares = images[samples[:, None, None], :, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)
        patches[samples, places] = F.avg_pool2d(squares.to(patches.dtype), side)
    return patches
