"""Random crops and flips that move the gaze with the image, and the blur of a heatmap."""

import torch
from torch import Tensor
from torch.nn import functional as F

from gaze_core.training.terms import Batch


def blurred(heatmaps: Tensor, sigma_cells: float) -> Tensor:
    """(..., rows, columns) under a Gaussian. Each cell's share stays on the grid."""
    if not sigma_cells:
        return heatmaps

    def spread(cells: int) -> Tensor:
        steps = torch.arange(cells, device=heatmaps.device, dtype=heatmaps.dtype)
        bell = (-0.5 * ((steps[:, None] - steps) / sigma_cells) ** 2).clamp_min(-30).exp()
        return bell / bell.sum(0)

    return spread(heatmaps.shape[-2]) @ heatmaps @ spread(heatmaps.shape[-1]).T


def draw_views(images: int, min_crop: float, flip: bool, device: torch.device) -> tuple[Tensor, Tensor]:
    """The `start` and `end` of a view of each image, both (images, 2) as x, y from 0 to 1. A flip swaps the two x."""
    side = min_crop + (1 - min_crop) * torch.rand(images, 1, device=device)
    start = (1 - side) * torch.rand(images, 2, device=device)
    end = start + side
    swapped = torch.zeros_like(start, dtype=torch.bool)
    swapped[:, 0] = torch.rand(images, device=device) < 0.5 * flip
    return torch.where(swapped, end, start), torch.where(swapped, start, end)


def viewed(batch: Batch, start: Tensor, end: Tensor, grid: tuple[int, int]) -> Batch:
    """The batch with each image's view stretched to full size. Gaze outside the view is dropped."""
    pixels = batch["pixel_values"]
    affine = torch.cat([torch.diag_embed(end - start), (start + end - 1)[..., None]], dim=-1).to(pixels.dtype)
    places = F.affine_grid(affine, list(pixels.shape), align_corners=False)
    moved = {"pixel_values": F.grid_sample(pixels, places, padding_mode="border", align_corners=False)}
    down, across = _overlaps(start[:, 1], end[:, 1], grid[0]), _overlaps(start[:, 0], end[:, 0], grid[1])
    patches = torch.einsum("bij,bkl->bikjl", down, across).flatten(3).flatten(1, 2)
    for name in batch.keys() & {"heatmap", "head_heatmaps", "transitions", "guide"}:
        cells = batch[name].reshape(len(pixels), -1, grid[0] * grid[1])
        cells = cells @ patches.to(cells.dtype).mT
        cells = patches.to(cells.dtype) @ cells if name == "transitions" else cells
        moved[name] = normalized(cells).view_as(batch[name])
    return {**batch, **moved}


def normalized(distributions: Tensor) -> Tensor:
    """Each image's entries scaled to sum to 1, unless all are 0."""
    totals = distributions.sum(tuple(range(1, distributions.ndim)), keepdim=True)
    return distributions / torch.where(totals > 0, totals, 1)


def _overlaps(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """(images, new, old): how much of each old cell along one axis falls into each new one."""
    old = torch.arange(cells + 1, device=start.device)
    new = start[:, None] * cells + (end - start)[:, None] * old
    low, high = torch.minimum(new[:, :-1], new[:, 1:]), torch.maximum(new[:, :-1], new[:, 1:])
    return (torch.minimum(high[..., None], old[1:]) - torch.maximum(low[..., None], old[:-1])).clamp_min(0)
