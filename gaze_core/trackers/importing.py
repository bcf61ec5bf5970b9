"""`gaze-vit import`: find the exports, read each, name and place its fixations, and store them all at once."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from gaze_core.data.folder_files import DataFolder
from gaze_core.errors import GazeError, Problems
from gaze_core.trackers.detection import detect
from gaze_core.trackers.finding import Found, find_exports
from gaze_core.trackers.gaze import NO_IMAGE, NO_POSITION, OFF_IMAGE, Gaze
from gaze_core.trackers.losses import Losses
from gaze_core.trackers.lost import lost_rows
from gaze_core.trackers.naming import name_rows
from gaze_core.trackers.options import Options
from gaze_core.trackers.pictures import Pictures
from gaze_core.trackers.placement import is_inside, place
from gaze_core.trackers.plausibility import settle_units
from gaze_core.trackers.schedule import EPOCH_MS, Times
from gaze_core.trackers.store import NUMBERS, Viewing, fixations_file, source_of, store

_SHORTEST_MS = 5
_READING = ["recording", "reader", "image", "trial"]
_DAY_MS = 86_400_000
_DETECT_FIRST = "Export again with the tracker's fixation detector turned on, or name its file of raw samples."

log = logging.getLogger(__name__)


@dataclass
class ImportedFile:
    """What one export gave: its `viewings`, and how many fixations were `dropped` for each reason."""

    path: Path
    format: str
    viewings: list[Viewing] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    surface: str = ""
    losses: Losses = field(default_factory=Losses)

    @property
    def fixations(self) -> int:
        return sum(len(viewing.values) for viewing in self.viewings)

    @property
    def is_empty(self) -> bool:
        return not self.viewings and not self.dropped

    def __str__(self) -> str:
        dropped = ", ".join(f"{number:,} {reason}" for reason, number in self.dropped.most_common())
        kept = f"{_some(self.fixations, 'fixation')} in {_some(len(self.viewings), 'reading')}"
        return f"{self.path}: {self.format}, {kept}" + (f"; dropped {dropped}" if dropped else "")


@dataclass(frozen=True)
class Imported:
    """What an import did. `readings` counts those that are `new`, `unchanged`, `replaced` and `removed`."""

    table: Path
    files: list[ImportedFile]
    readings: Counter[str]

    def __str__(self) -> str:
        keys = {viewing.key for file in self.files for viewing in file.viewings}
        images, readers = (len(set(names)) for names in zip(*keys, strict=True))
        changes = ", ".join(f"{number:,} {what}" for what, number in self.readings.items() if what != "removed")
        total = f"{self.table}: readings of {_some(images, 'image')} by {_some(readers, 'reader')}: {changes}."
        if removed := self.readings["removed"]:
            total += f" Removed {_some(removed, 'reading')} that these files gave under other names before."
        return "\n".join([*map(str, self.files), total])


def import_exports(exports: str | Path | Sequence[str | Path], data: str | Path, **flags: Any) -> Imported:
    """Add the fixations in `exports` (files or folders) to the data folder. `flags` are those of `gaze-vit import`.

    One `GazeError` lists every export's problem, and then nothing is written.
    """
    options, folder = Options(**flags), Path(data).expanduser()
    paths = [Path(path).expanduser() for path in ([exports] if isinstance(exports, str | Path) else exports)]
    pictures = Pictures(DataFolder(folder), options.ignore, options.names) if folder.is_dir() else None
    if not pictures:
        raise GazeError(f"{folder} has no images under images/. Put the images that were shown there first.")
    table, problems = fixations_file(folder), Problems()
    found = find_exports(paths, options, problems)
    times = Times(Path(options.times).expanduser(), pictures, len(found) > 1) if options.times else None
    files = []
    failures: dict[str, list[str]] = {}
    for item in tqdm(found, desc="Importing", unit="file", delay=2, disable=None):
        try:
            files.append(_read(item, options, pictures, times))
        except GazeError as error:
            failures.setdefault(str(error).replace(str(item.export.path), ""), []).append(str(error))
    for first, *alike in failures.values():  # One missing flag fails every file of a study.
        problems.add(first + (f" The same goes for {_some(len(alike), 'other file')}." if alike else ""), "exports")
    _check_surfaces(files, problems)
    _raise_if_any(problems)
    if not any(file.viewings for file in files):
        cure = "No fixation lies on an image, so nothing was imported. Check the export, --placement and --screen."
        if all(file.is_empty and not file.losses.cure() for file in files):
            cure = f"The exports hold no fixations, so nothing was imported. {_DETECT_FIRST}"
        elif advice := next(filter(None, (file.losses.cure() for file in files)), ""):
            cure = f"No fixation lies on an image, so nothing was imported. {advice}"
        raise GazeError("\n  ".join([cure, *map(str, files[:20])]))
    for file in files:
        if refusal := file.losses.refusal(options.max_dropped):
            problems.add(f"{file.path}: {refusal}", "exports")
    _raise_if_any(problems)
    sources: dict[str, list[Viewing]] = {}
    for file in files:
        if file.is_empty:
            log.warning("%s holds no fixations. %s", file.path, _DETECT_FIRST)
        elif not file.viewings:
            log.warning("%s has no fixation on any of the images.", file.path)
        for viewing in file.viewings:
            sources.setdefault(viewing.source, []).append(viewing)
    return Imported(folder / table.name, files, store(folder, list(sources.values()), pictures))


def _raise_if_any(problems: Problems) -> None:
    if len(lines := problems.lines()) == 1:
        raise GazeError(lines[0])
    problems.raise_if_any("The import")


def _read(found: Found, options: Options, pictures: Pictures, times: Times | None) -> ImportedFile:
    path = found.export.path
    assert callable(found.kind.read)
    gaze = found.kind.read(found.export)
    settle_units(gaze, found.export, options)
    file = ImportedFile(path, found.kind.name, surface=gaze.surface, losses=Losses(gaze.samples))
    file.losses.dropped[NO_POSITION] = gaze.unseen
    if gaze.table["dropped"].ne("").all():
        file.dropped.update(gaze.table["dropped"])
        file.losses.dropped.update(reason for reason in gaze.table["dropped"] if reason != NO_IMAGE)
        return file
    if gaze.samples and gaze.clock_fault:
        raise GazeError(f"{path}: no fixations can be found in it, since {gaze.clock_fault}.")
    sources = {
        recording: source_of(path, rows) for recording, rows in gaze.table[[*NUMBERS, "recording"]].groupby("recording")
    }
    name_rows(gaze, path, options, pictures, times)
    table = place(_usable_rows(gaze, file, options), gaze, path, options, pictures)
    numbers = table[NUMBERS].to_numpy(float)
    if (numbers[:, 3] < 0).any():
        raise GazeError(f"{path} has a fixation that ends before it starts. Export it again, or correct --columns.")
    if not (gaze.samples or options.trust_flags) and len(numbers) and 0 < numbers[:, 3].max() < _SHORTEST_MS:
        raise GazeError(f"{path}: no fixation lasts {_SHORTEST_MS} ms. If its times are seconds, pass --time_unit s.")
    on_image = is_inside(numbers[:, :2])
    file.losses.kept = int(on_image.sum())
    file.losses.dropped[OFF_IMAGE] += int((~on_image).sum())
    for key, rows in sorted(table.groupby(_READING).indices.items(), key=lambda item: item[1][0]):
        recording, reader, image, _ = key
        values = numbers[rows]
        if gaze.samples:
            values = detect(table.iloc[rows], pictures.size(image), path, options)[NUMBERS].to_numpy()
            file.losses.count_undetected(numbers[rows[on_image[rows]], 2], values[:, 2], values[:, 3])
        inside = is_inside(values[:, :2])
        file.dropped += Counter({OFF_IMAGE: int((~inside).sum())})
        if inside.any():
            file.viewings.append(Viewing(image, reader, sources[recording], _tidy(values[inside])))
    return file


def _usable_rows(gaze: Gaze, file: ImportedFile, options: Options) -> pd.DataFrame:
    """The rows that have an image and a position. The others are counted in `file`."""
    table = gaze.table = _without_repeats(gaze.table)
    marked, lost = table["dropped"].to_numpy(str), lost_rows(gaze, keep_still=options.trust_flags)
    reasons = np.select([table["image"] == "", marked != "", lost], [NO_IMAGE, marked, NO_POSITION], "")
    file.dropped.update(f"samples {reason}" if gaze.samples else str(reason) for reason in reasons[reasons != ""])
    meant = (reasons == NO_IMAGE) & ((marked == NO_IMAGE) | np.asarray(table.get("aside", False), dtype=bool))
    file.losses.dropped.update(map(str, reasons[(reasons != "") & ~meant]))
    file.losses.early = "onset" in table and bool((table["onset"].eq("message") & (reasons == NO_IMAGE)).any())
    return table[reasons == ""]


def _without_repeats(table: pd.DataFrame) -> pd.DataFrame:
    """Without times, only the very next row can be a repeat: a later one is a return to the same spot."""
    kind = table.groupby([*_READING, *NUMBERS], sort=False, dropna=False).ngroup()
    return table[~(kind.duplicated() & (table["start_ms"].notna() | kind.diff().eq(0)))]


def _tidy(values: np.ndarray) -> np.ndarray:
    """In viewing order, at the precision that is stored, and without the date of the recording."""
    start = values[:, 2]
    if not np.isnan(start).any():
        values = values[np.argsort(start, kind="stable")]
    if values[0, 2] > EPOCH_MS:
        values[:, 2] -= values[0, 2] // _DAY_MS * _DAY_MS
    return np.hstack([values[:, :2].round(6), values[:, 2:].round(3)]) + 0.0


def _check_surfaces(files: list[ImportedFile], problems: Problems) -> None:
    """Every surface of a recording lists all its fixations, and only one of them can be where an image stood."""
    first: dict[object, ImportedFile] = {}
    for file in filter(lambda file: file.surface, files):
        others = (first.setdefault((file.path.absolute().parent, viewing.key), file) for viewing in file.viewings)
        if other := next((other for other in others if other.surface != file.surface), None):
            message = f"{file.path.parent} has the surfaces '{other.surface}' and '{file.surface}' for the same image."
            problems.add(f"{message} Name only the files of the surface that showed it.", "surfaces")


def _some(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
