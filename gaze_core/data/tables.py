"""Tables as people save them: text with any common separator and encoding, or a workbook."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from gaze_core.errors import GazeError, Problems
from gaze_core.files import replacing

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls")
MAX_TABLE_BYTES = 512 * 2**20
MISSING = frozenset({"", ".", "-", "?", "n/a", "#n/a", "na", "nan", "null"})
_HEADER_SEARCH_ROWS = 100
_BLOCK_CELLS = 100_000
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_END_OF_TEXT = "\uffff"  # Read as a last line, it ends up inside the cell that an unclosed quotation mark began.
# Terminal colours, NUL padding, soft hyphens and zero-width marks come with pasted text, and nobody can see them.
_UNSEEN = "\x1b\\[[0-9;]*m|[\x00\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]"
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])(?![+-]?[\d.]+$)")


def column_key(name: str) -> str:
    """A column's name without case, spaces or underscores."""
    return re.sub(r"[\s_\ufeff]+", "", name).casefold()


def header_key(name: str) -> str:
    """`column_key` without punctuation as well, so that `Duration (ms)` is `duration_ms`."""
    return re.sub(r"[-.:#*()\[\]]+", "", column_key(re.sub(_UNSEEN, "", name)))


def visible_text(cells: pd.Series) -> pd.Series:
    """The cells without the space around them, and without the characters that nobody can see."""
    return cells.str.replace(_UNSEEN, "", regex=True).str.strip()


def find_table(folder: Path, stem: str) -> Path | None:
    """The table called `stem` in `folder`, in any letter case and table format."""
    found = sorted(p for p in folder.iterdir() if p.stem.casefold() == stem and p.suffix.lower() in TABLE_SUFFIXES)
    if len(found) > 1:
        raise GazeError(f"{folder} has both {found[0].name} and {found[1].name}. Keep the one that is current.")
    return found[0] if found else None


def text_encoding(path: Path, sample_bytes: int = -1) -> str:
    """The codec of a text file (UTF-8, UTF-16 or cp1252), judged on its first `sample_bytes`, or on all of it."""
    with path.open("rb") as file:
        sample = file.read(sample_bytes)
    if len(sample) == sample_bytes:  # End between characters.
        sample = sample[: sample.rfind(b"\n") + 1 + sample.startswith(b"\xff\xfe")] or sample
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False
    )
    codecs = {codec for match in matches for codec in match.could_be_from_charset}
    if not codecs:
        raise GazeError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    return "utf-8-sig" if "utf_8" in codecs else "utf-16" if "utf_16" in codecs else "cp1252"


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """Every cell as stripped text, indexed by row number in the file; `attrs["file"]` is the file's name.

    The header is the first row that has the `required` columns. Those and the `optional` ones are renamed to the
    spelling given here, and other columns keep their own. Empty rows and repeats of the header are dropped.
    """
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise GazeError(f"{path} is larger than {MAX_TABLE_BYTES >> 20} MB, the limit for a table.")
    wanted = {header_key(name) for name in required}
    nearest: list[str] = []
    try:
        for rows in ways_to_read(path, _END_OF_TEXT):
            for number, cells in enumerate(islice(rows, _HEADER_SEARCH_ROWS), start=1):
                found = wanted & {header_key(cell) for cell in cells}
                if found == wanted:
                    return _frame(path, cells, rows, number, [*required, *optional])
                if (len(found), len(cells)) > (len(wanted & set(map(header_key, nearest))), len(nearest)):
                    nearest = cells
    except (csv.Error, CalamineError) as error:
        raise GazeError(f"{path} cannot be read as a table ({error}). Save it again as CSV or xlsx.") from error
    absent = [name for name in required if header_key(name) not in map(header_key, nearest)]
    raise GazeError(f"{path} has no column {', '.join(map(repr, absent))}. Its header needs {', '.join(required)}.")


def ways_to_read(path: Path, last_line: str = "") -> Iterator[Iterator[list[str]]]:
    """The rows of each sheet of a workbook, or of a text file and `last_line` under each separator."""
    with path.open("rb") as file:
        if file.read(4) in _WORKBOOK_SIGNATURES:
            file.seek(0)
            workbook = CalamineWorkbook.from_filelike(file)
            for name in workbook.sheet_names:
                yield _sheet_rows(workbook.get_sheet_by_name(name, load_merged_cells=True))
            return
    encoding = text_encoding(path)
    for separator in ",;\t|":
        yield _text_rows(path, encoding, separator, last_line)


def _text_rows(path: Path, encoding: str, separator: str, last_line: str) -> Iterator[list[str]]:
    with path.open(encoding=encoding) as file:
        yield from csv.reader(chain(file, filter(None, [last_line])), delimiter=separator, skipinitialspace=True)


def _sheet_rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """A cell that is merged downwards, such as a patient's beside her two eyes, stands in each of its rows."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return ([_cell_text(cell) for cell in row] for row in rows)


def _cell_text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _cells(path: Path, rows: Iterator[list[str]], header_row: int, width: int) -> pd.DataFrame:
    """The rows, packed a block at a time: as Python strings they would take ten times the file's size."""
    blocks: list[pa.Array] = []
    block: list[str] = []
    for number, row in enumerate(rows, header_row + 1):
        if row and row[-1].endswith(_END_OF_TEXT):
            if row == [_END_OF_TEXT]:
                continue
            raise GazeError(f"{path}, row {number}: a quotation mark opens and never closes. Remove or close it.")
        if len(row) > width and "".join(row[width:]).strip():
            raise GazeError(
                f"{path}, row {number}: there are more cells than the header has columns. "
                "Put quotes around text or numbers that hold the separator."
            )
        block += row if len(row) == width else row[:width] + [""] * (width - len(row))
        if len(block) >= _BLOCK_CELLS:
            blocks.append(pa.array(block, pa.large_string()))
            block = []
    cells = pa.concat_arrays([*blocks, pa.array(block, pa.large_string())])
    return pd.DataFrame({column: pd.array(cells[column::width], dtype="str") for column in range(width)})


def _frame(path: Path, header: list[str], rows: Iterator[list[str]], header_row: int, known: list[str]) -> pd.DataFrame:
    spelling = {header_key(name): name for name in known}
    names = [spelling.get(header_key(cell), cell.strip()) for cell in header]
    if twice := next((name for name in known if names.count(name) > 1), None):
        raise GazeError(f"{path}, row {header_row}: the column '{twice}' stands twice. Keep one.")
    table = _cells(path, rows, header_row, len(names))
    # An apostrophe before a formula's first character is `spreadsheet_text`'s guard, and no part of the text.
    table = table.apply(lambda column: visible_text(column).str.replace(r"^'('*[=+\-@])", r"\1", regex=True))
    table = table.set_axis(table.index + header_row + 1)
    table = table[table.ne("").any(axis=1) & table.ne([cell.strip() for cell in header]).any(axis=1)]
    kept = [i for i, name in enumerate(names) if name or table[i].ne("").any()]
    unique = [
        names[i] if names[i] and names[i] not in names[:i] else f"{names[i]} column {i + 1}".strip() for i in kept
    ]
    table = table[kept].set_axis(unique, axis=1)
    table.attrs["file"] = path.name
    return table


def place(table: pd.DataFrame, row: object) -> str:
    """Where a row of `read_table`'s result stands, for a message."""
    return f"{table.attrs['file']}, row {row}"


def is_missing(cells: pd.Series) -> pd.Series:
    """Which cells are empty, or say so in one of the usual ways."""
    return cells.str.lower().isin(MISSING)


def to_numbers(table: pd.DataFrame, columns: Sequence[str], problems: Problems) -> pd.DataFrame:
    """Those `columns` as floats, NaN where a cell is missing or a column absent. Other text goes to `problems`.

    The columns settle the decimal mark together, so that `1,250` is read as its neighbours are.
    """
    cells = table.reindex(columns=list(columns)).astype("str").fillna("")
    cells = cells.apply(lambda column: column.str.replace("[ \u00a0\u202f'’]", "", regex=True).str.replace("−", "-"))
    for name in columns:
        if name.endswith("_ms"):
            cells[name] = cells[name].str.replace(r"(\d)ms$", r"\1", regex=True)
    everything = pd.concat([cells[name] for name in columns])
    plain = everything[~everything.str.fullmatch(r"[+-]?[1-9]\d{0,2}(?:[.,]\d{3})+")]
    commas, points = (plain.str.contains(rf"{mark}\d+(?:[eE][+-]?\d+)?$").any() for mark in (",", r"\."))
    group = r"\." if commas and not points else ","
    numbers = {}
    for name in columns:
        text = cells[name]
        grouped = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:{group}\d{{3}})+(?:[.,]\d+)?")
        text = text.mask(grouped, text.str.replace(group, "", regex=True)).str.replace(",", ".")
        numbers[name] = text.where(text.str.fullmatch(_NUMBER)).astype("float64[pyarrow]").astype(float)
        unclear = grouped & (commas == points)
        for row in table.index[unclear | ~(numbers[name].abs().lt(float("inf")) | is_missing(cells[name]))]:
            cure = "could hold a decimal or a thousands mark" if unclear[row] else "is not a number"
            message = f"{place(table, row)}: {name} '{table.at[row, name]}' {cure}. Write it like 1250.5."
            problems.add(message, f"unreadable numbers in {table.attrs['file']}")
    return pd.DataFrame(numbers, index=table.index).replace([float("inf"), float("-inf")], float("nan"))


def spreadsheet_text(table: pd.DataFrame) -> str:
    """A table as CSV in which text stays text: a cell that a spreadsheet would run gets a leading apostrophe."""

    def inert(cell: object) -> object:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    return str(table.map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n"))


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Replace `path` with `spreadsheet_text(table)`, whole or not at all."""
    with replacing(path) as partial:
        partial.write_text(spreadsheet_text(table), encoding="utf-8", newline="")
