"""The fixation report of SR Research's Data Viewer: screen pixels, and times from the start of each trial."""

from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import VARIABLE, Format, Gaze, one_eye
from gaze_core.trackers.plausibility import look_like_fractions
from gaze_core.trackers.sizes import with_sizes

_TEXT = {"reader": "RECORDING_SESSION_LABEL", "trial": "TRIAL_INDEX|TRIAL_LABEL", "eye": "EYE_USED"}
_NUMBERS = {
    "x": "CURRENT_FIX_X",
    "y": "CURRENT_FIX_Y",
    "start_ms": "CURRENT_FIX_START",
    "end_ms": "CURRENT_FIX_END",
    "duration_ms": "CURRENT_FIX_DURATION",
    "index": "CURRENT_FIX_INDEX",
}


def read(export: Export) -> Gaze:
    """Any of the experiment's variables may name the image."""
    variables = export.other_columns("CURRENT_*", "NEXT_*", "PREVIOUS_*", "RECORDING_SESSION_LABEL", "DATA_FILE")
    table = export.table(
        text=_TEXT | {VARIABLE + name: name for name in variables},
        numbers=_NUMBERS,
        optional={*_TEXT, *_NUMBERS} - {"x", "y"},
    ).drop_duplicates()
    table = with_sizes(export, table)
    table["recording"] = table["reader"]
    table["duration_ms"] = table["duration_ms"].fillna(table["end_ms"] - table["start_ms"])
    if not export.column(_TEXT["trial"]):
        steps = table.groupby(["reader", "eye"])[["start_ms", "end_ms", "index"]].diff()
        table["trial"] = steps.lt(0).any(axis=1).groupby([table["reader"], table["eye"]]).cumsum().astype(str)
    # Data sets that keep these columns beside the image's size have turned the positions into fractions of it.
    sized = "original_width" in table and table.dropna(subset="x")["original_width"].notna().all()
    on_image = sized and look_like_fractions(table[["x", "y"]].dropna().to_numpy())
    return Gaze(one_eye(table, by=["reader", "trial"]), "image_fraction" if on_image else "screen_px")


FORMATS = [Format("EyeLink Data Viewer", ("CURRENT_FIX_X",), read)]
