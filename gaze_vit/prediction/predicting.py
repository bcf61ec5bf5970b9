"""`gaze-vit predict`: a saved model's probabilities for files and folders."""

import logging
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gaze_core.data.cohort import Cohort
from gaze_core.data.guidance import has_overlay, overlay_points
from gaze_core.errors import GazeError
from gaze_core.work import attempt, on_all_cores
from gaze_vit.prediction.inputs import find_images, flattened
from gaze_vit.prediction.saved import SavedModel
from gaze_vit.prediction.scoring import prediction_table

log = logging.getLogger(__name__)


def predict(model: str | Path, *images: Any, use_cpu: bool = False) -> pd.DataFrame:
    """A row an image: `image`, `label` and `p_<class>`. `images` are paths, PIL images, arrays or a `Dataset`.

    A file that cannot be read is logged and left out, and `attrs["unreadable"]` maps its name to the reason.
    """
    inputs = flattened(images)
    saved = SavedModel(model, use_cpu)
    work: list[tuple[int, str, Any, Any]] = []
    for found in find_images(inputs, saved.views, saved.classes, has_overlay(saved.config)):
        require_overlay_gaze(saved, found.cohort, found.where)
        overlays = overlay_points(saved.config, found.cohort) or ()
        work += zip_longest(found.places, found.names, found.cohort.cases, overlays)
    work.sort(key=lambda one: one[0])
    if positive := getattr(saved.config, "positive_label", None):
        log.info("Positive class: %s", positive)
    names, unreadable = [], {}

    def readable() -> Iterator[np.ndarray]:
        decoded = on_all_cores(lambda one: attempt(saved.pixels, *one[2:]), work, "Predicting")
        for (_, name, _, _), pixels in zip(work, decoded, strict=True):
            if isinstance(pixels, GazeError):
                log.error("%s", pixels)
                unreadable[name] = str(pixels)
            else:
                names.append(name)
                yield pixels

    probabilities = saved.probabilities_of(readable())
    table = prediction_table(names, probabilities, saved.classes)
    table.attrs["unreadable"] = unreadable
    return table


def require_overlay_gaze(saved: SavedModel, cohort: Cohort, where: object) -> None:
    """Refuse images without any gaze for a model that reads gaze drawn over them."""
    if not has_overlay(saved.config):
        return
    if not cohort.has_gaze.any():
        raise GazeError(f"This model needs gaze, and {where} has none. Name a data folder with fixations.csv.")
    if without := int((~cohort.has_gaze).sum()):
        log.warning("%d images have no gaze, so this overlay model sees them plain.", without)
