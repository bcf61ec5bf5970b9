"""Any other table, read through the user's own column mapping."""

from typing import cast

from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import VARIABLE, Gaze, Units, join, one_eye
from gaze_core.trackers.options import MILLISECONDS, Options

_TEXT = ("image", "reader", "trial", "eye", "id")


def read_mapped(export: Export, options: Options) -> Gaze:
    """A row is a fixation, or part of one if there is an `id`, or a raw sample if there is a `time`."""
    mapping = options.mapping
    text = {role: name for role, name in mapping.items() if role in _TEXT}
    if options.image_column:
        text[VARIABLE + options.image_column] = options.image_column
    rows = export.table(text=text, numbers={role: name for role, name in mapping.items() if role not in _TEXT})
    rows = rows.assign(**{role: "" for role in _TEXT if role not in rows})
    clock_ms = MILLISECONDS[options.time_unit or "ms"]
    times = rows.reindex(columns=["start", "end", "duration", "time"]) * clock_ms
    rows["start_ms"] = times["start"].fillna(times["time"])
    rows["duration_ms"] = times["duration"].fillna(times["end"] - times["start"])
    if not rows["eye"].str.fullmatch(r"(?i)|l|r|b|left|right|both|left.eye|right.eye").all():
        raise GazeError(f"{export.path}: the column '{mapping['eye']}' must hold L, R, left or right.")
    rows = one_eye(rows, by=["reader", "image", "trial"])
    if "id" in mapping:
        rows = rows[rows["id"] != ""]
        key = join(rows["reader"], rows["image"], rows["trial"], rows["id"])
        groups = rows.groupby(key, sort=False)
        table = groups.first().assign(x=groups["x"].mean(), y=groups["y"].mean(), start_ms=groups["start_ms"].min())
        spans = groups["start_ms"].max() - table["start_ms"]
        rows = table.assign(duration_ms=spans if "time" in mapping else groups["duration_ms"].max())
    return Gaze(
        rows.assign(recording=rows["reader"]),
        cast(Units, options.units),
        origin=str(options.origin),
        samples="time" in mapping and "id" not in mapping,
        clock_ms=clock_ms,
    )
