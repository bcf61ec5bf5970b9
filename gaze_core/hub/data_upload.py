"""What a data folder sends: blanked pixels, replaced ids, and only the label columns that were named."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

from gaze_core.data.cohort import Cohort, layout_column
from gaze_core.data.folder import read_tables
from gaze_core.data.tables import column_key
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
        self.key = Key(key or folder / KEY_FILE)
        tables = read_tables(folder)
        if not (deidentified or tables.problems or all(case.view.hidden for case in tables.cohort.cases)):
            raise _names_in_pixels(folder, tables.cohort)
        original = tables.checked(folder, training=False)
        sent = _chosen_columns(original, columns)
        _refuse_leaks(folder, original, [name for name in sent if name not in _STANDARD_COLUMNS])
        if not deidentified and (doubts := [*tables.misses, *_other_shapes(original)]):
            raise GazeError(
                f"Nothing was sent, because the hidden regions may miss a name in {folder}. {doubts[0]} Look at what "
                "--deidentified --dry_run --output_dir OUT writes: it blanks those regions too. If no name shows, "
                "push with --deidentified."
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
        image = case.open()
        image.info = {}  # Pillow would copy the colour profile, which can hold text.
        image.save(png, "PNG", compress_level=2)
        return stored_row(case, position, png.getvalue())


def _names_in_pixels(folder: Path, cohort: Cohort) -> GazeError:
    bare = [case.image_id for case in cohort.cases if not case.view.hidden]
    where = "" if len(bare) == len(cohort) else f" on {len(bare)} images, such as {bare[0]}"
    return GazeError(
        f"Nothing was sent, because reports carry names in their pixels and {folder} hides no region{where}. In "
        "regions.csv (name, left, top, right, bottom, hide), give each panel that identifies a patient hide=yes. If "
        "the images are already de-identified, say so with --deidentified."
    )


def _other_shapes(cohort: Cohort) -> Iterator[str]:
    shapes = defaultdict(list)
    for case in cohort.cases:
        shapes[case.view.hidden].append(case.size[0] / case.size[1])
    if any(max(alike) > 1.05 * min(alike) for alike in shapes.values()):
        yield "Images with the same regions differ in shape. A `layout` column gives each kind its own."


def _chosen_columns(cohort: Cohort, named: Sequence[str]) -> list[str]:
    present = list(cohort.cases[0].columns)
    for name in named:
        if column_key(name) not in map(column_key, present):
            others = ", ".join(repr(name) for name in present if name not in _STANDARD_COLUMNS) or "none"
            raise GazeError(f"--columns names '{name}', but the labels' extra columns are: {others}.")
    layouts = [layout_column(present) or ""] * any(region.layout for region in cohort.regions)
    wanted = {*map(column_key, [*named, *layouts]), *_STANDARD_COLUMNS}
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
