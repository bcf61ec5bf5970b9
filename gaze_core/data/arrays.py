"""Images that come in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from gaze_core.errors import GazeError


def loaded(image: Image.Image) -> Image.Image:
    try:
        image.load()
    except (OSError, ValueError, AssertionError, AttributeError) as error:
        raise GazeError(f"A PIL image cannot be read ({error!r}). Hand it over while its file is open.") from error
    return image


def images_in(array: Any) -> Iterator[Image.Image]:
    """One grey (height, width) image, one with its channels first or last, or a batch of the latter."""
    if hasattr(array, "detach"):
        array = array.detach().cpu().float() if array.is_floating_point() else array.cpu()
    if not np.isfinite(values := np.asarray(array)).all():
        raise GazeError("An array holds NaN or infinity. Give each pixel a value.")
    if values.ndim == 4:
        yield from (image for one in values for image in images_in(one))
        return
    if values.ndim == 3 and values.shape[2] not in (1, 3, 4) and len(values) in (1, 3, 4):
        values = values.transpose(1, 2, 0)
    values = values[..., 0] if values.shape[2:] == (1,) else values
    if not values.size or not (values.ndim == 2 or values.shape[2:] in ((3,), (4,))):
        raise GazeError(
            f"An array of the shape {values.shape} is no image. Give (height, width), with or without 3 channels."
        )
    if values.ndim == 2 and values.dtype != np.uint8 and values.dtype != bool:
        is_whole = values.dtype.kind != "f" or (values.max() > 1 and (values % 1 == 0).all())
        yield Image.fromarray(
            values if values.dtype == np.uint16 else values.astype(np.int32 if is_whole else np.float32)
        )
    elif values.min() >= 0 and values.max() <= 255:
        is_share = values.dtype.kind in "fb" and values.max() <= 1
        yield Image.fromarray(np.rint(values * (255.0 if is_share else 1)).astype(np.uint8))
    else:
        raise GazeError(
            f"An array's colours run from {values.min():g} to {values.max():g}. Give them from 0 to 255, or as floats "
            "from 0 to 1. The model normalises them itself."
        )
