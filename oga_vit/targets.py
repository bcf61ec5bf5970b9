"""What attention is aligned with: an image's readings as distributions over its patches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gaze_core.data.cohort import Case, Cohort, Reading
from gaze_core.data.heatmaps import grid_cells, heatmap
from gaze_core.errors import GazeError
from oga_vit.oga_config import OGATrainingArguments


@dataclass(frozen=True)
class Targets:
    """Each distribution sums to 1, or is all zeros for an image without such gaze.

    `heads` lists, for each attention head, its readers' names or their roles; `heads_for` says which of the two.
    """

    grid: tuple[int, int]
    by_duration: bool = False
    experts_only: bool = False
    with_order: bool = False
    heads_for: str = ""
    heads: Sequence[Sequence[str]] = ()

    @classmethod
    def for_training(
        cls, args: OGATrainingArguments, head_count: int, grid: tuple[int, int], training: Cohort
    ) -> "Targets":
        """The heads are dealt out to the training set's readers or roles in turn. Too few heads are shared."""
        targets = cls(grid, args.weigh_by_duration, args.experts_only, args.order_weight > 0)
        needs_readings = args.weigh_by_duration or args.experts_only or args.order_weight or args.heads_for
        if needs_readings and any(case.heatmap is not None for case in training.cases):
            raise GazeError(
                "weigh_by_duration, experts_only, order_weight and heads_for work on fixations, which the column "
                "`heatmap` replaces. Turn them off, or remove the column."
            )
        readings = [reading for case in training.cases for reading in targets._readings(case)]
        if args.weigh_by_duration and any(np.isnan(reading.duration_ms).any() for reading in readings):
            raise GazeError("--weigh_by_duration needs a duration_ms for every fixation. Add them to fixations.csv.")
        if not (args.heads_for and readings):
            return targets
        groups = list(dict.fromkeys(getattr(reading, args.heads_for) for reading in readings))
        if groups == [None]:
            raise GazeError("--heads_for role needs each reader's role. Add readers.csv.")
        heads = [groups[head % len(groups) :: head_count] for head in range(head_count)]
        return replace(targets, heads_for=args.heads_for, heads=heads)

    def columns(self) -> dict[str, tuple[Callable[[Case], np.ndarray], tuple[int, ...]]]:
        """The name of each target in a batch, with its distribution and its shape."""
        columns: dict = {"heatmap": (self.heatmap, self.grid)}
        if self.heads:
            columns["head_heatmaps"] = self.head_heatmaps, (len(self.heads), *self.grid)
        if self.with_order:
            columns["transitions"] = self.transitions, (self.grid[0] * self.grid[1],) * 2
        return columns

    def heatmap(self, case: Case) -> np.ndarray:
        """(rows, columns): every reader's fixations, pooled, unless the case came with a heatmap of its own."""
        if case.heatmap is None or not case.has_gaze:
            return self._pooled(self._readings(case) if case.has_gaze else [])
        if case.heatmap.shape != self.grid:
            raise GazeError(
                f"The heatmap of {case.image_id} is {case.heatmap.shape}, but the model's grid is {self.grid}."
            )
        return case.heatmap

    def head_heatmaps(self, case: Case) -> np.ndarray:
        """(heads, rows, columns): each head has the fixations of its own readers, and an equal share of the sum."""
        readings = self._readings(case)
        maps = np.stack(
            [self._pooled([one for one in readings if getattr(one, self.heads_for) in own]) for own in self.heads]
        )
        return maps / (maps.sum() or 1)

    def transitions(self, case: Case) -> np.ndarray:
        """(patches, patches): the share of saccades that go from the row's patch to the column's."""
        counts = np.zeros((self.grid[0] * self.grid[1],) * 2)
        for reading in self._readings(case):
            patches = grid_cells(reading.xy, self.grid) @ (self.grid[1], 1)
            np.add.at(counts, (patches[:-1], patches[1:]), 1)
        return counts / (counts.sum() or 1)

    def _readings(self, case: Case) -> list[Reading]:
        return [reading for reading in case.viewings if not self.experts_only or reading.role in (None, "expert")]

    def _pooled(self, readings: Sequence[Reading]) -> np.ndarray:
        if not readings:
            return np.zeros(self.grid)
        durations = np.nan_to_num(np.concatenate([reading.duration_ms for reading in readings]))
        weights = durations if self.by_duration else None
        return heatmap(np.concatenate([reading.xy for reading in readings]), self.grid, weights)
