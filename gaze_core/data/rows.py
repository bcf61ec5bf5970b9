"""A case as a row: the one schema of `load_data` and of a data set on the Hub."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gaze_core.data.cohort import Case, Reading
from gaze_core.data.names import readable
from gaze_core.data.views import View
from gaze_core.errors import GazeError

SERIES = ["x", "y", "start_ms", "duration_ms"]
_VIEW = "#view="
_READING = pa.struct(
    {"reader": pa.string(), "trial": pa.string(), "role": pa.string(), "score": pa.float64(), "diagnosis": pa.string()}
    | dict.fromkeys(SERIES, pa.list_(pa.float64()))
)
COLUMNS = {
    "image_id": pa.string(),
    "image": pa.struct({"bytes": pa.binary(), "path": pa.string()}),
    "label": pa.int64(),
    "patient": pa.string(),
    "readings": pa.list_(_READING),
}
"""The label sheet's other columns follow these, as text."""


def sheet_column(name: str, taken: Mapping[str, pa.DataType] = COLUMNS) -> str:
    """What a column of the label sheet is called in a row."""
    return f"sheet_{name}" if name.removeprefix("sheet_") in taken else name


def to_row(case: Case, usual: View, taken: Mapping[str, pa.DataType] = COLUMNS) -> dict[str, Any]:
    """A view other than the `usual` one stands behind the image's path, and so does a path that is not UTF-8."""
    path = readable(case.path)
    path += (
        "" if (path, case.view) == (str(case.path), usual) else _VIEW + json.dumps([str(case.path), case.view.entries])
    )
    readings = [vars(reading) | {"x": reading.xy[:, 0], "y": reading.xy[:, 1]} for reading in case.readings]
    row = vars(case) | {
        "image": {"bytes": None, "path": path},
        "readings": [{name: reading[name] for name in _READING.names} for reading in readings],
    }
    sheet = {sheet_column(name, taken): cell for name, cell in case.columns.items()}
    return {name: row[name] for name in COLUMNS} | sheet


def path_and_view(written: str, usual: View) -> tuple[Path, View]:
    path, _, more = written.partition(_VIEW)
    path, entries = json.loads(more) if more else (path, usual.entries)
    return Path(path), View.of(entries)


def from_row(row: Mapping[str, Any], image: Case) -> Case:
    """A row as a user hands it over, for that `image`. She may have changed its columns, or added a `heatmap`."""
    name = image.image_id
    is_given = _added(row, "heatmap", "") != "" or re.search(r"\.[a-z]{3,4}$", row.get("heatmap", ""), re.IGNORECASE)
    texts = {column: cell for column, cell in row.items() if column not in COLUMNS and isinstance(cell, str)}
    return replace(
        image,
        patient=str(row.get("patient", name)),
        readings=tuple(map(_reading, row.get("readings") or ())),
        columns=texts,
        heatmap=_heatmap(name, row["heatmap"]) if is_given else None,
    )


def label_in(row: Mapping[str, Any], name: str) -> int:
    label = _added(row, "labels", row.get("label"))
    if not isinstance(label, int):
        raise GazeError(f"The label of {name} is {label}. Give each image one class, as its number.")
    return label


def _added(row: Mapping[str, Any], column: str, otherwise: Any) -> Any:
    """The cell of a column that the user added. Text is the label sheet's, whatever its name."""
    return otherwise if isinstance(row.get(column, ""), str) else row[column]


def _reading(row: Mapping[str, Any]) -> Reading:
    x, y, start_ms, duration_ms = (np.array(row[name], float) for name in SERIES)
    others = {name: row[name] for name in _READING.names if name not in SERIES}
    return Reading(xy=np.column_stack([x, y]), start_ms=start_ms, duration_ms=duration_ms, **others)


def _heatmap(name: str, cells: Any) -> np.ndarray:
    """An empty cell, which `datasets` may have filled with NaN, is no gaze."""
    if isinstance(cells, str | Mapping):
        raise GazeError(f"The heatmap of {name} is a file. Give the column (rows, columns) of numbers, or remove it.")
    weights = np.array(cells, float)
    if np.isnan(weights).all():
        return np.zeros((0, 0))
    if weights.ndim != 2 or not (np.isfinite(weights) & (weights >= 0)).all():
        raise GazeError(f"The heatmap of {name} must be (rows, columns) of numbers that are 0 or more. Correct it.")
    return weights / (weights.sum() or 1)
