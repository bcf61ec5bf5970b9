"""How gaze reaches a model, as a heatmap, a scanpath or an overlay, and what `--gaze` does to each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.heatmaps import mean_heatmap
from gaze_core.errors import GazeError

GAZE_MODES = ("own", "none", "mean", "shuffled")
MAP_CONTROLS = {
    "none": "without gaze",
    "mean": "with the mean training heatmap",
    "shuffled": "with another image's gaze",
}
SCANPATH_CONTROLS = {
    "none": "on random patches",
    "mean": "on patches drawn from the mean training heatmap",
    "shuffled": "on the scanpath reordered",
}
_MEAN_OVERLAY_GRID, _MEAN_OVERLAY_POINTS = (100, 100), 2000


@dataclass(frozen=True)
class Guidance:
    """One of `GAZE_MODES`. A control changes whose gaze an image gets, and an image without gaze stays without."""

    mode: str
    training: Cohort
    seed: int = 0

    def sources(self, part: Cohort) -> list[tuple[Case, ...]]:
        """For each case of `part`, the cases whose gaze it receives, averaged where there are several."""
        sources: list[tuple[Case, ...]] = [()] * len(part)
        everyone = tuple(case for case in self.training.cases if case.has_gaze)
        ring = np.random.default_rng(self.seed).permutation(np.flatnonzero(part.has_gaze))
        for index, following in zip(ring, np.roll(ring, 1), strict=True):
            # An image that is alone in its part has no other to trade with.
            other = (part.cases[following],) if following != index else everyone[:1]
            sources[index] = {"own": (part.cases[index],), "none": (), "mean": everyone, "shuffled": other}[self.mode]
        return sources

    def scanpath(self, cells: np.ndarray, grid: tuple[int, int], number: int | None) -> np.ndarray:
        """The (n, 2) rows and columns that a model reads in place of `cells`, the scanpath with that `number`."""
        random = np.random.default_rng([self.seed] if number is None else [self.seed, number])
        if self.mode in ("own", "shuffled"):
            return cells if self.mode == "own" else random.permutation(cells)
        weights = self._mean(grid) if self.mode == "mean" else self._shown(grid)
        if not weights.any():
            lack = "no training image has gaze" if self.mode == "mean" else "regions.csv hides every cell"
            raise GazeError(f"--gaze {self.mode} has no cells to draw, since {lack}. Change the data or --gaze.")
        return _draw_cells(weights / weights.sum(), len(cells), random)

    def overlay_entries(self) -> dict[str, Any]:
        """What a config must hold for `overlay_points` to draw this gaze over the images."""
        if self.mode == "none":
            return {"gaze_overlay": False}
        if not self.training.has_gaze.any():
            raise GazeError("This recipe draws gaze over the images, but no training image has any. Add fixations.csv.")
        if self.mode != "mean":
            return {"gaze_overlay": self.mode}
        cells = _draw_cells(self._mean(_MEAN_OVERLAY_GRID), _MEAN_OVERLAY_POINTS, np.random.default_rng(0))
        centres = (cells[:, ::-1] + 0.5) / _MEAN_OVERLAY_GRID
        return {"gaze_overlay": "mean", "overlay_mean_gaze": centres.round(4).tolist()}

    def _mean(self, grid: tuple[int, int]) -> np.ndarray:
        return mean_heatmap((case.xy for case in self.training.cases), grid)

    def _shown(self, grid: tuple[int, int]) -> np.ndarray:
        """Which cells have their centre outside the hidden regions. Blank patches would weaken the random control."""
        y, x = np.meshgrid(*((np.arange(count) + 0.5) / count for count in grid), indexing="ij")
        shown = np.zeros(grid, dtype=bool)
        for boxes in {case.view.hidden for case in self.training.cases}:
            inside = [(left <= x) & (x <= right) & (top <= y) & (y <= bottom) for left, top, right, bottom in boxes]
            shown |= ~np.any(inside, axis=0)
        return shown


class MeanMaps:
    """For each of `Guidance.sources`, the float32 mean of those of its cases' `distribution`s that are not all 0."""

    def __init__(
        self, sources: Sequence[tuple[Case, ...]], distribution: Callable[[Case], np.ndarray], shape: tuple[int, ...]
    ) -> None:
        self._sources, self._distribution, self._shape = sources, distribution, shape
        self._shared: dict[int, np.ndarray] = {}

    def __getitem__(self, index: int) -> np.ndarray:
        cases = self._sources[index]
        if id(cases) in self._shared:
            return self._shared[id(cases)]
        total = sum(map(self._distribution, cases), np.zeros(self._shape))
        mean = (total / (total.sum() or 1)).astype(np.float32)
        if len(cases) > 1:
            self._shared[id(cases)] = mean
        return mean


def has_overlay(config: object) -> bool:
    """Whether a model reads its images with gaze drawn over them, in prediction too."""
    return bool(getattr(config, "gaze_overlay", False))


def overlay_points(config: Any, cohort: Cohort) -> list[np.ndarray] | None:
    """The (n, 2) fixations that a model expects over each image, or None if it reads plain images."""
    if not has_overlay(config):
        return None
    if config.gaze_overlay == "mean":
        mean = np.array(config.overlay_mean_gaze)
        return [mean if len(case.xy) else case.xy for case in cohort.cases]
    sources = Guidance(config.gaze_overlay, cohort).sources(cohort)
    return [cases[0].xy if cases else np.empty((0, 2)) for cases in sources]


def _draw_cells(shares: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return np.column_stack(np.unravel_index(random.choice(shares.size, count, p=shares.ravel()), shares.shape))
