"""iMotions' sensor data, in its older and newer spelling. Every sample's row repeats its fixation, in screen pixels."""

from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import Format, Gaze, runs
from gaze_core.trackers.grouping import one_row_each
from gaze_core.trackers.sizes import with_sizes

_ID, _IMAGE = "FixationSeq|Fixation Index", "StimulusName|SourceStimuliName"


def read(export: Export) -> Gaze:
    """The respondent stands in a column, or above the header. Other sensors' rows have no fixation."""
    rows = export.table(
        text={"id": _ID, "image": _IMAGE, "reader": "Respondent Name|Respondent|Name"},
        numbers={"x": "FixationX", "y": "FixationY", "start_ms": "FixationStart", "duration_ms": "FixationDuration"},
        optional={"reader", "start_ms", "duration_ms"},
    )
    respondent = export.facts.get("respondentname") or export.facts.get("respondent", "")
    rows = with_sizes(export, rows[rows["id"] != ""])
    rows["reader"] = rows["reader"].mask(rows["reader"] == "", respondent)
    table = one_row_each(rows.assign(trial=runs(rows["image"]), recording=rows["reader"]))
    return Gaze(table, "screen_px")


FORMATS = [Format("iMotions", (_ID, _IMAGE, "FixationX"), read)]
