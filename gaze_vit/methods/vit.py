"""FOI-ViT's control as a recipe's method: the same transformer, trained from scratch on every patch."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, TrainingArguments, ViTImageProcessorPil

from foi_vit import FOIViTConfig, FOIViTForImageClassification, image_processor
from gaze_core.data.cache import Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.splits import Split
from gaze_core.errors import GazeError
from gaze_core.training.arguments import flag
from gaze_core.training.processing import as_size
from gaze_core.training.trainer import GazeTrainer
from gaze_vit.methods import ATTENTION_MAPS, Method


class AdamTrainer(GazeTrainer):
    """Table I's optimizer: Adam, whose weight decay is an L2 penalty on every parameter. Trainer's own is AdamW."""

    @staticmethod
    def get_optimizer_cls_and_kwargs(args: TrainingArguments, model: PreTrainedModel | None = None) -> tuple[Any, Any]:
        kind, settings = GazeTrainer.get_optimizer_cls_and_kwargs(args, model)
        return torch.optim.Adam if kind is torch.optim.AdamW else kind, settings

    def get_decay_parameter_names(self, model: nn.Module) -> list[str]:
        return [name for name, _ in model.named_parameters()]


@dataclass
class Baseline(Method):
    """One of the paper's baselines, which see gaze only where it is drawn over the image."""

    Trainer = AdamTrainer
    gaze_flags = ("gaze_overlay",)

    gaze_overlay: bool = flag(False, "Draw the readers' gaze over each image, in training and at prediction.")

    @property
    def uses_gaze(self) -> bool:
        return self.gaze_overlay and self.gaze != "none"

    @property
    def needs_gaze_to_predict(self) -> bool:
        return self.uses_gaze and self.gaze != "mean"


@dataclass
class Transformer(Method):
    """What FOI-ViT and its control share. A flag with the name of a `FOIViTConfig` field sets that field."""

    Trainer = AdamTrainer
    model_types = (FOIViTConfig.model_type,)

    image_size: list[int] = flag(FOIViTConfig.image_size, "HEIGHTxWIDTH, in multiples of the patch.")
    patch_size: int = flag(FOIViTConfig.patch_size, "The side of a patch, in pixels.")
    hidden_size: int = flag(FOIViTConfig.hidden_size, "The transformer's width.")
    num_hidden_layers: int = flag(FOIViTConfig.num_hidden_layers, "The transformer's depth.")
    num_attention_heads: int = flag(FOIViTConfig.num_attention_heads, "The attention heads in a layer.")
    head_dim: int = flag(FOIViTConfig.head_dim, "The width of a head.")
    intermediate_size: int = flag(FOIViTConfig.intermediate_size, "The width of a layer's MLP.")
    hidden_dropout_prob: float = flag(FOIViTConfig.hidden_dropout_prob, "Dropout after attention and in the MLP.")
    embedding_dropout_prob: float = flag(FOIViTConfig.embedding_dropout_prob, "Dropout on the tokens that enter.")

    @property
    def size(self) -> Size:
        return as_size(self.image_size)

    def model_config(self, **more: Any) -> FOIViTConfig:
        settings = {name: getattr(self, name) for name in FOIViTConfig.__annotations__ if hasattr(self, name)}
        settings["image_size"] = self.size
        try:
            return FOIViTConfig(**settings | more)
        except ValueError as error:
            raise GazeError(str(error)) from None

    def new_model(self, cohort: Cohort, **entries: Any) -> tuple[PreTrainedModel, ViTImageProcessorPil]:
        config = self.model_config(num_labels=len(cohort.classes), **entries)
        return FOIViTForImageClassification(config), image_processor(config)

    @staticmethod
    def maps(config: PreTrainedConfig, size: Size) -> tuple[tuple[str, ...], tuple[int, int]]:
        return ATTENTION_MAPS, config.grid


@dataclass
class ViT(Transformer, Baseline):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.model_config()

    def build(self, cohort: Cohort, split: Split) -> tuple[PreTrainedModel, ViTImageProcessorPil]:
        return self.new_model(cohort, gaze_overlay=self.gaze_overlay)


METHOD = ViT
