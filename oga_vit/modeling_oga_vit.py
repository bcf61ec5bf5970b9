"""OGA-ViT: a pretrained vision transformer that returns, beside its logits, the attention to align with gaze."""

from typing import Self

from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel
from transformers.modeling_outputs import ImageClassifierOutput

from oga_vit.attention import ALL_TOKENS, CLASS_TOKEN
from oga_vit.backbones import LayerOutput, Request, backbone_of
from oga_vit.patches import Drawn


class OGAViT(nn.Module):
    """It has no weights but those of `stock`, an `...ForImageClassification` model, and that is what gets saved.

    The attention of the top `aligned_layers` is returned. The lowest `frozen_layers` run without dropout.
    """

    def __init__(self, stock: PreTrainedModel, aligned_layers: int = 1, frozen_layers: int = 0) -> None:
        super().__init__()
        self.stock, self.backbone = stock, backbone_of(stock)
        self.aligned_layers, self.frozen_layers = aligned_layers, frozen_layers

    def forward(
        self,
        pixel_values: Tensor,
        queries: slice | None = ALL_TOKENS,
        drawn: Drawn | None = None,
        frozen_output: Tensor | None = None,
    ) -> ImageClassifierOutput:
        """Classify normalised (batch, 3, height, width) images. The defaults are the paper's model.

        Args:
            queries: The tokens whose attention is returned, as (batch, heads, queries, tokens) for each aligned
                layer: `ALL_TOKENS`, `CLASS_TOKEN`, or None for no attention.
            drawn: The patches to keep, where training sees only some.
            frozen_output: What `below_trained_layers` gave for these images, which is then not computed again.
        """
        backbone, grid, depth = self.backbone, self.backbone.grid(pixel_values), len(self.backbone.layers)

        # 1. Patches become tokens, each with its position, behind the class token.
        tokens = backbone.embed(pixel_values) if frozen_output is None else frozen_output
        places = None
        if drawn is not None:
            images, places = drawn.places(backbone.prefix_tokens)
            tokens = tokens[images, places]

        # 2. The transformer's layers. The top ones also give their attention.
        attentions = []
        for index in range(0 if frozen_output is None else self.frozen_layers, depth):
            aligned = queries if index >= depth - self.aligned_layers else None
            needed = CLASS_TOKEN if index == depth - 1 and backbone.reads_only_class_token else ALL_TOKENS
            tokens, attention = self._run_layer(index, tokens, Request(grid, places, aligned, needed))
            if attention is not None:
                attentions.append(attention)

        # 3. The classifier.
        return ImageClassifierOutput(logits=backbone.classify(tokens), attentions=tuple(attentions))

    def below_trained_layers(self, pixel_values: Tensor) -> Tensor:
        """The tokens that leave the frozen layers."""
        tokens, grid = self.backbone.embed(pixel_values), self.backbone.grid(pixel_values)
        for index in range(self.frozen_layers):
            tokens, _ = self.backbone.run_layer(index, tokens, Request(grid))
        return tokens

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.frozen_layers:
            for module in (self.backbone.base.embeddings, *self.backbone.layers[: self.frozen_layers]):
                module.eval()
        return self

    def _run_layer(self, index: int, tokens: Tensor, request: Request) -> LayerOutput:
        if self.stock.training and self.backbone.layers[index].gradient_checkpointing:
            return checkpoint(self.backbone.run_layer, index, tokens, request, use_reentrant=False)
        return self.backbone.run_layer(index, tokens, request)
