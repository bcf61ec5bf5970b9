"""From tokens back to the report."""

import torch
from torch import Tensor

from foi_vit.configuration_foi_vit import FOIViTConfig


def to_report_grid(values: Tensor, config: FOIViTConfig) -> Tensor:
    """Place a value for each patch, (..., patches), on the report's (..., rows, columns).

    A cell that was viewed several times gets the sum, and one that was never viewed gets 0.
    """
    if values.shape[-1] != config.num_patches:
        raise ValueError(
            f"Expected a value for each of {config.num_patches} patches, not {values.shape[-1]}. "
            "Leave out the class token with values[..., 1:]."
        )
    rows, columns = config.grid
    if config.scanpath is not None:
        places = torch.tensor([row * columns + column for row, column in config.scanpath], device=values.device)
        values = values.new_zeros(*values.shape[:-1], rows * columns).index_add(-1, places, values)
    return values.unflatten(-1, (rows, columns))
