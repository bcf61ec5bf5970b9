"""The columns in which a table of any layout marks blinks and lost samples."""

import re

import pandas as pd

from gaze_core.data.names import spaced
from gaze_core.data.tables import header_key, is_missing
from gaze_core.errors import GazeError
from gaze_core.trackers.export import Export, lenient_numbers

MIN_CONFIDENCE = 0.6
YES = ("true", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro", "yes", "y", "t", "valid", "ok", "good")
_NO = ("false", "falsch", "faux", "falso", "onwaar", "no", "n", "f", "invalid", "lost", "bad", "missing", "blink")
_NO_EYE = r"(?i)blink|not.?found|lost|loss|invalid|missing|no.?data"
_AROUND = "(?:is|in|et|gaze|point|pos|eyes?|left|right|l|r|sample|fix|fixation|flag|code|data|track(?:ing)?)*"
_KINDS = {
    "valid": rf"{_AROUND}(?<!in)(?:valid|validity|tracked|found|detected){_AROUND}",
    "blink": rf"{_AROUND}(?:blink(?:ing)?|lost|loss|invalid|missing){_AROUND}",
    "event": rf"{_AROUND}(?:event|movement|type|kind|class|category|label|state|status)+",
    "confidence": rf"{_AROUND}conf(?:idence)?{_AROUND}",
    "pupil": rf"{_AROUND}pupil(?:size|diameter|area)?{_AROUND}",
}


def marked_lost(export: Export, rows: pd.DataFrame, x: str, samples: bool, named: str = "") -> pd.Series:
    """Which `rows` of `export.table` are marked as lost, for the eye whose position is in the column `x`.

    The column `named` decides alone. Without one, the columns are known by their names.
    """
    kinds = {"valid": [named]} if named else _columns(export, export.column(x), samples)
    lost = pd.Series(False, rows.index)
    if not kinds or rows.empty:
        return lost
    cells = export.cells([name for names in kinds.values() for name in names], rows.index)
    if named and len(odd := cells[named][_levels(cells[named]).isna() & ~is_missing(cells[named])]):
        raise GazeError(
            f"{export.path}, row {odd.index[0]}: '{odd.iloc[0][:20]}' in '{named}' says neither valid nor lost. Give "
            "valid= a column of 1 and 0, true and false, confidences or Tobii's codes."
        )
    for kind, names in kinds.items():
        marks = _marks(kind, cells[names], rows, _side(x))
        sided = [name for name in names if _side(name)]
        # A position of both eyes needs only one of them.
        lost |= marks.drop(columns=sided).any(axis=1) | (marks[sided].all(axis=1) & bool(sided))
    return lost


def other_events(export: Export, rows: pd.DataFrame) -> pd.Series:
    """Which `rows` are saccades and the like, in a table that says of other rows that they are fixations."""
    other = pd.Series(False, rows.index)
    names = [name for name in export.other_columns() if re.fullmatch(_KINDS["event"], header_key(name))]
    for _, kinds in export.cells(names, rows.index).items():
        if kinds.str.match("(?i)e?fix").any():
            other |= kinds.str.contains("(?i)sacc|pursuit|unclassified|^pso$")
    return other


def _side(name: str) -> str:
    words = re.findall("[a-z]+", spaced(name).lower())
    return next((side for side in ("left", "right") if side in name.lower() or side[0] in words), "")


def _columns(export: Export, x: str, samples: bool) -> dict[str, list[str]]:
    own = [name for name in export.other_columns() if not _side(x) or _side(name) in ("", _side(x))]
    kinds = {kind: [name for name in own if re.fullmatch(rule, header_key(name))] for kind, rule in _KINDS.items()}
    if x.endswith("POGX") and (flag := export.column(x[:-1] + "V")):  # Gazepoint's way.
        kinds["valid"].append(flag)
    for_samples = ("confidence", "pupil")
    return {kind: names for kind, names in kinds.items() if names and (samples or kind not in for_samples)}


def _are_numbers(cells: pd.DataFrame) -> bool:
    return bool(cells.apply(lenient_numbers).notna().any(axis=None))


def _levels(cells: pd.Series) -> pd.Series:
    words = cells.str.lower()
    return lenient_numbers(cells).mask(words.isin(YES), 1).mask(words.isin(_NO), 0)


def _marks(kind: str, cells: pd.DataFrame, rows: pd.DataFrame, side: str) -> pd.DataFrame:
    if kind == "event":
        marks = cells.apply(lambda column: column.str.contains(_NO_EYE))
        # PsychoPy's status is 0, or says which eye was lost: 20 the left, 2 the right and 22 both.
        if "status" in cells and (status := lenient_numbers(cells["status"])).dropna().isin([0, 2, 20, 22]).all():
            marks["status"] |= status.isin([22, {"left": 20, "right": 2}.get(side, 22)])
        return marks
    levels = cells.apply(_levels)
    if kind == "blink":
        return (levels == 1) & ~cells.apply(lambda column: column.str.lower().isin(["valid", "ok", "good"]))
    if kind == "pupil":
        return (levels == 0) & (levels > 0).any() & ~(levels < 0).any()
    if kind == "confidence":  # A reader's confidence in her diagnosis does not change from sample to sample.
        varies = (
            levels.groupby([rows.get(name, rows.index * 0) for name in ("reader", "image", "trial")]).nunique().max()
            > 1
        )
        return (levels < MIN_CONFIDENCE) & varies & (levels.max() <= 1)
    highest = levels.max().max()
    # Tobii's older trackers count from 0, for an eye that was found, to 4.
    if 1 < highest <= 4 or (highest == 0 and "validity" in header_key(cells.columns[0]) and _are_numbers(cells)):
        return levels > 1
    return levels < MIN_CONFIDENCE * (100 if highest > 4 else 1)
