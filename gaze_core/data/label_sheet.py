"""Finding the table of labels, its header, and the column that names the images."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gaze_core.data.description import FILE, example
from gaze_core.data.folder_files import DataFolder
from gaze_core.data.label_columns import choose, column_named, words_of
from gaze_core.data.names import ImageIndex
from gaze_core.data.table_file import TableFile
from gaze_core.data.tables import TABLE_SUFFIXES, header_key, table_under
from gaze_core.errors import GazeError, Problems
from gaze_core.work import attempt

TABLES = ("labels", "fixations", "readers", "readings", "regions")
_OF_OTHER_TABLES = ({"reader"}, {"x", "y"}, {"left", "top"}, {"original", "replacement"})
_IMAGE_WORDS = {"image", "img", "file", "filename", "path", "filepath", "photo", "picture", "scan", "name"}
_ROWS_TRIED = 200


def read_sheet(folder: DataFolder, problems: Problems) -> pd.DataFrame | None:
    """The label sheet, with its images' column called `image`. None if no table names the images."""
    said = folder.description
    file: TableFile | None
    if said.sheet and not (folder.path / said.sheet).is_file():
        raise GazeError(f"{folder.path} has no {said.sheet}. Correct {example('sheet', said.sheet)} in {FILE}.")
    if path := folder.path / said.sheet if said.sheet else folder.table("labels"):
        file = _under_header(path, folder) or _refuse(path, folder)
    elif file := _only_sheet(folder):
        problems.note(f"The labels are read from {file.path.name}.")
    else:
        return None
    table = table_under(file, ["image", "label", "patient", "eye", "split"])
    column = column_named(table, said.image, "image") or _image_column(table, folder.index)
    if column != "image" and not said.image:
        problems.note(f"{table.attrs['file']}: the column '{column}' is taken as the image.")
    return choose(table, column, "image")


def _only_sheet(folder: DataFolder) -> TableFile | None:
    ours = set(map(folder.table, TABLES))
    paths = (path for path in sorted(folder.path.iterdir()) if path.suffix.lower() in TABLE_SUFFIXES)
    files = (attempt(_under_header, path, folder) for path in paths if path not in ours and path.name[0] not in ".~")
    found = [file for file in files if isinstance(file, TableFile) and not _is_another_kind(file.columns)]
    if len(found) > 1:
        names = [file.path.name for file in found]
        raise GazeError(
            f"Several tables in {folder.path} name its images: {', '.join(names)}. Write into its {FILE} which holds "
            f"the labels, such as {example('sheet', names[0])}, or join them into labels.csv."
        )
    return next(iter(found), None)


def _is_another_kind(header: Sequence[str]) -> bool:
    """Gaze, boxes, or a model's predictions, whose `label` is no truth."""
    keys = set(map(header_key, header))
    return any(marks <= keys for marks in _OF_OTHER_TABLES) or sum(name.startswith("p_") for name in header) > 1


def _under_header(path: Path, folder: DataFolder) -> TableFile | None:
    """The header has the images' column by name. Or else it is the first full row above one that names an image."""
    said = folder.description
    named, labelled = header_key(said.image or "image"), header_key((*said.label, "label")[0])
    above: list[TableFile] = []
    by_name = by_values = None
    for row in TableFile(path).headers():
        keys, above = set(map(header_key, row.columns)), above if row.header_row > 1 else []
        if {named, labelled} <= keys:
            return row
        by_name = by_name or (row if named in keys else None)
        if not (by_name or by_values) and any(cell and folder.index.matches(cell) for cell in row.columns):
            by_values = next((one for one in above if _filled(one) >= max(2, _filled(row) - 1)), None)
        above.append(row)
    return by_name or by_values


def _filled(row: TableFile) -> int:
    return sum(map(bool, row.columns))


def _image_column(table: pd.DataFrame, images: ImageIndex) -> str:
    if "image" in table:
        return "image"
    tried = table.head(_ROWS_TRIED)
    meant = {name: [tuple(images.matches(cell)) if cell else () for cell in tried[name]] for name in tried}
    counts = {name: len(set(found) - {()}) for name, found in meant.items()}
    best = [name for name, count in counts.items() if count == max(counts.values())]
    best = [name for name in best if _IMAGE_WORDS & set(words_of(name))] or best
    if 4 * counts[best[0]] < len(tried) or any(meant[name] != meant[best[0]] for name in best):
        raise GazeError(
            f"Which column of {table.attrs['file']} names the images? It has {', '.join(map(repr, table))}. "
            f"Write a line such as {example('image', best[0])} into {FILE}."
        )
    return best[0]


def _refuse(path: Path, folder: DataFolder) -> TableFile:
    first = max(TableFile(path).headers(), key=_filled, default=None)
    found = ", ".join(repr(cell[:40]) for cell in (first.columns if first else ()) if cell) or "no columns"
    raise GazeError(
        f"{path} has no column '{folder.description.image or 'image'}', and no other under a header names the images "
        f"in {folder.images}. It has {found}. Add a header row with image and label, or write into {FILE} the column "
        f"and the folder, such as {example('image')} and {example('images')}."
    )
