import hashlib
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from folders import noise
from PIL import Image

from gaze_core.data import cache as module
from gaze_core.data.cache import ImageCache
from gaze_core.data.regions import Region
from gaze_core.errors import GazeError

SIZE = (8, 10)
RUN = """
import hashlib, sys
from pathlib import Path
from gaze_core.data.cache import ImageCache

cache, paths = ImageCache(), sorted(Path(sys.argv[1]).glob("*.bmp"))
print("ready", flush=True)
input()
digest = hashlib.sha256()
for path in paths:
    cache.facts(path, [(200, 200)])
    digest.update(cache.pixels(path, (200, 200)).tobytes())
print(digest.hexdigest())
"""


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZE_VIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "images"


@pytest.fixture
def path(tmp_path):
    noise(0).save(tmp_path / "a.bmp")
    return tmp_path / "a.bmp"


def resized(image, size=SIZE):
    return np.array(image.resize(size[::-1], Image.Resampling.BILINEAR)).transpose(2, 0, 1)


def test_an_image_is_decoded_once(path, monkeypatch):
    facts = ImageCache().facts(path, [SIZE])
    monkeypatch.delattr(module, "open_blanked")
    assert ImageCache().facts(path, [SIZE]) == facts
    np.testing.assert_array_equal(ImageCache().pixels(path, SIZE), resized(noise(0)))


def test_an_edit_is_noticed_even_with_the_same_length_and_date(path):
    before, digest = path.stat(), ImageCache().facts(path, [SIZE]).digest
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # The file system's clock ticks every few milliseconds.
        noise(1).save(path)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ImageCache().facts(path).digest != digest
    np.testing.assert_array_equal(ImageCache().pixels(path, SIZE), resized(noise(1)))


def test_hidden_pixels_reach_neither_the_cache_nor_the_digest(path, tmp_path):
    ImageCache().facts(path, [(12, 16)])
    other = noise(0)
    other.paste(noise(1).crop((0, 0, 16, 6)))
    other.save(tmp_path / "b.png")
    cache = ImageCache([Region("name", 0, 0, 1, 0.5, hide=True)])
    assert not cache.pixels(path, (12, 16))[:, :6].any()
    assert cache.facts(path).digest == cache.facts(tmp_path / "b.png").digest


def test_changing_the_pixels_in_memory_leaves_the_cache(path):
    ImageCache().pixels(path, SIZE)[:] = 0
    np.testing.assert_array_equal(ImageCache().pixels(path, SIZE), resized(noise(0)))


@pytest.mark.parametrize("length", [0, 20, 200, None])
def test_a_damaged_or_cleared_cache_mends_itself(path, store, length):
    cache = ImageCache()
    facts = cache.facts(path, [SIZE])
    for file in store.iterdir():
        file.write_bytes(file.read_bytes()[:length])
    if length is None:
        shutil.rmtree(store.parent)
    np.testing.assert_array_equal(cache.pixels(path, SIZE), resized(noise(0)))
    assert cache.facts(path) == facts
    assert store.stat().st_mode & 0o077 == 0


def test_a_full_disk_leaves_no_entry(path, store, monkeypatch):
    def fail(file, array):
        file.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(OSError, match="No space"):
        ImageCache().facts(path, [SIZE])
    assert not list(store.iterdir())


def test_results_keep_their_order_among_unreadable_files(path, tmp_path):
    results = ImageCache().prepare([path, tmp_path / "absent.png"] * 20)
    assert [isinstance(result, GazeError) for result in results] == [False, True] * 20


def test_two_runs_at_once_read_whole_entries(tmp_path, store):
    expected = hashlib.sha256()
    for seed in range(60):
        noise(seed).save(tmp_path / f"{seed:02}.bmp")
        expected.update(resized(noise(seed), (200, 200)).tobytes())
    command = [sys.executable, "-c", RUN, tmp_path]
    runs = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [run.stdout.readline() for run in runs] == ["ready\n"] * 2
    for run in runs:
        print(file=run.stdin, flush=True)
    assert [run.communicate(timeout=120)[0].strip() for run in runs] == [expected.hexdigest()] * 2
    assert len(list(store.iterdir())) == 2 * 60
