import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

CACHE = tempfile.TemporaryDirectory(prefix="gaze-vit-tests-")
os.environ.update(GAZE_VIT_CACHE=CACHE.name, HF_HUB_OFFLINE="1")
settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets and tracker exports, which belong to other people and are not in the repository."""
    folder = os.environ.get("GAZE_VIT_TEST_DATA")
    if not folder:
        pytest.skip("GAZE_VIT_TEST_DATA is not set")
    return Path(folder)
