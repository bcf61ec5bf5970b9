"""The settings of `OGATrainer`."""

from dataclasses import dataclass, field

from gaze_core.errors import GazeError
from gaze_core.training.arguments import GazeTrainingArguments


@dataclass
class OGATrainingArguments(GazeTrainingArguments):
    """Trainer's settings and OGA's. The defaults are the paper's method."""

    alpha: float = field(default=0.05, metadata={"help": "The weight of the alignment loss, from 0 to 1."})
    trainable_layers: int | None = field(
        default=None, metadata={"help": "Train only this many top layers. The frozen ones run once an image."}
    )

    def __post_init__(self) -> None:
        if not 0 <= self.alpha <= 1:
            raise GazeError(f"--alpha is {self.alpha}. Give a number from 0 to 1; the paper's is 0.05.")
        if self.gaze == "none":
            self.alpha = 0.0
        if self.trainable_layers is not None and self.trainable_layers < (self.alpha > 0):
            raise GazeError(
                f"--trainable_layers is {self.trainable_layers}. Give 1 or more, or 0 with --alpha 0 to train the "
                "classifier alone."
            )
        super().__post_init__()
        if self.activation_checkpointing:  # The reentrant kind would cut the attention off from its gradient.
            self.activation_checkpointing_kwargs = {
                **(self.activation_checkpointing_kwargs or {}),
                "use_reentrant": False,
            }
