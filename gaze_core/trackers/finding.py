"""Which files are exports, and of what kind. The header decides, never the file's name."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gaze_core.errors import GazeError, Problems
from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import Format
from gaze_core.trackers.mapped import read_mapped
from gaze_core.trackers.options import Options
from gaze_core.trackers.vendors import known_formats

SUFFIXES = (".csv", ".tsv", ".txt", ".asc", ".xls", ".xlsx", ".gz", ".edf", ".json")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Found:
    """An export and its kind."""

    export: Export
    kind: Format


def recognise(path: Path, formats: Sequence[Format] = ()) -> Found | None:
    """The first of `formats` (by default, every vendor's) that the file fits."""
    formats, export = formats or known_formats(), Export(path)
    for kind in formats:
        if not kind.header and kind.test(export):
            return Found(export, kind)
    for way in export.headers():
        for kind in formats:
            if kind.header and all(map(way.column, kind.header)) and kind.test(way):
                return Found(way, kind)
    return None


def find_exports(paths: Sequence[Path], options: Options, problems: Problems) -> list[Found]:
    """The usable exports among files and below folders, one for each recording.

    A file that was named must be usable. In a folder, the tracker's other files are passed over.
    """
    formats = known_formats()
    if options.mapping:
        columns = (options.mapping["x"], options.mapping["y"])
        formats = [Format("mapped table", columns, partial(read_mapped, options=options))]
    found: dict[Path, Found] = {}
    for path in paths:
        with problems.collecting():
            within = _in_folder(path, formats, problems) if path.is_dir() else [_named(path, formats, options)]
            found |= {item.export.path.resolve(): item for item in within}
    return _without_twins(list(found.values()))


def _named(path: Path, formats: Sequence[Format], options: Options) -> Found:
    if not path.is_file():
        raise GazeError(f"There is no file or folder {path}. Check the path.")
    if not path.stat().st_size:
        raise GazeError(f"{path} is empty. Copy or export it again.")
    found = recognise(path, formats)
    if found is None and options.mapping:
        raise GazeError(f"{path} has no header with {' and '.join(map(repr, formats[0].header))}. Correct --columns.")
    if found is None:
        raise GazeError(
            f"{path} is not a known eye tracker's export. If it holds gaze, describe it with "
            "--columns x=COLUMN y=COLUMN, --units and --origin."
        )
    if isinstance(found.kind.read, str):
        raise GazeError(_refusal(found))
    return found


def _in_folder(folder: Path, formats: Sequence[Format], problems: Problems) -> list[Found]:
    usable: list[Found] = []
    refused: list[Found] = []
    unknown = []
    for path in _files(folder):
        with problems.collecting():
            if found := recognise(path, formats):
                (refused if isinstance(found.kind.read, str) else usable).append(found)
            else:
                unknown.append(path)
    covered = {parent for found in usable for parent in found.export.path.parents}
    alone = {found.export.path.parent: found for found in refused if found.export.path.parent not in covered}
    if not usable:
        reason = f"{folder} holds no known eye tracker's export. Name a file to see why, or use --columns."
        raise GazeError(_refusal(next(iter(alone.values()))) if alone else reason)
    for found in alone.values():
        log.warning("Nothing is imported from %s: %s", found.export.path.parent, _refusal(found))
    if unknown:
        names = list(dict.fromkeys(path.name for path in unknown))
        log.info("Passed over %d files that hold no gaze in a known format: %s", len(unknown), ", ".join(names[:6]))
    return usable


def _refusal(found: Found) -> str:
    return f"{found.export.path} {found.kind.read}."


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.suffix.lower() in SUFFIXES and not hidden and path.is_file():
            yield path


def _without_twins(found: list[Found]) -> list[Found]:
    """Of the files that hold one recording, keep the one with the vendor's fixations."""
    recordings: dict[object, list[Found]] = {}
    for item in found:
        path = item.export.path.absolute()
        name, changes = re.subn(item.kind.twins or "(?!)", "", path.name)
        recordings.setdefault((path.parent, name, changes), []).append(item)
    return [
        min(twins, key=lambda item: (item.kind.rank, "fixations" not in item.export.path.name, item.export.path.name))
        for twins in recordings.values()
    ]
