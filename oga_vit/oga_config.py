"""The settings of `OGATrainer`."""

from dataclasses import dataclass

from transformers import PreTrainedConfig

from gaze_core.errors import GazeError, require_one_of
from gaze_core.training.arguments import GazeTrainingArguments, flag

_SHARES = ("patch_share", "min_crop", "layer_decay")


@dataclass
class OGATrainingArguments(GazeTrainingArguments):
    """Trainer's settings and OGA's. The defaults are the paper's method."""

    method = "oga"

    alpha: float = flag(0.05, "The weight of the alignment loss, from 0 to 1.")
    trainable_layers: int | None = flag(None, "Train only this many top layers. The frozen ones run once an image.")
    layer_decay: float = flag(1.0, "Each layer's learning rate is this share of the next one's.")
    align: str = flag("all", "Whose attention is aligned: all (queries), class_token, or both.")
    aligned_layers: int = flag(1, "How many of the top layers are aligned.")
    blur: float = flag(0.0, "Blur the heatmap that attention is aligned with. This is σ, in patches.")
    weigh_by_duration: bool = flag(False, "Count each fixation by its duration.")
    experts_only: bool = flag(False, "Use only the gaze of readers whose role is expert.")
    order_weight: float = flag(0.0, "Also align attention between patches with saccades, at this weight within L_AA.")
    heads_for: str | None = flag(None, "Give each reader, or each role, attention heads of its own.")
    patch_share: float = flag(1.0, "Train on this share of each image's patches, drawn anew by gaze at each step.")
    patch_blur: float = flag(1.0, "The σ, in patches, of the heatmap that patches are drawn by.")
    patch_power: float = flag(1.0, "The power of that heatmap. Above 1, stray fixations are drawn less often.")
    patch_by_mean: bool = flag(False, "An image without gaze draws its patches by the mean heatmap, not evenly.")
    decoy_share: float = flag(0.0, "The share of drawn patches that come from where nobody looked on another image.")
    refit_bias: bool = flag(False, "After training, fit the classifier's bias on whole images.")
    min_crop: float = flag(1.0, "Train on random crops whose sides are at least this share of the image's.")
    flip: bool = flag(False, "Mirror half of the training images, with their gaze.")

    def __post_init__(self) -> None:
        require_one_of(("all", "class_token", "both"), align=self.align)
        require_one_of((None, "reader", "role"), heads_for=self.heads_for)
        for name, is_valid, cure in (
            ("alpha", 0 <= self.alpha <= 1, "a number from 0 to 1; the paper's is 0.05"),
            ("aligned_layers", self.aligned_layers >= 1, "1 or more"),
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

    @property
    def uses_gaze(self) -> bool:
        return self.gaze != "none" and (self.alpha > 0 or self.patch_share < 1)

    @property
    def varies_images(self) -> bool:
        """Whether training sees an image differently at each step."""
        return self.patch_share < 1 or self.min_crop < 1 or self.flip

    def description(self, config: PreTrainedConfig, had_gaze: bool) -> list[str]:
        aligned = (
            "OGA-ViT: beside the labels, training rewarded attention that falls where the readers looked. The loss is "
            "(1 − α) · cross-entropy + α · alignment."
        )
        drawn = "Training saw a part of each image's patches, drawn by gaze."
        ways = [aligned] * (self.alpha > 0) + [drawn] * (self.patch_share < 1)
        return [*ways, "Prediction sees the whole image, and needs no gaze."] if self.uses_gaze and had_gaze else []

    def no_gaze_error(self) -> GazeError:
        whose, file = ("an expert's gaze", "experts to readers.csv") if self.experts_only else ("gaze", "fixations.csv")
        return GazeError(f"--alpha is {self.alpha}, but no training image has {whose}. Add {file}, or pass --alpha 0.")
