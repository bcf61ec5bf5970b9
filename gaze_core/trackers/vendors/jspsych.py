"""jsPsych with its WebGazer extension. A row is a trial, which lists its samples and its elements' boxes as JSON."""

import csv
import json
import re
from typing import Any

import numpy as np
import pandas as pd

from gaze_core.data.tables import header_key, is_missing
from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import BOX, VARIABLE, Format, Gaze
from gaze_core.trackers.mentions import is_markup, looks_like_image, mentions

_SAMPLES, _TARGETS = "webgazer_data", "webgazer_targets"
_READERS = ("subject", "subject_id", "participant", "participant_id", "reader", "prolific_pid", "run_id")
_STANDARD = (_SAMPLES, _TARGETS, "response", "rt", "time_elapsed", "internal_node_id", "trial_type")
_LONGEST_CELL = 2**30


def read_csv(export: Export) -> Gaze:
    """A long trial's samples outgrow the csv module's limit for a cell."""
    limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        return _gaze(export, export.table({name: name for name in export.other_columns()}))
    finally:
        csv.field_size_limit(limit)


def read_json(export: Export) -> Gaze:
    """The same trials, as a list of objects."""
    try:
        trials = json.loads("".join(line for _, line in export.lines()))
    except json.JSONDecodeError as error:
        raise GazeError(f"{export.path} is not valid JSON ({error}). Save it again.") from None
    cells = [
        {key: cell if isinstance(cell, str) else json.dumps(cell) for key, cell in row.items() if cell is not None}
        for row in trials
        if isinstance(row, dict)
    ]
    return _gaze(export, pd.DataFrame(cells, range(1, len(cells) + 1), dtype="str").fillna(""))


def _gaze(export: Export, trials: pd.DataFrame) -> Gaze:
    known = {header_key(name): name for name in (*_STANDARD, *_READERS, "stimulus")}
    trials = trials.rename(columns=lambda name: known.get(header_key(name), name))
    trials = trials.loc[:, ~trials.columns.duplicated()]
    trials = trials.reindex(columns=list(dict.fromkeys([*trials, _SAMPLES, _TARGETS, "stimulus"])), fill_value="")
    trials = trials[~is_missing(trials[_SAMPLES])]
    samples, boxes = [np.empty((0, 3))], []
    for row, data, targets, stimulus in trials[[_SAMPLES, _TARGETS, "stimulus"]].itertuples():
        try:
            points = [(point["x"], point["y"], point["t"]) for point in json.loads(data)]
            samples.append(np.array(points, dtype=float).reshape(-1, 3))
            boxes.append(_box(json.loads(targets or "null") or {}, stimulus))
        except (ValueError, KeyError, TypeError):
            raise GazeError(
                f"{export.path}, row {row}: {_SAMPLES} must be a JSON list of x, y and t, and {_TARGETS} must hold "
                "boxes. Use the file as jsPsych saved it, since a spreadsheet cuts long cells short."
            ) from None
    reader = next((trials[name] for name in _READERS if name in trials), "")
    names = [name for name in trials if name not in _STANDARD]
    about = trials[names].add_prefix(VARIABLE).assign(reader=reader, recording=reader, trial=trials.index.astype(str))
    about[BOX] = np.reshape(boxes, (-1, 4))
    pictured = trials["stimulus"].map(_has_picture).astype(bool)
    if pictured.any():
        about = about.assign(image=trials["stimulus"].where(pictured, ""), aside=~pictured)
    table = about.loc[about.index.repeat([len(points) for points in samples[1:]])]
    table[["x", "y", "start_ms"]] = np.vstack(samples)
    return Gaze(table, "screen_px", samples=True)


def _has_picture(stimulus: str) -> bool:
    return any(names and (is_markup(stimulus) or looks_like_image(names[-1])) for names in mentions(stimulus))


def _box(targets: Any, stimulus: str) -> list[float]:
    """The box of the element that is the image. Other targets, such as a button or a whole page, say nothing."""
    if isinstance(targets, list):  # Before version 7.
        targets = {target["selector"]: target for target in targets}
    tag = re.search(r"(?i)<img\b[^>]*>", stimulus)
    own = re.findall(r"""\s(?:id|class)\s*=\s*["']?([\w -]+)""", tag[0]) if tag else []
    selectors = [r"\bimg$", *(rf"[#.]{word}$" for word in " ".join(own).split()), "^#jspsych-image-.*-stimulus$"]
    if tag and tag[0] == stimulus:
        selectors.append("^#jspsych-html-.*-stimulus$")
    for box in (targets[name] for selector in selectors for name in targets if re.search(selector, name)):
        if box["width"] and box["height"]:  # An image that had not yet loaded has no size.
            return [float(box["left"]), float(box["top"]), float(box["width"]), float(box["height"])]
    return [np.nan] * 4


FORMATS = [
    Format("jsPsych WebGazer", (_SAMPLES,), read_csv),
    Format(
        "jsPsych WebGazer",
        (),
        read_json,
        test=lambda export: bool(re.match(r'(?s)\s*\[\s*\{.*"trial_type"', export.head)),
    ),
]
