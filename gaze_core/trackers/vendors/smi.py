"""SMI BeGaze: the event export, whose times are microseconds, and the flat Event Statistics table."""

import re

import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export, numbers_of
from gaze_core.trackers.gaze import VARIABLE, Format, Gaze, one_eye
from gaze_core.trackers.sizes import with_sizes

GLASSES = (
    "holds positions in the glasses' scene video, which cannot be placed on an image. Map them onto a reference view "
    "of the image in BeGaze, and import that export with --columns"
)
_FIXATION = {"start": "Start", "duration": "Duration", "x": "Location X", "y": "Location Y"}


def read_events(export: Export) -> Gaze:
    """A block of facts, a header for each kind of event, then the events mixed. Messages name the stimuli."""
    facts: dict[str, str] = {}
    header: list[str] = []
    fixations, messages = {}, {}
    for number, line in export.lines():
        cells = [cell.strip() for cell in line.split("\t" if "\t" in line else ";" if ";" in line else ",")]
        if cells[0] == "Event Type" and "Location X" in cells:
            header = cells
        elif re.fullmatch(r"Fixation( [LRB])?", cells[0]):
            if not {"Trial", *_FIXATION.values()} <= set(header[: len(cells)]):
                raise GazeError(f"{export.path}, line {number} lacks a trial, time or location. Export it again.")
            fixations[number] = dict(zip(header, cells, strict=False))
        elif message := re.match(r"UserEvent\W+\d+\W+\d+\W+(\d+)\W+Message: *(.+\.[A-Za-z]\w{1,4})\s*$", line):
            messages[number] = {"start_ms": int(message[1]) / 1000, VARIABLE + "message": message[2]}
        elif not header and cells[0].endswith(":"):
            facts[cells[0][:-1]] = " ".join(cells[1:]).strip()
    rows = pd.DataFrame(fixations.values(), list(fixations), ["Event Type", "Trial", *_FIXATION.values()], dtype="str")
    table = numbers_of(rows[list(_FIXATION.values())], export.path).set_axis(list(_FIXATION), axis=1)
    table = table.assign(
        start_ms=table["start"] / 1000,
        duration_ms=table["duration"] / 1000,
        trial=rows["Trial"],
        eye=rows["Event Type"].str[-1],
        recording=facts.get("Subject", ""),
        reader=facts.get("Subject", ""),
        image=facts.get("Stimulus", ""),
    )
    if len(area := re.findall(r"\d+", facts.get("Calibration Area", ""))) == 2:
        table["screen_width"], table["screen_height"] = map(float, area)
    return Gaze(
        one_eye(table, by=["trial"]), "screen_px", clock_ms=0.001, events=lambda: pd.DataFrame(messages.values())
    )


def read_statistics(export: Export) -> Gaze:
    """A row an event, and again for each area of interest that it hit."""
    text = {"reader": "Participant", "image": "Stimulus", "trial": "Trial", "eye": "Eye L/R", "kind": "Category"}
    times = {"start_ms": "Event Start Trial Time [ms]", "duration_ms": "Event Duration [ms]"}
    rows = export.table(
        text=text,
        numbers={"x": "Fixation Position X [px]", "y": "Fixation Position Y [px]", **times},
        optional={*text, *times},
    )
    rows = with_sizes(export, rows)
    kind = rows["kind"].str.casefold()
    if kind.eq("visual intake").any():
        raise GazeError(f"{export.path} {GLASSES}.")
    table = rows[kind.eq("fixation") | (kind.eq("") & rows["x"].notna())]
    return Gaze(one_eye(table.assign(recording=table["reader"]), by=["reader", "trial", "image"]), "screen_px")


FORMATS = [
    Format("SMI events", (), read_events, test=lambda export: export.head.lstrip().startswith("[BeGaze]")),
    Format("SMI Event Statistics", ("Fixation Position X [px]",), read_statistics),
]
