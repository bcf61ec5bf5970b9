"""The data folder's tables: finding, reading and writing them, and what their headers and cells mean."""

import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gaze_core.data.table_file import TableFile
from gaze_core.errors import GazeError, Problems
from gaze_core.files import write_file

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls")
MISSING = frozenset({"", ".", "-", "?", "n/a", "#n/a", "na", "nan", "null"})
# Terminal colours, NUL padding, soft hyphens and zero-width marks come with pasted text, and nobody can see them.
_UNSEEN = "\x1b\\[[0-9;]*m|[\x00\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]"
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_BY_THOUSANDS = r"0?|[1-9]\d{0,2}(?:\.\d{3})*"
_NAMING_COLUMNS = frozenset({"image", "patient", "reader", "original", "error"})
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])(?![+-]?[\d.]*$)")


def column_key(name: str) -> str:
    """A column's name without case, spaces or underscores."""
    return re.sub(r"[\s_\ufeff]+", "", name).casefold()


@lru_cache(maxsize=4096)
def header_key(name: str) -> str:
    """`column_key` without punctuation as well, so that `Duration (ms)` is `duration_ms`."""
    return re.sub(r"[-.:#*?()\[\]]+", "", column_key(re.sub(_UNSEEN, "", name)))


def visible_text(cells: pd.Series) -> pd.Series:
    """The cells without the space around them, and without the characters that nobody can see."""
    return cells.str.replace(_UNSEEN, "", regex=True).str.strip()


def find_table(folder: Path, stem: str) -> Path | None:
    """The table called `stem` in `folder`, in any letter case and format, or else one that is nearly called so."""
    keys = {path: header_key(path.name.partition(".")[0]).removesuffix("s") for path in sorted(folder.iterdir())}
    wanted, tables = stem.removesuffix("s"), [path for path in keys if path.suffix.lower() in TABLE_SUFFIXES]
    found = [path for path in tables if header_key(path.stem).removesuffix("s") == wanted]
    found = found or [path for path in tables if SequenceMatcher(a=keys[path], b=wanted).ratio() > 0.82]
    if len(found) > 1:
        raise GazeError(f"{folder} has both {found[0].name} and {found[1].name}. Keep the one that is current.")
    return found[0] if found else None


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """Every cell as stripped text, indexed by row number in the file; `attrs["file"]` is the file's name.

    The header is the first row that has the `required` columns. Those and the `optional` ones are renamed to the
    spelling given here, and other columns keep their own. Empty rows and repeats of the header are dropped.
    """
    return table_under(_under_header(path, required), [*required, *optional])


def table_under(file: TableFile, known: Sequence[str]) -> pd.DataFrame:
    """`read_table` for a file whose header has been found."""
    spelling = {header_key(name): name for name in known}
    names = [spelling.get(header_key(cell), cell) for cell in file.columns]
    if twice := next((name for name in known if names.count(name) > 1), None):
        raise GazeError(f"{file.path}, row {file.header_row}: the column '{twice}' stands twice. Keep one.")
    table = pd.concat(file.blocks(range(len(names))))
    # An apostrophe before a formula's first character is `spreadsheet_text`'s guard, and no part of the text.
    table = table.apply(lambda column: visible_text(column).str.replace(r"^'('*[=+\-@])", r"\1", regex=True))
    table = data_rows(table, file.columns)
    kept = [i for i, name in enumerate(names) if name or table[i].ne("").any()]
    unique = [
        names[i] if names[i] and names[i] not in names[:i] else f"{names[i]} column {i + 1}".strip() for i in kept
    ]
    table = table[kept].set_axis(unique, axis=1)
    table.attrs["file"] = file.path.name
    return table


def _under_header(path: Path, required: Sequence[str]) -> TableFile:
    fewest_absent = list(required)
    for file in TableFile(path).headers():
        present = set(map(header_key, file.columns))
        absent = [name for name in required if header_key(name) not in present]
        if not absent:
            return file
        fewest_absent = min(fewest_absent, absent, key=len)
    listed = ", ".join(map(repr, fewest_absent))
    raise GazeError(f"{path} has no column {listed}. Its header needs {', '.join(required)}.")


def data_rows(table: pd.DataFrame, header: Sequence[str]) -> pd.DataFrame:
    """The rows that are neither empty nor a repeat of the `header`."""
    columns = [cells.array for _, cells in table.items()]
    filled = np.any([cells != "" for cells in columns], axis=0)
    return table[filled & np.any([cells != name for cells, name in zip(columns, header, strict=True)], axis=0)]


def place(table: pd.DataFrame, row: object) -> str:
    """Where a row of `read_table`'s result stands, for a message."""
    return f"{table.attrs['file']}, row {row}"


def is_missing(cells: pd.Series) -> pd.Series:
    """Which cells are empty, or say so in one of the usual ways."""
    return cells.str.lower().isin(MISSING)


def to_numbers(table: pd.DataFrame, columns: Sequence[str], problems: Problems, lost: bool = False) -> pd.DataFrame:
    """Those `columns` as floats, NaN where a cell is missing or a column absent. Other text goes to `problems`.

    The columns settle the decimal mark together, so that `1,250` is read as its neighbours are. With `lost`, an `inf`
    among plain numbers is missing too, as where a tracker has lost the eye.
    """
    if grouped_by_points := [name for name in columns if name in table and _groups_by_points(table[name])]:
        table = table.assign(**{name: table[name].str.replace(".", "") for name in grouped_by_points})
    with suppress(pa.ArrowInvalid):  # As programs write them. This is many times faster than allowing for any spelling.
        texts = {name: pa.array(table[name]) for name in columns if name in table}
        floats = {name: pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()) for name, text in texts.items()}
        if lost or all(pc.all(pc.is_finite(column), min_count=0).as_py() for column in floats.values()):
            finite = {name: np.where(np.isfinite(column), column, np.nan) for name, column in floats.items()}
            return pd.DataFrame({name: finite.get(name, np.nan) for name in columns}, table.index)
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


def _groups_by_points(cells: pd.Series) -> bool:
    """`240` beside `1.240`: a program that writes decimals drops the zeros of both, or of neither."""
    first = cells.iloc[:200].tolist()
    if not (any(map(str.isdigit, first)) and all(re.fullmatch(_BY_THOUSANDS, cell) for cell in first)):
        return False
    is_bare, ends_in_zero = cells.str.fullmatch(r"[1-9]\d+").any(), cells.str.contains(r"\.\d\d0$").any()
    return bool(is_bare and ends_in_zero and cells.str.fullmatch(_BY_THOUSANDS).all())


def spreadsheet_text(table: pd.DataFrame) -> str:
    """A table as CSV in which text stays text: a cell that a spreadsheet would run gets a leading apostrophe."""

    def inert(cell: object) -> object:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    return str(table.map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n"))


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Replace `path` with `spreadsheet_text(table)`, whole or not at all. One that may hold names is private."""
    write_file(path, spreadsheet_text(table), private=not _NAMING_COLUMNS.isdisjoint(table))
