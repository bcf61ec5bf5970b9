"""Training on a part of each image's patches, drawn by gaze."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F


@dataclass(frozen=True)
class Drawn:
    """The patches that each image of a batch trains on: patch `patches[i, k]` of image `images[i, k]`."""

    images: Tensor
    patches: Tensor

    @property
    def is_own(self) -> Tensor:
        return self.images == torch.arange(len(self.images), device=self.images.device)[:, None]

    def places(self, prefix_tokens: int) -> tuple[Tensor, Tensor]:
        """The image and the place of each token that is kept: the image's own prefix, then the drawn patches."""
        prefix = torch.arange(prefix_tokens, device=self.patches.device).expand(len(self.patches), -1)
        own = torch.arange(len(prefix), device=prefix.device)[:, None].expand_as(prefix)
        return torch.cat([own, self.images], dim=1), torch.cat([prefix, self.patches + prefix_tokens], dim=1)

    def of_heatmaps(self, heatmaps: Tensor) -> Tensor:
        """(batch, maps, patches) -> (batch, maps, drawn), summing to 1 again. Nobody looked at a decoy."""
        return normalized(self._gathered(heatmaps))

    def of_transitions(self, transitions: Tensor) -> Tensor:
        return normalized(self._gathered(self._gathered(transitions).mT).mT)

    def _gathered(self, cells: Tensor) -> Tensor:
        return cells.take_along_dim(self.patches[:, None], dim=-1) * self.is_own[:, None]


def draw_patches(weights: Tensor, count: int, decoys: int = 0, power: float = 1) -> Drawn:
    """Draw `count` patches an image without replacement, by (batch, patches) `weights` ** `power`; evenly if all are 0.

    The last `decoys` of them come instead from what the previous image in the batch left undrawn, uniformly. They show
    the model places where nobody looked, and say nothing of the label. Both images must have weights for that.
    """
    rows = torch.arange(len(weights), device=weights.device)[:, None]
    order = (torch.empty_like(weights).exponential_().log() - power * (weights + 1e-12).log()).argsort(-1)
    images, patches = rows.repeat(1, count), order[:, :count].clone()
    if decoys:
        own = count - decoys
        undrawn = order[:, own:].roll(1, 0)
        picked = undrawn.gather(1, torch.rand(undrawn.shape, device=weights.device).argsort(-1)[:, :decoys])
        is_guided = weights.any(-1, keepdim=True)
        swaps = is_guided & is_guided.roll(1, 0) & (len(weights) > 1)
        images[:, own:] = torch.where(swaps, rows.roll(1, 0), rows)
        patches[:, own:] = torch.where(swaps, picked, patches[:, own:])
    return Drawn(images, patches)


def normalized(distributions: Tensor) -> Tensor:
    """Each image's entries scaled to sum to 1, unless all are 0."""
    totals = distributions.sum(tuple(range(1, distributions.ndim)), keepdim=True)
    return distributions / torch.where(totals > 0, totals, 1)


def blanked_undrawn(pixels: Tensor, drawn: Drawn, grid: tuple[int, int]) -> Tensor:
    """For a model that needs its whole grid: normalised pixels with every other patch set to 0."""
    shown = pixels.new_zeros(len(pixels), grid[0] * grid[1]).scatter_(1, drawn.patches, 1)
    return pixels * F.interpolate(shown.view(-1, 1, *grid), pixels.shape[2:])
