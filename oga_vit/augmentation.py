"""What a training step sees of an image: a random crop or flip, with which the gaze moves, and some of its patches."""

import torch
from torch import Tensor
from torch.nn import functional as F

from gaze_core.training.losses import Batch
from oga_vit.backbones import Backbone
from oga_vit.oga_config import OGATrainingArguments
from oga_vit.patches import Drawn, blanked_undrawn, draw_patches, normalized

_MIN_IMAGES_OF_MEAN = 10


def augmented(
    batch: Batch, args: OGATrainingArguments, backbone: Backbone, mean_heatmap: Tensor | None
) -> tuple[Batch, Drawn | None]:
    """The batch as this step sees it, and its drawn patches. An image without gaze draws by any `mean_heatmap`."""
    pixels = batch["pixel_values"]
    grid = backbone.grid(pixels)
    guide = batch["heatmap"] if "heatmap" in batch and args.gaze != "none" else pixels.new_zeros(len(pixels), *grid)
    if mean_heatmap is not None:
        guide = torch.where(guide.any((1, 2), keepdim=True), guide, mean_heatmap)
    batch = {**batch, "guide": guide}
    if args.min_crop < 1 or args.flip:
        batch = viewed(batch, *draw_views(len(pixels), args.min_crop, args.flip, pixels.device), grid)
    if args.patch_share == 1:
        return batch, None
    count = max(1, round(args.patch_share * grid[0] * grid[1]))
    decoys = 0 if backbone.needs_whole_grid else int(args.decoy_share * count)
    drawn = draw_patches(blurred(batch["guide"], args.patch_blur).flatten(1), count, decoys, args.patch_power)
    if backbone.needs_whole_grid:
        return {**batch, "pixel_values": blanked_undrawn(batch["pixel_values"], drawn, grid)}, None
    return batch, drawn


def telling_mean(heatmaps: Tensor, args: OGATrainingArguments) -> Tensor | None:
    """The mean of (images, rows, columns) heatmaps, if it tells where readers would look on an image without gaze.

    It must be of many images, and the patches that the others' mean favours must hold most of each one's own gaze.
    """
    if len(heatmaps) < _MIN_IMAGES_OF_MEAN:
        return None
    others = blurred(heatmaps.sum(0) - heatmaps, args.patch_blur).flatten(1)
    favoured = others.topk(max(1, round(args.patch_share * others.shape[1]))).indices
    held = heatmaps.flatten(1).gather(1, favoured).sum(1) / heatmaps.sum((1, 2))
    least = held.mean() - 2 * held.std() / len(held) ** 0.5
    return heatmaps.sum(0) / heatmaps.sum() if least >= (1 + args.patch_share) / 2 else None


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


def _overlaps(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """(images, new, old): how much of each old cell along one axis falls into each new one."""
    old = torch.arange(cells + 1, device=start.device)
    new = start[:, None] * cells + (end - start)[:, None] * old
    low, high = torch.minimum(new[:, :-1], new[:, 1:]), torch.maximum(new[:, :-1], new[:, 1:])
    return (torch.minimum(high[..., None], old[1:]) - torch.maximum(low[..., None], old[:-1])).clamp_min(0)
