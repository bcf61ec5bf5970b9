"""The paper's Figure 1: a report, the patches that a FOI-ViT views in it, and the strip that they make."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from foi_vit import FOIViTConfig, to_report_grid
from foi_vit.patches import cut_patches
from gaze_core.errors import GazeError
from gaze_vit.pages.pictures import figure_style
from gaze_vit.prediction.inputs import find_images
from gaze_vit.prediction.saved import SavedModel

_WIDTH_INCHES = 10


def viewed_patches(pixels: np.ndarray, config: FOIViTConfig) -> np.ndarray:
    """The (3, height, width) report with every cell off the scanpath black."""
    viewed = to_report_grid(torch.ones(config.num_patches), config).numpy() > 0
    return pixels * viewed.repeat(config.patch_size, 0).repeat(config.patch_size, 1)


def strip(pixels: np.ndarray, config: FOIViTConfig) -> np.ndarray:
    """The patches in viewing order, as (3, h, width): rows as wide as the report, the last padded with black."""
    size, columns = config.patch_size, config.grid[1]
    patches = cut_patches(torch.tensor(pixels)[None], torch.tensor(config.scanpath), size)[0].numpy()
    padded = np.pad(patches, [(0, -len(patches) % columns), (0, 0), (0, 0), (0, 0)])
    return padded.reshape(-1, columns, 3, size, size).transpose(2, 0, 3, 1, 4).reshape(3, -1, columns * size)


def scanpath_figure(model: SavedModel | str | Path, image: str | Path) -> Figure:
    """The figure for a saved FOI-ViT and an image file, which is blanked and resized as for the model."""
    saved = model if isinstance(model, SavedModel) else SavedModel(model, use_cpu=True)
    config = saved.config
    if not isinstance(config, FOIViTConfig) or config.scanpath is None:
        raise GazeError("This model has no scanpath to draw. Give one that was trained with the recipe foi.")
    if not Path(image).is_file():
        raise GazeError(f"There is no file {image}. Name one image.")
    pixels = saved.pixels(find_images([Path(image)], saved.views, saved.classes, False)[0].cohort.cases[0])
    stacked = strip(pixels, config)
    share = len({tuple(cell) for cell in config.scanpath}) / np.prod(config.grid)
    panels = {
        "report": ("The report", pixels),
        "viewed": (f"The viewed patches: {share:.1%} of it", viewed_patches(pixels, config)),
        "strip": (f"The model’s input: {config.num_patches} patches in viewing order, from the top left", stacked),
    }
    heights = [pixels.shape[1] / pixels.shape[2] / 2, stacked.shape[1] / stacked.shape[2]]
    with figure_style():
        figure = Figure((_WIDTH_INCHES, _WIDTH_INCHES * sum(heights) + 0.7))
        axes = figure.subplot_mosaic([["report", "viewed"], ["strip", "strip"]], height_ratios=heights)
        for name, (title, picture) in panels.items():
            axes[name].imshow(picture.transpose(1, 2, 0))
            axes[name].set_title(title, loc="left", fontsize=11)
            axes[name].set_axis_off()
    return figure
