"""The fixation-order-informed ViT. This file is saved with each model, so it imports only its siblings."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel
from transformers.modeling_outputs import ImageClassifierOutput
from transformers.utils import can_return_tuple

from .configuration_foi_vit import FOIViTConfig
from .layers import Dropout, Layer
from .patches import cut_fields, cut_patches, draw_sides, jitter_cells


def sinusoids(length: int, width: int, device: torch.device | None = None) -> Tensor:
    """The (length, width) positions of Vaswani et al. (2017): sines in the even columns, cosines in the odd."""
    rates = 10_000 ** (-torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(length, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


class Embeddings(nn.Module):
    """From a report to its tokens: the class token, then a patch for each fixation."""

    def __init__(self, config: FOIViTConfig) -> None:
        super().__init__()
        self.config = config
        self.patch_norm = nn.LayerNorm(3 * config.patch_size**2)
        self.projection = nn.Linear(3 * config.patch_size**2, config.hidden_size)
        self.token_norm = nn.LayerNorm(config.hidden_size)
        self.cls_token = nn.Parameter(torch.empty(1, 1, config.hidden_size))
        self.position_embeddings = (
            nn.Parameter(torch.empty(1 + config.num_patches, config.hidden_size)) if config.scanpath is None else None
        )
        self.dropout = Dropout(config.embedding_dropout_prob)

    def forward(self, pixel_values: Tensor) -> Tensor:
        patches = self.patches(pixel_values).flatten(2).to(self.cls_token.dtype)
        tokens = self.token_norm(self.projection(self.patch_norm(patches)))
        tokens = torch.cat([self.cls_token.expand(len(tokens), -1, -1), tokens], dim=1)
        positions: Tensor | None = self.position_embeddings
        if positions is None:  # Not a buffer, which `from_pretrained` would leave uninitialised.
            positions = sinusoids(tokens.shape[1], tokens.shape[2], tokens.device).to(tokens.dtype)
        return self.dropout(tokens + positions)

    def patches(self, pixel_values: Tensor) -> Tensor:
        """The normalised (batch, patches, 3, size, size) that the model sees, augmented in training."""
        config = self.config
        is_raw = pixel_values.dtype == torch.uint8
        if pixel_values.shape[1:] != (3, *config.image_size) or not (is_raw or pixel_values.is_floating_point()):
            raise ValueError(
                f"pixel_values must be floats or uint8 of shape (batch, 3, {config.image_size[0]}, "
                f"{config.image_size[1]}), not {pixel_values.dtype} of {tuple(pixel_values.shape)}. "
                "Prepare the image with this model's image processor."
            )
        patches = self._cut(pixel_values)
        if not is_raw:
            return patches
        mean, std = 255 * torch.tensor([config.image_mean, config.image_std], device=patches.device)[..., None, None]
        return patches.float().sub_(mean).div_(std)

    def _cut(self, images: Tensor) -> Tensor:
        config = self.config
        if config.scanpath is None:
            return cut_patches(images, None, config.patch_size)
        cells = torch.tensor(config.scanpath, device=images.device).expand(len(images), -1, -1)
        if self.training and config.jitter:
            cells = jitter_cells(cells, config.grid, config.jitter_prob)
        if self.training and config.receptive_field:
            return cut_fields(images, cells, draw_sides(cells, config.receptive_field_probs), config.patch_size)
        return cut_patches(images, cells, config.patch_size)


class FOIViTForImageClassification(PreTrainedModel):
    """A ViT that reads every image along the scanpath in its config or, as the control, reads all of it."""

    config_class = FOIViTConfig
    main_input_name = "pixel_values"
    input_modalities = "image"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _no_split_modules = ["Embeddings", "Layer"]  # noqa: RUF012
    accepts_uint8 = True  # It normalises only the patches that it cuts.

    def __init__(self, config: FOIViTConfig) -> None:
        super().__init__(config)
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.num_hidden_layers))
        self.norm = nn.LayerNorm(config.hidden_size)
        self.classifier = nn.Linear(config.hidden_size, len(config.id2label or ()))
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        """PyTorch's defaults, and unit normals for the class token and learned positions, as in vit-pytorch."""
        if isinstance(module, nn.Linear | nn.LayerNorm):
            module.reset_parameters()
        elif isinstance(module, Embeddings):
            for parameter in module.parameters(recurse=False):
                nn.init.normal_(parameter)

    @can_return_tuple
    def forward(
        self,
        pixel_values: Tensor,
        labels: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
    ) -> ImageClassifierOutput:
        """Classify (batch, 3, height, width) images: the processor's floats, or resized `uint8` pixels.

        `attentions` holds a differentiable (batch, heads, tokens, tokens) for each layer. Token 0 is the class token.
        """
        output_attentions = self.config.output_attentions if output_attentions is None else output_attentions
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states
        tokens = self.embeddings(pixel_values)
        attentions, hidden_states = [], [tokens]
        for layer in self.layers:
            class_only = layer is self.layers[-1] and not (output_attentions or output_hidden_states)
            tokens, weights = layer(tokens, class_only, output_attentions)
            attentions.append(weights)
            if output_hidden_states:
                hidden_states.append(tokens)
        logits = self.classifier(self.norm(tokens[:, 0]))
        return ImageClassifierOutput(
            loss=None if labels is None else F.cross_entropy(logits.float(), labels),
            logits=logits,
            hidden_states=tuple(hidden_states) if output_hidden_states else None,
            attentions=tuple(attentions) if output_attentions else None,
        )
