"""Trainer's settings, those that every method shares, and what a method's settings say about it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar

import torch
from transformers import PreTrainedConfig, TrainingArguments

from gaze_core.data.guidance import GAZE_MODES, MAP_CONTROLS, has_overlay
from gaze_core.errors import GazeError, require_one_of
from gaze_core.scores import LOWER_IS_BETTER

_SIGNED = ("max_steps", "local_rank", "num_train_epochs")
_COUNTS = ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps")
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys((*_COUNTS, "eval_accumulation_steps"), (1, 2**31)),
    **dict.fromkeys(("seed", "data_seed"), (0, 2**32 - 1)),
    **dict.fromkeys(("adam_beta1", "adam_beta2"), (0, 0.999999)),
    "label_smoothing_factor": (0, 1),
    "num_train_epochs": (-1, 10**6),
}


def flag(default: Any, about: str) -> Any:
    """A field of a dataclass of settings, with its line in `--list_flags`. A tuple stands for a list."""
    if isinstance(default, tuple):
        return field(default_factory=lambda: list(default), metadata={"help": about})
    return field(default=default, metadata={"help": about})


@dataclass
class GazeTrainingArguments(TrainingArguments):
    """`TrainingArguments` for `GazeTrainer`. A method's subclass adds its settings, and says what they mean."""

    method: ClassVar[str | None] = None
    """Its name in a recipe."""
    controls: ClassVar[Mapping[str, str]] = MAP_CONTROLS
    """How the method trains under each `gaze` but `own`, in a few words."""

    gaze: str = field(
        default="own",
        metadata={
            "help": "What gaze training receives: each image's own, none, the training mean, or another image's.",
            "choices": GAZE_MODES,
        },
    )
    positive_label: str | None = flag(None, "The positive one of two classes, where its name does not say so.")
    head_learning_rate: float | None = flag(None, "The classifier's learning rate, if it differs from the backbone's.")
    public: bool = flag(False, "Let --push_to_hub publish. Uploads are private otherwise.")

    def __post_init__(self) -> None:
        require_one_of(GAZE_MODES, gaze=self.gaze)
        for name, (least, most) in self._ranges().items():
            value = getattr(self, name)
            if value is not None and not (least <= value <= most and math.isfinite(value)):
                span = f"from {least} to {most}" if math.isfinite(most) else f"of {least} or more"
                raise GazeError(f"--{name} is {value}. Give a number {span}.")
        for kind in ("save", "eval", "logging"):
            if getattr(self, f"{kind}_steps") == 0 and getattr(self, f"{kind}_strategy") == "steps":
                raise GazeError(f"--{kind}_steps is 0. Give 1 or more.")
        if self.num_train_epochs <= 0 and self.max_steps <= 0:
            raise GazeError(f"--num_train_epochs is {self.num_train_epochs}. Give a number above 0.")
        if self.greater_is_better is None and str(self.metric_for_best_model).removeprefix("eval_") in LOWER_IS_BETTER:
            self.greater_is_better = False
        # Without this, CPU processes started together would each train alone, and bf16 would be refused.
        self.use_cpu = self.use_cpu or not torch.accelerator.is_available()
        self.remove_unused_columns = False  # The gaze is no argument of the model, so it would be dropped.
        self.logging_nan_inf_filter = False  # It hides a NaN, and waits for the GPU at every step.
        super().__post_init__()

    def _ranges(self) -> dict[str, tuple[float, float]]:
        """The least and the most that each number may be. One that is not listed must not be negative."""
        values = {entry.name: getattr(self, entry.name, None) for entry in fields(self)}
        numbers = [name for name, value in values.items() if type(value) in (int, float) and name not in _SIGNED]
        return dict.fromkeys(numbers, (0, math.inf)) | _RANGES

    @classmethod
    def own_flags(cls) -> list[str]:
        """The settings that `TrainingArguments` lacks."""
        stock = {entry.name for entry in fields(TrainingArguments)}
        return [entry.name for entry in fields(cls) if entry.name not in stock]

    @property
    def n_gpu(self) -> int:
        """Several GPUs take a process each: `DataParallel` would part an image from the patches that it lends."""
        return min(super().n_gpu, 1)

    @property
    def folder(self) -> Path:
        return Path(self.output_dir or ".")

    @property
    def uses_gaze(self) -> bool:
        """Whether any gaze reaches the model in training."""
        return False

    def description(self, config: PreTrainedConfig, had_gaze: bool) -> list[str]:
        """Markdown lines on how gaze entered the model, or none if it did not. A config may describe itself."""
        if has_overlay(config):
            return [
                "A baseline that sees each image with a heatmap of its readers' gaze drawn over it. "
                "**It needs gaze at prediction time.**"
            ]
        return getattr(config, "description", ["Gaze guided the training."] * (self.uses_gaze and had_gaze))

    def card_lines(self, config: PreTrainedConfig, had_gaze: bool) -> list[str]:
        """The card's section on the method. A control must not pass for the method."""
        if not (lines := self.description(config, had_gaze)):
            return ["Trained on the images and their labels, with no guidance from gaze."]
        if self.gaze == "own":
            return lines
        return [*lines, "", f"**This is a control.** It was trained {self.controls[self.gaze]}."]
