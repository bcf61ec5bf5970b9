"""regions.csv: a row a panel of the report. What is nearly that table, or nearly its `hide`, is taken or refused."""

import math
import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from gaze_core.data.cohort import layout_column
from gaze_core.data.folder_files import DataFolder
from gaze_core.data.halves import in_halves
from gaze_core.data.label_columns import with_eye, words_of
from gaze_core.data.label_table import standard_spelling, with_standard_eye
from gaze_core.data.labels import label_key
from gaze_core.data.regions import EDGES, Region
from gaze_core.data.table_file import TableFile
from gaze_core.data.tables import TABLE_SUFFIXES, header_key, is_missing, place, read_table, to_numbers
from gaze_core.errors import GazeError, Problems

_HIDING = re.compile(
    r"hid+en?|hiding|redact\w*|blank\w*|black\w*|censor\w*|mask(ed)?|obscured?|anonymi\w*|private|phi|removed?"
)
_SHOWING = re.compile(r"shown?|visible|keep")
_TICKS = dict.fromkeys(("yes", "y", "true", "1", "x", "✓"), "yes") | dict.fromkeys(("no", "n", "false", "0"), "no")
_STRAY = re.compile(r"(hidden)?regions?(csv)?|hide|hidden|redact\w*|blackout|censor\w*")
_SMALL_BYTES = 2**20


def read_regions(folder: DataFolder, problems: Problems) -> tuple[Region, ...]:
    """The regions whose rows are sound, as parts of each eye's half where there are halves."""
    if (path := folder.table("regions")) is None:
        _refuse_strays(folder)
        return ()
    table = with_eye(read_table(path, ["name", *EDGES], ["hide", "eye"]), problems)
    table = with_standard_eye(table.replace({"eye": r"(?i)^(both|ou|all)$"}, "", regex=True), problems)
    hides, layout = _hides(table, problems), layout_column(table)
    whose = table.reindex(columns=[layout, "eye"], fill_value="").apply(lambda cells: cells.mask(is_missing(cells), ""))
    regions = []
    for row, left, top, right, bottom in to_numbers(table, EDGES, problems).itertuples():
        if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            name = table.at[row, "name"] or f"row {row}"
            regions.append(Region(name, left, top, right, bottom, bool(hides[row]), *whose.loc[row]))
        elif math.isnan(left + top + right + bottom):
            problems.add(f"{place(table, row)}: a region needs a number for each of its four edges.", "bad regions")
        else:
            problems.add(
                f"{place(table, row)}: the edges must run from 0 to 1, with left before right and top before bottom. "
                "Divide pixels by the image's width and height.",
                "bad regions",
            )
    if not hides.any():
        problems.note(f"{path.name} hides nothing. To blank a region, give it yes in a column `hide`.")
    halves = folder.description.halves
    return in_halves(regions, halves) if halves else tuple(regions)


def _hides(table: pd.DataFrame, problems: Problems) -> pd.Series:
    """Whether any column says to hide each row."""
    hides, others = pd.Series(False, table.index), table.columns.difference(["name", "eye", *EDGES], sort=False)
    hiding, showing = (
        [one for one in others if any(map(kind.fullmatch, words_of(one)))] for kind in (_HIDING, _SHOWING)
    )
    unclear = [name for name in (*hiding, *showing) if {"not", "no", "dont", "t", "never"} & set(words_of(name))]
    hiding, showing = (
        [one for one in own if one not in (*other, *unclear)] for own, other in ((hiding, showing), (showing, hiding))
    )
    for name in [one for one in hiding if len(words_of(one)) == 1] or hiding:
        hides |= standard_spelling(table, name, _hide_cell, "yes or no", problems).eq("yes")
    showing = [one for one in showing if len(words_of(one)) == 1 and not hiding]
    for name in showing:
        hides |= standard_spelling(table, name, _TICKS.get, "yes or no", problems).eq("no")
    for name in others if not (hiding or showing) else ():
        cells = {label_key(cell) for cell in table.loc[~is_missing(table[name]), name]}
        if cells and all(map(_hide_cell, cells)):
            problems.add(
                f"{table.attrs['file']}: if '{name}' says what to hide, call it hide. If not, add a column hide."
            )
    return hides


def _hide_cell(cell: str) -> str | None:
    return "yes" if _HIDING.fullmatch(cell) else "no" if _SHOWING.fullmatch(cell) else _TICKS.get(cell)


def _refuse_strays(folder: DataFolder) -> None:
    """Regions under another name, or among the images, would hide nothing."""
    for path in sorted({*folder.path.absolute().iterdir(), *folder.images.glob("[Rr][Ee]*")}):
        is_text = path.suffix.lower() in (*TABLE_SUFFIXES, ".txt", ".ods", ".json", ".yaml", ".yml")
        if is_text and path.name[0] not in ".~" and (_STRAY.fullmatch(header_key(path.stem)) or _lists_regions(path)):
            raise GazeError(
                f"{path} lists regions, but is not read. Save it as regions.csv in {folder.path}, with the columns "
                "name, left, top, right, bottom and hide. Or move it away."
            )


def _lists_regions(path: Path) -> bool:
    """A table of boxes on single images is another thing."""
    with suppress(GazeError, OSError):
        for row in TableFile(path).headers() if path.stat().st_size < _SMALL_BYTES else ():
            if (keys := set(map(header_key, row.columns))) >= set(EDGES) or (len(keys) > 4 and "hide" in keys):
                return not any(re.search("image|file|img", key) for key in keys)
    return False
