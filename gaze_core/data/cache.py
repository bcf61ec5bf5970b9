"""Images decoded once: blanked, resized and kept on disk as uint8, so that memory does not grow with their number."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from gaze_core.data.cohort import Cohort
from gaze_core.data.regions import Region, hidden_boxes, open_blanked
from gaze_core.errors import GazeError, Problems
from gaze_core.files import cache_folder, digest_of, replacing, write_file
from gaze_core.work import attempt, on_all_cores

Size = tuple[int, int]
"""(height, width) of a model's input."""

_DECODER_VERSION = 1


@dataclass(frozen=True)
class Facts:
    """A full-size image's (width, height), and a digest of its pixels after blanking."""

    size: tuple[int, int]
    digest: str


def resize(image: Image.Image, size: Size) -> np.ndarray:
    """uint8 (3, height, width), equal to what the stock image processor's bilinear resize gives."""
    return np.ascontiguousarray(np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR)).transpose(2, 0, 1))


class ImageCache:
    """The cache's view of images under one set of hidden regions.

    Pixels are kept under their digest, so a run that knows it reads the same ones whatever becomes of the file.
    """

    def __init__(self, regions: Iterable[Region] = ()) -> None:
        self.hidden = tuple(region for region in regions if region.hide)
        self._manner = digest_of([_DECODER_VERSION, hidden_boxes(self.hidden)])[:16]
        self._folder = cache_folder("images")

    def prepare(self, paths: Sequence[Path], sizes: Sequence[Size] = ()) -> list[Facts | GazeError]:
        """`facts` of each image, on all cores, or why it cannot be read."""
        return list(on_all_cores(lambda path: attempt(self.facts, path, sizes), paths, "Preparing images"))

    def facts(self, path: Path, sizes: Sequence[Size] = ()) -> Facts:
        """Decode the file as it is now, unless that was done before, and keep it at each of `sizes`."""
        try:
            known = json.loads(self._entry(path).read_text())
        except (FileNotFoundError, ValueError):
            return self._decode(path, sizes)
        if absent := self.lacks(known["digest"], sizes):
            return self._decode(path, absent)
        return Facts(tuple(known["size"]), known["digest"])

    def lacks(self, digest: str, sizes: Sequence[Size]) -> list[Size]:
        return [size for size in sizes if not self._array(digest, size).exists()]

    def pixels(self, path: Path, size: Size, digest: str = "") -> np.ndarray:
        """uint8 (3, height, width), mapped from disk: only the part that is read costs time. Writes stay private."""
        digest = digest or self.facts(path, [size]).digest
        try:
            return np.load(self._array(digest, size), mmap_mode="c")
        except (FileNotFoundError, ValueError, EOFError):
            _require_unchanged(path, digest, self._decode(path, [size]))
            return np.load(self._array(digest, size), mmap_mode="c")

    def _entry(self, path: Path) -> Path:
        try:
            file = path.stat()
        except OSError as error:
            raise GazeError(f"{path} cannot be opened ({error.strerror}). Check the path.") from None
        identity = [self._manner, path.absolute(), file.st_size, file.st_mtime_ns, file.st_ctime_ns]
        return self._folder / f"{digest_of(identity)[:32]}.json"

    def _array(self, digest: str, size: Size) -> Path:
        return self._folder / f"{digest}-{self._manner}-{size[0]}x{size[1]}.npy"

    def _decode(self, path: Path, sizes: Sequence[Size]) -> Facts:
        entry, image = self._entry(path), open_blanked(path, self.hidden)
        digest = hashlib.sha256(repr(image.size).encode())
        for top in range(0, image.height, 256):  # In strips, since a copy of the whole would double the memory.
            digest.update(image.crop((0, top, image.width, min(top + 256, image.height))).tobytes())
        facts = Facts(image.size, digest.hexdigest()[:32])
        cache_folder("images")  # The user may have cleared the cache since this run began.
        for size in sizes:
            with replacing(self._array(facts.digest, size)) as partial:
                np.save(partial, resize(image, size))
        write_file(entry, json.dumps(vars(facts)))
        return facts


def prepared(cohort: Cohort, sizes: Sequence[Size] = (), hiding: Iterable[Region] = ()) -> Cohort:
    """The cohort with those regions hidden too, each case with its digest, and its pixels in the cache at `sizes`."""
    if more := tuple(one for one in hiding if hidden_boxes([*cohort.regions, one]) != hidden_boxes(cohort.regions)):
        _cached(cohort, [number for number, case in enumerate(cohort.cases) if case.digest], ())
        cases = tuple(replace(case, digest="") for case in cohort.cases)
        cohort = replace(cohort, cases=cases, regions=(*cohort.regions, *more))
    cache = ImageCache(cohort.regions)
    absent = [number for number, case in enumerate(cohort.cases) if not case.digest or cache.lacks(case.digest, sizes)]
    return _cached(cohort, absent, sizes)


def _cached(cohort: Cohort, positions: Sequence[int], sizes: Sequence[Size]) -> Cohort:
    cases, problems = list(cohort.cases), Problems()
    found = ImageCache(cohort.regions).prepare([cases[number].path for number in positions], sizes)
    for number, facts in zip(positions, found, strict=True):
        if isinstance(facts, GazeError):
            problems.add(str(facts), "unreadable images")
        else:
            _require_unchanged(cases[number].path, cases[number].digest or facts.digest, facts)
            cases[number] = replace(cases[number], digest=facts.digest, size=facts.size)
    problems.raise_if_any("The set of images")
    return replace(cohort, cases=tuple(cases))


def _require_unchanged(path: Path, digest: str, now: Facts) -> None:
    if now.digest != digest:
        raise GazeError(f"{path} has changed since this command read it. Run the command again.")
