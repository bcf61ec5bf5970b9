"""Pupil Labs Neon, from Pupil Cloud or Neon Player. Unlike Core's, its positions count from the top left."""

from typing import Any

import numpy as np
import pandas as pd

from gaze_core.data.images import image_size
from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import NO_POSITION, OFF_IMAGE, VARIABLE, Format, Gaze, Units
from gaze_core.trackers.validity import YES
from gaze_core.trackers.vendors.pupil_core import surface_name

SCENE_CAMERA = (
    "holds positions in the scene camera's picture, which cannot be placed on an image. Run the Marker Mapper or "
    "Reference Image Mapper enrichment in Pupil Cloud (or Surface Tracker in Neon Player), and import its export"
)
ROUNDED = "its timestamps were rounded by a spreadsheet (1.67041E+18). Download it again and do not save over it"
_IN_REFERENCE = "fixation detected in reference image|fixation status"
_SURFACE_X, _REFERENCE_X = "gaze position on surface x [normalized]", "gaze position in reference image x [px]"


def read_fixations(export: Export) -> Gaze:
    """A row a fixation. The vendor's flag can be true for a position off the surface, so placement tests it again."""
    rows = export.table(
        text={
            "recording": "recording id",
            "id": "fixation id",
            "flag": f"fixation detected on surface|{_IN_REFERENCE}",
        },
        numbers={
            "start": "start timestamp [ns]",
            "duration_ms": "duration [ms]",
            "x": "fixation x [normalized]|fixation x [px]",
            "y": "fixation y [normalized]|fixation y [px]",
        },
        optional={"recording"},
    )
    # A spreadsheet saves the flag in its own language, so the word for "false" is known only as not "true".
    mapped = rows["flag"].str.casefold().isin(["1", *YES])
    rows["dropped"] = np.where(mapped | rows["x"].isna(), "", OFF_IMAGE)
    # Sections may overlap, and each lists the fixation.
    rows = rows.sort_values("dropped", kind="stable").drop_duplicates(["recording", "id"]).sort_index()
    rounded = rows["start"].min() > 1e17 and rows.duplicated(["recording", "start"]).any()
    rows["start_ms"] = np.nan if rounded else rows["start"] / 1e6
    return _mapped(export, rows, clock_fault=ROUNDED if rounded else "")


def read_samples(export: Export) -> Gaze:
    """Mapped gaze, averaged over the vendor's own fixation ids."""
    rows = export.table(
        text={"recording": "recording id", "id": "fixation id", "blink": "blink id"},
        numbers={
            "time": "timestamp [ns]",
            "x": f"{_SURFACE_X}|{_REFERENCE_X}",
            "y": f"{_SURFACE_X}|{_REFERENCE_X}".replace(" x ", " y "),
        },
        optional={"recording", "id", "blink"},
    ).dropna(subset=["x", "y"])
    rows = rows.drop_duplicates().assign(start_ms=rows["time"] / 1e6)
    rounded = len(rows) > 1 and rows["time"].nunique() < len(rows) / 2
    if rows["id"].eq("").all():
        rows["dropped"] = np.where(rows["blink"] == "", "", NO_POSITION)
        return _mapped(export, rows, samples=True, clock_fault=ROUNDED if rounded else "")
    table = (
        rows[rows["id"] != ""]
        .groupby(["recording", "id"], sort=False, as_index=False)
        .agg(x=("x", "mean"), y=("y", "mean"), start_ms=("start_ms", "min"), end_ms=("start_ms", "max"))
    )
    if rounded:
        return _mapped(export, table.assign(start_ms=np.nan), clock_fault=ROUNDED)
    return _mapped(export, table.assign(duration_ms=table["end_ms"] - table["start_ms"]))


def _mapped(export: Export, table: pd.DataFrame, **details: Any) -> Gaze:
    units: Units = "screen_fraction"
    if not export.column(f"fixation x [normalized]|{_SURFACE_X}"):
        units = "screen_px"
        for picture in export.path.parent.glob("reference_image.*"):
            table["screen_width"], table["screen_height"] = image_size(picture)
    table = table.reset_index(drop=True)
    if sections := export.neighbour("sections.csv", header=("recording id", "wearer name")):
        wearers = sections.table(text={"recording": "recording id", "wearer": "wearer name"})
        wearers = wearers[wearers["wearer"] != ""].drop_duplicates("recording").set_index("recording")["wearer"]
        table["reader"] = table["recording"].map(wearers).fillna("")
    return Gaze(
        table,
        units,
        events=lambda: _events(export),
        readers=table["recording"],
        clock_ms=1e-6,
        surface=surface_name(export),
        reference=units == "screen_px",
        **details,
    )


def _events(export: Export) -> pd.DataFrame | None:
    file = export.neighbour("events.csv", header=("timestamp [ns]", "name"))
    if file is None:
        return None
    rows = file.table(
        text={"recording": "recording id", VARIABLE + "name": "name"},
        numbers={"time": "timestamp [ns]"},
        optional={"recording"},
    )
    return rows.assign(start_ms=rows["time"] / 1e6)


_TWINS = r"^(fixations|gaze(_positions)?)"
FORMATS = [
    Format("Neon surface", ("fixation x [normalized]", "fixation id"), read_fixations, twins=_TWINS),
    Format("Neon reference image", ("fixation x [px]", _IN_REFERENCE), read_fixations, twins=_TWINS),
    Format("Neon samples", (f"{_SURFACE_X}|{_REFERENCE_X}",), read_samples, twins=_TWINS, rank=1),
    Format("Neon", ("fixation x [px]|gaze x [px]", "start timestamp [ns]|timestamp [ns]"), SCENE_CAMERA),
]
