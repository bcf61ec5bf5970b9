"""Reading a data folder, and reporting all that is wrong with it at once."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from gaze_core.data.cache import Size, facts_of_all
from gaze_core.data.cohort import Case, Cohort, layout_column
from gaze_core.data.copies import with_copies
from gaze_core.data.description import NONE, Description
from gaze_core.data.folder_files import DataFolder
from gaze_core.data.greys import with_shared_greys
from gaze_core.data.halves import halved
from gaze_core.data.hiding import misses
from gaze_core.data.label_sheet import read_sheet
from gaze_core.data.label_table import described_images, read_labels
from gaze_core.data.labels import class_names, label_key
from gaze_core.data.names import text_key
from gaze_core.data.reading_tables import read_readings
from gaze_core.data.region_table import read_regions
from gaze_core.data.regions import Region, hidden_boxes
from gaze_core.data.tables import place
from gaze_core.data.views import View
from gaze_core.errors import GazeError, Problems

log = logging.getLogger(__name__)


def read_folder(folder: Path, sizes: Sequence[Size] = (), training: bool = True) -> Cohort:
    """The cohort in a data folder. One `GazeError` lists every problem, with file and row."""
    return read_tables(folder).checked(folder, sizes, training)


@dataclass(frozen=True, eq=False)
class Tables:
    """What the tables say, before any image is opened. `cohort` has a case for each row of `labels`.

    `misses` gets the hidden regions that are evidently in the wrong place.
    """

    cohort: Cohort
    labels: pd.DataFrame
    problems: Problems
    unlabelled: tuple[str, ...] = ()
    joins_copies: bool = True
    misses: list[str] = field(default_factory=list)

    def checked(self, where: object, sizes: Sequence[Size] = (), training: bool = True) -> Cohort:
        """`open_images`, which says what was taken for granted and refuses any problem."""
        cohort = self.open_images(sizes, training)
        for line in (*self.problems.notes, *self.misses):
            log.warning("%s", line)
        self.problems.raise_if_any(where)
        return cohort

    def open_images(self, sizes: Sequence[Size] = (), training: bool = True) -> Cohort:
        """The cases whose image opens, with its size and digest. What is wrong is added to `problems`.

        Each image is decoded once, and stays in the cache at each of `sizes`. Without `training`, one class is enough,
        and the `split` column may part a patient.
        """
        table, viewed = self.labels, with_shared_greys(self.cohort.cases)
        cases, found = {}, []
        for row, case, facts in zip(table.index, viewed, facts_of_all(viewed, sizes), strict=True):
            if isinstance(facts, GazeError):
                self.problems.add(f"{place(table, row)}: {facts}", "unreadable images")
            else:
                cases[row] = replace(case, digest=facts.digest, size=facts.size)
                found.append(facts)
        if training:
            if len(self.cohort.classes) == 1:
                only = self.cohort.classes[0]
                self.problems.add(
                    f"{table.attrs['file']}: every label is '{only}'. Training needs two or more classes."
                )
            _check_sides(table, cases, self.problems)
        cohort = replace(self.cohort, cases=tuple(cases.values()))
        self.misses.extend(misses(cohort, [facts.looks for facts in found]))
        return with_copies(cohort, [facts.sketch for facts in found], self.problems) if self.joins_copies else cohort


def read_tables(path: Path) -> Tables:
    """The tables of a data folder, joined."""
    folder, problems = DataFolder(path), Problems()
    table = read_labels(folder, problems)
    classes, regions = class_names(table["label"]), tuple[Region, ...]()
    with problems.collecting():
        regions = read_regions(folder, problems)
    _check_layouts(table, regions, problems)
    readings = read_readings(folder, classes, problems)
    if (unlabelled := sorted(folder.index.paths.keys() - set(table["image"]))) and not problems:
        log.info("%d images have no label in %s and are left out.", len(unlabelled), table.attrs["file"])

    def case(image: str) -> Case:
        return Case(image, folder.index.paths[image], -1, image, tuple(readings.get(image, ())))

    cohort = labelled(Cohort((), (), regions, folder.is_synthetic), table, case)
    cohort = replace(cohort, cases=tuple(in_view(one, folder.description, regions) for one in cohort.cases))
    return Tables(cohort, table, problems, tuple(unlabelled), folder.description.near_copies != NONE)


def labelled(cohort: Cohort, table: pd.DataFrame, case_of: Callable[[str], Case]) -> Cohort:
    """The cohort with a case for each row of `checked_labels`."""
    classes, cases = class_names(table["label"]), []
    numbers = {label_key(name): number for number, name in enumerate(classes)}
    for cells in table.to_dict("records"):
        case, label, patient = case_of(cells.pop("image")), numbers[label_key(cells.pop("label"))], cells.pop("patient")
        cases.append(replace(case, label=label, patient=patient, columns=cells))
    return replace(cohort, cases=tuple(cases), classes=classes)


def unlabelled_cases(
    folder: DataFolder, paths: Mapping[str, Path], classes: tuple[str, ...], with_columns: bool, with_gaze: bool
) -> Cohort:
    """Those images of a data folder, with the label -1. Its labels may be absent or wrong, and no image is opened."""
    problems, said = Problems(), folder.description
    regions = read_regions(folder, problems)
    readings = read_readings(folder, classes, problems) if with_gaze else {}
    problems.raise_if_any(folder.path)
    columns = {}
    if with_columns or any(region.layout or region.eye for region in regions):
        sheet, bare = read_sheet(folder, problems), pd.DataFrame({"image": list(paths)})
        bare.attrs["file"] = folder.path.name
        table = described_images(bare if sheet is None else sheet, folder, problems)
        columns = {cells.pop("image"): cells for cells in table.to_dict("records")}
    cases = []
    for name, path in paths.items():
        for eye in said.halves or [""]:
            cells = columns.get(name, {}) | ({"eye": eye} if eye else {})
            case = Case(name, path, -1, name, tuple(readings.get(name, ())), cells)
            cases.append(in_view(case, said, regions))
    return Cohort(tuple(cases), classes, regions, folder.is_synthetic)


def in_view(case: Case, said: Description, regions: Sequence[Region]) -> Case:
    """The case as its folder says to show it."""
    case = replace(case, view=View(said.page, hidden=hidden_boxes(regions, case.layout, case.eye), bits=said.bits))
    return halved(case, case.eye, said.halves[case.eye]) if case.eye in said.halves else case


def _check_layouts(table: pd.DataFrame, regions: Sequence[Region], problems: Problems) -> None:
    """A layout that is spelled in two ways would keep its names."""
    if not (known := {label_key(region.layout): region.layout for region in regions if region.layout}):
        return
    if (column := layout_column(table)) is None:
        problems.add(
            f"The regions have layouts, but {table.attrs['file']} does not. Give it a column layout or device."
        )
        return
    for row, layout in table[column].drop_duplicates().items():
        if label_key(layout) not in known:
            problems.add(
                f"{place(table, row)}: the {column} is '{layout}', but the regions' layouts are "
                f"{', '.join(known.values())}. Spell it alike, or give it a row there, even one that hides nothing."
            )
    used = set(map(label_key, table[column].unique()))
    for key in sorted(known.keys() - used):
        if used <= known.keys() and (meant := get_close_matches(key, used, n=1, cutoff=0.75)):
            problems.add(
                f"No image has the regions' layout '{known[key]}'. Spell it '{known[meant[0]]}', or remove its rows."
            )


def _check_sides(table: pd.DataFrame, cases: dict[object, Case], problems: Problems) -> None:
    """Report each named patient, and each set of identical images, that the `split` column parts."""
    if "split" not in table:
        return
    first: dict[tuple[str, object], object] = {}
    for row, patient, side in table.loc[table["split"].ne(""), ["patient", "split"]].itertuples():
        earlier = first.setdefault(("patient", row if table.attrs.get("guessed") else text_key(patient)), row)
        what, kind = f"patient '{patient}'", "patients on two sides"
        if table.at[earlier, "split"] == side and row in cases:
            earlier = first.setdefault(("pixels", cases[row].digest), row)
            what, kind = f"an image identical to {cases[row].image_id}", "identical images on two sides"
        if (other := table.at[earlier, "split"]) != side:
            message = f"{place(table, row)}: the split is {side}, but {what} is in {other} in row {earlier}."
            problems.add(f"{message} Put both on one side.", kind)
