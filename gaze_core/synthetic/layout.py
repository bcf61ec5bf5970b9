"""Where things stand on the page. Boxes are fractions of its width and height, origin top left."""

from typing import NamedTuple

from gaze_core.synthetic.cohort import MAX_SHIFT


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


PANELS = {
    "b_scan": Box(0.045, 0.135, 0.585, 0.365),
    "rnfl_profile": Box(0.045, 0.385, 0.585, 0.595),
    "rnfl_probability": Box(0.635, 0.135, 0.955, 0.615),
    "en_face": Box(0.02, 0.68, 0.2, 0.95),
    "rnfl_thickness": Box(0.215, 0.68, 0.395, 0.95),
    "clock_hours": Box(0.45, 0.68, 0.585, 0.95),
    "gcl_thickness": Box(0.635, 0.68, 0.77, 0.95),
    "gcl_probability": Box(0.82, 0.68, 0.955, 0.95),
}
HIDDEN = {
    "header": Box(0.02, 0.018, 0.77, 0.078),
    "device_verdict": Box(0.795, 0.018, 0.98, 0.078),
}
FIELD_VIEW = ("rnfl_probability", "gcl_probability")  # Upside down, to match a visual field test.


def regions() -> list[dict[str, object]]:
    """The rows of regions.csv. Each box is grown to hold its content under every shift of the page."""
    margin = MAX_SHIFT + 0.001  # The extra keeps a rounding error from uncovering a row of pixels.
    rows: list[dict[str, object]] = []
    for name, box in (PANELS | HIDDEN).items():
        grown = (round(edge + sign * margin, 4) for edge, sign in zip(box, (-1, -1, 1, 1), strict=True))
        rows.append({"name": name, **Box(*grown)._asdict(), "hide": "yes" if name in HIDDEN else "no"})
    return rows
