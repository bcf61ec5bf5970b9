"""FOI-ViT as a recipe's method: which scanpath it follows, and whom it must therefore not be scored on."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gaze_core.data.cohort import Cohort
from gaze_core.data.heatmaps import grid_cells, mean_heatmap
from gaze_core.data.scanpaths import Funnel, ScanpathFilters, find_scanpaths
from gaze_core.data.splits import Split
from gaze_core.data.tables import write_table
from gaze_core.errors import GazeError
from gaze_vit.methods.vit import TransformerArguments, ViT, config_flag

LISTING = "scanpaths.csv"
_PATCHES_WITHOUT_GAZE = 70
_DIGEST_LENGTH = 12
_CONTROLS = {
    "none": "random cells",
    "mean": "cells drawn from the training images' mean heatmap",
    "shuffled": "its cells in a random order",
}

log = logging.getLogger(__name__)


@dataclass
class FOIArguments(ScanpathFilters, TransformerArguments):
    scanpath: int | None = field(
        default=None,
        metadata={"help": "Its number, as `gaze-vit check` lists it. By default, the first from a training image."},
    )
    jitter: bool = config_flag("jitter", "In training, move some patches by one cell.")
    jitter_prob: float = config_flag("jitter_prob", "The chance that a coordinate moves up, and that it moves down.")
    receptive_field: bool = config_flag("receptive_field", "In training, cut some patches from a larger square.")
    receptive_field_probs: list[float] = config_flag("receptive_field_probs", "For 1, 4, 9 cells.")  # noqa: RUF009

    def __post_init__(self) -> None:
        ScanpathFilters.__post_init__(self)
        TransformerArguments.__post_init__(self)
        self.model_config(scanpath=[[0, 0]])


class FOI(ViT):
    Arguments = FOIArguments
    _funnel: Funnel

    def funnel(self, cohort: Cohort) -> Funnel:
        """The scanpaths of a whole data folder that pass this recipe's filters."""
        return find_scanpaths(cohort, self.args, self.args.positive_label)

    def config_entries(self, cohort: Cohort, split: Split) -> dict[str, Any]:
        """The cells, and their source. A config is uploaded, so it names no image, patient or reader."""
        args, grid = self.args, (self.size[0] // self.args.patch_size, self.size[1] // self.args.patch_size)
        self._funnel = funnel = self.funnel(cohort)
        training = cohort.select(split.train)
        if args.gaze == "none" and args.scanpath is None and not funnel.scanpaths:
            cells = _control_cells("none", np.zeros((_PATCHES_WITHOUT_GAZE, 2)), training, grid, [args.seed])
            return {"scanpath": cells.tolist(), "scanpath_source": {"gaze": "none"}}
        number = funnel.choose(args.scanpath, split.train)
        scanpath = funnel.scanpaths[number]
        case, cells = cohort.cases[scanpath.case], grid_cells(scanpath.reading.xy, grid)
        if args.gaze != "own":
            cells = _control_cells(args.gaze, cells, training, grid, [args.seed, number])
        source = {
            "gaze": args.gaze,
            "number": number,
            "of": len(funnel.scanpaths),
            "eye": case.columns.get("eye") or None,
            "digest": case.digest[:_DIGEST_LENGTH],
        }
        return {"scanpath": cells.tolist(), "scanpath_source": source}

    def callbacks(self, trainer: Any, validation: Cohort) -> list[Any]:
        """None. A run with a folder prints the funnel and lists the scanpaths there."""
        if trainer.is_world_process_zero() and self._funnel.scanpaths:
            path = Path(self.args.output_dir) / LISTING
            write_table(pd.DataFrame(self._funnel.listing()), path)
            log.info("Scanpaths, listed in %s:\n%s", path, "\n".join(self._funnel.lines()))
        return []

    @staticmethod
    def unscorable(config: Any, cohort: Cohort) -> np.ndarray:
        """The scanpath shows where its image is diseased, so that image's patient is barred. So too for a control."""
        digest = getattr(config, "scanpath_source", {}).get("digest")
        sources = [number for number, case in enumerate(cohort.cases) if case.digest[:_DIGEST_LENGTH] == digest]
        return np.isin(cohort.groups, cohort.groups[sources])

    @staticmethod
    def notes(config: Any) -> list[str]:
        source = config.scanpath_source
        if "number" not in source:
            return [f"With --gaze none and no scanpath to match, the model reads {config.num_patches} random cells."]
        eye = {"OD": "a right eye (OD)", "OS": "a left eye (OS)"}.get(source["eye"], "an image")
        notes = [
            f"Scanpath {source['number']} (of 0 to {source['of'] - 1}) has {config.num_patches} fixations. "
            f"It came from {eye}, whose patient is not scored."
        ]
        if source["gaze"] in _CONTROLS:
            notes.append(f"With --gaze {source['gaze']}, the model reads {_CONTROLS[source['gaze']]} instead.")
        return [*notes, "Pick another with --scanpath N, or compare them all with `gaze-vit study --recipes foi`."]


def _control_cells(
    mode: str, cells: np.ndarray, training: Cohort, grid: tuple[int, int], seed: list[int]
) -> np.ndarray:
    """As many cells as `cells`, for `--gaze shuffled`, `mean` or `none`."""
    random = np.random.default_rng(seed)
    if mode == "shuffled":
        return random.permutation(cells)
    weights = mean_heatmap((case.xy for case in training.cases), grid) if mode == "mean" else _shown(training, grid)
    if not weights.any():
        lack = "no training image has gaze" if mode == "mean" else "regions.csv hides every cell"
        raise GazeError(f"--gaze {mode} has no cells to draw, since {lack}. Change the data, or use --gaze own.")
    drawn = random.choice(weights.size, len(cells), p=weights.ravel() / weights.sum())
    return np.column_stack(np.unravel_index(drawn, grid))


def _shown(cohort: Cohort, grid: tuple[int, int]) -> np.ndarray:
    """Which cells have their centre outside every hidden region. Blank patches would weaken the random control."""
    y, x = np.meshgrid(*((np.arange(count) + 0.5) / count for count in grid), indexing="ij")
    shown = np.ones(grid, dtype=bool)
    for region in cohort.regions:
        if region.hide:
            shown &= (x < region.left) | (x > region.right) | (y < region.top) | (y > region.bottom)
    return shown


METHOD = FOI
