"""Figures for notebooks and for print."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from gaze_core.errors import GazeError
from gaze_core.files import replacing
from gaze_core.runs.folder import Run
from gaze_vit.explanation.catalogue import MAPS
from gaze_vit.explanation.drawing import blend, first_visits, gaze_density, heat_picture
from gaze_vit.explanation.layout import Layout
from gaze_vit.pages import figure_style
from oga_vit.snapshots import read_snapshots

PRINT_DPI = 300
_PANEL_INCHES = 4.0
PANEL_PX = round(_PANEL_INCHES * PRINT_DPI)


class NotebookFigure(Figure):
    """Shows itself as a cell's result, with no pyplot window left open."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    """Write a PDF, PNG or SVG at print resolution."""
    with figure_style(), replacing(path, private=True) as partial:
        figure.savefig(partial, dpi=PRINT_DPI)


def image_figure(
    picture: Image.Image, maps: Mapping[str, np.ndarray], layout: Layout, xy: np.ndarray, caption: str, opacity: float
) -> Figure:
    """The image, each map and the (n, 2) fixations, side by side."""
    scanpath = layout.scanpath
    layers = [(MAPS[name].title, heat_picture(values, layout.visible)) for name, values in maps.items()]
    if len(xy):
        layers.append(("Readers' gaze", heat_picture(gaze_density(xy, picture.size))))
    width, height = (_PANEL_INCHES * side / max(picture.size) for side in picture.size)
    with figure_style():
        figure = NotebookFigure((max(5, (1 + len(layers)) * width + 0.8), height + 0.65))
        panels = figure.subplots(1, 1 + len(layers))
        _show(panels[0], picture, picture.size, "Image")
        for number, (axes, (title, heat)) in enumerate(zip(panels[1:], layers, strict=True)):
            on_patches = scanpath is not None and number < len(maps)
            _show(axes, blend(picture, heat, opacity, on_patches), picture.size, title)
            if on_patches and scanpath is not None:
                _draw_order(axes, scanpath, np.divide(picture.size[::-1], layout.grid))
        bar = figure.colorbar(ScalarMappable(), cax=panels[-1].inset_axes((1.02, 0, 0.025, 1)), ticks=[0, 1])
        bar.set_ticklabels(["0", "peak"], fontsize=8)
        figure.suptitle(caption, fontsize=11)
    return figure


def _show(axes: Axes, picture: Image.Image, size: tuple[float, float], title: str, **style: Any) -> None:
    axes.imshow(picture, extent=(0, size[0], size[1], 0), **style)
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()


def _draw_order(axes: Axes, scanpath: np.ndarray, cell_px: np.ndarray) -> None:
    y, x = ((scanpath + 0.5) * cell_px).T
    axes.plot(x, y, color="white", linewidth=0.3, alpha=0.6, scalex=False, scaley=False)
    style: dict[str, Any] = {"color": "white", "fontsize": 3.5, "ha": "center", "va": "bottom", "in_layout": False}
    for number, *_ in first_visits(scanpath):
        above = max(y[number - 1] - cell_px[0] / 2, cell_px[0])
        axes.text(x[number - 1], above, str(number), **style)


def regions_figure(shares: pd.DataFrame, title: str) -> Figure:
    """Bars of the map's and the gaze's share of each region: a panel for each group."""
    groups = list(shares.groupby("group", sort=False))
    columns = min(len(groups), 5)
    rows = -(-len(groups) // columns)
    places = np.arange(len(groups[0][1]))
    with figure_style():
        figure = NotebookFigure((1.8 + 2 * columns, 0.4 + rows * (0.8 + 0.28 * len(places))))
        panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, (group, part) in zip(panels, groups, strict=False):
            axes.barh(places - 0.2, part["model"], 0.4, label=title)
            if shares["gaze"].notna().any():
                axes.barh(places + 0.2, part["gaze"].fillna(0), 0.4, label="Readers' gaze", color="C4")
            axes.plot(part["area"], places, "k|", markersize=14, label="Area")
            axes.set_title(f"{group} ({part['images'].iloc[0]})", fontsize=10)
            axes.set_yticks(places, part["region"])
            axes.xaxis.set(major_locator=MaxNLocator(3), major_formatter=PercentFormatter(1, decimals=0))
        for axes in panels[len(groups) :]:
            axes.set_visible(False)
        panels[0].invert_yaxis()
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def alignment_figure(run: str | Path, aspect: float = 1.0) -> Figure:
    """The paper's Figure 2 from the output folder of an OGA run. `aspect` is the images' width over their height."""
    steps, losses = alignment_log(Path(run))
    record = read_snapshots(Path(run))
    if not (steps or record):
        raise GazeError(f"{run} has no log of the alignment loss. Name the --output_dir of an OGA run that had gaze.")
    shots = record["snapshots"] if record else []
    with figure_style():
        inset_inches = 2 * (min(9 / (len(shots) + 1) / aspect, 2) + 0.2) if record else 0
        figure = NotebookFigure((10, 3 + inset_inches))
        lower = figure
        if record:
            upper, lower = figure.subfigures(2, 1, squeeze=False, height_ratios=(inset_inches, 3)).flat
            panels = upper.subplots(2, len(shots) + 1, squeeze=False)
            for row, name in zip(panels, ("marginal", "class_token"), strict=True):
                maps = [(f"Step {shot['step']}", shot[name]) for shot in shots] + [("Readers' gaze", record["heatmap"])]
                for axes, (title, values) in zip(row, maps, strict=True):
                    picture = heat_picture(np.nan_to_num(np.array(values, dtype=float)))
                    _show(axes, picture, (aspect, 1), title if name == "marginal" else "", interpolation="nearest")
                label = MAPS[name].title
                row[0].text(-0.04, 0.5, label, rotation=90, ha="right", va="center", size=8, transform=row[0].transAxes)
        curve = lower.subplots()
        for shot in shots:
            curve.axvline(shot["step"], color="0.85", linewidth=0.8)
        curve.plot(steps, losses, marker="." if len(steps) < 60 else "")
        curve.set(xlabel="Training step", ylabel="Alignment loss")
        curve.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def has_alignment(run: Path) -> bool:
    """Whether `alignment_figure` has anything to draw. A damaged record is a `GazeError`."""
    return any([alignment_log(run)[0], read_snapshots(run)])


def alignment_log(run: Path) -> tuple[list[int], list[float]]:
    """The steps at which a run logged its alignment loss, and the losses. Both are empty where it logged none."""
    entries = [entry for entry in Run(run).history() if entry.get("alignment_loss")]
    return [entry["step"] for entry in entries], [entry["alignment_loss"] for entry in entries]
