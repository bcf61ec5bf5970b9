"""L_AA for whichever layers, queries and heads the settings align."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gaze_core.training.losses import Batch, Losses
from oga_vit.attention import ALL_TOKENS, CLASS_TOKEN
from oga_vit.augmentation import blurred
from oga_vit.backbones import Backbone, reads_class_token
from oga_vit.loss import alignment_loss, marginalize_attention, order_loss
from oga_vit.oga_config import OGATrainingArguments
from oga_vit.patches import Drawn


@dataclass(frozen=True)
class Alignment:
    backbone: Backbone
    args: OGATrainingArguments

    @property
    def queries(self) -> slice:
        """The tokens whose attention training needs."""
        return self._class_token if self.args.align == "class_token" and not self.args.order_weight else ALL_TOKENS

    def losses(self, attentions: Sequence[Tensor], batch: Batch, drawn: Drawn | None, with_gaze: Tensor) -> Losses:
        """`alignment_loss`, and `order_loss` if the batch has `transitions`, as means over the layers."""
        gaze = blurred(batch.get("head_heatmaps", batch["heatmap"][:, None]), self.args.blur).flatten(2)
        gaze = drawn.of_heatmaps(gaze) if drawn else gaze
        aligned = {"all": [ALL_TOKENS], "class_token": [self._class_token], "both": [ALL_TOKENS, self._class_token]}
        each = [
            alignment_loss(self._maps_like(gaze, attention[:, :, queries]), gaze.flatten(1), with_gaze)
            for attention in attentions
            for queries in aligned[self.args.align]
        ]
        losses = {"alignment_loss": torch.stack(each).mean()}
        if "transitions" in batch:
            saccades = drawn.of_transitions(batch["transitions"]) if drawn else batch["transitions"]
            each = [order_loss(one, saccades, self.backbone.prefix_tokens, with_gaze) for one in attentions]
            losses["order_loss"] = torch.stack(each).mean()
        return losses

    def maps(self, attention: Tensor) -> tuple[Tensor, Tensor]:
        """The marginal map and the class token's row, both (batch, patches)."""
        prefix, own_row = self.backbone.prefix_tokens, attention[:, :, self._class_token]
        return marginalize_attention(attention, prefix), marginalize_attention(own_row, prefix)

    @property
    def _class_token(self) -> slice:
        """Where the classifier pools the patches and reads no class token, all queries stand in for it."""
        return CLASS_TOKEN if reads_class_token(self.backbone.config) else ALL_TOKENS

    def _maps_like(self, gaze: Tensor, attention: Tensor) -> Tensor:
        """One map of all heads together, or one of each head, side by side as the (batch, maps, patches) `gaze` is."""
        grouped = attention.unflatten(1, (gaze.shape[1], -1)).flatten(0, 1)
        return marginalize_attention(grouped, self.backbone.prefix_tokens).view(len(gaze), -1)
