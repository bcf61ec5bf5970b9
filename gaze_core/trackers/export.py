"""One exported file, and the columns that a vendor's module asks it for."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gaze_core.data.table_file import TableFile
from gaze_core.data.tables import data_rows, header_key, is_missing, to_numbers, visible_text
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

    @cached_property
    def facts(self) -> dict[str, str]:
        """What the lines above the header say as `Key: value` or in two cells, by `header_key`."""
        above = takewhile(lambda way: way.header_row < self.header_row, super().headers())
        lines = ("\t".join(way.columns) for way in above) if self.header_row > 1 else ()
        pairs = (re.split("[:=\t]", line.lstrip("#\t "), maxsplit=1) for line in lines)
        return {header_key(pair[0]): pair[1].strip("\t ,;") for pair in pairs if len(pair) == 2}

    def cells(self, names: Sequence[str], rows: pd.Index) -> pd.DataFrame:
        """Further columns, as text, for `rows` that `table` gave."""
        text = {name: name for name in names if self.columns.count(name) < 2}
        return (
            (self.table(text) if text else pd.DataFrame()).reindex(rows, columns=list(names)).astype("str").fillna("")
        )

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
    cells.attrs["file"] = str(path)
    numbers = to_numbers(cells, list(cells), problems, lost=True)
    if not problems:
        return numbers
    for name, column in cells.items():
        if len(rows := column.index[column.str.match(r"[\[({].*[\s,;]")]):
            raise GazeError(
                f"{path}, row {rows[0]}: '{name}' holds several values in a cell. If they are x and y, name the column "
                "for both in --columns. Otherwise give each value a column of its own."
            )
    first, *others = problems.lines()
    raise GazeError(
        re.sub("(?s)(?<= ')(.{40}).{20,}(?=' is not)", r"\1…", first) + " Other cells are like it." * bool(others)
    )


def pairs_of(cells: pd.Series, path: Path) -> pd.DataFrame:
    """`x` and `y` from cells such as `(0.25, 0.4)` and `[0.25 0.4]`, which Python and NumPy print."""
    bare = (
        cells.str.replace(r"(?:np\.float\d+|array)\(|[\[\]()'\"]", "", regex=True)
        .str.replace("None", "nan")
        .str.strip()
    )
    bare = bare.mask(is_missing(bare), "nan nan")
    parts = bare.str.extract(r"^([^\s;]+)\s*;\s*([^\s;]+)$").fillna(bare.str.extract(r"^([^\s,]+)[\s,]+([^\s,]+)$"))
    if len(odd := parts.index[parts[0].isna()]):
        raise GazeError(
            f"{path}, row {odd[0]}: '{cells.name}' holds no pair such as (0.25, 0.4). Give x and y a column each, "
            "with a row for each sample and no lists in cells. For jsPsych's own file, leave out --columns."
        )
    numbers = numbers_of(parts.astype("str").set_axis([f"{axis} of {cells.name}" for axis in "xy"], axis=1), path)
    return numbers.set_axis(["x", "y"], axis=1)


def lenient_numbers(cells: pd.Series) -> pd.Series:
    """Floats from a column that nobody asked for, so that other text in it is NaN and no mistake."""
    codes, texts = pd.factorize(cells)
    numbers = pd.to_numeric(pd.Series(texts, dtype="str").str.replace(",", ".").str.removesuffix("px"), errors="coerce")
    return pd.Series(numbers.to_numpy(float)[codes], cells.index)
