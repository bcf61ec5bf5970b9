"""Training's progress, on stderr."""

import sys
from typing import Any

from tqdm.auto import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

_SHOWN = ("loss", "label_loss", "alignment_loss", "accuracy", "auroc", "gaze_cc")


class Progress(TrainerCallback):
    """A bar with the latest losses, and a line for each evaluation. Trainer's own callbacks write to stdout."""

    _bar: tqdm

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        hidden = args.disable_tqdm or not state.is_world_process_zero
        seconds = 0.2 if sys.stderr.isatty() else 20
        self._bar = tqdm(
            None,
            "Training",
            state.max_steps,
            initial=state.global_step,
            disable=hidden,
            unit="step",
            mininterval=seconds,
        )

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._bar.update()

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **more: Any) -> None:
        logs = more["logs"]
        if "loss" in logs:
            self._bar.set_postfix({name: f"{logs[name]:.3f}" for name in _SHOWN if name in logs}, refresh=False)
        elif "eval_loss" in logs and state.is_world_process_zero:
            shown = ", ".join(f"{name} {logs[f'eval_{name}']:.3f}" for name in _SHOWN if f"eval_{name}" in logs)
            tqdm.write(f"Epoch {state.epoch or 0:.3g}, validation: {shown}", file=sys.stderr)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._bar.close()
