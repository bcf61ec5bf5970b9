"""What `explain` returns: each image's maps, and the tables and figures over all of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from gaze_core.data.agreement import cc
from gaze_core.data.cohort import Case
from gaze_core.data.heatmaps import heatmap
from gaze_core.data.regions import Region
from gaze_core.errors import GazeError
from gaze_vit.explanation.catalogue import HELD_OUT, MAPS, PART_TITLES
from gaze_vit.explanation.drawing import OPACITY
from gaze_vit.explanation.figures import PANEL_PX, alignment_figure, has_alignment, image_figure, regions_figure
from gaze_vit.explanation.gaze_agreement import agreement_table
from gaze_vit.explanation.layout import Layout
from gaze_vit.explanation.regions import never_reached, region_shares, used_and_skipped

ALL, RIGHT, WRONG = "all images", "right", "wrong"


@dataclass(frozen=True, eq=False)
class Explanation:
    """One image. `label` is None where it is unknown, and `part` says which part of training saw the image.

    `patch_maps` holds each map as (patches,): row by row or, for a FOI model, in viewing order.
    """

    case: Case = field(repr=False)
    label: str | None
    part: str
    probabilities: Mapping[str, float]
    map_name: str
    patch_maps: Mapping[str, np.ndarray] = field(repr=False)
    layout: Layout = field(repr=False)
    regions: tuple[Region, ...] = field(repr=False)

    @property
    def predicted(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @property
    def confidence(self) -> float:
        return self.probabilities[self.predicted]

    @property
    def result(self) -> str:
        """`right`, `wrong`, or empty without a label."""
        return "" if self.label is None else RIGHT if self.label == self.predicted else WRONG

    @cached_property
    def maps(self) -> dict[str, np.ndarray]:
        """Each map as (rows, columns) over the whole image, origin top left, summing to 1."""
        return {name: self.layout.on_grid(values) for name, values in self.patch_maps.items()}

    @property
    def map(self) -> np.ndarray:
        return self.maps[self.map_name]

    @cached_property
    def gaze_cc(self) -> dict[str, float]:
        """Each map's correlation with this image's heatmap: NaN without gaze."""
        gaze = heatmap(self.case.xy, self.layout.grid)
        return {name: float(cc(values, gaze)) for name, values in self.maps.items()}

    @property
    def caption(self) -> str:
        truth = "" if self.label is None else f", labelled {self.label}"
        return f"Predicted {self.predicted} (p = {self.confidence:.2f}){truth}; {PART_TITLES[self.part]}"

    def picture(self, max_side_px: int = 1200) -> Image.Image:
        """The image at its own aspect ratio, with hidden regions blanked."""
        image = self.case.open()
        image.thumbnail((max_side_px, max_side_px), reducing_gap=1.5)
        return image

    def figure(self, *maps: str, opacity: float = OPACITY) -> Figure:
        """The image, the named maps (by default the chosen one) and the gaze, side by side."""
        shown = {name: self.maps[self.layout.choose(name)] for name in maps or [self.map_name]}
        return image_figure(self.picture(PANEL_PX), shown, self.layout, self.case.xy, self.caption, opacity)


@dataclass(frozen=True, eq=False, repr=False)
class Explanations:
    """A sequence of `Explanation`, which an image's name indexes too.

    `training_mean` is the mean heatmap of the training images among the inputs, and `run` the model's local folder.
    """

    images: tuple[Explanation, ...]
    training_mean: np.ndarray
    synthetic: bool
    run: Path | None
    faithfulness: pd.DataFrame | None

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[Explanation]:
        return iter(self.images)

    def __getitem__(self, key: int | str) -> Explanation:
        return {one.case.image_id: one for one in self}[key] if isinstance(key, str) else self.images[key]

    def __repr__(self) -> str:
        return f"<Explanations of {len(self)} images by {self[0].map_name}>"

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row an image. `gaze_cc` is the chosen map's correlation with the image's own gaze."""
        return pd.DataFrame(
            {"image": one.case.image_id, "part": one.part, "label": one.label, "predicted": one.predicted}
            | {f"p_{name}": p for name, p in one.probabilities.items()}
            | {"map": one.map_name, "gaze_cc": one.gaze_cc[one.map_name]}
            for one in self
        )

    @cached_property
    def held_out(self) -> tuple[Explanation, ...]:
        """The images that neither trained the model nor chose its epoch."""
        return tuple(one for one in self if one.part in HELD_OUT)

    @cached_property
    def agreement(self) -> pd.DataFrame | None:
        """CC, SIM, KL, NSS and AUC of every map with held-out gaze, or None without any."""
        scored = [one for one in self.held_out if len(one.case.xy)]
        if not scored:
            return None
        maps = {name: np.array([one.maps[name] for one in scored]) for name in self[0].maps}
        return agreement_table([one.case for one in scored], maps, self.training_mean)

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """Those of the first data folder that names any."""
        return next((one.regions for one in self if one.regions), ())

    @cached_property
    def region_images(self) -> list[Explanation]:
        """The held-out images that have those regions or, if none is held out, all that have them."""
        images = [one for one in self if one.regions == self.regions]
        return [one for one in images if one.part in HELD_OUT] or images

    @cached_property
    def region_shares(self) -> pd.DataFrame | None:
        """The chosen map's and the gaze's share of each region, or None without regions.

        It covers `region_images`: together, by label, and by right or wrong.
        """
        if not self.regions:
            return None
        images = self.region_images
        labels, results = np.array([one.label for one in images]), np.array([one.result for one in images])
        groups = {
            ALL: np.ones(len(images), dtype=bool),
            **{f"labelled {name}": labels == name for name in self[0].probabilities},
            **{result: results == result for result in (RIGHT, WRONG)},
        }
        maps = np.array([one.map for one in images])
        return region_shares(self.regions, maps, [one.case.xy for one in images], groups)

    @property
    def skipped_by_readers(self) -> list[str]:
        """The regions that the model uses and readers skip."""
        shares = self.region_shares
        return [] if shares is None else used_and_skipped(shares[shares["group"] == ALL], self.regions)

    @property
    def never_reached(self) -> list[str]:
        """The regions that a FOI model's scanpath never reaches."""
        return never_reached(self.regions, self[0].layout.visible) if self.regions else []

    def regions_figure(self) -> Figure:
        """`region_shares` as bars."""
        if self.region_shares is None:
            raise GazeError("These images have no regions. Explain a data folder that holds regions.csv.")
        return regions_figure(self.region_shares, MAPS[self[0].map_name].title)

    def alignment_figure(self) -> Figure:
        """The paper's Figure 2, for an OGA model in the folder that trained it."""
        if self.run is None:
            raise GazeError("A model from the Hub has no training log. Explain the --output_dir of its run.")
        width, height = self[0].picture(256).size
        return alignment_figure(self.run, width / height)

    def figures(self) -> dict[str, Figure]:
        """Those of the two figures over all images that apply, by name."""
        made = {}
        if self.region_shares is not None:
            made["regions"] = self.regions_figure()
        if self.run is not None and has_alignment(self.run):
            made["alignment"] = self.alignment_figure()
        return made
