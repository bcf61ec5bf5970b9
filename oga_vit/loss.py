"""Equation 1 of the paper: L = (1 − α) · CE + α · L_AA."""

import torch
from torch import Tensor


def marginalize_attention(attention: Tensor, prefix_tokens: int = 1) -> Tensor:
    """The attention directed into each patch: (batch, heads, queries, tokens) -> (batch, patches), summing to 1.

    It is the mean over heads and queries, without the `prefix_tokens` keys that are no patches. Give
    `attention[:, :, :1]` for the class token's own row.
    """
    precise = torch.promote_types(attention.dtype, torch.float32)
    received = attention.mean(dim=(1, 2), dtype=precise)[:, prefix_tokens:]
    return received / received.sum(-1, keepdim=True).clamp_min(torch.finfo(precise).tiny)


def alignment_loss(attention_map: Tensor, heatmap: Tensor, images_with_gaze: Tensor | float | None = None) -> Tensor:
    """L_AA = −Σ heatmap · log(attention_map) for two (batch, patches) distributions, averaged over images with gaze.

    A heatmap of zeros means no gaze. Where this batch is part of a larger one, `images_with_gaze` is that one's count.
    """
    if attention_map.shape != heatmap.shape:
        shapes = f"{tuple(attention_map.shape)} and {tuple(heatmap.shape)}"
        raise ValueError(f"The attention map and the heatmap must both be (batch, patches), but are {shapes}.")
    count = heatmap.any(-1).sum() if images_with_gaze is None else torch.as_tensor(images_with_gaze)
    # The map is a distribution already: `cross_entropy` would apply softmax again and all but remove the term.
    total = -(heatmap * attention_map.clamp_min(1e-12).log()).sum()
    return total / torch.where(count > 0, count, 1)


def oga_loss(label_loss: Tensor, alignment: Tensor | float, alpha: float) -> Tensor:
    """Equation 1."""
    return (1 - alpha) * label_loss + alpha * alignment


def correlation(attention_map: Tensor, heatmap: Tensor) -> Tensor:
    """Pearson's r for each row of two (batch, patches). It is 0 where either is flat, as without gaze."""
    first, second = (cells - cells.mean(-1, keepdim=True) for cells in (attention_map, heatmap))
    return torch.cosine_similarity(first, second, dim=-1)


def order_loss(attention: Tensor, transitions: Tensor, prefix_tokens: int, images_with_gaze: Tensor) -> Tensor:
    """L_AA for the order of fixations: where readers went from patch i to patch j, i should attend to j."""
    between = attention.mean(1)[:, prefix_tokens:, prefix_tokens:]
    between = between / between.sum(-1, keepdim=True).clamp_min(1e-12)
    return alignment_loss(between.flatten(1), transitions.flatten(1), images_with_gaze)
