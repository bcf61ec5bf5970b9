"""Any other table, read through the user's own column mapping."""

import re

import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export, lenient_numbers, pairs_of
from gaze_core.trackers.gaze import NO_POSITION, VARIABLE, Gaze, one_eye
from gaze_core.trackers.grouping import one_row_each
from gaze_core.trackers.options import MILLISECONDS, Options
from gaze_core.trackers.sizes import with_sizes
from gaze_core.trackers.validity import marked_lost, other_events

_TEXT = ("image", "reader", "trial", "eye", "id")
_ON_IMAGE = r"(?i)mapped|mcs|media|image|img|stim"
_EYE_CODES = {"21": "left", "22": "right", "23": "both"}
"""PsychoPy's numbers for the eyes."""


def read_mapped(export: Export, options: Options) -> Gaze:
    """A row is a fixation, or part of one if there is an `id`, or a raw sample if there is a `time`."""
    mapping = options.mapping
    rows = with_sizes(export, _rows(export, options), on_image=options.units == "image_px")
    if re.search(_ON_IMAGE, mapping["x"]):  # The image's place on the screen is then no part of the position.
        rows = rows.drop(columns=["left", "top"], errors="ignore")
    clock_ms = MILLISECONDS[options.time_unit or "ms"]
    times = rows.reindex(columns=["start", "end", "duration", "time"]) * clock_ms
    rows["start_ms"] = times["start"].fillna(times["time"]).fillna(times["end"] - times["duration"])
    rows["duration_ms"] = times["duration"].fillna(times["end"] - times["start"])
    rows["eye"] = rows["eye"].replace(_EYE_CODES)
    if not rows["eye"].str.fullmatch(r"(?i)|l|r|b|left|right|both|left.eye|right.eye").all():
        raise GazeError(f"{export.path}: the column '{mapping['eye']}' must hold L, R, left or right.")
    samples = "time" in mapping and "id" not in mapping
    rows["dropped"] = ""
    if "valid" in mapping or not options.trust_flags:
        lost = marked_lost(export, rows, mapping["x"], "time" in mapping, mapping.get("valid", ""))
        rows.loc[lost, "dropped"] = NO_POSITION
    if not samples:
        rows = rows[~other_events(export, rows)]
    rows = one_eye(rows, by=["reader", "image", "trial"])
    if "trial" not in mapping:
        rows["trial"] = _viewings(rows)
    if "id" in mapping:
        rows = one_row_each(rows, spans="time" in mapping, centred=(options.origin or "center").startswith("center"))
    origin = options.origin or "center-up"
    return Gaze(rows.assign(recording=rows["reader"]), None, origin=origin, samples=samples, clock_ms=clock_ms)


def _rows(export: Export, options: Options) -> pd.DataFrame:
    columns = {role: name for role, name in options.mapping.items() if role != "valid"}
    text = {role: columns.pop(role) for role in _TEXT if role in columns}
    if options.image_column:
        text[VARIABLE + options.image_column] = options.image_column
    if paired := export.column(columns["x"]) == export.column(columns["y"]):
        text["pair"], _ = columns.pop("x"), columns.pop("y")
    rows = export.table(text=text, numbers=columns)
    if paired:
        rows = rows.join(pairs_of(rows.pop("pair").rename(text["pair"]), export.path))
    return rows.assign(**{role: "" for role in _TEXT if role not in rows})


def _viewings(rows: pd.DataFrame) -> pd.Series | str:
    """An image that comes back after another one is a new viewing, if its times or ids begin again."""
    enters = rows["image"].ne(rows.groupby("reader")["image"].shift())
    readings = [rows["reader"], rows["image"]]
    if enters.mean() > 0.5 or (enters.groupby(readings).sum() < 2).all():
        return ""
    order = pd.DataFrame({"time": rows["start_ms"], "id": lenient_numbers(rows["id"]).where(lambda ids: ids > 0)})
    stay = enters.groupby(rows["reader"]).cumsum()
    if order["time"].groupby([rows["reader"], stay]).diff().lt(0).any():  # The rows are in no order.
        return ""
    begins = order.groupby([rows["reader"], stay]).transform("min")
    again = enters & (begins < order.groupby(readings).ffill().groupby(readings).shift()).any(axis=1)
    return again.groupby(readings).cumsum().astype(str)
