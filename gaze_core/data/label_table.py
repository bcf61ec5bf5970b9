"""labels.csv: a row an image."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from gaze_core.data.labels import label_key
from gaze_core.data.names import ImageIndex
from gaze_core.data.tables import header_key, is_missing, place, read_table
from gaze_core.errors import GazeError, Problems

MAX_IMAGES = 200_000
_SPELLINGS: dict[str, dict[str, tuple[str, ...]]] = {
    "eye": {"OD": ("od", "right", "r", "re", "right eye"), "OS": ("os", "left", "l", "le", "left eye")},
    "split": {
        "train": ("train", "training"),
        "validation": ("validation", "val", "valid", "dev"),
        "test": ("test", "testing"),
    },
}
_PATIENT_COLUMNS = (
    *("patientid", "patientno", "patientnr", "patientnumber", "patientcode", "patients", "patid", "ptid"),
    *("subject", "subjectid", "mrn", "pid", "participant", "participantid", "patientname"),
)

log = logging.getLogger(__name__)


def read_labels(path: Path, images: ImageIndex, problems: Problems) -> pd.DataFrame:
    """The usable rows, with `image` an id, `patient` filled in, and `eye` and `split` in their standard spelling."""
    table = read_table(path, ["image", "label"], ["patient", "eye", "split"])
    if len(table) > MAX_IMAGES:
        raise GazeError(f"{path} has {len(table):,} rows. The limit is {MAX_IMAGES:,} images.")
    if table.empty:
        raise GazeError(f"{path} has no rows under its header. Add a row for each image.")
    table["image"] = resolve_images(table, images, problems)
    first_row: dict[str, object] = {}
    for row, image in table["image"].dropna().items():
        if first_row.setdefault(image, row) != row:
            problems.add(f"{place(table, row)}: {image} is also in row {first_row[image]}. Keep one.", "duplicates")
    unlabelled = is_missing(table["label"])
    for row in table.index[unlabelled]:
        problems.add(f"{place(table, row)}: the label is empty. Fill it in or remove the row.", "empty labels")
    table = _with_patients(table, problems)
    for column, spellings in _SPELLINGS.items():
        if column in table:
            table[column] = standard_spelling(table, column, spellings, problems)
    if "split" in table and table["split"].ne("").any():
        for row in table.index[table["split"].eq("")]:
            problems.add(f"{place(table, row)}: the split is empty. Write train, validation or test.", "empty splits")
    return table[table["image"].notna() & ~table["image"].duplicated() & ~unlabelled]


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
    return table["image"].map(ids)


def standard_spelling(
    table: pd.DataFrame, column: str, spellings: Mapping[str, Iterable[str]], problems: Problems
) -> pd.Series:
    """A column with each cell replaced by the key of `spellings` that it means. Empty cells stay empty."""
    meaning = {spelling: word for word, others in spellings.items() for spelling in others}
    words = table[column].map(lambda cell: meaning.get(label_key(cell))).mask(is_missing(table[column]), "")
    for row in table.index[words.isna()]:
        message = f"{place(table, row)}: {column} is '{table.at[row, column]}'. Write {' or '.join(spellings)}."
        problems.add(message, f"unknown values of {column}")
    return words.fillna(table[column])


def _with_patients(table: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    if "patient" not in table:
        # Passing over a column such as "Patient ID" would put one patient's two eyes on both sides of a split.
        other = next((name for key in _PATIENT_COLUMNS for name in table if header_key(name) == key), None)
        if other:
            log.info("%s: the column '%s' is taken as the patient.", table.attrs["file"], other)
            table = table.rename(columns={other: "patient"})
    if "patient" not in table or is_missing(table["patient"]).all():
        return table.assign(patient=table["image"])
    for row in table.index[is_missing(table["patient"])]:
        message = f"{place(table, row)}: the patient is empty. Fill it in, so that no patient is trained and tested on."
        problems.add(message, "empty patients")
    return table.assign(patient=table["patient"].mask(is_missing(table["patient"]), table["image"]))
