"""fixations.csv, readings.csv and readers.csv, joined into each image's readings."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gaze_core.data.cohort import Reading
from gaze_core.data.folder_files import DataFolder
from gaze_core.data.label_table import merged, resolve_images
from gaze_core.data.labels import label_key, name_key, whole_number
from gaze_core.data.names import ImageIndex
from gaze_core.data.tables import header_key, is_missing, place, read_table, to_numbers
from gaze_core.errors import Problems

Readings = dict[tuple[str, str], dict[str, Reading]]
"""By image and reader's key, then by trial's key."""
_TRIAL = re.compile("trials?(id|no|nr|num|number|index)?")

log = logging.getLogger(__name__)


def read_readings(folder: DataFolder, classes: Sequence[str], problems: Problems) -> dict[str, list[Reading]]:
    """Each image's readings, in the tables' order."""
    readings: Readings = defaultdict(dict)
    roles = None
    if path := folder.table("fixations"):
        with problems.collecting():
            _add_fixations(readings, path, folder.index, problems)
    if path := folder.table("readings"):
        with problems.collecting():
            _add_conclusions(readings, path, folder, classes, problems)
    names: dict[str, str] = {}
    for (_, reader), trials in readings.items():
        names.setdefault(reader, next(iter(trials.values())).reader)
    if path := folder.table("readers"):
        with problems.collecting():
            roles = _read_roles(path, names, problems)
    by_image: dict[str, list[Reading]] = defaultdict(list)
    for (image, reader), trials in readings.items():
        role = None if roles is None else roles.get(reader, "")
        by_image[image] += [replace(reading, reader=names[reader], role=role) for reading in trials.values()]
    return by_image


def _with_keys(table: pd.DataFrame, images: ImageIndex, problems: Problems) -> pd.DataFrame:
    """The rows that name an image and a reader, with the columns that identify a reading."""
    trials = (table[name] for name in ("trial", *table) if name in table and _TRIAL.fullmatch(header_key(name)))
    table = table.assign(image=resolve_images(table, images, problems), trial=next(trials, ""))
    for row in table.index[table["reader"].eq("")]:
        problems.add(f"{place(table, row)}: the reader is empty. Fill it in.", "empty readers")
    for column in ("reader", "trial"):
        cells = table[column].unique()
        table[f"{column}_key"] = table[column].map({cell: name_key(cell) for cell in cells})
        table[column] = table[column].map({cell: whole_number(cell) for cell in cells})
    return table[table["image"].notna() & table["reader"].ne("")]


def _add_fixations(readings: Readings, path: Path, images: ImageIndex, problems: Problems) -> None:
    table = read_table(path, ["image", "reader", "x", "y"], ["trial", "start_ms", "duration_ms"])
    numbers = to_numbers(table, ["x", "y", "start_ms", "duration_ms"], problems)
    xy = numbers[["x", "y"]]
    pixels = xy.max().max() > 2
    cure = "These look like pixels: divide by the image's width and height." if pixels else "Remove the row."
    for row, x, y in xy[(xy.lt(0) | xy.gt(1)).any(axis=1)].itertuples():
        message = f"{place(table, row)}: x, y is {x:g}, {y:g}, but must run from 0 to 1. {cure}"
        problems.add(message, "fixations outside 0 to 1")
    for row in table.index[is_missing(table["x"]) | is_missing(table["y"])]:
        problems.add(f"{place(table, row)}: x or y is empty. Fill it in or remove the row.", "empty positions")
    for row in table.index[numbers["duration_ms"].lt(0)]:
        problems.add(f"{place(table, row)}: duration_ms is negative. Correct it.", "negative durations")
    table = _with_keys(table, images, problems).assign(**numbers)
    keys = ["image", "reader_key", "trial_key"]
    repeated = table["start_ms"].notna() & table.duplicated([*keys, "x", "y", "start_ms"])
    table = table[table["x"].between(0, 1) & table["y"].between(0, 1) & ~repeated]
    values = table[list(numbers)].to_numpy(float)
    groups = sorted(table.groupby(keys).indices.values(), key=lambda rows: rows[0])
    for first, rows in zip(table.iloc[[rows[0] for rows in groups]].itertuples(), groups, strict=True):
        own = values[rows]
        if not np.isnan(own[:, 2]).any():
            own = own[np.argsort(own[:, 2], kind="stable")]
        reading = Reading(first.reader, own[:, :2], own[:, 2], own[:, 3], first.trial)
        readings[first.image, first.reader_key][first.trial_key] = reading


def _add_conclusions(
    readings: Readings, path: Path, folder: DataFolder, classes: Sequence[str], problems: Problems
) -> None:
    table = read_table(path, ["image", "reader"], ["trial", "score", "diagnosis"])
    if "score" not in table and "diagnosis" not in table:
        problems.add(f"{path.name} has no column 'score' or 'diagnosis'. Add one.")
        return
    table = table.assign(score=to_numbers(table, ["score"], problems)["score"], diagnosis=table.get("diagnosis", ""))
    for row in table.index[table["score"].lt(0) | table["score"].gt(100)]:
        problems.add(f"{place(table, row)}: the score must run from 0 to 100.", "scores outside 0 to 100")
    if 0 < table["score"].max() <= 1:
        problems.add(f"{path.name}: no score is above 1, but scores run from 0 to 100. Multiply them by 100.")
    known = {label_key(name): name for name in classes}
    diagnoses = merged(table["diagnosis"], folder.description).map(lambda cell: known.get(label_key(cell), ""))
    for row in table.index[diagnoses.eq("") & ~is_missing(table["diagnosis"])]:
        cell = table.at[row, "diagnosis"]
        message = f"{place(table, row)}: the diagnosis '{cell}' is none of the labels ({', '.join(classes)})."
        problems.add(f"{message} Write one of them, or leave it empty.", "unknown diagnoses")
    table = _with_keys(table.assign(diagnosis=diagnoses), folder.index, problems)
    table = table.drop_duplicates(["image", "reader_key", "trial_key", "score", "diagnosis"])
    alone = ~table.duplicated(["image", "reader_key"], keep=False)
    twice = table.duplicated(["image", "reader_key", "trial_key"])
    for row in table[["image", "reader", "reader_key", "trial", "trial_key", "score", "diagnosis"]].itertuples():
        trials = readings[row.image, row.reader_key]
        if twice[row.Index] or ("" in trials and not alone[row.Index]):
            message = f"{place(table, row.Index)}: this reader has several conclusions for {row.image}."
            problems.add(f"{message} Keep one, or give both tables a trial column.", "conflicting conclusions")
            continue
        # A reader's only conclusion belongs to her gaze on that image, unless it names another of several trials.
        everywhere = alone[row.Index] and (not row.trial or len(trials) == 1)
        for trial in list(trials) if everywhere and trials else [row.trial_key]:
            without_gaze = Reading(row.reader, np.empty((0, 2)), np.empty(0), np.empty(0), row.trial)
            score = None if np.isnan(row.score) else float(row.score)
            trials[trial] = replace(trials.get(trial, without_gaze), score=score, diagnosis=row.diagnosis or None)


def _read_roles(path: Path, names: dict[str, str], problems: Problems) -> dict[str, str]:
    table = read_table(path, ["reader", "role"])
    roles: dict[str, str] = {}
    for row, reader, role in table[["reader", "role"]].itertuples():
        if not reader:
            problems.add(f"{place(table, row)}: the reader is empty. Fill it in.", "empty readers")
        elif roles.setdefault(name_key(reader), label_key(role)) != label_key(role):
            problems.add(f"{place(table, row)}: '{reader}' has two roles. Keep one.", "readers with two roles")
    unlisted = ", ".join(repr(name) for key, name in names.items() if key not in roles)
    unmatched = [row for row, reader in table["reader"].items() if reader and name_key(reader) not in names]
    if unlisted and unmatched:
        problems.add(
            f"{place(table, unmatched[0])}: '{table.at[unmatched[0], 'reader']}' read no image, and {unlisted} "
            "read images but have no row. Spell each name as the other tables do, and give every reader a row."
        )
    elif unlisted:
        log.warning("%s has no row for %s, who therefore do not count as experts.", path.name, unlisted)
    return roles
