"""Maps, gaze and patches as pictures. The page and the figures both draw with these, so they show the same."""

import numpy as np
from matplotlib import colormaps
from PIL import Image
from scipy import ndimage

from gaze_core.data.heatmaps import heatmap
from gaze_vit.pages import HEAT_COLOURS

OPACITY = 0.6
PATCHES_A_ROW = 50
UNSEEN_COLOUR = (60, 60, 60)
_GAZE_CELLS_ACROSS = 64
_SIDE_PX = 20


def heat_picture(values: np.ndarray, visible: np.ndarray | None = None) -> Image.Image:
    """A pixel for each cell, coloured from 0 to the map's own peak. Cells that are not `visible` are grey."""
    colours = colormaps[HEAT_COLOURS](values / (values.max() or 1), bytes=True)[..., :3]
    if visible is not None:
        colours[~visible] = UNSEEN_COLOUR
    return Image.fromarray(colours)


def gaze_density(xy: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Fixations on an image of `size` = (width, height), blurred with σ = 2% of its longer side."""
    columns, rows = (max(1, round(_GAZE_CELLS_ACROSS * side / max(size))) for side in size)
    return ndimage.gaussian_filter(heatmap(xy, (rows, columns)), 0.02 * _GAZE_CELLS_ACROSS)


def blend(picture: Image.Image, heat: Image.Image, opacity: float, as_patches: bool = False) -> Image.Image:
    """`heat` over the picture in grey, so that a report's own colours are not taken for the map's."""
    resampling = Image.Resampling.NEAREST if as_patches else Image.Resampling.BILINEAR
    return Image.blend(picture.convert("L").convert("RGB"), heat.resize(picture.size, resampling), opacity)


def patch_strip(picture: Image.Image, scanpath: np.ndarray, grid: tuple[int, int]) -> Image.Image:
    """The picture's cells along a (patches, 2) scanpath, stacked as in the paper, with room for a bar under each."""
    small = np.asarray(picture.resize((grid[1] * _SIDE_PX, grid[0] * _SIDE_PX), Image.Resampling.BILINEAR))
    patches = small.reshape(grid[0], _SIDE_PX, grid[1], _SIDE_PX, 3)[scanpath[:, 0], :, scanpath[:, 1]]
    rows = _in_rows(np.pad(patches, ((0, 0), (0, _SIDE_PX // 2), (0, 0), (0, 0)), constant_values=255))
    return Image.fromarray(rows.swapaxes(1, 2).reshape(-1, PATCHES_A_ROW * _SIDE_PX, 3))


def strip_bars(values: np.ndarray) -> Image.Image:
    """A clear layer for `patch_strip`, with each of the (patches,) values as the colour of its bar."""
    colours = _in_rows(np.asarray(heat_picture(values[None]).convert("RGBA"))[0])
    layer = np.zeros((6 * len(colours), PATCHES_A_ROW, 4), np.uint8)
    layer[4::6] = colours
    return Image.fromarray(layer)


def _in_rows(items: np.ndarray) -> np.ndarray:
    padding = np.full((-len(items) % PATCHES_A_ROW, *items.shape[1:]), 255, items.dtype)
    return np.concatenate([items, padding]).reshape(-1, PATCHES_A_ROW, *items.shape[1:])


def first_visits(scanpath: np.ndarray) -> list[tuple[int, int, int]]:
    """(number from 1, row, column) of each cell's first fixation."""
    firsts = np.sort(np.unique(scanpath, axis=0, return_index=True)[1])
    return [(int(i) + 1, int(scanpath[i, 0]), int(scanpath[i, 1])) for i in firsts]
