"""A cohort as the rows that a Trainer batches."""

from typing import Any

import numpy as np
from torch.utils.data import Dataset
from transformers import PreTrainedConfig

from gaze_core.data.cache import Size, cached_pixels, prepared, require_unedited
from gaze_core.data.cohort import Cohort
from gaze_core.data.guidance import overlay_points
from gaze_core.data.model_views import ModelViews
from gaze_core.data.overlay import draw_gaze


class Examples(Dataset):
    """Rows of uint8 `pixel_values` as the model of `config` sees them, with `labels` and what is added to `columns`."""

    def __init__(self, cohort: Cohort, size: Size, config: PreTrainedConfig) -> None:
        self.cohort, self.size = prepared(seen_as(config, cohort), [size]), size
        self.columns: dict[str, Any] = {}
        self._overlays = overlay_points(config, cohort)

    def __len__(self) -> int:
        return len(self.cohort)

    def __getitem__(self, index: int) -> dict[str, Any]:
        added = {name: column[index] for name, column in self.columns.items()}
        return {"pixel_values": self.pixels(index), "labels": self.cohort.cases[index].label, **added}

    def pixels(self, index: int) -> np.ndarray:
        pixels = cached_pixels(self.cohort.cases[index], self.size)
        return pixels if self._overlays is None else draw_gaze(pixels, self._overlays[index])


def seen_as(config: PreTrainedConfig, cohort: Cohort) -> Cohort:
    """The cases as that model sees them. An image that is read anew for this must not have been edited meanwhile."""
    viewed = ModelViews.of(config).apply(cohort)
    require_unedited([case for case, now in zip(cohort.cases, viewed.cases, strict=True) if case.digest != now.digest])
    return viewed
