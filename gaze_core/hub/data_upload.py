"""What a data folder sends: blanked pixels, replaced ids, and only the label columns that were named."""

from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

from gaze_core.data.cohort import Cohort
from gaze_core.data.folder import read_folder
from gaze_core.data.regions import open_blanked
from gaze_core.data.tables import column_key, find_table
from gaze_core.errors import GazeError, Problems
from gaze_core.hub.cards import CARD
from gaze_core.hub.client import Upload
from gaze_core.hub.data_card import data_card
from gaze_core.hub.data_format import MANIFEST, SHARD, Manifest, stored_row, write_shard
from gaze_core.hub.leaks import PrivateNames, names_in_cases
from gaze_core.hub.pseudonyms import KEY_FILE, Key, pseudonymise
from gaze_core.work import on_all_cores

SHARD_PIXELS = 500_000_000
_STANDARD_COLUMNS = ("eye", "split")


class DataUpload:
    """A data folder, checked and pseudonymised in memory. Nothing is written before `write`."""

    def __init__(
        self, folder: Path, columns: Sequence[str] = (), deidentified: bool = False, key: Path | None = None
    ) -> None:
        if not (deidentified or find_table(folder, "regions")):
            raise _names_in_pixels(folder)  # Known before every image is decoded.
        self.key = Key(key or folder / KEY_FILE)
        original = read_folder(folder, training=False)
        if not (deidentified or any(region.hide for region in original.regions)):
            raise _names_in_pixels(folder)
        sent = _chosen_columns(original, columns)
        _refuse_leaks(folder, original, [name for name in sent if name not in _STANDARD_COLUMNS])
        shapes = [width / height for width, height in {case.size for case in original.cases}]
        if not deidentified and max(shapes) > 1.05 * min(shapes):
            raise GazeError(
                f"Nothing was sent, because the images of {folder} differ in shape, so one set of hidden regions may "
                "miss the names in some. Look at what --deidentified --dry_run --output_dir OUT writes: it blanks "
                "those regions too. If no name shows, push with --deidentified."
            )
        self.left_behind = [name for name in original.cases[0].columns if name not in sent]
        self.cohort = replace(original, cases=tuple(pseudonymise(case, self.key, sent) for case in original.cases))
        self._shards = _shards(self.cohort)
        self.manifest = Manifest(original.classes, sent, original.regions, original.synthetic, list(self._shards))

    @property
    def file_names(self) -> list[str]:
        return [CARD, MANIFEST, *self._shards]

    def write(self, scratch: Path, repo_id: str) -> Upload:
        """Write the Parquet files below `scratch`."""
        (scratch / "data").mkdir()
        for name, positions in self._shards.items():
            write_shard(scratch / name, on_all_cores(self._row, positions, "Packing images"), self.manifest)
        texts = {CARD: data_card(self.cohort, repo_id), MANIFEST: self.manifest.to_bytes()}
        return Upload("dataset", {**texts, **{name: scratch / name for name in self._shards}}, SHARD)

    def _row(self, position: int) -> dict[str, Any]:
        case, png = self.cohort.cases[position], BytesIO()
        image = open_blanked(case.path, self.cohort.regions)
        image.info = {}  # Pillow would copy the colour profile, which can hold text.
        image.save(png, "PNG", compress_level=2)
        return stored_row(case, position, png.getvalue())


def _names_in_pixels(folder: Path) -> GazeError:
    return GazeError(
        f"Nothing was sent, because reports carry names in their pixels and {folder} hides no region. In regions.csv "
        "(name, left, top, right, bottom, hide), give each panel that identifies a patient hide=yes. If the images "
        "are already de-identified, say so with --deidentified."
    )


def _chosen_columns(cohort: Cohort, named: Sequence[str]) -> list[str]:
    present = list(cohort.cases[0].columns)
    for name in named:
        if column_key(name) not in map(column_key, present):
            others = ", ".join(repr(name) for name in present if name not in _STANDARD_COLUMNS) or "none"
            raise GazeError(f"--columns names '{name}', but the labels' extra columns are: {others}.")
    wanted = {*map(column_key, named), *_STANDARD_COLUMNS}
    return [name for name in present if column_key(name) in wanted]


def _refuse_leaks(folder: Path, cohort: Cohort, columns: list[str]) -> None:
    """The text that goes up as it is must not give away a name that is replaced elsewhere."""
    names, problems = PrivateNames(), Problems()
    names.add(names_in_cases(cohort.cases))
    names.allow("\n".join([*cohort.classes, "left", "right"]))
    for region in cohort.regions:
        names.check(f"The region '{region.name}'", region.name, problems)
    for column in columns:
        for cell in dict.fromkeys([column, *(case.columns[column] for case in cohort.cases)]):
            names.check(f"The column '{column}'", cell, problems)
    problems.raise_if_any(f"Nothing was sent, because {folder}")


def _shards(cohort: Cohort) -> dict[str, list[int]]:
    """Positions by file. Going by pixels, the files are known before an image is packed."""
    parts: dict[str, list[list[int]]] = {}
    pixels: dict[str, int] = {}
    for position, case in enumerate(cohort.cases):
        part = case.columns.get("split") or "train"
        if pixels.get(part, SHARD_PIXELS) >= SHARD_PIXELS:
            parts.setdefault(part, []).append([])
            pixels[part] = 0
        parts[part][-1].append(position)
        pixels[part] += case.size[0] * case.size[1]
    return {
        f"data/{part}-{number:05d}-of-{len(shards):05d}.parquet": positions
        for part, shards in parts.items()
        for number, positions in enumerate(shards)
    }
