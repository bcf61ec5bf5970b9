"""What differs between the supported backbones: their layers, their grid of patches and what their head reads."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gaze_core.data.cache import Size
from gaze_core.errors import GazeError
from gaze_core.training.processing import as_size

_PREFIX_TOKENS = {"vit": 1, "deit": 2, "beit": 1, "dinov2": 1, "dinov2_with_registers": 1, "swin": 0}
SUPPORTED = tuple(_PREFIX_TOKENS)


def require_supported(config: Any) -> None:
    """Refuse a model whose attention cannot be aligned."""
    if config.model_type not in SUPPORTED:
        raise GazeError(
            f"{config.name_or_path or 'The model'} is of the type '{config.model_type}', whose attention OGA cannot "
            f"align. Give --model_name_or_path one of these types: {', '.join(SUPPORTED)}."
        )


def patch_grid(config: Any, size: Size) -> tuple[int, int]:
    """(rows, columns) of the last layer's patches on an input of that size."""
    is_windowed = config.model_type == "swin"
    merged = 2 ** (len(config.depths) - 1) if is_windowed else 1
    height, width = (side * merged for side in as_size(config.patch_size))
    if size[0] % height or size[1] % width or min(size) <= 0:
        raise GazeError(
            f"The image size is {size[0]}x{size[1]}, but this model's patches are {height}x{width}. "
            "Give --image_size a multiple of that."
        )
    grid = size[0] // height, size[1] // width
    if is_windowed and min(grid) < config.window_size:
        raise GazeError(f"This Swin needs an --image_size of at least {config.window_size * height} each way.")
    return grid


@dataclass(frozen=True)
class Backbone:
    """A view of a stock `...ForImageClassification` model."""

    model: Any

    def __post_init__(self) -> None:
        require_supported(self.model.config)

    @property
    def is_windowed(self) -> bool:
        return self.model.config.model_type == "swin"

    @property
    def layers(self) -> list[Any]:
        base = self.model.base_model
        if self.is_windowed:
            return [block for stage in base.encoder.layers for block in stage.blocks]
        return list(base.encoder.layer if hasattr(base, "encoder") else base.layers)

    @property
    def alignable_layers(self) -> int:
        """How many of the top layers attend over the final grid."""
        return self.model.config.depths[-1] if self.is_windowed else len(self.layers)

    @property
    def prefix_tokens(self) -> int:
        """The tokens before the patches: the class token, and any distillation or register tokens."""
        return _PREFIX_TOKENS[self.model.config.model_type] + getattr(self.model.config, "num_register_tokens", 0)

    @property
    def reads_class_token(self) -> bool:
        """Whether the head reads the class token at all. Swin and most BEiTs pool their patches instead."""
        return not self.is_windowed and not getattr(self.model.config, "use_mean_pooling", False)

    @property
    def reads_only_class_token(self) -> bool:
        return self.model.config.model_type in ("vit", "deit")

    def grid(self, size: Size) -> tuple[int, int]:
        return patch_grid(self.model.config, size)

    def freeze_below(self, trainable_layers: int) -> int:
        """Freeze all that comes before the top layers, and return how many layers that is."""
        frozen = self.layers[: max(0, len(self.layers) - trainable_layers)]
        if frozen:
            last = list(frozen[-1].parameters())[-1]
            for parameter in self.model.parameters():
                parameter.requires_grad_(False)
                if parameter is last:
                    break
        return len(frozen)

    def depths(self) -> dict[Tensor, int]:
        """For each parameter, how many layers come after its own. The embeddings come before all of them."""
        starts = {next(layer.parameters()) for layer in self.layers}
        found, depth = {}, len(starts)
        for parameter in self.model.parameters():
            depth -= parameter in starts
            found[parameter] = depth
        return found

    def resize(self, size: Size) -> None:
        """Make the stock model take inputs of that size. All but ViT and DeiT adapt their positions as they run."""
        config, grid = self.model.config, self.grid(size)
        if config.model_type not in ("vit", "deit") or as_size(config.image_size) == size:
            return
        embeddings = self.model.base_model.embeddings
        prefix, patches = embeddings.position_embeddings.detach().tensor_split([self.prefix_tokens], dim=1)
        plane = patches.mT.unflatten(2, self.grid(as_size(config.image_size)))
        patches = F.interpolate(plane, grid, mode="bicubic", align_corners=False).flatten(2).mT
        embeddings.position_embeddings = nn.Parameter(torch.cat([prefix, patches], dim=1))
        config.image_size = list(size)
        embeddings.image_size = embeddings.patch_embeddings.image_size = size
