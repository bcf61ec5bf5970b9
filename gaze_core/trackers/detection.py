"""Fixations from raw samples, by pymovements' dispersion threshold (I-DT; Salvucci and Goldberg, 2000)."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gaze_core.errors import GazeError
from gaze_core.trackers.lost import LONGEST_GAP_MS
from gaze_core.trackers.options import Options

FINEST_STEP_MS = 10.0
SLOWEST_STEP_MS = 110.0


def detect(samples: pd.DataFrame, size: tuple[int, int], path: Path, options: Options) -> pd.DataFrame:
    """`start_ms`, `duration_ms`, `x`, `y` of the fixations in one reading's placed samples, on an image of `size`."""
    try:
        from pymovements.events import idt
    except ImportError:
        raise GazeError(
            f"{path} holds raw samples, and finding fixations in them needs the extra 'detect'. "
            "Run `pip install '.[detect]'` in the clone of gaze-vit, or export the tracker's own fixations."
        ) from None
    samples = samples.groupby("start_ms")[["x", "y"]].mean()
    times, xy = samples.index.to_numpy(), samples.to_numpy()
    step = max(float(np.median(np.diff(times))), FINEST_STEP_MS) if len(times) > 1 else FINEST_STEP_MS
    if step > SLOWEST_STEP_MS and len(times) > 10:
        raise GazeError(f"{path}: its samples are {step:.0f} ms apart, too far to find fixations. Check the time unit.")
    shortest = max(2, math.ceil(options.min_duration_ms / step - 1e-6))
    found = []
    for grid, positions in _even_stretches(times, xy, min(step, SLOWEST_STEP_MS)):
        if len(grid) < shortest:
            continue
        scaled = positions * size / max(size)
        events = idt(scaled, minimum_duration=shortest, dispersion_threshold=options.dispersion).frame
        for first, last in zip(
            events["onset"].to_numpy().astype(int), events["offset"].to_numpy().astype(int), strict=True
        ):
            # The last sample is the one that broke the threshold, so the median stands for the position.
            found.append((grid[first], grid[last] - grid[first], *np.median(positions[first : last + 1], axis=0)))
    return pd.DataFrame(found, columns=["start_ms", "duration_ms", "x", "y"], dtype=float)


def _even_stretches(times: np.ndarray, xy: np.ndarray, step: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The stretches between blinks, at the constant rate that the detector needs. Faster samples are averaged."""
    cuts = np.flatnonzero(np.diff(times) > max(LONGEST_GAP_MS, 1.5 * step)) + 1
    for time, position in zip(np.split(times, cuts), np.split(xy, cuts), strict=True):
        slot = np.rint((time - time[0]) / step).astype(int)
        counts = np.bincount(slot)
        filled, slots = np.flatnonzero(counts), np.arange(len(counts))
        means = (np.bincount(slot, axis)[filled] / counts[filled] for axis in position.T)
        yield time[0] + step * slots, np.column_stack([np.interp(slots, filled, mean) for mean in means])
