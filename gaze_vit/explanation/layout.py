"""Where a model's tokens lie on the image, which of them its classifier reads, and so which maps apply to it."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedConfig

from foi_vit import FOIViTConfig, to_report_grid
from gaze_core.errors import GazeError, require_one_of
from gaze_vit.explanation.catalogue import MAPS
from gaze_vit.methods import method_of


@dataclass(frozen=True)
class Layout:
    """`grid` is the image's (rows, columns) of cells. `maps` names those that apply, the default first."""

    config: PreTrainedConfig
    grid: tuple[int, int]
    maps: tuple[str, ...]

    @classmethod
    def of(cls, config: PreTrainedConfig, size: tuple[int, int]) -> "Layout":
        """The layout of a model on inputs of `size` = (height, width)."""
        maps, grid = method_of(config).maps(config, size)
        return cls(config, grid, maps)

    @property
    def scanpath(self) -> np.ndarray | None:
        """A FOI model's (patches, 2) rows and columns in viewing order."""
        cells = getattr(self.config, "scanpath", None)
        return None if cells is None else np.array(cells)

    @property
    def patches(self) -> int:
        return math.prod(self.grid) if self.scanpath is None else len(self.scanpath)

    @property
    def visible(self) -> np.ndarray:
        """(rows, columns): whether the model receives each cell."""
        return self.on_grid(np.ones(self.patches)) > 0

    def on_grid(self, values: np.ndarray) -> np.ndarray:
        """(..., patches) -> (..., rows, columns). A cell that a scanpath visits twice gets the sum."""
        if self.scanpath is None:
            return values.reshape(*values.shape[:-1], *self.grid)
        return to_report_grid(torch.from_numpy(values), cast(FOIViTConfig, self.config)).numpy()

    def readout(self, tokens: int) -> Tensor:
        """(tokens,): the weight of each final token in what the classifier reads. Patches come last."""
        weights = torch.eye(1, tokens)[0]
        if self.config.model_type.startswith("dinov2"):  # Its classifier also reads the patches' mean.
            weights[-self.patches :] = 1 / self.patches
        return weights / weights.sum()

    def choose(self, name: str | None) -> str:
        """That map's name if it applies, or the default's."""
        if name is None or name in self.maps:
            return name or self.maps[0]
        require_one_of(MAPS, map=name)
        raise GazeError(
            f"--map {name} does not apply to this {self.config.model_type} model: it needs {MAPS[name].needs}. "
            f"Use one of {', '.join(self.maps)}."
        )
