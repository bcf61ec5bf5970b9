"""Positions that a tracker writes while it does not see the eye."""

import numpy as np

from gaze_core.trackers.gaze import Gaze

LONGEST_GAP_MS = 75.0
"""A longer loss is a blink, which ends a fixation."""
LONGEST_SACCADE_MS = 150.0
_FILLERS = (-1, -999, -9999, 9999)
_BEYOND_ANY_SCREEN = 32767


def is_placeholder(xy: np.ndarray, zero_is_real: bool = False) -> np.ndarray:
    """Which rows of `xy` (n, 2) are missing, or hold a number that stands for missing."""
    filler = np.isin(xy[:, 0], _FILLERS if zero_is_real else (0, *_FILLERS)) & (xy[:, 0] == xy[:, 1])
    return filler | ~(abs(xy) < _BEYOND_ANY_SCREEN).all(axis=1)


def lost_rows(gaze: Gaze, keep_still: bool = False) -> np.ndarray:
    """Which rows have no position that was measured. With `keep_still`, one that stands still counts as measured."""
    table = gaze.table
    xy = np.column_stack([table["x"], table["y"]]).astype(float)
    if not gaze.samples:
        return is_placeholder(xy, gaze.origin.startswith("center") and not _zero_stands_out(xy))
    times = table["start_ms"].to_numpy(float)
    lost = is_placeholder(xy) | np.isnan(times)
    if not keep_still:
        for rows in table.groupby("recording").indices.values():
            if len(seen := rows[~lost[rows]]) > 1:
                lost[seen] = _is_held(times[seen], xy[seen])
    return lost


def _zero_stands_out(xy: np.ndarray) -> bool:
    """A fixation may lie at the very centre. Among positions with decimals, it does not do so again and again."""
    zero = (xy == 0).all(axis=1)
    others = xy[~zero]
    return bool(zero.sum() > 1 and (others % 1 > 0).any() and len(np.unique(others, axis=0)) > 0.9 * len(others))


def _is_held(times: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Which samples only repeat the last one seen: they stand quite still, though this tracker's samples jitter."""
    moved = np.append(True, np.diff(xy, axis=0).any(axis=1))
    first = np.flatnonzero(moved)
    counts = np.diff(first, append=len(xy))
    still = (times[first + counts - 1] - times[first] >= LONGEST_GAP_MS) & (counts > 2)
    live = counts * ~still
    # Without noise, as after a filter, the position changes during saccades alone.
    longest = np.bincount(still.cumsum(), live).max()
    if live.sum() < len(xy) / 4 or longest < 5 or longest * np.median(np.diff(times)) < LONGEST_SACCADE_MS:
        return np.zeros(len(xy), dtype=bool)
    usual = np.quantile(counts, 0.9, method="lower")  # Whole pixels repeat by themselves.
    return np.repeat(still & (counts >= 4 * usual), counts) & ~moved
