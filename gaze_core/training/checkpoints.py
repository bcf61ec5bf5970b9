"""Checkpoints that restore whole, and the best epoch where none are written."""

import json
import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import Trainer, TrainerCallback

from gaze_core.errors import GazeError
from gaze_core.training.quiet import quiet

log = logging.getLogger(__name__)


class WholeCheckpoints(Trainer):
    """A Trainer that resumes from the last complete checkpoint, with every weight, and pickles no settings."""

    _in_checkpoint = False

    def train(self, resume_from_checkpoint: str | Path | bool | None = None, *args: Any, **kwargs: Any) -> Any:
        if resume_from_checkpoint is True:
            resume_from_checkpoint = last_checkpoint(Path(self.args.output_dir))
            if resume_from_checkpoint is None:
                raise GazeError(f"{self.args.output_dir} holds no complete checkpoint. Start the run again.")
        elif resume_from_checkpoint and not _is_complete(Path(resume_from_checkpoint)):
            raise GazeError(f"{resume_from_checkpoint} is not a complete checkpoint. Name an earlier one.")
        return super().train(str(resume_from_checkpoint) if resume_from_checkpoint else None, *args, **kwargs)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        folder = Path(self._get_output_dir(trial), f"checkpoint-{self.state.global_step}")
        if self.args.should_save:
            (folder / "trainer_state.json").unlink(missing_ok=True)  # It marks a checkpoint as complete.
        self._in_checkpoint = True
        try:
            super()._save_checkpoint(model, trial)
        except RuntimeError as error:  # How torch.save reports a full disk.
            raise _unwritable(folder, error) from error
        finally:
            self._in_checkpoint = False

    def _save(self, output_dir: str | None = None, state_dict: dict | None = None) -> None:
        if not self.args.should_save:
            return
        folder = output_dir or self.args.output_dir
        model = self.accelerator.unwrap_model(self.model, keep_torch_compile=False)
        try:
            # Trainer loads a checkpoint by today's parameter names, and silently skips those of the original format.
            with quiet():
                model.save_pretrained(folder, state_dict=state_dict, save_original_format=not self._in_checkpoint)
        except SafetensorError as error:
            raise _unwritable(folder, error) from error
        if self.processing_class is not None:
            self.processing_class.save_pretrained(folder)

    def _load_from_checkpoint(self, checkpoint: str, *args: Any, **kwargs: Any) -> None:
        with _reading(checkpoint):
            super()._load_from_checkpoint(checkpoint, *args, **kwargs)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        with _reading(checkpoint):
            if checkpoint and not (self.is_fsdp_enabled or self.is_deepspeed_enabled):
                for name in ("optimizer.pt", "scheduler.pt"):  # Without either, Trainer would silently start both anew.
                    Path(checkpoint, name).stat()
            super()._load_optimizer_and_scheduler(checkpoint)

    def _load_rng_state(self, checkpoint: str | None) -> None:
        with _reading(checkpoint):
            super()._load_rng_state(checkpoint)


class KeepBest(TrainerCallback):
    """`load_best_model_at_end` without checkpoints: the best trained weights wait in memory."""

    def __init__(self, metric: str = "loss", greater_is_better: bool = False) -> None:
        self._key, self._sign = f"eval_{metric.removeprefix('eval_')}", 1 if greater_is_better else -1
        self._best = -float("inf")
        self._weights: dict[str, torch.Tensor] = {}

    def on_evaluate(self, args: Any, state: Any, control: Any, model: Any, metrics: dict, **_: Any) -> None:
        if self._sign * metrics.get(self._key, float("nan")) > self._best:
            self._best, state.best_global_step = self._sign * metrics[self._key], state.global_step
            frozen = {name for name, parameter in model.named_parameters() if not parameter.requires_grad}
            self._weights = {name: value.clone() for name, value in model.state_dict().items() if name not in frozen}

    def on_train_end(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        model.load_state_dict(self._weights, strict=False)
        self._weights = {}


def last_checkpoint(folder: Path) -> Path | None:
    """The latest checkpoint that was written to its end."""
    found = [path for path in folder.glob("checkpoint-*") if path.name.partition("-")[2].isdecimal()]
    for path in sorted(found, key=lambda path: -int(path.name.partition("-")[2])):
        if _is_complete(path):
            return path
        log.warning("Skipping %s, which was not written to its end.", path)
    return None


def _is_complete(checkpoint: Path) -> bool:
    try:
        json.loads((checkpoint / "trainer_state.json").read_bytes())
    except (OSError, ValueError):
        return False
    return True


@contextmanager
def _reading(checkpoint: object) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, ValueError, RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
        raise GazeError(
            f"{checkpoint} is damaged, or from another model ({error}). Delete it, then resume or start anew."
        ) from error


def _unwritable(folder: object, error: Exception) -> GazeError:
    return GazeError(f"{folder} could not be written ({error}). Is the disk full? Free some space, then resume.")
