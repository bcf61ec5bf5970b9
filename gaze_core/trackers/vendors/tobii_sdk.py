"""Samples of the Tobii Pro SDK, saved as they come: a cell holds `(x, y)` in fractions of the screen."""

import numpy as np
import pandas as pd

from gaze_core.trackers.export import Export, pairs_of
from gaze_core.trackers.gaze import NO_POSITION, VARIABLE, Format, Gaze, one_eye
from gaze_core.trackers.sizes import with_sizes
from gaze_core.trackers.validity import marked_lost

_POINTS = {side: f"{side}_gaze_point_on_display_area" for side in ("left", "right")}
_TIME = "system_time_stamp|device_time_stamp"


def read(export: Export) -> Gaze:
    """Times are microseconds. A column that the script has added may name the image."""
    points = {side: column for side, name in _POINTS.items() if (column := export.column(name))}
    variables = {VARIABLE + name: name for name in export.other_columns("left_*", "right_*", *_TIME.split("|"))}
    rows = with_sizes(export, export.table(points | variables, {"time": _TIME}))
    rows = rows.assign(start_ms=rows["time"] / 1000, recording="")
    eyes = []
    for side, column in points.items():
        dropped = np.where(marked_lost(export, rows, column, samples=True), NO_POSITION, "")
        xy = pairs_of(rows[side].rename(column), export.path)
        eyes.append(rows.drop(columns=list(points)).join(xy).assign(eye=side, dropped=dropped))
    return Gaze(
        one_eye(pd.concat(eyes, ignore_index=True), ["recording"]), "screen_fraction", samples=True, clock_ms=0.001
    )


FORMATS = [Format("Tobii Pro SDK", ("|".join(_POINTS.values()), _TIME), read)]
