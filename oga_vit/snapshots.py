"""One image's attention at a few steps of training: the insets of the paper's Figure 2."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from gaze_core.errors import GazeError
from gaze_core.files import read_mapping, write_file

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
    if (record := read_mapping(path)).get("version") != VERSION:
        raise GazeError(f"{path} is not of version {VERSION}. Upgrade gaze-vit, or delete the file.")
    return record


class AttentionSnapshots(TrainerCallback):
    """Records what `maps` (`OGATrainer.attention_maps`) gives for `example`, a row with `pixel_values` and `heatmap`.

    The file in `folder` holds maps only: no pixels and no names.
    """

    def __init__(self, maps: Callable[[ArrayLike], tuple[Tensor, Tensor]], example: Mapping, folder: Path) -> None:
        self._maps, self._pixels, self._folder = maps, example["pixel_values"], folder
        self._heatmap = _as_lists(example["heatmap"])
        self._snapshots: list[dict[str, Any]] = []

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if not state.is_world_process_zero:
            return
        self._snapshots = []
        if state.global_step == 0:
            self._take(0)
        elif (earlier := read_snapshots(self._folder)) and earlier["heatmap"] == self._heatmap:
            # The steps that the interrupted run took past its checkpoint are about to be taken again.
            self._snapshots = [shot for shot in earlier["snapshots"] if shot["step"] <= state.global_step]

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.is_world_process_zero and state.global_step in {round(s * state.max_steps) for s in SHARES_OF_RUN}:
            self._take(state.global_step)

    def _take(self, step: int) -> None:
        marginal, class_token = map(_as_lists, self._maps(self._pixels))
        self._snapshots.append({"step": step, "marginal": marginal, "class_token": class_token})
        record = {"version": VERSION, "heatmap": self._heatmap, "snapshots": self._snapshots}
        write_file(self._folder / SNAPSHOTS_FILE, json.dumps(record))


def _as_lists(grid: ArrayLike) -> list[list[float]]:
    return np.asarray(grid).astype(float).round(6).tolist()
