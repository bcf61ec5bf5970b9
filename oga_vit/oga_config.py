"""The settings of `OGATrainer`."""

from dataclasses import dataclass, field
from typing import Any

from gaze_core.errors import GazeError
from gaze_core.training.arguments import GazeTrainingArguments

CHECKPOINTING = next(
    name for name in ("activation_checkpointing", "gradient_checkpointing") if hasattr(GazeTrainingArguments, name)
)
"""The flag's name, which differs between the supported versions of transformers."""
_CHOICES = {"align": ("all", "class_token", "both"), "heads_for": (None, "reader", "role")}
_SHARES = ("patch_share", "min_crop", "layer_decay")


def _flag(default: Any, about: str) -> Any:
    return field(default=default, metadata={"help": about})


@dataclass
class OGATrainingArguments(GazeTrainingArguments):
    """Trainer's settings and OGA's. The defaults are the paper's method."""

    alpha: float = _flag(0.05, "The weight of the alignment loss, from 0 to 1.")
    trainable_layers: int | None = _flag(None, "Train only this many top layers. The frozen ones run once an image.")
    layer_decay: float = _flag(1.0, "Each layer's learning rate is this share of the next one's.")
    align: str = _flag("all", "Whose attention is aligned: all (queries), class_token, or both.")
    aligned_layers: int = _flag(1, "How many of the top layers are aligned.")
    blur: float = _flag(0.0, "Blur the heatmap that attention is aligned with. This is σ, in patches.")
    weigh_by_duration: bool = _flag(False, "Count each fixation by its duration.")
    experts_only: bool = _flag(False, "Use only the gaze of readers whose role is expert.")
    order_weight: float = _flag(0.0, "Also align attention between patches with saccades, at this weight within L_AA.")
    heads_for: str | None = _flag(None, "Give each reader, or each role, attention heads of its own.")
    patch_share: float = _flag(1.0, "Train on this share of each image's patches, drawn anew by gaze at each step.")
    patch_blur: float = _flag(1.0, "The σ, in patches, of the heatmap that patches are drawn by.")
    patch_power: float = _flag(1.0, "The power of that heatmap. Above 1, stray fixations are drawn less often.")
    patch_by_mean: bool = _flag(False, "An image without gaze draws its patches by the mean heatmap, not evenly.")
    decoy_share: float = _flag(0.0, "The share of drawn patches that come from where nobody looked on another image.")
    refit_bias: bool = _flag(False, "After training on some patches, fit the classifier's bias on whole images.")
    min_crop: float = _flag(1.0, "Train on random crops whose sides are at least this share of the image's.")
    flip: bool = _flag(False, "Mirror half of the training images, with their gaze.")

    def __post_init__(self) -> None:
        for name, is_valid, cure in (
            ("alpha", 0 <= self.alpha <= 1, "a number from 0 to 1; the paper's is 0.05"),
            ("aligned_layers", self.aligned_layers >= 1, "1 or more"),
            ("align", self.align in _CHOICES["align"], "all, class_token or both"),
            ("heads_for", self.heads_for in _CHOICES["heads_for"], "reader or role"),
            ("decoy_share", 0 <= self.decoy_share < 1, "0 or more, and less than 1"),
            ("patch_power", 0 < self.patch_power <= 100, "more than 0, up to 100"),
            *((name, 0 < getattr(self, name) <= 1, "more than 0, up to 1") for name in _SHARES),
            *((name, getattr(self, name) >= 0, "0 or more") for name in ("blur", "patch_blur", "order_weight")),
        ):
            if not is_valid:
                raise GazeError(f"--{name} is {getattr(self, name)}. Give {cure}.")
        if self.gaze == "none":
            self.alpha = 0.0
        if self.trainable_layers is not None and self.trainable_layers < (self.aligned_layers if self.alpha else 0):
            raise GazeError(
                f"--trainable_layers is {self.trainable_layers}. Give at least --aligned_layers "
                f"({self.aligned_layers}), or 0 with --alpha 0 to train the classifier alone."
            )
        super().__post_init__()
        if given := getattr(self, f"{CHECKPOINTING}_kwargs"):  # The reentrant kind would detach the attention.
            setattr(self, f"{CHECKPOINTING}_kwargs", given | {"use_reentrant": False})

    @property
    def refits_bias(self) -> bool:
        return self.refit_bias and self.patch_share < 1

    @property
    def varies_images(self) -> bool:
        """Whether training sees an image differently at each step."""
        return self.patch_share < 1 or self.min_crop < 1 or self.flip
