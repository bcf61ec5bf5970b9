"""From a file to the picture that a model gets: which page and half, on which scale of grey, with what blanked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gaze_core.data.images import Source, decode, image_size
from gaze_core.data.pixels import Decoded, Greys, stretch

Box = tuple[float, float, float, float]
"""(left, top, right, bottom) from 0 to 1, origin top left."""

HALVES: dict[str, Box] = {
    "left": (0, 0, 0.5, 1),
    "right": (0.5, 0, 1, 1),
    "top": (0, 0, 1, 0.5),
    "bottom": (0, 0.5, 1, 1),
}


@dataclass(frozen=True)
class View:
    """`hidden` boxes are measured in the `half`. Nothing under them affects a pixel outside them.

    Deep pixels are shown by `bits` where the user gave those, or by the `greys` that they share with their device's
    other images, or else by their own range. `as_of_0_2` gives the picture that the models of release 0.2.0 learned.
    """

    page: int | None = None
    half: str = ""
    hidden: tuple[Box, ...] = ()
    bits: int | None = None
    greys: Greys | None = None
    as_of_0_2: bool = False

    @classmethod
    def of(cls, entries: Mapping[str, Any]) -> "View":
        """The inverse of `entries`, also after a trip through JSON."""
        greys, hidden = entries.get("greys"), tuple(map(tuple, entries.get("hidden", ())))
        return cls(**{**entries, "hidden": hidden, "greys": greys and tuple(greys)})

    @property
    def entries(self) -> dict[str, Any]:
        """The fields that are set."""
        return {one.name: getattr(self, one.name) for one in fields(self) if getattr(self, one.name)}

    def open(self, source: Source) -> Image.Image:
        """The picture in RGB."""
        return self.cover(*self.uncovered(source))

    def size(self, source: Source) -> tuple[int, int]:
        """The (width, height) of `open`, from the file's header."""
        left, top, right, bottom = self._part_px(image_size(source, self.page))
        return right - left, bottom - top

    def uncovered(self, source: Source) -> tuple[Image.Image, tuple[int, int]]:
        """The picture before anything is blanked, and the size that makes its pixels square."""
        decoded = decode(source, self.page, self.as_of_0_2)
        left, top, right, bottom = self._part_px(decoded.size)
        if isinstance(decoded.pixels, Image.Image):
            image = decoded.pixels.crop(self._part_px(decoded.pixels.size)) if self.half else decoded.pixels
        else:
            greys = (0, 2**self.bits - 1) if self.bits else self.greys or self.ranges(decoded)[0]
            shown = stretch(self._values(decoded), *greys)
            image = Image.fromarray(255 - shown if decoded.inverted else shown).convert("RGB")
        return image, (right - left, bottom - top)

    def cover(self, image: Image.Image, size: tuple[int, int]) -> Image.Image:
        """Finish what `uncovered` gave. Blanking comes first, since resizing mixes neighbours."""
        for box in self.hidden:
            image.paste((0, 0, 0), box_px(box, image.size))
        return image if image.size == size else image.resize(size, Image.Resampling.BILINEAR)

    def ranges(self, decoded: Decoded) -> tuple[Greys, Greys]:
        """For deep pixels, the scale that holds all visible ones, and that which holds all but a few outliers."""
        values = self._values(decoded)
        is_visible = np.ones(values.shape, dtype=bool)
        for left, top, right, bottom in () if self.as_of_0_2 else (box_px(b, values.shape[::-1]) for b in self.hidden):
            is_visible[top:bottom, left:right] = False
        visible = values[is_visible] if is_visible.any() else np.zeros(1)
        bulk = np.quantile(visible[:: 1 + len(visible) // 100_003], [0.01, 0.99], method="nearest")
        return decoded.greys(visible.min(), visible.max()), decoded.greys(*bulk)

    def _values(self, decoded: Decoded) -> np.ndarray:
        values = np.asarray(decoded.pixels)
        left, top, right, bottom = self._part_px(values.shape[::-1])
        return values[top:bottom, left:right]

    def _part_px(self, size: tuple[int, ...]) -> tuple[int, int, int, int]:
        return box_px(HALVES.get(self.half, (0, 0, 1, 1)), size)


def box_px(box: Box, size: tuple[int, ...]) -> tuple[int, int, int, int]:
    """(left, top, right, bottom) of every pixel that the box touches, in an image of (width, height)."""
    (left, top, right, bottom), (width, height) = box, size
    return math.floor(left * width), math.floor(top * height), math.ceil(right * width), math.ceil(bottom * height)


def open_image(path: str | Path) -> Image.Image:
    """The image in RGB, as a viewer shows it."""
    return View().open(Path(path))
