"""One eye's report as a page: the panels in their places, with titles, axes, colour scales and a header."""

from functools import lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from gaze_core.synthetic import panels
from gaze_core.synthetic.cohort import Eye
from gaze_core.synthetic.layout import FIELD_VIEW, HIDDEN, PANELS, Box

INK, WARNING = (30, 34, 44), (170, 30, 110)
TITLES = {
    "b_scan": "Circumpapillary RNFL, 3.4 mm circle",
    "rnfl_probability": "RNFL probability (field view)",
    "en_face": "En face slab (retina view)",
    "rnfl_thickness": "RNFL thickness (retina view)",
    "clock_hours": "RNFL clock hours (µm)",
    "gcl_thickness": "GCL+ thickness (retina view)",
    "gcl_probability": "GCL+ probability (field view)",
}
P_TICKS = {
    label: (z - panels.LOWEST_Z) / (panels.HIGHEST_Z - panels.LOWEST_Z)
    for label, z in {"10%": -1.282, "5%": panels.Z_5_PERCENT, "1%": panels.Z_1_PERCENT, "0.1%": -3.09}.items()
}
SCALES = {  # panel: (palette, {label: height on the scale, 0 to 1})
    "rnfl_probability": (panels.PROBABILITY_COLOURS, P_TICKS),
    "gcl_probability": (panels.PROBABILITY_COLOURS, P_TICKS),
    "rnfl_thickness": (panels.THICKNESS_COLOURS, {str(um): um / panels.RNFL_TOP_UM for um in (0, 100, 200)}),
    "gcl_thickness": (panels.THICKNESS_COLOURS, {str(um): um / panels.GCL_TOP_UM for um in (0, 60, 120)}),
}


@lru_cache(maxsize=16)
def _font(size_px: float) -> ImageFont.FreeTypeFont:
    path = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
    return ImageFont.truetype(path, max(size_px, 1), layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=512)
def _lettering(text: str, size_px: float, anchor: str) -> tuple[Image.Image, int, int]:
    """A text's mask and its offset from the anchor. Most texts are the same on every page."""
    left, top, right, bottom = map(int, _font(size_px).getbbox(text, anchor=anchor))
    mask = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(mask).text((-left, -top), text, 255, _font(size_px), anchor)
    return mask, left, top


class _Sheet:
    """An image addressed in fractions of its size. `unit_px` is a thousandth of the page's width."""

    def __init__(self, size: tuple[int, int], colour: tuple[int, int, int], unit_px: float, shift: tuple[float, float]):
        self.image, self.unit_px, self.shift = Image.new("RGB", size, colour), unit_px, shift

    def pixel(self, x: float, y: float) -> tuple[int, int]:
        return int((x + self.shift[0]) * self.image.width), int((y + self.shift[1]) * self.image.height)

    def size_of(self, box: Box) -> tuple[int, int]:
        (left, top), (right, bottom) = self.pixel(*box[:2]), self.pixel(*box[2:])
        return max(right - left, 1), max(bottom - top, 1)

    def place(self, picture: Image.Image, box: Box, frame: bool = True) -> None:
        picture = picture.resize(self.size_of(box), Image.Resampling.BILINEAR).convert("RGB")
        if frame and (line := round(0.6 * self.unit_px)):
            ImageDraw.Draw(picture).rectangle((0, 0, picture.width - 1, picture.height - 1), None, INK, line)
        self.image.paste(picture, self.pixel(*box[:2]))

    def write(self, text: str, x: float, y: float, size: float, anchor: str, ink: tuple[int, int, int] = INK) -> None:
        mask, dx, dy = _lettering(text, size * self.unit_px, anchor)
        column, row = self.pixel(x, y)
        self.image.paste(ink, (column + dx, row + dy), mask)


def draw_report(eye: Eye, size: tuple[int, int]) -> Image.Image:
    """The RGB page, `size` = (width, height) in pixels."""
    page = _Sheet(size, panels.WHITE, min(size[0] / 1000, size[1] / 500), eye.shift)
    for name, picture in panels.draw_panels(eye, size[0]).items():
        picture = ImageOps.flip(picture) if name in FIELD_VIEW else picture
        page.place(ImageOps.mirror(picture) if eye.side == "OS" else picture, PANELS[name], name != "clock_hours")
    for name, title in TITLES.items():
        page.write(title, PANELS[name].left, PANELS[name].top - 0.012, 9.5, "ls")
    for name, (palette, ticks) in SCALES.items():
        _, top, right, bottom = PANELS[name]
        page.place(Image.fromarray(palette[::-1, None]), Box(right + 0.004, top, right + 0.011, bottom), frame=False)
        for label, height in ticks.items():
            page.write(label, right + 0.013, bottom - height * (bottom - top), 7, "lm")
    _label_circle(page, eye)
    _draw_header(page, eye)
    page.write("SYNTHETIC: simulated data, not a patient", 0.5, 0.974, 11, "mm", WARNING)
    page.write("SYNTHETIC", PANELS["b_scan"].right, PANELS["b_scan"].top - 0.012, 11, "rs", WARNING)
    return page.image


def _label_circle(page: _Sheet, eye: Eye) -> None:
    """The axes of the thickness profile and the numbers on the clock."""
    left, top, right, bottom = PANELS["rnfl_profile"]
    for i, letter in enumerate("NSTIN" if eye.side == "OD" else "NITSN"):
        page.write(letter, left + i / 4 * (right - left), bottom + 0.018, 9.5, "mm")
    for um in (0, 100, 200):
        page.write(str(um), left - 0.004, bottom - um / panels.PROFILE_TOP_UM * (bottom - top), 7, "rm")
    page.write("µm", left - 0.004, top + 0.004, 7, "rm")

    left, top, right, bottom = PANELS["clock_hours"]
    hours = panels.clock_hours(eye).um
    places = np.append(0.35 * np.exp(2j * np.pi * np.arange(12) / 12), 0)
    nasal = 1 if eye.side == "OD" else -1
    for um, place in zip([*hours, hours.mean()], places, strict=True):
        x, y = left + (0.5 + nasal * place.real) * (right - left), top + (0.5 - place.imag) * (bottom - top)
        page.write(f"{um:.0f}", x, y, 9.5 if place else 13, "mm")


def _draw_header(page: _Sheet, eye: Eye) -> None:
    """Each hidden box is drawn apart and pasted, so that none of its text can spill out of its region."""
    lowest = panels.clock_hours(eye).z.min()
    if lowest < panels.Z_1_PERCENT:
        verdict = "Outside normal limits", panels.RED
    elif lowest < panels.Z_5_PERCENT:
        verdict = "Borderline", panels.YELLOW
    else:
        verdict = "Within normal limits", panels.GREEN
    fields = ["SYNTHETIC wide-field glaucoma report", f"ID: {eye.patient}", eye.side, f"Image quality: {eye.quality}"]
    for name, (text, colour) in {
        "header": ("   |   ".join(fields), (220, 228, 240)),
        "device_verdict": verdict,
    }.items():
        box = _Sheet(page.size_of(HIDDEN[name]), colour, page.unit_px, (0, 0))
        box.write(text, 0.5, 0.5, 13, "mm")
        page.place(box.image, HIDDEN[name])
