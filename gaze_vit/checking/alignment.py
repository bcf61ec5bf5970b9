"""Agreement between readers, and gaze that would agree better if it were flipped or shifted.

A reading is held against where the other readers looked: on the same image, and on average over all images, which
stands in where nobody else read the image. Agreement is Pearson's correlation (CC) of the blurred maps.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft, ndimage, special

from gaze_core.data.agreement import cc
from gaze_core.data.cohort import Cohort, Reading
from gaze_core.data.heatmaps import heatmap

SIDE = 24
_BLUR_CELLS = 1.0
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

    @property
    def gain(self) -> float:
        return self.after - self.before


@dataclass(frozen=True)
class Alignment:
    """`cc` has the readings whose image someone else read too. The rest is what looks flipped or shifted."""

    cc: dict[Reading, float]
    readers: dict[str, Misfit]
    readings: dict[Reading, Misfit]


def align(cohort: Cohort) -> Alignment:
    """Compare each reader, and then each reading of the readers who pass, with the others."""
    gaze = _Gaze(cohort)
    if len(gaze.rows) < 2:
        return Alignment({}, {}, {})
    agreement: dict[Reading, float] = {}
    for rows in gaze.rows.values():
        values = cc(gaze.beside(rows), gaze.maps[rows])
        agreement |= {gaze.readings[row]: float(v) for row, v in zip(rows, values, strict=True) if not np.isnan(v)}
    readers = _misfit_readers(gaze)
    return Alignment(agreement, readers, _misfit_readings(gaze))


class _Gaze:
    """A blurred map for each reading with gaze. `rows` has each reader's positions among them.

    Running sums of the `trusted` maps give "everyone else" by one subtraction, however many readers there are.
    """

    def __init__(self, cohort: Cohort) -> None:
        found = [(n, reading) for n, case in enumerate(cohort.cases) for reading in case.viewings]
        self.readings = [reading for _, reading in found]
        self.maps = np.empty((len(found), SIDE, SIDE), dtype=np.float32)
        for row, reading in enumerate(self.readings):
            self.maps[row] = heatmap(reading.xy, (SIDE, SIDE))
        lengths = np.array([len(reading.xy) for reading in self.readings])
        self.telling = (np.count_nonzero(self.maps, axis=(1, 2)) >= _MIN_CELLS) | (lengths >= _MIN_FIXATIONS)
        ndimage.gaussian_filter(self.maps, _BLUR_CELLS, axes=(1, 2), output=self.maps)
        facts = [(n, cohort.cases[n].columns.get("eye", ""), reading.reader) for n, reading in found]
        table = pd.DataFrame(facts, columns=["image", "eye", "reader"])
        self.rows: dict[str, np.ndarray] = table.groupby("reader").indices
        groupings = ("image", "image reader", "eye", "eye reader")
        self._keys = {name: table.groupby(name.split()).ngroup().to_numpy(np.int64) for name in groupings}
        self._sums = {name: np.zeros((keys.max(initial=0) + 1, SIDE, SIDE)) for name, keys in self._keys.items()}
        self.images = self._keys["image"]
        self.trusted = np.zeros(len(found), dtype=bool)
        self.trust(np.arange(len(found)), True)

    def trust(self, rows: Iterable[int], trusted: bool) -> None:
        """Let those readings count for the others, or stop counting."""
        for row in rows:
            self.trusted[row] = trusted
            for name, keys in self._keys.items():
                self._sums[name][keys[row]] += self.maps[row] if trusted else -self.maps[row]

    def beside(self, rows: np.ndarray) -> np.ndarray:
        """For each reading, the sum of the other readers' maps of its image."""
        return self._without_reader("image", rows)

    def average(self, rows: np.ndarray) -> np.ndarray:
        """For each reading, the mean of the other readers' maps of all images of that eye, as left may mirror right."""
        total = self._without_reader("eye", rows)
        return total / np.maximum(total.sum((1, 2), keepdims=True), 1)

    def others(self, rows: np.ndarray) -> np.ndarray:
        """What a reading is held against: the average counts as one more reading of its image."""
        return self.beside(rows) + self.average(rows)

    def _without_reader(self, grouping: str, rows: np.ndarray) -> np.ndarray:
        everyone, own = (self._sums[name][self._keys[name][rows]] for name in (grouping, f"{grouping} reader"))
        rest = everyone - own
        return np.where(rest > 1e-7, rest, 0)  # Rounding leaves crumbs where nobody else looked.


def _misfit_readers(gaze: _Gaze) -> dict[str, Misfit]:
    """Readers whose gaze is misplaced as a whole. The worst stops counting, and the rest are tried again.

    Of two readers, each fits the other when flipped, and nothing says which is right: both are named.
    """
    found: dict[str, Misfit] = {}
    suspects = list(gaze.rows)
    while misfits := {name: misfit for name in suspects if (misfit := _misfit_reader(gaze, gaze.rows[name]))}:
        by_gain = sorted(misfits, key=lambda name: -misfits[name].gain)
        for name in by_gain[: 2 if len(gaze.rows) - len(found) == 2 else 1 + len(misfits) // 20]:
            found[name] = misfits[name]
            gaze.trust(gaze.rows[name], False)
        suspects = [name for name in misfits if name not in found]
    return found


def _misfit_reader(gaze: _Gaze, rows: np.ndarray) -> Misfit | None:
    rows = rows[:: -(-len(rows) // _CHUNK)]  # A few hundred readings, spread evenly, settle it.
    others = gaze.others(rows)
    known = others.any((1, 2))
    own, others = gaze.maps[rows[known]], others[known]
    if len(own) < 3:
        return None
    before = cc(others, own)
    changed = {name: cc(others, flip(own)) for name, flip in FLIPS.items()}
    name, shifted = _best_shift(own, others)
    changed[name] = np.nan_to_num(cc(others, shifted))
    change = max(changed, key=lambda name: changed[name].mean())
    gains = changed[change] - before
    chance = gains.std(ddof=1) / len(own) ** 0.5 * -special.stdtrit(len(own) - 1, _READER_CHANCE)
    if gains.mean() < max(_READER_GAIN, chance) or changed[change].mean() < _READER_CC:
        return None
    return Misfit(change, float(before.mean()), float(changed[change].mean()))


def _best_shift(own: np.ndarray, others: np.ndarray) -> tuple[str, np.ndarray]:
    """The whole number of cells by which to move `own` so that it overlaps `others` most: its name, and the result."""
    padded = (2 * SIDE, 2 * SIDE)
    overlap = fft.irfft2((fft.rfft2(others, padded) * fft.rfft2(own, padded).conj()).sum(0), padded)
    down, right = (np.array(np.unravel_index(overlap.argmax(), padded)) + SIDE) % (2 * SIDE) - SIDE
    moves = ((right, "width", "right", "left"), (down, "height", "down", "up"))
    parts = [f"{more if n > 0 else less} by {abs(n) / SIDE:.0%} of the {side}" for n, side, more, less in moves if n]
    return f"moved {' and '.join(parts)}", ndimage.shift(own, (0, down, right), order=0)


def _misfit_readings(gaze: _Gaze) -> dict[Reading, Misfit]:
    """Single readings that look flipped.

    One flipped reading makes a sound one on the same image look flipped too. So on each image the likeliest suspect,
    which also gains against the average of all images, stops counting, and the others are tried again.
    """
    suspects = _flipped(gaze, np.flatnonzero(gaze.trusted & gaze.telling))

    def likelihood(row: int) -> float:
        own, average = gaze.maps[row], gaze.average(np.array([row]))[0]
        return suspects[row].gain + 2 * float(cc(average, FLIPS[suspects[row].change](own)) - cc(average, own))

    worst = {gaze.images[row]: row for row in sorted(suspects, key=likelihood)}.values()
    gaze.trust(worst, False)
    found = {row: suspects[row] for row in worst}
    found |= _flipped(gaze, np.array([row for row in suspects if row not in found], dtype=np.int64))
    return {gaze.readings[row]: found[row] for row in sorted(found)}


def _flipped(gaze: _Gaze, tried: np.ndarray) -> dict[int, Misfit]:
    found = {}
    for start in range(0, len(tried), _CHUNK):
        rows = tried[start : start + _CHUNK]
        own, others = gaze.maps[rows], gaze.others(rows)
        before, changed = cc(others, own), np.array([cc(others, flip(own)) for flip in FLIPS.values()])
        after = changed.max(0)
        for n in np.flatnonzero((after - before >= _READING_GAIN) & (after >= _READING_CC)):
            found[int(rows[n])] = Misfit(list(FLIPS)[changed[:, n].argmax()], float(before[n]), float(after[n]))
    return found
