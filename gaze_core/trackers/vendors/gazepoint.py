"""Gazepoint Analysis. Positions are fractions of the screen, and times are seconds from the start of each media."""

import re

import pandas as pd

from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import Format, Gaze, runs

_TWINS = r"(?i)_(fixations|all_gaze)"


def last_valid_rows(export: Export, text: dict[str, str], numbers: dict[str, str], optional: set[str]) -> pd.DataFrame:
    """A fixation's row is repeated and refined sample by sample, so the last valid one of each id is the result."""
    rows = export.table(
        text={"media": "MEDIA_ID", "id": "FPOGID", **text},
        numbers={"start": "FPOGS", "duration": "FPOGD", "valid": "FPOGV", **numbers},
        optional={"media", "valid", *optional},
    )
    rows = rows[rows["valid"] != 0].drop_duplicates()
    stimulus = rows.groupby(["media", *text], sort=False).ngroup()
    # Ids and times begin again when a media item is shown again.
    rows["trial"] = runs(stimulus + rows["start"].diff().lt(0).cumsum() * (len(rows) + 1))
    table = rows.drop_duplicates(["trial", "id"], keep="last")
    return table.assign(start_ms=table["start"] * 1000, duration_ms=table["duration"] * 1000)


def read(export: Export) -> Gaze:
    """Both of a user's files give the same fixations. Only their names say who the user is."""
    table = last_valid_rows(export, {"image": "MEDIA_NAME"}, {"x": "FPOGX", "y": "FPOGY"}, optional={"image"})
    return Gaze(table, "screen_fraction", clock_ms=1000, readers=re.split(_TWINS, export.path.stem)[0])


FORMATS = [
    Format("Gazepoint", ("FPOGX", "FPOGID"), read, test=lambda export: not export.column("X_ORIGINAL"), twins=_TWINS)
]
