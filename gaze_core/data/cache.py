"""Images decoded once: blanked, resized and kept on disk as uint8, so that memory does not grow with their number.

Pixels are kept under their digest, so a run that knows it reads the same ones whatever becomes of the file.
"""

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.copies import sketch_of
from gaze_core.data.hiding import looks_under
from gaze_core.data.images import decode
from gaze_core.data.pixels import Greys
from gaze_core.errors import GazeError, Problems
from gaze_core.files import cache_folder, digest_of, replacing, write_file
from gaze_core.work import attempt, on_all_cores

Size = tuple[int, int]
"""(height, width) of a model's input."""

_DECODER_VERSION = 2


@dataclass(frozen=True)
class Facts:
    """A full-size picture's (width, height) and digest, its `sketch_of`, and what `looks_under` its hidden boxes."""

    size: tuple[int, int]
    digest: str
    sketch: bytes
    looks: list


def resize(image: Image.Image, size: Size) -> np.ndarray:
    """uint8 (3, height, width), equal to what the stock image processor's bilinear resize gives."""
    return np.ascontiguousarray(np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR)).transpose(2, 0, 1))


def facts_of_all(cases: Sequence[Case], sizes: Sequence[Size] = ()) -> list[Facts | GazeError]:
    """`facts_of` each case, on all cores, or why its image cannot be read."""
    return list(on_all_cores(lambda case: attempt(facts_of, case, sizes), cases, "Preparing images"))


def facts_of(case: Case, sizes: Sequence[Size] = ()) -> Facts:
    """Decode the image as it is now, unless that was done before, and keep it at each of `sizes`."""
    known = _read(_entry(case, "facts"))
    if known is None or (sizes := _lacking(known["digest"], sizes)):
        return _decode(case, sizes)
    return Facts(tuple(known["size"]), known["digest"], base64.b64decode(known["sketch"]), known["looks"])


def ranges_of(case: Case) -> Sequence[Greys]:
    """`View.ranges` of an image with deep pixels."""
    entry = _entry(replace(case, view=replace(case.view, bits=None, greys=None)), "ranges")
    if (ranges := _read(entry)) is None:
        ranges = case.view.ranges(decode(case.source, case.view.page))
        write_file(entry, json.dumps(ranges))
    return ranges


def cached_pixels(case: Case, size: Size) -> np.ndarray:
    """uint8 (3, height, width), mapped from disk: only the part that is read costs time. Writes stay private."""
    digest = case.digest or facts_of(case, [size]).digest
    try:
        return np.load(_array(digest, size), mmap_mode="c")
    except (FileNotFoundError, ValueError, EOFError):
        _require_unchanged(replace(case, digest=digest), _decode(case, [size]))
        return np.load(_array(digest, size), mmap_mode="c")


def prepared(cohort: Cohort, sizes: Sequence[Size] = ()) -> Cohort:
    """The cohort with each case's digest, and its pixels in the cache at `sizes`."""
    cases, problems = list(cohort.cases), Problems()
    absent = [number for number, case in enumerate(cases) if not case.digest or _lacking(case.digest, sizes)]
    for number, facts in zip(absent, facts_of_all([cases[number] for number in absent], sizes), strict=True):
        if isinstance(facts, GazeError):
            problems.add(str(facts), "unreadable images")
        else:
            _require_unchanged(cases[number], facts)
            cases[number] = replace(cases[number], digest=facts.digest, size=facts.size)
    problems.raise_if_any("The set of images")
    return replace(cohort, cases=tuple(cases))


def require_unedited(cases: Sequence[Case]) -> None:
    for case, facts in zip(cases, facts_of_all(cases), strict=True):
        if isinstance(facts, Facts):
            _require_unchanged(case, facts)


def _decode(case: Case, sizes: Sequence[Size]) -> Facts:
    entry, (image, size) = _entry(case, "facts"), case.view.uncovered(case.source)
    looks = looks_under(image, case.view.hidden)
    image = case.view.cover(image, size)
    facts = Facts(size, _digest(image), sketch_of(image, case.view.hidden), looks)
    for wanted in sizes:
        with replacing(_array(facts.digest, wanted)) as partial:
            np.save(partial, resize(image, wanted))
    write_file(entry, json.dumps(vars(facts) | {"sketch": base64.b64encode(facts.sketch).decode()}))
    return facts


def _digest(image: Image.Image) -> str:
    digest = hashlib.sha256(repr(image.size).encode())
    for top in range(0, image.height, 256):  # In strips, since a copy of the whole would double the memory.
        digest.update(image.crop((0, top, image.width, min(top + 256, image.height))).tobytes())
    return digest.hexdigest()[:32]


def _entry(case: Case, what: str) -> Path:
    if isinstance(source := case.source, Path):
        try:
            file = source.stat()
        except OSError as error:
            raise GazeError(f"{source} cannot be opened ({error.strerror}). Check the path.") from None
        identity: object = [source.absolute(), file.st_size, file.st_mtime_ns, file.st_ctime_ns]
    else:
        identity = _digest(source) if isinstance(source, Image.Image) else hashlib.sha256(source).hexdigest()
    return cache_folder("images") / f"{digest_of([_DECODER_VERSION, what, case.view.entries, identity])[:32]}.json"


def _read(entry: Path) -> Any:
    try:
        return json.loads(entry.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _array(digest: str, size: Size) -> Path:
    return cache_folder("images") / f"{digest}-{size[0]}x{size[1]}.npy"


def _lacking(digest: str, sizes: Sequence[Size]) -> list[Size]:
    return [size for size in sizes if not _array(digest, size).exists()]


def _require_unchanged(case: Case, now: Facts) -> None:
    if case.digest not in ("", now.digest):
        raise GazeError(f"{case.path} has changed since this command read it. Run the command again.")
