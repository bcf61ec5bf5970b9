"""A few columns of a delimited text file of any size, a block of rows at a time."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from gaze_core.errors import GazeError

BLOCK_CHARACTERS = 2**25
_LONGEST_QUOTED_LINES = 100


def text_blocks(
    file: TextIO, path: Path, separator: str, header_row: int, width: int, positions: list[int]
) -> Iterator[pd.DataFrame]:
    """The cells at `positions` below the header, as text, indexed by row number. A short row is padded."""
    for _ in range(header_row):
        file.readline()
    first_row = header_row + 1
    while text := _whole_rows(file):
        table, uneven = _parse(text, separator, width, positions)
        rows = pd.RangeIndex(first_row, first_row + len(table) + len(uneven))
        padded = {}
        for number, line in uneven.items():
            row, cells = rows[number - 1], next(csv.reader(io.StringIO(line), delimiter=separator), [])
            if line.count('"') % 2 and "\n" in line:
                raise GazeError(f"{path}, row {row}: a quotation mark opens and never closes. Remove or close it.")
            if "".join(cells[width:]).strip():
                raise GazeError(
                    f"{path}, row {row}: there are more cells than the header has columns. Export it again."
                )
            if (
                len(cells) < width
                and row == rows[-1]
                and len(uneven) == 1
                and not text.endswith("\n")
                and len(cells) > 1
            ):
                raise GazeError(f"{path}, row {row}: the file ends in the middle of a row. Copy or export it again.")
            if len(cells) > 1:  # A lone cell is a note.
                padded[row] = [cells[position] if position < len(cells) else "" for position in positions]
        table = table.set_axis(rows.delete([number - 1 for number in uneven]))
        if padded:
            table = pd.concat([table, pd.DataFrame(padded.values(), list(padded), positions, "str")]).sort_index()
        yield table
        first_row = rows.stop


def _whole_rows(file: TextIO) -> str:
    """The next block of text, which ends neither within a line nor within quotation marks."""
    parts = [file.read(BLOCK_CHARACTERS), file.readline()]
    quotes = sum(part.count('"') for part in parts if '"' in part)
    while quotes % 2 and len(parts) < _LONGEST_QUOTED_LINES:
        parts.append(file.readline())
        quotes += parts[-1].count('"')
    return "".join(parts)


def _parse(text: str, separator: str, width: int, positions: list[int]) -> tuple[pd.DataFrame, dict[int, str]]:
    """The rows that have `width` cells, and the text of the others by their number within the block."""
    uneven = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    data, wanted = text.encode(), [str(position) for position in positions]
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False, block_size=len(data) + 1),
        arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside),
        arrow_csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.large_string())),
    )
    return table.to_pandas(use_threads=False).set_axis(positions, axis=1), uneven
