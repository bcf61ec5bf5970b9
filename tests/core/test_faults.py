"""A full disk and a memory cap, as the operating system imposes them."""

import subprocess
import sys

import pytest
from folders import noise
from PIL import Image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These limits are Linux's")
LIMITED = """
import pathlib, resource, sys
import psutil
from gaze_core.data.cache import facts_of
from gaze_core.data.cohort import Case

path = pathlib.Path(sys.argv[1])
resource.setrlimit(resource.{limit}, ({value},) * 2)
try:
    facts_of(Case("", path, 0, ""), [(224, 224)])
except (OSError, ValueError) as error:
    print(error)
"""


def limited(path, limit, value):
    script = LIMITED.format(limit=limit, value=value)
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True).stdout


def test_a_full_disk_is_named_and_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZE_VIT_CACHE", str(tmp_path / "cache"))
    noise(0).save(tmp_path / "scan.png")
    assert "Is the disk full?" in limited(tmp_path / "scan.png", "RLIMIT_FSIZE", 20_000)
    assert not list((tmp_path / "cache" / "images").iterdir())


def test_an_image_too_large_for_the_memory_is_named(tmp_path):
    Image.new("1", (8900, 8900)).save(tmp_path / "huge.png")
    printed = limited(tmp_path / "huge.png", "RLIMIT_AS", "psutil.Process().memory_info().vms + 150_000_000")
    assert "huge.png does not fit in the memory" in printed
