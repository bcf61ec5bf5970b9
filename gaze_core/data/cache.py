"""Images decoded once: blanked, resized and kept on disk as uint8, so that memory does not grow with their number."""

import hashlib
import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from gaze_core.data.regions import EDGES, Region, open_blanked
from gaze_core.errors import GazeError
from gaze_core.files import cache_folder, replacing

Size = tuple[int, int]
"""(height, width) of a model's input."""

_DECODER_VERSION = 1
_MAX_THREADS = 16
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Facts:
    """A full-size image's (width, height), and a digest of its pixels after blanking."""

    size: tuple[int, int]
    digest: str


def resize(image: Image.Image, size: Size) -> np.ndarray:
    """uint8 (3, height, width), equal to what the stock image processor's bilinear resize gives."""
    return np.ascontiguousarray(np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR)).transpose(2, 0, 1))


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result | GazeError]:
    """Each item's result in order, or the `GazeError` that it raised. Only a few results wait in memory."""

    def attempt(item: Item) -> Result | GazeError:
        try:
            return work(item)
        except GazeError as error:
            return GazeError(str(error))  # The original's traceback would keep the decoded pixels alive.

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, _MAX_THREADS)
    waiting: deque[Future[Result | GazeError]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(attempt, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


class ImageCache:
    """The cache's view of images under one set of hidden regions. An edited file gets a new entry."""

    def __init__(self, regions: Iterable[Region] = ()) -> None:
        self.hidden = tuple(region for region in regions if region.hide)
        self._boxes = sorted({tuple(float(getattr(region, edge)) for edge in EDGES) for region in self.hidden})
        self._folder = cache_folder("images")

    def prepare(self, paths: Sequence[Path], sizes: Sequence[Size] = ()) -> list[Facts | GazeError]:
        """`facts` of each image, on all cores, or why it cannot be read."""
        results = on_all_cores(lambda path: self.facts(path, sizes), paths)
        return list(tqdm(results, "Preparing images", len(paths), unit="image", delay=2, leave=False))

    def facts(self, path: Path, sizes: Sequence[Size] = ()) -> Facts:
        """Decode the image unless that was done before, and keep it at each of `sizes`."""
        stem = self._stem(path)
        try:
            known = json.loads((self._folder / f"{stem}.json").read_text())
        except (FileNotFoundError, ValueError):
            return self._decode(path, stem, sizes)
        if absent := [size for size in sizes if not self._array(stem, size).exists()]:
            return self._decode(path, stem, absent)
        return Facts(tuple(known["size"]), known["digest"])

    def pixels(self, path: Path, size: Size) -> np.ndarray:
        """uint8 (3, height, width), mapped from disk: only the part that is read costs time. Writes stay private."""
        stem = self._stem(path)
        try:
            return np.load(self._array(stem, size), mmap_mode="c")
        except (FileNotFoundError, ValueError, EOFError):
            self._decode(path, stem, [size])
            return np.load(self._array(stem, size), mmap_mode="c")

    def _stem(self, path: Path) -> str:
        try:
            file = path.stat()
        except OSError as error:
            raise GazeError(f"{path} cannot be opened ({error.strerror}). Check the path.") from None
        identity = [_DECODER_VERSION, str(path.absolute()), file.st_size, file.st_mtime_ns, file.st_ctime_ns]
        return hashlib.sha256(json.dumps([identity, self._boxes]).encode()).hexdigest()[:32]

    def _array(self, stem: str, size: Size) -> Path:
        return self._folder / f"{stem}-{size[0]}x{size[1]}.npy"

    def _decode(self, path: Path, stem: str, sizes: Sequence[Size]) -> Facts:
        image = open_blanked(path, self.hidden)
        digest = hashlib.sha256(repr(image.size).encode())
        for top in range(0, image.height, 256):  # In strips, since a copy of the whole would double the memory.
            digest.update(image.crop((0, top, image.width, min(top + 256, image.height))).tobytes())
        facts = Facts(image.size, digest.hexdigest()[:32])
        cache_folder("images")  # The user may have cleared the cache since this run began.
        for size in sizes:
            with replacing(self._array(stem, size)) as partial:
                np.save(partial, resize(image, size))
        with replacing(self._folder / f"{stem}.json") as partial:
            partial.write_text(json.dumps(vars(facts)))
        return facts
