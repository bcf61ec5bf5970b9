"""A case as a row: the one schema of `load_data` and of a data set on the Hub."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gaze_core.data.cohort import Case, Reading
from gaze_core.errors import GazeError

SERIES = ["x", "y", "start_ms", "duration_ms"]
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


def to_row(case: Case, taken: Mapping[str, pa.DataType] = COLUMNS) -> dict[str, Any]:
    readings = [vars(reading) | {"x": reading.xy[:, 0], "y": reading.xy[:, 1]} for reading in case.readings]
    row = vars(case) | {
        "image": {"bytes": None, "path": str(case.path)},
        "readings": [{name: reading[name] for name in _READING.names} for reading in readings],
    }
    sheet = {sheet_column(name, taken): cell for name, cell in case.columns.items()}
    return {name: row[name] for name in COLUMNS} | sheet


def from_row(row: Mapping[str, Any]) -> Case:
    """A row as a user hands it over. She may have changed or removed columns, or added a `heatmap`."""
    if row["image"]["bytes"] is not None:
        raise GazeError(
            "This data set holds its own copies of the images. Train on load_data(folder), or give each row "
            "pixel_values, labels and heatmap yourself."
        )
    name, label = row.get("image_id", row["image"]["path"]), _added(row, "labels", row.get("label"))
    if not isinstance(label, int):
        raise GazeError(f"The label of {name} is {label}. Give each image one class, as its number.")
    readings = tuple(map(_reading, row.get("readings", ())))
    is_given = _added(row, "heatmap", "") != "" or re.search(r"\.[a-z]{3,4}$", row.get("heatmap", ""), re.IGNORECASE)
    heatmap = _heatmap(name, row["heatmap"]) if is_given else None
    return Case(name, Path(row["image"]["path"]), label, row.get("patient", name), readings, heatmap=heatmap)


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
