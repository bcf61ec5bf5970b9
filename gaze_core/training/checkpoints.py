"""Saving a model, checking a checkpoint before it is resumed, and keeping the best epoch where none is written."""

import re
import shutil
import zipfile
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor
from transformers import PreTrainedModel, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from gaze_core.errors import GazeError
from gaze_core.files import no_room, require_readable
from gaze_core.runs.folder import CONFIG, STATE
from gaze_core.training.scoped import quiet


def save_weights(model: PreTrainedModel, folder: Path, as_checkpoint: bool) -> None:
    """Trainer loads a checkpoint by today's names of the weights, and silently skips those of the original format."""
    if as_checkpoint:
        (folder / STATE).unlink(missing_ok=True)  # It marks a checkpoint as complete.
    try:
        with quiet():
            model.save_pretrained(folder, save_original_format=not as_checkpoint)
    except SafetensorError as error:
        if re.search("No space|quota|too large", str(error), re.IGNORECASE):
            raise no_room(folder, error) from error
        raise OSError(f"{folder} could not be written ({error}).") from error
    for path in folder.glob("model*.safetensors"):  # They are written for their owner alone, whatever the umask.
        shutil.copymode(folder / CONFIG, path)


def require_intact(checkpoint: Path, model: PreTrainedModel) -> None:
    """Trainer would skip the weights that a checkpoint lacks, and start an absent optimizer anew."""
    require_readable(checkpoint.iterdir())
    try:
        shapes: dict[str, list[int]] = {}
        for path in checkpoint.glob("model*.safetensors"):
            with safe_open(path, "pt") as weights:
                shapes |= {name: weights.get_slice(name).get_shape() for name in weights.keys()}  # noqa: SIM118
        for name, parameter in model.named_parameters():
            if shapes.get(name) != list(parameter.shape):
                raise ValueError(f"it has no weight {name} of the model's shape")
        for path in (checkpoint / "optimizer.pt", checkpoint / "scheduler.pt", *checkpoint.glob("rng_state*.pth")):
            zipfile.ZipFile(path).close()
    except (SafetensorError, ValueError, FileNotFoundError, zipfile.BadZipFile) as error:
        raise GazeError(
            f"{checkpoint} is damaged, or from another model ({error}). Move it away, then resume or start anew."
        ) from error


class KeepBest(TrainerCallback):
    """`load_best_model_at_end` without checkpoints: the best trained weights wait in memory."""

    def __init__(self, metric: str = "loss", greater_is_better: bool | None = False) -> None:
        self._key, self._sign = f"eval_{metric.removeprefix('eval_')}", 1 if greater_is_better else -1
        self._best = -float("inf")
        self._weights: dict[str, Tensor] = {}

    def on_evaluate(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **more: Any) -> None:
        if (merit := self._sign * more["metrics"].get(self._key, float("nan"))) > self._best:
            self._best, state.best_global_step = merit, state.global_step
            frozen = {name for name, parameter in more["model"].named_parameters() if not parameter.requires_grad}
            self._weights = {
                name: one.clone() for name, one in more["model"].state_dict().items() if name not in frozen
            }

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **more: Any) -> None:
        more["model"].load_state_dict(self._weights, strict=False)
        self._weights = {}
