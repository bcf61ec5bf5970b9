"""One exported file, and the columns that a vendor's module asks it for."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gaze_core.data.table_file import TableFile
from gaze_core.data.tables import data_rows, header_key, to_numbers, visible_text
from gaze_core.errors import GazeError, Problems


class Export(TableFile):
    """A text file of any size, gzipped text or a workbook.

    A column is asked for by a *spelling*: names joined by `|`, the first that exists being taken. A name that ends in
    `*` is a prefix. Case, spaces and punctuation do not count.
    """

    # Any bytes are Latin-1, so a binary file gets as far as being recognised, or not.
    encodings = (*TableFile.encodings, "latin_1")
    exported = True

    def headers(self) -> Iterator[Self]:
        """This file under each row that could be its header: it has several cells, and not only numbers."""
        return (
            way for way in super().headers() if len(way.columns) > 1 and any(map(str.isalpha, "".join(way.columns)))
        )

    def expect(self, *header: str) -> "Export":
        """This file under the first row that has all these columns."""
        nearest = max(self.headers(), key=lambda way: sum(map(bool, map(way.column, header))), default=self)
        nearest._require(header)
        return nearest

    def neighbour(self, name: str, header: Sequence[str], levels_up: int = 0) -> "Export | None":
        """The table of this name in the same folder, or up to `levels_up` above it."""
        paths = (folder / name for folder in self.path.absolute().parents[: levels_up + 1])
        return next((Export(path).expect(*header) for path in paths if path.is_file()), None)

    def column(self, spelling: str) -> str:
        """The header's own name for a column, or "" if there is none."""
        return next((name for option in spelling.split("|") for name in self._named(option)), "")

    def other_columns(self, *spellings: str) -> list[str]:
        """The named columns that none of `spellings` fits."""
        taken = {name for spelling in spellings for name in self._named(spelling)}
        return [name for name in dict.fromkeys(self.columns) if header_key(name) and name not in taken]

    def table(
        self,
        text: Mapping[str, str] = {},
        numbers: Mapping[str, str] = {},
        optional: Collection[str] = (),
        reduce: Callable[[pd.DataFrame], pd.DataFrame] = lambda block: block,
    ) -> pd.DataFrame:
        """The columns of `text` and `numbers` (our name: spelling), indexed by row number in the file.

        An absent `optional` one is "" or NaN. `reduce` thins each block while it is raw text and lacks those.
        """
        wanted = {**text, **numbers}
        self._require([spelling for name, spelling in wanted.items() if name not in optional])
        found = {name: column for name, spelling in wanted.items() if (column := self.column(spelling))}
        if twice := next((column for column in found.values() if self.columns.count(column) > 1), None):
            raise GazeError(f"{self.path}: the column '{twice}' stands twice. Keep one.")
        positions = {name: self.columns.index(column) for name, column in found.items()}
        blocks = []
        for cells in self.blocks(sorted(set(positions.values()))):
            block = reduce(pd.DataFrame({name: cells[position] for name, position in positions.items()}, copy=False))
            stripped = {name: visible_text(block[name]) if name in text else block[name].str.strip() for name in found}
            blocks.append(data_rows(pd.DataFrame(stripped, copy=False), list(found.values())))
        rows = pd.concat(blocks)
        written = pd.DataFrame({found[name]: rows[name] for name in numbers if name in found}, rows.index)
        values = numbers_of(written, self.path)
        columns = {name: rows[name] if name in found else pd.Series("", rows.index, "str") for name in text}
        columns |= {name: values[found[name]] if name in found else np.nan for name in numbers}
        return pd.DataFrame(columns, index=rows.index)

    def _named(self, option: str) -> list[str]:
        key = header_key(option)
        if option.endswith("*"):
            return [name for name in self.columns if header_key(name).startswith(key)]
        return [option] if option in self.columns else [name for name in self.columns if header_key(name) == key]

    def _require(self, spellings: Sequence[str]) -> None:
        if absent := [re.split(r"[|*]", spelling)[0] for spelling in spellings if not self.column(spelling)]:
            raise GazeError(f"{self.path} has no column {', '.join(map(repr, absent))}. Save it with that column.")


def numbers_of(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Columns of text as floats, with either decimal mark. The index gives the rows' numbers for messages."""
    problems = Problems()
    cells.attrs["file"] = path.name
    numbers = to_numbers(cells, list(cells), problems, lost=True)
    problems.raise_if_any(path)
    return numbers
