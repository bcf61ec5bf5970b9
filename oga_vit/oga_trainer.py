"""The trainer of OGA-ViT."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gaze_core.data.cohort import Cohort
from gaze_core.data.controls import Averaged, gaze_sources
from gaze_core.errors import GazeError
from gaze_core.training.cpu import fast_linear
from gaze_core.training.examples import Examples
from gaze_core.training.terms import Batch, Terms, mean_of
from gaze_core.training.trainer import GazeTrainer
from oga_vit.alignment import Alignment
from oga_vit.attention import AttentionTap, class_token_only, eager_attention
from oga_vit.augmentation import blurred, draw_views, viewed
from oga_vit.backbones import Backbone
from oga_vit.bias import refit_bias, refittable_bias
from oga_vit.frozen import FrozenLayers
from oga_vit.loss import correlation, oga_loss
from oga_vit.oga_config import OGATrainingArguments
from oga_vit.patches import blanked_undrawn, draw_patches, only_drawn
from oga_vit.targets import Targets

_MEANS_OVER_GAZE = ("alignment_loss", "order_loss", "gaze_cc", "class_token_gaze_cc")
_FEW_TOKENS = 300  # Up to here, a CPU's fused bf16 attention saves little memory, and its backward pass is slower.


class OGATrainer(GazeTrainer):
    """Trains a stock vision transformer on (1 − α) · CE + α · L_AA. The model's class and weights' names stay stock.

    A batch holds `pixel_values`, `labels` and `heatmap` (batch, rows, columns), all zeros for an image without gaze.
    """

    Arguments = OGATrainingArguments

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.backbone = Backbone(self.model)
        self._alignment = Alignment(self.backbone, self.args)
        layers, aligned = self.backbone.layers, min(self.args.aligned_layers, self.backbone.alignable_layers)
        self._taps = [AttentionTap(self.backbone, layer) for layer in layers[-aligned:]]
        self._mean_heatmap: Tensor | None = None
        self._frozen: FrozenLayers | None = None
        if self.args.trainable_layers is not None:
            count = min(self.backbone.freeze_below(self.args.trainable_layers), len(layers) - aligned)
            self._frozen = FrozenLayers(self.backbone, count) if count else None

    def train(self, *args: Any, **kwargs: Any) -> Any:
        bias = refittable_bias(self) if self.args.refits_bias else None
        output = super().train(*args, **kwargs)
        if bias is not None:
            refit_bias(self, bias)
        return output

    def own_learning_rates(self) -> dict[Tensor, float]:
        decay, depths = self.args.layer_decay, self.backbone.depths().items()
        lower = {one: self.args.learning_rate * decay**depth for one, depth in depths if depth and decay < 1}
        return lower | super().own_learning_rates()

    def terms(self, model: Any, batch: Batch, counts: Terms) -> tuple[Any, Terms]:
        outputs, attentions = self._forward(model, batch)
        terms = {"label_loss": self.label_loss(outputs.logits, batch, counts)}
        if attentions:
            terms |= self._alignment.terms(attentions, batch, counts["alignment_loss"])
        if attentions and not model.training:
            for name, found in zip(_MEANS_OVER_GAZE[2:], self._alignment.maps(attentions[-1]), strict=True):
                terms[name] = mean_of(correlation(found, batch["heatmap"].flatten(1)).sum(), counts[name])
        return outputs, terms

    def combine(self, terms: Mapping[str, Tensor]) -> Tensor:
        zero = torch.zeros_like(terms["label_loss"])
        alignment = terms.get("alignment_loss", zero) + self.args.order_weight * terms.get("order_loss", zero)
        return oga_loss(terms["label_loss"], alignment, self.args.alpha)

    def counts(self, batch: Batch) -> Terms:
        counts = super().counts(batch)
        if "heatmap" in batch:
            counts |= dict.fromkeys(_MEANS_OVER_GAZE, batch["heatmap"].flatten(1).any(1).sum())
        return counts

    def examples(self, cohort: Cohort, purpose: str) -> Examples:
        examples, args = super().examples(cohort, purpose), self.args
        grid, training = self.backbone.grid(examples.size), self.training_cohort or cohort
        is_test = purpose == "test"  # Test gaze is only compared with, so it is each image's own, pooled plainly.
        sources = gaze_sources("own" if is_test else args.gaze, cohort, training, args.seed)
        if any(sources):
            targets = Targets(grid) if is_test else Targets.for_training(args, self.backbone, grid, training)
            examples.columns |= {name: Averaged(sources, *column) for name, column in targets.columns().items()}
        if purpose == "train":
            self._take_in_gaze(examples.columns["heatmap"][row] for row, cases in enumerate(sources) if cases)
        if self._frozen and not (purpose == "train" and args.varies_images):
            precision = self.accelerator.native_amp and self.accelerator.mixed_precision
            manner = f"{self.processing_class.image_mean} {self.processing_class.image_std} {precision}"
            examples.columns["frozen_output"] = self._frozen.outputs(examples, self._run, manner)
        return examples

    def get_train_dataloader(self) -> Any:
        rows = self.train_dataset
        if self.training_cohort is None and hasattr(rows, "__len__"):
            if self.args.gaze not in ("own", "none") or self.args.experts_only or self.args.weigh_by_duration:
                raise GazeError("gaze, experts_only and weigh_by_duration need readings. Train on load_data's rows.")
            self._take_in_gaze(rows[row].get("heatmap", 0) for row in range(len(rows)))
        return super().get_train_dataloader()

    def training_step(self, model: Any, inputs: Batch, *args: Any, **kwargs: Any) -> Tensor:
        batch = self._varied(self._prepare_inputs(inputs)) if self.args.varies_images else inputs
        model.train()
        return super().training_step(model, batch, *args, **kwargs)

    def attention_maps(self, examples: Sequence[Mapping[str, Any]]) -> tuple[np.ndarray, np.ndarray]:
        """The marginal map and the class token's row for each example, both (examples, rows, columns)."""
        pixels = torch.stack([torch.as_tensor(example["pixel_values"]) for example in examples])
        grid, was_training = self.backbone.grid((pixels.shape[2], pixels.shape[3])), self.model.training
        self.model.eval()
        with torch.no_grad(), self._taps[-1].attached():
            self._run(pixels)
            marginal, class_token = self._alignment.maps(self._taps[-1].weights(grid))
        self.model.train(was_training)
        return marginal.view(-1, *grid).cpu().numpy(), class_token.view(-1, *grid).cpu().numpy()

    @contextmanager
    def stepping(self, batch: Batch) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(super().stepping(batch))
            stack.enter_context(class_token_only(self.backbone, all_queries="heatmap" in batch))
            if self.model.training and self._is_quicker_unfused(batch):
                stack.enter_context(eager_attention(self.model))
            if "drawn" in batch:
                stack.enter_context(only_drawn(self.backbone, batch["drawn"]))
            if self._frozen and "frozen_output" in batch:
                stack.enter_context(self._frozen.skipped(batch["frozen_output"].to(self.args.device)))
            yield

    def _varied(self, batch: Batch) -> Batch:
        """The batch as this step sees it: cropped, flipped, and cut down to some of its patches."""
        args, pixels, grid = self.args, batch["pixel_values"], self._grid(batch)
        if self._mean_heatmap is not None:
            own = batch["heatmap"]
            batch = {**batch, "guide": torch.where(own.any((1, 2), keepdim=True), own, self._mean_heatmap)}
        if args.min_crop < 1 or args.flip:
            batch = viewed(batch, *draw_views(len(pixels), args.min_crop, args.flip, pixels.device), grid)
        if args.patch_share == 1:
            return batch
        guide = batch.get("guide", batch.get("heatmap")) if args.gaze != "none" else None
        guide = pixels.new_zeros(len(pixels), *grid) if guide is None else guide.view(-1, *grid)
        count = max(1, round(args.patch_share * grid[0] * grid[1]))
        decoys = 0 if self.backbone.is_windowed else int(args.decoy_share * count)
        drawn = draw_patches(blurred(guide, args.patch_blur).flatten(1), count, decoys, args.patch_power)
        if self.backbone.is_windowed:
            return {**batch, "pixel_values": blanked_undrawn(batch["pixel_values"], drawn, grid)}
        return {**batch, "drawn": drawn}

    def _is_quicker_unfused(self, batch: Batch) -> bool:
        rows, columns = self._grid(batch)
        tokens = batch["drawn"].patches.shape[1] if "drawn" in batch else rows * columns
        return self.args.bf16 and self.args.device.type == "cpu" and tokens <= _FEW_TOKENS

    def _forward(self, model: Any, batch: Batch) -> tuple[Any, list[Tensor]]:
        """The model's output and, if the batch has heatmaps, the attention of each aligned layer."""
        pixels = batch["pixel_values"]
        if self._frozen:
            self._frozen.evaluate()
        if "heatmap" not in batch:
            return model(pixel_values=pixels), []
        grid, all_queries = self._grid(batch), self._alignment.needs_all_queries or not model.training
        with ExitStack() as stack:
            for tap in self._taps:
                stack.enter_context(tap.attached())
            return model(pixel_values=pixels), [tap.weights(grid, all_queries) for tap in self._taps]

    def _grid(self, batch: Batch) -> tuple[int, int]:
        grid = self.backbone.grid(batch["pixel_values"].shape[2:])
        if "heatmap" in batch and batch["heatmap"].shape[1:] != grid:
            raise GazeError(f"A heatmap is {tuple(batch['heatmap'].shape[1:])}, but the model's grid is {grid}.")
        return grid

    def _run(self, pixels: Tensor) -> Any:
        with fast_linear(self.model), self.accelerator.autocast():
            return self.model(**self._prepare_inputs({"pixel_values": pixels}))

    def _take_in_gaze(self, heatmaps: Iterable[Any]) -> None:
        """Require gaze where it is aligned with, and keep its mean where patches are drawn by that."""
        args = self.args
        maps = (torch.as_tensor(one, dtype=torch.float32) for one in heatmaps if np.asarray(one).any())
        needs_mean = args.patch_by_mean and args.patch_share < 1 and args.gaze != "none"
        first = next(maps, None) if args.alpha or needs_mean else None
        if first is None and args.alpha:
            raise no_gaze_error(args)
        if first is not None and needs_mean:
            total = sum(maps, first)
            self._mean_heatmap = (total / total.sum()).to(args.device)


def no_gaze_error(args: OGATrainingArguments) -> GazeError:
    whose, file = ("an expert's gaze", "experts to readers.csv") if args.experts_only else ("gaze", "fixations.csv")
    return GazeError(f"--alpha is {args.alpha}, but no training image has {whose}. Add {file}, or pass --alpha 0.")
