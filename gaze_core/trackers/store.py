"""Adding readings to fixations.csv, so that one viewing never stands there twice."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from gaze_core.data.labels import name_key
from gaze_core.data.tables import find_table, read_table, write_table
from gaze_core.errors import GazeError
from gaze_core.files import locked
from gaze_core.trackers.export import numbers_of
from gaze_core.trackers.pictures import Pictures

NUMBERS = ["x", "y", "start_ms", "duration_ms"]
COLUMNS = ["image", "reader", "trial", *NUMBERS, "source"]
SAME_PLACE, SAME_TIME_MS = 0.02, 50

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Viewing:
    """One reading. `values` has a row a fixation, with the columns `NUMBERS`."""

    image: str
    reader: str
    source: str
    values: np.ndarray
    trial: str = ""
    rows: np.ndarray | None = None
    """Where it stands in the table as that was found."""

    @property
    def key(self) -> tuple[str, str]:
        return self.image, name_key(self.reader)

    @property
    def content(self) -> str:
        return self.source.rpartition("-")[2]


def source_of(path: Path, recording: pd.DataFrame) -> str:
    """`v1-<digest of the file's path>-<digest of the recording's gaze>`. It holds nobody's name."""
    gaze = np.nan_to_num(recording[NUMBERS].to_numpy(float), nan=-1).round(4) + 0.0
    place, content = (
        hashlib.sha256(data).hexdigest() for data in (bytes(path.resolve()), gaze.astype("<f8").tobytes())
    )
    return f"v1-{place[:6]}-{content[:10]}"


def fixations_file(folder: Path) -> Path:
    """The table that an import writes."""
    path = find_table(folder, "fixations") or folder / "fixations.csv"
    if path.suffix.lower() != ".csv":
        raise GazeError(f"Importing adds to fixations.csv. Save {path} under that name, and move it out of the folder.")
    return path.resolve()


def store(folder: Path, sources: Sequence[Sequence[Viewing]], pictures: Pictures) -> Counter[str]:
    """Add each recording's viewings, all or none. Count the readings that are `new`, `unchanged` and `replaced`."""
    path = fixations_file(folder)
    with locked(path.with_name(".fixations.lock")):
        for leftover in path.parent.glob(
            f".{'[0-9a-f]' * 32}.partial.csv"
        ):  # From an import that was killed while it wrote.
            leftover.unlink()
        table, before = _read(path, pictures)
        after = _merge(before, sources)
        # A reading that comes out as it was keeps its rows, with whatever a person has added to them.
        old = {(*viewing.key, viewing.trial): viewing for viewing in before}
        counts: Counter[str] = Counter()
        for position, viewing in enumerate(after):
            earlier = old.pop((*viewing.key, viewing.trial), None)
            if viewing.rows is None and earlier and _equal(earlier, viewing):
                after[position] = earlier
                counts["unchanged"] += 1
            elif viewing.rows is None:
                counts["replaced" if earlier else "new"] += 1
        counts["removed"] = len(old)
        if counts["new"] or counts["replaced"] or counts["removed"]:
            write_table(_table(table, after), path)
    return +counts


def _read(path: Path, pictures: Pictures) -> tuple[pd.DataFrame, list[Viewing]]:
    if not path.exists():
        return pd.DataFrame(columns=COLUMNS, dtype="str"), []
    table = read_table(path, ["image", "reader", "x", "y"], ["trial", "start_ms", "duration_ms", "source"])
    table = table.reindex(columns=list(dict.fromkeys([*COLUMNS, *table]))).astype("str").fillna("")
    table[NUMBERS] = numbers_of(table[NUMBERS], path)
    values, cells = table[NUMBERS].to_numpy(), table[["image", "reader", "trial", "source"]].to_numpy()
    ids = {name: pictures.id_or_name(name) for name in table["image"].unique()}
    keys = [table["image"].map(ids), table["reader"].map(name_key), table["trial"].map(name_key)]
    viewings = []
    for rows in sorted(table.groupby(keys).indices.values(), key=lambda rows: rows[0]):
        image, reader, trial, source = cells[rows[0]]
        viewings.append(Viewing(ids[image], reader, source, values[rows], trial, rows))
    return table, viewings


def _merge(before: list[Viewing], sources: Sequence[Sequence[Viewing]]) -> list[Viewing]:
    """A viewing takes the place and the trial of its earlier version. What else that file gave before is withdrawn."""
    slots = dict(enumerate(before))
    by_key, by_source = defaultdict(list), defaultdict(list)
    for slot, viewing in slots.items():
        by_key[viewing.key].append(slot)
        by_source[viewing.source].append(slot)
    fresh = count(len(slots))
    for viewings in sources:
        taken: dict[int, Viewing] = {}
        waiting = list(viewings)
        for same in (_equal, _alike, _simultaneous, lambda a, b: a.content == b.content):
            for viewing in list(waiting):
                free = (slot for slot in by_key[viewing.key] if slot in slots and slot not in taken)
                if (slot := next((slot for slot in free if same(slots[slot], viewing)), -1)) >= 0:
                    taken[slot] = replace(viewing, trial=slots[slot].trial)
                    waiting.remove(viewing)
        for slot in by_source.pop(viewings[0].source, ()):
            if slot not in taken and slots[slot].source == viewings[0].source:
                del slots[slot]
        slots |= taken
        for viewing in waiting:
            trials = [name_key(slots[slot].trial) for slot in by_key[viewing.key] if slot in slots]
            trial = next(str(number) for number in count(len(trials) + 1) if str(number) not in trials)
            slots[slot := next(fresh)] = replace(viewing, trial=trial)
            by_key[viewing.key].append(slot)
    _warn_of_copies(list(slots.values()))
    return list(slots.values())


def _warn_of_copies(viewings: list[Viewing]) -> None:
    first: dict[bytes, Viewing] = {}
    copies = [
        (first[key], viewing)
        for viewing in viewings
        if first.setdefault(key := viewing.values.tobytes(), viewing) is not viewing
    ]
    if copies := [(a, b) for a, b in copies if a.rows is None or b.rows is None]:
        a, b = copies[0]
        log.warning(
            "%d readings repeat another's fixations exactly, such as %s on %s and %s on %s. Was an export copied?",
            *(len(copies), a.reader, a.image, b.reader, b.image),
        )


def _equal(a: Viewing, b: Viewing) -> bool:
    return a.values.shape == b.values.shape and np.allclose(a.values, b.values, rtol=0, atol=1e-7, equal_nan=True)


def _alike(a: Viewing, b: Viewing) -> bool:
    """Whether most fixations of either are at the time and place of one of the other's: it was exported again."""

    def share(own: np.ndarray, other: np.ndarray) -> float:
        if np.isnan(own[:, 2]).any() or np.isnan(other[:, 2]).any():
            return float(len(own) == len(other) and (abs(own - other)[:, :2] < SAME_PLACE / 10).all())
        other = other[np.argsort(other[:, 2])]
        during = other[np.searchsorted(other[:, 2], own[:, 2] + SAME_TIME_MS, side="right") - 1]
        at_once = abs(own[:, 2] - during[:, 2]) <= SAME_TIME_MS + np.nan_to_num(during[:, 3])
        return float(np.mean(at_once & (abs(own - during)[:, :2] < SAME_PLACE).all(axis=1)))

    # Two short viewings can agree by chance, as when both begin on a central cross.
    return min(len(a.values), len(b.values)) >= 3 and max(share(a.values, b.values), share(b.values, a.values)) > 0.8


def _simultaneous(a: Viewing, b: Viewing) -> bool:
    """Whether most fixations begin and end at the very same times: the surface or its mapping was corrected."""
    own, other = ({(start, length) for start, length in v.values[:, 2:] if np.isfinite(start + length)} for v in (a, b))
    shared = own & other
    # Evenly spaced times, as in a table that was made by hand, tell no recording from another.
    steps = np.diff(sorted(start for start, _ in shared)).round()
    return len(set(steps)) >= 4 and len(shared) > 0.8 * min(len(own), len(other))


def _table(found: pd.DataFrame, viewings: list[Viewing]) -> pd.DataFrame:
    new = [viewing for viewing in viewings if viewing.rows is None]
    lengths = [len(viewing.values) for viewing in new]
    added = pd.DataFrame([(v.image, v.reader, v.trial, v.source) for v in new], columns=[*COLUMNS[:3], "source"])
    added = added.loc[added.index.repeat(lengths)]
    added[NUMBERS] = np.vstack([np.empty((0, 4)), *(viewing.values for viewing in new)])
    ends = iter(len(found) + np.cumsum(lengths))
    order = [np.arange(-len(v.values), 0) + next(ends) if v.rows is None else v.rows for v in viewings]
    table = pd.concat([found.astype(dict.fromkeys(NUMBERS, float)), added], ignore_index=True)
    return table.iloc[np.concatenate(order)]
