"""FOI-ViT as a recipe's method: which scanpath it follows, and whom it must therefore not be scored on."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from transformers import PreTrainedConfig, PreTrainedModel, ViTImageProcessorPil

from foi_vit import FOIViTConfig
from gaze_core.data.cohort import Cohort
from gaze_core.data.guidance import SCANPATH_CONTROLS, Guidance
from gaze_core.data.heatmaps import grid_cells
from gaze_core.data.scanpaths import Funnel, ScanpathFilters, find_scanpaths
from gaze_core.data.splits import Split
from gaze_core.data.tables import write_table
from gaze_core.training.arguments import flag
from gaze_core.training.trainer import GazeTrainer
from gaze_vit.methods.vit import Transformer

LISTING = "scanpaths.csv"
_PATCHES_WITHOUT_GAZE = 70
_DIGEST_LENGTH = 12

log = logging.getLogger(__name__)


@dataclass
class FOI(ScanpathFilters, Transformer):
    controls = SCANPATH_CONTROLS

    scanpath: int | None = flag(None, "Its number in `gaze-vit check`. By default, the first from a training image.")
    jitter: bool = flag(FOIViTConfig.jitter, "In training, move some patches by one cell.")
    jitter_prob: float = flag(
        FOIViTConfig.jitter_prob, "The chance that a coordinate moves up, and that it moves down."
    )
    receptive_field: bool = flag(FOIViTConfig.receptive_field, "In training, cut some patches from a larger square.")
    receptive_field_probs: list[float] = flag(FOIViTConfig.receptive_field_probs, "For 1, 4, 9 cells.")

    def __post_init__(self) -> None:
        ScanpathFilters.__post_init__(self)
        Transformer.__post_init__(self)
        self.model_config(scanpath=[[0, 0]])

    @property
    def uses_gaze(self) -> bool:
        return self.gaze != "none"

    def funnel(self, cohort: Cohort) -> Funnel:
        """The scanpaths of a whole data folder that pass these filters."""
        return find_scanpaths(cohort, self, self.positive_label)

    def build(self, cohort: Cohort, split: Split) -> tuple[PreTrainedModel, ViTImageProcessorPil]:
        """A config is uploaded, so the scanpath's source there names no image, patient or reader."""
        grid, funnel = self.model_config(scanpath=[[0, 0]]).grid, self.funnel(cohort)
        source: dict[str, Any] = {"gaze": self.gaze}
        number, cells = None, np.zeros((_PATCHES_WITHOUT_GAZE, 2))
        if self.uses_gaze or self.scanpath is not None or funnel.scanpaths:
            number = funnel.choose(self.scanpath, split.train)
            case = cohort.cases[funnel.scanpaths[number].case]
            cells = grid_cells(funnel.scanpaths[number].reading.xy, grid)
            source |= {"number": number, "of": len(funnel.scanpaths), "eye": case.columns.get("eye") or None}
            source["digest"] = case.digest[:_DIGEST_LENGTH]
        cells = Guidance(self.gaze, cohort.select(split.train), self.seed).scanpath(cells, grid, number)
        return self.new_model(cohort, scanpath=cells.tolist(), scanpath_source=source)

    def begin_run(self, trainer: GazeTrainer, cohort: Cohort, split: Split) -> None:
        """Print the funnel, and list the scanpaths."""
        if trainer.is_world_process_zero() and (funnel := self.funnel(cohort)).scanpaths:
            write_table(pd.DataFrame(funnel.listing()), self.folder / LISTING)
            log.info("Scanpaths, listed in %s:\n%s", self.folder / LISTING, "\n".join(funnel.lines()))

    @property
    def rivals(self) -> Mapping[str, Mapping[str, Any]]:
        """The twin reads random patches, and is too easy to beat."""
        return {"all-patches": {"method": "vit"}}

    def options(self, flag: str, listed: Any, cohort: Cohort) -> list[tuple[Any, int | None]]:
        if flag != "scanpath":
            return super().options(flag, listed, cohort)
        funnel = self.funnel(cohort)
        asked = super().options(flag, [*range(len(funnel.scanpaths) or 1)] if listed == "all" else listed, cohort)
        return [(int(number), funnel.scanpaths[funnel.choose(int(number), ())].case) for number, _ in asked]

    def why_untrainable(self, cohort: Cohort) -> str | None:
        problem = self.funnel(cohort).problem
        return problem and f"FOI-ViT was left out. {problem}"

    @staticmethod
    def unscorable(config: PreTrainedConfig, cohort: Cohort) -> np.ndarray:
        """The scanpath shows where its image is diseased, so that image's patient is barred. So too for a control."""
        digest = getattr(config, "scanpath_source", {}).get("digest")
        sources = [number for number, case in enumerate(cohort.cases) if case.digest[:_DIGEST_LENGTH] == digest]
        return np.isin(cohort.groups, cohort.groups[sources])

    def notes(self, config: PreTrainedConfig) -> list[str]:
        source = config.scanpath_source
        if "number" not in source:
            return [f"With --gaze none and no scanpath to match, the model reads {config.num_patches} random cells."]
        eye = {"OD": "a right eye (OD)", "OS": "a left eye (OS)"}.get(source["eye"], "an image")
        notes = [
            f"Scanpath {source['number']} (of 0 to {source['of'] - 1}) has {config.num_patches} fixations. "
            f"It came from {eye}, whose patient is not scored."
        ]
        if self.gaze != "own":
            notes.append(f"With --gaze {self.gaze}, the model was trained {self.controls[self.gaze]} instead.")
        return [*notes, "Pick another with --scanpath N, or compare them all with `gaze-vit study --recipes foi`."]


METHOD = FOI
