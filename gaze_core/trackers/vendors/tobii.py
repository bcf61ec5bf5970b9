"""Tobii Pro Lab and Tobii Studio. Every sample's row repeats its fixation, and the user chooses the columns."""

import re

import numpy as np
import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import BOX, NO_IMAGE, OFF_IMAGE, Format, Gaze, Units, join, runs

GLASSES = (
    "holds positions in the glasses' scene video, which cannot be placed on an image. In Pro Lab, map the recording "
    "onto a snapshot of the image, and export the columns Mapped fixation X and Y"
)
_VIDEO = r"(?i)\.(?:mp4|avi|wmv|mkv|mov)$|^screen rec"
_MAPPED_X = "Mapped fixation X*"
_TEXT = {
    "kind": "Eye movement type|GazeEventType",
    "id": "Eye movement type index|FixationIndex",
    "reader": "Participant name",
    "name": "Recording name",
    "image": "Presented Media name|MediaName",
    "stimulus": "Presented Stimulus name",
}
_NUMBERS = {
    "time": "Recording timestamp*",
    "duration": "Eye movement event duration*|Gaze event duration*",
    "width": "Presented Media width*|MediaWidth",
    "height": "Presented Media height*|MediaHeight",
}


def read_pro_lab(export: Export) -> Gaze:
    """Prefer MCS, which is a fraction of the image; else take screen pixels and the image's box, where recorded."""
    numbers = {"screen_width": "Recording resolution width*", "screen_height": "Recording resolution height*"}
    numbers |= {"original_width": "Original Media width*", "original_height": "Original Media height*"}
    for axis, on_image, edge in (("X", "u", "left"), ("Y", "v", "top")):
        numbers[axis.lower()] = f"Fixation point {axis} [DACS px]|Fixation point {axis}|Fixation point {axis} [px]"
        numbers[on_image] = f"Fixation point {axis} [MCS norm]"
        numbers[edge] = f"Presented Media position {axis}*"
    has_mcs = bool(export.column(numbers["u"]))
    rows = _fixation_rows(export, numbers, required={"u", "v"} if has_mcs else {"x", "y"})
    video = rows["image"].str.contains(_VIDEO)
    rows.loc[video, BOX] = np.nan
    if has_mcs:
        placed = ~video & (rows["image"].ne("") | (not export.column(_TEXT["image"])))
        rows.loc[placed & rows["u"].isna() & rows["x"].notna() & rows["left"].isna(), "dropped"] = OFF_IMAGE
        placed &= rows["u"].notna()
        rows.loc[placed, ["x", "y"]] = rows.loc[placed, ["u", "v"]].to_numpy()
        rows.loc[placed, BOX] = (0.0, 0.0, 1.0, 1.0)
    if not export.column(_TEXT["image"]):
        rows["image"] = rows["stimulus"]
    rows.loc[rows["stimulus"].str.fullmatch(r"(?i)eye ?tracker calibration"), "image"] = ""
    if rows["stimulus"].ne("").any():  # The export follows what was shown, so no name means no image.
        rows.loc[rows["image"] == "", "dropped"] = NO_IMAGE
    return _gaze(_one_row_each(rows), "screen_px")


def read_studio(export: Export) -> Gaze:
    """Positions are pixels from the corner of the media as it was shown."""
    numbers = {"x": "FixationPointX (MCSpx)", "y": "FixationPointY (MCSpx)", "left": "MediaPosX*", "top": "MediaPosY*"}
    rows = _fixation_rows(export, numbers, required={"x", "y", "width", "height"})
    video = rows["image"].str.contains(_VIDEO)
    rows.loc[video, ["x", "y"]] += rows.loc[video, ["left", "top"]].fillna(0).to_numpy()
    rows["left"] = rows["top"] = np.where(video, np.nan, 0.0)
    return _gaze(_one_row_each(rows), "screen_px")


def read_snapshots(export: Export) -> Gaze:
    """Glasses recordings that were mapped onto snapshots: a pair of columns each, in the snapshot's pixels."""
    columns = [name for name in export.columns if re.match(r"(?i)mapped fixation x\s*\[", name)]
    if not columns:
        raise GazeError(f"{export.path} {GLASSES}.")
    tables = []
    for column in columns:
        snapshot = column.partition("[")[2].partition("]")[0]
        rows = _fixation_rows(export, {"x": column, "y": re.sub(r"(?i) x", " Y", column, count=1)}, {"x", "y"})
        tables.append(_one_row_each(rows.assign(image=snapshot)).dropna(subset="x"))
    return _gaze(pd.concat(tables), "image_px")


def _gaze(table: pd.DataFrame, units: Units) -> Gaze:
    return Gaze(table, units, clock_ms=table["clock_ms"].max())


def _fixation_rows(export: Export, numbers: dict[str, str], required: set[str]) -> pd.DataFrame:
    """The distinct rows of each fixation, with the time of the first. The file is never in memory as a whole."""
    numbers = _NUMBERS | numbers
    optional = {*_TEXT, *numbers} - {"kind", "id", *required}
    rows = export.table(text=_TEXT, numbers=numbers, optional=optional, reduce=_distinct_rows)
    rows["recording"] = join(rows["reader"], rows["name"])
    in_us = _is_microseconds(export.column(_NUMBERS["duration"]))
    rows["duration_ms"] = rows["duration"] / (1000 if in_us else 1)
    rows["clock_ms"] = 0.001 if _clock_is_microseconds(export, rows) else 1.0
    rows["start_ms"] = rows["time"] * rows["clock_ms"]
    return rows.assign(dropped="")


def _distinct_rows(rows: pd.DataFrame) -> pd.DataFrame:
    changed = np.ones(len(rows), dtype=bool)
    changed[1:] = np.any(
        [cells.array[1:] != cells.array[:-1] for name, cells in rows.items() if name != "time"], axis=0
    )
    rows = rows[changed]
    rows = rows[rows["kind"].str.strip().str.lower() == "fixation"]
    return rows[~rows.drop(columns="time", errors="ignore").duplicated()]


def _is_microseconds(header: str) -> bool:
    return re.search(r"[\[(][uµμ?]s[\])]", header.casefold()) is not None


def _clock_is_microseconds(export: Export, rows: pd.DataFrame) -> bool:
    header = export.column(_NUMBERS["time"])
    if "[" in header or "(" in header:
        return _is_microseconds(header)
    # No unit is stated. Fixations follow one another some hundreds of milliseconds apart.
    starts = rows.drop_duplicates(["recording", "id"]).groupby("recording")["time"]
    return bool(starts.diff().median() > 20_000)


def _one_row_each(rows: pd.DataFrame) -> pd.DataFrame:
    """A fixation can begin before its image appears, so take its first row that has an image and a position."""
    fixation = rows.groupby(["recording", "id"], sort=False).ngroup()
    lacks = 2 * rows["image"].eq("") + rows["x"].isna()
    rows = rows.assign(fixation=fixation, lacks=lacks, start_ms=rows["start_ms"].groupby(fixation).transform("min"))
    table = rows.sort_values(["fixation", "lacks"], kind="stable").drop_duplicates("fixation")
    return table.assign(trial=runs(join(table["image"], table["stimulus"])))


FORMATS = [
    Format("Tobii Glasses snapshot", ("Eye movement type", _MAPPED_X), read_snapshots),
    Format("Tobii Glasses", ("Eye movement type", "Gaze point 3D X*|Gyro X*|Recording media name"), GLASSES),
    Format("Tobii Pro Lab", ("Eye movement type",), read_pro_lab),
    Format("Tobii Studio", ("GazeEventType",), read_studio),
]
