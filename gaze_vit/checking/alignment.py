"""Agreement between readers, and gaze that would agree better if it were flipped or shifted.

A reading is held against where the other readers looked: on the same image, and on average over all images, which
stands in where nobody else read the image. Agreement is Pearson's correlation (CC) of the blurred maps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft, ndimage, sparse, stats

from gaze_core.data.agreement import cc
from gaze_core.data.cohort import Cohort, Reading
from gaze_core.data.heatmaps import heatmap

SIDE = 24
_BLUR_CELLS = 1.0
_AVERAGE_WEIGHT = 1.0  # The others' average over all images counts as this many readings.
_MIN_CELLS, _MIN_FIXATIONS = 6, 15  # Either will do. A few fixations in a clump match some flip by chance.
_READING_GAIN, _READING_CC = 0.25, 0.5
_READER_GAIN, _READER_CC, _READER_CHANCE = 0.08, 0.3, 0.01
_CHUNK = 256

FLIPS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "flipped top to bottom": lambda maps: maps[..., ::-1, :],
    "flipped left to right": lambda maps: maps[..., ::-1],
    "flipped both ways": lambda maps: maps[..., ::-1, ::-1],
    "x and y are swapped": lambda maps: maps.swapaxes(-1, -2),
}


@dataclass(frozen=True)
class Misfit:
    """A change of the gaze that raises its CC with the other readers from `before` to `after`."""

    change: str
    before: float
    after: float


@dataclass(frozen=True)
class Alignment:
    """`cc` has the readings whose image someone else read too. The rest is what looks flipped or shifted."""

    cc: dict[Reading, float]
    readers: dict[str, Misfit]
    readings: dict[Reading, Misfit]


def align(cohort: Cohort) -> Alignment:
    """Compare each reader, and then each reading of the readers who pass, with the others."""
    gaze = _Gaze(cohort)
    everyone = np.ones(len(gaze.readings), dtype=bool)
    if len(gaze.rows) < 2:
        return Alignment({}, {}, {})
    agreement = {}
    for rows in gaze.rows.values():
        values = cc(gaze.others(rows, everyone, average_weight=0), gaze.maps[rows])
        agreement |= {gaze.readings[row]: float(v) for row, v in zip(rows, values, strict=True) if not np.isnan(v)}
    trusted = everyone.copy()
    readers = _misfit_readers(gaze, trusted)
    return Alignment(agreement, readers, _misfit_readings(gaze, trusted))


class _Gaze:
    """A blurred map for each reading with gaze. `rows` has each reader's positions among them."""

    def __init__(self, cohort: Cohort) -> None:
        found = [(n, reading) for n, case in enumerate(cohort.cases) for reading in case.readings if len(reading.xy)]
        self.readings = [reading for _, reading in found]
        self.maps = np.empty((len(found), SIDE, SIDE), dtype=np.float32)
        for row, reading in enumerate(self.readings):
            self.maps[row] = heatmap(reading.xy, (SIDE, SIDE))
        lengths = np.array([len(reading.xy) for reading in self.readings])
        self.telling = (np.count_nonzero(self.maps, axis=(1, 2)) >= _MIN_CELLS) | (lengths >= _MIN_FIXATIONS)
        ndimage.gaussian_filter(self.maps, _BLUR_CELLS, axes=(1, 2), output=self.maps)
        self.images = np.array([n for n, _ in found], dtype=np.int64)
        names, self.readers = np.unique([reading.reader for reading in self.readings], return_inverse=True)
        self.rows = {str(name): np.flatnonzero(self.readers == n) for n, name in enumerate(names)}
        self._on_image = sparse.csr_array(
            (np.ones(len(found), np.float32), (self.images, np.arange(len(found)))), shape=(len(cohort), len(found))
        )
        self._sums = np.array([self.maps[rows].sum(0, dtype=float) for rows in self.rows.values()])

    def others(self, rows: np.ndarray, trusted: np.ndarray, average_weight: float = _AVERAGE_WEIGHT) -> np.ndarray:
        """For each of `rows`, which are one reader's, where the `trusted` readings of other readers lie."""
        usable = trusted & (self.readers != self.readers[rows[0]])
        beside = self._on_image[self.images[rows]]
        beside.data *= usable[beside.indices]
        same_image = (beside @ self.maps.reshape(len(self.maps), -1)).reshape(-1, SIDE, SIDE)
        total = self._sums[np.bincount(self.readers, usable) > 0].sum(0)
        return same_image + average_weight * total / (total.sum() or 1)


def _misfit_readers(gaze: _Gaze, trusted: np.ndarray) -> dict[str, Misfit]:
    """Readers whose gaze is misplaced as a whole. They leave `trusted`, the worst first, and the rest are tried anew.

    Of two readers, each fits the other when flipped, and nothing says which is right: both are named.
    """
    found: dict[str, Misfit] = {}
    suspects = list(gaze.rows)
    while misfits := {name: misfit for name in suspects if (misfit := _misfit_reader(gaze, gaze.rows[name], trusted))}:
        if len(gaze.rows) - len(found) == 2:
            worst = list(misfits)
        else:
            worst = [max(misfits, key=lambda name: misfits[name].after - misfits[name].before)]
        for name in worst:
            found[name] = misfits[name]
            trusted[gaze.rows[name]] = False
        suspects = [name for name in misfits if name not in found]
    return found


def _misfit_reader(gaze: _Gaze, rows: np.ndarray, trusted: np.ndarray) -> Misfit | None:
    rows = rows[:: -(-len(rows) // _CHUNK)]  # A few hundred readings, spread evenly, settle it.
    own, others = gaze.maps[rows], gaze.others(rows, trusted)
    if len(rows) < 3 or not others.any():
        return None
    before = cc(others, own)
    changed = {name: cc(others, flip(own)) for name, flip in FLIPS.items()}
    name, shifted = _best_shift(own, others)
    changed[name] = np.nan_to_num(cc(others, shifted))
    change = max(changed, key=lambda name: changed[name].mean())
    gains = changed[change] - before
    chance = gains.std(ddof=1) / len(rows) ** 0.5 * _t_limit(len(rows))
    if gains.mean() < max(_READER_GAIN, chance) or changed[change].mean() < _READER_CC:
        return None
    return Misfit(change, float(before.mean()), float(changed[change].mean()))


@cache
def _t_limit(count: int) -> float:
    return float(stats.t.isf(_READER_CHANCE, count - 1))


def _best_shift(own: np.ndarray, others: np.ndarray) -> tuple[str, np.ndarray]:
    """The whole number of cells by which to move `own` so that it overlaps `others` most: its name, and the result."""
    padded = (2 * SIDE, 2 * SIDE)
    overlap = fft.irfft2((fft.rfft2(others, padded) * fft.rfft2(own, padded).conj()).sum(0), padded)
    down, right = (np.array(np.unravel_index(overlap.argmax(), padded)) + SIDE) % (2 * SIDE) - SIDE
    moves = ((right, "width", "right", "left"), (down, "height", "down", "up"))
    parts = [f"{more if n > 0 else less} by {abs(n) / SIDE:.0%} of the {side}" for n, side, more, less in moves if n]
    return f"moved {' and '.join(parts)}", ndimage.shift(own, (0, down, right), order=0)


def _misfit_readings(gaze: _Gaze, trusted: np.ndarray) -> dict[Reading, Misfit]:
    """Single readings that look flipped.

    One flipped reading makes a sound one on the same image look flipped too, so each suspect is tried again without
    the suspect on its image that gains most.
    """
    suspects = _flipped(gaze, trusted & gaze.telling, trusted)
    by_gain = sorted(suspects, key=lambda row: suspects[row].after - suspects[row].before)
    worst = list({gaze.images[row]: row for row in by_gain}.values())
    rest = np.isin(np.arange(len(trusted)), by_gain)
    rest[worst] = trusted[worst] = False
    found = {row: suspects[row] for row in worst} | _flipped(gaze, rest, trusted)
    return {gaze.readings[row]: found[row] for row in sorted(found)}


def _flipped(gaze: _Gaze, tried: np.ndarray, trusted: np.ndarray) -> dict[int, Misfit]:
    found = {}
    for all_rows in gaze.rows.values():
        all_rows = all_rows[tried[all_rows]]
        for start in range(0, len(all_rows), _CHUNK):
            rows = all_rows[start : start + _CHUNK]
            own, others = gaze.maps[rows], gaze.others(rows, trusted)
            before, changed = cc(others, own), np.array([cc(others, flip(own)) for flip in FLIPS.values()])
            after = changed.max(0)
            for n in np.flatnonzero((after - before >= _READING_GAIN) & (after >= _READING_CC)):
                found[int(rows[n])] = Misfit(list(FLIPS)[changed[:, n].argmax()], float(before[n]), float(after[n]))
    return found
