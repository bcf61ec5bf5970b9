"""Units and origins, and refusing positions that cannot be in those that the flags or the format claim."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import Gaze, Units
from gaze_core.trackers.options import PHYSICAL_UNITS, PSYCHOPY_UNITS, Options

TRUST = "If the flags are right, add --trust_flags."
LARGEST_UNIT = 2.0
"""Fractions, and PsychoPy's height and norm, stay below this even a little way off the screen."""
_PIXELS = ("screen_px", "image_px")
_MARGIN = 0.02
_WIDE_SCREEN = (1920, 1080)


def settle_units(gaze: Gaze, export: Export, options: Options) -> None:
    """Take --units for an export that has none of its own, unless the export's text names others."""
    if gaze.units and options.units:
        raise GazeError(f"{export.path} is in a known format, which has its own units. Leave out --units.")
    if gaze.units:
        return
    said = _stated_units(export)
    if said.startswith(("deg", "cm")) and not options.trust_flags:
        raise GazeError(f"{export.path} gives its units as {said[:20]}. {PHYSICAL_UNITS} Then add --trust_flags.")
    units = options.units or said
    if not options.mapping and units not in (*PSYCHOPY_UNITS, "screen_px"):
        raise GazeError(f"{export.path} is in the units of PsychoPy's window. Give --units pix, height or norm.")
    gaze.units = cast(Units, "screen_px" if units == "pix" else units)
    agreeing = _PIXELS if said == "pix" else (said,)
    if said in PSYCHOPY_UNITS and gaze.units not in agreeing and not options.trust_flags:
        raise GazeError(
            f"{export.path} gives its units as {said}, but --units is {units}. Give --units {said}. {TRUST}"
        )


def _stated_units(export: Export) -> str:
    if column := export.column("units|win_units|window_units|gaze_units"):
        said = set(export.table({"units": column})["units"].str.lower())
        return said.pop() if len(said) == 1 else ""
    return export.facts.get("units", "").lower()


def screen_in(units: str, pixels: np.ndarray) -> np.ndarray:
    """The width and height, in `units`, of screens of `pixels` (n, 2)."""
    if units == "height":
        return pixels / pixels[:, 1:]
    return pixels if units == "screen_px" else np.full(pixels.shape, 2.0 if units == "norm" else 1.0)


def from_top_left(xy: np.ndarray, origin: str, extent: np.ndarray) -> np.ndarray:
    """Positions that count from `origin` of a frame of `extent`, counted from its top left."""
    if origin.startswith("center"):
        return extent / 2 + xy * (1, -1 if origin == "center-up" else 1)
    return np.where([origin.endswith("right"), origin.startswith("bottom")], extent - xy, xy)


def look_like_fractions(xy: np.ndarray) -> bool:
    """Whether nine in ten positions are too small to be pixels."""
    return bool(len(xy) and (abs(xy).max(axis=1) <= LARGEST_UNIT).mean() >= 0.9)


@dataclass(frozen=True)
class Positions:
    """An export's measured `xy` (n, 2) as written, and the `extent` of the screen or image that they count on."""

    xy: np.ndarray
    extent: np.ndarray
    recordings: pd.Series
    gaze: Gaze
    path: Path
    options: Options

    def check_units(self) -> None:
        """Refuse fractions that are taken for pixels, and the reverse."""
        for rows in self._each_recording():
            xy = self.xy[rows]
            if self.gaze.units not in _PIXELS:
                if np.median(abs(xy).max(axis=1)) > 2 * LARGEST_UNIT:
                    self._refuse(
                        rows, f"cannot be in {self.gaze.units}", "--units screen_px (with --screen) or image_px"
                    )
            elif look_like_fractions(xy[~(self.extent[rows].max(axis=1) <= 4 * LARGEST_UNIT)]):
                cure = "--units height or norm" if self._centred else "--units image_fraction or screen_fraction"
                self._refuse(rows, "cannot be pixels", cure)
            elif any(map(_has_thousands_points, abs(xy.T))):
                raise GazeError(
                    f"{self.path}: its pixels are whole numbers, but for some such as 1.440, which seem to hold a "
                    f"thousands mark. Save them without it. {TRUST}"
                )

    def check_frame(self, on_image: np.ndarray, shown: np.ndarray, is_stated: np.ndarray) -> None:
        """Refuse positions that huddle at the origin, or that leave the frame as another origin or size explains.

        `shown` is the image's size in the units of `xy`. `is_stated` marks an extent that is not the export's own.
        """
        for rows in self._each_recording():
            xy, extent = self.xy[rows], self.extent[rows]
            huddled = abs(xy).max() <= (30 if self._centred else 100) and len(np.unique(xy, axis=0)) > 2
            if self.gaze.units in _PIXELS and huddled and shown[rows].max(axis=1).min() >= 600:
                cure = "percentages as --units screen_px with --screen 100x100 and a --placement in fractions"
                self._refuse(
                    rows, "are too small for pixels", f"pixels. {PHYSICAL_UNITS[:-1]}" if self._centred else cure
                )
            off = _is_off(xy, self.gaze.origin, extent) & ~on_image[rows]
            if self.options.units and off.sum() >= (0.15 * len(xy) if self._centred else max(2, len(xy) / 3)):
                self._check_origin(rows, off)
            if self.gaze.units in _PIXELS and is_stated[rows].all() and off.mean() >= 0.3:
                self._check_size(rows, off)

    def _check_origin(self, rows: np.ndarray, off: np.ndarray) -> None:
        xy = self.xy[rows]
        # Norm that is taken for height runs over at the top and at the bottom, as glances at a keyboard do not.
        if self.gaze.units == "height" and xy.min() < 0 and min(xy[:, 1].max(), -xy[:, 1].min()) < 0.5:
            return
        frames = self._other_frames(self.extent[rows])
        if others := [flags for flags, origin, frame in frames if _is_off(xy, origin, frame).sum() <= off.sum() / 5]:
            self._refuse(rows, "do not fit --units and --origin", " or ".join(others))

    def _check_size(self, rows: np.ndarray, off: np.ndarray) -> None:
        """Glances away leave by any edge. Gaze that was measured on a larger frame runs over in width and height."""
        share = abs(self.xy[rows][off]) / self.extent[rows][off] + (0.5 if self._centred else 0)
        over = share > 1
        if (over.sum(axis=0) < len(rows) / 10).any() or over.any(axis=1).mean() < 0.8 or share.max() < 1.16:
            return
        what = "image" if self.gaze.units == "image_px" else "screen"
        raise GazeError(
            f"{self.path}: its positions ({self._range(rows)}) do not fit on the {what}, of "
            + "{:.0f}x{:.0f} pixels. ".format(*self.extent[rows][off][0])
            + ("Put the images under images/ at the size that was shown. " if what == "image" else "Correct --screen. ")
            + TRUST
        )

    @property
    def _centred(self) -> bool:
        return self.gaze.origin.startswith("center")

    def _each_recording(self) -> Iterator[np.ndarray]:
        """A vendor's fractions are certain, and may lie far off a small surface."""
        by_flags = self.options.units or self.gaze.units in ("height", "norm")
        if not self.options.trust_flags and (by_flags or self.gaze.units in _PIXELS):
            yield from self.recordings.groupby(self.recordings).indices.values()

    def _other_frames(self, extent: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
        """Flags that the user may have meant, with their origin and extent."""
        yield (
            ("--origin top-left", "top-left", extent) if self._centred else ("--origin center-up", "center-up", extent)
        )
        if self.gaze.units in ("screen_fraction", "height", "norm"):
            screen = np.array([self.options.screen_px or _WIDE_SCREEN], dtype=float)
            for units in ("height", "norm"):
                yield f"--units {units}", "center-up", screen_in(units, screen)
            yield "--units screen_fraction --origin top-left", "top-left", np.ones(2)

    def _range(self, rows: np.ndarray) -> str:
        return "x from {:.4g} to {:.4g}, y from {:.4g} to {:.4g}".format(
            *np.percentile(self.xy[rows], [0, 100], axis=0).T.flat
        )

    def _refuse(self, rows: np.ndarray, fault: str, cure: str) -> None:
        give = "Give" if self.options.units else "Describe it with --columns x=COLUMN y=COLUMN and --origin, and give"
        raise GazeError(f"{self.path}: its positions ({self._range(rows)}) {fault}. {give} {cure}. {TRUST}")


def _has_thousands_points(pixels: np.ndarray) -> bool:
    broken = pixels % 1 > 0
    whole, parts = pixels[~broken], pixels[broken]
    if not len(parts) or len(whole) < max(2, len(parts) / 4) or not 100 < whole.max() < 1000:
        return False
    return bool(((parts > 1) & (parts < 4) & np.isclose(parts, parts.round(3), rtol=0)).all())


def _is_off(xy: np.ndarray, origin: str, extent: np.ndarray) -> np.ndarray:
    """Which positions lie clearly outside the frame. Where its extent is unknown, only negative ones can."""
    if origin.startswith("center"):
        return (abs(xy) > extent * (0.5 + _MARGIN)).any(axis=1)
    return ((xy < -_MARGIN * np.nan_to_num(extent)) | (xy > extent * (1 + _MARGIN))).any(axis=1)
