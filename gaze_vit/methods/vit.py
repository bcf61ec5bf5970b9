"""FOI-ViT's control as a recipe's method: the same transformer, trained from scratch on every patch."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch

from foi_vit import FOIViTConfig, FOIViTForImageClassification, image_processor
from gaze_core.data.cache import Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.splits import Split
from gaze_core.errors import GazeError
from gaze_core.training.arguments import GazeTrainingArguments
from gaze_core.training.processing import as_size
from gaze_core.training.trainer import GazeTrainer
from gaze_vit.methods.base import Method


def config_flag(name: str, meaning: str) -> Any:
    """A flag that sets the `FOIViTConfig` field of that name, and has its default."""
    default = getattr(FOIViTConfig, name)
    metadata = {"help": meaning}
    if isinstance(default, tuple):
        return field(default_factory=lambda: list(default), metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass
class TransformerArguments(GazeTrainingArguments):
    """The flags that FOI-ViT and its control share."""

    image_size: list[int] = config_flag("image_size", "HEIGHTxWIDTH, in multiples of the patch.")  # noqa: RUF009
    patch_size: int = config_flag("patch_size", "The side of a patch, in pixels.")
    hidden_size: int = config_flag("hidden_size", "The transformer's width.")
    num_hidden_layers: int = config_flag("num_hidden_layers", "The transformer's depth.")
    num_attention_heads: int = config_flag("num_attention_heads", "The attention heads in a layer.")
    head_dim: int = config_flag("head_dim", "The width of a head.")
    intermediate_size: int = config_flag("intermediate_size", "The width of a layer's MLP.")
    hidden_dropout_prob: float = config_flag("hidden_dropout_prob", "Dropout after attention and in the MLP.")
    embedding_dropout_prob: float = config_flag("embedding_dropout_prob", "Dropout on the tokens that enter.")

    def __post_init__(self) -> None:
        if len(self.image_size) not in (1, 2):
            raise GazeError(f"--image_size is {self.image_size}. Give HEIGHTxWIDTH, such as 500x1000.")
        self.image_size = list(as_size(self.image_size))
        super().__post_init__()

    def model_config(self, **more: Any) -> FOIViTConfig:
        settings = {name: getattr(self, name) for name in FOIViTConfig.__annotations__ if hasattr(self, name)}
        try:
            return FOIViTConfig(**settings | more)
        except ValueError as error:
            raise GazeError(str(error)) from None


@dataclass
class ViTArguments(TransformerArguments):
    gaze_overlay: bool = field(
        default=False, metadata={"help": "Draw the readers' gaze over each image, in training and at prediction."}
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.model_config()


class AdamTrainer(GazeTrainer):
    """Table I's optimizer: Adam, whose weight decay is an L2 penalty on every parameter. Trainer's own is AdamW."""

    @staticmethod
    def get_optimizer_cls_and_kwargs(args: Any, model: Any = None) -> tuple[Any, dict[str, Any]]:
        kind, settings = GazeTrainer.get_optimizer_cls_and_kwargs(args, model)
        return torch.optim.Adam if kind is torch.optim.AdamW else kind, settings

    def get_decay_parameter_names(self, model: Any) -> list[str]:
        return [name for name, _ in model.named_parameters()]


class ViT(Method):
    Arguments: ClassVar[type[TransformerArguments]] = ViTArguments
    Trainer = AdamTrainer

    @property
    def size(self) -> Size:
        return as_size(self.args.image_size)

    def build(self, cohort: Cohort, split: Split) -> tuple[Any, Any]:
        config = self.args.model_config(num_labels=len(cohort.classes), **self.config_entries(cohort, split))
        return FOIViTForImageClassification(config), image_processor(config)

    def config_entries(self, cohort: Cohort, split: Split) -> dict[str, Any]:
        """What the config holds apart from the transformer's shape."""
        return {"gaze_overlay": self.args.gaze_overlay}


METHOD = ViT
