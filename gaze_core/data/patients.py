"""Whose each image is, where no column is called `patient`: from another column's values, the paths or DICOM headers.

Joining too many images costs little, and joining too few puts one patient on both sides of a split.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gaze_core.data.description import FILE, NONE, Description, example
from gaze_core.data.images import Source, patient_in_header
from gaze_core.data.label_columns import COVARIATES, choose, column_named, words_of
from gaze_core.data.labels import label_key
from gaze_core.data.names import text_key
from gaze_core.data.path_keys import PERSONS, path_keys
from gaze_core.data.tables import header_key, is_missing, place
from gaze_core.errors import Problems
from gaze_core.work import attempt

_WHOSE = re.compile(rf"(?:{PERSONS}|donor|(lesion|study|exam|accession))(?:id|no|nr|num)?")
_ID_WORDS = frozenset({"id", "no", "nr", "num", "number", "nummer", "code", "key", "uid", "ref", "#", "pseudonym"})
_ALWAYS = (
    *("patientid", "patientno", "patientnr", "patientnumber", "patientcode", "patients", "patid", "ptid"),
    *("subject", "subjectid", "mrn", "pid", "participant", "participantid", "patientname"),
)
_ID = r"(?=.*\d)(?=.*[^\W\d_])[\w./-]{2,}|0\d+|\d+(?:\.\d+){3,}|\d{2,3}[-/]\d{3,}"
_AMOUNT = r"[\d.,]+ ?[a-z]{1,4}|\d{4}-\d\d-\d\d.*"


@dataclass(frozen=True, eq=False)
class Grouping:
    """`ids` is empty for an image that stands alone. One that `is_evident` says itself what it is of.

    That is patients, unless it `is_of_parts`: of their lesions or visits.
    """

    ids: pd.Series
    source: str
    is_evident: bool
    column: str = ""
    is_of_parts: bool = False

    @cached_property
    def codes(self) -> np.ndarray:
        codes = pd.factorize(self.ids.map(text_key).replace("", None))[0]
        return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)

    @cached_property
    def count(self) -> int:
        return len(set(self.codes))

    @property
    def joins_many(self) -> bool:
        return 10 * self.count <= 9 * len(self.ids)

    def holds(self, finer: "Grouping") -> bool:
        return self.count < finer.count and len({*zip(self.codes, finer.codes, strict=True)}) <= 1.05 * finer.count

    def is_pure(self, labels: np.ndarray) -> bool:
        """Whether two images of a group share their label far more often than any two do."""
        chance = (_pairs(labels) / max(1, _pairs(labels * 0)) + 1) / 2
        return _pairs(self.codes * (labels.max() + 1) + labels) >= chance * _pairs(self.codes)


def with_patients(
    table: pd.DataFrame, said: Description, sources: Mapping[str, Source], problems: Problems
) -> pd.DataFrame:
    """With a `patient` in each row: the image's id where nobody is named. `attrs["guessed"]` marks an inferred one."""
    column = "" if said.patient == NONE else column_named(table, said.patient, "patient")
    usual = (name for key in ("patient", *_ALWAYS) for name in table if header_key(name) == key)
    if said.patient != NONE and (column := column or next((n for n in usual if not is_missing(table[n]).all()), "")):
        if column != "patient" and not said.patient:
            problems.note(f"{table.attrs['file']}: the column '{column}' is taken as the patient.")
        table = choose(table, column, "patient")
        for row in table.index[is_missing(table["patient"])]:
            message = (
                f"{place(table, row)}: the patient is empty. Fill it in, so that no patient is trained and tested on."
            )
            problems.add(message, "empty patients")
        return table.assign(patient=table["patient"].mask(is_missing(table["patient"]), table["image"]))
    found = None if said.patient == NONE or table.empty else _likeliest(table, sources)
    if found is None:
        return table.assign(patient=table["image"])
    problems.note(
        f"The patient is told from {found.source}: {len(table):,} images of {found.count:,} patients. If that is "
        f"wrong, write {example('patient', NONE)} or the right column into {FILE}."
    )
    table = table.drop(columns=found.column, errors="ignore").assign(
        patient=found.ids.mask(found.ids.eq(""), table["image"])
    )
    table.attrs["guessed"] = True
    return table


def _likeliest(table: pd.DataFrame, sources: Mapping[str, Source]) -> Grouping | None:
    labels = pd.factorize(table["label"].map(label_key))[0]
    tried = [*_by_columns(table, labels), *_by_headers(table, sources), *_by_paths(table, labels)]
    found = [one for one in tried if _is_of_patients(one, table, labels)]
    best = max(
        found, key=lambda one: (one.is_evident, one.joins_many, one.is_pure(labels), one.count >= 10), default=None
    )
    for other in sorted(found, key=lambda one: -one.count):  # A patient holds her eyes, lesions and visits.
        if best and (other.is_evident or best.is_of_parts or not best.is_evident) and other.holds(best):
            best = other
    return best


def _is_of_patients(found: Grouping, table: pd.DataFrame, labels: np.ndarray) -> bool:
    """Sites and grades are few. They would also leave a class without a split, or training without its images."""
    if not 1 < found.count < len(table):
        return False
    if found.is_evident:
        return True
    per_class = pd.Series(found.codes).groupby(labels).nunique()
    is_many = found.count >= (4 if 4 * found.count >= len(table) else 6 if found.is_pure(labels) else 10)
    is_many &= np.unique(found.codes, return_counts=True)[1].max() <= max(4, len(table) / 4)
    is_held_out = table.get("split", pd.Series("train", table.index)).ne("train").to_numpy()
    lost = np.isin(found.codes[~is_held_out], found.codes[is_held_out])
    return is_many and (per_class >= np.minimum(3, np.bincount(labels))).mean() > 0.5 and 2 * lost.sum() <= len(lost)


def _by_columns(table: pd.DataFrame, labels: np.ndarray) -> Iterator[Grouping]:
    for name in table.columns.difference(["image", "label", "split", "eye", "patient"], sort=False):
        words, cells = set(words_of(name)), table[name].mask(is_missing(table[name]), "")
        rest = {word for word in words - {"name"} if word not in _ID_WORDS}
        is_id = rest != words - {"name"} or any(word.endswith(("id", "nummer")) for word in words)
        whose = next(
            filter(None, map(_WHOSE.fullmatch, sorted(rest, key=len) if is_id or len(rest) == 1 else ())), None
        )
        is_evident = whose is not None and (rest != words or cells.nunique() > 3)
        found = Grouping(cells, f"the column '{name}'", is_evident, name, is_of_parts=bool(whose and whose[1]))
        if cells.eq("").mean() > 0.5:
            continue
        if words & COVARIATES:  # A hospital's number is the patient's if there are many.
            is_taken = is_id and (4 * found.count >= len(table) or (is_evident and found.count >= 10))
        else:
            is_taken = is_evident or is_id or _are_ids(found, labels)
        if is_taken:
            yield found


def _are_ids(found: Grouping, labels: np.ndarray) -> bool:
    """Plain numbers and words may be measurements or notes, so the images that share one must belong together."""
    values = pd.Series(found.ids[found.ids.ne("")].unique()).map(label_key)
    if values.str.fullmatch(_ID).all() and not values.str.fullmatch(_AMOUNT).all():
        return True
    sizes, repeats = np.bincount(pd.factorize(found.codes)[0]), len(labels) - found.count
    are_adjacent = (np.diff(found.codes) == 0).sum() >= 0.8 * repeats
    belong = found.joins_many and (are_adjacent or np.ptp(sizes) == 0 or found.is_pure(labels))
    if not values.str.fullmatch(r"\d{1,18}").all():
        are_words = not values.str.contains(r"\d").any()
        return are_words and 6 * found.count >= len(labels) and (belong or found.count >= 20)
    numbers = values.astype(int).to_numpy()
    is_serial = numbers.min() % 100 <= 1 and len(numbers) >= 0.8 * (np.ptp(numbers) + 1)
    is_year = ((numbers >= 1900) & (numbers <= 2100)).all()
    spread = np.subtract(*np.percentile(numbers, [75, 25])) / max(1, np.gcd.reduce(numbers))
    repeats_by_chance = len(labels) ** 2 / (4 * max(1, spread))
    return repeats > 1 + 5 * repeats_by_chance or (belong and (is_serial or (numbers.max() > 120 and not is_year)))


def _by_headers(table: pd.DataFrame, sources: Mapping[str, Source]) -> Iterator[Grouping]:
    def patient(image: str) -> str:
        found = attempt(patient_in_header, sources[image])
        return found if isinstance(found, str) else ""

    if patient(table["image"].iloc[0]):
        ids = table["image"].map(patient).astype("str")
        yield Grouping(ids, "the DICOM headers", is_evident=ids.nunique() > 3)


def _by_paths(table: pd.DataFrame, labels: np.ndarray) -> Iterator[Grouping]:
    kinds = list(zip(labels, table.get("split", labels), strict=True))
    for keys, strength in path_keys(table["image"].tolist(), kinds):
        source = f"the paths ('{keys[0]}' in {table['image'].iloc[0]})"
        found = Grouping(pd.Series(keys, table.index, "str"), source, strength == "evident")
        if strength != "possible" or found.is_pure(labels):
            yield found


def _pairs(codes: np.ndarray) -> int:
    counts = np.unique(codes, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum())
