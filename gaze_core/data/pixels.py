"""What every image format shares: the size limit, pages, and bringing deep pixels down to 8 bits."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from gaze_core.errors import GazeError

MAX_PIXELS = 80_000_000
SENSOR_BITS = (8, 10, 12, 14, 16)
WINDOWED = "windowed"
"""The kind of a DICOM that says itself how it is shown."""

Greys = tuple[float, float]
"""The values that are shown as black and as white."""


@dataclass(frozen=True, eq=False)
class Decoded:
    """A file's picture: RGB, or (height, width) values that the file gives no scale for.

    `size` is the (width, height) at which its pixels are square.
    """

    pixels: Image.Image | np.ndarray
    size: tuple[int, int]
    inverted: bool = False
    by_extremes: bool = False
    """Its values use no fixed range, as a DICOM's, so the lowest is black and the highest white."""

    def greys(self, low: float, high: float) -> Greys:
        """The scale for values from `low` to `high`: the smallest usual one, so that 12 bits in 16 are not black."""
        whites = [1] * (np.asarray(self.pixels).dtype.kind == "f") + [2**bits - 1 for bits in SENSOR_BITS]
        if self.by_extremes or low < 0 or high > whites[-1]:
            return float(low), float(high)
        return 0.0, float(next(white for white in whites if high <= white))


def check_size(width: int, height: int) -> None:
    """Refuse an image above the limit. The caller puts the file's name in front of the message."""
    if width * height > MAX_PIXELS:
        raise GazeError(f"has {width}x{height} pixels, above the limit of {MAX_PIXELS:,}. Save a smaller copy.")


def page_index(page: int | None, pages: int) -> int:
    """Where `page`, which counts from 1, stands among a document's `pages`."""
    if page is None and pages != 1:
        raise GazeError(f"holds {pages} pages. Name the one to read in its folder's dataset.yaml, as `page: 1`.")
    if page is not None and page > pages:
        raise GazeError(f"has no page {page}. Correct `page:` in its folder's dataset.yaml, or write that line there.")
    return (page or 1) - 1


def stretch(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Map `black` to 0 and `white` to 255 as uint8, clipping what lies outside."""
    scaled = (values.astype(np.float32) - np.float32(black)) * np.float32(255 / max(white - black, 1e-12))
    return np.rint(np.clip(scaled, 0, 255, out=scaled), out=scaled).astype(np.uint8)
