"""The trainer of OGA-ViT."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np
import torch
from accelerate.utils import convert_to_fp32
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import TrainingArguments
from transformers.modeling_outputs import ImageClassifierOutput
from transformers.trainer_utils import TrainOutput

from gaze_core.data.cohort import Cohort
from gaze_core.data.guidance import Guidance, MeanMaps
from gaze_core.errors import GazeError
from gaze_core.scores import GAZE_AGREEMENT, classes_of
from gaze_core.training.cpu import fast_linear
from gaze_core.training.examples import Examples
from gaze_core.training.losses import IGNORED, Batch, Losses, mean_of
from gaze_core.training.scoped import reusing_memory
from gaze_core.training.trainer import GazeTrainer
from oga_vit.alignment import Alignment
from oga_vit.attention import ALL_TOKENS
from oga_vit.augmentation import augmented, telling_mean
from oga_vit.backbones import backbone_of, patch_grid
from oga_vit.bias import best_shift
from oga_vit.frozen import FrozenOutputs, frozen_digest
from oga_vit.loss import correlation, oga_loss
from oga_vit.modeling_oga_vit import OGAViT
from oga_vit.oga_config import OGATrainingArguments
from oga_vit.targets import Targets


class OGATrainer(GazeTrainer):
    """Trains a stock vision transformer on (1 − α) · CE + α · L_AA. `model` stays stock, and `network` runs it.

    A batch holds `pixel_values`, `labels` and `heatmap` (batch, rows, columns), all zeros for an image without gaze.
    """

    Arguments = OGATrainingArguments
    args: OGATrainingArguments

    def losses(self, model: nn.Module, batch: Batch, counts: Losses) -> tuple[ImageClassifierOutput, Losses]:
        is_training, drawn = self.model.training, None
        if "heatmap" in batch and batch["heatmap"].shape[1:] != (grid := self.backbone.grid(batch["pixel_values"])):
            raise GazeError(f"A heatmap is {tuple(batch['heatmap'].shape[1:])}, but the model's grid is {grid}.")
        if is_training and self.args.varies_images:
            batch, drawn = augmented(batch, self.args, self.backbone, self._mean_heatmap)
        queries = None if "heatmap" not in batch else self._alignment.queries if is_training else ALL_TOKENS
        with self.accelerator.autocast():
            network = model if model is self._in_training else self.network
            outputs = convert_to_fp32(network(batch["pixel_values"], queries, drawn, batch.get("frozen_output")))
        losses = {"label_loss": self.label_loss(outputs, batch["labels"], counts["label_loss"])}
        if outputs.attentions:
            losses |= self._alignment.losses(outputs.attentions, batch, drawn, counts["alignment_loss"])
        if outputs.attentions and not is_training:
            for name, found in zip(GAZE_AGREEMENT, self._alignment.maps(outputs.attentions[-1]), strict=True):
                losses[name] = mean_of(correlation(found, batch["heatmap"].flatten(1)).sum(), counts[name])
        return outputs, losses

    def total_loss(self, losses: Losses) -> Tensor:
        alignment = losses.get("alignment_loss", 0) + self.args.order_weight * losses.get("order_loss", 0)
        return oga_loss(losses["label_loss"], alignment, self.args.alpha)

    def counts(self, batch: Batch) -> Losses:
        names = ("alignment_loss", "order_loss", *GAZE_AGREEMENT) if "heatmap" in batch else ()
        return super().counts(batch) | {name: batch["heatmap"].flatten(1).any(1).sum() for name in names}

    def prepare_model(self) -> None:
        super().prepare_model()
        args, self.backbone = self.args, backbone_of(self.model)
        aligned = min(args.aligned_layers, self.backbone.alignable_layers)
        frozen = 0 if args.trainable_layers is None else self.backbone.freeze_below(args.trainable_layers)
        self.network = OGAViT(self.model, aligned, min(frozen, len(self.backbone.layers) - aligned))
        self._alignment, self._frozen_digest = Alignment(self.backbone, args), ""
        self._in_training: nn.Module | None = None
        self._mean_heatmap: Tensor | None = None

    def set_initial_training_values(self, args: TrainingArguments, dataloader: DataLoader) -> Any:
        """Training begins, and steps through `model_wrapped`: the network, shared among the processes."""
        if self.args.refit_bias and not (self._bias is not None and hasattr(self.train_dataset, "__len__")):
            raise GazeError("refit_bias needs a linear classifier that trains, and data with a length. Turn it off.")
        self.model_wrapped = self._in_training = self.accelerator.prepare_model(copy(self.network))
        return super().set_initial_training_values(args, dataloader)

    def train(self, *args: Any, **kwargs: Any) -> TrainOutput:
        with reusing_memory():
            output = super().train(*args, **kwargs)
            if self.args.refit_bias and self._bias is not None:
                self._bias.data += self._bias.new_tensor(best_shift(*self._training_logits()))
        return output

    def own_learning_rates(self) -> dict[Tensor, float]:
        decay, depths = self.args.layer_decay, self.backbone.depths().items()
        lower = {one: self.args.learning_rate * decay**depth for one, depth in depths if depth and decay < 1}
        return lower | super().own_learning_rates()

    def examples(self, cohort: Cohort, part: str) -> Examples:
        examples, args, training = super().examples(cohort, part), self.args, self.training_cases or cohort
        grid, heads = (
            patch_grid(self.model.config, examples.size),
            self.backbone.layers[-1].attention.num_attention_heads,
        )
        # Test gaze is only compared with, so it is each image's own, pooled plainly.
        sources = Guidance("own" if part == "test" else args.gaze, training, args.seed).sources(cohort)
        if any(sources):
            targets = Targets(grid) if part == "test" else Targets.for_training(args, heads, grid, training)
            examples.columns |= {name: MeanMaps(sources, *column) for name, column in targets.columns().items()}
        if part == "train":
            self._take_in_gaze(
                (examples.columns["heatmap"][n], cohort.labels[n]) for n, cases in enumerate(sources) if cases
            )
        if self.network.frozen_layers and not (part == "train" and args.varies_images):
            self._frozen_digest = self._frozen_digest or frozen_digest(self.network)
            precision = self.accelerator.native_amp and self.accelerator.mixed_precision
            digest = f"{self._frozen_digest} {self.processing_class.image_mean} {self.processing_class.image_std}"
            examples.columns["frozen_output"] = FrozenOutputs(examples, self._run_frozen, f"{digest} {precision}")
        return examples

    def get_train_dataloader(self) -> DataLoader:
        loader, rows = super().get_train_dataloader(), self.train_dataset
        if self.training_cases is None and hasattr(rows, "__len__"):
            if self.args.gaze not in ("own", "none") or self.args.experts_only or self.args.weigh_by_duration:
                raise GazeError("gaze, experts_only and weigh_by_duration need readings. Train on load_data's rows.")
            self._take_in_gaze(
                (row.get("heatmap", 0), row["labels"]) for row in map(rows.__getitem__, range(len(rows)))
            )
        return loader

    def attention_maps(self, pixel_values: ArrayLike) -> tuple[Tensor, Tensor]:
        """The marginal map and the class token's row for one (3, height, width) image, both (rows, columns)."""
        with self._inferring():
            pixels = self.normalized({"pixel_values": torch.as_tensor(pixel_values)[None]})["pixel_values"]
            attention = self.network(pixels).attentions[-1]
        marginal, class_token = (one.view(self.backbone.grid(pixels)).cpu() for one in self._alignment.maps(attention))
        return marginal, class_token

    @property
    def _bias(self) -> Tensor | None:
        bias = getattr(self.model.classifier, "bias", None)
        return bias if bias is not None and bias.requires_grad else None

    def _training_logits(self) -> tuple[np.ndarray, np.ndarray]:
        """The logits on the whole training images, and their labels."""
        found = []
        for batch in map(self.normalized, self.get_test_dataloader(self.train_dataset)):
            with self._inferring():
                logits = self.network(batch["pixel_values"], None, None, batch.get("frozen_output")).logits
            found.append(self.accelerator.gather_for_metrics((logits.float(), batch["labels"])))
        logits, labels = (torch.cat(column).cpu() for column in zip(*found, strict=True))
        return logits[labels != IGNORED].numpy(), labels[labels != IGNORED].numpy()

    def _run_frozen(self, pixels: Tensor) -> Tensor:
        with self._inferring():
            return self.network.below_trained_layers(self.normalized({"pixel_values": pixels})["pixel_values"])

    @contextmanager
    def _inferring(self) -> Iterator[None]:
        """Each training step turns training on again."""
        self.network.eval()
        with torch.no_grad(), fast_linear(self.model), self.accelerator.autocast():
            yield

    def _take_in_gaze(self, labelled: Iterable[tuple[ArrayLike, Any]]) -> None:
        """Require gaze where it is aligned with, and keep its mean where patches are drawn by that."""
        args = self.args
        maps = ((torch.as_tensor(one, dtype=torch.float32), label) for one, label in labelled if np.asarray(one).any())
        needs_mean = args.patch_by_mean and args.patch_share < 1 and args.gaze != "none"
        first = next(maps, None) if args.alpha or needs_mean else None
        if first is None and args.alpha:
            raise args.no_gaze_error()
        if first is not None and needs_mean:
            heatmaps, labels = zip(first, *maps, strict=True)
            # What tells two classes apart may lie anywhere if neither has gaze.
            is_of_all = len(np.unique(labels)) >= len(classes_of(self.model.config)) - 1
            self._mean_heatmap = telling_mean(torch.stack(heatmaps).to(args.device), args) if is_of_all else None
