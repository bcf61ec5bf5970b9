"""OGA-ViT as a recipe's method."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gaze_core.data.cache import Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.splits import Split
from gaze_core.training.processing import as_size, plain_processor, processor_size
from gaze_vit.methods.base import Method
from gaze_vit.methods.pretrained import pretrained_classifier, pretrained_config
from oga_vit.backbones import Backbone, patch_grid, require_supported
from oga_vit.oga_config import OGATrainingArguments
from oga_vit.oga_trainer import OGATrainer, no_gaze_error
from oga_vit.snapshots import AttentionSnapshots


@dataclass
class OGARecipeArguments(OGATrainingArguments):
    model_name_or_path: str = field(
        default="google/vit-base-patch16-224-in21k", metadata={"help": "A ViT, DeiT, BEiT, DINOv2 or Swin."}
    )
    image_size: list[int] | None = field(
        default=None, metadata={"help": "HEIGHTxWIDTH of the input, if it differs from the model's own."}
    )


class OGA(Method):
    Arguments = OGARecipeArguments
    Trainer = OGATrainer

    @property
    def size(self) -> Size:
        return processor_size(self._processor)

    def build(self, cohort: Cohort, split: Split) -> tuple[Any, Any]:
        if self.args.alpha and not cohort.has_gaze[split.train].any():
            raise no_gaze_error(self.args)
        processor = self._processor
        model = pretrained_classifier(self.args.model_name_or_path, cohort.classes)
        Backbone(model).resize(self.size)
        return model, processor

    def callbacks(self, trainer: Any, validation: Cohort) -> list[Any]:
        part = validation if validation.has_gaze.any() else trainer.training_cohort
        if not part.has_gaze.any():
            return []
        most_viewed = part.select([int(np.argmax([len(case.xy) for case in part.cases]))])
        return [AttentionSnapshots(trainer, trainer.examples(most_viewed, "test")[0])]

    @cached_property
    def _processor(self) -> Any:
        config = pretrained_config(self.args.model_name_or_path)
        require_supported(config)
        processor = plain_processor(config, size=as_size(self.args.image_size) if self.args.image_size else None)
        patch_grid(config, processor_size(processor))  # A wrong size is refused before any image is decoded.
        return processor


METHOD = OGA
