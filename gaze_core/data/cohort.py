"""A data set in memory: its images' labels, patients and readings, without the pixels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gaze_core.data.images import Source
from gaze_core.data.names import text_key
from gaze_core.data.regions import Region
from gaze_core.data.views import View
from gaze_core.files import digest_of

# What stored runs and studies know their data by. A field that is added here discards them all.
_CASE_FIELDS = ("image_id", "label", "patient", "columns", "digest", "size")
_READING_FIELDS = ("reader", "xy", "start_ms", "duration_ms", "trial", "role", "score", "diagnosis")
_REGION_FIELDS = ("name", "left", "top", "right", "bottom", "hide")


@dataclass(frozen=True, eq=False)
class Reading:
    """One reader's fixations on one image in one trial, and what she concluded.

    `xy` is (n, 2) in viewing order, from 0 to 1, origin top left; n is 0 for a conclusion without gaze. `start_ms`
    and `duration_ms` are (n,), NaN where unknown. `role` is in lower case, and None without a table of readers.
    """

    reader: str
    xy: np.ndarray
    start_ms: np.ndarray
    duration_ms: np.ndarray
    trial: str = ""
    role: str | None = None
    score: float | None = None
    diagnosis: str | None = None


@dataclass(frozen=True, eq=False)
class Case:
    """One image. `patient` is the `image_id` where the labels name no patients.

    `columns` holds the label sheet's other cells as text, `eye` (OD or OS) and `split` in their standard spelling.
    `digest` identifies the pixels that a model can see, and `size` is (width, height). `heatmap`, where a
    user gave one, is (rows, columns) and takes the place of the fixations. `content` stands in for the file of an
    image that came in memory. Near copies have the same `copy_of`.
    """

    image_id: str
    path: Path
    label: int
    patient: str
    readings: tuple[Reading, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    digest: str = ""
    size: tuple[int, int] = (0, 0)
    heatmap: np.ndarray | None = None
    view: View = field(default_factory=View)
    content: Source | None = None
    copy_of: str = ""

    @property
    def source(self) -> Source:
        return self.path if self.content is None else self.content

    @property
    def layout(self) -> str:
        return layout_of(self.columns)

    @property
    def eye(self) -> str:
        return self.columns.get("eye", "")

    def open(self) -> Image.Image:
        """The picture as a model gets it, at full size."""
        return self.view.open(self.source)

    @cached_property
    def xy(self) -> np.ndarray:
        """Every reader's fixations pooled, as (n, 2)."""
        return np.concatenate([np.empty((0, 2)), *(reading.xy for reading in self.readings)])

    @property
    def viewings(self) -> list[Reading]:
        """The readings that have fixations."""
        return [reading for reading in self.readings if len(reading.xy)]

    @property
    def has_gaze(self) -> bool:
        return len(self.xy) > 0 if self.heatmap is None else bool(self.heatmap.any())


@dataclass(frozen=True, eq=False)
class Cohort:
    """Cases whose `label` is an index into `classes`."""

    cases: tuple[Case, ...]
    classes: tuple[str, ...]
    regions: tuple[Region, ...] = ()
    synthetic: bool = False

    def __len__(self) -> int:
        return len(self.cases)

    def select(self, indices: Iterable[int]) -> "Cohort":
        """The cases at those positions."""
        return replace(self, cases=tuple(self.cases[i] for i in indices))

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array([case.label for case in self.cases], dtype=np.int64)

    @cached_property
    def has_gaze(self) -> np.ndarray:
        return np.array([case.has_gaze for case in self.cases], dtype=bool)

    def regions_of(self, case: Case) -> tuple[Region, ...]:
        return tuple(region for region in self.regions if region.applies_to(case.layout, case.eye))

    @property
    def names_patients(self) -> bool:
        """Whether the labels say whose each image is."""
        return any(case.patient != case.image_id for case in self.cases)

    @cached_property
    def digest(self) -> str:
        """Changes with any table's content or any visible pixel, but not with where the folder lies."""
        cases = [
            _named(case, _CASE_FIELDS)
            | {"readings": [_named(reading, _READING_FIELDS) for reading in case.readings], "path": None, "xy": None}
            for case in self.cases
        ]
        regions = [_named(region, _REGION_FIELDS) for region in self.regions]
        return digest_of([cases, self.classes, regions, self.synthetic])[:32]

    @cached_property
    def groups(self) -> np.ndarray:
        """A number for each case, shared by those that no split may part: one patient's, or copies of one image."""
        n = len(self)
        if not n:
            return np.empty(0, dtype=np.int64)
        patients = _codes([text_key(case.patient) for case in self.cases])
        pictures = _codes([case.copy_of or case.digest or case.image_id for case in self.cases])
        links = coo_array((np.ones(n), (patients, n + pictures)), shape=(2 * n, 2 * n))
        return _codes(connected_components(links, directed=False)[1][patients])


def layout_column(names: Iterable[str]) -> str | None:
    """Which of the labels' columns tells reports of different devices apart."""
    keys = {name.strip().casefold(): name for name in names}
    return keys.get("layout") or keys.get("device")


def layout_of(cells: Mapping[str, str]) -> str:
    return cells.get(layout_column(cells) or "", "")


def _named(record: object, fields: Iterable[str]) -> dict[str, object]:
    return {name: getattr(record, name) for name in fields}


def _codes(values: Iterable[object]) -> np.ndarray:
    """Numbers from 0 in order of first appearance, so that renaming patients or images changes no split."""
    return pd.factorize(pd.Series(values))[0]
