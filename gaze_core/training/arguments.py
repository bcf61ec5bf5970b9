"""Trainer's settings, and those that every gaze method shares."""

from dataclasses import dataclass, field

import torch
from transformers import TrainingArguments

from gaze_core.data.controls import GAZE_MODES
from gaze_core.errors import GazeError
from gaze_core.training.scores import LOWER_IS_BETTER


@dataclass
class GazeTrainingArguments(TrainingArguments):
    """`TrainingArguments` for `GazeTrainer`."""

    gaze: str = field(
        default="own",
        metadata={
            "help": "What gaze training receives: each image's own, none, the training mean, or another image's.",
            "choices": GAZE_MODES,
        },
    )
    positive_label: str | None = field(
        default=None, metadata={"help": "The positive one of two classes, where its name does not say so."}
    )
    head_learning_rate: float | None = field(
        default=None, metadata={"help": "The learning rate of the classifier, if it differs from the backbone's."}
    )
    public: bool = field(default=False, metadata={"help": "Let --push_to_hub publish. Uploads are private otherwise."})

    def __post_init__(self) -> None:
        if self.gaze not in GAZE_MODES:
            raise GazeError(f"--gaze is '{self.gaze}'. Give one of {', '.join(GAZE_MODES)}.")
        for name in ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps"):
            if getattr(self, name) < 1:
                raise GazeError(f"--{name} is {getattr(self, name)}. Give 1 or more.")
        for name in ("learning_rate", "head_learning_rate", "weight_decay"):
            if not 0 <= (getattr(self, name) or 0) < float("inf"):
                raise GazeError(f"--{name} is {getattr(self, name)}. Give a number of 0 or more.")
        if self.num_train_epochs <= 0 and self.max_steps <= 0:
            raise GazeError(f"--num_train_epochs is {self.num_train_epochs}. Give a number above 0.")
        self.greater_is_better: bool | None
        if self.greater_is_better is None and str(self.metric_for_best_model).removeprefix("eval_") in LOWER_IS_BETTER:
            self.greater_is_better = False
        # Without this, CPU processes started together would each train alone, and bf16 would be refused.
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()
        super().__post_init__()
