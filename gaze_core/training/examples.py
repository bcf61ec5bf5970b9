"""A cohort as the rows that a Trainer batches."""

from typing import Any

import numpy as np
from torch.utils.data import Dataset
from transformers import PreTrainedConfig

from gaze_core.data.cache import ImageCache, Size, prepared
from gaze_core.data.cohort import Cohort
from gaze_core.data.guidance import overlay_points
from gaze_core.data.overlay import draw_gaze
from gaze_core.data.regions import hidden_by


class Examples(Dataset):
    """Rows of uint8 `pixel_values` as the model of `config` sees them, with `labels` and what is added to `columns`."""

    def __init__(self, cohort: Cohort, size: Size, config: PreTrainedConfig) -> None:
        self.cohort, self.size = prepared(cohort, [size], hidden_by(config)), size
        self.columns: dict[str, Any] = {}
        self._cache, self._overlays = ImageCache(self.cohort.regions), overlay_points(config, cohort)

    def __len__(self) -> int:
        return len(self.cohort)

    def __getitem__(self, index: int) -> dict[str, Any]:
        added = {name: column[index] for name, column in self.columns.items()}
        return {"pixel_values": self.pixels(index), "labels": self.cohort.cases[index].label, **added}

    def pixels(self, index: int) -> np.ndarray:
        case = self.cohort.cases[index]
        pixels = self._cache.pixels(case.path, self.size, case.digest)
        return pixels if self._overlays is None else draw_gaze(pixels, self._overlays[index])
