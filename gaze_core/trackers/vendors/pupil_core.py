"""Pupil Labs Core, as Pupil Player exports it. Positions are fractions of a surface, from its bottom left."""

import re
from typing import Any

import pandas as pd

from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import VARIABLE, Format, Gaze
from gaze_core.trackers.validity import MIN_CONFIDENCE

MARKER_SECONDS = 1.0
SCENE_CAMERA = (
    "holds positions in the head-mounted camera's picture, which cannot be placed on an image. In Pupil Player, turn "
    "on Surface Tracker and Fixation Detector, define a surface, export again, and import "
    "surfaces/fixations_on_surface_<name>.csv"
)


def surface_name(export: Export) -> str:
    """The name that the user gave the surface, which only the file's name holds."""
    match = re.search(r"_on_surface_(.+)", export.path.stem)
    return match[1] if match else ""


def read_fixations(export: Export) -> Gaze:
    """A fixation has a row for each video frame, projected anew in each, so its position is their mean."""
    rows = export.table(
        text={"id": "fixation_id|id"},
        numbers={"start": "start_timestamp", "duration_ms": "duration", "x": "norm_pos_x", "y": "norm_pos_y"},
    ).drop_duplicates()
    table = rows.groupby(["id", "start"], sort=False, as_index=False, dropna=False).mean()
    return _on_surface(export, table.assign(start_ms=table["start"] * 1000))


def read_samples(export: Export) -> Gaze:
    """Raw gaze, without the samples in which the pupil was poorly seen."""
    rows = export.table(
        numbers={"time": "gaze_timestamp", "x": "x_norm", "y": "y_norm", "confidence": "confidence"},
        optional={"confidence"},
    )
    unseen = rows["confidence"] < MIN_CONFIDENCE
    return _on_surface(
        export, rows.assign(start_ms=rows["time"] * 1000)[~unseen], samples=True, unseen=int(unseen.sum())
    )


def _on_surface(export: Export, table: pd.DataFrame, **details: Any) -> Gaze:
    return Gaze(
        table,
        "screen_fraction",
        origin="bottom-left",
        clock_ms=1000,
        events=lambda: _annotations(export),
        surface=surface_name(export),
        **details,
    )


def _annotations(export: Export) -> pd.DataFrame | None:
    file = export.neighbour("annotations.csv", header=("timestamp", "label"), levels_up=1)
    if file is None:
        return None
    names = [file.column("label"), *file.other_columns("index", "timestamp", "duration", "label")]
    variables = {VARIABLE + name: name for name in names}
    rows = file.table(text=variables, numbers={"start": "timestamp", "duration": "duration"}, optional={"duration"})
    # Key presses and remote triggers carry a token duration, which is not how long the image stayed.
    end = (rows["start"] + rows["duration"]).where(rows["duration"] >= MARKER_SECONDS)
    return rows.assign(start_ms=rows["start"] * 1000, end_ms=end * 1000)


_TWINS = r"^(fixations|gaze_positions)(?=_on_surface)"
FORMATS = [
    Format("Pupil Core surface", ("start_timestamp", "norm_pos_x", "on_surf|on_srf"), read_fixations, twins=_TWINS),
    Format("Pupil Core samples", ("gaze_timestamp", "x_norm", "on_surf|on_srf"), read_samples, twins=_TWINS, rank=1),
    Format("Pupil Core", ("start_frame_index|gaze_timestamp", "norm_pos_x"), SCENE_CAMERA),
]
