"""A data folder as a `datasets.Dataset`."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, cast

import datasets
import pyarrow as pa
from datasets.features.features import register_feature
from PIL import Image

from gaze_core.data.folder import read_folder
from gaze_core.data.regions import Region, hidden_boxes
from gaze_core.data.rows import COLUMNS, path_and_view, sheet_column, to_row
from gaze_core.data.views import View
from gaze_core.files import cache_folder, digest_of
from gaze_core.locating import locate


@dataclass
class ReportImage(datasets.Image):
    """An image column that decodes as training does: with the hidden regions blanked.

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
        path, view = path_and_view(value["path"], self.usual_view)
        return view.open(path)

    @property
    def usual_view(self) -> View:
        return View(hidden=hidden_boxes(Region(**region) for region in self.regions))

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
        self.cohort = read_folder(locate(data_dir))
        key = digest_of([self.cohort.digest, [(case.path, case.view.entries) for case in self.cohort.cases]])[:32]
        cache = str(cache_dir or cache_folder("datasets"))
        super().__init__(cache_dir=cache, dataset_name="gaze", config_id=key, **kwargs)

    def _info(self) -> datasets.DatasetInfo:
        cohort = self.cohort
        sheet = dict.fromkeys(map(sheet_column, cohort.cases[0].columns), pa.string())
        features = datasets.Features.from_arrow_schema(pa.schema(COLUMNS | sheet))
        features["image"] = ReportImage(regions=[one.entries for one in cohort.regions], synthetic=cohort.synthetic)
        features["label"] = datasets.ClassLabel(names=list(cohort.classes))
        return datasets.DatasetInfo(features=features)

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator("train")]

    def _generate_examples(self, **_: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
        usual = View(hidden=hidden_boxes(self.cohort.regions))
        return enumerate(to_row(case, usual) for case in self.cohort.cases)


def load_data(folder: str | Path) -> datasets.Dataset:
    """A data folder or Hub data set, a row an image: `image_id`, `image`, `label`, `patient`, `readings` and the rest.

    A reading holds `reader`, `trial`, `role`, `score`, `diagnosis`, and the lists `x`, `y`, `start_ms`, `duration_ms`.
    """
    builder = GazeDatasetBuilder(folder)
    builder.download_and_prepare()
    return cast(datasets.Dataset, builder.as_dataset(split="train"))
