"""What differs between the backbones: how each embeds an image, runs a layer and classifies, on its stock modules."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedConfig, PreTrainedModel

from gaze_core.data.cache import Size
from gaze_core.errors import GazeError
from gaze_core.training.processing import as_size
from gaze_core.training.scoped import attribute
from oga_vit.attention import ALL_TOKENS, attention_weights, self_attention, split_heads

Grid = tuple[int, int]
"""(rows, columns) of patches."""
LayerOutput = tuple[Tensor, Tensor | None]
"""The tokens after a layer, and its attention if that was asked for."""


class Request(NamedTuple):
    """What a layer is to compute: the output of the `needed` tokens, and the attention of the `aligned` ones.

    `places` says where each token stands among all of its image's, if only some were drawn.
    """

    grid: Grid
    places: Tensor | None = None
    aligned: slice | None = None
    needed: slice = ALL_TOKENS


class Backbone:
    """A ViT or a DeiT. The other families derive from it."""

    needs_whole_grid = False
    reads_only_class_token = True

    def __init__(self, stock: PreTrainedModel) -> None:
        self.stock, self.config = stock, stock.config
        self.base: Any = stock.base_model

    @property
    def layers(self) -> list[Any]:
        return list(self.base.layers)

    @property
    def alignable_layers(self) -> int:
        """How many of the top layers attend over the final grid."""
        return len(self.layers)

    @property
    def prefix_tokens(self) -> int:
        """The tokens before the patches: the class token, and any distillation or register tokens."""
        return 1 + (self.config.model_type == "deit") + getattr(self.config, "num_register_tokens", 0)

    def grid(self, pixel_values: Tensor) -> Grid:
        return patch_grid(self.config, (pixel_values.shape[2], pixel_values.shape[3]))

    def embed(self, pixel_values: Tensor) -> Tensor:
        return self.base.embeddings(pixel_values.to(self.stock.dtype))

    def run_layer(self, index: int, tokens: Tensor, request: Request) -> LayerOutput:
        layer, (_, _, aligned, needed) = self.layers[index], request
        mixed, attention = self_attention(layer.attention, layer.layernorm_before(tokens), None, aligned, needed)
        tokens = tokens[:, needed] + layer.dropout(mixed)
        return tokens + layer.dropout(layer.mlp(layer.layernorm_after(tokens))), attention

    def classify(self, tokens: Tensor) -> Tensor:
        return self.stock.get_submodule("classifier")(self.pool(self.base.layernorm(tokens)))

    def pool(self, tokens: Tensor) -> Tensor:
        return tokens[:, 0]

    def resize(self, size: Size) -> None:
        """Make the stock model take inputs of that size. All but ViT and DeiT adapt their positions as they run."""
        config, embeddings = self.config, self.base.embeddings
        if type(self) is not Backbone or as_size(config.image_size) == size:
            return
        prefix, patches = embeddings.position_embeddings.detach().tensor_split([self.prefix_tokens], dim=1)
        plane = patches.mT.unflatten(2, patch_grid(config, as_size(config.image_size)))
        patches = F.interpolate(plane, patch_grid(config, size), mode="bicubic", align_corners=False).flatten(2).mT
        embeddings.position_embeddings = nn.Parameter(torch.cat([prefix, patches], dim=1))
        config.image_size = list(size)
        embeddings.image_size = embeddings.patch_embeddings.image_size = size

    def depths(self) -> dict[Tensor, int]:
        """For each parameter, how many layers come after its own. The embeddings come before all of them."""
        starts = {next(layer.parameters()) for layer in self.layers}
        found: dict[Tensor, int] = {}
        depth = len(starts)
        for parameter in self.stock.parameters():
            depth -= parameter in starts
            found[parameter] = depth
        return found

    def freeze_below(self, trainable_layers: int) -> int:
        """Freeze all that comes before the top layers, and return how many layers that is."""
        frozen = self.layers[: max(0, len(self.layers) - trainable_layers)]
        if frozen:
            last = list(frozen[-1].parameters())[-1]
            for parameter in self.stock.parameters():
                parameter.requires_grad_(False)
                if parameter is last:
                    break
        return len(frozen)


class DINOv2(Backbone):
    reads_only_class_token = False

    @property
    def layers(self) -> list[Any]:
        return list(self.base.encoder.layer)

    def run_layer(self, index: int, tokens: Tensor, request: Request) -> LayerOutput:
        layer = self.layers[index]
        mixed, attention = self_attention(layer.attention, layer.norm1(tokens), None, request.aligned, ALL_TOKENS)
        tokens = tokens + layer.drop_path(layer.layer_scale1(mixed))
        return tokens + layer.drop_path(layer.layer_scale2(layer.mlp(layer.norm2(tokens)))), attention

    def pool(self, tokens: Tensor) -> Tensor:
        return torch.cat([tokens[:, 0], tokens[:, self.prefix_tokens :].mean(1)], dim=1)


class BEiT(Backbone):
    reads_only_class_token = False

    def run_layer(self, index: int, tokens: Tensor, request: Request) -> LayerOutput:
        layer, (grid, places, aligned, _) = self.layers[index], request
        tables = [table(grid) for table in (layer.relative_position_bias, self.base.shared_position_bias) if table]
        bias = sum(tables[1:], tables[0]) if tables else None
        if bias is not None and places is not None:
            bias = bias[0][:, places[:, :, None], places[:, None]].transpose(0, 1)
        mixed, attention = self_attention(layer.attention, layer.layernorm_before(tokens), bias, aligned, ALL_TOKENS)
        tokens = tokens + layer.drop_path(layer.lambda_1 * layer.dropout(mixed))
        changed = layer.lambda_2 * layer.dropout(layer.mlp(layer.layernorm_after(tokens)))
        return tokens + layer.drop_path(changed), attention

    def pool(self, tokens: Tensor) -> Tensor:
        return self.base.pooler(tokens)


class Swin(Backbone):
    """Its layers attend inside shifted windows, and each stage halves the grid."""

    needs_whole_grid, reads_only_class_token, prefix_tokens = True, False, 0

    @property
    def layers(self) -> list[Any]:
        return [block for stage in self.base.encoder.layers for block in stage.blocks]

    @property
    def alignable_layers(self) -> int:
        return self.config.depths[-1]

    def embed(self, pixel_values: Tensor) -> Tensor:
        return super().embed(pixel_values)[0]

    def run_layer(self, index: int, tokens: Tensor, request: Request) -> LayerOutput:
        layer, stages = self.layers[index], self.base.encoder.layers
        stage = next(number for number, one in enumerate(stages) if layer in one.blocks)
        rows, columns = (side << (len(stages) - 1 - stage) for side in request.grid)
        if stage and layer is stages[stage].blocks[0]:
            tokens = stages[stage - 1].downsample(tokens, (2 * rows, 2 * columns))
        with attribute(layer, "gradient_checkpointing", False):  # `OGAViT` does that around this call.
            output = layer(tokens, (rows, columns))[0]
        return output, None if request.aligned is None else self._attention(layer, tokens, (rows, columns))

    def pool(self, tokens: Tensor) -> Tensor:
        return tokens.mean(1)

    def _attention(self, layer: Any, tokens: Tensor, grid: Grid) -> Tensor:
        """The weights inside each window, as one matrix over the whole grid. The place `patches` is padding."""
        module, side, shift, patches = layer.attention, layer.window_size, int(layer.shift_size), grid[0] * grid[1]
        places = torch.arange(patches, device=tokens.device).view(grid)
        places = F.pad(places, (0, -grid[1] % side, 0, -grid[0] % side), value=patches).roll((-shift, -shift), (0, 1))
        windows = places.unfold(0, side, side).unfold(1, side, side).reshape(-1, side * side)
        inside = F.pad(layer.layernorm_before(tokens), (0, 0, 0, 1))[:, windows]
        queries, keys = split_heads(module.q_proj(inside), module), split_heads(module.k_proj(inside), module)
        seams = layer.get_attn_mask(*places.shape, dtype=torch.float32, device=tokens.device)
        bias = module.relative_position_bias() + (0 if seams is None else seams[:, None])
        weights = attention_weights(queries, keys, module.scaling, bias).transpose(1, 2)
        whole = weights.new_zeros(*weights.shape[:2], patches + 1, patches + 1)
        whole[:, :, windows[:, :, None], windows[:, None, :]] = weights
        return whole[:, :, :patches, :patches]


_FAMILIES = {
    "vit": Backbone,
    "deit": Backbone,
    "beit": BEiT,
    "dinov2": DINOv2,
    "dinov2_with_registers": DINOv2,
    "swin": Swin,
}
SUPPORTED = tuple(_FAMILIES)


def backbone_of(stock: PreTrainedModel) -> Backbone:
    require_supported(stock.config)
    if not (hasattr(stock, "classifier") and type(stock).forward.__module__.startswith("transformers.")):
        raise GazeError(
            f"OGA runs a stock forward pass with one classifier, which {type(stock).__name__} does not have. Load the "
            "model's ...ForImageClassification class. Its `classifier` may be replaced."
        )
    return _FAMILIES[stock.config.model_type](stock)


def require_supported(config: PreTrainedConfig) -> None:
    """Refuse a model whose attention cannot be aligned."""
    if config.model_type not in SUPPORTED:
        raise GazeError(
            f"{config.name_or_path or 'The model'} is of the type '{config.model_type}', whose attention OGA cannot "
            f"align. Give --model_name_or_path one of these types: {', '.join(SUPPORTED)}."
        )


def reads_class_token(config: PreTrainedConfig) -> bool:
    """Whether the classifier reads the class token at all. Swin and most BEiTs pool their patches instead."""
    return config.model_type != "swin" and not getattr(config, "use_mean_pooling", False)


def patch_grid(config: PreTrainedConfig, size: Size) -> Grid:
    """The last layer's patches on an input of that size."""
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
