"""One exported file: its header, wherever that stands, and the columns that a vendor's module asks for."""

import copy
import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError

from gaze_core.data.tables import header_key, text_encoding, to_numbers, visible_text, ways_to_read
from gaze_core.errors import GazeError, Problems
from gaze_core.trackers.blocks import text_blocks

MAX_WORKBOOK_BYTES = 200 * 2**20
_HEADER_SEARCH_ROWS = 50
_HEAD_CHARACTERS = 2**16
_ENCODING_SAMPLE_BYTES = 2**22
_key = lru_cache(maxsize=4096)(header_key)


class Export:
    """A text file, gzipped text or workbook. Text is read in blocks, so its size is not limited.

    A column is asked for by a *spelling*: names joined by `|`, the first that exists being taken. A name that ends in
    `*` is a prefix. Case, spaces and punctuation do not count.
    """

    def __init__(self, path: Path, columns: Sequence[str] = ()) -> None:
        """Give `columns` for tab-separated text that has no header row."""
        self.path = path
        self.columns = list(columns)
        self._header_row = 0
        self._separator = "\t"
        self._sheet: list[list[str]] | None = None

    @cached_property
    def head(self) -> str:
        """The start of the file as text."""
        with self._open(errors="replace") as file:
            return file.read(_HEAD_CHARACTERS)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number. Bytes that are not text, which loggers do write, are replaced."""
        with self._open(errors="replace") as file:
            yield from enumerate(file, start=1)

    def headers(self) -> Iterator["Export"]:
        """This file under each row that could be its header."""
        for separator, sheet, rows in self._first_rows():
            for number, cells in enumerate(rows, start=1):
                if len(cells) > 1 and any(map(str.isalpha, "".join(cells))):
                    way = copy.copy(self)
                    way.columns = [cell.strip() for cell in cells]
                    way._header_row, way._separator, way._sheet = number, separator, sheet
                    yield way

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
        return [name for name in dict.fromkeys(self.columns) if _key(name) and name not in taken]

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
        for cells in self._blocks(sorted(set(positions.values()))):
            block = reduce(pd.DataFrame({name: cells[position] for name, position in positions.items()}, copy=False))
            stripped = {
                name: visible_text(cells) if name in text else cells.str.strip() for name, cells in block.items()
            }
            filled = np.any([column.array != "" for column in stripped.values()], axis=0)
            not_header = np.any([column.array != found[name] for name, column in stripped.items()], axis=0)
            blocks.append(pd.DataFrame(stripped, copy=False)[filled & not_header])
        rows = pd.concat(blocks) if blocks else pd.DataFrame(columns=list(found), dtype="str")
        written = pd.DataFrame({found[name]: rows[name] for name in numbers if name in found}, rows.index)
        values = numbers_of(written, self.path)
        columns = {name: rows[name] if name in found else pd.Series("", rows.index, "str") for name in text}
        columns |= {name: values[found[name]] if name in found else np.nan for name in numbers}
        return pd.DataFrame(columns, index=rows.index)

    def _named(self, option: str) -> list[str]:
        key = _key(option)
        if option.endswith("*"):
            return [name for name in self.columns if _key(name).startswith(key)]
        return [option] if option in self.columns else [name for name in self.columns if _key(name) == key]

    def _require(self, spellings: Sequence[str]) -> None:
        if absent := [re.split(r"[|*]", spelling)[0] for spelling in spellings if not self.column(spelling)]:
            raise GazeError(f"{self.path} has no column {', '.join(map(repr, absent))}. Save it with that column.")

    @cached_property
    def _signature(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(2)

    @cached_property
    def _encoding(self) -> str:
        if self._signature != b"\x1f\x8b":
            with suppress(GazeError):  # A binary file has to get as far as being recognised, or not.
                return text_encoding(self.path, _ENCODING_SAMPLE_BYTES)
        return "utf-8-sig"

    @contextmanager
    def _open(self, errors: str = "strict") -> Iterator[TextIO]:
        opener = gzip.open if self._signature == b"\x1f\x8b" else open
        try:
            with opener(self.path, "rt", encoding=self._encoding, errors=errors) as file:
                yield file
        except UnicodeError:
            raise GazeError(f"{self.path} is not text in one encoding throughout. Save it as CSV UTF-8.") from None
        except (EOFError, gzip.BadGzipFile, zlib.error, csv.Error, pa.ArrowInvalid) as error:
            raise GazeError(f"{self.path} is damaged or incomplete ({error}). Copy or export it again.") from None

    def _first_rows(self) -> Iterator[tuple[str, list[list[str]] | None, list[list[str]]]]:
        """For each separator or sheet: the separator, all the sheet's rows, and the first rows."""
        if self._signature not in (b"PK", b"\xd0\xcf") or self.path.suffix.lower() in (".csv", ".tsv", ".txt"):
            lines = list(islice(io.StringIO(self.head), _HEADER_SEARCH_ROWS))
            for separator in sorted(",\t;|", key=self.head.count, reverse=True):
                yield separator, None, [next(csv.reader([line], delimiter=separator), []) for line in lines]
            return
        if self.path.stat().st_size > MAX_WORKBOOK_BYTES:
            raise GazeError(f"{self.path} is a workbook above {MAX_WORKBOOK_BYTES >> 20} MB. Export it as TSV or CSV.")
        try:
            for rows in ways_to_read(self.path):
                sheet = list(rows)
                yield "", sheet, sheet[:_HEADER_SEARCH_ROWS]
        except CalamineError as error:
            raise GazeError(f"{self.path} cannot be read as a workbook ({error}). Export it as TSV or CSV.") from None

    def _blocks(self, positions: list[int]) -> Iterator[pd.DataFrame]:
        if self._sheet is not None:
            numbered = dict(enumerate(self._sheet[self._header_row :], start=self._header_row + 1))
            yield pd.DataFrame(
                {i: [row[i] for row in numbered.values()] for i in positions}, list(numbered), dtype="str"
            )
            return
        with self._open() as file:
            yield from text_blocks(file, self.path, self._separator, self._header_row, len(self.columns), positions)


def numbers_of(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Columns of text as floats, with either decimal mark. The index gives the rows' numbers for messages."""
    try:  # As trackers write them. This is many times faster than allowing for every spelling.
        texts = (pa.array(text) for _, text in cells.items())
        columns = [pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()) for text in texts]
        plain = np.array([np.asarray(column) for column in columns]).reshape(len(columns), len(cells)).T
        return pd.DataFrame(np.where(np.isfinite(plain), plain, np.nan), cells.index, cells.columns)
    except pa.ArrowInvalid:
        problems = Problems()
        cells.attrs["file"] = path.name
        numbers = to_numbers(cells, list(cells), problems)
        problems.raise_if_any(path)
        return numbers
