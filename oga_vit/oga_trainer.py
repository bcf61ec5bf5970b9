"""The trainer of OGA-ViT."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gaze_core.data.cohort import Cohort
from gaze_core.data.controls import averaged, gaze_sources
from gaze_core.data.heatmaps import heatmap
from gaze_core.errors import GazeError
from gaze_core.training.cpu import fast_linear
from gaze_core.training.examples import Examples
from gaze_core.training.terms import Batch, Terms, mean_of
from gaze_core.training.trainer import GazeTrainer
from oga_vit.attention import AttentionTap, class_token_only
from oga_vit.backbones import Backbone
from oga_vit.frozen import FrozenLayers
from oga_vit.loss import alignment_loss, correlation, marginalize_attention, oga_loss
from oga_vit.oga_config import OGATrainingArguments


class OGATrainer(GazeTrainer):
    """Trains a stock vision transformer on (1 − α) · CE + α · L_AA. The model's class and weights' names stay stock.

    A batch holds `pixel_values`, `labels` and `heatmap` (batch, rows, columns), all zeros for an image without gaze.
    """

    Arguments = OGATrainingArguments

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.backbone = Backbone(self.model)
        self._tap = AttentionTap(self.backbone, self.backbone.layers[-1])
        self._frozen: FrozenLayers | None = None
        if self.args.trainable_layers is not None:
            count = min(self.backbone.freeze_below(self.args.trainable_layers), len(self.backbone.layers) - 1)
            self._frozen = FrozenLayers(self.backbone, count) if count else None
        if self.args.alpha and self.training_cohort is not None and not self.training_cohort.has_gaze.any():
            raise no_gaze_error(self.args.alpha)

    def terms(self, model: Any, batch: Batch, counts: Terms) -> tuple[Any, Terms]:
        outputs, attention = self._forward(model, batch)
        terms = {"label_loss": self.label_loss(outputs.logits, batch, counts)}
        if attention is not None:
            gaze, images_with_gaze = batch["heatmap"].flatten(1), counts["alignment_loss"]
            marginal, class_token = self._maps(attention)
            terms["alignment_loss"] = alignment_loss(marginal, gaze, images_with_gaze)
            if not model.training:
                terms["gaze_cc"] = mean_of(correlation(marginal, gaze).sum(), images_with_gaze)
                terms["class_token_gaze_cc"] = mean_of(correlation(class_token, gaze).sum(), images_with_gaze)
        return outputs, terms

    def combine(self, terms: Mapping[str, Tensor]) -> Tensor:
        alignment = terms.get("alignment_loss", torch.zeros_like(terms["label_loss"]))
        return oga_loss(terms["label_loss"], alignment, self.args.alpha)

    def counts(self, batch: Batch) -> Terms:
        counts = super().counts(batch)
        if "heatmap" in batch:
            with_gaze = batch["heatmap"].flatten(1).any(1).sum()
            counts |= dict.fromkeys(("alignment_loss", "gaze_cc", "class_token_gaze_cc"), with_gaze)
        return counts

    def examples(self, cohort: Cohort, purpose: str) -> Examples:
        examples = super().examples(cohort, purpose)
        grid = self.backbone.grid(examples.size)
        mode = "own" if purpose == "test" else self.args.gaze  # Test gaze is only compared with, never learned from.
        sources = gaze_sources(mode, cohort, self.training_cohort or cohort, self.args.seed)
        if any(sources):
            examples.columns["heatmap"] = averaged(sources, lambda case: heatmap(case.xy, grid), grid)
        if self._frozen:
            processor, precision = (
                self.processing_class,
                self.accelerator.native_amp and self.accelerator.mixed_precision,
            )
            manner = f"{processor.image_mean} {processor.image_std} {precision} {self.model.dtype}"
            examples.columns["frozen_output"] = self._frozen.outputs(examples, self._run, manner)
        return examples

    def train(self, *args: Any, **kwargs: Any) -> Any:
        rows = self.train_dataset
        can_be_searched = self.training_cohort is None and hasattr(rows, "__len__")
        if self.args.alpha and can_be_searched and not any(_has_gaze(rows[k]) for k in range(len(rows))):
            raise no_gaze_error(self.args.alpha)
        return super().train(*args, **kwargs)

    def attention_maps(self, examples: Sequence[Mapping[str, Any]]) -> tuple[np.ndarray, np.ndarray]:
        """The marginal map and the class token's row for each example, both (examples, rows, columns)."""
        pixels = torch.stack([torch.as_tensor(example["pixel_values"]) for example in examples])
        grid, was_training = self.backbone.grid((pixels.shape[2], pixels.shape[3])), self.model.training
        self.model.eval()
        with torch.no_grad(), self._tap.attached():
            self._run(pixels)
            marginal, class_token = self._maps(self._tap.weights(grid))
        self.model.train(was_training)
        return marginal.view(-1, *grid).cpu().numpy(), class_token.view(-1, *grid).cpu().numpy()

    @contextmanager
    def stepping(self, batch: Batch) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(super().stepping(batch))
            stack.enter_context(class_token_only(self.backbone, all_queries="heatmap" in batch))
            if self._frozen and "frozen_output" in batch:
                stack.enter_context(self._frozen.skipped(batch["frozen_output"].to(self.args.device)))
            yield

    def _forward(self, model: Any, batch: Batch) -> tuple[Any, Tensor | None]:
        """The model's output, and its last layer's attention if the batch has heatmaps."""
        pixels = batch["pixel_values"]
        if self._frozen:
            self._frozen.evaluate()
        if "heatmap" not in batch:
            return model(pixel_values=pixels), None
        grid = self.backbone.grid(pixels.shape[2:])
        if batch["heatmap"].shape[1:] not in (grid, (grid[0] * grid[1],)):
            raise GazeError(f"A heatmap is {tuple(batch['heatmap'].shape[1:])}, but the model's grid is {grid}.")
        with self._tap.attached():
            return model(pixel_values=pixels), self._tap.weights(grid)

    def _maps(self, attention: Tensor) -> tuple[Tensor, Tensor]:
        marginal = marginalize_attention(attention, self.backbone.prefix_tokens)
        if not self.backbone.reads_class_token:
            return marginal, marginal
        return marginal, marginalize_attention(attention[:, :, :1], self.backbone.prefix_tokens)

    def _run(self, pixels: Tensor) -> Any:
        with fast_linear(self.model), self.accelerator.autocast():
            return self.model(**self._prepare_inputs({"pixel_values": pixels}))


def no_gaze_error(alpha: float) -> GazeError:
    return GazeError(f"--alpha is {alpha}, but no training image has gaze. Add fixations.csv, or train with --alpha 0.")


def _has_gaze(row: Mapping[str, Any]) -> bool:
    return row.get("heatmap") is not None and bool(np.any(np.asarray(row["heatmap"])))
