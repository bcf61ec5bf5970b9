"""split.csv: the part of training that each image was in. It goes wherever the weights are saved."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from gaze_core.data.cache import facts_of_all
from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.greys import kind_of
from gaze_core.data.names import text_key
from gaze_core.data.regions import Region, hidden_boxes
from gaze_core.data.tables import read_table
from gaze_core.data.views import View
from gaze_core.files import digest_of

LEFT_OUT = "left_out"
"""The part of an image that was neither trained nor scored on, since its patient gave the model's scanpath
or is held out."""
EARLIER = "earlier"
"""The part of an image that the starting model had seen. It counts as a training image."""
SEEN = (LEFT_OUT, EARLIER, "train", "validation")
_COLUMNS = ["image", "patient", "label", "split", "digest", "view"]
_CHECKSUM = "sha256:"


@dataclass(frozen=True, eq=False)
class SeenImages:
    """A row an image. `digest` identifies its pixels under the `view`, which says what is blanked."""

    table: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_COLUMNS))

    def __bool__(self) -> bool:
        return len(self.table) > 0

    @classmethod
    def of(cls, cohort: Cohort, **positions: Iterable[int]) -> "SeenImages":
        """The cases at each part's `positions`. One in two parts counts for the first, and one in none is left out."""
        parts = {number: part for part, numbers in reversed(positions.items()) for number in numbers}
        labels = dict(enumerate(cohort.classes))
        rows = [
            (
                case.image_id,
                case.patient,
                labels.get(case.label, ""),
                parts.get(number, LEFT_OUT),
                case.digest,
                _text(case.view),
            )
            for number, case in enumerate(cohort.cases)
        ]
        return cls(pd.DataFrame(rows, columns=_COLUMNS))

    @classmethod
    def read(cls, path: Path, regions: tuple[Region, ...]) -> "SeenImages":
        """A table without the column `view` is of release 0.2.0, and was written under the model's own `regions`."""
        table = read_table(path, ["image", "patient", "split"], ["label", "digest", "view"])
        absent = {"label": "", "digest": "", "view": _text(View(hidden=hidden_boxes(regions), as_of_0_2=True))}
        return cls(table.assign(**{name: cell for name, cell in absent.items() if name not in table})[_COLUMNS])

    def __add__(self, other: "SeenImages") -> "SeenImages":
        return SeenImages(pd.concat([self.table, other.table], ignore_index=True))

    def without_names(self) -> "SeenImages":
        """The same record with checksums alone, for weights that are saved apart from their run."""
        patients = list(map(_patient_key, self.table["image"], self.table["patient"]))
        return SeenImages(self.table.assign(image="", patient=patients, label=""))

    def after(self, earlier: "SeenImages") -> "SeenImages":
        """This record, and what its starting model had seen besides."""
        rows = [record.without_names().table for record in (self, earlier)]
        own, more = (table[table["split"].isin(SEEN)].assign(split=EARLIER) for table in rows)
        return self + SeenImages(more[~pd.concat([own, more]).duplicated().to_numpy()[len(own) :]])

    def parts(self, cohort: Cohort) -> list[str | None]:
        """For each case, the part that held its pixels or its patient, or None."""
        table = self.without_names().table
        keys = [{_patient_key(case.image_id, case.patient)} for case in cohort.cases]
        for text in table["view"].unique():
            cases = [_under(View.of(json.loads(text)), case) for case in cohort.cases]
            for own, facts in zip(keys, facts_of_all(cases), strict=True):
                own.add(getattr(facts, "digest", ""))
        members = {part: {*rows["patient"], *rows["digest"]} - {""} for part, rows in table.groupby("split")}
        order = [part for part in (*SEEN, "test") if part in members]
        found = [next((part for part in order if own & members[part]), None) for own in keys]
        return ["train" if part == EARLIER else part for part in found]


def _text(view: View) -> str:
    return json.dumps(replace(view, page=None, half="", bits=None).entries)


def _under(view: View, case: Case) -> Case:
    """The case's own page and half, blanked and scaled by `view`. A plain image has no scale to change."""
    scale = view if (view.greys or view.as_of_0_2) and kind_of(case) else replace(case.view, as_of_0_2=False)
    return replace(case, view=replace(scale, page=case.view.page, half=case.view.half, hidden=view.hidden))


def _patient_key(image: str, patient: str) -> str:
    """Empty where the labels name no patients, since another site's image may have the same file name."""
    if patient == image:
        return ""
    return patient if patient.startswith(_CHECKSUM) else _CHECKSUM + digest_of(text_key(patient))[:32]
