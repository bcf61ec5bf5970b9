"""One image's attention at a few steps of training: the insets of the paper's Figure 2."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from gaze_core.errors import GazeError
from gaze_core.files import replacing

SNAPSHOTS_FILE = "attention_snapshots.json"
VERSION = 1
SHARES_OF_RUN = (0, 0.1, 0.3, 0.6, 1)  # Attention moves fastest at the start.


def read_snapshots(folder: Path) -> dict[str, Any] | None:
    """What `AttentionSnapshots` left in a run's folder, or None if it left nothing.

    `heatmap` is a (rows, columns) list. Each of `snapshots` has a `step`, and `marginal` and `class_token` maps.
    """
    path = folder / SNAPSHOTS_FILE
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise GazeError(f"{path} is damaged ({error}). Copy it again, or delete it.") from None
    if not isinstance(record, dict) or record.get("version") != VERSION:
        raise GazeError(f"{path} is not of version {VERSION}. Upgrade gaze-vit, or delete the file.")
    return record


class AttentionSnapshots(TrainerCallback):
    """Records the attention that `trainer`'s model pays to `example`, a dict of `pixel_values` and `heatmap`.

    The file holds maps only: no pixels and no names.
    """

    def __init__(self, trainer: Any, example: Mapping[str, Any]) -> None:
        self._trainer = trainer
        self._example = example
        self._heatmap = _as_lists(example["heatmap"])
        self._snapshots: list[dict[str, Any]] = []

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if not state.is_world_process_zero:
            return
        self._snapshots = []
        if state.global_step == 0:
            self._take(Path(args.output_dir), 0)
        elif (earlier := read_snapshots(Path(args.output_dir))) and earlier["heatmap"] == self._heatmap:
            # The steps that the interrupted run took past its checkpoint are about to be taken again.
            self._snapshots = [shot for shot in earlier["snapshots"] if shot["step"] <= state.global_step]

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.is_world_process_zero and state.global_step in {round(s * state.max_steps) for s in SHARES_OF_RUN}:
            self._take(Path(args.output_dir), state.global_step)

    def _take(self, folder: Path, step: int) -> None:
        marginal, class_token = self._trainer.attention_maps([self._example])
        self._snapshots.append(
            {"step": step, "marginal": _as_lists(marginal[0]), "class_token": _as_lists(class_token[0])}
        )
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / SNAPSHOTS_FILE) as partial:
            partial.write_text(json.dumps({"version": VERSION, "heatmap": self._heatmap, "snapshots": self._snapshots}))


def _as_lists(grid: Any) -> list[list[float]]:
    return np.asarray(grid).astype(float).round(6).tolist()
