"""OGA-ViT as a recipe's method."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, ViTImageProcessorPil

from gaze_core.data.cache import Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.splits import Split
from gaze_core.scores import GAZE_AGREEMENT
from gaze_core.training.arguments import flag
from gaze_core.training.pretrained import pretrained_classifier, pretrained_config
from gaze_core.training.processing import as_size, plain_processor, processor_size
from gaze_vit.methods import ATTENTION_MAPS, Method
from oga_vit.backbones import SUPPORTED, backbone_of, patch_grid, reads_class_token, require_supported
from oga_vit.modeling_oga_vit import OGAViT
from oga_vit.oga_config import OGATrainingArguments
from oga_vit.oga_trainer import OGATrainer
from oga_vit.snapshots import AttentionSnapshots


@dataclass
class OGA(OGATrainingArguments, Method):
    Trainer = OGATrainer
    model_types = SUPPORTED
    gaze_flags = ("alpha",)

    model_name_or_path: str = flag("google/vit-base-patch16-224-in21k", "A ViT, DeiT, BEiT, DINOv2 or Swin.")
    image_size: list[int] | None = flag(None, "HEIGHTxWIDTH of the input, if it differs from the model's own.")

    @property
    def size(self) -> Size:
        return processor_size(self._processor)

    def build(self, cohort: Cohort, split: Split) -> tuple[PreTrainedModel, ViTImageProcessorPil]:
        if self.alpha and not cohort.has_gaze[split.train].any():
            raise self.no_gaze_error()
        model = pretrained_classifier(self.model_name_or_path, cohort.classes)
        backbone_of(model).resize(self.size)
        return model, self._processor

    def begin_run(self, trainer: OGATrainer, cohort: Cohort, split: Split) -> None:
        """Follow the attention on the most viewed validation image, or else training image."""
        part = cohort.select(split.validation if cohort.has_gaze[split.validation].any() else split.train)
        if part.has_gaze.any():
            example = trainer.examples(part.select([int(np.argmax([len(case.xy) for case in part.cases]))]), "test")[0]
            trainer.add_callback(AttentionSnapshots(trainer.attention_maps, example, self.folder))

    def measures(self, validation: Cohort) -> tuple[str, ...]:
        is_aligned = self.gaze != "none" and validation.has_gaze.any()
        return *super().measures(validation), *(("alignment_loss", *GAZE_AGREEMENT) if is_aligned else ())

    @property
    def rivals(self) -> Mapping[str, Mapping[str, Any]]:
        """A twin that drops patches keeps random ones, and is too easy to beat."""
        return {"all-patches": {"patch_share": 1}} if self.patch_share < 1 else {}

    @staticmethod
    def predictor(model: PreTrainedModel) -> nn.Module:
        return OGAViT(model, aligned_layers=0)

    @staticmethod
    def maps(config: PreTrainedConfig, size: Size) -> tuple[tuple[str, ...], tuple[int, int]]:
        names = ATTENTION_MAPS if reads_class_token(config) else ("integrated_gradients", "marginal")
        return names, patch_grid(config, size)

    @cached_property
    def _processor(self) -> ViTImageProcessorPil:
        config = pretrained_config(self.model_name_or_path)
        require_supported(config)
        processor = plain_processor(config, size=as_size(self.image_size) if self.image_size else None)
        patch_grid(config, processor_size(processor))  # A wrong size is refused before any image is decoded.
        return processor


METHOD = OGA
