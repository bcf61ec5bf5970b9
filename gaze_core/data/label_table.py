"""The labels, a row an image, from a sheet or from class folders."""

import re
from collections.abc import Callable, Mapping

import pandas as pd

from gaze_core.data.class_folders import class_table
from gaze_core.data.description import FILE, Description, example
from gaze_core.data.folder_files import DataFolder
from gaze_core.data.images import Source
from gaze_core.data.label_columns import with_eye, with_label, with_split
from gaze_core.data.label_sheet import read_sheet
from gaze_core.data.labels import label_key
from gaze_core.data.name_patterns import with_pattern
from gaze_core.data.names import EYES, ImageIndex, split_named
from gaze_core.data.patients import with_patients
from gaze_core.data.tables import is_missing, place
from gaze_core.errors import GazeError, Problems

MAX_IMAGES = 200_000
_JOINTS = r"[,/&+]|\band\b|(?<=\d) (?=\d)"


def read_labels(folder: DataFolder, problems: Problems) -> pd.DataFrame:
    """`checked_labels` of a data folder."""
    sheet = read_sheet(folder, problems)
    table = described_images(class_table(folder, problems) if sheet is None else sheet, folder, problems)
    return checked_labels(table, folder.description, folder.index.paths, problems)


def described_images(table: pd.DataFrame, folder: DataFolder, problems: Problems) -> pd.DataFrame:
    """The table with `image` an id or NaN, the fields of dataset.yaml's pattern, and `eye` as OD or OS."""
    if len(table) > MAX_IMAGES:
        raise GazeError(f"{table.attrs['file']} has {len(table):,} rows. The limit is {MAX_IMAGES:,} images.")
    if table.empty:
        raise GazeError(f"{table.attrs['file']} has no rows under its header. Add a row for each image.")
    table["image"] = resolve_images(table, folder.index, problems)
    if pattern := folder.description.pattern:
        table = with_pattern(table, pattern, problems)
    return with_standard_eye(with_eye(table, problems), problems)


def checked_labels(
    table: pd.DataFrame, said: Description, sources: Mapping[str, Source], problems: Problems
) -> pd.DataFrame:
    """The usable rows, with `label` one class, `patient` filled in, and `split` in its standard spelling."""
    table = with_split(table, said, problems)
    table = with_label(table, said, problems)
    if "split" in table:
        table["split"] = standard_spelling(table, "split", split_named, "train, validation or test", problems)
        for row in table.index[table["split"].eq("") & table["split"].ne("").any()]:
            problems.add(f"{place(table, row)}: the split is empty. Write train, validation or test.", "empty splits")
    table["label"] = _classes(table, said, problems)
    is_usable = table["image"].notna() & table["label"].ne("") & ~_repeats(table, said, problems)
    return with_patients(table[is_usable], said, sources, problems)


def merged(labels: pd.Series, said: Description) -> pd.Series:
    """The labels under the names that dataset.yaml's `merge` gives them."""
    names = {label_key(label): name for name, members in said.merge.items() for label in members}
    return labels.map({label: names.get(label_key(label), label) for label in labels.unique()})


def _classes(table: pd.DataFrame, said: Description, problems: Problems) -> pd.Series:
    """Empty where a row has no one class."""
    cells = table["label"]
    has_plus = cells.str.startswith("+").any()
    cells = cells.replace(["−", "–"], "-") if has_plus else cells
    written, listed = (
        set(map(label_key, cells.unique())),
        [label_key(one) for some in said.merge.values() for one in some],
    )
    is_empty = is_missing(cells) & ~(cells.eq("-") & has_plus) & ~cells.map(label_key).isin(listed)
    for row in table.index[is_empty]:
        problems.add(f"{place(table, row)}: the label is empty. Fill it in or remove the row.", "empty labels")
    left = {label_key(cell) for cell in cells[~is_empty].unique()} - {*listed, *map(label_key, said.merge)}
    if len(set(listed)) < len(listed) or (left and set(listed) - written):
        raise GazeError(
            f"{FILE} merges {', '.join(listed)}, but the labels are {', '.join(sorted(written)[:30])}. List each once, "
            f"behind the class that it joins, as in {example('merge')}."
        )
    labels = merged(cells, said).mask(is_empty, "")
    known = set(map(label_key, labels.unique()))
    is_several = labels.isin([label for label in labels.unique() if _is_several(label, known)])
    for row, label in labels[is_several].items():
        problems.add(
            f"{place(table, row)}: '{label}' is several findings, and a model learns one class an image. Keep one, "
            f"remove the row, or name its class in {FILE}: {example('merge', {'several': [label]})}.",
            "rows with several findings",
        )
    return labels.mask(is_several, "")


def _is_several(label: str, known: set[str]) -> bool:
    """A bar or a semicolon always joins findings. A comma does if a part is a label by itself, and `and` if all are."""
    bare = re.sub(r"[][()'\"]", "", label)
    listed, joined = ({label_key(part) for part in re.split(joint, bare)} for joint in (",", _JOINTS))
    is_list = len(listed) > 1 and not known.isdisjoint(listed) and not re.fullmatch(r"\d+,\d+", label)
    return bool(re.search(r"\w\s*[|;]\s*\w|^\[.*,.*\]$", label)) or is_list or (len(joined) > 1 and known >= joined)


def _repeats(table: pd.DataFrame, said: Description, problems: Problems) -> pd.Series:
    """Which rows name an image again. With `halves`, a report has a row for each eye."""
    eyes = table.get("eye", pd.Series("", table.index))
    if said.halves and eyes.eq("").any():
        raise GazeError(f"{FILE} has `halves`, so each row of {table.attrs['file']} needs its `eye`, OD or OS.")
    first_row: dict[tuple[str, str], object] = {}
    repeats = pd.Series(False, table.index)
    for row, image, eye in table.assign(eye=eyes)[["image", "eye"]].dropna().itertuples():
        if (first := first_row.setdefault((image, eye if said.halves else ""), row)) != row:
            halves = f" If it shows both eyes, write {example('halves')} into {FILE}." * (eye != eyes[first])
            problems.add(f"{place(table, row)}: {image} is also in row {first}. Keep one.{halves}", "duplicates")
            repeats[row] = True
    return repeats


def resolve_images(table: pd.DataFrame, images: ImageIndex, problems: Problems) -> pd.Series:
    """The id of the image that each row names. A name without one is NaN, and is reported once."""
    kind = f"unknown images in {table.attrs['file']}"
    ids = {}
    for row, name in table["image"].drop_duplicates().items():
        try:
            if not name:
                raise GazeError("the image is empty. Fill it in or remove the row.")
            ids[name] = images.resolve(name, suggest=not problems.is_full(kind))
        except GazeError as error:
            problems.add(f"{place(table, row)}: {error}", kind)
    return table["image"].map(ids).astype("str")


def with_standard_eye(table: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    if "eye" not in table:
        return table
    return table.assign(eye=standard_spelling(table, "eye", EYES.get, "OD or OS", problems))


def standard_spelling(
    table: pd.DataFrame, column: str, meaning: Callable[[str], str | None], choices: str, problems: Problems
) -> pd.Series:
    """A column with each cell replaced by its `meaning`. Empty cells stay empty."""
    cells = table[column]
    words = cells.map({cell: meaning(label_key(cell)) or meaning(cell) or "" for cell in cells.unique()})
    is_unknown = words.eq("") & ~is_missing(cells)
    for row in table.index[is_unknown]:
        problems.add(
            f"{place(table, row)}: {column} is '{cells[row]}'. Write {choices}.", f"unknown values of {column}"
        )
    return words.mask(is_unknown, cells)
