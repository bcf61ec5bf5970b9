"""The size limit and the grey scales that every image format shares."""

import numpy as np

from gaze_core.errors import GazeError

MAX_PIXELS = 80_000_000
SENSOR_BITS = (8, 10, 12, 14, 16)


def check_size(width: int, height: int) -> None:
    """Refuse an image above the limit. The caller puts the file's name in front of the message."""
    if width * height > MAX_PIXELS:
        raise GazeError(f"has {width}x{height} pixels, above the limit of {MAX_PIXELS:,}. Save a smaller copy.")


def stretch(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Map `black` to 0 and `white` to 255 as uint8, clipping what lies outside."""
    scaled = (values.astype(np.float32) - np.float32(black)) * np.float32(255 / max(white - black, 1e-12))
    return np.rint(np.clip(scaled, 0, 255, out=scaled), out=scaled).astype(np.uint8)


def to_8_bits(values: np.ndarray) -> np.ndarray:
    """Scale deep pixels by the smallest usual range that holds them, so 12 bits stored in 16 are not near black."""
    whites = [2**bits - 1 for bits in SENSOR_BITS]
    if values.dtype.kind == "f":
        values, whites = np.nan_to_num(values, posinf=0, neginf=0), [1, *whites]
    low, high = float(values.min()), float(values.max())
    if low < 0 or high > whites[-1]:
        return stretch(values, low, high)
    return stretch(values, 0, next(white for white in whites if high <= white))
