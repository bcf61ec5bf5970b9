"""Named panels of a report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PIL import Image

from gaze_core.data.labels import label_key
from gaze_core.data.views import Box, View

EDGES = ("left", "top", "right", "bottom")


@dataclass(frozen=True)
class Region:
    """A rectangle whose edges run from 0 to 1, origin top left. No model sees a region that has `hide` set.

    With a `layout` or an `eye`, it is a part of those images alone.
    """

    name: str
    left: float
    top: float
    right: float
    bottom: float
    hide: bool = False
    layout: str = ""
    eye: str = ""

    @property
    def box(self) -> Box:
        return float(self.left), float(self.top), float(self.right), float(self.bottom)

    @property
    def entries(self) -> dict[str, Any]:
        """The fields as they are stored: without a `layout` or an `eye` that is empty."""
        return {name: value for name, value in vars(self).items() if value != "" or name == "name"}

    def applies_to(self, layout: str, eye: str) -> bool:
        """An image whose layout or eye is not known gets the regions of all."""
        return all(not (a and b) or label_key(a) == label_key(b) for a, b in ((self.layout, layout), (self.eye, eye)))

    def inside(self, part: Box) -> "Region | None":
        """What lies in that part of the image, with the part's edges as 0 and 1."""
        edges = [(edge - part[n % 2]) / (part[2 + n % 2] - part[n % 2]) for n, edge in enumerate(self.box)]
        left, top, right, bottom = (min(max(edge, 0.0), 1.0) for edge in edges)
        return replace(self, left=left, top=top, right=right, bottom=bottom) if left < right and top < bottom else None


def hidden_boxes(regions: Iterable[Region], layout: str = "", eye: str = "") -> tuple[Box, ...]:
    """What is blanked in an image of that layout and eye."""
    return tuple(sorted({region.box for region in regions if region.hide and region.applies_to(layout, eye)}))


def open_blanked(path: str | Path, regions: Iterable[Region]) -> Image.Image:
    """`open_image`, with the hidden ones of `regions` painted black."""
    return View(hidden=hidden_boxes(regions)).open(Path(path))


def to_config(regions: Iterable[Region]) -> list[dict[str, Any]]:
    """The hidden regions, as a model's config lists them under `hidden_regions`."""
    return [{key: value for key, value in one.entries.items() if key != "hide"} for one in regions if one.hide]


def from_config(entries: Sequence[Mapping[str, Any]] | None) -> tuple[Region, ...]:
    """The inverse of `to_config`."""
    return tuple(Region(**entry, hide=True) for entry in entries or ())


def hidden_by(config: object) -> tuple[Region, ...]:
    """What a model must never see, whatever data it is given."""
    return from_config(getattr(config, "hidden_regions", None))
