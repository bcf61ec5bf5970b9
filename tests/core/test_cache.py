import hashlib
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from folders import case_of, noise
from PIL import Image

from gaze_core.data import cache as module
from gaze_core.data.cache import cached_pixels, facts_of, facts_of_all
from gaze_core.errors import GazeError

SIZE = (8, 10)
RUN = """
import hashlib, sys
from pathlib import Path
from gaze_core.data.cache import cached_pixels, facts_of
from gaze_core.data.cohort import Case

cases = [Case("", path, 0, "") for path in sorted(Path(sys.argv[1]).glob("*.bmp"))]
print("ready", flush=True)
input()
digest = hashlib.sha256()
for case in cases:
    facts_of(case, [(200, 200)])
    digest.update(cached_pixels(case, (200, 200)).tobytes())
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
    facts = facts_of(case_of(path), [SIZE])
    monkeypatch.delattr(module, "_decode")
    assert facts_of(case_of(path), [SIZE]) == facts
    np.testing.assert_array_equal(cached_pixels(case_of(path), SIZE), resized(noise(0)))


def test_an_edit_is_noticed_even_with_the_same_length_and_date(path):
    before, digest = path.stat(), facts_of(case_of(path), [SIZE]).digest
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # The file system's clock ticks every few milliseconds.
        noise(1).save(path)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert facts_of(case_of(path)).digest != digest
    np.testing.assert_array_equal(cached_pixels(case_of(path), SIZE), resized(noise(1)))


def test_hidden_pixels_reach_neither_the_cache_nor_the_digest(path, tmp_path):
    facts_of(case_of(path), [(12, 16)])
    other = noise(0)
    other.paste(noise(1).crop((0, 0, 16, 6)))
    other.save(tmp_path / "b.png")
    first, second = (case_of(one, hidden=((0, 0, 1, 0.5),)) for one in (path, tmp_path / "b.png"))
    assert not cached_pixels(first, (12, 16))[:, :6].any()
    assert facts_of(first).digest == facts_of(second).digest


def test_changing_the_pixels_in_memory_leaves_the_cache(path):
    cached_pixels(case_of(path), SIZE)[:] = 0
    np.testing.assert_array_equal(cached_pixels(case_of(path), SIZE), resized(noise(0)))


@pytest.mark.parametrize("length", [0, 20, 200, None])
def test_a_damaged_or_cleared_cache_mends_itself(path, store, length):
    facts = facts_of(case_of(path), [SIZE])
    for file in store.iterdir():
        file.write_bytes(file.read_bytes()[:length])
    if length is None:
        shutil.rmtree(store.parent)
    np.testing.assert_array_equal(cached_pixels(case_of(path), SIZE), resized(noise(0)))
    assert facts_of(case_of(path)) == facts
    assert store.stat().st_mode & 0o077 == 0


def test_a_full_disk_leaves_no_entry(path, store, monkeypatch):
    def fail(file, array):
        file.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(OSError, match="No space"):
        facts_of(case_of(path), [SIZE])
    assert not list(store.iterdir())


def test_results_keep_their_order_among_unreadable_files(path, tmp_path):
    results = facts_of_all([case_of(path), case_of(tmp_path / "absent.png")] * 20)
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
