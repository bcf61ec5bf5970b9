"""The cases in a `datasets.Dataset` that a user hands over."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import datasets
import pandas as pd

from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.description import Description
from gaze_core.data.folder import Tables, labelled
from gaze_core.data.label_table import checked_labels, with_standard_eye
from gaze_core.data.regions import Region, hidden_boxes
from gaze_core.data.rows import from_row, label_in, path_and_view
from gaze_core.data.views import View
from gaze_core.dataset import ReportImage
from gaze_core.errors import GazeError, Problems


def cases_of(dataset: object) -> Cohort | None:
    """The cases in a trainer's data set, or None if its rows are the user's own tensors. No image is opened."""
    if isinstance(dataset, Cohort):
        return dataset
    if not isinstance(dataset, datasets.Dataset) or dataset.format["type"] == "custom":
        return None
    image, features = dataset.features.get("image"), dataset.features
    if not isinstance(image, ReportImage) or "pixel_values" in features:
        return None
    labels = [features.get(name) for name in ("labels", "label")]
    rows, cohort = _rows(dataset, "image"), images_of(dataset)
    cases = tuple(
        replace(case, label=label_in(row, case.image_id)) for row, case in zip(rows, cohort.cases, strict=True)
    )
    if not (classes := next((one.names for one in labels if isinstance(one, datasets.ClassLabel)), None)):
        raise GazeError("The rows' label has no class names. Give it some with `cast_column` and a `ClassLabel`.")
    return replace(cohort, cases=cases, classes=tuple(classes))


def images_of(dataset: datasets.Dataset) -> Cohort:
    """The rows of any data set with a column of images, with the label -1. No image is opened or copied."""
    if dataset.format["type"] == "custom":
        raise GazeError("The data set has a transform, which is not applied here. Use `map`, or `reset_format`.")
    column = _image_column(dataset)
    feature, rows = dataset.features[column], _rows(dataset, column)
    report = feature if isinstance(feature, ReportImage) else ReportImage()
    values = dataset.select_columns(column).with_format("arrow")[:][column]
    files = [path_and_view(value["path"].as_py() or "", report.usual_view) for value in values]
    ways = [str(row.get("image_id") or "") for row in rows], _short([path for path, _ in files])
    is_own = isinstance(feature, ReportImage)  # A script may repeat its rows.
    ids = next((way for way in ways if all(way) and (is_own or len(set(way)) == len(way))), map(str, range(len(rows))))
    cohort = Cohort((), (), tuple(Region(**region) for region in report.regions), report.synthetic)
    cases = []
    for name, row, value, (path, view) in zip(ids, rows, values, files, strict=True):
        if (content := value["bytes"].as_buffer()) is None:
            cases.append(from_row(row, Case(name, path, -1, name, view=view)))
        else:  # One of our own that holds its bytes was blanked when it got them.
            case = from_row(row, Case(name, Path(name), -1, name, content=content))
            cases.append(replace(case, view=View(hidden=hidden_boxes(cohort.regions, case.layout, case.eye))))
    return replace(cohort, cases=tuple(cases))


def tables_of(data: object) -> Tables:
    """A `Dataset`, or a `DatasetDict` of parts, read as a data folder's labels are."""
    if isinstance(data, datasets.DatasetDict):
        parts = [rows.remove_columns(["split"] * ("split" in rows.features)) for rows in data.values()]
        split = [str(name) for name, rows in data.items() for _ in range(len(rows))]
        joined = datasets.concatenate_datasets(parts)
        data = joined.add_column("split", split) if len(parts) > 1 else joined
    if not isinstance(data, datasets.Dataset):
        raise GazeError(f"The data is a {type(data).__name__}. Give a data folder's path, or a Dataset.")
    if not len(data):
        raise GazeError("The data set has no rows. Give it one for each image.")
    cohort, problems = images_of(data), Problems()
    cases = {case.image_id: case for case in cohort.cases}
    table = pd.DataFrame({name: cells for name in data.features if (cells := _texts(data, name))}, dtype="str")
    table = table.drop(columns="image_id", errors="ignore").assign(image=[case.image_id for case in cohort.cases])
    table.attrs["file"] = "the data set"
    sources = {name: case.source for name, case in cases.items()}
    table = checked_labels(with_standard_eye(table, problems), Description(), sources, problems)
    return Tables(labelled(cohort, table, cases.__getitem__), table, problems)


def _image_column(dataset: datasets.Dataset) -> str:
    found = [name for name, feature in dataset.features.items() if isinstance(feature, datasets.Image)]
    if "image" not in found and len(found) != 1:
        raise GazeError(
            f"The data set's columns are {', '.join(dataset.features)}. Call that of the images `image`, and give it "
            "their type with `cast_column('image', datasets.Image())`."
        )
    return "image" if "image" in found else found[0]


def _rows(dataset: datasets.Dataset, image_column: str) -> list[dict[str, Any]]:
    return dataset.remove_columns(image_column).with_format("arrow")[:].to_pylist() or [{}] * len(dataset)


def _texts(dataset: datasets.Dataset, name: str) -> list[str]:
    """A column's cells as a sheet would hold them, or nothing for one of images or lists."""
    feature = dataset.features[name]
    if not isinstance(feature, datasets.ClassLabel | datasets.Value):
        return []
    names = (
        dict(enumerate(getattr(feature, "names", ()))) | {None: ""} | ({-1: ""} if hasattr(feature, "names") else {})
    )
    return [
        str(names.get(cell, cell)) for cell in dataset.select_columns(name).with_format("arrow")[:][name].to_pylist()
    ]


def _short(paths: Sequence[Path]) -> list[str]:
    """The paths without the folders that they all share."""
    shared = len(
        [*takewhile(lambda level: len(set(level)) == 1, zip(*(path.parts[:-1] for path in paths), strict=False))]
    )
    return ["/".join(path.parts[shared:]) for path in paths]
