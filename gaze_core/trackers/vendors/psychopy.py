"""PsychoPy's ioHub report of FixationEndEvent. Positions count from the centre, upwards, in the window's units."""

import numpy as np

from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import NO_POSITION, VARIABLE, Format, Gaze, one_eye, runs
from gaze_core.trackers.sizes import with_sizes
from gaze_core.trackers.validity import marked_lost

_RIGHT_EYE = r"(?i)22(?:\.0*)?|r|right"
_MEASURES = ("average_*", "start_*", "end_*", "peak_*", "time", "duration", "eye", "status", "event_id")


def read(export: Export) -> Gaze:
    """`time` is the fixation's end, in seconds. The trial's variables stand before the event's own columns."""
    variables = {VARIABLE + name: name for name in export.other_columns(*_MEASURES)}
    text = {"reader": "participant", "eye": "eye", "trial": "TRIAL_START|trial.started"}
    numbers = {"x": "average_gaze_x", "y": "average_gaze_y", "end": "time", "duration": "duration"}
    rows = with_sizes(export, export.table(text | variables, numbers, optional=set(text)))
    lost = marked_lost(export, rows, numbers["x"], samples=False)
    table = rows.assign(
        start_ms=(rows["end"] - rows["duration"]) * 1000,
        duration_ms=rows["duration"] * 1000,
        eye=np.where(rows["eye"].str.fullmatch(_RIGHT_EYE), "R", "L"),
        trial=runs(rows["trial"]),
        recording=rows["reader"],
        dropped=np.where(lost, NO_POSITION, ""),
    )
    return Gaze(one_eye(table, by=["reader", "trial"]), None, origin="center-up", clock_ms=1000)


FORMATS = [Format("PsychoPy ioHub", ("average_gaze_x", "average_gaze_y", "time", "duration"), read)]
