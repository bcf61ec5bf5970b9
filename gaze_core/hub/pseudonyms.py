"""Replacing ids and names with numbers, under a key that stays on this machine."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gaze_core.data.cohort import Case, Reading
from gaze_core.data.names import text_key
from gaze_core.data.tables import place, read_table, write_table
from gaze_core.errors import GazeError

KEY_FILE = "hub_key.csv"
_COLUMNS = ["kind", "original", "replacement"]
# Spellings that a split takes as one patient must get one replacement.
_SAME: dict[str, Callable[[str], str]] = {"image": str, "patient": text_key, "reader": text_key, "trial": text_key}
_LONGEST_LATENCY_MS = 3_600_000


class Key:
    """What each replacement stands for. It only grows, so it serves every earlier upload of a folder too."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._rows: list[tuple[str, str, str]] = []
        self._known: dict[tuple[str, str], str] = {}
        self._last = dict.fromkeys(_SAME, 0)
        if path.exists():
            self._read()
        self._saved = len(self._rows)

    def replacement(self, kind: str, original: str) -> str:
        """Such as `patient-00007`, numbered in order of first appearance."""
        if (kind, _SAME[kind](original)) not in self._known:
            self._note(kind, original, self._last[kind] + 1)
        return self._known[kind, _SAME[kind](original)]

    def save(self) -> None:
        """Write the key, for its owner's eyes only, if anything was added."""
        if len(self._rows) == self._saved:
            return
        try:
            write_table(pd.DataFrame(self._rows, columns=_COLUMNS), self.path)
            self.path.chmod(0o600)
        except OSError as error:
            raise GazeError(
                f"The key cannot be written to {self.path} ({error.strerror}). Name another file with --key."
            ) from error
        self._saved = len(self._rows)

    def _read(self) -> None:
        table, taken = read_table(self.path, _COLUMNS), set()
        for row, kind, original, replacement in table[_COLUMNS].itertuples():
            found = re.fullmatch(r"(\w+)-(\d{1,9})(\.png)?", replacement)
            if not found or found[1] != kind or kind not in _SAME or (kind, int(found[2])) in taken:
                raise GazeError(
                    f"{place(table, row)}: '{replacement}' is not a replacement that an upload wrote, or stands twice. "
                    "Restore the file, or name a new one with --key."
                )
            taken.add((kind, int(found[2])))
            self._note(kind, original, int(found[2]))

    def _note(self, kind: str, original: str, number: int) -> None:
        replacement = f"{kind}-{number:05d}" + ".png" * (kind == "image")
        self._rows.append((kind, original, replacement))
        self._known[kind, _SAME[kind](original)] = replacement
        self._last[kind] = max(self._last[kind], number)


def pseudonymise(case: Case, key: Key, columns: list[str]) -> Case:
    """`case` with no name left but in `path`, and of its label sheet's cells only `columns`."""
    image_id = key.replacement("image", case.image_id)
    return replace(
        case,
        image_id=image_id,
        patient=image_id if case.patient == case.image_id else key.replacement("patient", case.patient),
        readings=tuple(_reading(reading, key) for reading in case.readings),
        columns={name: case.columns[name] for name in columns},
    )


def _reading(reading: Reading, key: Key) -> Reading:
    """A role such as `head of department` names a person, and a clock time tells the date."""
    first_ms = np.nanmin(reading.start_ms) if np.isfinite(reading.start_ms).any() else 0
    return replace(
        reading,
        reader=key.replacement("reader", reading.reader),
        trial=reading.trial and key.replacement("trial", reading.trial),
        role=reading.role and ("expert" if reading.role == "expert" else "other"),
        start_ms=reading.start_ms - first_ms * (first_ms > _LONGEST_LATENCY_MS),
    )
