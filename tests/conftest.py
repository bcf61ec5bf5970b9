import gc
import logging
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


@pytest.fixture(autouse=True)
def no_stale_log_handlers():
    """The command logs to the stderr of its own test, which is closed afterwards."""
    yield
    for package in ("gaze_core", "oga_vit", "foi_vit", "gaze_vit"):
        logging.getLogger(package).handlers.clear()


def pytest_collection_finish():
    gc.freeze()  # Every Trainer starts a collection, which would walk all of the libraries.
