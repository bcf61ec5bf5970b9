"""Named panels of a report, and blanking the hidden ones."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from gaze_core.data.images import open_image

EDGES = ("left", "top", "right", "bottom")


@dataclass(frozen=True)
class Region:
    """A rectangle whose edges run from 0 to 1, origin top left. No model sees a region that has `hide` set."""

    name: str
    left: float
    top: float
    right: float
    bottom: float
    hide: bool = False

    def box_px(self, width: int, height: int) -> tuple[int, int, int, int]:
        """(left, top, right, bottom) of every pixel that the region touches."""
        return (
            math.floor(self.left * width),
            math.floor(self.top * height),
            math.ceil(self.right * width),
            math.ceil(self.bottom * height),
        )


def open_blanked(path: str | Path, regions: Iterable[Region]) -> Image.Image:
    """`open_image`, with the hidden ones of `regions` painted black."""
    image = open_image(path)
    for region in regions:
        if region.hide:
            image.paste((0, 0, 0), region.box_px(*image.size))
    return image


def hidden_boxes(regions: Iterable[Region]) -> list[tuple[float, ...]]:
    """The `EDGES` of each hidden region. Two sets of regions with the same boxes blank the same pixels."""
    return sorted({tuple(float(getattr(region, edge)) for edge in EDGES) for region in regions if region.hide})


def to_config(regions: Iterable[Region]) -> list[dict[str, Any]]:
    """The hidden regions, as a model's config lists them under `hidden_regions`."""
    return [{key: getattr(region, key) for key in ("name", *EDGES)} for region in regions if region.hide]


def from_config(entries: Sequence[Mapping[str, Any]] | None) -> tuple[Region, ...]:
    """The inverse of `to_config`."""
    return tuple(Region(**entry, hide=True) for entry in entries or ())


def hidden_by(config: object) -> tuple[Region, ...]:
    """What a model must never see, whatever data it is given."""
    return from_config(getattr(config, "hidden_regions", None))
