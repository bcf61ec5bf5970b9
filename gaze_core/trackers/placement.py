"""From an export's coordinates to fractions of the image, with the origin at its top left."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.trackers.gaze import BOX, ORIGINAL, OWN, SCREEN, Gaze
from gaze_core.trackers.options import Options
from gaze_core.trackers.pictures import Pictures
from gaze_core.trackers.plausibility import TRUST, Positions, from_top_left, screen_in

SHAPE_TOLERANCE = 0.02
BOX_TOLERANCE = 0.01
LARGEST_FRACTION = 4
"""A box whose sides are both below this is in fractions of the screen, not in pixels."""

log = logging.getLogger(__name__)


def place(table: pd.DataFrame, gaze: Gaze, path: Path, options: Options, pictures: Pictures) -> pd.DataFrame:
    """`table` with `x` and `y` on each row's image: 0 to 1 inside it, and beyond that outside. Nothing is clamped."""
    assert gaze.units
    numbers = table[["x", "y", *SCREEN, *OWN, *ORIGINAL, *BOX, "anchor"]].to_numpy(float, copy=True)
    written, screen, own, original, recorded, anchor = np.split(numbers, [2, 4, 6, 8, 12], axis=1)
    for sizes in (screen, own, original):
        sizes[sizes <= 0] = np.nan
    codes, images = pd.factorize(table["image"])
    size = np.array([pictures.size(image) for image in images], dtype=float).reshape(-1, 2)[codes]
    if not options.stretched:
        _compare_shapes(table["image"], original, size, path)
    is_stated = np.isnan(own).any(axis=1) & (np.isnan(screen).any(axis=1) | gaze.units.startswith("image"))
    screen = _screen(screen, path, options)
    if gaze.units.startswith("image"):
        own = np.where(np.isnan(own), size, own) if gaze.units == "image_px" else np.ones_like(size)
    elif gaze.reference and not options.placement:
        own = np.where((screen == size).all(axis=1, keepdims=True), size, np.nan)
    # The whole image, or the whole screen, in the export's units.
    on_screen = np.isnan(own).any(axis=1)
    extent = np.where(on_screen[:, None], screen_in(gaze.units, screen), own)
    positions = Positions(written, extent, table["recording"], gaze, path, options)
    positions.check_units()
    xy, box = from_top_left(written, gaze.origin, extent), np.hstack([np.zeros_like(own), own])
    if not gaze.units.startswith("image"):
        size = np.where(np.isnan(original), size, original)
        shown = _Screen(screen, gaze, path, options).boxes(
            recorded, np.nan_to_num(anchor), size, on_screen, table["image"]
        )
        if options.trust_flags and options.placement:  # Take positions on the image back to the screen.
            back = ~on_screen & ~np.isnan(recorded).any(axis=1)
            xy[back] = (recorded[:, :2] + xy / own * recorded[:, 2:])[back]
            on_screen |= back
        box[on_screen] = shown[on_screen]
    elif options.placement:
        log.info("%s has positions on the image itself, so --placement is not used for it.", path)
    if np.isnan(box).any() or np.isnan(xy).any():
        what = "its reference image" if gaze.reference else "the screen"
        raise GazeError(f"{path} does not record the size of {what}. Give it in pixels, such as --screen 1920x1080.")
    on_image = (xy - box[:, :2]) / np.where(box[:, 2:] > 0, box[:, 2:], np.nan)
    positions.check_frame(is_inside(on_image), box[:, 2:], is_stated)
    return table.assign(x=on_image[:, 0], y=on_image[:, 1])


def is_inside(xy: np.ndarray) -> np.ndarray:
    """Which placed positions (n, 2) lie on their image."""
    return (abs(xy.round(9) - 0.5) <= 0.5).all(axis=1)


def _screen(recorded: np.ndarray, path: Path, options: Options) -> np.ndarray:
    if not options.screen_px:
        return recorded
    # Some programs count the last pixel, and some do not.
    if len(other := recorded[(abs(recorded - options.screen_px) > 1).any(axis=1)]) and not options.trust_flags:
        raise GazeError(
            f"{path} records a screen of {other[0, 0]:.0f}x{other[0, 1]:.0f}, but --screen is {options.screen}. Leave "
            f"the flag out for this file. {TRUST}"
        )
    return np.broadcast_to(np.array(options.screen_px, dtype=float), recorded.shape)


class _Screen:
    """Where each row's image stood on a screen of `pixels` (n, 2), by the export and by --placement."""

    def __init__(self, pixels: np.ndarray, gaze: Gaze, path: Path, options: Options) -> None:
        self._pixels, self._gaze, self._path, self._options = pixels, gaze, path, options
        self._whole = np.tile(screen_in(str(gaze.units), pixels), 2)
        self._pixel = np.ones_like(self._whole) if gaze.units == "screen_px" else self._whole / np.tile(pixels, 2)

    def boxes(
        self, recorded: np.ndarray, anchor: np.ndarray, size: np.ndarray, needed: np.ndarray, images: pd.Series
    ) -> np.ndarray:
        """The boxes in the export's units, NaN where that takes an unknown screen size. `size` is the file's."""
        options = self._options
        placed, sized = ~np.isnan(recorded[:, :2]).any(axis=1), ~np.isnan(recorded[:, 2:])
        size = np.where(sized, recorded[:, 2:], size) if options.placement == "center" else size
        missing = needed & ~placed
        if missing.any() and self._gaze.no_box and not options.box:
            raise GazeError(f"{self._path}: '{images[missing].iloc[0]}' {self._gaze.no_box}.")
        if missing.any() and not options.placement:
            where = "in its reference image" if self._gaze.reference else "on the screen or surface"
            raise GazeError(
                f"{self._path} does not record where the image stood {where}. Give --placement fill (it covered all of "
                "it), fit (as large as fits, centred), center (its own size, centred) or LEFT,TOP,WIDTH,HEIGHT."
            )
        stated = self._stated(size)
        box = recorded * self._pixel
        # The file under images/ may be a resized copy, which a box of the user's corrects.
        box[:, 2:] = np.where(sized, box[:, 2:], stated[:, 2:] if options.box else size * self._pixel[:, 2:])
        box[:, :2] -= anchor * box[:, 2:]
        if options.placement and not options.trust_flags:
            self._check_fits(stated[missing], self._whole[missing], images[missing])
            # In an export that lacks some boxes, the flag is about those alone.
            compared = missing & sized.all(axis=1) if missing.any() else placed
            self._compare(box[compared], stated[compared], self._pixel[compared], images[compared])
        return np.where((missing | (options.trust_flags and bool(options.placement)))[:, None], stated, box)

    def _stated(self, size: np.ndarray) -> np.ndarray:
        placement, screen = self._options.placement, self._pixels
        if placement in ("fit", "center"):
            shown = size * (screen / size).min(axis=1, keepdims=True) if placement == "fit" else size
            return np.hstack([(screen - shown) / 2, shown]) * self._pixel
        box = np.array(self._options.box or (0.0, 0.0, 1.0, 1.0))
        return box * (self._pixel if box[2:].max() >= LARGEST_FRACTION else self._whole)

    def _check_fits(self, stated: np.ndarray, whole: np.ndarray, images: pd.Series) -> None:
        """A full-size scan is seldom shown at its own size, and a box may have been measured on another screen."""
        in_pixels = self._options.placement == "center" or max(self._options.box or (0,)) >= LARGEST_FRACTION
        if in_pixels and (large := (stated[:, 2:] > 1.1 * whole[:, 2:]).all(axis=1)).any():
            raise GazeError(
                f"{self._path}: by --placement {self._options.placement}, {images[large].iloc[0]} was wider and higher "
                f"than the screen. Give fit, or its box in the screen's pixels. {TRUST}"
            )

    def _compare(self, box: np.ndarray, stated: np.ndarray, pixel: np.ndarray, images: pd.Series) -> None:
        slack = np.maximum(BOX_TOLERANCE * np.tile(box[:, 2:], 2), 2 * pixel)
        if not len(odd := np.flatnonzero((abs(box - stated) > slack).any(axis=1))):
            return
        left, top, width, height = box[odd[0]] / pixel[odd[0]]
        where = "" if np.isnan(left) else f" at {left:.0f},{top:.0f}"
        cure = "Give center, or a box of that size" if np.isnan(left) else "Leave the flag out for this file"
        raise GazeError(
            f"{self._path} records that {images.iloc[odd[0]]} stood{where} with {width:.0f}x{height:.0f} pixels, which "
            f"contradicts --placement {self._options.placement}. {cure}. {TRUST}"
        )


def _compare_shapes(images: pd.Series, original: np.ndarray, size: np.ndarray, path: Path) -> None:
    """A resized copy of the image that was shown takes the same gaze, but a cropped or turned one does not."""
    ratio = original[:, 0] / original[:, 1] / (size[:, 0] / size[:, 1])
    if len(odd := np.flatnonzero(abs(ratio - 1) > SHAPE_TOLERANCE + 1 / size.min(axis=1))):
        then, now = ("{:.0f}x{:.0f}".format(*sizes[odd[0]]) for sizes in (original, size))
        raise GazeError(
            f"{path}: the file shown as {images.iloc[odd[0]]} had {then} pixels, and the one under images/ has another "
            f"shape, {now}. Put it there uncropped and unturned. If it was only resized to that shape, add --stretched."
        )
