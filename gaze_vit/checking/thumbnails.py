"""Small copies of every image, from the cache."""

import numpy as np
from PIL import Image

from gaze_core.data.cache import Size, cached_pixels
from gaze_core.data.cohort import Case, Cohort
from gaze_core.data.views import box_px

CACHED_SIZE = (224, 224)
"""The default model's input, so that a check leaves the cache ready for training."""
_SIDE = 56


def cached_image(case: Case, size: Size) -> Image.Image:
    """The case's image at `size` = (height, width), with the hidden regions blanked."""
    return Image.merge("RGB", [Image.fromarray(plane) for plane in cached_pixels(case, size)])


def thumbnails(cohort: Cohort) -> np.ndarray:
    """uint8 (images, 56, 56) in grey."""
    small = np.empty((len(cohort), _SIDE, _SIDE), dtype=np.uint8)
    for position, case in enumerate(cohort.cases):
        grey = cached_image(case, CACHED_SIZE).convert("L")
        small[position] = np.asarray(grey.reduce(grey.width // _SIDE))
        for box in case.view.hidden:  # The edge of a blanked region falls differently at each image size.
            left, top, right, bottom = box_px(box, (_SIDE, _SIDE))
            small[position, max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = 0
    return small
