"""From a file to cells of text, for the data folder's tables and the trackers' exports alike."""

import copy
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self, TextIO

import charset_normalizer
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from python_calamine import CalamineError, CalamineWorkbook

from gaze_core.errors import GazeError

Sheet = list[list[Any]]

BLOCK_CHARACTERS = 2**23
MAX_TABLE_BYTES, MAX_WORKBOOK_BYTES = 512 * 2**20, 200 * 2**20
_HEADER_SEARCH_ROWS = 100
_HEAD_CHARACTERS, _LONGEST_HEADER, _EXPORT_SAMPLE_BYTES = 2**16, 2**20, 2**22
_GZIP, _WORKBOOKS = b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_END_OF_TEXT = "\uffff"  # Read as a last line, it ends up inside the cell that an unclosed quotation mark began.


class TableFile:
    """Text with any common separator and encoding, or a workbook. Text is read in blocks, so it may have any size."""

    encodings: tuple[str, ...] = ("utf_8", "utf_16", "cp1252")
    exported = False
    """A program wrote it. So it may be gzipped or huge, a lone cell is a note, and a short last row was cut off."""

    def __init__(self, path: Path, columns: Sequence[str] = ()) -> None:
        """Give `columns` for tab-separated text that has no header row. For any other file, see `headers`."""
        if not self.exported and path.stat().st_size > MAX_TABLE_BYTES:
            raise GazeError(f"{path} is larger than {MAX_TABLE_BYTES >> 20} MB, the limit for a table.")
        self.path = path
        self.columns = list(columns)
        self.header_row = 0
        self._separator = "\t"
        self._sheet: Sheet | None = None
        with path.open("rb") as file:
            self._signature = file.read(4)
        self._opener = gzip.open if self.exported and self._signature.startswith(_GZIP) else open

    @cached_property
    def head(self) -> str:
        """The start of the file as text."""
        with self._open(errors="replace") as file:
            return file.read(_HEAD_CHARACTERS)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number. Bytes that are not text, which loggers do write, are replaced."""
        with self._open(errors="replace") as file:
            yield from enumerate(file, start=1)

    def headers(self) -> Iterator[Self]:
        """This file under each row that could be its header, for each of its sheets or each separator."""
        if self._signature in _WORKBOOKS:
            for sheet in self._sheets():
                yield from self._under_each(sheet, sheet=sheet)
            return
        for separator in sorted(",\t;|", key=self.head.count, reverse=True):
            # Under a wrong separator, a long line can be one cell above the csv module's limit.
            with self._open(errors="replace") as file, suppress(csv.Error):
                lines = iter(partial(file.readline, _LONGEST_HEADER), "")
                yield from self._under_each(_csv_rows(lines, separator), separator)

    def blocks(self, positions: Sequence[int]) -> Iterator[pd.DataFrame]:
        """The cells at `positions` below the header, indexed by row number. There is at least one block."""
        first_row = self.header_row + 1
        if self._sheet is not None:
            rows = self._sheet[self.header_row :]
            cells = {position: [_cell_text(row[position]) for row in rows] for position in positions}
            yield pd.DataFrame(cells, range(first_row, first_row + len(rows)), dtype="str")
            return
        with self._open() as file:
            list(islice(_csv_rows(file, self._separator), self.header_row))
            text = file.read(BLOCK_CHARACTERS) + file.readline() or "\n"
            while text:
                block = _regular_rows(text, self._separator, len(self.columns), positions)
                if block is None:
                    block = pd.DataFrame(self._any_rows(text, file, first_row, positions), None, positions, "str")
                yield block.set_axis(range(first_row, first_row + len(block)))
                first_row += len(block)
                text = file.read(BLOCK_CHARACTERS) + file.readline()

    def _any_rows(self, text: str, rest: TextIO, first_row: int, positions: Sequence[int]) -> Iterator[list[str]]:
        """The cells at `positions` of rows that may be short, long or broken. This is much slower than Arrow."""
        width, uneven_rows = len(self.columns), []
        for row, cells in enumerate(_rows_begun_in(text, rest, self._separator), first_row):
            uneven = self.exported and len(cells) not in (0, width)
            # A later quotation mark, meant to open another cell, may have closed this one.
            runs_on = uneven and any("\n" in cell and cell.count('"') % 2 for cell in cells)
            if runs_on or (cells and cells[-1].endswith(_END_OF_TEXT)):
                raise GazeError(f"{self.path}, row {row}: a quotation mark opens and never closes. Remove or close it.")
            if len(cells) > width and "".join(cells[width:]).strip():
                cure = "Export it again" if self.exported else "Put quotes around cells that hold the separator"
                raise GazeError(f"{self.path}, row {row}: there are more cells than the header has columns. {cure}.")
            if uneven:
                uneven_rows.append(row)
            padded = ([] if uneven and len(cells) == 1 else cells) + [""] * width
            yield [padded[position] for position in positions]
        # A program that leaves off empty cells does so in other rows too, not in the last alone.
        if uneven_rows == [row] and 1 < len(cells) < width and not text.endswith("\n"):
            raise GazeError(f"{self.path}, row {row}: the file ends in the middle of a row. Copy or export it again.")

    def _under_each(self, rows: Iterable[list[Any]], separator: str = "", sheet: Sheet | None = None) -> Iterator[Self]:
        for number, cells in enumerate(islice(rows, _HEADER_SEARCH_ROWS), start=1):
            way = copy.copy(self)
            way.columns = [_cell_text(cell).strip() for cell in cells]
            way.header_row, way._separator, way._sheet = number, separator, sheet
            yield way

    def _sheets(self) -> Iterator[Sheet]:
        """A cell that is merged downwards, such as a patient's beside her two eyes, stands in each of its rows."""
        if self.exported and self.path.stat().st_size > MAX_WORKBOOK_BYTES:
            raise GazeError(f"{self.path} is a workbook above {MAX_WORKBOOK_BYTES >> 20} MB. Export it as TSV or CSV.")
        try:
            with self.path.open("rb") as file:
                workbook = CalamineWorkbook.from_filelike(file)
            for name in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
                rows = sheet.to_python(skip_empty_area=False)
                for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                    for row in rows[top + 1 : bottom + 1]:
                        row[left : left + 1] = rows[top][left : left + 1]
                yield rows
        except CalamineError as error:
            raise GazeError(f"{self.path} cannot be read as a table ({error}). Save it again as CSV or xlsx.") from None

    @cached_property
    def _encoding(self) -> str:
        with self._opener(self.path, "rb") as file:
            sample = file.read(_EXPORT_SAMPLE_BYTES if self.exported else -1)
            while not sample[-1:].isascii() and (more := file.read(2)):  # End between characters.
                sample += more
        # With one character to judge the language by, the first encoding that fits every byte is the best.
        match = charset_normalizer.from_bytes(
            sample, steps=1, chunk_size=1, threshold=10, cp_isolation=list(self.encodings), preemptive_behaviour=False
        ).best()
        if match is None:
            raise GazeError(f"{self.path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
        return match.encoding.replace("utf_8", "utf_8_sig")

    @contextmanager
    def _open(self, errors: str = "strict") -> Iterator[TextIO]:
        try:
            with self._opener(self.path, "rt", encoding=self._encoding, errors=errors) as file:
                yield file
        except UnicodeError:
            raise GazeError(f"{self.path} is not text in one encoding throughout. Save it as CSV UTF-8.") from None
        except (EOFError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
            raise GazeError(f"{self.path} is damaged or incomplete ({error}). Copy or export it again.") from None


def _csv_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _regular_rows(text: str, separator: str, width: int, positions: Sequence[int]) -> pd.DataFrame | None:
    """The cells at `positions`, if each line is a row of `width` cells and no quote opens behind a space."""
    data, names = text.encode(), [str(position) for position in range(width)]
    wanted = [names[position] for position in positions]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if '"' in text:
        last_line = text[text.rfind("\n", 0, -1) + 1 :]
        runs_on = len(table) <= text.count("\n", 0, -1) or len(list(_csv_rows([last_line, ""], separator))) < 2
        if runs_on or (' "' in text and re.search(f'[\n{separator}] +"', f"\n{text}")):
            return None
    return table.to_pandas(use_threads=False).set_axis(positions, axis=1)


def _rows_begun_in(text: str, rest: TextIO, separator: str) -> Iterator[list[str]]:
    """A quoted cell may run on into the `rest` of the file. One that never closes ends with `_END_OF_TEXT`."""
    lines = io.StringIO(text)
    rows = _csv_rows(chain(lines, rest, [_END_OF_TEXT]), separator)
    try:
        while lines.tell() < len(text):
            yield next(rows)
    except csv.Error:  # The cell has outgrown the module's limit.
        yield [_END_OF_TEXT]


def _cell_text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
