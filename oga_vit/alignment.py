"""L_AA for whichever layers, queries and heads the settings align."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gaze_core.training.terms import Batch, Terms
from oga_vit.augmentation import blurred
from oga_vit.backbones import Backbone
from oga_vit.loss import alignment_loss, marginalize_attention, order_loss
from oga_vit.oga_config import OGATrainingArguments


@dataclass(frozen=True)
class Alignment:
    """Where the head pools the patches and reads no class token, all queries stand in for that token."""

    backbone: Backbone
    args: OGATrainingArguments

    @property
    def needs_all_queries(self) -> bool:
        return self.args.align != "class_token" or self.args.order_weight > 0 or not self.backbone.reads_class_token

    def terms(self, attentions: Sequence[Tensor], batch: Batch, images_with_gaze: Tensor) -> Terms:
        """`alignment_loss`, and `order_loss` if the batch has `transitions`, as means over the layers."""
        drawn = batch.get("drawn")
        gaze = blurred(batch.get("head_heatmaps", batch["heatmap"][:, None]), self.args.blur).flatten(2)
        gaze = drawn.of_heatmaps(gaze) if drawn else gaze
        losses = [
            alignment_loss(self._maps_like(gaze, queries), gaze.flatten(1), images_with_gaze)
            for attention in attentions
            for queries in self._aligned_queries(attention)
        ]
        terms = {"alignment_loss": torch.stack(losses).mean()}
        if "transitions" in batch:
            saccades = drawn.of_transitions(batch["transitions"]) if drawn else batch["transitions"]
            losses = [order_loss(one, saccades, self.backbone.prefix_tokens, images_with_gaze) for one in attentions]
            terms["order_loss"] = torch.stack(losses).mean()
        return terms

    def maps(self, attention: Tensor) -> tuple[Tensor, Tensor]:
        """The marginal map and the class token's row, both (batch, patches)."""
        prefix = self.backbone.prefix_tokens
        return marginalize_attention(attention, prefix), marginalize_attention(self._class_token(attention), prefix)

    def _class_token(self, attention: Tensor) -> Tensor:
        return attention[:, :, :1] if self.backbone.reads_class_token else attention

    def _aligned_queries(self, attention: Tensor) -> list[Tensor]:
        both = [attention, self._class_token(attention)]
        return {"all": both[:1], "class_token": both[1:], "both": both}[self.args.align]

    def _maps_like(self, gaze: Tensor, attention: Tensor) -> Tensor:
        """One map of all heads together, or one of each head, side by side as the (batch, maps, patches) `gaze` is."""
        grouped = attention.unflatten(1, (gaze.shape[1], -1)).flatten(0, 1)
        return marginalize_attention(grouped, self.backbone.prefix_tokens).view(len(gaze), -1)
