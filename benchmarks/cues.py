"""Plant a cue in a cohort's images: it gives the class away, or it lies."""

import colorsys
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.heatmaps import heatmap, mean_heatmap

CUES = ("corner", "border", "stamp", "nearby", "viewed")
SIDE = 224
_GRID, _CELL, _BLOCK_CELLS = (14, 14), 16, 3
_HEADER_PX = 28
_LOW_CORNER, _HIGH_CORNER = (SIDE - 80, SIDE - 64, SIDE, SIDE), (SIDE - 80, 0, SIDE, _HEADER_PX - 1)


def planted(cohort: Cohort, cues: Sequence[str], lying: Collection[int], folder: Path) -> Cohort:
    """Copies of the images with `cues` drawn in. At the positions `lying`, the cues name a wrong class."""
    random, classes = np.random.default_rng(0), len(cohort.classes)
    usual = mean_heatmap((case.xy for case in cohort.cases), _GRID)
    corner = _LOW_CORNER if usual[-4:, -5:].sum() < 0.03 else _HIGH_CORNER  # A report has panels in the low one.
    cases = []
    for number, case in enumerate(cohort.cases):
        named = (case.label + random.integers(1, classes) * (number in lying)) % classes
        colour = tuple(round(255 * part) for part in colorsys.hsv_to_rgb(named / classes, 1, 1))
        image = case.open().resize((SIDE, SIDE), Image.Resampling.BILINEAR)
        pen = ImageDraw.Draw(image)
        if "corner" in cues:
            pen.rectangle(corner, colour)
        if "border" in cues:
            pen.rectangle((0, 0, SIDE - 1, SIDE - 1), outline=colour, width=14)
        if "stamp" in cues:
            pen.rectangle((0, 0, SIDE, _HEADER_PX - 1), colour)
            text = f"SITE {chr(ord('A') + named % 26) * 3}"
            pen.text((SIDE / 2, _HEADER_PX / 2), text, "black", ImageFont.load_default(26), anchor="mm", stroke_width=1)
        if "nearby" in cues:
            pen.rectangle(_usual_but_unviewed(case, usual), colour)
        if "viewed" in cues:
            pen.rectangle(_best_block(_block_means(usual)), colour)
        image.save(folder / f"{number}.png", compress_level=1)
        cases.append(replace(case, path=folder / f"{number}.png", digest=""))
    return replace(cohort, cases=tuple(cases), regions=())


def _usual_but_unviewed(case: Case, usual: np.ndarray) -> tuple[int, int, int, int]:
    """Of the blocks with the least of this image's gaze, the one with the most of the other images'."""
    own = _block_means(heatmap(case.xy, _GRID))
    return _best_block(np.where(own <= own.min() + 1e-9, _block_means(usual), -1))


def _block_means(cells: np.ndarray) -> np.ndarray:
    return ndimage.uniform_filter(cells, _BLOCK_CELLS)[1:-1, 1:-1]


def _best_block(scores: np.ndarray) -> tuple[int, int, int, int]:
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    return column * _CELL, row * _CELL, (column + _BLOCK_CELLS) * _CELL - 1, (row + _BLOCK_CELLS) * _CELL - 1
