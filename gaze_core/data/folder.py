"""Reading a data folder, and reporting all that is wrong with it at once."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from gaze_core.data.cache import ImageCache, Size
from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.label_table import read_labels
from gaze_core.data.labels import class_names, label_key
from gaze_core.data.names import ImageIndex, text_key
from gaze_core.data.reading_tables import read_readings
from gaze_core.data.region_table import read_regions
from gaze_core.data.regions import Region
from gaze_core.data.tables import find_table, place
from gaze_core.errors import GazeError, Problems

TABLES = ("labels", "fixations", "readers", "readings", "regions")

log = logging.getLogger(__name__)


def is_data_folder(folder: Path) -> bool:
    """Whether `folder` has a table of labels and images/."""
    return folder.is_dir() and images_folder(folder) is not None and find_table(folder, "labels") is not None


def read_folder(folder: Path, sizes: Sequence[Size] = (), training: bool = True) -> Cohort:
    """The cohort in a data folder. One `GazeError` lists every problem, with file and row.

    Each image is decoded once, which checks it and leaves it in the cache at each of `sizes`. Without `training`, one
    class is enough, and the `split` column may part a patient.
    """
    tables = read_tables(folder)
    cohort = tables.open_images(sizes, training)
    tables.problems.raise_if_any(folder)
    return cohort


@dataclass(frozen=True, eq=False)
class Tables:
    """What a folder's tables say, before any image is opened. `cohort` has a case for each row of `labels`."""

    cohort: Cohort
    labels: pd.DataFrame
    unlabelled: tuple[str, ...]
    problems: Problems

    def open_images(self, sizes: Sequence[Size] = (), training: bool = True) -> Cohort:
        """The cases whose image opens, with its size and digest. What is wrong is added to `problems`."""
        cohort, table = self.cohort, self.labels
        prepared = ImageCache(cohort.regions).prepare([case.path for case in cohort.cases], sizes)
        cases = {}
        for row, case, facts in zip(table.index, cohort.cases, prepared, strict=True):
            if isinstance(facts, GazeError):
                self.problems.add(f"{place(table, row)}: {facts}", "unreadable images")
            else:
                cases[row] = replace(case, digest=facts.digest, size=facts.size)
        if training:
            if len(cohort.classes) == 1:
                only = cohort.classes[0]
                self.problems.add(
                    f"{table.attrs['file']}: every label is '{only}'. Training needs two or more classes."
                )
            _check_sides(table, cases, self.problems)
        return replace(cohort, cases=tuple(cases.values()))


def read_tables(folder: Path) -> Tables:
    """The tables of a data folder, joined."""
    labels, images = find_table(folder, "labels"), images_folder(folder)
    if labels is None or images is None:
        absent = "labels.csv or labels.xlsx" if labels is None else "folder images/"
        raise GazeError(f"{folder} has no {absent}. A data folder holds images/ and labels.csv (image, label).")
    problems, index = Problems(), ImageIndex(images.absolute())
    table = read_labels(labels, index, problems)
    classes = class_names(table["label"])
    regions: tuple[Region, ...] = ()
    if path := find_table(folder, "regions"):
        with problems.collecting():
            regions = read_regions(path, problems)
    readings = read_readings(folder, index, classes, problems)
    if unlabelled := sorted(index.paths.keys() - set(table["image"])):
        log.info("%d files under images/ have no label in %s and are left out.", len(unlabelled), labels.name)
    numbers = {label_key(name): number for number, name in enumerate(classes)}
    cases = []
    for cells in table.to_dict("records"):
        image, label, patient = cells.pop("image"), numbers[label_key(cells.pop("label"))], cells.pop("patient")
        cases.append(Case(image, index.paths[image], label, patient, tuple(readings.get(image, ())), cells))
    cohort = Cohort(tuple(cases), classes, regions, (folder / "synthetic.json").exists())
    return Tables(cohort, table, tuple(unlabelled), problems)


def images_folder(folder: Path) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() == "images" and path.is_dir()), None)


def _check_sides(table: pd.DataFrame, cases: dict[object, Case], problems: Problems) -> None:
    """Report each patient, and each set of identical images, that the `split` column parts."""
    if "split" not in table:
        return
    first: dict[tuple[str, str], object] = {}
    for row, patient, side in table.loc[table["split"].ne(""), ["patient", "split"]].itertuples():
        earlier = first.setdefault(("patient", text_key(patient)), row)
        what, kind = f"patient '{patient}'", "patients on two sides"
        if table.at[earlier, "split"] == side and row in cases:
            earlier = first.setdefault(("pixels", cases[row].digest), row)
            what, kind = f"an image identical to {cases[row].image_id}", "identical images on two sides"
        if (other := table.at[earlier, "split"]) != side:
            message = f"{place(table, row)}: the split is {side}, but {what} is in {other} in row {earlier}."
            problems.add(f"{message} Put both on one side.", kind)
