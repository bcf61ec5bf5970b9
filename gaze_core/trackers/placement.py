"""From an export's coordinates to fractions of the image, with the origin at its top left."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.trackers.gaze import BOX, Gaze
from gaze_core.trackers.options import Options
from gaze_core.trackers.pictures import Pictures

SHAPE_TOLERANCE = 0.02
LARGEST_FRACTION = 4
"""A box whose sides are both below this is in fractions of the screen, not in pixels."""

log = logging.getLogger(__name__)


def place(table: pd.DataFrame, gaze: Gaze, path: Path, options: Options, pictures: Pictures) -> pd.DataFrame:
    """`table` with `x` and `y` on each row's image: 0 to 1 inside it, and beyond that outside. Nothing is clamped."""
    codes, images = pd.factorize(table["image"])
    size = np.array([pictures.size(image) for image in images], dtype=float).reshape(-1, 2)[codes]
    _compare_shapes(table, size, path)
    screen = table[["screen_width", "screen_height"]].to_numpy(float)
    if options.screen_px:
        if (abs(screen - options.screen_px) > 1).any():
            log.warning("%s records another screen size than --screen. The flag is used.", path)
        screen = np.broadcast_to(np.array(options.screen_px, dtype=float), screen.shape)
    # The whole screen, or the whole image, in the export's units.
    extent = {"screen_px": screen, "image_px": size}.get(gaze.units, np.ones_like(size))
    xy = _from_top_left(table[["x", "y"]].to_numpy(float), gaze.origin, extent)
    box = table[BOX].to_numpy(float, copy=True)
    box[:, 2:] = np.where(np.isnan(box[:, 2:]), size, box[:, 2:])
    box[:, :2] -= table[["anchor"]].fillna(0).to_numpy(float) * box[:, 2:]
    unknown = np.isnan(box).any(axis=1)
    is_reference = (screen == size).all(axis=1) & (gaze.reference and not options.placement)
    whole = unknown & (is_reference | gaze.units.startswith("image"))
    box[whole] = np.hstack([np.zeros_like(extent), extent])[whole]
    unknown &= ~whole
    if unknown.any():
        box[unknown] = _stated_box(size[unknown], screen[unknown], gaze, path, options)
    elif options.placement and len(table):
        log.info("%s records where its images stood, so --placement is not used for it.", path)
    if np.isnan(box).any() or np.isnan(xy).any():
        what = "its reference image" if gaze.reference else "the screen"
        raise GazeError(f"{path} does not record the size of {what}. Give it in pixels, such as --screen 1920x1080.")
    on_image = (xy - box[:, :2]) / np.where(box[:, 2:] > 0, box[:, 2:], np.nan)
    return table.assign(x=on_image[:, 0], y=on_image[:, 1])


def _from_top_left(xy: np.ndarray, origin: str, extent: np.ndarray) -> np.ndarray:
    if origin.startswith("center"):
        return extent / 2 + xy * (1, -1 if origin == "center-up" else 1)
    return np.where([origin.endswith("right"), origin.startswith("bottom")], extent - xy, xy)


def _stated_box(size: np.ndarray, screen: np.ndarray, gaze: Gaze, path: Path, options: Options) -> np.ndarray:
    """The box that `--placement` describes, in the export's units. It is NaN where it needs an unknown screen size."""
    if not options.placement:
        where = "in its reference image" if gaze.reference else "on the screen or surface"
        raise GazeError(
            f"{path} does not record where the image stood {where}. Give --placement fill (it covered all of it), "
            "fit (as large as fits, centred), center (its own size, centred) or LEFT,TOP,WIDTH,HEIGHT."
        )
    box = options.box or (0.0, 0.0, 1.0, 1.0)
    in_pixels, boxes = max(box[2:]) >= LARGEST_FRACTION, np.tile(box, (len(size), 1))
    if options.placement in ("fit", "center"):
        shown = size * (screen / size).min(axis=1, keepdims=True) if options.placement == "fit" else size
        in_pixels, boxes = True, np.hstack([(screen - shown) / 2, shown])
    if in_pixels == (gaze.units == "screen_px"):
        return boxes
    return boxes / np.tile(screen, 2) if in_pixels else boxes * np.tile(screen, 2)


def _compare_shapes(table: pd.DataFrame, size: np.ndarray, path: Path) -> None:
    """A resized copy of the image that was shown takes the same gaze, but a cropped or turned one does not."""
    ratio = (table["original_width"] / table["original_height"]).to_numpy() / (size[:, 0] / size[:, 1])
    if len(odd := np.flatnonzero(abs(ratio - 1) > SHAPE_TOLERANCE)):
        image, width, height = table.iloc[odd[0]][["image", "original_width", "original_height"]]
        log.warning(
            "%s: the file shown as %s had %dx%d pixels, which is not the shape of the one under images/. "
            "If that was cropped or turned since, its gaze is misplaced.",
            *(path, image, width, height),
        )
