"""A cohort as the rows that a Trainer batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from gaze_core.data.cache import ImageCache, Size
from gaze_core.data.cohort import Cohort
from gaze_core.data.controls import gaze_sources
from gaze_core.data.heatmaps import mean_heatmap
from gaze_core.data.overlay import draw_gaze
from gaze_core.errors import GazeError

_MEAN_GRID = (100, 100)
_MEAN_POINTS = 2000


class Examples(Dataset):
    """Rows of uint8 `pixel_values`, read from the image cache, with `labels` and whatever a method adds to `columns`.

    `overlays` holds, for each image, the (n, 2) fixations to draw over it.
    """

    def __init__(self, cohort: Cohort, size: Size, overlays: Sequence[np.ndarray] | None = None) -> None:
        self.cohort, self.size, self.overlays = cohort, size, overlays
        self.columns: dict[str, Any] = {}
        self._cache = ImageCache(cohort.regions)
        for facts in self._cache.prepare([case.path for case in cohort.cases], [size]):
            if isinstance(facts, GazeError):
                raise facts

    def __len__(self) -> int:
        return len(self.cohort)

    def __getitem__(self, index: int) -> dict[str, Any]:
        added = {name: column[index] for name, column in self.columns.items()}
        return {"pixel_values": self.pixels(index), "labels": self.cohort.cases[index].label, **added}

    def pixels(self, index: int) -> np.ndarray:
        pixels = self._cache.pixels(self.cohort.cases[index].path, self.size)
        return pixels if self.overlays is None else draw_gaze(pixels, self.overlays[index])


def overlay_points(config: Any, cohort: Cohort) -> list[np.ndarray] | None:
    """The fixations that a model expects over each image, or None if it reads plain images."""
    mode = getattr(config, "gaze_overlay", None)
    if not mode:
        return None
    if mode == "mean":
        mean = np.array(config.overlay_mean_gaze)
        return [mean if len(case.xy) else case.xy for case in cohort.cases]
    return [cases[0].xy if cases else np.empty((0, 2)) for cases in gaze_sources(mode, cohort, cohort, seed=0)]


def set_overlay(config: Any, mode: str, training: Cohort) -> None:
    """Record in `config` what `overlay_points` needs in order to draw the gaze that `--gaze` chose."""
    config.gaze_overlay = mode != "none" and mode
    if mode != "none" and not training.has_gaze.any():
        raise GazeError("This recipe draws gaze over the images, but no training image has any. Add fixations.csv.")
    if mode == "mean":
        shares = mean_heatmap((case.xy for case in training.cases), _MEAN_GRID).ravel()
        cells = np.random.default_rng(0).choice(len(shares), _MEAN_POINTS, p=shares)
        centres = (np.column_stack(np.unravel_index(cells, _MEAN_GRID)) + 0.5) / _MEAN_GRID
        config.overlay_mean_gaze = centres[:, ::-1].round(4).tolist()
