"""Tobii Pro Lab and Tobii Studio. Every sample's row repeats its fixation, and the user chooses the columns."""

import re

import numpy as np
import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import (
    BOX,
    NO_IMAGE,
    NO_POSITION,
    OFF_IMAGE,
    ORIGINAL,
    OWN,
    SCREEN,
    Format,
    Gaze,
    Units,
    join,
    runs,
)
from gaze_core.trackers.grouping import one_row_each
from gaze_core.trackers.sizes import sides, with_sizes
from gaze_core.trackers.validity import marked_lost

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
    "resolution": "RecordingResolution",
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
    rows.loc[video, [*BOX, *ORIGINAL]] = np.nan
    if has_mcs:
        placed = ~video & (rows["image"].ne("") | (not export.column(_TEXT["image"])))
        rows.loc[placed & rows["u"].isna() & rows["x"].notna() & rows["left"].isna(), "dropped"] = OFF_IMAGE
        placed &= rows["u"].notna()
        rows.loc[placed, ["x", "y"]] = rows.loc[placed, ["u", "v"]].to_numpy()
        rows["image_width"] = rows["image_height"] = np.where(placed, 1.0, np.nan)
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
    rows.loc[video, BOX] = np.nan
    rows[OWN], rows[SCREEN] = rows[["width", "height"]], sides(rows["resolution"])
    return _gaze(_one_row_each(rows), "screen_px")


def read_studio_2(export: Export) -> Gaze:
    """The All-Data and Fixation exports. The participant and the screen stand above the header."""
    text = {"id": "FixationIndex", "image": "StimuliName", "reader": "Participant|Participant name|user"}
    numbers = {"x": "MappedFixationPointX", "y": "MappedFixationPointY"}
    times = {"start_ms": "Timestamp", "duration_ms": "FixationDuration"}
    rows = export.table(text, numbers | times, optional={"image", "reader", *times})
    rows = with_sizes(export, rows[rows["id"] != ""], on_image=True)
    rows["reader"] = rows["reader"].mask(rows["reader"] == "", export.facts.get("participant", ""))
    rows["dropped"] = np.where(marked_lost(export, rows, numbers["x"], samples=False), NO_POSITION, "")
    table = one_row_each(rows.assign(trial=runs(rows["image"]), recording=rows["reader"]))
    table = table.assign(aside=table["image"].eq("")).reindex(
        columns=list(dict.fromkeys([*table, "aside", *BOX, *OWN]))
    )
    video = table["image"].str.contains(_VIDEO)
    if not video.any() and table["left"].isna().all():
        return Gaze(table, "image_px")
    table.loc[video, ["x", "y"]] += table.loc[video, ["left", "top"]].fillna(0).to_numpy()
    table.loc[video, [*BOX, *OWN]] = np.nan
    return Gaze(table, "screen_px")


def read_snapshots(export: Export) -> Gaze:
    """Glasses recordings that were mapped onto snapshots: a set of columns each, in the snapshot's pixels."""
    columns = [name for name in export.columns if re.match(r"(?i)mapped fixation x\s*\[", name)]
    if not columns:
        raise GazeError(f"{export.path} {GLASSES}.")
    return _gaze(pd.concat([_snapshot(export, column) for column in columns]), "image_px")


def _snapshot(export: Export, x: str) -> pd.DataFrame:
    """Fixations are found anew on each snapshot, so they are not those in the scene camera's picture."""
    name = re.sub(r"(?i)\[(?:MCS )?(?:px|norm)\]", "", x).partition("[")[2].rpartition("]")[0]
    text = {role: _TEXT[role] for role in ("reader", "name", "kind", "id")}
    text |= {
        "mapped_kind": f"Mapped eye movement type [{name}]",
        "mapped_id": f"Mapped eye movement type index [{name}]",
    }
    numbers = {
        "x": x,
        "y": re.sub(r"(?i) x", " Y", x, count=1),
        "time": _NUMBERS["time"],
        "duration": _NUMBERS["duration"],
    }
    for side in ("width", "height"):
        forms = (f"{what}{side} [{name}]{unit}" for what in ("", "Media ", "Snapshot ") for unit in ("", " [px]"))
        numbers[f"original_{side}"] = "|".join(forms)
    rows = export.table(text, numbers, optional={*text, *numbers} - {"x", "y"}, reduce=_ends_of_runs)
    rows["recording"] = join(rows["reader"], rows["name"])
    rows["scene"] = join(rows["recording"], rows["id"]).where(
        rows["kind"].str.casefold().eq("fixation") & rows["id"].ne("")
    )
    scene = rows.groupby("scene")["time"].agg(["min", "max"])
    rows = rows[rows["x"].notna() & rows["mapped_kind"].str.casefold().isin(["", "fixation"])]
    rows["id"] = rows["mapped_id"].mask(rows["mapped_id"] == "", _by_position(rows))
    groups = rows.dropna(subset="id").groupby(["recording", "id"], sort=False, as_index=False)
    table = groups.first().assign(end=groups["time"].max()["time"])
    # The recorded duration is the scene camera's. It holds where both fixations are the very same rows.
    edges = scene.reindex(table["scene"]).to_numpy(float)
    same = np.isclose(edges, table[["time", "end"]], rtol=0, equal_nan=True).all(axis=1) & table["duration"].notna()
    table = _with_times(export, table, spans=table["end"] - table["time"])
    table["duration_ms"] = table["duration_ms"].where(same, (table["end"] - table["time"]) * table["clock_ms"])
    table[OWN] = np.ones((len(table), 2)) if "norm]" in x else table[ORIGINAL]
    return table.assign(image=name, trial="1")


def _by_position(rows: pd.DataFrame) -> pd.Series:
    """Without its own index, a mapped fixation is a run of rows at one position, unless every row has another."""
    moved = rows[["x", "y"]].diff().ne(0).any(axis=1)
    if moved.mean() > 0.9 and rows["scene"].notna().any():
        return rows["scene"]
    paused = (
        pd.Series(rows.index, rows.index).diff().gt(1) & rows["scene"].ne(rows["scene"].shift()) & rows["scene"].notna()
    )
    return (moved | paused).cumsum().astype("str")


def _changes(rows: pd.DataFrame) -> np.ndarray:
    """Which rows differ from the one before in more than the time."""
    changed = np.ones(len(rows), dtype=bool)
    changed[1:] = np.any(
        [cells.array[1:] != cells.array[:-1] for name, cells in rows.items() if name != "time"], axis=0
    )
    return changed


def _ends_of_runs(rows: pd.DataFrame) -> pd.DataFrame:
    changed = _changes(rows)
    return rows[changed | np.roll(changed, -1)]


def _gaze(table: pd.DataFrame, units: Units) -> Gaze:
    return Gaze(table.assign(aside=table["image"].eq("")), units, clock_ms=table["clock_ms"].max())


def _fixation_rows(export: Export, numbers: dict[str, str], required: set[str]) -> pd.DataFrame:
    """The distinct rows of each fixation, with the time of the first. The file is never in memory as a whole."""
    numbers = _NUMBERS | numbers
    optional = {*_TEXT, *numbers} - {"kind", "id", *required}
    rows = export.table(text=_TEXT, numbers=numbers, optional=optional, reduce=_distinct_rows)
    rows["recording"] = join(rows["reader"], rows["name"])
    return _with_times(export, rows).assign(dropped="")


def _with_times(export: Export, rows: pd.DataFrame, spans: pd.Series | None = None) -> pd.DataFrame:
    clock_ms = 0.001 if _clock_is_microseconds(export, rows, spans) else 1.0
    duration_ms = rows["duration"] / (1000 if _is_microseconds(export.column(_NUMBERS["duration"])) else 1)
    return rows.assign(duration_ms=duration_ms, clock_ms=clock_ms, start_ms=rows["time"] * clock_ms)


def _distinct_rows(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[_changes(rows)]
    rows = rows[rows["kind"].str.strip().str.lower() == "fixation"]
    return rows[~rows.drop(columns="time", errors="ignore").duplicated()]


def _is_microseconds(header: str) -> bool:
    return re.search(r"[\[(][uµμ?]s[\])]", header.casefold()) is not None


def _clock_is_microseconds(export: Export, rows: pd.DataFrame, spans: pd.Series | None) -> bool:
    header = export.column(_NUMBERS["time"])
    if "[" in header or "(" in header:
        return _is_microseconds(header)
    # No unit is stated. Fixations last some hundreds of milliseconds, and follow one another as fast.
    if spans is not None and spans.median() > 0:
        return bool(spans.median() > 10_000)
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
    Format("Tobii Glasses snapshot", ("Eye movement type|Mapped eye movement type*", _MAPPED_X), read_snapshots),
    Format("Tobii Glasses", ("Eye movement type", "Gaze point 3D X*|Gyro X*|Recording media name"), GLASSES),
    Format("Tobii Pro Lab", ("Eye movement type",), read_pro_lab),
    Format("Tobii Studio", ("GazeEventType", "FixationPointX*|MediaName|RecordingTimestamp"), read_studio),
    Format("Tobii Studio 2", ("MappedFixationPointX", "FixationIndex"), read_studio_2),
]
