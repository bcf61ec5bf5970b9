"""A data folder as a `datasets.Dataset`, and back."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from datasets import ClassLabel, List, Value
from datasets.features.features import register_feature
from PIL import Image

from gaze_core.data.cohort import Case, Cohort, Reading
from gaze_core.data.folder import read_folder
from gaze_core.data.regions import Region, open_blanked
from gaze_core.errors import GazeError
from gaze_core.files import cache_folder

_OWN_COLUMNS = ("image_id", "image", "label", "patient", "readings")
_READING = {
    "reader": Value("string"),
    "trial": Value("string"),
    "role": Value("string"),
    "score": Value("float64"),
    "diagnosis": Value("string"),
    **{name: List(Value("float64")) for name in ("x", "y", "start_ms", "duration_ms")},
}


@dataclass
class ReportImage(datasets.Image):
    """An image column that decodes as training does: through `open_image`, with the hidden regions blanked.

    It carries the folder's regions, so that they survive `select`, `filter` and the like.
    """

    regions: list[dict[str, Any]] = field(default_factory=list)
    synthetic: bool = False
    _type: str = field(default="ReportImage", init=False, repr=False)

    def decode_example(self, value: Any, token_per_repo_id: Any = None) -> Image.Image:
        if not isinstance(value, dict):
            return value
        if value["bytes"] is not None:
            return Image.open(BytesIO(value["bytes"]))
        return open_blanked(value["path"], [Region(**region) for region in self.regions])

    def embed_storage(self, storage: Any, *args: Any, **kwargs: Any) -> Any:
        """`save_to_disk` and `push_to_hub` copy the images. They get blanked pixels, without metadata or file names."""

        def blanked(value: dict[str, Any]) -> dict[str, Any]:
            image, file = self.decode_example(value), BytesIO()
            Image.frombytes(image.mode, image.size, image.tobytes()).save(file, "PNG", compress_level=2)
            return {"bytes": value["bytes"] or file.getvalue(), "path": None}

        return pa.array([value and blanked(value) for value in storage.to_pylist()], type=self.pa_type)


with warnings.catch_warnings(action="ignore"):  # `register_feature` warns that it is experimental.
    register_feature(ReportImage, "ReportImage")


class GazeDatasetBuilder(datasets.GeneratorBasedBuilder):
    """Builds a row for each image of a data folder. Its cache is keyed by the content, so an edited file is noticed."""

    def __init__(self, data_dir: str | Path, cache_dir: str | Path | None = None, **kwargs: Any) -> None:
        self.cohort = read_folder(data_dir)
        names = [str(case.path) for case in self.cohort.cases]
        key = datasets.fingerprint.Hasher.hash([self.cohort.digest, names])
        cache = str(cache_dir or cache_folder("datasets"))
        super().__init__(cache_dir=cache, dataset_name="gaze", config_id=key, **kwargs)

    def _info(self) -> datasets.DatasetInfo:
        cohort = self.cohort
        features = {
            "image_id": Value("string"),
            "image": ReportImage(regions=[asdict(region) for region in cohort.regions], synthetic=cohort.synthetic),
            "label": ClassLabel(names=list(cohort.classes)),
            "patient": Value("string"),
            "readings": List(_READING),
            **{_free_name(name): Value("string") for name in cohort.cases[0].columns},
        }
        return datasets.DatasetInfo(features=datasets.Features(features))

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(datasets.Split.TRAIN)]

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, case in enumerate(self.cohort.cases):
            own = (case.image_id, str(case.path), case.label, case.patient, [_to_row(one) for one in case.readings])
            others = {_free_name(name): cell for name, cell in case.columns.items()}
            yield number, dict(zip(_OWN_COLUMNS, own, strict=True)) | others


def load_data(folder: str | Path) -> datasets.Dataset:
    """A data folder or Hub data set, a row an image: `image_id`, `image`, `label`, `patient`, `readings` and the rest.

    A reading holds `reader`, `trial`, `role`, `score`, `diagnosis`, and the lists `x`, `y`, `start_ms`, `duration_ms`.
    """
    builder = GazeDatasetBuilder(folder)
    builder.download_and_prepare()
    return builder.as_dataset(split="train")


def is_gaze_dataset(dataset: object) -> bool:
    """Whether `dataset` came from `load_data` and still gives its rows as they are."""
    if not isinstance(dataset, datasets.Dataset) or dataset.format["type"] == "custom":
        return False
    return isinstance(dataset.features.get("image"), ReportImage) and "pixel_values" not in dataset.features


def cohort_of(dataset: datasets.Dataset) -> Cohort:
    """The rows of `load_data`'s result, or of a part of it. No image is opened."""
    feature = dataset.features["image"]
    cases = []
    for row in dataset.with_format("arrow")[:].to_pylist():
        image = row.pop("image")
        if image["bytes"] is not None:
            raise GazeError(
                "This data set holds its own copies of the images. Train on load_data(folder), or give each row "
                "pixel_values, labels and heatmap yourself."
            )
        name, label = row.pop("image_id", image["path"]), row.pop("label")
        readings = tuple(_from_row(reading) for reading in row.pop("readings", ()))
        cases.append(Case(name, Path(image["path"]), label, row.pop("patient", name), readings, row))
    regions = tuple(Region(**region) for region in feature.regions)
    return Cohort(tuple(cases), tuple(dataset.features["label"].names), regions, feature.synthetic)


def _free_name(column: str) -> str:
    return f"sheet_{column}" if column in _OWN_COLUMNS else column


def _to_row(reading: Reading) -> dict[str, Any]:
    fields = vars(reading) | {"x": reading.xy[:, 0], "y": reading.xy[:, 1]}
    return {name: fields[name] for name in _READING}


def _from_row(row: dict[str, Any]) -> Reading:
    x, y, start_ms, duration_ms = (np.array(row.pop(name), float) for name in ("x", "y", "start_ms", "duration_ms"))
    return Reading(xy=np.column_stack([x, y]), start_ms=start_ms, duration_ms=duration_ms, **row)


def as_cohort(dataset: object) -> Cohort | None:
    """A trainer's data set as a cohort, or None if its rows are the user's own tensors."""
    return dataset if isinstance(dataset, Cohort) else cohort_of(dataset) if is_gaze_dataset(dataset) else None
